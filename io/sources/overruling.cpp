#include "io/sources/overruling.hpp"

#include <fmt/core.h>

namespace beamsift {

void overrule(Header& header, const HeaderSettings& settings) {
  const auto replace = [&](const char* key, auto& value, std::optional<double> chosen) {
    if (!chosen) return;
    const std::optional<double> stated = value;
    const auto listed = [&](const Overruled& earlier) { return std::string_view(earlier.key) == key; };
    if (std::ranges::none_of(header.overruled, listed))
      header.overruled.push_back({key, std::isfinite(stated.value_or(NAN)) ? stated : std::nullopt});
    value = *chosen;
  };
  replace("foff", header.channel_step_mhz, settings.channel_step_mhz);
  using Sideband = HeaderSettings::Sideband;
  if (settings.sideband == (header.descending() ? Sideband::upper : Sideband::lower)) {
    replace("fch1", header.first_channel_mhz, header.frequency_mhz(static_cast<double>(header.channels - 1)));
    replace("foff", header.channel_step_mhz, -header.channel_step_mhz);
  }
  replace("fch1", header.first_channel_mhz, settings.first_channel_mhz);
  replace("tsamp", header.spectrum_s, settings.spectrum_s);
  replace("tstart", header.start_mjd, settings.start_mjd);
  replace("ra_deg", header.ra_deg, settings.ra_deg);
  replace("dec_deg", header.dec_deg, settings.dec_deg);
  replace("refdm", header.reference_dm, settings.reference_dm);
}

std::string drop_impossible_position(Header& header) {
  if (header.ra_deg == 360) header.ra_deg = 0;
  const double ra_deg = header.ra_deg.value_or(0);
  if (ra_deg >= 0 && ra_deg < 360 && std::abs(header.dec_deg.value_or(0)) <= 90) return {};
  header.ra_deg = header.dec_deg = std::nullopt;
  return "its position is not one on the sky, and is left out; header.ra_deg and header.dec_deg give one";
}

std::vector<std::string> cautions_about(const Header& header) {
  // Above any radio telescope's band.
  constexpr double kHighestMhz = 3e6;
  std::vector<std::string> cautions;
  if (header.start_mjd == 0)
    cautions.emplace_back("it has no tstart, so its dates count from 1858; header.start_mjd gives one");
  if (header.first_channel_mhz > kHighestMhz) {
    cautions.push_back(fmt::format(
        "its fch1 of {} MHz may be in another unit; header.fch1_mhz and header.foff_mhz overrule it",
        header.first_channel_mhz));
  }
  if (header.reference_dm != 0) {
    cautions.push_back(
        fmt::format("its refdm is {}, so the delays of that DM are put back between its channels; if it was "
                    "removed only within each, set header.refdm to 0",
                    header.reference_dm));
  }
  if (header.barycentric)
    cautions.emplace_back("it is barycentric, so its candidates' times and frequencies are too");
  return cautions;
}

}  // namespace beamsift
