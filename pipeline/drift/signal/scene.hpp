#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/injection/simulated_header.hpp"

namespace beamsift {

struct Tone {
  double frequency_mhz = 0;  // in the middle of the first spectrum
  double drift_hz_s = 0;
  double snr = 0;  // of the matched filter over the whole observation
  double width_hz = 0;
};

// Calls add(channel, share) for the share of the tone's power that each channel gets in one spectrum.
template <class Add>
void spread(const Header& header, const Tone& tone, Index spectrum, const Add& add) {
  const double rate = tone.drift_hz_s * 1e-6 * header.spectrum_s / header.channel_step_mhz;
  const double centre = header.channel_at(tone.frequency_mhz) + rate * static_cast<double>(spectrum);
  // The line's own width, smeared by the drift: a trapezoid, whose integral is `below`.
  constexpr double kLeast = 1e-3;
  const double a = std::max(std::abs(rate), kLeast) / 2;
  const double b = std::max(tone.width_hz / header.channel_hz(), kLeast) / 2;
  const auto below = [&](double x) {
    const auto ramp = [](double y) { return y > 0 ? y * y / 2 : 0; };
    x = std::clamp(x, -a - b, a + b);
    return (ramp(x + a + b) - ramp(x + a - b) - ramp(x - a + b)) / (4 * a * b);
  };
  const Range touched{std::llround(centre - a - b), std::llround(centre + a + b) + 1};
  const Range channels = touched.within({0, header.channels});
  for (Index channel = channels.begin; channel < channels.end; ++channel) {
    const double x = static_cast<double>(channel) - centre;
    add(channel, below(x + 0.5) - below(x - 0.5));
  }
}

inline double tone_power(const Header& header, const Tone& tone, Index spectra) {
  double squares = 0;
  for (Index spectrum = 0; spectrum < spectra; ++spectrum)
    spread(header, tone, spectrum, [&](Index, double share) { squares += share * share; });
  return squares > 0 ? tone.snr / std::sqrt(squares) : 0;
}

// One sample raised by `sigmas`.
struct Impulse {
  Index spectrum = 0;
  Index channel = 0;
  double sigmas = 0;
};

// Chi-squared noise of the header's degrees of freedom, with signals added. The header's
// coarse_size, or else the whole band, is the unit that the roll-off and the DC spike repeat in.
struct Scene {
  Header header;
  std::uint64_t seed = 1;
  double rolloff = 0;  // the share of each edge over which the gain falls to a quarter
  bool dc_spike = false;
  std::vector<Tone> tones;
  std::vector<Impulse> impulses;
};

// `count` tones that stay inside `channels`, at uniform positions and drifts.
std::vector<Tone> random_tones(const Header& header, Range channels, Index count, double max_drift_hz_s,
                               double snr, std::uint64_t seed);

// Any region can be read in any order, and always holds the same float32 samples.
class SceneSource : public Source {
 public:
  explicit SceneSource(Scene scene);

  const Header& header() const override { return scene_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 private:
  // Noise is drawn in runs of this many channels, each from its own seed.
  static constexpr Index kNoiseRun = 8192;

  void draw(Index spectrum, Range channels, float* out) const;

  Scene scene_;
  std::vector<double> powers_;  // each tone's per spectrum, in sigmas of one sample
};

}  // namespace beamsift
