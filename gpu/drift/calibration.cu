// The GPU kernels of calibration, and the subtraction of pedestals. A lane is one of the 32 threads of a
// warp.

#include "gpu/device/launch.cuh"
#include "gpu/drift/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Each warp takes one row of one pedestal, as [pedestal][row]. Lane l takes columns l, l + 32, ... of the
// box.
__global__ void pedestal_kernel(Plane plane, const Pedestal* pedestals, Index count) {
  if (warp_index() >= count * plane.rows) return;
  pedestals[warp_index() / plane.rows].subtract(plane, static_cast<int>(warp_index() % plane.rows),
                                                lane_index(), kWarpThreads,
                                                [](float value) { return warp_sum(value); });
}

// One segment of one spectrum, in a warp's registers: `values[i]` of lane l is sample 32 i + l, and is NaN
// beyond the segment's end. So the clipping passes read memory only once. The whole warp must make each call,
// and every lane gets the result.
template <int Longest>
struct WarpSamples {
  static constexpr int kSamplesPerLane = Longest / kWarpThreads;
  // `gains` multiply the samples, unless that is null.
  __device__ WarpSamples(const float* samples, int length, const float* gains) {
    for (int i = 0; i < kSamplesPerLane; ++i) {
      const int offset = i * kWarpThreads + lane_index();
      values[i] = offset < length ? samples[offset] : NAN;
    }
    if (gains == nullptr) return;
    for (int i = 0; i < kSamplesPerLane; ++i) {
      const int offset = i * kWarpThreads + lane_index();
      if (offset < length) values[i] *= gains[offset];
    }
  }

  // Divides the samples by the largest magnitude among them, and returns that magnitude.
  __device__ float rescale() {
    float largest = kLeastUnit;
    for (const float value : values) largest = fmaxf(largest, fabsf(value));
    largest = warp_max(largest);
    const float scale = 1 / largest;
    for (float& value : values) value *= scale;
    return largest;
  }

  // The mean and standard deviation of the samples from `low` to `high`.
  __device__ SegmentNoise moments(float low, float high) const {
    float sum = 0;
    int count = 0;
    for (const float value : values) {
      if (value >= low && value <= high) {
        sum += value;
        ++count;
      }
    }
    count = warp_sum(count);
    if (count == 0) return {0, 0, 0};
    const float mean = warp_sum(sum) / static_cast<float>(count);
    float squares = 0;
    for (const float value : values) {
      if (value >= low && value <= high) squares += (value - mean) * (value - mean);
    }
    return {mean, sqrtf(warp_sum(squares) / static_cast<float>(count > 1 ? count - 1 : 1)), count};
  }

  float values[kSamplesPerLane];
};

// Each warp takes one segment of one row, as [row][segment], and holds it as WarpSamples. Lane 0 writes the
// result.
template <int Longest>
__global__ void measure_kernel(Calibration calibration) {
  const Index row = warp_index() / calibration.segment_count;
  if (row >= calibration.plane.rows) return;
  const Segment segment = calibration.segments[warp_index() % calibration.segment_count];
  WarpSamples<Longest> samples(calibration.plane.row(row) + segment.begin, segment.length,
                               calibration.gains_of(segment));
  const float unit = samples.rescale();
  const SegmentNoise noise = measure_segment(samples, unit, calibration.clipping);
  if (lane_index() == 0) calibration.noise[warp_index()] = noise;
}

// The team of bandpass_step(): eight neighbouring lanes that share a fit. One lane alone would wait on its
// own arithmetic, and a whole warp would spend most of its double-precision work on pooling the sums.
struct Fitters {
  static constexpr int kSize = 8;
  int member = lane_index() % kSize;
  unsigned lanes = ((1U << kSize) - 1) << (lane_index() - member);

  __device__ float from(int other, float value) const { return __shfl_sync(lanes, value, other, kSize); }
  __device__ float highest(float value) const {
    for (int mask = kSize / 2; mask > 0; mask /= 2) value = fmaxf(value, __shfl_xor_sync(lanes, value, mask));
    return value;
  }
  template <class T>
  __device__ T total(T value) const {
    for (int mask = kSize / 2; mask > 0; mask /= 2) value += __shfl_xor_sync(lanes, value, mask);
    return value;
  }
};

