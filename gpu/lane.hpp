#pragma once

#include "gpu/runtime.hpp"
#include "pipeline/backend/lane.hpp"

namespace beamsift::gpu {

// Throws DeviceError if this build has no code for the card.
void require_kernels(int card);

// One CUDA stream. Each operation is defined beside its kernel, in the file of its name.
class GpuLane final : public Lane {
 public:
  GpuLane(int card, int multiprocessors, Index memory_bytes);

  std::byte* memory() override { return memory_.get(); }
  void upload(void* target, const void* host, Index bytes) override;
  void download(void* host, const void* source, Index bytes) override;
  void fetch(void* target, const void* source, Index bytes) override;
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
  static constexpr Index kStagingBytes = 4 * kMebibyte;
  static constexpr Index kScanBytes = 4 * kMebibyte;

  std::byte* stage(Index bytes);
  void wait();

  Allocation memory_;
  Allocation scan_state_;
  // Small arrays pass through here by kernel. A copy engine would queue them behind whole pages of samples.
  Allocation staging_;
  Index staged_bytes_ = 0;
  Queue queue_;
};

}  // namespace beamsift::gpu
