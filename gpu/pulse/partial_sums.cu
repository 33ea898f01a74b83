// The GPU's kernels for pipeline/pulse/first_pass/partial_sums.hpp.

#include <type_traits>

#include "gpu/device/launch.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Called by a whole warp once it has written a partial sum's chunk, at `chunk`. A ring repeats its first
// section. Any other sum copies its carried samples in before the chunk, and then saves the newest samples
// for the next. A lane moves two 16-byte words at a time.
__device__ void carry_over(const SumStore& store, Index beam, SumPlace place, int level, SumCursor chunk) {
  constexpr int kWordSamples = sizeof(uint4) / sizeof(std::int16_t);
  const auto copy = [](const std::int16_t* source, std::int16_t* target, int samples) {
    const int words = samples / kWordSamples;
    for (int first = lane_index(); first < words; first += 2 * kWarpThreads) {
      const int second = first + kWarpThreads < words ? first + kWarpThreads : first;
      const uint4 both[] = {__ldcg(reinterpret_cast<const uint4*>(source) + first),
                            __ldcg(reinterpret_cast<const uint4*>(source) + second)};
      reinterpret_cast<uint4*>(target)[first] = both[0];
      if (second != first) reinterpret_cast<uint4*>(target)[second] = both[1];
    }
    __syncwarp();
  };
  __syncwarp();
  if (chunk.starts_ring())
    return copy(chunk.samples, chunk.samples + chunk.ring, section_length(store.chunk, level));
  std::int16_t* kept = store.carried_of(beam) + place.carried_offset;
  copy(kept, chunk.samples - place.carried, place.carried);
  copy(chunk.samples - place.carried + (store.chunk >> level), kept, place.carried);
}

