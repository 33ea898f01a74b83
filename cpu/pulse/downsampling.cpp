// The CPU's loop for ChunkDownsampling (pipeline/pulse/first_pass/partial_sums.hpp).
//
// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pulse/downsampling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <utility>
#include <vector>

#include "cpu/pulse/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

// Takes each of some beams' channels through all the levels, in plain loops that the compiler vectorises.
void downsample_channels(const ChunkDownsampling& job, Range items) {
  const History& history = job.history;
  std::vector<std::int16_t> coarser(history.chunk);
  std::vector<int> starts(history.level_count);
  for (int level = 0; level < history.level_count; ++level) starts[level] = history.newest_chunk(level);
  for (Index item = items.begin; item < items.end; ++item) {
    const Index beam = item / history.channels;
    const Index channel = item % history.channels;
    const std::int16_t* finer = job.cleaned.row(beam, channel);
    std::int16_t* next = coarser.data();
    for (int level = 0; level < history.level_count; ++level) {
      const Index length = history.chunk >> level;
      const std::int16_t* HWY_RESTRICT now = finer;
      Code* HWY_RESTRICT codes = history.ring(beam, level, channel) + starts[level];
      std::int16_t* HWY_RESTRICT merged = next;
      for (Index i = 0; i < length; ++i) codes[i] = encode(now[i]);
      for (Index i = 0; i < length / 2; ++i) merged[i] = merge_pair(now[2 * i], now[2 * i + 1]);
      finer = std::exchange(next, next + length / 2);
    }
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(downsample_channels);

void CpuPulseKernels::downsample(const ChunkDownsampling& job) {
  pool_.for_ranges(Index{job.history.beams} * job.history.channels, 32, [&](Range items) {
    HWY_DYNAMIC_DISPATCH(downsample_channels)(job, items);
  });
}

}  // namespace beamsift::cpu
#endif
