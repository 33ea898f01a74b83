#pragma once

// How one warp sums one section of a series (pipeline/pulse/series_sums.hpp) over some channels, from either
// history.

#include "gpu/device/launch.cuh"
#include "pipeline/pulse/series_sums.hpp"

namespace beamsift::gpu {

static_assert(kSeriesSection == kWarpThreads);

// A sum of samples, above their count in the low kCountBits, so that one addition takes both. A warp sums at
// most kTalliedChannels channels, which leaves room for either.
using Tally = int;
constexpr int kCountBits = 8;
constexpr int kTalliedChannels = 128;

__device__ inline Tally tally_of(std::int16_t sample) {
  return sample == kAbsent ? 0 : sample * (1 << kCountBits) + 1;
}
__device__ inline SeriesSample untallied(Tally tally) {
  return {tally >> kCountBits, tally & ((1 << kCountBits) - 1)};
}

// What a block looks up in the plain history. It makes these while it waits for its sections.
struct HistoryTables {
  struct Level {
    Index offset;  // these three are as in HistoryLevel
    int length;
    int pitch;
    Index first;  // the oldest sample that is held
    int size;     // how many are held
    int oldest;   // that sample's place in its ring
  };

  // All of the block's threads must call this, and then sync.
  __device__ void fill(const History& history) {
    for (unsigned code = threadIdx.x; code < 256; code += blockDim.x)
      tallies[code] = tally_of(decode(static_cast<Code>(code)));
    // The first threads have the sections to read.
    const auto level = static_cast<int>(blockDim.x - 1 - threadIdx.x);
    if (level >= history.level_count) return;
    const auto [offset, length, pitch] = history.levels[level];
    const Range held = history.held(level);
    levels[level] = {offset,
                     length,
                     pitch,
                     held.begin,
                     static_cast<int>(held.size()),
                     static_cast<int>(held.begin % length)};
  }