// Each team takes one fit, so a warp has four. Member m holds segments m, m + 8, m + 16 and m + 24 of the
// fit.
__global__ void fit_kernel(Calibration calibration, int step) {
  const Index fit = thread_index() / Fitters::kSize;
  if (fit < calibration.fit_count()) bandpass_step(calibration, fit, step, Fitters{});
}

// Each thread takes one quarter of the window, for one segment that one fit reads.
__global__ void misfit_kernel(Calibration calibration, float* misfits) {
  if (thread_index() < misfit_count(calibration))
    misfits[thread_index()] = segment_misfit(calibration, thread_index());
}

// Each thread takes one bin through all the spectra, and holds the sums of its channels in registers.
__global__ void steady_kernel(SteadySpectrum spectrum) {
  if (thread_index() < spectrum.count) spectrum.measure(thread_index());
}

// Each warp takes one segment of one row, as in measure_kernel. The warps' counts of valid samples meet in
// shared memory, so that a block makes only one atomic addition.
template <int Longest>
__global__ void normalise_kernel(Calibration calibration) {
  __shared__ int counts[kBlockThreads / kWarpThreads];
  const Index row = warp_index() / calibration.segment_count;
  int valid = 0;
  if (row < calibration.plane.rows) {
    const auto index = static_cast<int>(warp_index() % calibration.segment_count);
    const Segment segment = calibration.segments[index];
    float* out = calibration.plane.row(row) + segment.begin;
    const WarpSamples<Longest> samples(out, segment.length, calibration.gains_of(segment));
    const SegmentScale scale(calibration, row, index);
    for (int i = 0; i < samples.kSamplesPerLane; ++i) {
      const int offset = i * kWarpThreads + lane_index();
      const float value = scale(samples.values[i], offset);
      if (offset < segment.length) out[offset] = value;
      valid += !isnan(value) && calibration.counted.contains(segment.begin + offset) ? 1 : 0;
    }
  }
  valid = warp_sum(valid);
  if (lane_index() == 0) counts[threadIdx.x / kWarpThreads] = valid;
  __syncthreads();
  if (threadIdx.x != 0) return;
  unsigned long long total = 0;
  for (const int count : counts) total += count;
  atomicAdd(as_atomic(calibration.valid), total);
}

// Launches a warp for each segment and row. If all segments are short, it takes the kernel that holds half as
// many samples in each lane.
void launch_on_segments(const LaunchTarget& where, const Calibration& calibration,
                        void (*half_length)(Calibration), void (*full_length)(Calibration)) {
  launch(where, Blocks{ceil_div(Index{calibration.plane.rows} * calibration.segment_count, kBlockWarps)},
         calibration.longest_segment > kMaxSegment / 2 ? full_length : half_length, calibration);
}

}  // namespace

void GpuDriftKernels::subtract(Plane plane, const Pedestal* pedestals, Index count) {
  launch(target_, count * plane.rows * kWarpThreads, pedestal_kernel, plane, pedestals, count);
}

void GpuDriftKernels::measure_segments(const Calibration& calibration) {
  launch_on_segments(target_, calibration, measure_kernel<kMaxSegment / 2>, measure_kernel<kMaxSegment>);
}

void GpuDriftKernels::fit_bandpass(const Calibration& calibration, int step) {
  launch(target_, calibration.fit_count() * Fitters::kSize, fit_kernel, calibration, step);
}

void GpuDriftKernels::measure_misfits(const Calibration& calibration, float* misfits) {
  launch(target_, misfit_count(calibration), misfit_kernel, calibration, misfits);
}

void GpuDriftKernels::measure_steady(const SteadySpectrum& spectrum) {
  launch(target_, spectrum.count, steady_kernel, spectrum);
}

void GpuDriftKernels::normalise(const Calibration& calibration) {
  launch_on_segments(target_, calibration, normalise_kernel<kMaxSegment / 2>, normalise_kernel<kMaxSegment>);
}

}  // namespace beamsift::gpu
