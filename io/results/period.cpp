// Each gap between two successive pulses is a whole number of periods. So the period is one of the shortest
// gaps divided by some whole number, and each such trial is refined on the longer gaps in turn. If m of the N
// gaps then lie within r periods of a whole number, pulses at random times would do as well about
//
//     C(N, m) * (2 r)^(m - 1) * (the longest of those gaps, in periods) * (the tries)
//
// of the time. The period itself takes up one gap, and a shorter period has more ways to fit. The trial with
// the least chance wins. A fraction of the true period has larger misses in its own turns, and so loses to
// it.

#include "io/results/period.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "pipeline/core/range.hpp"

namespace beamsift::io {
namespace {

constexpr double kMostFalseAlarm = 1e-3;
// A gap counts only within this share of a period of a whole number. Single pulses wander over about a tenth
// of a turn, and a gap has the wander of two.
constexpr double kMostPhaseMiss = 0.15;
// This many of the shortest gaps give trials, in case some end on an interpulse or a stray candidate.
constexpr Index kSeedGaps = 6;
// These two bound the time for one source to a few tenths of a second.
constexpr double kMostSeedTurns = 4000;
constexpr Index kMostScoredGaps = 128;
// The factor by which the choices of the seed, of r and of the period's octave raise the chance. With it,
// random times give a period no more often than kMostFalseAlarm, which tests/cli/test_sources.py checks.
constexpr double kPeriodTries = 30;
// No miss counts as less than this share of the shortest period, so that times on a grid of samples, which
// may fit exactly, prove no more than their widths allow.
constexpr double kLeastMissShare = 0.02;
// The share of a source's candidates that are taken to be strays, such as noise at its DM. A judgement.
constexpr double kStrayShare = 0.1;

// How far a gap is from a whole number of periods, in periods. A gap of no turn says nothing of the period.
double phase_miss(double gap_s, double period_s) {
  const double turns = gap_s / period_s;
  return turns < 0.5 ? 0.5 : std::abs(turns - std::round(turns));
}

// Least squares, over the gaps that fit the period as it stands. They must be in rising order.
double refined_period(std::span<const double> gaps_s, double seed_s, double seed_turns) {
  double product = seed_s * seed_turns;
  double squares = seed_turns * seed_turns;
  for (const double gap_s : gaps_s) {
    if (gap_s == seed_s || phase_miss(gap_s, product / squares) > kMostPhaseMiss) continue;
    const double turns = std::round(gap_s * squares / product);
    product += gap_s * turns;
    squares += turns * turns;
  }
  return product / squares;
}

struct PeriodTrial {
  double period_s = 0;
  double log_chance = INFINITY;
};

PeriodTrial score_period(std::span<const double> gaps_s, double period_s, double least_miss_s) {
  std::vector<std::pair<double, double>> misses;  // each with its gap
  for (const double gap_s : gaps_s) {
    if (const double miss = phase_miss(gap_s, period_s); miss <= kMostPhaseMiss)
      misses.emplace_back(miss, gap_s);
  }
  PeriodTrial best{period_s};
  if (2 * misses.size() < gaps_s.size()) return best;
  std::ranges::sort(misses);
  const auto all = static_cast<double>(gaps_s.size());
  double log_choices = 0;
  double longest_s = 0;
  for (double fitting = 0; const auto& [miss, gap_s] : misses) {
    log_choices += std::log((all - fitting) / (fitting + 1));
    longest_s = std::max(longest_s, gap_s);
    if (2 * ++fitting < all) continue;
    const double reach = std::max(miss, least_miss_s / period_s);
    const double log_chance =
        log_choices + (fitting - 1) * std::log(2 * reach) + std::log(kPeriodTries * longest_s / period_s);
    if (log_chance < best.log_chance) best = {period_s, log_chance};
  }
  return best;
}

// A stray gap that nearly fits pulls a least-squares period, but not the median of the gaps' own periods.
// Each gap is weighted by its length.
double median_period(std::span<const double> gaps_s, double period_s) {
  std::vector<std::pair<double, double>> periods;
  double above_s = 0;
  for (const double gap_s : gaps_s) {
    if (phase_miss(gap_s, period_s) > kMostPhaseMiss) continue;
    periods.emplace_back(gap_s / std::round(gap_s / period_s), gap_s);
    above_s += gap_s;
  }
  std::ranges::sort(periods);
  for (double below_s = 0; const auto& [own_s, gap_s] : periods) {
    if ((below_s += gap_s) >= (above_s -= gap_s)) return own_s;
  }
  return period_s;
}

// The pulses that keep one phase of a period.
struct PhaseRun {
  // How much likelier the times are with this period than at random, as a logarithm but for a constant.
  double log_likelihood(double period_s, double reach_s) const {
    return gaps * std::log(period_s / (2 * reach_s) / kStrayShare);
  }

