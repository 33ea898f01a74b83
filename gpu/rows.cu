#include "gpu/lane.hpp"
#include "gpu/launch.cuh"

namespace beamsift::gpu {
namespace {

// Once a warp has written a row's span, puts its tail before it, and keeps the new one.
__device__ void pass_tail(const RowStore& store, Index beam, RowPlace place, int length) {
  constexpr int kWordSamples = sizeof(uint4) / sizeof(std::int16_t);
  const auto copy = [words = place.tail / kWordSamples](const std::int16_t* source, std::int16_t* target) {
    for (int first = lane_index(); first < words; first += 2 * kWarpThreads) {
      const int second = first + kWarpThreads < words ? first + kWarpThreads : first;
      const uint4 both[] = {__ldcg(reinterpret_cast<const uint4*>(source) + first),
                            __ldcg(reinterpret_cast<const uint4*>(source) + second)};
      reinterpret_cast<uint4*>(target)[first] = both[0];
      if (second != first) reinterpret_cast<uint4*>(target)[second] = both[1];
    }
    __syncwarp();
  };
  std::int16_t* row = store.of(beam) + place.offset;
  std::int16_t* kept = store.tails_of(beam) + place.kept;
  copy(kept, row);
  copy(row + length, kept);
}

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

// Two successive samples of a row, the earlier in the low half.
using Pair = unsigned;

__device__ int earlier_of(Pair pair) { return static_cast<std::int16_t>(pair); }
__device__ int later_of(Pair pair) { return static_cast<int>(pair) >> 16; }
__device__ Pair pair_of(int earlier, int later) { return __byte_perm(earlier, later, 0x5410); }
__device__ Pair both(int value) { return pair_of(value, value); }

// A warp sums one row, a tile at a time. Lane j follows term j. Each lane adds `Depth`
// pairs, a warp apart; in a tile of fewer pairs than lanes, the spare lanes repeat the first.
//
// A term at an odd place is read from the sample before it. Those terms are summed apart, and their sum is
// moved back by one sample, once.
template <int Depth>
class RowWarp {
 public:
  __device__ RowWarp(const RowStage& stage, Index beam, const SumRow& row)
      : tile(Depth > 1 ? 2 * Depth * kWarpThreads : tile_of(stage.store.span, row.rung)),
        active(Depth > 1 || 2 * lane_index() < tile),
        samples_(stage.store.of(beam)),
        own_pair_(active ? lane_index() : 0),
        terms_(row.terms),
        term_(stage.terms[row.first_term + (lane_index() < terms_ ? lane_index() : 0)]) {}

  __device__ void sum_next_tile() {
    const bool odd = lane_index() < terms_ && term_ % 2 != 0;
    const int last = odd ? __ldg(samples_ + (term_ + tile - 1)) : 0;
    for (int i = 0; i < Depth; ++i) sums[i] = early_[i] = 0;
    int term = 0;
    for (; term + 4 <= terms_; term += 4) add_terms<4>(term);
    if (term + 2 <= terms_) add_terms<2>(term);
    if (terms_ % 2 != 0) add_terms<1>(terms_ - 1);
    term_ += tile;

    early_[Depth] = warp_sum(last);
    const int neighbour = Depth > 1 || 2 * (lane_index() + 1) < tile ? (lane_index() + 1) % kWarpThreads : 0;
    for (int i = 0; i < Depth; ++i) {
      const Pair next = __shfl_sync(kWholeWarp, lane_index() == 0 ? early_[i + 1] : early_[i], neighbour);
      sums[i] = __vadd2(sums[i], __funnelshift_r(early_[i], next, 16));
    }
  }

  int tile;
  bool active;
  Pair sums[Depth];

 private:
  // The sums wait on memory, so the loads of several terms are all started before the first is used.
  template <int Count>
  __device__ void add_terms(int first) {
    unsigned starts[Count];
    Pair values[Count][Depth];
    for (int term = 0; term < Count; ++term) {
      starts[term] = __shfl_sync(kWholeWarp, term_, first + term);
      const Pair* source = reinterpret_cast<const Pair*>(samples_) + (starts[term] / 2 + own_pair_);
      for (Index i = 0; i < Depth; ++i) values[term][i] = __ldg(source + i * kWarpThreads);
    }
    for (int term = 0; term < Count; ++term) {
      for (int i = 0; i < Depth; ++i) {
        if (starts[term] % 2 == 0) {
          sums[i] = __vadd2(sums[i], values[term][i]);
        } else {
          early_[i] = __vadd2(early_[i], values[term][i]);
        }
      }
    }
  }

  const std::int16_t* samples_;
  unsigned own_pair_;
  int terms_;
  Term term_;
  Pair early_[Depth + 1];
};

struct StoreRow {
  static constexpr int kResidentBlocks = 5;

