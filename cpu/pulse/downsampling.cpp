// The CPU's loop for pipeline/pulse/first_pass/downsampling.hpp.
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

// Writes the boxcars of `count` samples, which have no absent ones. The two before them must be there too.
HWY_INLINE void write_boxcars(const std::int16_t* HWY_RESTRICT samples, Index count, int width,
                              SumCode* HWY_RESTRICT codes) {
  // While the samples are under this, their boxcar fits 16 bits, so a vector takes twice as many.
  constexpr int kSmall = 8192;
  const auto third = static_cast<std::int16_t>(width > 2 ? -1 : 0);
  auto beyond = static_cast<std::uint16_t>(((samples[-2] + kSmall) | (samples[-1] + kSmall)) & -2 * kSmall);
  for (Index i = 0; i < count; ++i) {
    // This is boxcar_code(), for a sum that is linear.
    const auto raised = static_cast<std::uint16_t>((samples[i - 2] & third) + samples[i - 1] + samples[i] +
                                                   ((2 * kLinearSums + 1) << kInputShift >> 1));
    codes[i] = static_cast<SumCode>(raised >> kInputShift);
    beyond |= static_cast<std::uint16_t>((raised & -(2 * kLinearSums << kInputShift)) |
                                         ((samples[i] + kSmall) & -2 * kSmall));
  }
  for (Index i = 0; beyond != 0 && i < count; ++i)
    codes[i] = boxcar_code((samples[i - 2] & third) + samples[i - 1] + samples[i]);
}

// Calls visit(the ring's codes, the first sample, the count) for each part of a chunk that the ring holds in
// one piece.
template <class Visit>
HWY_INLINE void for_each_part(SumCode* ring, Index ring_length, Index place, Index length,
                              const Visit& visit) {
  const Index ahead = std::min(length, ring_length - place);
  visit(ring + place, 0, ahead);
  if (ahead < length) visit(ring, ahead, length - ahead);
}

// Takes each of some beams' channels through all the levels, in plain loops that the compiler vectorises.
void downsample_channels(const ChunkDownsampling& job, Range items) {
  const History& history = job.history;
  std::vector<std::int16_t> coarser(history.chunk);
  std::vector<std::int16_t> room(2 + history.chunk);
  std::vector<int> starts(history.level_count);
  for (int level = 0; level < history.level_count; ++level) starts[level] = history.newest_chunk(level);
  std::vector<int> places(job.level_count);
  for (int level = 0; level < job.level_count; ++level)
    places[level] = job.boxcars[level].place(job.first_spectrum >> level);
  for (Index item = items.begin; item < items.end; ++item) {
    const Index beam = item / history.channels;
    const Index channel = item % history.channels;
    const std::int16_t* finer = job.cleaned.row(beam, channel);
    std::int16_t* next = coarser.data();
    for (int level = 0; level < job.level_count; ++level) {
      const Index length = history.chunk >> level;
      const auto for_parts = [&](const auto& visit) HWY_ATTR {
        for_each_part(job.boxcar_ring(beam, level, channel), job.boxcars[level].length, places[level], length,
                      visit);
      };
      if (job.is_empty()) {
        for_parts([](SumCode* codes, Index, Index count) { std::fill_n(codes, count, boxcar_code(0)); });
        continue;
      }
      const std::int16_t* HWY_RESTRICT now = finer;
      if (level < history.level_count) {
        Code* HWY_RESTRICT codes = history.ring(beam, level, channel) + starts[level];
        for (Index i = 0; i < length; ++i) codes[i] = encode(now[i]);
      }
      BoxcarCarry& carry = job.carries[item * job.level_count + level];
      std::int16_t* HWY_RESTRICT present = room.data() + 2;
      present[-2] = carry.older;
      present[-1] = carry.newer;
      for (Index i = 0; i < length; ++i) present[i] = static_cast<std::int16_t>(zero_if_absent(now[i]));
      carry = {present[length - 2], present[length - 1]};
      for_parts([&](SumCode* codes, Index first, Index count)
                    HWY_ATTR { write_boxcars(present + first, count, boxcar_of(level), codes); });
      std::int16_t* HWY_RESTRICT merged = next;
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
