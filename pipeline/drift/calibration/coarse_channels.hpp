#pragma once

// Works out how the telescope divided the band into coarse channels. Calibration must know, since each has
// edges that roll off and may have a DC spike at its centre.

#include <string>

#include "pipeline/core/header.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift {

struct CoarseChannels {
  Index size = 0;         // fine channels in each; the whole band if unknown
  bool dc_spike = false;  // whether the central fine channel of each is left out
  std::string rule;       // how the size was found, for the log
};

// Takes the size from the first of these that gives one: the user's setting, the header, and the known
// products of the Allen Telescope Array and the Green Bank Telescope. Throws InputError if the user's setting
// does not divide the band.
CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings);

}  // namespace beamsift
