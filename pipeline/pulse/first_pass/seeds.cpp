#include "pipeline/pulse/first_pass/seeds.hpp"

#include <array>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

namespace beamsift {
namespace {

Index partial_of(const Survivor& cell) { return static_cast<std::uint32_t>(cell.key) / kCellSize; }

PulseTrack track_of(const PulsePlan& plan, const Survivor& cell, Index first) {
  const PartialSum& partial = plan.sums.searched().partials[partial_of(cell)];
  const SumPlan::Trial& trial = plan.sums.trials[partial_of(cell)];
  const Index last =
      (cell.index % plan.sums.cells - partial.cell) * kCellSize + static_cast<Index>(cell.key % kCellSize);
  const double unit = 1 << partial.level;
  const double width = boxcar_of(partial.level);
  const double middle =
      static_cast<double>(first) + (static_cast<double>(last + 1) - trial.lag - width / 2) * unit;
  return {middle - trial.delay * plan.dispersion.mean_share(trial.channels), trial.delay, width * unit,
          trial.channels};
}

}  // namespace

std::vector<Pulse> seeds_of(const PulsePlan& plan, std::span<const Survivor> cells, Index first) {
  std::vector<PulseTrack> all;
  all.reserve(cells.size());
  for (const Survivor& cell : cells) all.push_back(track_of(plan, cell, first));

  // A neighbour that only lies near, and does not cross the track, is another pulse.
  std::array<Index, 3> cursors{};  // where each row of neighbours began for the last cell, which was close by
  const auto outshone = [&](Index own) {
    const Index times =
        ceil_div(plan.chunk >> plan.sums.searched().partials[partial_of(cells[own])].level, kCellSize);
    for (const Index row : {1, 0, 2}) {
      const Index middle = cells[own].index + (row - 1) * times;
      Index& first_near = cursors[row];
      while (first_near > 0 && cells[first_near - 1].index >= middle - 1) --first_near;
      while (first_near < std::ssize(cells) && cells[first_near].index < middle - 1) ++first_near;
      for (Index i = first_near; i < std::ssize(cells) && cells[i].index <= middle + 1; ++i) {
        const PulseTrack& track = all[i];
        if (cells[i].key > cells[own].key && track.channels == all[own].channels &&
            track.width == all[own].width && coupling(plan.dispersion, track, all[own]) > 0)
          return true;
      }
    }
    return false;
  };
  std::vector<Pulse> seeds;
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (outshone(i)) continue;
    seeds.push_back({.beam = cells[i].index / plan.sums.cells,
                     .track = all[i],
                     .snr = std::bit_cast<float>(static_cast<std::uint32_t>(cells[i].key >> 32))});
  }
  return seeds;
}

BeamSeeds seeds_by_beam(const PulsePlan& plan, std::span<const Survivor> cells, Index first, Index beams) {
  BeamSeeds seeds;
  for (auto rest = cells.begin(); std::ssize(seeds) < beams;) {
    const auto end =
        std::ranges::lower_bound(cells, (std::ssize(seeds) + 1) * plan.sums.cells, {}, &Survivor::index);
    seeds.push_back(seeds_of(plan, {std::exchange(rest, end), end}, first));
  }
  return seeds;
}

std::vector<bool> within_budget(const PulsePlan& plan, std::span<const Pulse> seeds, Index limit) {
  std::vector<bool> kept(seeds.size(), true);
  if (std::ssize(seeds) <= limit) return kept;
  std::vector<Index> order(seeds.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](Index i) { return seeds[i].snr; });
  std::map<std::pair<int, int>, Index> claims;
  std::vector<Index> ranks(seeds.size());
  for (const Index i : order) {
    const PulseTrack& track = seeds[i].track;
    ranks[i] = claims[{std::ilogb(1 + plan.dispersion.dm_of(track.delay) / 16), std::ilogb(track.width)}]++;
  }
  std::ranges::stable_sort(order, {}, [&](Index i) { return ranks[i]; });
  for (const Index i : std::span(order).subspan(limit)) kept[i] = false;
  return kept;
}

}  // namespace beamsift
