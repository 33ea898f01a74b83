#pragma once

// The arithmetic of the beamformer that both back ends share: unpacking a voltage, and the weight that steers
// an antenna to a beam.

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "pipeline/core/range.hpp"

namespace beamsift {

// Laid out as FFT libraries expect.
struct alignas(8) Complex {
  float re;
  float im;

  BEAMSIFT_KERNEL float power() const { return re * re + im * im; }
};

// Complex number `index` of packed voltages, counted over [time][polarisation]. Within a byte, the first
// value has the highest bits. At 8 and 4 bits the values are signed integers.
BEAMSIFT_KERNEL inline Complex voltage_at(const std::byte* packed, Index index, int bits) {
  const auto* bytes = reinterpret_cast<const std::int8_t*>(packed);
  if (bits == 8) return {static_cast<float>(bytes[2 * index]), static_cast<float>(bytes[2 * index + 1])};
  if (bits == 4)
    return {static_cast<float>(bytes[index] >> 4), static_cast<float>(((bytes[index] & 15) ^ 8) - 8)};
  // GUPPI's four levels, which lose the least S/N in Gaussian noise.
  const auto level = [](int code) { return (code == 0 || code == 3 ? 3.335875F : 1) * (code < 2 ? 1 : -1); };
  const int codes = bytes[index / 2] >> (index % 2 == 0 ? 4 : 0);
  return {level(codes >> 2 & 3), level(codes & 3)};
}

// The FFT's bin for a fine channel. Exchanging the halves puts the coarse channel's centre at fft_size / 2.
BEAMSIFT_KERNEL inline int bin_of(int fine_channel, int fft_size) { return fine_channel ^ (fft_size / 2); }

// What the weights of one coarse channel are made from. A delay turns the phase across the coarse channel, so
// that is cut into equal slices, each with the weights of its own centre.
struct Steering {
  int antennas;
  int polarisations;
  int beams;  // the coherent ones
  int slices;
  double first_ghz;            // the centre of slice 0
  double step_ghz;             // from one slice to the next
  const Complex* calibration;  // [polarisation][antenna]
  const double* delays_ns;     // [FFT][beam][antenna], at the middle of each FFT

  // calibration * exp(2 pi i * frequency * delay). A beam is the sum of conj(weight) * voltage.
  BEAMSIFT_KERNEL Complex weight(Index fft, int slice, int polarisation, int beam, int antenna) const {
    // A delay may be thousands of turns, so only its fraction goes into a float.
    const double turns =
        (first_ghz + slice * step_ghz) * delays_ns[(fft * beams + beam) * antennas + antenna];
    const auto angle = static_cast<float>(6.283185307179586 * (turns - rint(turns)));
    const Complex gain = calibration[polarisation * antennas + antenna];
    const Complex phasor{cosf(angle), sinf(angle)};
    return {gain.re * phasor.re - gain.im * phasor.im, gain.re * phasor.im + gain.im * phasor.re};
  }
};

}  // namespace beamsift
