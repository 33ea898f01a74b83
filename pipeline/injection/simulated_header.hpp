#pragma once

#include "pipeline/core/header.hpp"

namespace beamsift {

// The header of simulated data: a descending band like the GBT's high-resolution product, in the given shape.
inline Header simulated_header(Index spectra, Index channels, double channel_hz = 2.7939677238464355,
                               double spectrum_s = 18.253611008) {
  return {.format = "simulation",
          .source = "SIMULATED",
          .start_mjd = 60000,
          .spectrum_s = spectrum_s,
          .first_channel_mhz = 8421.38671875,
          .channel_step_mhz = -channel_hz * 1e-6,
          .channels = channels,
          .spectra = spectra};
}

}  // namespace beamsift
