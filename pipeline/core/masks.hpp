#pragma once

#include <string>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Every channel that the masks touch or that the input lacks, by rising frequency. Masks outside the band are
// left out.
std::vector<Range> masked_channels(const Header& header, const std::vector<Mask>& masks);

// Returns warnings of the masks that were made for another band, or are so far from this one that they are
// probably in another unit. Only the first few are named.
std::vector<std::string> cautions_about(const std::vector<Mask>& masks, const Header& header);

}  // namespace beamsift
