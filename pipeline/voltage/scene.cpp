#include "pipeline/voltage/scene.hpp"

#include <bit>
#include <complex>
#include <numbers>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/injection/dice.hpp"
#include "pipeline/voltage/beamforming.hpp"
#include "pipeline/voltage/fourier.hpp"

namespace beamsift {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
// The disc's radius in wavelengths, which is 500 m at 1.4 GHz. From one beam to the next, the phase at its
// rim changes by a turn.
constexpr double kDiscWavelengths = 2400;
constexpr double kSkyRadiansPerS = 7.292e-5;
constexpr SkyPosition kSimulatedPointing{180, -30};
// The noise of a voltage's parts comes from a table of this many values, so one hash gives all four of a
// sample. Its tails end at 3.6 deviations, which an FFT hides.
constexpr int kNormalBits = 12;

std::complex<double> phasor_of(double turns) { return std::polar(1.0, kTurn * (turns - std::floor(turns))); }

// A beam's place on the grid, in steps from the pointing.
std::array<double, 2> grid_place(Index beam, Index beams) {
  const auto side = static_cast<Index>(std::ceil(std::sqrt(beams)));
  const Index row = beam / side;
  return {static_cast<double>(2 * (beam % side) - side + 1) / 2, static_cast<double>(2 * row - side + 1) / 2};
}

// The deviation of the complex noise at a gain of 1, in counts. It leaves room for gains of up to 1.4.
double noise_counts(Index bits) { return bits == 8 ? 24 : 3.2; }

}  // namespace

VoltageHeader simulated_voltages(Index antennas, Index coarse_channels, double coarse_hz, Index spectra,
                                 const VoltageSettings& settings) {
  const double band_mhz = 1e-6 * coarse_hz * static_cast<double>(coarse_channels);
  return {.source = "SIMULATED",
          .ra_deg = kSimulatedPointing.ra_deg,
          .dec_deg = kSimulatedPointing.dec_deg,
          .start_mjd = 60000,
          .sample_s = 1 / coarse_hz,
          .centre_mhz = 1420 + band_mhz / 2,
          .band_mhz = band_mhz,
          .channels = coarse_channels,
          .antennas = antennas,
          .samples = spectra * settings.integrate * settings.fft_size};
}

ArraySource::ArraySource(ArrayScene scene)
    : scene_(std::move(scene)), formed_(formed_header(scene_.header, scene_.settings)) {
  const VoltageHeader& recording = scene_.header;
  Dice dice = Dice(scene_.seed).at(-1);
  // A sunflower's pattern covers the disc evenly at any number of antennas.
  for (Index antenna = 0; antenna < recording.antennas; ++antenna) {
    const auto number = static_cast<double>(antenna);
    const std::complex<double> place = std::sqrt((number + 0.5) / static_cast<double>(recording.antennas)) *
                                       phasor_of(std::numbers::phi * number);
    places_.push_back({place.real(), place.imag()});
  }
  for (Index i = 0; i < recording.polarisations * recording.antennas; ++i) {
    const double modulus = recording.antennas > 1 ? dice.uniform({0.7, 1.4}) : 1;
    const std::complex<double> gain = modulus * phasor_of(dice.share());
    gains_.push_back({static_cast<float>(gain.real()), static_cast<float>(gain.imag())});
  }
  // Newton's method finds each quantile.
  for (int i = 0; i < 1 << kNormalBits; ++i) {
    const double wanted = (2.0 * i + 1) / (1 << kNormalBits) - 1;
    double x = 0;
    for (int step = 0; step < 16; ++step)
      x -= (std::erf(x) - wanted) * std::exp(x * x) / (2 * std::numbers::inv_sqrtpi);
    normal_.push_back(static_cast<float>(x));
  }
  for (const ArrayTone& tone : scene_.tones) amplitudes_.push_back(amplitude_of(tone));
}

double ArraySource::delay_ns(Index beam, Index antenna, double time_s) const {
  const auto [east, north] = grid_place(beam, scene_.beams);
  const std::complex<double> turned = std::complex(east, north) * std::polar(1.0, kSkyRadiansPerS * time_s);
  const double turns = turned.real() * places_[antenna][0] + turned.imag() * places_[antenna][1];
  return 1e3 * turns / scene_.header.centre_mhz;
}

double ArraySource::sky_hz(const Tone& tone, double time_s) const {
  return 1e6 * tone.frequency_mhz + tone.drift_hz_s * (time_s - formed_.spectrum_s / 2);
}

