// Highway compiles this file once per instruction set, and picks one when the program runs.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/voltage/beamformer.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/voltage/kernels.hpp"

// One thread takes a strip of neighbouring fine channels of one spectrum, for all beams. Each SIMD lane holds
// one channel. The weights are [FFT][slice][polarisation][beam][antenna].
HWY_BEFORE_NAMESPACE();
namespace beamsift::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// One polarisation of one antenna in a strip.
struct alignas(64) StripVoltages {
  float re[kStrip];
  float im[kStrip];
};

// Adds factor * |sum of conj(weight) * voltage|^2 to `power`. Two vectors of channels share each weight, and
// keep eight independent sums in registers.
HWY_INLINE void add_beam(const std::vector<StripVoltages>& voltages, const Complex* weights, float factor,
                         float* power) {
  const hn::CappedTag<float, kStrip / 2> tag;
  const auto lanes = static_cast<int>(hn::Lanes(tag));
  for (int first = 0; first < kStrip; first += 2 * lanes) {
    auto rr0 = hn::Zero(tag), ii0 = rr0, ri0 = rr0, ir0 = rr0, rr1 = rr0, ii1 = rr0, ri1 = rr0, ir1 = rr0;
    for (std::size_t antenna = 0; antenna < voltages.size(); ++antenna) {
      const auto weight_re = hn::Set(tag, weights[antenna].re);
      const auto weight_im = hn::Set(tag, weights[antenna].im);
      const auto re0 = hn::Load(tag, voltages[antenna].re + first);
      const auto im0 = hn::Load(tag, voltages[antenna].im + first);
      const auto re1 = hn::Load(tag, voltages[antenna].re + first + lanes);
      const auto im1 = hn::Load(tag, voltages[antenna].im + first + lanes);
      rr0 = hn::MulAdd(weight_re, re0, rr0);
      ii0 = hn::MulAdd(weight_im, im0, ii0);
      ri0 = hn::MulAdd(weight_re, im0, ri0);
      ir0 = hn::MulAdd(weight_im, re0, ir0);
      rr1 = hn::MulAdd(weight_re, re1, rr1);
      ii1 = hn::MulAdd(weight_im, im1, ii1);
      ri1 = hn::MulAdd(weight_re, im1, ri1);
      ir1 = hn::MulAdd(weight_im, re1, ir1);
    }
    const auto power0 = hn::MulAdd(rr0 + ii0, rr0 + ii0, (ri0 - ir0) * (ri0 - ir0));
    const auto power1 = hn::MulAdd(rr1 + ii1, rr1 + ii1, (ri1 - ir1) * (ri1 - ir1));
    float* sums = power + first;
    hn::StoreU(hn::MulAdd(hn::Set(tag, factor), power0, hn::LoadU(tag, sums)), tag, sums);
    hn::StoreU(hn::MulAdd(hn::Set(tag, factor), power1, hn::LoadU(tag, sums + lanes)), tag, sums + lanes);
  }
}

