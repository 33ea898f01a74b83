#include "gpu/lane.hpp"
#include "gpu/launch.cuh"

namespace beamsift::gpu {
namespace {

// One warp per beam and channel.
__global__ void descend_kernel(Descent descent) {
  const History& history = descent.history;
  const Rings& rings = descent.rings;
  const Index beam = warp_index() / history.channels;
  const Index channel = warp_index() % history.channels;
  if (beam >= history.beams) return;
  const bool past_end = descent.past_end();
  for (int rung = descent.first_rung; rung < history.level_count; ++rung) {
    const std::int16_t* ring = history.ring(beam, rung, channel);
    const auto* pairs = reinterpret_cast<const short2*>(ring + history.newest_span(rung));
    const bool top = rung + 1 == history.level_count;
    std::int16_t* merged =
        top ? nullptr : history.ring(beam, rung + 1, channel) + history.newest_span(rung + 1);
    const short2 earlier{descent.earlier(ring, rung, 2), descent.earlier(ring, rung, 1)};

    const RowRing row = descent.channel_rings[Index{rung} * history.channels + channel];
    auto* out = reinterpret_cast<short2*>(rings.of(beam) + row.offset);
    const int tile = tile_of(rings.span, rung) / 2;
    const int length = static_cast<int>(row.tiles) * tile;
    const int start = rings.place(row, rung, 0) / 2;
#pragma unroll 4
    for (int i = lane_index(); i < rings.span >> rung >> 1; i += kWarpThreads) {
      short2 sums{0, 0};
      if (!past_end) {
        const short2 before = i > 0 ? pairs[i - 1] : earlier;
        const short2 now = pairs[i];
        sums = {boxcar(rung, before.x, before.y, now.x), boxcar(rung, before.y, now.x, now.y)};
        if (!top) merged[i] = merge_pair(now.x, now.y);
      }
      const int at = start + i < length ? start + i : start + i - length;
      out[at] = sums;
      if (at < tile) out[at + length] = sums;
    }
    __syncwarp();
  }
}

// A warp sums one row, a tile at a time. Lane j follows term j's place in its ring. Each lane adds
// `Depth` samples, a warp apart; in a tile shorter than the warp, the spare lanes repeat the first sample.
template <int Depth>
class RowWarp {
 public:
  __device__ RowWarp(const RowStage& stage, Index beam, const SumRow& row)
      : tile(tile_of(stage.rings.span, row.rung)),
        active(lane_index() < tile),
        samples_(stage.rings.of(beam) + (active ? lane_index() : 0)),
        terms_(row.terms),
        term_(stage.terms[row.first_term + (lane_index() < terms_ ? lane_index() : 0)]),
        place_(stage.rings.place(term_.ring, row.rung, term_.delay)) {}

  __device__ void sum_next_tile() {
    for (int& sum : sums) sum = 0;
    int term = 0;
    for (; term + kTermsInFlight <= terms_; term += kTermsInFlight) add_terms<kTermsInFlight>(term);
#pragma unroll 1
    for (; term < terms_; ++term) add_terms<1>(term);
    place_ = next_place(place_, term_.ring, tile);
  }

  int tile;
  bool active;
  int sums[Depth];

 private:
  // The sums wait on memory, so the loads of several terms are all started before the first is used.
  static constexpr int kTermsInFlight = 4;

  template <int Count>
  __device__ void add_terms(int first) {
    int values[Count][Depth];
    for (int term = 0; term < Count; ++term) {
      const std::int16_t* source =
          samples_ + __shfl_sync(kWholeWarp, term_.ring.offset + place_, first + term);
      for (Index i = 0; i < Depth; ++i) values[term][i] = __ldg(source + i * kWarpThreads);
    }
    for (const auto& loaded : values) {
      for (int i = 0; i < Depth; ++i) sums[i] += loaded[i];
    }
  }

