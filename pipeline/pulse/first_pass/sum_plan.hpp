#pragma once

// Chooses the trial DMs of the first pass, and the terms of the partial sums that partial_sums.hpp
// describes.

#include <vector>

#include "pipeline/pulse/dispersion.hpp"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {

// A band is searched on a level at the DMs that smear a pulse over no more than this many samples in the
// band's mean channel. The next level then still has two samples across the narrowest pulse that there can
// be.
constexpr double kSmearSamples = 4;

// What the first pass must cover.
struct SumGrid {
  int chunk;
  int level_count;
  double min_delay;  // the dispersion delays of the lowest and highest DM, in spectra
  double max_delay;
  double step;  // between the whole band's DMs, as a delay in a level's samples
};

// A partial sum. Its terms are `terms` entries of SumPlan::terms, from `first_term`.
struct PartialSum {
  int first_term;
  std::uint8_t terms;
  std::uint8_t level;
  int lifetime;  // the longest delay of any of its channels, in the level's samples
  int cell;      // for a searched sum, the cell of its first samples
};

// The tables, in the host's memory. All sizes are for one beam.
struct SumPlan {
  SumPlan() = default;
  // Throws MemoryError if the tables would be past their limits.
  SumPlan(const Dispersion& dispersion, const Header& header, const SumGrid& grid);

  struct Stage {
    std::vector<PartialSum> partials;  // in order of level
    int shift = 0;                     // these two are as in SumStage
    int limit = 0;
  };

  // The sub-band and DM that a searched partial sum stands for.
  struct Trial {
    Range channels;
    double delay;  // the dispersion delay across the whole band, in spectra
    // The mean, over the sum's channels, of the delay that its terms give them, in the level's samples.
    double lag;
    bool scouted;  // a peak here keeps kScoutedShare in the next DM
  };

  // The searched sums of one sub-band on one level. The other members are as in SumBatch.
  struct Band {
    Range partials;
    Range eighths;
    float channel_variance;
  };

  // A term. Its source is an entry of `longest_delays`.
  struct Read {
    int stage;
    int index;
    int delay;  // in the level's samples
  };

  const Stage& searched() const { return stages.back(); }
  Index channels() const { return std::ssize(longest_delays.front()) / std::ssize(boxcar_lengths); }

  // The longest delay with which each stored sum is read. The first list has the channels, as
  // [level][channel], and the others follow the stored stages.
  std::vector<std::vector<int>> longest_delays;
  std::vector<Stage> stages;  // those after the channels. All are stored but the last, which is searched
  std::vector<Trial> trials;  // one for each of searched().partials
  std::vector<Band> bands;
  std::vector<Read> terms;
  std::vector<Index> lifetimes;  // [level]: for how many spectra a sample can still affect a searched sum
  Index cells = 0;
  std::vector<int> boxcar_lengths;  // [level]: of each channel's ring
  Index ring_samples = 0;           // of all sources
  double kept_share = 1;            // of a narrow pulse's S/N, that the stored sums' wider DM steps leave
};

// The length of the ring of a stored sum that is read with delays up to `longest_delay`.
inline Index ring_length(int chunk, int level, int longest_delay) {
  return round_up((chunk >> level) + longest_delay,
                  std::max(section_length(chunk, level), pass_length(chunk, level, false)));
}

// Throws the MemoryError of a first pass that is past its limits, and would store that many samples.
[[noreturn]] void refuse_sums(Index samples);

}  // namespace beamsift
