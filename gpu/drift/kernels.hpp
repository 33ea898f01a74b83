#pragma once

// The drift search's kernels on a GPU. DriftKernels states what each call does, and the .cu files of this
// folder say which thread holds what.

#include "gpu/device/queue.hpp"
#include "pipeline/drift/kernels.hpp"

namespace beamsift::gpu {

struct GpuDriftKernels final : GpuKernels<DriftKernels> {
  using GpuKernels::GpuKernels;

  void subtract(Plane plane, const Pedestal* pedestals, Index count) override;
  void measure_segments(const Calibration& calibration) override;
  void fit_bandpass(const Calibration& calibration, int step) override;
  void measure_misfits(const Calibration& calibration, float* misfits) override;
  void measure_steady(const SteadySpectrum& spectrum) override;
  void normalise(const Calibration& calibration) override;
  void gather(const DriftLevels& levels) override;
  void sum_tree(const TreeStage& stage) override;
  void keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) override;
  void index_strips(const Refinement& refinement) override;
  void accumulate_strips(const Refinement& refinement) override;
  void run_trials(const Refinement& refinement) override;
  void sum_tracks(const TrackSums& sums) override;
};

}  // namespace beamsift::gpu
