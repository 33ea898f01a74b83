#include <bit>

#include "pipeline/drift/engine.hpp"

namespace beamsift {

Rungs DriftEngine::gather(const std::vector<Index>& gathered, std::span<const Index> searched) {
  const Range present = Range{0, plane_.width}.shifted(first_channel_).blocks(plan_.zone);
  std::vector<Zone> zones;
  zones.reserve(gathered.size());
  for (const Index zone : gathered) {
    zones.push_back({.source = present.contains(zone) ? static_cast<int>(zone - present.begin) : -1,
                     .searched = std::ranges::binary_search(searched, zone)});
  }
  queue_.write(work_.zones, zones);
  const int bits = std::countr_zero(static_cast<std::uint64_t>(plan_.zone));
  const Rungs rungs{plane_, {work_.zones, static_cast<int>(zones.size()), bits}, plan_.rungs, work_.rungs};
  kernels_->gather(rungs);
  return rungs;
}

void DriftEngine::climb_ladder(const Rungs& rungs) {
  TreeStage common{};
  common.shape = plan_.tree;
  common.seed_snr = plan_.seed_snr;
  common.cells = work_.cells;
  common.cell_count = rungs.zones.channels() / kCellChannels;
  common.zones = rungs.zones;
  common.guard = kCellChannels * rival_cells(1 << plan_.rungs);
  queue_.clear(common.cells, common.cell_count);
  for (; common.rung < plan_.rungs; ++common.rung) {
    const Range drifts = rung_drifts(plan_.tree, common.rung, plan_.max_rate);
    for (const TreeStage& stage : plan_stages(common, rungs[common.rung], drifts, work_.tree))
      kernels_->sum_tree(stage);
  }
}

DriftEngine::Seeding DriftEngine::find_seeds(std::span<const Index> zones) {
  const Index margin = ceil_div(plan_.margin, plan_.zone);
  std::vector<Index> gathered;
  for (const Index zone : zones) {
    Index next = gathered.empty() ? zone - margin : std::max(zone - margin, gathered.back() + 1);
    for (; next <= zone + margin; ++next) gathered.push_back(next);
  }
  const Rungs rungs = gather(gathered, zones);
  climb_ladder(rungs);

  const Index cell_count = rungs.zones.channels() / kCellChannels;
  kernels_->keep_maxima(work_.cells, work_.maxima, rungs.zones);
  const Index found =
      queue_.compact({work_.maxima, cell_count, work_.scan, work_.seeds, work_.seed_capacity});
  const Index kept = std::min(found, work_.seed_capacity);
  Seeding seeding{.dropped = found - kept};
  const std::vector<Zone> outcomes = queue_.read(work_.zones, rungs.zones.count);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i].searched && !outcomes[i].seeded) seeding.quiet.push_back(gathered[i]);
  }

  for (const Survivor& survivor : queue_.read(work_.seeds, kept)) {
    const CellTrack cell = CellTrack::of(survivor.key);
    const Index column = survivor.index * kCellChannels + cell.channel;
    const Index zone = gathered[column / plan_.zone];
    const Index start = zone * plan_.zone + column % plan_.zone - plan_.tree.to_middle(cell);
    const int stride = 1 << cell.rung;
    const double rate = static_cast<double>(plan_.tree.crossed(cell.drift) * stride) / (plan_.tree.size - 1);
    const double middle = static_cast<double>(start) + 0.5 * (cell.width() - 1) + rate * plane_.middle_row();
    seeding.seeds.push_back(
        {{middle, rate, static_cast<double>(cell.width())}, stride, CellTrack::snr_of(survivor.key)});
  }
  return seeding;
}

}  // namespace beamsift