// The matched filter's S/N depends on how the FFTs spread the tone over the channels. That is the same in any
// FFT that is wider than the tone, so it is measured in a small one.
double ArraySource::amplitude_of(const ArrayTone& tone) const {
  const Index integrate = scene_.settings.integrate;
  const double fft_s = formed_.spectrum_s / static_cast<double>(integrate);
  const double rate = 1e-6 * tone.tone.drift_hz_s * fft_s / formed_.channel_step_mhz;  // channels per FFT
  const double crossed =
      std::min(std::abs(rate) * static_cast<double>(integrate), static_cast<double>(formed_.coarse_size));
  const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(4 * crossed) + 64));
  const Fourier fourier(size);
  std::vector<Complex> samples(size);
  std::vector<Complex> bins(size);
  double squares = 0;  // of the shares that the channels of each spectrum get, summed over its FFTs
  for (Index spectrum = 0; spectrum < formed_.spectra; ++spectrum) {
    std::vector<double> shares(size);
    for (Index fft = spectrum * integrate; fft < (spectrum + 1) * integrate; ++fft) {
      const double channel = formed_.channel_at(1e-6 * sky_hz(tone.tone, static_cast<double>(fft) * fft_s));
      for (Index i = 0; i < size; ++i) {
        const double part = static_cast<double>(i) / static_cast<double>(size);
        const std::complex<double> voltage =
            phasor_of((channel + rate * part / 2) * part) / static_cast<double>(size);
        samples[i] = {static_cast<float>(voltage.real()), static_cast<float>(voltage.imag())};
      }
      fourier.transform(samples.data(), bins.data());
      for (Index i = 0; i < size; ++i) shares[i] += bins[i].power();
    }
    for (const double share : shares) squares += share * share;
  }
  // A beam's noise is that of all antennas. In phase, their voltages add; out of phase, their powers do.
  const auto antennas = static_cast<double>(scene_.header.antennas);
  const double gain = tone.from == ArrayTone::From::beam      ? antennas
                      : tone.from == ArrayTone::From::antenna ? 1 / antennas
                                                              : 1;
  const double looks = static_cast<double>(integrate) / static_cast<double>(scene_.header.polarisations);
  return std::sqrt(tone.tone.snr * std::sqrt(looks / squares) /
                   (gain * static_cast<double>(formed_.coarse_size)));
}

std::optional<ArraySource::Wave> ArraySource::wave_of(const Tone& tone, Index channel, Index run) const {
  const VoltageHeader& recording = scene_.header;
  const double step_s = recording.sample_s;
  const double start_s = static_cast<double>(run * kRun) * step_s;
  const double centre_hz = 1e6 * recording.channel_centre_mhz(channel);
  if (std::abs(sky_hz(tone, start_s) - centre_hz) > 0.5e6 * std::abs(recording.coarse_mhz()))
    return std::nullopt;
  // In a descending band, the voltage turns the other way.
  const double sign = recording.band_mhz < 0 ? -1 : 1;
  const double hz = sign * (sky_hz(tone, 0) - centre_hz);
  const double drift = sign * tone.drift_hz_s;
  std::complex<double> voltage = phasor_of((hz + drift * start_s / 2) * start_s);
  std::complex<double> turn = phasor_of((hz + drift * (start_s + step_s / 2)) * step_s);
  const std::complex<double> speeding = phasor_of(drift * step_s * step_s);
  Wave wave;
  for (Index i = 0; i < kRun; ++i, voltage *= turn, turn *= speeding) {
    wave[0][i] = static_cast<float>(voltage.real());
    wave[1][i] = static_cast<float>(voltage.imag());
  }
  return wave;
}

Complex ArraySource::arrival(std::size_t index, Index antenna, double time_s) const {
  const auto& [tone, from, place] = scene_.tones[index];
  if (from == ArrayTone::From::antenna && antenna != place) return {0, 0};
  const double turns = from == ArrayTone::From::beam
                           ? 1e-9 * sky_hz(tone, time_s) * delay_ns(place, antenna, time_s)
                           : Dice(scene_.seed).at(-2).at(place).at(antenna).share();
  const std::complex<double> factor = amplitudes_[index] * phasor_of(turns);
  return {static_cast<float>(factor.real()), static_cast<float>(factor.imag())};
}

