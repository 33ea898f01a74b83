// Forms the beams on the tensor cores. A complex product is a real one of twice the size, so one instruction
// (tensor_core.cuh) adds 4 antennas to 8 beams in 8 channels:
//
//                          antenna t                  channel g
//   beam g, real part      [  w.re   w.im ]    x    [ x.re ]  antenna t
//   beam g, imaginary      [ -w.im   w.re ]         [ x.im ]
//
// Lane 4g + t therefore needs one weight and one voltage, which it loads itself, and gets both parts of a
// beam's voltage, which it squares itself. No value passes through shared memory.
//
// The instruction multiplies 16-bit floats, whose 11 significant bits would leave errors of up to 2% of the
// noise's deviation. So each factor is split into a high and a low half, and three of the four products are
// added. That is nearly as exact as floats.

#include "gpu/device/launch.cuh"
#include "gpu/device/tensor_core.cuh"
#include "gpu/voltage/kernels.hpp"

namespace beamsift::gpu {
namespace {

// A warp forms kBeamsAtOnce beams, as kBeamTiles of kTileBeams, in kWarpChannels fine channels.
constexpr int kTileBeams = 8;
constexpr int kBeamTiles = kBeamsAtOnce / kTileBeams;
constexpr int kWarpChannels = 16;
// Each thread has some 100 sums in registers, so smaller blocks fill a multiprocessor more evenly.
constexpr int kBeamWarps = 4;
// A step adds kAntennasAtOnce antennas. The voltages of this many steps are loaded before the first is used,
// so that enough loads are in flight.
constexpr int kStepsAhead = 4;
// A step has this many weights, as [high, low][tile / 4][lane][tile % 4] in words of two 16-bit floats. So a
// warp loads them in runs of 512 bytes, and they take as much room as a Complex each.
constexpr int kStepWeights = kBeamTiles * kWarpThreads;
constexpr int kStepQuads = 2 * kStepWeights / 4;
// A voltage is at most 182 counts, so no bin exceeds 182 times the FFT's size. Scaled by this over that size,
// it stays under 65,504, the largest 16-bit float. Noise of one count is still 0.06 in the longest FFT, far
// above the 6e-5 below which digits are lost.
constexpr float kBinScale = 256;

__host__ __device__ inline int beam_groups(const Steering& steering) {
  return static_cast<int>(ceil_div(steering.beams, kBeamsAtOnce));
}
__host__ __device__ inline int antenna_steps(const Steering& steering) {
  return static_cast<int>(ceil_div(steering.antennas, kAntennasAtOnce));
}

// A complex number as the sum of two, each packed as 16-bit floats.
struct SplitComplex {
  __device__ SplitComplex(float re, float im) {
    const auto first_bits = [](float value) { return __uint_as_float(__float_as_uint(value) & 0xffffe000U); };
    high = pack_halves(first_bits(re), first_bits(im));
    low = pack_halves(re - first_bits(re), im - first_bits(im));
  }

