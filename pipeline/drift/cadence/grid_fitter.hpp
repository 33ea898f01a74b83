#pragma once

// Measures given tracks in a scan's input files, calibrated and cancelled as they were in the search.

#include <memory>
#include <span>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/drift/cadence/search_area.hpp"
#include "pipeline/drift/engine.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/drift/memory.hpp"

namespace beamsift {

// Finds the best trial of each of many grids in one scan, on a device queue of its own. It reads and
// calibrates only the stretches of the band that the grids lie in, one at a time, so its memory does not grow
// with the band. One thread at a time may use it.
class GridFitter {
 public:
  // The scan, the plan, the back end and the pool must outlive the fitter. Throws as Backend::make_queue()
  // does.
  GridFitter(const Scan& scan, const DriftPlan& plan, Backend& backend, KernelMakers<DriftKernels> kernels,
             ThreadPool& pool);

  // Returns the fits in one window as [beam][grid], with the scan's logged tones of that window blanked. A
  // null beam gets empty fits. Throws InputError if a source does.
  std::vector<std::vector<GridFit>> measure(std::span<Source* const> beams, Range window,
                                            std::span<const BandGrid> grids);
  // Why some samples could not be read; empty if all could.
  std::string damage;

 private:
  // One stretch of the band has about this many samples in all beams, besides its margins.
  static constexpr Index kStretchSamples = Index{1} << 22;
  // How many grids are fitted at once. It bounds the host's memory for their sums in each spectrum.
  static constexpr Index kFitBatch = 1024;

  Tile tile_around(Range channels) const;
  Index load(Source* beam, Range window, const Tile& tile, float* plane);
  void blank_logged(Range window);
  void fit(std::span<const BandGrid> grids, std::span<const Index> chosen, std::vector<GridFit>& fits);

  const Scan& scan_;
  const DriftPlan& plan_;
  ThreadPool& pool_;
  Index stretch_channels_ = std::min(
      std::max(kStretchSamples / plan_.tree.spectra / plan_.beams, plan_.reach), plan_.band().size());
  MemoryPlan memory_{.core_channels = stretch_channels_, .slots = 1};
  // The queue's memory holds the engine's workspace, a store of one slot, and a copy of `staged_`, which is
  // one beam's raw samples.
  Index work_bytes_ = DriftWorkspace(plan_, stretch_channels_, nullptr).bytes;
  Index store_bytes_ = DriftStore(plan_, memory_, nullptr).arena.bytes();
  std::vector<std::byte> staged_ =
      std::vector<std::byte>(plan_.tree.spectra * TileWidths(plan_, stretch_channels_).loaded *
                             sample_bytes(plan_.header.sample_type));
  std::unique_ptr<DeviceQueue> queue_;
  DriftStore store_{plan_, memory_, queue_->memory() + work_bytes_};
  DriftCalibrator calibrator_;
  Canceller canceller_;
  DriftEngine engine_;
};

}  // namespace beamsift