  template <int Depth>
  __device__ static void run(const RowStage& stage, Index beam, Index /*index*/, const SumRow& row) {
    RowWarp<Depth> warp(stage, beam, row);
    Pair* out = reinterpret_cast<Pair*>(stage.store.of(beam) + row.place.start()) + lane_index();
    const int length = stage.store.span >> row.rung;
    for (int time = 0; time < length; time += warp.tile, out += warp.tile / 2) {
      warp.sum_next_tile();
      for (Index i = 0; warp.active && i < Depth; ++i) {
        out[i * kWarpThreads] = pair_of(narrowed(earlier_of(warp.sums[i]), stage.shift, stage.limit),
                                        narrowed(later_of(warp.sums[i]), stage.shift, stage.limit));
      }
    }
    pass_tail(stage.store, beam, row.place, length);
  }
};

struct SearchRow {
  static constexpr int kResidentBlocks = 4;  // more would spill registers

  template <int Depth>
  __device__ static void run(const RowSearch& search, Index beam, Index index, const SumRow& row) {
    const RowStore& store = search.stage.store;
    RowWarp<Depth> warp(search.stage, beam, row);
    const float white = search.white_variance(beam, row);
    RowNoise noise = search.noise[beam * search.row_count + index];
    const int length = store.span >> row.rung;
    for (int time = 0; time < length; time += warp.tile) {
      warp.sum_next_tile();
      TileGate gate(noise, white);
      Pair highs = warp.sums[0];
      for (const Pair pair : warp.sums) highs = __vmaxs2(highs, pair);
      const int highest = earlier_of(__vmaxs2(highs, highs >> 16U));
      // The gate's distances, two at a time unless this lane has a pulse.
      Pair distances[Depth];
      for (int i = 0; i < Depth; ++i)
        distances[i] = __vadd2(__vmaxs2(warp.sums[i], both(gate.low())), both(-gate.centre()));
      if (highest > gate.high()) {
        for (int i = 0; i < Depth; ++i)
          distances[i] = pair_of(gate.distance(static_cast<std::int16_t>(earlier_of(warp.sums[i]))),
                                 gate.distance(static_cast<std::int16_t>(later_of(warp.sums[i]))));
      }
      int sum = 0;
      int squares = 0;
      for (const Pair pair : distances) {
        sum = __dp2a_lo(static_cast<int>(pair), 0x0101, sum);
        squares += earlier_of(pair) * earlier_of(pair) + later_of(pair) * later_of(pair);
      }
      noise = gate.learn(warp_sum(warp.active ? sum : 0), warp_sum(warp.active ? squares : 0), warp.tile,
                         store.span_index * length + time);
      const int threshold = gate.threshold(search.seed_snr);
      if (highest <= threshold || !warp.active) continue;
      for (int i = 0; i < 2 * Depth; ++i) {
        const int value = i % 2 == 0 ? earlier_of(warp.sums[i / 2]) : later_of(warp.sums[i / 2]);
        const int at = time + 2 * (i / 2 * kWarpThreads + lane_index()) + i % 2;
        std::uint64_t* cell = search.cells + beam * search.cell_count + row.cell + at / kCellSize;
        if (value > threshold) atomicMax(as_atomic(cell), gate.key(value, index, at));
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
__global__ void __launch_bounds__(kBlockThreads, Job::kResidentBlocks) row_kernel(Arguments arguments) {
  const RowStage& stage = stage_of(arguments);
  const auto beams = static_cast<unsigned>(stage.store.beams);
  const Index beam = blockIdx.x % beams;
  const Index index =
      stage.row_range.begin + Index{blockIdx.x / beams} * kBlockWarps + threadIdx.x / kWarpThreads;
  if (index >= stage.row_range.end) return;
  const SumRow row = stage.rows[index];
  switch (tile_of(stage.store.span, row.rung) / 2 / kWarpThreads) {
    case 4:
      return Job::template run<4>(arguments, beam, index, row);
    case 2:
      return Job::template run<2>(arguments, beam, index, row);
    default:
      return Job::template run<1>(arguments, beam, index, row);
  }
}

Index threads_for(const RowStage& stage) {
  return stage.store.beams * ceil_div(stage.row_range.size(), kBlockWarps) * kBlockThreads;
}

}  // namespace

void GpuLane::descend(const Descent& descent) {
  launch(stream_, Index{descent.store.beams} * descent.history.channels * kWarpThreads, descend_kernel,
         descent);
}

void GpuLane::store_rows(const RowStage& stage) {
  launch<kBlockThreads, Pace::bulk>(stream_, threads_for(stage), row_kernel<StoreRow, RowStage>, stage);
}

void GpuLane::search_rows(const RowSearch& search) {
  launch<kBlockThreads, Pace::bulk>(stream_, threads_for(search.stage), row_kernel<SearchRow, RowSearch>,
                                    search);
}

}  // namespace beamsift::gpu
