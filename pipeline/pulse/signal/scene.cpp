#include "pipeline/pulse/signal/scene.hpp"

#include <map>
#include <mutex>
#include <random>
#include <unordered_map>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/injection/dice.hpp"
#include "pipeline/injection/simulated_header.hpp"
#include "pipeline/samples/noise.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace beamsift {
namespace {

constexpr Index kQuantiles = 1 << 16;
// The places at which a repeating spectrum may start. Two spectra among n start alike with a chance of n^2 /
// 2^23.
constexpr Index kRepeatingStarts = 1 << 22;

std::uint64_t spectrum_seed(std::uint64_t scene_seed, Index spectrum) {
  return scramble(scramble(scene_seed + 1) + spectrum);
}

// Equally likely values of the noise, highest first, in standard deviations from its mean. With these a
// sample costs 16 random bits and a look-up. Each is found by bisection, below the one before.
std::vector<float> noise_quantiles(double degrees) {
  std::vector<float> values(kQuantiles);
  double above = 4.5;
  while (tail_probability(degrees, above) > 0.25 / kQuantiles) above *= 2;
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

Header pulse_header(double duration_s, double top_mhz, double band_mhz, double spectrum_s,
                    Index channels = 1024) {
  Header header = simulated_header(std::llround(duration_s / spectrum_s), channels,
                                   band_mhz * 1e6 / static_cast<double>(channels), spectrum_s);
  header.first_channel_mhz = top_mhz + header.channel_step_mhz / 2;
  header.bits = 8;
  header.sample_type = SampleType::uint8;
  return header;
}

}  // namespace

Header meerkat_pulse_header(double duration_s) { return pulse_header(duration_s, 1712, 856, 306.24e-6); }
Header parkes_pulse_header(double duration_s) { return pulse_header(duration_s, 1582, 400, 64e-6); }
Header chime_pulse_header(double duration_s) { return pulse_header(duration_s, 800, 400, 1e-3, 16384); }

std::vector<DispersedPulse> random_pulses(const Header& header, const PulsePopulation& population,
                                          std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform;
  const double delay_per_dm_s = Dispersion(header, kDispersionConstant).delay_of(1) * header.spectrum_s;
  const double dm_max = std::min(population.dm_max, 0.5 * header.duration_s() / delay_per_dm_s);
  const double dm_min = std::min(population.dm_min, dm_max);
  std::vector<DispersedPulse> pulses;
  for (Index i = 0; i < population.count; ++i) {
    const double dm = std::lerp(dm_min, dm_max, uniform(random));
    const double width_s =
        population.min_width_s * std::pow(population.max_width_s / population.min_width_s, uniform(random));
    const double along =
        (static_cast<double>(i) + 0.1 + 0.8 * uniform(random)) / static_cast<double>(population.count);
    const double room_s = std::max(0.0, header.duration_s() - 1.01 * dm * delay_per_dm_s - 4 * width_s);
    pulses.push_back({2 * width_s + along * room_s, dm, population.snr, width_s});
  }
  return pulses;
}

std::vector<DispersedPulse> random_impulses(const Header& header, Index count, std::uint64_t seed) {
  return random_pulses(header, {count, 50, 0, 0, header.spectrum_s, 8 * header.spectrum_s}, seed);
}

// The noise's quantiles, also as samples of each type. They are slow to compute, so all sources share them.
struct PulseSource::Noise {
  explicit Noise(double degrees)
      : relative_sigma(static_cast<float>(std::sqrt(2 / degrees))), sigmas(noise_quantiles(degrees)) {
    for (const float value : sigmas) {
      bytes.push_back(to_byte(value));
      floats.push_back(to_float(value));
    }
  }

  static Index repeating_quantile(Index place) { return static_cast<Index>(scramble(place) % kQuantiles); }
  const std::vector<std::uint8_t>& repeating_bytes() const {
    std::call_once(repeating_drawn, [this] {
      for (Index i = 0; i < kRepeatingStarts + (1 << 16); ++i)
        repeating.push_back(bytes[repeating_quantile(i)]);
    });
    return repeating;
  }

