#include "pipeline/pulse/first_pass/seeds.hpp"

#include <bit>
#include <map>
#include <numeric>

namespace beamsift {
namespace {

Index row_of(const Survivor& cell) { return static_cast<std::uint32_t>(cell.key) / kCellSize; }

Pulse decode(const PulsePlan& plan, const Survivor& cell, Index first) {
  const SumRow& row = plan.rows.searched.rows[row_of(cell)];
  const RowPlan::Trial& trial = plan.rows.trials[row_of(cell)];
  const Index last =
      (cell.index % plan.rows.cells - row.cell) * kCellSize + static_cast<Index>(cell.key % kCellSize);
  const double unit = 1 << row.rung;
  const double width = boxcar_of(row.rung);
  const double middle =
      static_cast<double>(first) + (static_cast<double>(last + 1) - trial.lag - width / 2) * unit;
  return {.beam = cell.index / plan.rows.cells,
          .track = {middle - trial.sweep * plan.dispersion.mean_share(trial.channels), trial.sweep,
                    width * unit, trial.channels},
          .snr = std::bit_cast<float>(static_cast<std::uint32_t>(cell.key >> 32))};
}

}  // namespace

std::vector<Pulse> seeds_of(const PulsePlan& plan, std::span<const Survivor> cells, Index first) {
  std::vector<Pulse> all;
  all.reserve(cells.size());
  for (const Survivor& cell : cells) all.push_back(decode(plan, cell, first));

  // A neighbour that only lies near, and does not cross the track, is another pulse.
  const auto outshone = [&](Index own) {
    const Index times = ceil_div(plan.span >> plan.rows.searched.rows[row_of(cells[own])].rung, kCellSize);
    for (const Index across : {Index{0}, -times, times}) {
      const Index middle = cells[own].index + across;
      for (Index i = std::ranges::lower_bound(cells, middle - 1, {}, &Survivor::index) - cells.begin();
           i < std::ssize(cells) && cells[i].index <= middle + 1; ++i) {
        const PulseTrack& track = all[i].track;
        if (cells[i].key > cells[own].key && track.channels == all[own].track.channels &&
            track.width == all[own].track.width && coupling(plan.dispersion, track, all[own].track) > 0)
          return true;
      }
    }
    return false;
  };
  std::vector<Pulse> seeds;
  for (Index i = 0; i < std::ssize(cells); ++i) {
    if (!outshone(i)) seeds.push_back(all[i]);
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
    ranks[i] = claims[{std::ilogb(1 + plan.dispersion.dm_of(track.sweep) / 16), std::ilogb(track.width)}]++;
  }
  std::ranges::stable_sort(order, {}, [&](Index i) { return ranks[i]; });
  for (const Index i : std::span(order).subspan(limit)) kept[i] = false;
  return kept;
}

}  // namespace beamsift
