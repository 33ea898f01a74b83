#pragma once

// Lays out one beam's history, as a plain one (history.hpp) or a compact one (compact_history.hpp). Ages and
// delays are in spectra.

#include <vector>

#include "pipeline/pulse/compact_history.hpp"
#include "pipeline/pulse/dispersion.hpp"

namespace beamsift {

// A fit measures the noise around its pulse in a dedispersed series of this many samples. At two samples to a
// width, that is about 500 widths, which give the standard deviation to 1 / sqrt(2 * 500) = 3%.
constexpr int kNoiseSamples = 1024;

// What a history must hold.
struct HistoryNeeds {
  Index channels;
  Index spectra;  // of the whole observation
  int chunk;
  double longest_delay;  // of a fit
  int level_count;
};

// One beam's plain history. It has no levels beside a compact one.
struct PlainLayout {
  std::vector<HistoryLevel> levels;
  Index samples = 0;  // which are bytes
  int spare = 0;      // as in History
};

struct HistoryPlan {
  // A level holds the tracks whose delay is up to `held` of its samples for each channel of the band, beyond
  // the coherent DM's. A longer track is fitted on the next level, so a fit has from held / 2 to `held`
  // samples across the mean channel's smearing.
  static HistoryPlan plain(const Dispersion& dispersion, const HistoryNeeds& needs, double held);
  static HistoryPlan compact(const Dispersion& dispersion, const HistoryNeeds& needs, double held);

  // The greatest age at which a fit on that level can read the channel with this Dispersion::share().
  double reach(int level, double share) const { return waits[level] + delays[level] * (1 - share); }
  // The layout with so many spare spectra, which must be whole chunks. They change no result.
  PlainLayout plain_layout(int spare) const;
  // Without any spare spectra.
  Index bytes() const {
    return plain_layout(0).samples + compact_blocks * Index{sizeof(PackedBlock) + sizeof(StepCode)};
  }

  Index channels;
  std::vector<int> plain_lengths;  // [level]: the samples that a ring holds for the fits

  std::vector<CompactRing> compact_rings;  // as in CompactHistory
  int compact_levels = 0;
  Index compact_blocks = 0;

  std::vector<double> waits;  // [level]: the two terms of reach()
  std::vector<double> delays;
};

}  // namespace beamsift
