// The CPU's loops for pipeline/pulse/series_sums.hpp and compact_history.hpp.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/history.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <array>
#include <numeric>
#include <vector>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// A plain loop, which the compiler vectorises for each instruction set.
HWY_INLINE void add_samples(const Code* HWY_RESTRICT samples, Index size, int* HWY_RESTRICT sums,
                            int* HWY_RESTRICT counts) {
  for (Index i = 0; i < size; ++i) {
    sums[i] += value_of(samples[i]);
    counts[i] += samples[i] == kAbsentCode ? 0 : 1;
  }
}

// Sums `size` samples of a request from the plain history. A channel's samples are consecutive in its ring,
// but may wrap round once.
HWY_INLINE void sum_plain(const SeriesSums& series, const SeriesRequest& request, Index size, int* sums,
                          int* counts) {
  const History& history = series.history;
  const Index length = history.levels[request.level].length;
  const Range held = history.held(request.level);
  const Index lap = held.begin / length * length;
  // Each channel's samples are far from the last one's, so the processor cannot foresee the loads.
  constexpr int kAhead = 8;
  for (int channel = request.begin; channel < request.end; ++channel) {
    if (channel + kAhead < request.end) {
      const Index age = request.first + series.channel_delay(request, channel + kAhead) - lap;
      const Index place =
          std::max<Index>(0, std::min(age < length ? age : age - length, length - kSeriesSection));
      const Code* next = history.ring(request.beam, request.level, channel + kAhead) + place;
      hwy::Prefetch(next);
      hwy::Prefetch(next + kSeriesSection - 1);
    }
    const Index first = request.first + series.channel_delay(request, channel);
    if (first >= held.begin && first + size <= held.end) {
      const Index place = first - (first < lap + length ? lap : lap + length);
      if (place + size <= length) {
        const Code* samples = history.ring(request.beam, request.level, channel) + place;
        for (Index i = 0; i < size; i += kSeriesSection)
          add_samples(samples + i, kSeriesSection, sums + i, counts + i);
        continue;
      }
    }
    const Range times = Range{first, first + size}.within(held);
    for (const Index start : {lap, lap + length}) {
      const Range piece = times.within({start, start + length});
      if (piece.empty()) continue;
      add_samples(history.ring(request.beam, request.level, channel) + (piece.begin - start), piece.size(),
                  &sums[piece.begin - first], &counts[piece.begin - first]);
    }
  }
}

// Unpacks the whole blocks that hold `count` samples of a run. Returns where the first of those is in `room`.
template <int Halvings>
HWY_INLINE const std::int16_t* unpack_blocks(const CompactHistory& compact, Index place, Index count,
                                             std::int16_t* HWY_RESTRICT room) {
  const Range blocks = Range{place, place + (count << Halvings)}.blocks(kBlockSamples);
  for (Index i = blocks.begin; i < blocks.end; ++i) {
    unpack_block<Halvings>(compact.blocks()[i], compact.steps[i],
                           room + (i - blocks.begin) * (kBlockSamples >> Halvings));
  }
  return room + (place % kBlockSamples >> Halvings);
}

// The same for any run. `room` must hold two blocks more than `count` samples.
HWY_INLINE const std::int16_t* unpack_run(const CompactHistory& compact, const CompactRun& run, Index count,
                                          std::int16_t* room) {
  if (run.halvings == 0) return unpack_blocks<0>(compact, run.place, count, room);
  if (run.halvings == 1) return unpack_blocks<1>(compact, run.place, count, room);
  if (run.halvings == 2) return unpack_blocks<2>(compact, run.place, count, room);
  if (run.halvings == 3) return unpack_blocks<3>(compact, run.place, count, room);
  for (Index i = 0; i < count; ++i) room[i] = compact.sample(run.place + (i << run.halvings), run.halvings);
  return room;
}

