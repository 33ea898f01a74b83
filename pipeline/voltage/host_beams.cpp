#include "pipeline/voltage/host_beams.hpp"

#include "pipeline/core/thread_pool.hpp"

namespace beamsift {
namespace {

// Adds conj(weight) * voltage to `sums`, for one polarisation of one antenna. The depth is a constant, so
// that the loop vectorises.
template <int Bits>
void add_weighted(const std::byte* packed, int polarisation, int polarisations, Complex weight,
                  std::span<Complex> sums) {
  for (Index i = 0; i < std::ssize(sums); ++i) {
    const Complex voltage = voltage_at(packed, i * polarisations + polarisation, Bits);
    sums[i].re += weight.re * voltage.re + weight.im * voltage.im;
    sums[i].im += weight.re * voltage.im - weight.im * voltage.re;
  }
}

}  // namespace

const Fourier& HostChanneliser::fourier() const {
  std::call_once(planned_, [&] { fourier_.emplace(forming->fft_size); });
  return *fourier_;
}

bool HostChanneliser::read(Index coarse, Range ffts, ThreadPool& pool,
                           const std::function<void(Index, float, Rows)>& visit) const {
  const Index row_bytes = forming->fft_size * forming->recording.sample_bytes();
  std::vector<std::byte> packed(forming->recording.antennas * row_bytes);
  const Rows rows{packed.data(), row_bytes};
  const std::vector<float> factors = forming->factors(ffts);
  for (Index fft = ffts.begin; fft < ffts.end; ++fft) {
    if (factors[fft - ffts.begin] == 0) continue;
    if (!forming->source->read(coarse, Range{fft, fft + 1}.scaled(forming->fft_size), rows, pool))
      return false;
    visit(fft, factors[fft - ffts.begin], rows);
  }
  return true;
}

bool HostChanneliser::transform(Index coarse, Range ffts, ThreadPool& pool, const Visit& visit) const {
  const VoltageHeader& recording = forming->recording;
  return read(coarse, ffts, pool, [&](Index fft, float /*factor*/, Rows rows) {
    pool.for_ranges(recording.antennas, ceil_div(recording.antennas, pool.threads()), [&](Range antennas) {
      std::vector<Complex> samples(forming->fft_size);
      std::vector<Complex> bins(forming->fft_size);
      for (Index antenna = antennas.begin; antenna < antennas.end; ++antenna) {
        for (int polarisation = 0; polarisation < recording.polarisations; ++polarisation) {
          fourier().transform(rows[antenna], static_cast<int>(recording.bits), polarisation,
                              static_cast<int>(recording.polarisations), samples.data(), bins.data());
          visit(fft, polarisation, antenna, bins.data());
        }
      }
    });
  });
}

// The FFT is linear, so for one beam the antennas are summed first, and only the sum is transformed.
bool HostChanneliser::form_coherent(Index beam, Index coarse, Range ffts, Range fine, float* power,
                                    ThreadPool& pool) const {
  const auto size = static_cast<int>(forming->fft_size);
  const Index bits = forming->recording.bits;
  const auto add = bits == 8 ? add_weighted<8> : bits == 4 ? add_weighted<4> : add_weighted<2>;
  const std::vector<double> delays_ns = forming->delays_ns(ffts);
  Steering steering = forming->steering(coarse);
  steering.delays_ns = delays_ns.data();
  const Index slice_channels = size / steering.slices;
  const Range slices = fine.blocks(slice_channels);
  std::vector<Complex> sums(size);
  std::vector<Complex> bins(size);
  return read(coarse, ffts, pool, [&](Index fft, float factor, Rows rows) {
    for (auto slice = static_cast<int>(slices.begin); slice < slices.end; ++slice) {
      const Range own = Range{slice, slice + 1}.scaled(slice_channels).within(fine);
      for (int polarisation = 0; polarisation < steering.polarisations; ++polarisation) {
        std::ranges::fill(sums, Complex{0, 0});
        for (int antenna = 0; antenna < steering.antennas; ++antenna) {
          add(rows[antenna], polarisation, steering.polarisations,
              steering.weight(fft - ffts.begin, slice, polarisation, static_cast<int>(beam), antenna), sums);
        }
        fourier().transform(sums.data(), bins.data());
        for (auto i = static_cast<int>(own.begin); i < own.end; ++i)
          power[i - fine.begin] += factor * bins[bin_of(i, size)].power();
      }
    }
  });
}

bool HostChanneliser::form_incoherent(Index coarse, Range ffts, Range fine, float* power,
                                      ThreadPool& pool) const {
  const auto size = static_cast<int>(forming->fft_size);
  const Steering steering = forming->steering(coarse);
  const std::vector<float> factors = forming->factors(ffts);
  // The antennas are added afterwards, so that the sum does not depend on the threads' order.
  std::vector<float> own(steering.antennas * fine.size());
  const bool whole =
      transform(coarse, ffts, pool, [&](Index fft, Index polarisation, Index antenna, const Complex* bins) {
        const float gain = factors[fft - ffts.begin] *
                           steering.calibration[polarisation * steering.antennas + antenna].power();
        for (auto i = static_cast<int>(fine.begin); i < fine.end; ++i)
          own[antenna * fine.size() + i - fine.begin] += gain * bins[bin_of(i, size)].power();
      });
  for (Index i = 0; i < std::ssize(own); ++i) power[i % fine.size()] += own[i];
  return whole;
}

bool HostChanneliser::form(Index beam, Index spectrum, Range channels, float* power, ThreadPool& pool) const {
  const Index coarse = channels.begin / forming->fft_size;
  const Range fine = channels.shifted(-coarse * forming->fft_size);
  const Range ffts = Range{spectrum, spectrum + 1}.scaled(forming->integrate);
  std::fill_n(power, fine.size(), 0);
  return beam < forming->coherent_beams() ? form_coherent(beam, coarse, ffts, fine, power, pool)
                                          : form_incoherent(coarse, ffts, fine, power, pool);
}

std::vector<Gap> FormedBeam::read(Region region, Rows out, ThreadPool& pool) {
  const Beamforming& forming = *channeliser->forming;
  const Range channels = region.channels.blocks(forming.fft_size);
  std::vector<Gap> gaps;
  std::mutex mutex;
  pool.for_each(region.spectra.size() * channels.size(), 1, [&](Index task) {
    const Index row = task / channels.size();
    const Index spectrum = region.spectra.begin + row;
    const Index coarse = channels.begin + task % channels.size();
    const Range own = Range{coarse, coarse + 1}.scaled(forming.fft_size).within(region.channels);
    float* power = reinterpret_cast<float*>(out[row]) + (own.begin - region.channels.begin);
    if (channeliser->form(beam_, spectrum, own, power, pool)) return;
    const std::lock_guard lock(mutex);
    gaps.push_back(forming.unread(coarse, Range{spectrum, spectrum + 1}.scaled(forming.integrate)));
    gaps.back().region.channels = own;
  });
  for (const Gap& lost : forming.gaps_in(region)) {
    for (Index spectrum = lost.region.spectra.begin; spectrum < lost.region.spectra.end; ++spectrum)
      std::fill_n(reinterpret_cast<float*>(out[spectrum - region.spectra.begin]), region.channels.size(),
                  NAN);
  }
  return gaps;
}

}  // namespace beamsift
