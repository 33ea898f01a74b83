#pragma once

#include <vector>

#include "pipeline/graph/plan.hpp"
#include "pipeline/pulse/fields.hpp"
#include "pipeline/pulse/first_pass/sum_plan.hpp"

namespace beamsift {

// A fit adds one 16-bit sample of each channel in a 32-bit integer, and 65,536 * 32,767 < 2^31.
constexpr Index kMostPulseChannels = 65536;

// A dedispersed series of this many samples gives the noise of a fit.
constexpr int kNoiseSamples = 1024;

// Everything that decides the result of a pulse search. It is the same on every back end and for every
// size of block. Channels count by rising frequency; times, widths and delays are in spectra.
struct PulsePlan : Plan {
  // Throws InputError if the observation is outside the search's limits.
  PulsePlan(const Header& input, BeamField beam_field, const PulseSettings& chosen,
            const std::vector<Mask>& masks);

  // Data that are this long or longer all get the same result from an open-ended plan, and hold a chunk.
  static Index lookahead(const Header& header, const PulseSettings& settings);

  int level_count() const { return static_cast<int>(levels.size()); }
  Index chunk_samples() const { return header.channels * chunk; }  // of one beam
  // How many of `count` beams to work on at once, if each needs that much scratch.
  Index group_of(Index count, Index bytes_each) const {
    return ceil_div(count, ceil_div(count, std::max<Index>(1, scratch_bytes / bytes_each)));
  }
  // A rough count of the candidates that noise alone should give, from the first pass's trials.
  double expected_false_alarms(Index spectra) const;

  PulseSettings settings;
  Dispersion dispersion;

  // The spectra that are cleaned, searched and budgeted together.
  int chunk = 0;
  double max_width = 0;
  double max_delay = 0;
  double max_fit_delay = 0;  // a little more, so that a fit at the limit is not biased
  float seed_snr = 0;
  float clip_sigmas = 0;  // for the canceller

  std::vector<HistoryLevel> levels;
  Index history_samples = 0;
  int spare = 0;  // spectra more in each level, so that other beams' bursts can be measured a chunk late
  SumPlan sums;
  // Enough to fill a card with work, and leave its memory to what every beam must keep.
  Index scratch_bytes = 512 * kMebibyte;

 private:
  void lay_out_history(int top, double held);
};

}  // namespace beamsift
