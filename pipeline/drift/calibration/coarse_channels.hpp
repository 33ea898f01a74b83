#pragma once

// Works out how the telescope divided the band into coarse channels. Calibration must know, since each has
// edges that roll off and may have a DC spike at its centre.

#include <optional>
#include <string>

#include "pipeline/core/header.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift {

struct CoarseChannels {
  Index size = 0;     // fine channels in each; the whole band if unknown
  bool known = true;  // whether `size` is the telescope's
  // The channels that no bandpass fit may reach across: `size`, or the whole band if that was cut from a
  // larger one at an unknown place, or if a coarse channel is too small to be fitted.
  Index fitted = 0;
  // The fine channel that is left out of each, by rising frequency from the start of the band, modulo `size`.
  std::optional<Index> dc_spike;
  std::string rule;  // how the size was found, for the log
};

// Takes the size from the first of these that gives one: the user's setting, the header, and the known
// products of the Allen Telescope Array and the Green Bank Telescope. Throws InputError if the user's setting
// does not divide the band.
CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings);

}  // namespace beamsift
