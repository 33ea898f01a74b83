#pragma once

// Says where a cleaned chunk may hold a spike: an impulse of one or two spectra in a few channels, as from an
// aircraft's transponder. A spike fills so little of a group of channels that it can be bright enough for a
// fit, and yet raise no alarm (alarms.hpp). So each half of a group is also cut into cells of a few channels,
// and each cell is tested in each spectrum as the cleaned samples are written.

#include "pipeline/samples/encoding.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {

constexpr int kLongestSpike = 2;  // in spectra

struct SpikeTest {
  // The band has about this many cells, so a cell is two rows of a patch (patch.hpp).
  static constexpr Index kCells = 512;
  // Noise passes the test as seldom as Gaussian noise passes 6 deviations.
  static constexpr double kChance = 1e-9;

  static SpikeTest plan(const Header& header) {
    // One channel alone shows no sweep, so it could be part of any burst.
    const Index cell = std::max<Index>(2, header.channels / kCells);
    const auto samples = static_cast<double>(cell);
    const double sigmas = tail_sigmas(degrees_of_freedom(header) * samples, kChance);
    return {static_cast<int>(cell), static_cast<int>(sigmas * std::sqrt(samples) * kHistorySigma)};
  }

  int channels;  // in a cell. Any that are left at the end of a half are in none
  int limit;     // a cell passes if its cleaned samples add up to more than this
};

}  // namespace beamsift
