#pragma once

#include "pipeline/drift/signal/scene.hpp"

namespace beamsift {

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

}  // namespace beamsift