  static const Noise& of(double degrees) {
    static std::mutex mutex;
    static std::map<double, Noise> known;
    const std::lock_guard lock(mutex);
    return known.try_emplace(degrees, degrees).first->second;
  }

  static std::uint8_t to_byte(float value) {
    return static_cast<std::uint8_t>(std::clamp(static_cast<int>(100.5F + 8 * value), 0, 255));
  }
  float to_float(float value) const { return 1 + relative_sigma * value; }

  float relative_sigma;
  std::vector<float> sigmas;
  std::vector<std::uint8_t> bytes;
  std::vector<float> floats;
  mutable std::once_flag repeating_drawn;
  mutable std::vector<std::uint8_t> repeating;
};

PulseSource::PulseSource(PulseScene scene)
    : scene_(std::move(scene)),
      dispersion_(scene_.header, kDispersionConstant),
      noise_(&Noise::of(degrees_of_freedom(scene_.header))) {
  for (const DispersedPulse& pulse : scene_.pulses) {
    const double ideal = Profile(scene_.header, dispersion_, pulse).ideal_snr();
    fluences_.push_back(ideal > 0 ? pulse.snr / ideal : 0);
  }
}

template <class Sample, class Convert>
void PulseSource::draw(Region region, Rows out, const std::vector<Sample>& noise,
                       const Convert& to_sample) const {
  const Header& header = scene_.header;
  const Range spectra = region.spectra;
  const Range channels = region.channels;
  // Four neighbouring channels share one 64-bit random number.
  const auto row_seed = [&](Index row) { return spectrum_seed(scene_.seed, spectra.begin + row); };
  const Range whole = channels.blocks(4).scaled(4);
  std::vector<Sample> drawn(whole.size());
  for (Index row = 0; !scene_.site && row < spectra.size(); ++row) {
    const std::uint64_t seed = row_seed(row);
    const Sample* values = noise.data();
    Sample* next = drawn.data();
    for (Index channel = whole.begin; channel < whole.end; channel += 4) {
      const std::uint64_t bits = scramble(seed + channel);
      for (int i = 0; i < 4; ++i) *next++ = values[(bits >> 16 * i) % kQuantiles];
    }
    std::copy_n(&drawn[channels.begin - whole.begin], channels.size(), reinterpret_cast<Sample*>(out[row]));
  }

  const auto noise_at = [&](Index row, Index column) {
    return noise_->sigmas[(scramble(row_seed(row) + column - column % 4) >> 16 * (column % 4)) % kQuantiles];
  };
  std::vector<float> site(scene_.site ? whole.size() : 0);
  for (Index row = 0; scene_.site && row < spectra.size(); ++row) {
    scene_.site->draw(spectra.begin + row, channels.begin,
                      std::span(site).subspan(channels.begin - whole.begin, channels.size()));
    const std::uint64_t seed = row_seed(row);
    const float gain = scene_.site_gain;
    float* next = site.data();
    for (Index channel = whole.begin; channel < whole.end; channel += 4) {
      const std::uint64_t bits = scramble(seed + channel);
      for (int i = 0; i < 4; ++i, ++next)
        *next = noise_->sigmas[(bits >> 16 * i) % kQuantiles] + gain * *next;
    }
    std::transform(&site[channels.begin - whole.begin], site.data() + (channels.end - whole.begin),
                   reinterpret_cast<Sample*>(out[row]), to_sample);
  }
  // A sample before the pulses are added, in standard deviations.
  const auto before = [&](Index row, Index column) {
    float interference = 0;
    if (scene_.site) scene_.site->draw(spectra.begin + row, column, {&interference, 1});
    return noise_at(row, column) + scene_.site_gain * interference;
  };

  // Pulses may cross, so this keeps the running total of each sample that one has touched, in standard
  // deviations.
  std::unordered_map<Index, float> totals;
  for (std::size_t i = 0; i < fluences_.size(); ++i) {
    const Profile profile(header, dispersion_, scene_.pulses[i]);
    if (!profile.spectra().overlaps(spectra)) continue;
    const Range lit = profile.channels.within(header.reordered(channels));
    for (Index channel = lit.begin; channel < lit.end; ++channel) {
      const Index column = header.reordered(Range{channel, channel + 1}).begin;
      profile.spread(channel, spectra, [&](Index spectrum, double share) {
        const Index row = spectrum - spectra.begin;
        float& sigmas = totals.try_emplace(row * header.channels + column, before(row, column)).first->second;
        sigmas += static_cast<float>(share * fluences_[i]);
        reinterpret_cast<Sample*>(out[row])[column - channels.begin] = to_sample(sigmas);
      });
    }
  }
}

std::vector<Gap> PulseSource::read(Region region, Rows out, ThreadPool& pool) {
  const Header& header = scene_.header;
  pool.for_ranges(region.spectra.size(), std::max<Index>(1, (1 << 20) / header.channels), [&](Range rows) {
    const Region piece{rows.shifted(region.spectra.begin), region.channels};
    const Rows target{out[rows.begin], out.pitch_bytes};
    if (header.sample_type == SampleType::uint8)
      return draw(piece, target, noise_->bytes, [](float sigmas) { return Noise::to_byte(sigmas); });
    draw(piece, target, noise_->floats, [&](float sigmas) { return noise_->to_float(sigmas); });
  });
  return {};
}

namespace {

// A plain copy would first read what it overwrites, which halves the rate at which the host's memory is
// filled.
void write_past_cache(std::span<const std::uint8_t> bytes, std::byte* out) {
  std::size_t done = 0;
#ifdef __SSE2__
  constexpr std::size_t kStep = sizeof(__m128i);
  for (; reinterpret_cast<std::uintptr_t>(out) % kStep == 0 && done + kStep <= bytes.size(); done += kStep) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(out + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(&bytes[done])));
  }
  _mm_sfence();
#endif
  std::memcpy(out + done, bytes.data() + done, bytes.size() - done);
}

}  // namespace

