#pragma once

#include "cpu/memory.hpp"
#include "pipeline/backend/lane.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift::cpu {

// Runs each operation to its end, on all the pool's threads. Each is defined in the file of its name.
class CpuLane final : public Lane {
 public:
  CpuLane(Index memory_bytes, ThreadPool& pool) : memory_(allocate(memory_bytes)), pool_(pool) {}

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override;
  void download(void* host, const void* source, Index bytes) override;
  void fetch(void* target, const void* source, Index bytes) override { upload(target, source, bytes); }
  void clear(std::uint64_t* words, Index count) override;

  void reorder(const Reorder& reorder) override;
  void exclusive_scan(Index* values, Index count) override;
  Index compact(const Compaction& compaction) override;
  void solve(const LinearSystems& systems) override;

  void unpack(const Unpacking& unpacking) override;
  void blank(Plane plane, const Blank* blanks, Index count) override;
  void level(Plane plane, const Pedestal* pedestals, Index count) override;
  void measure_segments(const Calibration& calibration) override;
  void fit_bandpass(const Calibration& calibration, int step) override;
  void normalise(const Calibration& calibration) override;

  void gather(const Rungs& rungs) override;
  void sum_tree(const TreeStage& stage) override;
  void keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) override;

  void index_strips(const Refinement& refinement) override;
  void accumulate_strips(const Refinement& refinement) override;
  void run_trials(const Refinement& refinement) override;
  void sum_tracks(const TrackSums& sums) override;

  void measure_channels(const Cleaning& cleaning) override;
  void remove_common_mode(const Cleaning& cleaning) override;
  void store_span(const Cleaning& cleaning) override;
  void descend(const Descent& descent) override;
  void store_rows(const RowStage& stage) override;
  void search_rows(const RowSearch& search) override;
  void sum_series(const SeriesSums& sums) override;
  void erase(const Erasures& erasures) override;

  void compare_references(const Cancelling& cancelling) override;
  void pose_predictions(const Cancelling& cancelling) override;
  void subtract_predictions(const Cancelling& cancelling) override;

 private:
  // Samples per task: enough to hide the pool's overhead, few enough to share out a small tile.
  static constexpr Index kGrain = 65536;

  Memory memory_;
  ThreadPool& pool_;
};

}  // namespace beamsift::cpu