// Forms the strips with those numbers, which count over [spectrum][strip]. A strip has `width` channels:
// fewer than kStrip if a slice has.
void form_strips(const VoltageBatch& batch, Range strips, int width) {
  const Steering& steering = batch.steering;
  const int size = batch.fft_size;
  std::vector<StripVoltages> voltages(steering.antennas);
  std::vector<float> sums(Index{batch.all_beams()} * kStrip);
  for (Index strip = strips.begin; strip < strips.end; ++strip) {
    const Index spectrum = strip / (size / width);
    const auto first = static_cast<int>(strip % (size / width) * width);
    const int slice = first / (size / steering.slices);
    std::ranges::fill(sums, 0.0F);
    for (Index fft = spectrum * batch.ffts_per_spectrum; fft < (spectrum + 1) * batch.ffts_per_spectrum;
         ++fft) {
      const float factor = batch.factors[fft];
      for (int polarisation = 0; factor > 0 && polarisation < steering.polarisations; ++polarisation) {
        for (int antenna = 0; antenna < steering.antennas; ++antenna) {
          const int input = polarisation * steering.antennas + antenna;
          const Complex* bins = batch.fine + (fft * batch.inputs() + input) * size + bin_of(first, size);
          StripVoltages& own = voltages[antenna];
          for (int i = 0; i < width; ++i) {
            own.re[i] = bins[i].re;
            own.im[i] = bins[i].im;
          }
          const float gain = factor * steering.calibration[input].power();
          float* incoherent = sums.data() + Index{steering.beams} * kStrip;
          for (int i = 0; batch.incoherent && i < kStrip; ++i)
            incoherent[i] += gain * (own.re[i] * own.re[i] + own.im[i] * own.im[i]);
        }
        const Index set = (fft * steering.slices + slice) * steering.polarisations + polarisation;
        for (Index beam = 0; beam < steering.beams; ++beam)
          add_beam(voltages, batch.weights + (set * steering.beams + beam) * steering.antennas, factor,
                   &sums[beam * kStrip]);
      }
    }
    for (Index beam = 0; beam < batch.all_beams(); ++beam) {
      float* power = batch.power + (spectrum * batch.all_beams() + beam) * size + first;
      for (int i = 0; i < width; ++i) power[i] = sums[beam * kStrip + i] + (batch.continues ? power[i] : 0);
    }
  }
}

}  // namespace beamsift::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace beamsift::cpu {

HWY_EXPORT(form_strips);

void CpuVoltageKernels::channelise(const VoltageBatch& batch) {
  const Steering& steering = batch.steering;
  const Index fft_bytes = Index{batch.fft_size} * steering.polarisations * batch.bits / 4;
  pool_.for_ranges(batch.ffts() * batch.inputs(), kGrain / batch.fft_size, [&](Range rows) {
    std::vector<Complex> samples(batch.fft_size);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Index fft = row / batch.inputs();
      const auto input = static_cast<int>(row % batch.inputs());
      if (batch.factors[fft] == 0) continue;
      fourier_->transform(batch.packed + input % steering.antennas * batch.antenna_bytes + fft * fft_bytes,
                          batch.bits, input / steering.antennas, steering.polarisations, samples.data(),
                          batch.fine + row * batch.fft_size);
    }
  });
}

void CpuVoltageKernels::form_beams(const VoltageBatch& batch) {
  const Steering& steering = batch.steering;
  const Index set_size = Index{steering.beams} * steering.antennas;
  pool_.for_each(
      batch.ffts() * steering.slices * steering.polarisations, kGrain / 16 / set_size, [&](Index set) {
        const auto polarisation = static_cast<int>(set % steering.polarisations);
        const auto slice = static_cast<int>(set / steering.polarisations % steering.slices);
        const Index fft = set / steering.polarisations / steering.slices;
        for (int i = 0; i < set_size; ++i) {
          batch.weights[set * set_size + i] =
              steering.weight(fft, slice, polarisation, i / steering.antennas, i % steering.antennas);
        }
      });
  // A strip lies within one slice, and within one half of the FFT.
  const int width = std::min(kStrip, batch.fft_size / std::max(steering.slices, 2));
  pool_.for_ranges(Index{batch.spectra} * (batch.fft_size / width),
                   kGrain / (Index{width} * batch.ffts_per_spectrum * batch.inputs()), [&](Range strips) {
                     HWY_DYNAMIC_DISPATCH(form_strips)(batch, strips, width);
                   });
}

void CpuVoltageKernels::copy_beams(const BeamCopy& copy) {
  pool_.for_each(Index{copy.spectra} * copy.beams, kGrain / copy.channels,
                 [&](Index row) { std::copy_n(copy.source(row), copy.channels, copy.target(row)); });
}

}  // namespace beamsift::cpu
#endif