Index RepeatingPulseSource::first_noise(Index spectrum) const {
  return static_cast<Index>(spectrum_seed(scene_.seed, spectrum) % kRepeatingStarts);
}

RepeatingPulseSource::RepeatingPulseSource(PulseScene scene)
    : PulseSource(std::move(scene)), changes_(scene_.header.spectra) {
  const Header& header = scene_.header;
  for (std::size_t i = 0; i < fluences_.size(); ++i) {
    const Profile profile(header, dispersion_, scene_.pulses[i]);
    for (Index channel = profile.channels.begin; channel < profile.channels.end; ++channel) {
      const Index column = header.reordered(Range{channel, channel + 1}).begin;
      profile.spread(channel, {0, header.spectra}, [&](Index spectrum, double share) {
        const float noise = noise_->sigmas[Noise::repeating_quantile(first_noise(spectrum) + column)];
        const int counts =
            Noise::to_byte(noise + static_cast<float>(share * fluences_[i])) - Noise::to_byte(noise);
        if (counts > 0)
          changes_[spectrum].push_back(
              {static_cast<std::uint16_t>(column), static_cast<std::uint8_t>(counts)});
      });
    }
  }
}

std::vector<Gap> RepeatingPulseSource::read(Region region, Rows out, ThreadPool& pool) {
  const std::vector<std::uint8_t>& noise = noise_->repeating_bytes();
  pool.for_each(region.spectra.size(), 128, [&](Index i) {
    const Index spectrum = region.spectra.begin + i;
    thread_local std::vector<std::uint8_t> row;
    const auto first = noise.begin() + first_noise(spectrum);
    row.assign(first, first + scene_.header.channels);
    for (const auto& [column, counts] : changes_[spectrum])
      row[column] = static_cast<std::uint8_t>(std::min(row[column] + counts, 255));
    write_past_cache(row, out[i]);
  });
  return {};
}

}  // namespace beamsift
