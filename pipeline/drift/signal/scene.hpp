#pragma once

// Simulated data for the drift search: the model of a tone, and a Source of noise with tones and impulses in
// it. `beamsift simulate`, the benchmarks, the injector and the tests share them.

#include <cmath>
#include <cstdint>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/injection/simulated_header.hpp"

namespace beamsift {

// A simulated tone. Its power is the same in every spectrum.
struct Tone {
  double frequency_mhz = 0;  // in the middle of the first spectrum
  double drift_hz_s = 0;
  double snr = 0;       // of the matched filter over the whole observation
  double width_hz = 0;  // its own width, before the drift smears it
};

// Calls add(channel, share) with the share of the tone's power that each channel gets in one spectrum.
// Channels are in the header's order, and those outside the band are left out.
template <class Add>
void spread(const Header& header, const Tone& tone, Index spectrum, const Add& add) {
  const double rate = tone.drift_hz_s * 1e-6 * header.spectrum_s / header.channel_step_mhz;
  const double centre = header.channel_at(tone.frequency_mhz) + rate * static_cast<double>(spectrum);
  // The tone's own width, smeared by the drift, makes a trapezoid, whose integral is `below`. Both widths are
  // at least kLeast channels, since the integral divides by them.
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

// The power in each spectrum, in sigmas of one sample, that gives the tone its S/N over so many spectra. It
// is 0 if the tone is never inside the band.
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

// The description of a simulated observation: chi-squared noise of mean 1 and of the header's degrees of
// freedom, with signals added. The roll-off and the DC spike repeat in every `header.coarse_size` channels,
// or else occur once in the band.
struct Scene {
  Header header;
  std::uint64_t seed = 1;
  double rolloff = 0;     // the share of each edge over which the gain falls to a quarter
  bool dc_spike = false;  // multiplies the central channel by 100
  std::vector<Tone> tones;
  std::vector<Impulse> impulses;
};

// Draws `count` tones that stay inside `channels`, at uniform positions and drifts. One seed always gives the
// same tones.
std::vector<Tone> random_tones(const Header& header, Range channels, Index count, double max_drift_hz_s,
                               double snr, std::uint64_t seed);

// Computes a scene's float32 samples as they are read. Any region can be read in any order, and always holds
// the same samples.
class SceneSource : public Source {
 public:
  explicit SceneSource(Scene scene);

  const Header& header() const override { return scene_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 private:
  // Noise is drawn in runs of this many channels, each from its own seed. Changing it changes every scene.
  static constexpr Index kNoiseRun = 8192;

  void draw(Index spectrum, Range channels, float* out) const;

  Scene scene_;
  std::vector<double> powers_;  // the tone_power() of each tone
};

}  // namespace beamsift
