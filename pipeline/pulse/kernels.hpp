#pragma once

// The interface between the pulse search and a back end. gpu/pulse/ and cpu/pulse/ implement it.

#include <vector>

#include "pipeline/device/device_queue.hpp"
#include "pipeline/pulse/cleaning/hum.hpp"
#include "pipeline/pulse/cleaning/suspects.hpp"
#include "pipeline/pulse/first_pass/downsampling.hpp"
#include "pipeline/pulse/series_sums.hpp"

namespace beamsift {

// The loops that a back end supplies to the pulse search. Each runs on `queue`, under the rules of
// DeviceQueue. The type of each argument describes the operation's arrays.
struct PulseKernels : Kernels {
  using Kernels::Kernels;

  // The steps of cleaning a chunk, in order. The first writes `rows`, in which the masked channels and the
  // padding that runs across the band are missing. The second adds `count` boxes to those. They may overlap.
  virtual void gather_rows(const Cleaning& cleaning, const RawChunk& raw) = 0;
  virtual void mark_missing(const Cleaning& cleaning, const SampleBox* boxes, Index count) = 0;
  // Marks the padding that runs through time, and writes `slices`, `states`, `scales`, `uses`, `eighths` and
  // `levels`. If any beam needs it, it is run `again`. It then fits the common modes first,
  // and the swells before the eighths, and leaves the padding and the levels as they are.
  virtual void measure_channels(const Cleaning& cleaning) = 0;
  // Runs a CommonModeJudge in every beam, between those two measurements.
  virtual void judge_common_modes(const Cleaning& cleaning, const CommonModeRoom& room) = 0;
  // Writes `weights`, `tallies`, the `cleaned` samples, and their `groups` and `spikes`.
  virtual void store_chunk(const Cleaning& cleaning) = 0;
  // Writes `values` and `raised` from the groups and the spikes, and clears `left`.
  virtual void raise_alarms(const Alarms& alarms) = 0;
  // Makes suspects of the lone spikes, and takes them out. There must be no suspect yet.
  virtual void find_lone_spikes(const ImpulseSearch& search) = 0;
  // Runs a SuspectFinder in every window of every beam.
  virtual void find_suspects(const ImpulseSearch& search) = 0;
  // Prepares the next round in the beams that are `raised`. It clears `left`, and measures each alarm that is
  // not 0 afresh.
  virtual void renew_alarms(const Alarms& alarms) = 0;
  // Makes the samples of `count` boxes absent. They may overlap.
  virtual void mask_impulses(const ChunkSamples& cleaned, const SampleBox* boxes, Index count) = 0;
  // The first pass over a chunk, in order: downsample() once, store_sums() for each stored stage, and
  // search_sums(). That sleeps until all are done, and returns the peaks in no order.
  virtual void downsample(const ChunkDownsampling& job) = 0;
  virtual void store_sums(const SumStage& stage) = 0;
  virtual std::vector<Survivor> search_sums(const SumSearch& search) = 0;
  virtual void fill_compact(const CompactFilling& filling) = 0;
  // The fits' operations on the history.
  virtual void sum_series(const SeriesSums& sums) = 0;
  virtual void erase(const Erasures& erasures) = 0;
};

}  // namespace beamsift