// The value that one lane holds.
template <class T>
__device__ T from_lane(int lane, T value) {
  constexpr std::size_t kWordBytes = sizeof(int);
  static_assert(sizeof(T) % kWordBytes == 0);
  int words[sizeof(T) / kWordBytes];
  memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __shfl_sync(kWholeWarp, word, lane);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Two successive samples of a partial sum, with the earlier in the low half.
using Pair = unsigned;

__device__ int earlier_of(Pair pair) { return static_cast<std::int16_t>(pair); }
__device__ int later_of(Pair pair) { return static_cast<int>(pair) >> 16; }
__device__ Pair pair_of(int earlier, int later) { return __byte_perm(earlier, later, 0x5410); }
__device__ Pair both(int value) { return pair_of(value, value); }

// A warp adds up one section of one partial sum at a time. A lane holds `Depth` pairs, which lie a warp
// apart:
//
//                lane 0    lane 1    ...   lane 31
//     sums[0]    0, 1      2, 3            62, 63      samples of the section
//     sums[1]    64, 65    66, 67          126, 127
//
// In a section of under 64 samples, the spare lanes repeat lane 0 and are not `active`. A lane also holds one
// term, as the address of its section.
//
// A pair must be read from an even place, so a term at an odd place is read from one sample earlier. Such
// terms are summed apart, in `early_`, and finish() moves their total back by one sample. That leaves out the
// last sample of each, so the caller adds up left_out() over the terms and passes it to finish().
template <int Depth>
class SectionSummer {
 public:
  __device__ SectionSummer(const SumStore& store, int level)
      : section(Depth > 1 ? 2 * Depth * kWarpThreads : section_length(store.chunk, level)),
        active(Depth > 1 || 2 * lane_index() < section),
        own_pair_(active ? lane_index() : 0) {}

  __device__ int left_out(const std::int16_t* term) const {
    return is_odd(term) ? __ldg(term + section - 1) : 0;
  }

  // Starts a section, and adds the terms that `count` lanes hold, from the lane `first`.
  __device__ void add(const std::int16_t* term, int first, int count) {
    for (int i = 0; i < Depth; ++i) sums[i] = early_[i] = 0;
    const int end = first + count;
#pragma unroll 1
    for (; first + 4 <= end; first += 4) add_terms<4>(term, first);
    if (first + 2 <= end) add_terms<2>(term, first);
    if (count % 2 != 0) add_terms<1>(term, end - 1);
  }

  __device__ void finish(int all_left_out) {
    early_[Depth] = all_left_out;
    const int neighbour =
        Depth > 1 || 2 * (lane_index() + 1) < section ? (lane_index() + 1) % kWarpThreads : 0;
    for (int i = 0; i < Depth; ++i) {
      const Pair next = __shfl_sync(kWholeWarp, lane_index() == 0 ? early_[i + 1] : early_[i], neighbour);
      sums[i] = __vadd2(sums[i], __funnelshift_r(early_[i], next, 16));
    }
  }

  __device__ int sample(int i) const { return i % 2 == 0 ? earlier_of(sums[i / 2]) : later_of(sums[i / 2]); }
  __device__ static int time_of(int i) { return 2 * (i / 2 * kWarpThreads + lane_index()) + i % 2; }

  int section;
  bool active;
  Pair sums[Depth];

 private:
  __device__ static bool is_odd(const std::int16_t* term) {
    return reinterpret_cast<std::uintptr_t>(term) % sizeof(Pair) != 0;
  }

  // The sums wait on memory, so the loads of several terms are all started before the first is used.
  template <int Count>
  __device__ void add_terms(const std::int16_t* own, int first) {
    bool odd[Count];
    Pair values[Count][Depth];
    for (int term = 0; term < Count; ++term) {
      const std::int16_t* start = from_lane(first + term, own);
      odd[term] = is_odd(start);
      const Pair* source = reinterpret_cast<const Pair*>(start - (odd[term] ? 1 : 0)) + own_pair_;
      for (Index i = 0; i < Depth; ++i) values[term][i] = __ldg(source + i * kWarpThreads);
    }
    for (int term = 0; term < Count; ++term) {
      for (int i = 0; i < Depth; ++i) {
        if (odd[term]) {
          early_[i] = __vadd2(early_[i], values[term][i]);
        } else {
          sums[i] = __vadd2(sums[i], values[term][i]);
        }
      }
    }
  }

  unsigned own_pair_;
  Pair early_[Depth + 1];
};

// Calls `visit` with the Depth of a level's sections, as a type.
template <class Visitor>
__device__ void with_depth(const SumStore& store, int level, const Visitor& visit) {
  static_assert(kMaxSection == 4 * 2 * kWarpThreads);
  switch (section_length(store.chunk, level) / 2 / kWarpThreads) {
    case 4:
      return visit(std::integral_constant<int, 4>{});
    case 2:
      return visit(std::integral_constant<int, 2>{});
    default:
      return visit(std::integral_constant<int, 1>{});
  }
}

// The beam and the first partial sum of this warp. A block's sums are neighbours in DM, and share most of
// what they read. Blocks take the beams in turn, so that the longest sums of all beams start first.
struct WarpPlace {
  __device__ WarpPlace(const SumStage& stage, int sums_per_warp) {
    const auto beams = static_cast<unsigned>(stage.store.beams);
    beam = blockIdx.x % beams;
    const unsigned warp = (blockIdx.x / beams * blockDim.x + threadIdx.x) / kWarpThreads;
    // The shuffle tells the compiler that the warp cannot diverge on its sums.
    first_partial = stage.range.begin + Index{__shfl_sync(kWholeWarp, warp, 0)} * sums_per_warp;
  }

  Index beam;
  Index first_partial;
};

Blocks blocks_for(const LaunchTarget& where, const SumStage& stage, int sums_per_warp) {
  Blocks blocks = spread(where, ceil_div(stage.range.size(), sums_per_warp) * kWarpThreads, Pace::bulk);
  blocks.count *= stage.store.beams;
  return blocks;
}

// Does one level of one channel. A lane holds four consecutive samples, and reads the two before them.
__device__ void downsample_level(const ChunkDownsampling& job, Index beam, int level, Index channel,
                                 short4* sums) {
  const History& history = job.history;
  const auto* fours = reinterpret_cast<const short4*>(job.samples(beam, level, channel));
  const auto* pairs = reinterpret_cast<const short2*>(fours);
  auto* edge = reinterpret_cast<short2*>(job.edge(beam, level, channel));
  auto* codes = reinterpret_cast<char4*>(history.ring(beam, level, channel) + history.newest_chunk(level));
  auto* merged = reinterpret_cast<short2*>(job.samples(beam, level + 1, channel));
  const Index count = history.chunk >> level >> 2;
#pragma unroll 2
  for (Index i = lane_index(); i < count; i += kWarpThreads) {
    const short2 before = i > 0 ? pairs[2 * i - 1] : *edge;
    const short4 now = fours[i];
    sums[i] = {boxcar(level, before.x, before.y, now.x), boxcar(level, before.y, now.x, now.y),
               boxcar(level, now.x, now.y, now.z), boxcar(level, now.y, now.z, now.w)};
    codes[i] = {encode(now.x), encode(now.y), encode(now.z), encode(now.w)};
    if (level + 1 < history.level_count) merged[i] = {merge_pair(now.x, now.y), merge_pair(now.z, now.w)};
  }
  if (lane_index() == 0) *edge = pairs[2 * count - 1];
}

// Each warp takes one channel of one beam through all the levels.
__global__ void downsample_chunk_kernel(ChunkDownsampling job) {
  const History& history = job.history;
  const Index beam = warp_index() / history.channels;
  const Index channel = warp_index() % history.channels;
  if (beam >= job.store.beams) return;
  for (int level = job.first_level; level < history.level_count; ++level) {
    const SumPlace place = job.channel_places[Index{level} * history.channels + channel];
    const SumCursor chunk = job.store.cursor(beam, place.start, level);
    auto* sums = reinterpret_cast<short4*>(chunk.samples);
    if (job.past_end()) {
      for (int i = lane_index(); i < history.chunk >> level >> 2; i += kWarpThreads) sums[i] = {};
    } else {
      downsample_level(job, beam, level, channel, sums);
    }
    carry_over(job.store, beam, place, level, chunk);
  }
}

template <int Depth>
__device__ void store_sum(const SumStage& stage, Index beam, const PartialSum& partial, std::int16_t* chunk) {
  SectionSummer<Depth> summer(stage.store, partial.level);
  const bool has_term = lane_index() < partial.terms;
  SumCursor term = stage.store.cursor(
      beam, has_term ? stage.terms[partial.first_term + lane_index()] : Term{}, partial.level);
  Pair* out = reinterpret_cast<Pair*>(chunk) + lane_index();
  const Pair half = both(1 << stage.shift >> 1);
  for (int time = 0; time < stage.store.chunk >> partial.level;
       time += summer.section, out += summer.section / 2) {
    const int left_out = summer.left_out(term.samples);
    summer.add(term.samples, 0, partial.terms);
    term.advance(summer.section);
    summer.finish(warp_sum(left_out));
    for (Index i = 0; summer.active && i < Depth; ++i) {
      // The clamps of the stage before leave room for the rounding.
      const Pair sums = __vadd2(summer.sums[i], half);
      const Pair scaled = pair_of(earlier_of(sums) >> stage.shift, later_of(sums) >> stage.shift);
      out[i * kWarpThreads] = __vmins2(__vmaxs2(scaled, both(-stage.limit)), both(stage.limit));
    }
  }
}

// Each warp computes one partial sum of one beam, a section at a time. Lane l holds term l.
__global__ void __launch_bounds__(kBlockThreads, 5) store_sums_kernel(SumStage stage) {
  const WarpPlace place(stage, 1);
  if (place.first_partial >= stage.range.end) return;
  const PartialSum partial = stage.partials[place.first_partial];
  const SumCursor chunk = stage.store.cursor(place.beam, partial.place.start, partial.level);
  with_depth(stage.store, partial.level,
             [&](auto depth) { store_sum<depth.value>(stage, place.beam, partial, chunk.samples); });
  carry_over(stage.store, place.beam, partial.place, partial.level, chunk);
}

// In the last stage a warp takes four partial sums. Each has a team of eight lanes: a lane holds one of the
// sum's terms, and a copy of its noise. The whole warp adds up each team's section in turn, but the gates'
// arithmetic is done once for all four.
constexpr int kTeamLanes = kEighths;
constexpr int kSumsPerWarp = kWarpThreads / kTeamLanes;
constexpr unsigned kFirstLanes = kWholeWarp / ((1U << kTeamLanes) - 1);

// Gives every lane the section's totals for NoiseGate::learn(), and its highest sample.
template <int Depth>
__device__ SectionTotals total_section(const SectionSummer<Depth>& summer, NoiseClip clip) {
  Pair highs = summer.sums[0];
  for (const Pair pair : summer.sums) highs = __vmaxs2(highs, pair);
  const int highest = warp_max(earlier_of(__vmaxs2(highs, highs >> 16U)));
  int sum = 0;
  int squares = 0;
  if (highest <= clip.high) {
    for (const Pair pair : summer.sums) {
      const Pair distances = __vadd2(__vmaxs2(pair, both(clip.low)), both(-clip.centre));
      sum = __dp2a_lo(static_cast<int>(distances), 0x0101, sum);
      squares += earlier_of(distances) * earlier_of(distances) + later_of(distances) * later_of(distances);
    }
  } else {
    for (int i = 0; i < 2 * Depth; ++i) {
      const int distance = clip.distance(static_cast<std::int16_t>(summer.sample(i)));
      sum += distance;
      squares += distance * distance;
    }
  }
  return {warp_sum(summer.active ? sum : 0), warp_sum(summer.active ? squares : 0), highest};
}

// Searches the partial sums of the teams in the mask `lanes`, which are all on that level.
template <int Depth>
__device__ void search_teams(const SumSearch& search, Index beam, int index, const PartialSum& partial,
                             int level, unsigned lanes) {
  const SumStore& store = search.stage.store;
  SectionSummer<Depth> summer(store, level);
  const int member = lane_index() % kTeamLanes;
  const bool included = (lanes >> lane_index() & 1) != 0;
  const bool has_term = included && member < partial.terms;
  SumCursor term =
      store.cursor(beam, has_term ? search.stage.terms[partial.first_term + member] : Term{}, level);
  const float white = search.white_variance(beam, partial);
  SumNoise noise = search.noise[beam * search.partial_count + index];
  const int length = store.chunk >> level;
  for (int time = 0; time < length; time += summer.section, term.advance(summer.section)) {
    int left_out = summer.left_out(term.samples);
    for (int mask = kTeamLanes / 2; mask > 0; mask /= 2)
      left_out += __shfl_xor_sync(kWholeWarp, left_out, mask);
    // Adds up the section of each team in the mask, and calls `visit` with the team's first lane.
    const auto for_each_sum = [&](unsigned teams, const auto& visit) {
      for (teams &= kFirstLanes; teams != 0; teams &= teams - 1) {
        const int first_lane = __ffs(static_cast<int>(teams)) - 1;
        summer.add(term.samples, first_lane, from_lane<int>(first_lane, partial.terms));
        summer.finish(from_lane(first_lane, left_out));
        visit(first_lane);
      }
    };

    NoiseGate gate(noise, white);
    SectionTotals own{};
    for_each_sum(lanes, [&](int first_lane) {
      const SectionTotals totals = total_section(summer, from_lane(first_lane, gate.clip()));
      if (lane_index() - member == first_lane) own = totals;
    });
    noise = gate.learn(own.distances, own.squares, summer.section, store.chunk_index * length + time);

    // Few sections have a seed, so those are summed again, and no sums need be kept.
    const int threshold = gate.threshold(search.seed_snr);
    for_each_sum(lanes & __ballot_sync(kWholeWarp, own.highest > threshold), [&](int first_lane) {
      const NoiseGate its_gate = from_lane(first_lane, gate);
      const int its_threshold = from_lane(first_lane, threshold);
      const int its_index = from_lane(first_lane, index);
      std::uint64_t* cells = search.cells + beam * search.cell_count + from_lane(first_lane, partial.cell);
      for (int i = 0; i < 2 * Depth; ++i) {
        const int at = time + summer.time_of(i);
        if (summer.active && summer.sample(i) > its_threshold)
          atomicMax(as_atomic(cells + at / kCellSize), its_gate.key(summer.sample(i), its_index, at));
      }
    });
  }
  if (included && member == 0) search.noise[beam * search.partial_count + index] = noise;
}

// Each warp searches kSumsPerWarp consecutive partial sums of one beam, in teams as above, one level at a
// time.
__global__ void __launch_bounds__(kBlockThreads, 4) search_sums_kernel(SumSearch search) {
  const SumStage& stage = search.stage;
  const WarpPlace place(stage, kSumsPerWarp);
  const Index index = place.first_partial + lane_index() / kTeamLanes;
  const auto held = static_cast<int>(index < stage.range.end ? index : stage.range.begin);
  const PartialSum partial = stage.partials[held];
  for (unsigned left = __ballot_sync(kWholeWarp, index == held); left != 0;) {
    const int level = from_lane<int>(__ffs(static_cast<int>(left)) - 1, partial.level);
    const unsigned lanes = left & __ballot_sync(kWholeWarp, partial.level == level);
    with_depth(stage.store, level, [&](auto depth) {
      search_teams<depth.value>(search, place.beam, held, partial, level, lanes);
    });
    left &= ~lanes;
  }
}

}  // namespace

void GpuPulseKernels::downsample(const ChunkDownsampling& job) {
  launch(target_, Index{job.store.beams} * job.history.channels * kWarpThreads, downsample_chunk_kernel, job);
}

void GpuPulseKernels::store_sums(const SumStage& stage) {
  launch(target_, blocks_for(target_, stage, 1), store_sums_kernel, stage);
}

void GpuPulseKernels::search_sums(const SumSearch& search) {
  launch(target_, blocks_for(target_, search.stage, kSumsPerWarp), search_sums_kernel, search);
}

}  // namespace beamsift::gpu
