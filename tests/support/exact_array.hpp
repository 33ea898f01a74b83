#pragma once

// Random voltages of an array, and its beams in double precision, from the formula of docs/voltages.md.

#include <complex>
#include <numbers>

#include "pipeline/voltage/beamforming.hpp"
#include "tests/support/backend.hpp"

namespace beamsift::test {

using Exact = std::complex<double>;

struct ArrayShape {
  Index antennas;
  Index polarisations;
  Index bits;
  Index beams;
  Index fft_size;
  Index integrate;
  Index coarse_channels;
  Index spectra;
  bool descending = false;
  double delay_ns = 100;    // the largest
  std::vector<Range> lost;  // samples
  bool saturated = false;   // antenna 0 always has the largest voltage that there is
};

// Random bytes, which are noise at any depth.
class RandomVoltages final : public VoltageSource {
 public:
  explicit RandomVoltages(const ArrayShape& shape)
      : header_{.start_mjd = 60000,
                .sample_s = 1 / (2.0 * shape.fft_size),
                .centre_mhz = 1400,
                .band_mhz = (shape.descending ? -2e-6 : 2e-6) * shape.fft_size * shape.coarse_channels,
                .channels = shape.coarse_channels,
                .first_channel = 3,
                .antennas = shape.antennas,
                .polarisations = shape.polarisations,
                .bits = shape.bits,
                .samples = shape.spectra * shape.integrate * shape.fft_size,
                .lost = shape.lost},
        series_bytes_(header_.samples * header_.sample_bytes()),
        bytes_(shape.antennas * shape.coarse_channels * series_bytes_) {
    std::mt19937 engine(shape.antennas);
    for (std::uint8_t& byte : bytes_) byte = engine();
    if (shape.saturated) std::fill_n(bytes_.begin(), shape.coarse_channels * series_bytes_, 0x80);
  }

  const VoltageHeader& header() const override { return header_; }
  bool read(Index channel, Range samples, Rows out, ThreadPool& /*pool*/) const override {
    for (Index antenna = 0; antenna < header_.antennas; ++antenna) {
      std::copy_n(series(antenna, channel) + samples.begin * header_.sample_bytes(),
                  samples.size() * header_.sample_bytes(), reinterpret_cast<std::uint8_t*>(out[antenna]));
    }
    return channel != unreadable;
  }

  // Unpacks bit by bit, in another way than the beamformer does.
  Exact at(Index antenna, Index channel, Index time, Index polarisation) const {
    const auto part = [&](Index which) {
      const Index bit = ((time * header_.polarisations + polarisation) * 2 + which) * header_.bits;
      const int codes = 1 << header_.bits;
      const int code = series(antenna, channel)[bit / 8] >> (8 - header_.bits - bit % 8) & (codes - 1);
      return header_.bits == 2 ? std::array{3.335875, 1.0, -1.0, -3.335875}.at(code)
                               : code - (2 * code >= codes ? codes : 0);
    };
    return {part(0), part(1)};
  }

  Index unreadable = -1;  // a coarse channel

 private:
  const std::uint8_t* series(Index antenna, Index channel) const {
    return &bytes_[(antenna * header_.channels + channel) * series_bytes_];
  }

  VoltageHeader header_;
  Index series_bytes_;
  std::vector<std::uint8_t> bytes_;
};

inline std::vector<Exact> exact_fft(const std::vector<Exact>& values, const std::vector<Exact>& roots,
                                    Index first = 0, Index step = 1) {
  const Index half = std::ssize(values) / step / 2;
  if (half == 0) return {values[first]};
  std::vector<Exact> bins = exact_fft(values, roots, first, 2 * step);
  const std::vector<Exact> odd = exact_fft(values, roots, first + step, 2 * step);
  bins.resize(2 * half);
  for (Index i = 0; i < half; ++i) {
    bins[half + i] = bins[i] - roots[i * step] * odd[i];
    bins[i] += roots[i * step] * odd[i];
  }
  return bins;
}

// An array with random gains and delays, and its beams in double precision.
struct ExactArray {
  explicit ExactArray(const ArrayShape& its_shape)
      : shape(its_shape), voltages(std::make_shared<RandomVoltages>(its_shape)) {
    const Header header =
        formed_header(voltages->header(), {.fft_size = shape.fft_size, .integrate = shape.integrate});
    recipe = single_dish_recipe(voltages->header());
    if (shape.antennas > 1) draw_recipe(header);
    forming = std::make_shared<Beamforming>(voltages, header, shape.integrate, recipe);
    power.assign(forming->beams(), std::vector<double>(header.spectra * header.channels));
    for (Index i = 0; i < shape.fft_size / 2; ++i)
      roots.push_back(std::polar(1.0, -2 * std::numbers::pi * i / shape.fft_size));
    for (Index spectrum = 0; spectrum < shape.spectra; ++spectrum) {
      std::vector<Index> whole;
      for (Index fft = spectrum * shape.integrate; fft < (spectrum + 1) * shape.integrate; ++fft) {
        const auto hits = [&](Range lost) {
          return lost.overlaps(Range{fft, fft + 1}.scaled(shape.fft_size));
        };
        if (std::ranges::none_of(shape.lost, hits)) whole.push_back(fft);
      }
      for (const Index fft : whole) {
        for (Index i = 0; i < shape.coarse_channels * shape.polarisations; ++i)
          add_fft(i / shape.polarisations, i % shape.polarisations, fft,
                  1.0 * shape.integrate / std::ssize(whole));
      }
    }
  }

