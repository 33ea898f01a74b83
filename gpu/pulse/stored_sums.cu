#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/partial_sums.cuh"

namespace beamsift::gpu {
namespace {

// Each lane takes four samples at a time.
__device__ void descend_level(const Descent& descent, Index beam, int rung, Index channel, short4* sums) {
  const History& history = descent.history;
  const auto* fours = reinterpret_cast<const short4*>(descent.level(beam, rung, channel));
  const auto* pairs = reinterpret_cast<const short2*>(fours);
  auto* edge = reinterpret_cast<short2*>(descent.edge(beam, rung, channel));
  auto* codes = reinterpret_cast<char4*>(history.ring(beam, rung, channel) + history.newest_span(rung));
  auto* merged = reinterpret_cast<short2*>(descent.level(beam, rung + 1, channel));
  const Index count = history.span >> rung >> 2;
#pragma unroll 2
  for (Index i = lane_index(); i < count; i += kWarpThreads) {
    const short2 before = i > 0 ? pairs[2 * i - 1] : *edge;
    const short4 now = fours[i];
    sums[i] = {boxcar(rung, before.x, before.y, now.x), boxcar(rung, before.y, now.x, now.y),
               boxcar(rung, now.x, now.y, now.z), boxcar(rung, now.y, now.z, now.w)};
    codes[i] = {encode(now.x), encode(now.y), encode(now.z), encode(now.w)};
    if (rung + 1 < history.level_count) merged[i] = {merge_pair(now.x, now.y), merge_pair(now.z, now.w)};
  }
  if (lane_index() == 0) *edge = pairs[2 * count - 1];
}

// One warp per beam and channel.
__global__ void descend_kernel(Descent descent) {
  const History& history = descent.history;
  const Index beam = warp_index() / history.channels;
  const Index channel = warp_index() % history.channels;
  if (beam >= descent.store.beams) return;
  for (int rung = descent.first_rung; rung < history.level_count; ++rung) {
    const RowPlace place = descent.channel_rows[Index{rung} * history.channels + channel];
    auto* sums = reinterpret_cast<short4*>(descent.store.of(beam) + place.start());
    if (descent.past_end()) {
      for (int i = lane_index(); i < history.span >> rung >> 2; i += kWarpThreads) sums[i] = {};
    } else {
      descend_level(descent, beam, rung, channel, sums);
    }
    pass_tail(descent.store, beam, place, history.span >> rung);
  }
}

template <int Depth>
__device__ void store_row(const RowStage& stage, Index beam, const SumRow& row) {
  TileSummer<Depth> summer(stage.store, beam, row.rung);
  const bool has_term = lane_index() < row.terms;
  const Term term = has_term ? stage.terms[row.first_term + lane_index()] : 0;
  Pair* out = reinterpret_cast<Pair*>(stage.store.of(beam) + row.place.start()) + lane_index();
  const Pair half = both(1 << stage.shift >> 1);
  for (int time = 0; time < stage.store.span >> row.rung; time += summer.tile, out += summer.tile / 2) {
    const int left_out = summer.left_out(term + time);
    summer.add(term + time, 0, row.terms);
    summer.finish(warp_sum(left_out));
    for (Index i = 0; summer.active && i < Depth; ++i) {
      // The clamps of the stage before leave room for the rounding.
      const Pair sums = __vadd2(summer.sums[i], half);
      const Pair scaled = pair_of(earlier_of(sums) >> stage.shift, later_of(sums) >> stage.shift);
      out[i * kWarpThreads] = __vmins2(__vmaxs2(scaled, both(-stage.limit)), both(stage.limit));
    }
  }
}

// One warp per beam and row.
__global__ void __launch_bounds__(kBlockThreads, 5) store_rows_kernel(RowStage stage) {
  const WarpPlace place(stage, 1);
  if (place.first_row >= stage.row_range.end) return;
  const SumRow row = stage.rows[place.first_row];
  with_depth(stage.store, row.rung, [&](auto depth) { store_row<depth.value>(stage, place.beam, row); });
  pass_tail(stage.store, place.beam, row.place, stage.store.span >> row.rung);
}

}  // namespace

void GpuPulseKernels::descend(const Descent& descent) {
  launch(target_, Index{descent.store.beams} * descent.history.channels * kWarpThreads, descend_kernel,
         descent);
}

void GpuPulseKernels::store_rows(const RowStage& stage) {
  launch(target_, blocks_for(target_, stage, 1), store_rows_kernel, stage);
}

}  // namespace beamsift::gpu
