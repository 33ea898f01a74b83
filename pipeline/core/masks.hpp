#pragma once

#include <string>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Every channel that the masks touch or that the input lacks, by rising frequency. Masks outside the band are
// left out.
std::vector<Range> masked_channels(const Header& header, const std::vector<Mask>& masks);

// Returns a warning for each mask that is so far from the band that it is probably in another unit.
std::vector<std::string> cautions_about(const std::vector<Mask>& masks, const Header& header);

}  // namespace beamsift
