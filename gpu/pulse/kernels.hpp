#pragma once

// The pulse search's loops on a GPU. PulseKernels states their contract.

#include "gpu/device/queue.hpp"
#include "pipeline/pulse/kernels.hpp"

namespace beamsift::gpu {

struct GpuPulseKernels final : GpuKernels<PulseKernels> {
  using GpuKernels::GpuKernels;

  void gather_rows(const Cleaning& cleaning, const RawChunk& raw) override;
  void mark_missing(const Cleaning& cleaning, const SampleBox* boxes, Index count) override;
  void measure_channels(const Cleaning& cleaning) override;
  void judge_common_modes(const Cleaning& cleaning, const CommonModeRoom& room) override;
  void store_chunk(const Cleaning& cleaning) override;
  void raise_alarms(const Alarms& alarms) override;
  void find_lone_spikes(const ImpulseSearch& search) override;
  void find_suspects(const ImpulseSearch& search) override;
  void renew_alarms(const Alarms& alarms) override;
  void mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) override;
  void downsample(const ChunkDownsampling& job) override;
  void store_sums(const SumStage& stage) override;
  std::vector<Survivor> search_sums(const SumSearch& search) override;
  void fill_compact(const CompactFilling& filling) override;
  void sum_series(const SeriesSums& sums) override;
  void erase(const Erasures& erasures) override;
};

}  // namespace beamsift::gpu