  unsigned high;
  unsigned low;
};

// Thread i writes weight i, counted over [FFT][slice][polarisation][group of beams][step][word].
// It is divided by the largest gain. The beams and antennas that pad a group or a step get 0.
__global__ void steer_kernel(VoltageBatch batch) {
  const Steering& steering = batch.steering;
  if (thread_index() >= batch.ffts() * batch.weights_per_fft()) return;
  const auto word = static_cast<int>(thread_index() % kStepWeights);
  const int lane = word / 4 % kWarpThreads;
  const int tile = word / (4 * kWarpThreads) * 4 + word % 4;
  Index rest = thread_index() / kStepWeights;
  const auto take = [&rest](int count) {
    const auto digit = static_cast<int>(rest % count);
    rest /= count;
    return digit;
  };
  const int antenna = take(antenna_steps(steering)) * kAntennasAtOnce + lane % 4;
  const int beam = take(beam_groups(steering)) * kBeamsAtOnce + tile * kTileBeams + lane / 4;
  const int polarisation = take(steering.polarisations);
  const int slice = take(steering.slices);
  const Complex weight = beam < steering.beams && antenna < steering.antennas
                             ? steering.weight(rest, slice, polarisation, beam, antenna)
                             : Complex{0, 0};
  const SplitComplex split(weight.re / batch.largest_gain, weight.im / batch.largest_gain);
  unsigned* step = reinterpret_cast<unsigned*>(batch.weights + (thread_index() - word));
  step[word] = split.high;
  step[kStepWeights + word] = split.low;
}

// What one lane has summed over a spectrum. With g = lane / 4 and t = lane % 4:
struct LanePowers {
  float coherent[kBeamTiles][4];  // beam g of each tile, in the warp's channels 4t to 4t + 3
  float incoherent[2];            // antennas t, t + 4 and so on, in the warp's channels 2g and 2g + 1
};

// Adds one step to the beams' voltages, which are [tile][even, odd][as multiply_add() has its sums].
__device__ inline void add_products(float (&voltages)[kBeamTiles][2][4], const uint4 (&weights)[2],
                                    unsigned even, unsigned odd) {
  const auto& [a, b] = weights;
  const unsigned own[kBeamTiles] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
  for (int tile = 0; tile < kBeamTiles; ++tile) {
    // Exchanging the two floats, and changing the sign of the first, turns (re, im) into (-im, re).
    const unsigned turned = __byte_perm(own[tile], 0, 0x1032) ^ 0x8000U;
    multiply_add(voltages[tile][0], own[tile], turned, even);
    multiply_add(voltages[tile][1], own[tile], turned, odd);
  }
}

// Adds one polarisation of one FFT. `bins` is the lane's channel 2g of antenna 0, `weights` the lane's first
// of step 0, and `gains` the polarisation's calibration. The even channels are one matrix product, and the
// odd channels another.
__device__ inline void add_polarisation(const VoltageBatch& batch, const Complex* bins, const uint4* weights,
                                        const Complex* gains, float factor, LanePowers& powers) {
  const int steps = antenna_steps(batch.steering);
  const float scale = kBinScale / static_cast<float>(batch.fft_size);
  float voltages[kBeamTiles][2][4] = {};
  for (int first = 0; first < steps; first += kStepsAhead) {
    float4 pairs[kStepsAhead];
    float gain[kStepsAhead];
#pragma unroll
    for (int i = 0; i < kStepsAhead; ++i) {
      const int antenna = (first + i) * kAntennasAtOnce + lane_index() % 4;
      const bool real = antenna < batch.steering.antennas;
      pairs[i] = real ? __ldg(reinterpret_cast<const float4*>(bins + Index{antenna} * batch.fft_size))
                      : float4{0, 0, 0, 0};
      gain[i] = real ? factor * gains[antenna].power() : 0;
    }
#pragma unroll
    for (int i = 0; i < kStepsAhead; ++i) {
      if (first + i >= steps) break;
      const float4 pair = pairs[i];
      powers.incoherent[0] += gain[i] * (pair.x * pair.x + pair.y * pair.y);
      powers.incoherent[1] += gain[i] * (pair.z * pair.z + pair.w * pair.w);
      const SplitComplex even(scale * pair.x, scale * pair.y);
      const SplitComplex odd(scale * pair.z, scale * pair.w);
      const uint4* step = weights + Index{first + i} * kStepQuads;
      const uint4 high[2] = {__ldg(step), __ldg(step + kWarpThreads)};
      const uint4 low[2] = {__ldg(step + kStepQuads / 2), __ldg(step + kStepQuads / 2 + kWarpThreads)};
      add_products(voltages, high, even.high, odd.high);
      add_products(voltages, high, even.low, odd.low);
      add_products(voltages, low, even.high, odd.high);
    }
  }
  // Column c of the even product is channel 2c, so the lane's columns 2t and 2t + 1 are channels 4t and 4t
  // + 2.
#pragma unroll
  for (int tile = 0; tile < kBeamTiles; ++tile) {
#pragma unroll
    for (int channel = 0; channel < 4; ++channel) {
      const float re = voltages[tile][channel % 2][channel / 2];
      const float im = voltages[tile][channel % 2][2 + channel / 2];
      powers.coherent[tile][channel] += factor * (re * re + im * im);
    }
  }
}

// Warp w forms one group of beams in kWarpChannels channels of one spectrum, where w counts over
// [spectrum][group][channels]. The warps of group 0 also write the incoherent beam.
__global__ void __launch_bounds__(kBeamWarps* kWarpThreads) beam_kernel(VoltageBatch batch) {
  const Steering& steering = batch.steering;
  const int size = batch.fft_size;
  const int groups = beam_groups(steering);
  const int first = static_cast<int>(warp_index() % (size / kWarpChannels)) * kWarpChannels;
  const auto group = static_cast<int>(warp_index() / (size / kWarpChannels) % groups);
  const Index spectrum = warp_index() / (size / kWarpChannels) / groups;
  if (spectrum >= batch.spectra) return;
  const int g = lane_index() / 4;
  const int t = lane_index() % 4;
  const int slice = first / (size / steering.slices);

  LanePowers powers{};
  for (Index fft = spectrum * batch.ffts_per_spectrum; fft < (spectrum + 1) * batch.ffts_per_spectrum;
       ++fft) {
    const float factor = batch.factors[fft];
    for (Index polarisation = 0; factor > 0 && polarisation < steering.polarisations; ++polarisation) {
      const Index input = polarisation * steering.antennas;
      const Index set =
          ((fft * steering.slices + slice) * steering.polarisations + polarisation) * groups + group;
      add_polarisation(batch,
                       batch.fine + (fft * batch.inputs() + input) * size + bin_of(first + 2 * g, size),
                       reinterpret_cast<const uint4*>(batch.weights) +
                           set * antenna_steps(steering) * kStepQuads + lane_index(),
                       steering.calibration + input, factor, powers);
    }
  }

  float* out = batch.power + spectrum * batch.all_beams() * size + first;
  const float unit = batch.largest_gain * static_cast<float>(size) / kBinScale;
#pragma unroll
  for (int tile = 0; tile < kBeamTiles; ++tile) {
    const Index beam = group * kBeamsAtOnce + tile * kTileBeams + g;
    if (beam >= steering.beams) continue;
    float4* place = reinterpret_cast<float4*>(out + beam * size) + t;
    const float4 before = batch.continues ? *place : float4{0, 0, 0, 0};
    const float(&own)[4] = powers.coherent[tile];
    *place = {before.x + own[0] * unit * unit, before.y + own[1] * unit * unit,
              before.z + own[2] * unit * unit, before.w + own[3] * unit * unit};
  }
  // The four lanes of one g pool their antennas, and two of them write a channel each.
#pragma unroll
  for (float& sum : powers.incoherent) {
    sum += __shfl_xor_sync(kWholeWarp, sum, 1);
    sum += __shfl_xor_sync(kWholeWarp, sum, 2);
  }
  if (!batch.incoherent || group > 0 || t >= 2) return;
  float& place = out[Index{steering.beams} * size + Index{2} * g + t];
  place = (batch.continues ? place : 0) + (t == 0 ? powers.incoherent[0] : powers.incoherent[1]);
}

}  // namespace

void GpuVoltageKernels::form_beams(const VoltageBatch& batch) {
  launch(target_, batch.ffts() * batch.weights_per_fft(), steer_kernel, batch);
  const Index warps = Index{batch.spectra} * beam_groups(batch.steering) * (batch.fft_size / kWarpChannels);
  launch(target_, Blocks{ceil_div(warps, kBeamWarps), kBeamWarps * kWarpThreads}, beam_kernel, batch);
}

}  // namespace beamsift::gpu