  // Two rows of delays, at the start and at the end.
  void draw_recipe(const Header& header) {
    Random random(shape.beams);
    recipe.antennas = shape.antennas;
    recipe.beams.resize(shape.beams);
    recipe.calibration.resize(recipe.channels * shape.polarisations * shape.antennas);
    for (Complex& gain : recipe.calibration)
      gain = {static_cast<float>(0.01 * random.normal()), static_cast<float>(0.01 * random.normal())};
    const double start_s = (header.start_mjd - kUnixEpochMjd) * kDaySeconds;
    recipe.times_s = {start_s, start_s + header.duration_s()};
    recipe.delays_ns.resize(2 * shape.beams * shape.antennas);
    for (Index i = 0; i < shape.beams * shape.antennas; ++i) {
      recipe.delays_ns[i] = random.real(-shape.delay_ns, shape.delay_ns);
      recipe.delays_ns[shape.beams * shape.antennas + i] = recipe.delays_ns[i] + random.real(-1, 1);
    }
  }

  void add_fft(Index coarse, Index polarisation, Index fft, double factor) {
    const Index size = shape.fft_size;
    const Index slice_channels = size / forming->steering(0).slices;
    const double share = (fft + 0.5) / (shape.spectra * shape.integrate);
    const Index origin = (fft / shape.integrate * shape.coarse_channels + coarse) * size;
    std::vector beams(shape.beams, std::vector<Exact>(size));
    for (Index antenna = 0; antenna < shape.antennas; ++antenna) {
      std::vector<Exact> bins(size);
      for (Index i = 0; i < size; ++i) bins[i] = voltages->at(antenna, coarse, fft * size + i, polarisation);
      bins = exact_fft(bins, roots);
      std::rotate(bins.begin(), bins.begin() + size / 2, bins.end());
      const auto [re, im] =
          recipe.calibration[((3 + coarse) * shape.polarisations + polarisation) * shape.antennas + antenna];
      for (Index i = 0; shape.antennas > 1 && i < size; ++i)
        power.back()[origin + i] += factor * std::norm(Exact(re, im) * bins[i]);
      for (Index beam = 0; beam < shape.beams; ++beam) {
        const Index place = beam * shape.antennas + antenna;
        const double delay_ns =
            std::lerp(recipe.delays_ns[place], recipe.delays_ns[recipe.delays_ns.size() / 2 + place], share);
        for (Index first = 0; first < size; first += slice_channels) {
          const double from_centre =
              coarse + (first + 0.5 * slice_channels) / size - 0.5 * shape.coarse_channels;
          const double ghz = 1.4 + (shape.descending ? -2e-9 : 2e-9) * size * from_centre;
          const Exact weight = Exact(re, im) * std::polar(1.0, 2 * std::numbers::pi * ghz * delay_ns);
          for (Index i = first; i < first + slice_channels; ++i)
            beams[beam][i] += std::conj(weight) * bins[i];
        }
      }
    }
    for (Index beam = 0; beam < shape.beams; ++beam) {
      for (Index i = 0; i < size; ++i) power[beam][origin + i] += factor * std::norm(beams[beam][i]);
    }
  }

  // The largest error in one spectrum of a beam, in deviations of its noise. A sample that is over ten times
  // the noise's mean counts by its relative error instead, at 0.01 for 0.2%.
  double error_of(Index beam, Index spectrum, Range channels, const float* formed) const {
    const double* exact = &power[beam][spectrum * forming->header.channels];
    const Range all = channels.blocks(shape.fft_size);
    double worst = 0;
    for (Index coarse = all.begin; coarse < all.end; ++coarse) {
      const Range own = Range{coarse, coarse + 1}.scaled(shape.fft_size);
      std::vector<double> sorted(exact + own.begin, exact + own.end);
      std::ranges::nth_element(sorted, sorted.begin() + own.size() / 2);
      const double level = sorted[own.size() / 2];
      const double looks = shape.integrate * shape.polarisations * (beam < shape.beams ? 1 : shape.antennas);
      for (Index i = own.within(channels).begin; i < own.within(channels).end; ++i) {
        const double unit = exact[i] > 10 * level ? exact[i] / 5 : level / std::sqrt(looks);
        const double error = level > 0 ? std::abs(formed[i - channels.begin] - exact[i]) / unit : 0;
        worst = std::isnan(error) ? INFINITY : std::max(worst, error);
      }
    }
    return worst;
  }

  std::shared_ptr<const Search> search(double window_spectra = 1e3) const {
    std::vector<std::optional<Header>> headers;
    for (Index beam = 0; beam < forming->beams(); ++beam) headers.emplace_back(forming->beam_header(beam));
    const Header& header = forming->header;
    return drift_kind().search(
        {header,
         {forming->beams(), {}, headers},
         {.max_rate_hz_s = 0.1, .window_s = window_spectra * header.spectrum_s, .max_width_channels = 2},
         {}});
  }

  ArrayShape shape;
  std::shared_ptr<RandomVoltages> voltages;
  Recipe recipe;
  std::shared_ptr<const Beamforming> forming;
  std::vector<Exact> roots;
  std::vector<std::vector<double>> power;  // [beam][spectrum][channel]
};

}  // namespace beamsift::test
