#include "gpu/lane.hpp"
#include "gpu/launch.cuh"

namespace beamsift::gpu {
namespace {

// A warp takes this many columns of one row, so that each lane has several loads in flight.
constexpr int kUnpackColumns = 8 * kWarpThreads;

template <class Sample>
__global__ void unpack_kernel(Unpacking unpacking, int parts) {
  const Index row = warp_index() / parts;
  if (row >= unpacking.plane.rows) return;
  const auto* samples = reinterpret_cast<const Sample*>(unpacking.rows[row]);
  const int first = static_cast<int>(warp_index() % parts) * kUnpackColumns + lane_index();
  float values[kUnpackColumns / kWarpThreads];
  int channel = first - unpacking.first;
  for (float& value : values) {
    const bool present = channel >= 0 && channel < unpacking.count;
    value = present
                ? static_cast<float>(samples[unpacking.reversed ? unpacking.count - 1 - channel : channel])
                : NAN;
    channel += kWarpThreads;
  }
  int column = first;
  for (const float value : values) {
    if (column < unpacking.plane.width) unpacking.plane.row(row)[column] = finite_or_missing(value);
    column += kWarpThreads;
  }
}

template <class Sample>
__global__ void padding_kernel(Unpacking unpacking, int probes) {
  const Index row = thread_index() / probes;
  if (row < unpacking.plane.rows)
    blank_padding<Sample>(unpacking, row, static_cast<int>(thread_index() % probes) * kPaddingProbe);
}

// One warp per pedestal and row.
__global__ void level_kernel(Plane plane, const Pedestal* pedestals, Index count) {
  if (warp_index() >= count * plane.rows) return;
  pedestals[warp_index() / plane.rows].level(plane, static_cast<int>(warp_index() % plane.rows), lane_index(),
                                             kWarpThreads, [](float value) { return warp_sum(value); });
}

// One warp per blank and row.
__global__ void blank_kernel(Plane plane, const Blank* blanks, Index count) {
  if (warp_index() >= count * plane.rows) return;
  const Blank blank = blanks[warp_index() / plane.rows];
  const auto row = static_cast<int>(warp_index() % plane.rows);
  if (row < blank.first_row || row >= blank.end_row) return;
  const Range columns = blank.columns(plane, row);
  for (Index column = columns.begin + lane_index(); column < columns.end; column += kWarpThreads) {
    plane.row(row)[column] = NAN;
  }
}

// One segment, spread over a warp's registers.
template <int Longest>
struct WarpSamples {
  static constexpr int kSamplesPerLane = Longest / kWarpThreads;
  __device__ WarpSamples(const float* samples, int length) {
    for (int i = 0; i < kSamplesPerLane; ++i) {
      const int offset = i * kWarpThreads + lane_index();
      values[i] = offset < length ? samples[offset] : NAN;
    }
  }

  // Divides the samples by the largest, and returns it.
  __device__ float rescale() {
    float largest = kLeastUnit;
    for (const float value : values) largest = fmaxf(largest, fabsf(value));
    largest = warp_max(largest);
    const float scale = 1 / largest;
    for (float& value : values) value *= scale;
    return largest;
  }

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

// One warp per segment and row.
template <int Longest>
__global__ void measure_kernel(Calibration calibration) {
  const Index row = warp_index() / calibration.segment_count;
  if (row >= calibration.plane.rows) return;
  const Segment segment = calibration.segments[warp_index() % calibration.segment_count];
  WarpSamples<Longest> samples(calibration.plane.row(row) + segment.begin, segment.length);
  const float unit = samples.rescale();
  const SegmentNoise noise = measure_segment(samples, unit, calibration.clipping);
  if (lane_index() == 0) calibration.noise[warp_index()] = noise;
}

// Neighbouring lanes that share a fit. One alone would wait on its own arithmetic, and a whole warp would
// spend most of its doubles on pooling.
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

__global__ void fit_kernel(Calibration calibration, int step) {
  const Index fit = thread_index() / Fitters::kSize;
  if (fit < calibration.fit_count()) bandpass_step(calibration, fit, step, Fitters{});
}

// One warp per segment and row, and one atomic addition per block.
template <int Longest>
__global__ void normalise_kernel(Calibration calibration) {
  __shared__ int counts[kBlockThreads / kWarpThreads];
  const Index row = warp_index() / calibration.segment_count;
  int valid = 0;
  if (row < calibration.plane.rows) {
    const auto index = static_cast<int>(warp_index() % calibration.segment_count);
    const Segment segment = calibration.segments[index];
    float* out = calibration.plane.row(row) + segment.begin;
    const WarpSamples<Longest> samples(out, segment.length);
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

void launch_on_segments(const Queue& queue, const Calibration& calibration, void (*half_length)(Calibration),
                        void (*full_length)(Calibration)) {
  launch(queue, Blocks{ceil_div(Index{calibration.plane.rows} * calibration.segment_count, kBlockWarps)},
         calibration.longest_segment > kMaxSegment / 2 ? full_length : half_length, calibration);
}

}  // namespace

void GpuLane::unpack(const Unpacking& unpacking) {
  const auto parts = static_cast<int>(ceil_div(unpacking.plane.width, kUnpackColumns));
  with_sample_type(unpacking.type, [&](auto sample) {
    launch(queue_, Index{unpacking.plane.rows} * parts * kWarpThreads, unpack_kernel<decltype(sample)>,
           unpacking, parts);
    const int probes = unpacking.count / kPaddingProbe;
    launch(queue_, Index{unpacking.plane.rows} * probes, padding_kernel<decltype(sample)>, unpacking, probes);
  });
}

void GpuLane::blank(Plane plane, const Blank* blanks, Index count) {
  launch(queue_, count * plane.rows * kWarpThreads, blank_kernel, plane, blanks, count);
}

void GpuLane::level(Plane plane, const Pedestal* pedestals, Index count) {
  launch(queue_, count * plane.rows * kWarpThreads, level_kernel, plane, pedestals, count);
}

void GpuLane::measure_segments(const Calibration& calibration) {
  launch_on_segments(queue_, calibration, measure_kernel<kMaxSegment / 2>, measure_kernel<kMaxSegment>);
}

void GpuLane::fit_bandpass(const Calibration& calibration, int step) {
  launch(queue_, calibration.fit_count() * Fitters::kSize, fit_kernel, calibration, step);
}

void GpuLane::normalise(const Calibration& calibration) {
  launch_on_segments(queue_, calibration, normalise_kernel<kMaxSegment / 2>, normalise_kernel<kMaxSegment>);
}

}  // namespace beamsift::gpu