  Tally tallies[256];  // of each Code, as an unsigned byte
  Level levels[kWarpThreads];
};

// A warp's sum over some channels of a section, in which lane l gets sample l. The lanes first work out where
// the section starts in one channel each, and then load from each of those channels in turn. A short section
// leaves lanes free, so two channels are loaded side by side:
//
//     lane          0 ... 15    16 ... 31
//     first load    channel 0   channel 1
//     second load   channel 2   channel 3
__device__ inline SeriesSample sum_channels(const SeriesSums& sums, const HistoryTables& tables,
                                            const SeriesRequest& request, int begin, int end) {
  constexpr int kAtOnce = 16;
  constexpr int kLongestPitch = 1 << 25;  // so that the places in 32 rings fit an int
  const HistoryTables::Level level = tables.levels[request.level];
  const int size = level.size;
  const int oldest = level.oldest;
  const auto* const all_rings = reinterpret_cast<const std::uint8_t*>(sums.history.samples) +
                                request.beam * sums.history.beam_samples + level.offset;
  const int span_bits = request.length > kWarpThreads / 2 ? 5 : 4;
  const int abreast = kWarpThreads >> span_bits;
  const int column = lane_index() >> span_bits;
  // A lane past the end of the section repeats the last sample, and its total is not used.
  const int sample = min(lane_index() - (column << span_bits), request.length - 1);
  // The age of the section's first sample in a channel, counted from the oldest sample that is held, or
  // `size` if none is held.
  const auto age_in = [&](int channel) {
    const Index start =
        channel < end ? request.first + sums.channel_delay(request, channel) - level.first : size;
    return start > -request.length && start < size ? static_cast<int>(start) : size;
  };
  const auto place_of = [&](int age) {
    return age < level.length - oldest ? oldest + age : age - (level.length - oldest);
  };
  int total = 0;
  // A fit is waiting, so all the channels are asked for at once.
  int ages[kTalliedChannels / kWarpThreads];
  for (int i = 0; i < kTalliedChannels / kWarpThreads; ++i)
    ages[i] = age_in(begin + i * kWarpThreads + lane_index());
  for (int i = 0; i < kTalliedChannels / kWarpThreads; ++i) {
    if (ages[i] == size) continue;
    const std::uint8_t* ring = all_rings + Index{begin + i * kWarpThreads + lane_index()} * level.pitch;
    prefetch(ring + place_of(max(ages[i], 0)));
    prefetch(ring + place_of(min(ages[i] + request.length, size) - 1));
  }
#pragma unroll 1
  for (int first = begin; first < end; first += kWarpThreads) {
    const std::uint8_t* rings = all_rings + Index{first} * level.pitch;
    const int age = ages[0];
    for (int i = 1; i < kTalliedChannels / kWarpThreads; ++i) ages[i - 1] = ages[i];
    // In most channels the section is all held, and does not cross the end of the ring.
    const bool plain = age >= 0 && age <= size - request.length &&
                       place_of(age) <= level.length - request.length && level.pitch <= kLongestPitch;
    const int own_start = plain ? lane_index() * level.pitch + place_of(age) : 0;
    unsigned wanted = __ballot_sync(kWholeWarp, plain) >> column;
    const int count = min(end - first, kWarpThreads);
#pragma unroll 1
    for (int next = 0; next < count; next += kAtOnce * abreast) {
      // All the loads are started before the first is waited for. Those of the other channels read the first
      // ring, in vain.
      unsigned codes[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        codes[i] =
            __ldg(rings + sample +
                  static_cast<unsigned>(__shfl_sync(kWholeWarp, own_start, next + i * abreast + column)));
      for (const unsigned code : codes) {
        total += tables.tallies[code] * static_cast<int>(wanted & 1);
        wanted >>= abreast;
      }
    }
    for (unsigned rest = __ballot_sync(kWholeWarp, !plain && age < size); rest != 0; rest &= rest - 1) {
      const int from = __ffs(static_cast<int>(rest)) - 1;
      const int own = __shfl_sync(kWholeWarp, age, from) + sample;
      if (column == 0 && own >= 0 && own < size)
        total += tables.tallies[rings[Index{from} * level.pitch + place_of(own)]];
    }
  }
  for (int mask = 1 << span_bits; mask < kWarpThreads; mask *= 2)
    total += __shfl_xor_sync(kWholeWarp, total, mask);
  return lane_index() < request.length ? untallied(total) : SeriesSample{0, 0};
}

// Adds the first `length` samples of a run of the compact history to one thread's tallies. Each is made of
// 2^Halvings stored samples, which lie in one word. The thread reads whole blocks, and shifts each pair of
// them so that the run starts at a word:
//
//     stored     [.....#######][############][#####.......]
//     shifted          [############][############]
//                       first | second             the block whose step a sample has
template <int Halvings>
__device__ void add_packed_run(const CompactHistory& compact, Index place, int length,
                               Tally (&tallies)[kSeriesSection]) {
  constexpr int kEach = kBlockSamples >> Halvings;
  const auto skipped = static_cast<int>(place % kBlockSamples);
  const PackedBlock* blocks = compact.blocks() + place / kBlockSamples;
  const StepCode* steps = compact.steps + place / kBlockSamples;
  const int last = (skipped + (length << Halvings) - 1) / kBlockSamples;
  PackedBlock second = blocks[0];
  int second_step = step_of(steps[0]);
#pragma unroll
  for (int block = 0; block < 1 << Halvings; ++block) {
    if (block * kEach >= length) break;
    const PackedBlock first = second;
    const int first_step = second_step;
    second = blocks[min(block + 1, last)];
    second_step = step_of(steps[min(block + 1, last)]);
    // Registers cannot be indexed, so the words move by two and then by one.
    std::uint32_t words[2 * kBlockWords];
    for (int i = 0; i < kBlockWords; ++i) {
      words[i] = first.words[i];
      words[kBlockWords + i] = second.words[i];
    }
    for (int i = 0; i < kBlockWords + 2; ++i)
      words[i] = (skipped & 2 * kWordSamples) != 0 ? words[i + 2] : words[i];
    for (int i = 0; i < kBlockWords + 1; ++i)
      words[i] = (skipped & kWordSamples) != 0 ? words[i + 1] : words[i];
    for (int i = 0; i < kBlockWords; ++i)
      words[i] = static_cast<std::uint32_t>((std::uint64_t{words[i + 1]} << 32 | words[i]) >>
                                            4 * (skipped % kWordSamples));
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int stored = i << Halvings;
      if (stored % kWordSamples == 0 && block * kEach + i >= length) break;
      tallies[block * kEach + i] +=
          tally_of(unpack_sample(words[stored / kWordSamples], stored % kWordSamples, Halvings,
                                 skipped + stored < kBlockSamples ? first_step : second_step));
    }
  }
}

// The same sum as sum_channels(), from the compact history. Here each lane takes channels of its own, and
// holds all the samples of the section. So the lanes find their channels' rings side by side, which takes
// longer than to read them.
__device__ inline SeriesSample sum_compact_channels(const SeriesSums& sums, const SeriesRequest& request,
                                                    int begin, int end) {
  const CompactHistory& compact = sums.compact;
  const auto run_of = [&](int channel, int sample) {
    return compact.run_at(request.beam, channel, request.level,
                          request.first + sums.channel_delay(request, channel) + sample);
  };
  Tally tallies[kSeriesSection] = {};
  Tally total = 0;  // of the sample that has the lane's number
#pragma unroll 1
  for (int first = begin; first < end; first += kWarpThreads) {
    const CompactRun own =
        first + lane_index() < end ? run_of(first + lane_index(), 0) : CompactRun{-1, 0, kSeriesSection};
    const bool whole = own.count >= request.length;
    const int halvings = whole && own.place >= 0 ? own.halvings : -1;
    if (halvings == 0) add_packed_run<0>(compact, own.place, request.length, tallies);
    if (halvings == 1) add_packed_run<1>(compact, own.place, request.length, tallies);
    if (halvings == 2) add_packed_run<2>(compact, own.place, request.length, tallies);
    if (halvings == 3) add_packed_run<3>(compact, own.place, request.length, tallies);
    // A sample of several words is added up over the warp at once, which spares this loop from being
    // unrolled.
    const int long_samples = __ballot_sync(kWholeWarp, halvings > 3) != 0 ? request.length : 0;
#pragma unroll 1
    for (int i = 0; i < long_samples; ++i) {
      const Tally sum =
          warp_sum(halvings > 3 ? tally_of(compact.sample(own.place + (Index{i} << halvings), halvings)) : 0);
      total += lane_index() == i ? sum : 0;
    }
    // In a few channels the section is not one run. The lanes then take one sample each.
    for (unsigned rest = __ballot_sync(kWholeWarp, !whole); rest != 0; rest &= rest - 1) {
      const CompactRun run =
          run_of(first + __ffs(static_cast<int>(rest)) - 1, min(lane_index(), request.length - 1));
      if (run.place >= 0) total += tally_of(compact.sample(run.place, run.halvings));
    }
  }
#pragma unroll
  for (int i = 0; i < kSeriesSection; ++i) {
    if (i >= request.length) break;
    const Tally sum = warp_sum(tallies[i]);
    total += lane_index() == i ? sum : 0;
  }
  return lane_index() < request.length ? untallied(total) : SeriesSample{0, 0};
}

}  // namespace beamsift::gpu
