#include "pipeline/pulse/history_plan.hpp"

#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift {
namespace {

// The longest dispersion delay whose track is fitted on that level.
double delay_held(const Dispersion& dispersion, const HistoryNeeds& needs, double held, int level) {
  return std::min(needs.longest_delay,
                  dispersion.coherent_delay() + held * static_cast<double>(needs.channels << level));
}

// Adds a level to the plain history. Its rings hold the newest chunk, and `earlier` samples before that.
void add_level(HistoryPlan& plan, const HistoryNeeds& needs, Index earlier) {
  const auto level = static_cast<int>(plan.levels.size());
  const Index samples = needs.chunk >> level;
  const auto length = static_cast<int>(round_up(std::min(earlier, needs.spectra >> level), samples) +
                                       samples + (plan.spare >> level));
  // The pitch is an odd multiple of 64 bytes, so that a track's channels do not compete for a few sets of a
  // cache.
  plan.levels.push_back({plan.samples, length, static_cast<int>(round_up(length, 128)) + 64});
  plan.samples += plan.levels.back().pitch * needs.channels;
}

}  // namespace

HistoryPlan HistoryPlan::plain(const Dispersion& dispersion, const HistoryNeeds& needs, double held) {
  HistoryPlan plan{.spare = needs.compared ? needs.chunk : 0};
  const auto level_count = static_cast<int>(needs.first_pass_delays.size());
  for (int level = 0; level < level_count; ++level) {
    // The top two levels keep a second dispersion delay, for seeds that wait on a brighter burst.
    const double delay =
        level + 2 >= level_count ? 2 * needs.longest_delay : delay_held(dispersion, needs, held, level);
    add_level(plan, needs, std::llround(std::ldexp(delay, -level)) + kNoiseSamples);
    plan.waits.push_back(std::ldexp(plan.levels.back().length, level) - plan.spare);
    plan.delays.push_back(0);
  }
  return plan;
}

HistoryPlan HistoryPlan::compact(const Dispersion& dispersion, const HistoryNeeds& needs, double held) {
  // A track reaches the lowest channel within one chunk, and its fit may be put off. After three chunks in
  // all, it must still have its whole series of noise. A roomier history lets it wait longer.
  const double waiting_chunks = std::max(3.0, 2 * held - 5);
  HistoryPlan plan;
  const auto level_count = static_cast<int>(needs.first_pass_delays.size());
  plan.compact_levels = std::min(level_count, std::ilogb(needs.chunk / kBlockSamples) + 1);
  for (int level = 0; level < level_count; ++level) {
    // A stretch is rounded outwards, and its first boxcar starts before it.
    add_level(plan, needs, needs.first_pass_delays[level] + kStretchStep + boxcar_of(level));
    // The last level keeps a second dispersion delay, for seeds that wait on a brighter burst.
    const bool last = level + 1 >= plan.compact_levels;
    plan.waits.push_back(waiting_chunks * needs.chunk +
                         (last ? std::max(needs.longest_delay, std::ldexp(kNoiseSamples, level_count - 1))
                               : std::ldexp(kNoiseSamples, level)));
    plan.delays.push_back(last ? needs.longest_delay : delay_held(dispersion, needs, held, level));
  }

  const Index all_chunks = ceil_div(needs.spectra, needs.chunk);
  for (Index channel = 0; channel < needs.channels; ++channel) {
    Index youngest = 0;
    for (int level = 0; level < plan.compact_levels; ++level) {
      const Index reach = std::llround(std::ceil(plan.reach(level, dispersion.share(channel)) / needs.chunk));
      const Index chunks = std::min(std::max(reach, youngest + 1), all_chunks) - youngest;
      plan.compact_rings.push_back(
          {plan.compact_blocks, static_cast<int>(youngest), static_cast<int>(chunks)});
      plan.compact_blocks += chunks * (needs.chunk >> level) / kBlockSamples;
      youngest += chunks;
    }
  }
  return plan;
}

}  // namespace beamsift
