#pragma once

// A candidate's mask: the channels that its search left out, which its cut-out, its plot and the FETCH export
// all name. It needs only the candidate and its observation's settings, so it is known while that runs.

#include <string>
#include <vector>

#include "pipeline/graph/search_kind.hpp"

namespace beamsift::io {

// Returns the user's masks, the band's holes and the candidate's `flagged_channels`, as separate runs in
// rising order. They are numbered as the channels of `samples`, which may be any stretch of the band.
std::vector<Range> candidate_mask(const SearchFrame& observation, const Candidate& candidate,
                                  const Header& samples);

// Returns the channels as your_candmaker.py and --mask-file read them: one number on each line.
std::string channel_list(const std::vector<Range>& channels);

}  // namespace beamsift::io