void ArraySource::digitise(const Wave& signal, Index channel, Index antenna, Index run, Range wanted,
                           std::byte* out) const {
  const VoltageHeader& recording = scene_.header;
  const Index polarisations = recording.polarisations;
  const std::uint64_t key = Dice(scene_.seed).at(channel).at(antenna).at(run).bits();
  // The parts of the run, as [polarisation][real, imaginary][time].
  std::array<Wave, 2> parts;
  for (Index i = 0; i < kRun; ++i) {
    const std::uint64_t bits = scramble(key + i);
    for (int part = 0; part < 4; ++part)
      parts[part / 2][part % 2][i] = normal_[bits >> (kNormalBits * part) & ((1 << kNormalBits) - 1)];
  }
  const auto top = static_cast<float>((1 << (recording.bits - 1)) - 1);
  // The offset makes the conversion, which truncates, round to the nearest count.
  const auto count = [top](float value) {
    return static_cast<std::int8_t>(
        std::clamp(static_cast<int>(value + 1024.5F) - 1024, -static_cast<int>(top), static_cast<int>(top)));
  };
  std::array<std::array<std::array<std::int8_t, kRun>, 2>, 2> counts;
  for (Index polarisation = 0; polarisation < polarisations; ++polarisation) {
    const Complex gain = gains_[polarisation * recording.antennas + antenna];
    const auto scale = static_cast<float>(noise_counts(recording.bits));
    for (Index i = 0; i < kRun; ++i) {
      const float re = scale * (parts[polarisation][0][i] + signal[0][i]);
      const float im = scale * (parts[polarisation][1][i] + signal[1][i]);
      counts[polarisation][0][i] = count(gain.re * re - gain.im * im);
      counts[polarisation][1][i] = count(gain.re * im + gain.im * re);
    }
  }
  const Index part_bytes = recording.bits / 4;
  for (Index polarisation = 0; polarisation < polarisations; ++polarisation) {
    const auto& [re, im] = counts[polarisation];
    std::byte* next = out + polarisation * part_bytes;
    for (Index i = wanted.begin; i < wanted.end; ++i, next += polarisations * part_bytes) {
      next[0] = static_cast<std::byte>(part_bytes == 2 ? re[i] : re[i] * 16 + (im[i] & 15));
      if (part_bytes == 2) next[1] = static_cast<std::byte>(im[i]);
    }
  }
}

bool ArraySource::read(Index channel, Range samples, Rows out, ThreadPool& pool) const {
  const VoltageHeader& recording = scene_.header;
  const Range runs = samples.blocks(kRun);
  pool.for_each(runs.size(), 1, [&](Index task) {
    const Index run = runs.begin + task;
    const Range wanted = Range{run, run + 1}.scaled(kRun).within(samples);
    const double time_s = (static_cast<double>(run) + 0.5) * kRun * recording.sample_s;
    std::vector<std::pair<std::size_t, Wave>> waves;
    for (std::size_t i = 0; i < scene_.tones.size(); ++i) {
      if (const std::optional<Wave> wave = wave_of(scene_.tones[i].tone, channel, run))
        waves.emplace_back(i, *wave);
    }
    for (Index antenna = 0; antenna < recording.antennas; ++antenna) {
      Wave signal{};
      for (const auto& [index, wave] : waves) {
        const Complex factor = arrival(index, antenna, time_s);
        for (Index i = 0; i < kRun; ++i) {
          signal[0][i] += factor.re * wave[0][i] - factor.im * wave[1][i];
          signal[1][i] += factor.re * wave[1][i] + factor.im * wave[0][i];
        }
      }
      digitise(signal, channel, antenna, run, wanted.shifted(-run * kRun),
               out[antenna] + (wanted.begin - samples.begin) * recording.sample_bytes());
    }
  });
  return true;
}

Recipe ArraySource::recipe() const {
  const VoltageHeader& recording = scene_.header;
  Recipe recipe{.obsid = recording.obsid,
                .antennas = recording.antennas,
                .polarisations = recording.polarisations,
                .channels = recording.first_channel + recording.channels};
  const double step_deg = 360 / kTurn / kDiscWavelengths;
  for (Index beam = 0; beam < scene_.beams; ++beam) {
    const auto [east, north] = grid_place(beam, scene_.beams);
    const auto [ra_deg, dec_deg] = kSimulatedPointing;
    recipe.beams.push_back({recording.source + "_" + std::to_string(beam),
                            SkyPosition{ra_deg + east * step_deg / std::cos(dec_deg * kTurn / 360),
                                        dec_deg + north * step_deg}});
  }
  for (Index channel = 0; channel < recipe.channels; ++channel) {
    // 1 / conj(gain)
    for (const Complex gain : gains_)
      recipe.calibration.push_back({gain.re / gain.power(), gain.im / gain.power()});
  }
  for (Index second = 0; static_cast<double>(second - 1) < formed_.duration_s(); ++second) {
    recipe.times_s.push_back((recording.start_mjd - kUnixEpochMjd) * kDaySeconds +
                             static_cast<double>(second));
    for (Index beam = 0; beam < scene_.beams; ++beam) {
      for (Index antenna = 0; antenna < recording.antennas; ++antenna)
        recipe.delays_ns.push_back(delay_ns(beam, antenna, static_cast<double>(second)));
    }
  }
  return recipe;
}

}  // namespace beamsift
