#include "pipeline/core/injection_settings.hpp"

#include <fmt/core.h>

namespace beamsift {

std::string InjectionSettings::text() const {
  const auto both = [](Limits limits) { return fmt::format("{:g} to {:g}", limits.low, limits.high); };
  return fmt::format(
      "{:g} an hour from seed {}; tones of S/N {} at ±{} Hz/s; pulses of S/N {} at DM {}, {} s wide",
      per_hour, seed, both(tone_snr), both(drift_hz_s), both(pulse_snr), both(dm), both(width_s));
}

// Ids are stored, so this text must stay the same for the same settings in every release.
std::string InjectionSettings::identity(bool tones) const {
  const auto both = [](Limits limits) { return fmt::format(" {} {}", limits.low, limits.high); };
  return fmt::format("|injection {} {}", per_hour, seed) +
         (tones ? both(tone_snr) + both(drift_hz_s) : both(pulse_snr) + both(dm) + both(width_s));
}

}  // namespace beamsift
