#include "pipeline/pulse/first_pass/sum_layout.hpp"

#include <limits>

namespace beamsift {

SumLayout::SumLayout(const SumPlan& plan, int chunk, Rings rings) : plan_(plan) {
  const std::size_t channels = plan.longest_delays.front().size() / plan.lifetimes.size();
  for (std::size_t stage = 0; stage < plan.longest_delays.size(); ++stage) {
    std::vector<SumPlace>& places = places_.emplace_back();
    for (std::size_t i = 0; i < plan.longest_delays[stage].size(); ++i) {
      const int level =
          stage == 0 ? static_cast<int>(i / channels) : plan.stages[stage - 1].partials[i].level;
      places.push_back(take_place(plan.longest_delays[stage][i], chunk, level, rings));
    }
  }
  if (std::max(sum_samples, carried_samples) > std::numeric_limits<std::uint32_t>::max())
    refuse_sums(sum_samples + carried_samples);
}

SumPlace SumLayout::take_place(int longest_delay, int chunk, int level, Rings rings) {
  // Copying moves each carried sample four times, so it costs more than the sum itself once they are half a
  // chunk. From eight chunks on, a ring takes at most 3/8 more memory than the carried samples alone.
  constexpr double kMostRingsChunks = 0.5;
  constexpr double kFewRingsChunks = 8;
  const int length = chunk >> level;
  SumPlace place{.carried_offset = static_cast<std::uint32_t>(carried_samples)};
  if (longest_delay > (rings == Rings::most ? kMostRingsChunks : kFewRingsChunks) * length) {
    place.start = {place.carried_offset, static_cast<std::uint32_t>(ceil_div(longest_delay, length) + 1), 0};
    carried_samples += Index{place.start.ring_chunks} * length + section_length(chunk, level);
    return place;
  }
  place.carried = static_cast<int>(round_up(longest_delay, kSumAlignment));
  place.start = {static_cast<std::uint32_t>(sum_samples + place.carried), 0, 0};
  sum_samples += place.carried + length;
  carried_samples += place.carried;
  return place;
}

std::vector<PartialSum> SumLayout::partials(std::size_t stage) const {
  std::vector<PartialSum> table = plan_.stages[stage].partials;
  for (std::size_t i = 0; stage + 1 < places_.size() && i < table.size(); ++i)
    table[i].place = places_[stage + 1][i];
  return table;
}

std::vector<Term> SumLayout::terms() const {
  std::vector<Term> table;
  table.reserve(plan_.terms.size());
  for (const SumPlan::Read& read : plan_.terms) {
    table.push_back(places_[read.stage][read.index].start);
    table.back().delay = read.delay;
  }
  return table;
}

}  // namespace beamsift
