#include "pipeline/simulation/pulse_scene.hpp"

#include <numbers>
#include <numeric>
#include <random>

#include "pipeline/calibration/noise.hpp"
#include "pipeline/graph/thread_pool.hpp"
#include "pipeline/simulation/scene.hpp"

namespace beamsift {
namespace {

constexpr Index kQuantiles = 1 << 16;
constexpr double kTailSigmas = 5;

// One pulse's arrival in each channel, in spectra. Channels count by rising frequency.
class Profile {
 public:
  Profile(const Header& header, const Dispersion& dispersion, const DispersedPulse& pulse)
      : dispersion_(dispersion),
        top_(header.channels - 1),
        time_(pulse.time_s / header.spectrum_s),
        sweep_(dispersion.sweep_of(pulse.dm)),
        sigma_(std::max(1e-3, pulse.width_s / header.spectrum_s / 2.3548)) {
    const auto at = [&](double mhz) {
      return std::clamp(header.reordered(header.channel_at(mhz)), -1.0, static_cast<double>(header.channels));
    };
    channels =
        Range{std::llround(std::ceil(at(pulse.low_mhz))), std::llround(std::floor(at(pulse.high_mhz))) + 1}
            .within({0, header.channels});
  }

  Index delay(Index channel) const { return std::llround(sweep_ * dispersion_.share(channel)); }
  Range spectra(Index channel) const {
    const double reach = kTailSigmas * sigma_ + smear(channel) / 2;
    return {std::llround(std::floor(centre(channel) - reach)),
            std::llround(std::ceil(centre(channel) + reach))};
  }
  Range spectra() const { return {std::min(spectra(top_).begin, spectra(0).begin), spectra(0).end}; }

  // Calls add(spectrum, share of the fluence) for those of `within` that the pulse touches.
  template <class Add>
  void spread(Index channel, Range within, const Add& add) const {
    const Range touched = spectra(channel).within(within);
    if (touched.empty()) return;
    const double half = smear(channel) / 2;
    // The Gaussian integrated twice: once for the smearing, and once over a spectrum.
    const auto twice = [&](double x) {
      return x * std::erfc(-x / sigma_ / std::numbers::sqrt2) / 2 +
             sigma_ * std::exp(-x * x / (2 * sigma_ * sigma_)) * std::numbers::inv_sqrtpi /
                 std::numbers::sqrt2;
    };
    const auto before = [&](Index spectrum) {
      const double x = static_cast<double>(spectrum) - centre(channel);
      return (twice(x + half) - twice(x - half)) / (2 * half);
    };
    double so_far = before(touched.begin);
    for (Index spectrum = touched.begin; spectrum < touched.end; ++spectrum) {
      const double through = before(spectrum + 1);
      add(spectrum, through - so_far);
      so_far = through;
    }
  }

  // Of a pulse with unit fluence in each channel.
  double ideal_snr() const {
    if (channels.empty()) return 0;
    const Range window = spectra(0).shifted(-delay(0)).widened(2);
    std::vector<double> totals(window.size() + 1);
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const Range shifted = window.shifted(delay(channel));
      spread(channel, shifted,
             [&](Index spectrum, double share) { totals[spectrum - shifted.begin + 1] += share; });
    }
    std::partial_sum(totals.begin(), totals.end(), totals.begin());
    double best = 0;
    for (Index width = 1; width <= window.size(); ++width) {
      // The profile is nearly symmetric, so the best boxcar is near the middle.
      const Index middle = (window.size() - width) / 2;
      const Range starts = Range{middle, middle + 1}.widened(3).within({0, window.size() - width + 1});
      for (Index start = starts.begin; start < starts.end; ++start)
        best = std::max(best, (totals[start + width] - totals[start]) / std::sqrt(width * channels.size()));
    }
    return best;
  }

  Range channels;

 private:
  double centre(Index channel) const { return time_ + sweep_ * dispersion_.share(channel); }
  double smear(Index channel) const {
    const Range around = Range{channel, channel + 1}.widened(1).within({0, top_ + 1});
    return std::max(1e-3, sweep_ * dispersion_.share_across(around) / static_cast<double>(around.size() - 1));
  }

