#pragma once

#include <vector>

#include "pipeline/pulse/dispersion.hpp"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {

// A band stays on a level until a pulse is smeared over this many of its samples in the mean channel.
// The next level then still has two samples across the narrowest pulse that there can be.
constexpr double kSmearSamples = 4;

struct SumGrid {
  int chunk;
  int level_count;
  double min_delay;  // spectra
  double max_delay;
  double step;  // between neighbouring DMs, in a level's samples across the partial's own band
};

// The tables that partials.hpp describes. Partials of a stage are in order of level.
struct SumPlan {
  SumPlan() = default;
  // Throws MemoryError if the tables would be past their limits.
  SumPlan(const Dispersion& dispersion, Index channels, const SumGrid& grid);

  struct Stage {
    std::vector<PartialSum> partials;
    std::vector<Index> first_partials;  // of each level
    int shift = 0;
    int limit = 0;
  };

  // What a searched partial stands for.
  struct Trial {
    Range channels;
    double delay;  // spectra
    double lag;    // the mean delay of its channels, in the level's samples
  };

  const Stage& searched() const { return stages.back(); }

  std::vector<SumPlace> channel_places;  // [level][channel]
  std::vector<Stage> stages;  // those after the channels. All are stored but the last, which is searched
  std::vector<Trial> trials;
  std::vector<Term> terms;
  std::vector<Index> memories;  // for each level, the spectra that a sample stays in its sums
  Index sum_samples = 0;
  Index carried_samples = 0;
  Index cells = 0;
  float channel_variance = 0;
};

}  // namespace beamsift
