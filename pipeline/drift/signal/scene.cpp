#include "pipeline/drift/signal/scene.hpp"

#include <numbers>
#include <random>

#include "pipeline/core/thread_pool.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {

std::vector<Tone> random_tones(const Header& header, Range channels, Index count, double max_drift_hz_s,
                               double snr, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-0.5, 0.5);
  const auto size = static_cast<double>(channels.size());
  const double fastest = std::min(max_drift_hz_s, 0.5 * size * header.channel_hz() / header.duration_s());
  std::vector<Tone> tones;
  for (Index i = 0; i < count; ++i) {
    const double drift = 2 * fastest * uniform(random);
    const double room = size - 2 - std::abs(drift) * header.duration_s() / header.channel_hz();
    const double middle = static_cast<double>(channels.begin) + (size - 1) / 2 + room * uniform(random);
    const double to_start_s = (header.duration_s() - header.spectrum_s) / 2;
    tones.push_back({header.frequency_mhz(middle) - drift * to_start_s * 1e-6, drift, snr});
  }
  return tones;
}

SceneSource::SceneSource(Scene scene) : scene_(std::move(scene)) {
  for (const Tone& tone : scene_.tones)
    powers_.push_back(tone_power(scene_.header, tone, scene_.header.spectra));
}

void SceneSource::draw(Index spectrum, Range channels, float* out) const {
  const Header& header = scene_.header;
  const double degrees = degrees_of_freedom(header);
  const Range runs = channels.blocks(kNoiseRun);
  for (Index run = runs.begin; run < runs.end; ++run) {
    const auto mix = [](std::uint64_t a, std::uint64_t b) { return (a ^ a >> 29) * 0x9e3779b97f4a7c15 + b; };
    std::mt19937_64 random(mix(mix(mix(scene_.seed, 1), spectrum), run));
    std::gamma_distribution<float> noise(static_cast<float>(degrees / 2), static_cast<float>(2 / degrees));
    for (Index channel = run * kNoiseRun; channel < std::min((run + 1) * kNoiseRun, channels.end);
         ++channel) {
      const float value = noise(random);
      if (channel >= channels.begin) out[channel - channels.begin] = value;
    }
  }

  const auto add = [&](Index channel, double sigmas) {
    if (channels.contains(channel))
      out[channel - channels.begin] += static_cast<float>(sigmas * std::sqrt(2 / degrees));
  };
  for (std::size_t i = 0; i < powers_.size(); ++i) {
    spread(header, scene_.tones[i], spectrum,
           [&](Index channel, double share) { add(channel, share * powers_[i]); });
  }
  for (const Impulse& impulse : scene_.impulses) {
    if (impulse.spectrum == spectrum) add(impulse.channel, impulse.sigmas);
  }

  if (scene_.rolloff <= 0 && !scene_.dc_spike) return;
  const Index coarse = header.coarse_size > 0 ? header.coarse_size : header.channels;
  const double slope = scene_.rolloff * static_cast<double>(coarse);
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    const Index fine = channel % coarse;
    const auto from_edge = static_cast<double>(std::min(fine, coarse - 1 - fine));
    double gain = from_edge < slope ? 0.625 - 0.375 * std::cos(std::numbers::pi * from_edge / slope) : 1;
    if (scene_.dc_spike && fine == coarse / 2) gain *= 100;
    out[channel - channels.begin] *= static_cast<float>(gain);
  }
}

std::vector<Gap> SceneSource::read(Region region, Rows out, ThreadPool& pool) {
  constexpr Index kTaskChannels = 32 * kNoiseRun;
  const Range parts = region.channels.blocks(kTaskChannels);
  pool.for_each(region.spectra.size() * parts.size(), 1, [&](Index task) {
    const Index row = task / parts.size();
    const Index part = parts.begin + task % parts.size();
    const Range channels = Range{part, part + 1}.scaled(kTaskChannels).within(region.channels);
    draw(region.spectra.begin + row, channels,
         reinterpret_cast<float*>(out[row]) + (channels.begin - region.channels.begin));
  });
  return {};
}

}  // namespace beamsift