  const Dispersion& dispersion_;
  Index top_;
  double time_;
  double sweep_;
  double sigma_;
};

// Equally likely values, so that a sample costs 16 random bits and a look-up.
std::vector<float> noise_quantiles(double degrees) {
  std::vector<float> values(kQuantiles);
  double above = 4.5;
  for (; tail_probability(degrees, above) > 0.25 / kQuantiles;) above *= 2;
  for (Index i = 0; i < kQuantiles; ++i) {
    double below = std::max(above - (i < 16 ? above : 1), -std::sqrt(degrees / 2));
    for (int step = 0; step < 16; ++step) {
      const double middle = (above + below) / 2;
      (tail_probability(degrees, middle) * kQuantiles < static_cast<double>(i) + 0.5 ? above : below) =
          middle;
    }
    values[i] = static_cast<float>(above);
  }
  return values;
}

// SplitMix64.
std::uint64_t scramble(std::uint64_t x) {
  x *= 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

Header pulse_header(double duration_s, double top_mhz, double band_mhz, double spectrum_s) {
  constexpr Index kChannels = 1024;
  Header header = simulated_header(std::llround(duration_s / spectrum_s), kChannels,
                                   band_mhz * 1e6 / kChannels, spectrum_s);
  header.first_channel_mhz = top_mhz + header.channel_step_mhz / 2;
  header.bits = 8;
  header.sample_type = SampleType::uint8;
  return header;
}

}  // namespace

Header meerkat_pulse_header(double duration_s) { return pulse_header(duration_s, 1712, 856, 306.24e-6); }
Header parkes_pulse_header(double duration_s) { return pulse_header(duration_s, 1582, 400, 64e-6); }

std::vector<DispersedPulse> random_pulses(const Header& header, const PulsePopulation& population,
                                          std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform;
  const double sweep_s =
      Dispersion(header, PulseSettings{}.dispersion_constant).sweep_of(1) * header.spectrum_s;
  const double dm_max = std::min(population.dm_max, 0.5 * header.duration_s() / sweep_s);
  const double dm_min = std::min(population.dm_min, dm_max);
  std::vector<DispersedPulse> pulses;
  for (Index i = 0; i < population.count; ++i) {
    const double dm = std::lerp(dm_min, dm_max, uniform(random));
    const double width_s =
        population.min_width_s * std::pow(population.max_width_s / population.min_width_s, uniform(random));
    const double along =
        (static_cast<double>(i) + 0.1 + 0.8 * uniform(random)) / static_cast<double>(population.count);
    const double room_s = std::max(0.0, header.duration_s() - 1.01 * dm * sweep_s - 4 * width_s);
    pulses.push_back({2 * width_s + along * room_s, dm, population.snr, width_s});
  }
  return pulses;
}

PulseSource::PulseSource(PulseScene scene)
    : scene_(std::move(scene)),
      dispersion_(scene_.header, PulseSettings{}.dispersion_constant),
      quantiles_(noise_quantiles(degrees_of_freedom(scene_.header))) {
  for (const DispersedPulse& pulse : scene_.pulses) {
    const double ideal = Profile(scene_.header, dispersion_, pulse).ideal_snr();
    fluences_.push_back(ideal > 0 ? pulse.snr / ideal : 0);
  }
}

void PulseSource::draw(Range spectra, float* sigmas) const {
  const Header& header = scene_.header;
  for (Index row = 0; row < spectra.size(); ++row) {
    const std::uint64_t first = scramble(scramble(scene_.seed + 1) + spectra.begin + row);
    std::uint64_t bits = 0;
    for (Index channel = 0; channel < header.channels; ++channel, bits >>= 16) {
      if (channel % 4 == 0) bits = scramble(first + channel);
      sigmas[row * header.channels + channel] = quantiles_[bits % kQuantiles];
    }
  }
  for (std::size_t i = 0; i < fluences_.size(); ++i) {
    const Profile profile(header, dispersion_, scene_.pulses[i]);
    if (!profile.spectra().overlaps(spectra)) continue;
    for (Index channel = profile.channels.begin; channel < profile.channels.end; ++channel) {
      float* column = sigmas + header.reordered(Range{channel, channel + 1}).begin;
      profile.spread(channel, spectra, [&](Index spectrum, double share) {
        column[(spectrum - spectra.begin) * header.channels] += static_cast<float>(share * fluences_[i]);
      });
    }
  }
}

std::vector<Gap> PulseSource::read(Region region, Rows out, ThreadPool& pool) {
  const Header& header = scene_.header;
  const auto relative_sigma = static_cast<float>(std::sqrt(2 / degrees_of_freedom(header)));
  pool.for_ranges(region.spectra.size(), std::max<Index>(1, (1 << 18) / header.channels), [&](Range rows) {
    std::vector<float> drawn(rows.size() * header.channels);
    draw(rows.shifted(region.spectra.begin), drawn.data());
    for (Index row = rows.begin; row < rows.end; ++row) {
      const auto sigmas = std::span(drawn).subspan(
          (row - rows.begin) * header.channels + region.channels.begin, region.channels.size());
      if (header.sample_type == SampleType::uint8) {
        std::ranges::transform(sigmas, reinterpret_cast<std::uint8_t*>(out[row]), [](float value) {
          return static_cast<std::uint8_t>(std::clamp(static_cast<int>(100.5F + 8 * value), 0, 255));
        });
      } else {
        std::ranges::transform(sigmas, reinterpret_cast<float*>(out[row]),
                               [&](float value) { return 1 + relative_sigma * value; });
      }
    }
  });
  return {};
}

}  // namespace beamsift
