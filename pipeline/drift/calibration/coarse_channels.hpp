#pragma once

#include <string>

#include "pipeline/core/header.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift {

struct CoarseChannels {
  Index size = 0;  // fine channels in each; the whole band if unknown
  bool dc_spike = false;
  std::string rule;  // how the size was found, for the log
};

// The user's setting, then the header, then known products. Throws InputError if the user's setting
// does not divide the band.
CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings);

}  // namespace beamsift