  const std::int16_t* samples_;
  int terms_;
  Term term_;
  int place_;
};

struct StoreRow {
  template <int Depth>
  __device__ static void run(const RowStage& stage, Index beam, Index /*index*/, const SumRow& row) {
    RowWarp<Depth> warp(stage, beam, row);
    std::int16_t* out = stage.rings.of(beam) + row.ring.offset + lane_index();
    int place = stage.rings.place(row.ring, row.rung, 0);
    for (int tiles = stage.rings.tiles(row.rung); tiles > 0; --tiles) {
      warp.sum_next_tile();
      for (Index i = 0; warp.active && i < Depth; ++i) {
        const std::int16_t value = narrowed(warp.sums[i], stage.shift, stage.limit);
        out[place + i * kWarpThreads] = value;
        if (place == 0) out[Index{row.ring.tiles} * warp.tile + i * kWarpThreads] = value;
      }
      place = next_place(place, row.ring, warp.tile);
    }
  }
};

struct SearchRow {
  template <int Depth>
  __device__ static void run(const RowSearch& search, Index beam, Index index, const SumRow& row) {
    const Rings& rings = search.stage.rings;
    RowWarp<Depth> warp(search.stage, beam, row);
    const float white = search.white_variance(beam, row);
    RowNoise noise = search.noise[beam * search.row_count + index];
    const int length = rings.span >> row.rung;
    for (int time = 0; time < length; time += warp.tile) {
      warp.sum_next_tile();
      TileGate gate(noise, white);
      int sum = 0;
      int squares = 0;
      int highest = warp.sums[0];
      for (const int value : warp.sums) {
        const int distance = warp.active ? gate.distance(static_cast<std::int16_t>(value)) : 0;
        sum += distance;
        squares += distance * distance;
        highest = value > highest ? value : highest;
      }
      noise = gate.learn(warp_sum(sum), warp_sum(squares), warp.tile, rings.span_index * length + time);
      const int threshold = gate.threshold(search.seed_snr);
      if (highest <= threshold || !warp.active) continue;
      for (int i = 0; i < Depth; ++i) {
        const int at = time + i * kWarpThreads + lane_index();
        std::uint64_t* cell = search.cells + beam * search.cell_count + row.cell + at / kCellSize;
        if (warp.sums[i] > threshold) atomicMax(as_atomic(cell), gate.key(warp.sums[i], index, at));
      }
    }
    __syncwarp();
    if (lane_index() == 0) search.noise[beam * search.row_count + index] = noise;
  }
};

__device__ const RowStage& stage_of(const RowStage& stage) { return stage; }
__device__ const RowStage& stage_of(const RowSearch& search) { return search.stage; }

// One warp per beam and row. A block's rows are neighbours in DM, and share most of what they read. Blocks
// take the beams in turn, so that the longest rows of all of them start first.
template <class Job, class Arguments>
__global__ void __launch_bounds__(kBlockThreads, 4) row_kernel(Arguments arguments) {
  const RowStage& stage = stage_of(arguments);
  const auto beams = static_cast<unsigned>(stage.rings.beams);
  const Index beam = blockIdx.x % beams;
  const Index index =
      stage.row_range.begin + Index{blockIdx.x / beams} * kBlockWarps + threadIdx.x / kWarpThreads;
  if (index >= stage.row_range.end) return;
  const SumRow row = stage.rows[index];
  switch (tile_of(stage.rings.span, row.rung) / kWarpThreads) {
    case 8:
      return Job::template run<8>(arguments, beam, index, row);
    case 4:
      return Job::template run<4>(arguments, beam, index, row);
    case 2:
      return Job::template run<2>(arguments, beam, index, row);
    default:
      return Job::template run<1>(arguments, beam, index, row);
  }
}

Index threads_for(const RowStage& stage) {
  return stage.rings.beams * ceil_div(stage.row_range.size(), kBlockWarps) * kBlockThreads;
}

}  // namespace

void GpuLane::descend(const Descent& descent) {
  launch(stream_, Index{descent.history.beams} * descent.history.channels * kWarpThreads, descend_kernel,
         descent);
}

void GpuLane::store_rows(const RowStage& stage) {
  launch(stream_, threads_for(stage), row_kernel<StoreRow, RowStage>, stage);
}

void GpuLane::search_rows(const RowSearch& search) {
  launch(stream_, threads_for(search.stage), row_kernel<SearchRow, RowSearch>, search);
}

}  // namespace beamsift::gpu
