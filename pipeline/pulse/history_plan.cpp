#include "pipeline/pulse/history_plan.hpp"

#include <cmath>

namespace beamsift {
namespace {

// The longest dispersion delay whose track is fitted on that level.
double delay_held(const Dispersion& dispersion, const HistoryNeeds& needs, double held, int level) {
  return std::min(needs.longest_delay,
                  dispersion.coherent_delay() + held * static_cast<double>(needs.channels << level));
}

}  // namespace

HistoryPlan HistoryPlan::plain(const Dispersion& dispersion, const HistoryNeeds& needs, double held) {
  HistoryPlan plan{.channels = needs.channels};
  const int level_count = needs.level_count;
  for (int level = 0; level < level_count; ++level) {
    // The top two levels keep a second dispersion delay, for seeds that wait on a brighter burst.
    const double delay =
        level + 2 >= level_count ? 2 * needs.longest_delay : delay_held(dispersion, needs, held, level);
    // A ring holds the newest chunk, and this much before it.
    const Index earlier =
        std::min<Index>(std::llround(std::ldexp(delay, -level)) + kNoiseSamples, needs.spectra >> level);
    const Index samples = needs.chunk >> level;
    plan.plain_lengths.push_back(static_cast<int>(round_up(earlier, samples) + samples));
    plan.waits.push_back(std::ldexp(plan.plain_lengths.back(), level));
    plan.delays.push_back(0);
  }
  return plan;
}

PlainLayout HistoryPlan::plain_layout(int spare) const {
  PlainLayout layout{.spare = spare};
  for (std::size_t level = 0; level < plain_lengths.size(); ++level) {
    const int length = plain_lengths[level] + (spare >> level);
    // The pitch is an odd multiple of 64 bytes, so that a track's channels do not compete for a few sets of a
    // cache.
    layout.levels.push_back({layout.samples, length, static_cast<int>(round_up(length, 128)) + 64});
    layout.samples += layout.levels.back().pitch * channels;
  }
  return layout;
}

HistoryPlan HistoryPlan::compact(const Dispersion& dispersion, const HistoryNeeds& needs, double held) {
  // A track reaches the lowest channel within one chunk, and its fit may be put off. After three chunks in
  // all, it must still have its whole series of noise. A roomier history lets it wait longer.
  const double waiting_chunks = std::max(3.0, 2 * held - 5);
  HistoryPlan plan{.channels = needs.channels};
  const int level_count = needs.level_count;
  plan.compact_levels = std::min(level_count, std::ilogb(needs.chunk / kBlockSamples) + 1);
  for (int level = 0; level < level_count; ++level) {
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
