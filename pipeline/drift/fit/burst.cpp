#include "pipeline/drift/fit/burst.hpp"

namespace beamsift {
namespace {

struct Run {
  Range rows;
  double total = 0;
  double variance = 0;

  void extend(const TrialSums& row) {
    ++rows.end;
    total += row.total;
    variance += row.variance;
  }
  double snr_squared() const { return variance > 0 ? total * total / variance : 0; }
};

// The run most likely to hold a signal of this amplitude, as a maximum subarray.
Run likeliest_run(std::span<const TrialSums> rows, double amplitude) {
  const auto likelihood = [&](const Run& run) { return run.total - 0.5 * amplitude * run.variance; };
  Run best;
  Run run;
  for (const TrialSums& row : rows) {
    if (likelihood(run) <= 0) run = {{run.rows.end, run.rows.end}};
    run.extend(row);
    if (likelihood(run) > likelihood(best)) best = run;
  }
  return best;
}

}  // namespace

Range rows_on(std::span<const TrialSums> rows) {
  constexpr Index kFewestRows = 4;
  constexpr int kPasses = 6;
  constexpr double kClearGain = 1.5;  // in S/N squared; a steady signal's best half has 0.5
  Run whole;
  for (const TrialSums& row : rows) whole.extend(row);
  Run run = whole;
  for (int pass = 0; pass < kPasses && run.variance > 0; ++pass)
    run = likeliest_run(rows, run.total / run.variance);
  const bool burst = whole.rows.size() >= kFewestRows && 2 * run.rows.size() <= whole.rows.size() &&
                     run.snr_squared() > kClearGain * whole.snr_squared();
  return burst ? run.rows : whole.rows;
}

}  // namespace beamsift
