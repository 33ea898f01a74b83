#pragma once

// The plan of a drift search: the windows, drifts and widths that it covers, and how far along the band one
// signal can affect the measurement of another.

#include <vector>

#include "pipeline/core/header.hpp"
#include "pipeline/drift/calibration/band_layout.hpp"
#include "pipeline/drift/calibration/coarse_channels.hpp"
#include "pipeline/drift/calibration/flattening.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/drift/track.hpp"
#include "pipeline/graph/plan.hpp"

namespace beamsift {

// The fewest channels in which the noise is measured. From 16 samples, a standard deviation is already
// uncertain by 18%. The limit is a judgement, not a measurement.
constexpr Index kMinChannels = 16;

// The spectra that `window_s` asks for, which is at least 2. The data may be shorter.
double asked_spectra(const Header& header, const DriftSettings& settings);

// Everything that decides the result of a drift search. A plan is the same on every back end and for every
// division into tiles. Channels count by rising frequency, and a rate is a drift in channels per spectrum. A
// track's middle is its channel halfway through the window.
struct DriftPlan : Plan {
  // Throws InputError if the observation is outside the search's limits.
  DriftPlan(const Header& input, BeamField beam_field, const DriftSettings& chosen,
            const std::vector<Mask>& masks);

  // Limits the search to a share of the band, by setting `shard`, `own` and `covered`.
  void take(Shard share);
  // How many channels a shard searches beyond its own on each side. With those, it fits its signals and
  // follows them from window to window just as a search of the whole band would.
  Index shard_overlap() const;
  // Whether this shard reports a track with that middle. A middle outside the band counts as the nearest
  // channel.
  bool owns(double middle) const {
    return own.contains(std::clamp<Index>(std::llround(middle), 0, header.channels - 1));
  }
  // How many windows data of so many spectra have. Windows overlap by half. The last one ends with the data,
  // so all are equally long.
  Index windows(Index spectra) const {
    return spectra < tree.spectra ? 0 : 1 + ceil_div(spectra - tree.spectra, hop);
  }
  // The spectra of one of those windows.
  Range window(Index index, Index spectra) const;
  // How many spectra a row of a window lies after the window's middle, as Track::at() takes it.
  double from_middle(Index row) const { return static_cast<double>(row) - 0.5 * (tree.spectra - 1); }
  // Whether a box is, to a tenth, as wide as it may be, and not by drifting. The signal may then be wider.
  bool fills_filter(const Track& track) const { return track.wide() && track.width >= 0.9 * max_width; }
  double drift_hz_s(double rate) const { return rate * header.channel_hz() / header.spectrum_s; }
  // The candidates that noise alone should give in all beams. tests/search/sensitivity.cpp checks this to a
  // factor of three.
  double expected_false_alarms(Index spectra) const;

  DriftSettings settings;
  CoarseChannels coarse;
  BandLayout layout;
  Clipping clipping;
  Flattening flattening;
  Shard shard;
  Range own;      // the channels whose candidates this shard reports
  Range covered;  // `own` and the overlap; the tiles divide this range

  TreeShape tree{};  // its `spectra` is the length of a window
  Index hop = 0;     // spectra from the start of one window to the start of the next

  float max_rate = 0;      // the limit of the first pass, either way
  float max_fit_rate = 0;  // the limit of a fit
  float max_width = 0;     // of the widest box, in channels
  int levels = 0;          // downsampling levels of the first pass
  float seed_snr = 0;      // the threshold of the first pass

  // The rest are in channels. A zone is the unit in which the band is cut into tiles and searched again. It
  // is a power of two, and a whole number of columns on every downsampling level.
  Index zone = 0;
  Index patch_channels = 1;  // the width of the canceller's patch; it divides a zone
  Index half_travel = 0;     // the farthest that a track moves from its middle
  Index margin = 0;          // the data that a seed needs on each side of its middle
  Index seam = 0;            // neighbouring tiles both report a track this close to the edge between them
  Index reach = 0;           // tracks whose middles are farther apart than this cannot affect each other
};

}  // namespace beamsift
