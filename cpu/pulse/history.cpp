// The CPU's loops for pipeline/pulse/series_sums.hpp.
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/history.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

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

// Sums all of one request. A channel's samples are consecutive in its ring, but may wrap round once.
void sum_request(const SeriesSums& series, Index item) {
  const SeriesRequest& request = series.host_requests[item];
  const History& history = series.history;
  const Index size = round_up(request.length, kSeriesSection);
  const Index length = history.levels[request.level].length;
  const Range held = history.held(request.level);
  const Index lap = held.begin / length * length;
  std::vector<int> totals(2 * size);
  int* sums = totals.data();
  int* counts = sums + size;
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
  SeriesSample* answer = series.host_samples + series.host_offsets[item];
  if (request.totalled) {
    *answer = {std::reduce(sums, sums + request.length), std::reduce(counts, counts + request.length)};
    return;
  }
  for (Index i = 0; i < request.length; ++i) answer[i] = {sums[i], counts[i]};
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(sum_request);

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
