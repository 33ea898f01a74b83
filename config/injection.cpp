#include "config/injection.hpp"

namespace beamsift::config {
namespace {

using Limits = InjectionSettings::Limits;

constexpr Bounds kPerHourBounds{0, 3600};
// The search erases more around a brighter signal, and real ones with it.
constexpr Bounds kInjectedSnrBounds{1, 1000};

Node::Reader into_limits(Limits& limits, Bounds bounds) {
  return [&limits, bounds](const Node& value) {
    const std::vector<Node> ends = value.one_or_more();
    if (ends.size() > 2) value.refuse("expected one number, or two as [low, high]");
    limits = {ends.front().number(bounds), ends.back().number(bounds)};
    if (limits.low > limits.high) value.refuse("the first number is above the second");
  };
}

// From where few are found to where all should be.
Limits snr_around(double threshold) {
  return {std::min(0.75 * threshold, kInjectedSnrBounds.high),
          std::min(3 * threshold, kInjectedSnrBounds.high)};
}

}  // namespace

std::optional<InjectionSettings> read_injection(const Node& node, const SearchSettings& search) {
  const DriftSettings& drift = search.drift;
  const PulseSettings& pulse = search.pulse;
  InjectionSettings injection{.tone_snr = snr_around(drift.snr),
                              .drift_hz_s = {0, drift.max_rate_hz_s},
                              .pulse_snr = snr_around(pulse.snr),
                              .dm = {std::max(pulse.dm_min, pulse.dm_max / 20), pulse.dm_max},
                              .width_s = {pulse.max_width_s / 160, pulse.max_width_s / 8}};
  // A signal beyond the search's limits gives lines off its track, which would pass for candidates.
  node.keys({
      {"per_hour", into(injection.per_hour, kPerHourBounds)},
      {"seed", into(injection.seed, {0, 1e15})},
      {"snr",
       [&](const Node& value) {
         into_limits(injection.tone_snr, kInjectedSnrBounds)(value);
         injection.pulse_snr = injection.tone_snr;
       }},
      {"drift_hz_s", into_limits(injection.drift_hz_s, {0, drift.max_rate_hz_s})},
      {"dm", into_limits(injection.dm, {pulse.dm_min, pulse.dm_max})},
      {"width_s", into_limits(injection.width_s, {kWidthBounds.low, pulse.max_width_s})},
  });
  return injection.per_hour > 0 ? std::optional(injection) : std::nullopt;
}

}  // namespace beamsift::config
