#include <iterator>
#include <stdexcept>
#include <utility>

#include "pipeline/drift/engine.hpp"

namespace beamsift {

std::vector<Fit> DriftEngine::best_trials(std::span<const TrialGrid> grids,
                                          std::vector<TrialSums>* row_sums) {
  std::vector<Fit> fits;
  std::vector<TrialGrid> batch;
  Index blocks = 0;
  const auto flush = [&] {
    run_batch(batch, std::exchange(blocks, 0));
    std::ranges::copy(queue_.read(work_.fits, std::ssize(batch)), std::back_inserter(fits));
    if (row_sums != nullptr)
      std::ranges::copy(queue_.read(work_.row_sums, std::ssize(batch) * plane_.rows),
                        std::back_inserter(*row_sums));
    batch.clear();
  };
  for (TrialGrid grid : grids) {
    grid.strip_blocks = strip_blocks_for(grid);
    const Index needed = Index{grid.strip_blocks} * plane_.rows;
    if (needed > work_.strip_capacity) throw std::logic_error("a strip is larger than was planned");
    if (blocks + needed > work_.strip_capacity || std::ssize(batch) == Workspace::kGridBatch) flush();
    grid.strip_begin = blocks;
    blocks += needed;
    batch.push_back(grid);
  }
  if (!batch.empty()) flush();
  return fits;
}

void DriftEngine::run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks) {
  std::vector<Index> sizes;
  Index trials = 0;
  for (const TrialGrid& grid : grids) trials += sizes.emplace_back(grid.size());
  const Refinement refinement{.plane = plane_,
                              .grids = work_.grids,
                              .grid_count = static_cast<int>(grids.size()),
                              .offsets = work_.offsets,
                              .trial_count = trials,
                              .origins = work_.origins,
                              .strip_index = work_.strip_index,
                              .strips = work_.strips,
                              .sums = work_.sums,
                              .best = work_.best,
                              .fits = work_.fits,
                              .row_sums = work_.row_sums};
  queue_.write(work_.grids, grids);
  queue_.write(work_.offsets, sizes);
  queue_.exclusive_scan(work_.offsets, refinement.grid_count);
  kernels_->index_strips(refinement);
  queue_.reorder({.source = plane_.data,
                  .target = work_.strips,
                  .index = work_.strip_index,
                  .block_bytes = kStripBlock * sizeof(float),
                  .blocks = strip_blocks,
                  .grids = 1,
                  .source_grid_bytes = 0,
                  .index_grid_stride = 0,
                  .fill = kMissingByte});
  kernels_->accumulate_strips(refinement);
  kernels_->run_trials(refinement);
}

std::vector<TrialSums> DriftEngine::sum_tracks(const Stack& beams, std::span<const Wanted> wanted) {
  std::vector<BoxTrack> tracks;
  std::vector<Index> counts;
  std::vector<int> steps;
  for (const auto& [hit, own] : wanted) {
    const auto [middle, rate, width] = hit.track;
    tracks.push_back({static_cast<int>(std::llround(middle) - first_channel_),
                      {static_cast<float>(middle - std::round(middle)), static_cast<float>(rate),
                       static_cast<float>(width)},
                      static_cast<int>(hit.rows.begin),
                      static_cast<int>(hit.rows.end)});
    counts.push_back(std::ssize(own));
    steps.insert(steps.end(), own.begin(), own.end());
  }
  queue_.write(work_.tracks, tracks);
  queue_.write(work_.offsets, counts);
  queue_.write(work_.track_beams, steps);
  queue_.exclusive_scan(work_.offsets, std::ssize(counts));
  kernels_->sum_tracks({{beams.floats(0), plane_.rows, plane_.width},
                        beams.beam_samples,
                        work_.tracks,
                        work_.offsets,
                        std::ssize(tracks),
                        work_.track_beams,
                        work_.track_sums,
                        std::ssize(steps)});
  return queue_.read(work_.track_sums, std::ssize(steps));
}

}  // namespace beamsift
