#pragma once

// How one warp sums the slices of one channel (pipeline/pulse/cleaning/cleaning.hpp).

#include "gpu/pulse/cleaning.cuh"

namespace beamsift::gpu {

// SliceSums::add() for each sample of a probe, as if none were missing.
template <class Floats>
__device__ void add_whole_probe(SliceSums& sums, const Floats& probe) {
  if (sums.count == 0) sums.pivot = probe[0];
  sums.count += kPaddingProbe;
#pragma unroll
  for (int i = 0; i < kPaddingProbe; ++i) sums.add_distance(probe[i] - sums.pivot);
}

// Bytes are summed four at a time. Their extremes are found two at a time, as the high bytes of 16-bit
// numbers.
__device__ inline void add_whole_probe(SliceSums& sums, const RowPiece<std::uint8_t, kPaddingProbe>& probe) {
  unsigned sum = 0;
  unsigned squares = 0;
  unsigned lowest = ~0U;
  unsigned highest = 0;
#pragma unroll
  for (const unsigned word : probe.words) {
    sum = __dp4a(word, 0x01010101U, sum);
    squares = __dp4a(word, word, squares);
    lowest = __vminu2(lowest, __vminu2(word, word << 8));
    highest = __vmaxu2(highest, __vmaxu2(word, word << 8));
  }
  if (sums.count == 0) sums.pivot = probe[0];
  const float distances = static_cast<float>(sum) - kPaddingProbe * sums.pivot;
  sums.count += kPaddingProbe;
  sums.sum += distances;
  sums.squares += static_cast<float>(squares) - sums.pivot * (static_cast<float>(sum) + distances);
  const RowPiece<std::uint8_t, 8> extremes{{lowest, highest}};
  sums.lowest = fminf(sums.lowest, fminf(extremes[1], extremes[3]) - sums.pivot);
  sums.highest = fmaxf(sums.highest, fmaxf(extremes[5], extremes[7]) - sums.pivot);
}

// The warps of a block take neighbouring channels of one beam, `Each` at a time. The last block of a beam may
// have too many.
template <int Each>
struct WarpChannels {
  __host__ __device__ static int blocks_of_beam(const Cleaning& cleaning) {
    return (cleaning.cleaned.channels + Each * kBlockWarps - 1) / (Each * kBlockWarps);
  }
  static Blocks blocks(const Cleaning& cleaning) {
    return {Index{cleaning.cleaned.beams} * blocks_of_beam(cleaning)};
  }

  __device__ explicit WarpChannels(const Cleaning& cleaning)
      : beam(static_cast<int>(blockIdx.x) / blocks_of_beam(cleaning)),
        channels(IntRange{0, Each}
                     .shifted((static_cast<int>(blockIdx.x) % blocks_of_beam(cleaning) * kBlockWarps +
                               uniform_warp()) *
                              Each)
                     .within({0, cleaning.cleaned.channels})) {}

  int beam;
  IntRange channels;
};

// Lanes 2 s and 2 s + 1 share slice s, and take its probes of kPaddingProbe
// spectra in turn, so that together they read whole sectors of memory.
template <class Sample>
class SliceLanes {
 public:
  using Probe = RowPiece<Sample, kPaddingProbe>;
  static_assert(2 * kSlices == kWarpThreads);

  // `modes` is the common mode of each spectrum, if it is wanted. It need be right only in the lane's slice.
  __device__ SliceLanes(const Cleaning& cleaning, int its_beam, int its_channel, const float* modes = nullptr)
      : item(Index{its_beam} * cleaning.cleaned.channels + its_channel),
        beam(its_beam),
        channel(its_channel),
        slice(lane_index() / 2),
        cleaning_(cleaning),
        modes_(modes) {}

  // Calls visit(time, probe, missing) for each of the lane's probes. `AtOnce` are loaded together.
  template <int AtOnce, class Visit>
  __device__ void for_each_probe(const Visit& visit) const {
    const int length = cleaning_.slice_spectra();
    const int end = (slice + 1) * length;
    for (int first = slice * length + lane_index() % 2 * kPaddingProbe; first < end;
         first += AtOnce * kApart) {
      Probe probes[AtOnce];
      std::uint32_t missing[AtOnce];
#pragma unroll
      for (int i = 0; i < AtOnce; ++i) {
        const int time = first + i * kApart < end ? first + i * kApart : first;
        probes[i] = Probe::at(cleaning_.rows, item, time);
        missing[i] = cleaning_.rows.missing_from(item, time) & ((1U << kPaddingProbe) - 1);
      }
#pragma unroll
      for (int i = 0; i < AtOnce; ++i) {
        if (first + i * kApart < end) visit(first + i * kApart, probes[i], missing[i]);
      }
    }
  }

  // The common mode in a probe's spectra.
  __device__ RowPiece<float, kPaddingProbe> modes_from(int time) const {
    return *reinterpret_cast<const RowPiece<float, kPaddingProbe>*>(modes_ + time);
  }

  // Calls visit(samples, whole) for each of the lane's probes, once they have lost that multiple of the
  // common mode. If `whole` is false, some may be NaN.
  template <bool HasMode, class Visit>
  __device__ void for_each_unpacked(float multiple, const Visit& visit) const {
    for_each_probe<1>([&](int time, const Probe& probe, std::uint32_t missing) {
      float samples[kPaddingProbe];
      probe.unpack(missing, samples);
      if constexpr (HasMode) {
        const auto levels = modes_from(time);
#pragma unroll
        for (int i = 0; i < kPaddingProbe; ++i) samples[i] -= multiple * levels[i];
      }
      visit(samples, sizeof(Sample) == 1 && missing == 0);
    });
  }

  // The SliceSums of those samples in the slice. Both of the slice's lanes must call this, and both get the
  // result.
  template <bool HasMode>
  __device__ SliceSums sums(float multiple) const {
    SliceSums own;
    for_each_unpacked<HasMode>(multiple, [&](const float(&samples)[kPaddingProbe], bool whole) {
      if (HasMode && whole) return add_whole_probe(own, samples);
#pragma unroll
      for (const float sample : samples) own.add(sample);
    });
    return of_both(own);
  }

  // The same for the samples that are under `limit`, and without their extremes. With the limit as the pivot,
  // the others and NaN need no test.
  template <bool HasMode>
  __device__ SliceSums sums_below(float limit, float multiple) const {
    SliceSums own{limit};
    for_each_unpacked<HasMode>(multiple, [&](const float(&samples)[kPaddingProbe], bool) {
#pragma unroll
      for (const float sample : samples) {
        own.add_distance(fminf(sample - limit, 0));
        if (sample < limit) ++own.count;
      }
    });
    return of_both(own);
  }

  __device__ SliceSums of_both(const SliceSums& own) const {
    const SliceSums other = of_partner_lane(own, 1, 3U << 2 * slice);
    return lane_index() % 2 == 0 ? own.with(other) : other.with(own);
  }

  template <bool HasMode>
  __device__ Slice finish(const SliceSums& all, float multiple) const {
    return all.finish([&](float limit) { return sums_below<HasMode>(limit, multiple); });
  }

  __device__ void write(const Slice& own) const {
    if (lane_index() % 2 == 0) cleaning_.slices[cleaning_.slice_place(beam, slice, channel)] = own;
  }

  const Index item;
  const int beam;
  const int channel;
  const int slice;

 private:
  static constexpr int kApart = 2 * kPaddingProbe;
  const Cleaning& cleaning_;
  const float* modes_;
};

}  // namespace beamsift::gpu