HWY_INLINE void sum_compact(const SeriesSums& series, const SeriesRequest& request, int* HWY_RESTRICT sums,
                            int* HWY_RESTRICT counts) {
  const CompactHistory& compact = series.compact;
  const auto run_of = [&](int channel, Index sample) {
    return compact.run_at(request.beam, channel, request.level,
                          request.first + series.channel_delay(request, channel) + sample);
  };
  std::vector<std::int16_t> room(request.length + 2 * kBlockSamples);
  // The first runs of this many channels are found and prefetched together.
  constexpr int kTogether = 16;
  for (int first = request.begin; first < request.end; first += kTogether) {
    std::array<CompactRun, kTogether> runs;
    const int channels = std::min(kTogether, request.end - first);
    for (int i = 0; i < channels; ++i) {
      runs[i] = run_of(first + i, 0);
      hwy::Prefetch(compact.words + std::max<Index>(0, runs[i].place) / kWordSamples);
      hwy::Prefetch(compact.steps + std::max<Index>(0, runs[i].place) / kBlockSamples);
    }
    for (int i = 0; i < channels; ++i) {
      for (Index done = 0; done < request.length;) {
        const CompactRun run = done == 0 ? runs[i] : run_of(first + i, done);
        const Index count = std::min(run.count, request.length - done);
        const std::int16_t* samples = run.place >= 0 ? unpack_run(compact, run, count, room.data()) : nullptr;
        for (Index j = 0; samples != nullptr && j < count; ++j) {
          sums[done + j] += zero_if_absent(samples[j]);
          counts[done + j] += samples[j] == kAbsent ? 0 : 1;
        }
        done += count;
      }
    }
  }
}

HWY_FLATTEN void sum_request(const SeriesSums& series, Index item) {
  const SeriesRequest& request = series.host_requests[item];
  const Index size = round_up(request.length, kSeriesSection);
  std::vector<int> totals(2 * size);
  int* sums = totals.data();
  int* counts = sums + size;
  series.compact.level_count > 0 ? sum_compact(series, request, sums, counts)
                                 : sum_plain(series, request, size, sums, counts);
  SeriesSample* answer = series.host_samples + series.host_offsets[item];
  if (request.totalled) {
    *answer = {std::reduce(sums, sums + request.length), std::reduce(counts, counts + request.length)};
    return;
  }
  for (Index i = 0; i < request.length; ++i) answer[i] = {sums[i], counts[i]};
}

// `rows` count the channels of all beams.
HWY_FLATTEN void fill_rows(const CompactFilling& filling, Range rows) {
  constexpr int kTogether = 4;
  const int blocks = filling.compact.chunk_blocks(filling.level);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index beam = row / filling.source.channels;
    const Index channel = row % filling.source.channels;
    int block = 0;
    for (; block + kTogether <= blocks; block += kTogether)
      filling.fill<kTogether>(filling.move_of(beam, channel, block));
    for (; block < blocks; ++block) filling.fill<1>(filling.move_of(beam, channel, block));
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(sum_request);
HWY_EXPORT(fill_rows);

void CpuPulseKernels::fill_compact(const CompactFilling& filling) {
  pool_.for_ranges(Index{filling.source.beams} * filling.source.channels, 256, [&](Range rows) {
    HWY_DYNAMIC_DISPATCH(fill_rows)(filling, rows);
  });
}

void CpuPulseKernels::sum_series(const SeriesSums& sums) {
  pool_.for_each(sums.request_count, 4, [&](Index item) { HWY_DYNAMIC_DISPATCH(sum_request)(sums, item); });
}

void CpuPulseKernels::erase(const Erasures& erasures) {
  const Index channels = erasures.history.channels;
  pool_.for_each(erasures.history.beams * channels, 256, [&](Index item) {
    erasures.apply(item / channels, static_cast<int>(item % channels), 0, 1, [] {});
  });
}

}  // namespace beamsift::cpu
#endif
