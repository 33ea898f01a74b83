#include "pipeline/drift/engine.hpp"

namespace beamsift {

// Packs the zones side by side, so that the ladder costs only as much as is searched.
Plane DriftEngine::gather(const std::vector<Index>& zones) {
  const Range present = Range{0, plane_.width}.shifted(first_channel_).blocks(plan_.zone);
  std::vector<Index> index;
  index.reserve(zones.size());
  for (const Index zone : zones) index.push_back(present.contains(zone) ? zone - present.begin : -1);
  lane_.write(work_.zone_index, index);
  const Plane gathered{work_.rungs[0], plane_.rows, static_cast<int>(std::ssize(zones) * plan_.zone)};
  lane_.reorder({.source = plane_.data,
                 .target = gathered.data,
                 .index = work_.zone_index,
                 .block_bytes = plan_.zone * Index{sizeof(float)},
                 .blocks = std::ssize(zones),
                 .grids = plane_.rows,
                 .source_grid_bytes = plane_.width * Index{sizeof(float)},
                 .index_grid_stride = 0,
                 .fill = 0});
  lane_.zero_missing(gathered);
  return gathered;
}

void DriftEngine::climb_ladder(Plane rung) {
  TreeStage common{};
  common.shape = plan_.tree;
  common.seed_snr = plan_.seed_snr;
  common.cells = work_.cells;
  common.cell_count = rung.width / kCellChannels;
  lane_.clear(common.cells, common.cell_count);
  for (; common.rung < plan_.rungs; ++common.rung) {
    if (common.rung > 0) {
      const Plane half{work_.rungs[common.rung % 2], rung.rows, rung.width / 2};
      lane_.halve(rung, half);
      rung = half;
    }
    const Range drifts = rung_drifts(plan_.tree, common.rung, plan_.max_rate);
    for (const TreeStage& stage : plan_stages(common, rung, drifts, work_.tree)) lane_.sum_tree(stage);
  }
}

std::vector<Seed> DriftEngine::find_seeds(std::span<const Index> zones, Index& dropped) {
  const Index margin = ceil_div(plan_.margin, plan_.zone);
  std::vector<Index> gathered;
  for (const Index zone : zones) {
    Index next = gathered.empty() ? zone - margin : std::max(zone - margin, gathered.back() + 1);
    for (; next <= zone + margin; ++next) gathered.push_back(next);
  }
  const Plane plane = gather(gathered);
  climb_ladder(plane);

  const Index cell_count = plane.width / kCellChannels;
  lane_.keep_maxima(work_.cells, work_.maxima, cell_count);
  const Index found = lane_.compact({work_.maxima, cell_count, work_.scan, work_.seeds, work_.seed_capacity});
  const Index kept = std::min(found, work_.seed_capacity);
  dropped += found - kept;

  std::vector<Seed> seeds;
  for (const Survivor& survivor : lane_.read(work_.seeds, kept)) {
    const CellTrack cell = CellTrack::of(survivor.key);
    const Index column = survivor.index * kCellChannels + cell.channel;
    const Index zone = gathered[column / plan_.zone];
    // Tracks in the margins may run on into a zone from elsewhere in the band.
    if (!std::ranges::binary_search(zones, zone)) continue;
    const Index start = zone * plan_.zone + column % plan_.zone - plan_.tree.to_middle(cell);
    const int stride = 1 << cell.rung;
    const double rate = static_cast<double>(plan_.tree.crossed(cell.drift) * stride) / (plan_.tree.size - 1);
    const double middle = static_cast<double>(start) + 0.5 * (cell.width() - 1) + rate * plane_.middle_row();
    seeds.push_back(
        {{middle, rate, static_cast<double>(cell.width())}, stride, CellTrack::snr_of(survivor.key)});
  }
  return seeds;
}

}  // namespace beamsift