  double gaps = 0;  // between those pulses
  double span_s = 0;
  double turns = 0;
  double squares = 0;       // of the gaps' misses, in s^2
  double observations = 0;  // that have such a gap
};

// Steps from each pulse to the next that is within `reach_s` of a whole number of periods. An observation's
// first pulses may be strays, so each of them is tried as the start.
PhaseRun follow_phase(const std::vector<std::vector<double>>& times_s, double period_s, double reach_s) {
  constexpr std::size_t kStarts = 4;
  PhaseRun all;
  for (const std::vector<double>& times : times_s) {
    PhaseRun best = all;
    for (std::size_t start = 0; start < std::min(kStarts, times.size()); ++start) {
      PhaseRun run = all;
      ++run.observations;
      for (std::size_t last = start, next = start + 1; next < times.size(); ++next) {
        const double gap_s = times[next] - times[last];
        const double miss_s = period_s * phase_miss(gap_s, period_s);
        if (miss_s > reach_s) continue;
        run = {run.gaps + 1, run.span_s + gap_s, run.turns + std::round(gap_s / period_s),
               run.squares + miss_s * miss_s, run.observations};
        last = next;
      }
      if (run.gaps > best.gaps) best = run;
    }
    all = best;
  }
  return all;
}

// A stray pulse spoils two gaps, and a pulse on an odd turn may be followed by many more, so gaps choose
// badly among a period and its multiples and fractions. This chooses by the pulses themselves. Along a run
// their wander cancels but for the two at its ends, so its span over its turns is also far more exact than
// any fit of single gaps.
std::optional<Period> settle_period(const std::vector<std::vector<double>>& times_s,
                                    std::span<const double> gaps_s, PeriodTrial trial, double shortest_s) {
  constexpr std::array kFactors{1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 1 / 2.0, 1 / 3.0, 1 / 4.0, 1 / 5.0, 1 / 6.0};
  // In medians of the misses, which makes four standard deviations.
  constexpr double kReachMedians = 6;
  const double least_miss_s = kLeastMissShare * shortest_s;
  trial.period_s = median_period(gaps_s, trial.period_s);
  std::vector<double> misses(gaps_s.size());
  std::ranges::transform(gaps_s, misses.begin(),
                         [&](double gap_s) { return phase_miss(gap_s, trial.period_s); });
  std::erase_if(misses, [](double miss) { return miss > kMostPhaseMiss; });
  std::ranges::sort(misses);
  const double reach_s =
      std::min(kReachMedians * std::max(trial.period_s * misses[misses.size() / 2], least_miss_s),
               kMostPhaseMiss * trial.period_s);
  PhaseRun best;
  double likeliest = 0;
  for (const double factor : kFactors) {
    const double period_s = factor * trial.period_s;
    if (factor < 1 && (period_s < shortest_s || reach_s > kMostPhaseMiss * period_s)) continue;
    const PhaseRun run = follow_phase(times_s, period_s, reach_s);
    if (run.log_likelihood(period_s, reach_s) <= likeliest) continue;
    likeliest = run.log_likelihood(period_s, reach_s);
    best = run;
  }
  if (best.gaps < 2) return std::nullopt;
  const double wander_s = std::max(std::sqrt(best.squares / (best.gaps - 1)), least_miss_s);
  return Period{best.span_s / best.turns, wander_s * std::sqrt(best.observations) / best.turns,
                std::exp(trial.log_chance)};
}

}  // namespace

std::optional<Period> find_period(std::vector<std::vector<double>> times_s, double shortest_s) {
  std::vector<double> scored;
  for (std::vector<double>& times : times_s) {
    std::ranges::sort(times);
    for (std::size_t i = 1; i < times.size() && std::ssize(scored) < kMostScoredGaps; ++i)
      scored.push_back(times[i] - times[i - 1]);
  }
  // Two gaps nearly always have some common measure.
  if (scored.size() < 3) return std::nullopt;
  std::ranges::sort(scored);

  const double least_miss_s = kLeastMissShare * shortest_s;
  const auto first_seed = std::ranges::lower_bound(scored, shortest_s);
  PeriodTrial best;
  for (const double seed_s : std::span(first_seed, std::min(kSeedGaps, scored.end() - first_seed))) {
    const auto most_turns = static_cast<Index>(std::min(seed_s / shortest_s, kMostSeedTurns));
    for (Index turns = 1; turns <= most_turns; ++turns) {
      const PeriodTrial trial =
          score_period(scored, refined_period(scored, seed_s, static_cast<double>(turns)), least_miss_s);
      if (trial.log_chance < best.log_chance) best = trial;
    }
  }
  if (best.log_chance > std::log(kMostFalseAlarm)) return std::nullopt;
  return settle_period(times_s, scored, best, shortest_s);
}

}  // namespace beamsift::io
