#include "io/products/kind_products.hpp"

#include <fmt/core.h>
#include <map>

#include "io/plots/plots.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

std::string tone_columns(const Candidate& candidate) {
  return fmt::format("{:16.7f} {:+11.4f} {:9.1f} {:9.1f} {:9.1f}", candidate.frequency_mhz,
                     tone_of(candidate).drift_hz_s, candidate.snr, tone_of(candidate).width_hz,
                     candidate.time_s);
}

std::string pulse_columns(const Candidate& candidate) {
  const PulseValues& pulse = pulse_of(candidate);
  return fmt::format("{:12.4f} {:9.2f} {:8.1f} {:9.3f} {:9.1f} {:9.1f}", candidate.time_s, pulse.dm,
                     candidate.snr, 1e3 * pulse.width_s, pulse.band_low_mhz, pulse.band_high_mhz);
}

std::string common_columns(const Candidate& candidate) {
  return fmt::format("{:12.4f} {:16.7f} {:9.1f}", candidate.time_s, candidate.frequency_mhz, candidate.snr);
}

}  // namespace

// Neither export format has a verdict. A tone that is interference is exported all the same, since it must
// still veto from an OFF scan.
const KindProducts& products_of(const SearchKind& kind) {
  static const std::map<std::string, KindProducts> by_name{
      {"drift",
       {"   frequency_mhz  drift_hz_s       snr  width_hz    time_s", tone_columns, plot_tone, "Tones",
        "drift (Hz/s)", "dat", "candidate,rfi"}},
      {"pulse",
       {"      time_s        dm      snr  width_ms   low_mhz  high_mhz", pulse_columns, plot_pulse, "Pulses",
        "DM (pc/cm³)", "cand", "candidate", true}}};
  static const KindProducts plain{"      time_s    frequency_mhz       snr", common_columns};
  const auto found = by_name.find(kind.name);
  return found == by_name.end() ? plain : found->second;
}

const SearchKind* kind_exported_as(std::string_view format) {
  const auto found = std::ranges::find(
      search_kinds(), format, [](const SearchKind* kind) { return products_of(*kind).export_format; });
  return found == search_kinds().end() ? nullptr : *found;
}

}  // namespace beamsift::io
