#pragma once

#include <vector>

#include "pipeline/core/header.hpp"
#include "pipeline/drift/calibration/band_layout.hpp"
#include "pipeline/drift/calibration/coarse_channels.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/graph/plan.hpp"

namespace beamsift {

constexpr Index kMinChannels = 16;

double asked_spectra(const Header& header, const DriftSettings& settings);

// Everything that decides the result of a drift search. It is the same on every back end and for
// every division into tiles. Channels count by rising frequency; rates are channels per spectrum.
struct DriftPlan : Plan {
  // Throws InputError if the observation is outside the search's limits.
  DriftPlan(const Header& input, BeamField beam_field, const DriftSettings& chosen,
            const std::vector<Mask>& masks);

  // Limits the search to that share of the band.
  void take(Shard share);
  // A shard looks this far beyond its own channels, so that it fits and links their signals as the whole
  // would.
  Index shard_overlap() const;
  bool owns(double middle) const {
    return own.contains(std::clamp<Index>(std::llround(middle), 0, header.channels - 1));
  }
  // Windows overlap by half. The last ends with the data, so all are equally long.
  Index windows(Index spectra) const {
    return spectra < tree.spectra ? 0 : 1 + ceil_div(spectra - tree.spectra, hop);
  }
  Range window(Index index, Index spectra) const;
  double from_middle(Index row) const { return static_cast<double>(row) - 0.5 * (tree.spectra - 1); }
  double drift_hz_s(double rate) const { return rate * header.channel_hz() / header.spectrum_s; }
  // The lines that noise alone should give, to within a factor of a few.
  double expected_false_alarms(Index spectra) const;

  DriftSettings settings;
  CoarseChannels coarse;
  BandLayout layout;
  Clipping clipping;
  Shard shard;
  Range own;      // the channels whose lines it gives
  Range covered;  // those and the overlap, which the tiles divide

  TreeShape tree{};
  Index hop = 0;

  float max_rate = 0;
  float max_fit_rate = 0;  // a little more, so that a fit at the limit is not biased
  float max_width = 0;
  int levels = 0;
  float seed_snr = 0;

  Index zone = 0;            // the unit in which tiles are cut and searched again; a multiple of every stride
  Index patch_channels = 1;  // the canceller's sub-band; it divides a zone
  Index half_travel = 0;     // the farthest that a track moves from its middle
  Index margin = 0;          // the data that a seed needs on each side of its middle
  Index seam = 0;
  Index reach = 0;  // tracks whose middles are farther apart than this cannot affect each other
};

}  // namespace beamsift
