#pragma once

// Turns an observation's header and the user's settings into the sizes, thresholds and tables of a pulse
// search.
//
// The search takes the data one chunk of spectra at a time, and works at several downsampling levels. A
// sample of level k covers 2^k spectra. The plan has as many levels as the widest pulse and the largest
// smearing need. docs/pulse-search.md explains the method.

#include <vector>

#include "pipeline/graph/plan.hpp"
#include "pipeline/pulse/fields.hpp"
#include "pipeline/pulse/first_pass/sum_batches.hpp"
#include "pipeline/pulse/history_plan.hpp"

namespace beamsift {

// A fit adds one 16-bit sample of each channel in a 32-bit integer, and 65,536 * 32,767 < 2^31.
constexpr Index kMostPulseChannels = 65536;

// Everything that decides the result of a pulse search. The plan is the same on every back end and for every
// size of block. Channels count by rising frequency. Times, widths and dispersion delays are in spectra. A
// search never changes its plan, so any thread may read it.
struct PulsePlan : Plan {
  // Throws InputError if the observation is outside the search's limits, and MemoryError if the DM range or
  // the widths would make the tables too large.
  PulsePlan(const Header& input, BeamField beam_field, const PulseSettings& chosen,
            const std::vector<Mask>& masks);

  // The widest pulse that the settings ask for in such data.
  static double widest_s(const Header& header, const PulseSettings& settings);
  // How many spectra a stream must deliver before it is planned. Data of that length hold a whole chunk, and
  // are searched to the same width as endless data. Throws as the constructor does.
  static Index lookahead(const Header& header, const PulseSettings& settings);

  int level_count() const { return static_cast<int>(sums.lifetimes.size()); }
  Index chunk_samples() const { return header.channels * chunk; }  // of one beam
  // How many of `count` beams to work on at once, if each needs `bytes_each` of scratch memory. The groups
  // are as equal as they can be, and each fits `scratch_bytes` unless one beam alone does not.
  Index group_of(Index count, Index bytes_each) const {
    return ceil_div(count, ceil_div(count, std::max<Index>(1, scratch_bytes / bytes_each)));
  }
  // A rough count of the candidates that noise alone should give in so many spectra of all the beams.
  double expected_false_alarms(Index spectra) const;

  PulseSettings settings;
  Dispersion dispersion;

  // The number of spectra that are cleaned and searched together. It is a power of two.
  int chunk = 0;
  double max_width = 0;      // the widest boxcar that a fit may choose
  double max_delay = 0;      // the dispersion delay of `dm_max`
  double max_fit_delay = 0;  // the longest delay that a fit may choose
  float seed_snr = 0;        // a peak of the first pass above this S/N is a seed, from which a fit starts
  float screen_snr = 0;      // a seed is dropped if its exact sums are under this
  float clip_sigmas = 0;     // where the canceller clips the samples that it trains on
  SpikeTest spike_test = SpikeTest::plan(header);

  HistoryPlan history;
  // The tables of the first pass.
  SumPlan sums;
  SumBatches batches;
  // The scratch memory of one device queue. It is meant to be enough to fill a GPU with work, and to leave
  // most of the GPU's memory for the beams' histories. It does not change the result. This value is a
  // judgement, not a measurement.
  Index scratch_bytes = 512 * kMebibyte;

 private:
  // The most sensitive history that fits a beam's memory beside its partial sums, or else the smallest.
  HistoryPlan choose_history() const;
};

}  // namespace beamsift
