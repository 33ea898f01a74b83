#include "io/products/voevent.hpp"

#include <fmt/core.h>

#include <boost/property_tree/detail/xml_parser_utils.hpp>

#include "io/file.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

std::string xml_text(std::string_view text) {
  return boost::property_tree::xml_parser::encode_char_entities(printable(text));
}

// `unit` may be empty.
std::string number_param(const char* name, double value, std::string_view unit, const char* ucd) {
  return fmt::format(R"(      <Param name="{}" value="{}" dataType="float"{} ucd="{}"/>)"
                     "\n",
                     name, value, unit.empty() ? "" : fmt::format(" unit=\"{}\"", unit), ucd);
}

std::string text_param(const char* name, std::string_view value, const char* type = "string") {
  return fmt::format(R"(      <Param name="{}" value="{}" dataType="{}"/>)"
                     "\n",
                     name, xml_text(value), type);
}

std::string param_groups(const LoggedObservation& observation, const Candidate& line) {
  const Header& header = observation.header;
  const auto channels = static_cast<double>(header.channels);
  // The DM that moves one end of its band by half a width against the other.
  const double dm_error = pulse_of(line).width_s / 2 /
                          dispersion_delay_s(observation.settings.of<PulseSettings>().dispersion_constant, 1,
                                             pulse_of(line).band_low_mhz, pulse_of(line).band_high_mhz);
  const auto group = [](const char* name, const std::string& params) {
    return fmt::format("    <Group name=\"{}\">\n{}    </Group>\n", name, params);
  };
  return group("observatory parameters",
               number_param("sampling_time", 1e3 * header.spectrum_s, "ms", "time.resolution") +
                   number_param("bandwidth", channels * std::abs(header.channel_step_mhz), "MHz",
                                "instr.bandwidth") +
                   text_param("nchan", std::to_string(header.channels), "int") +
                   number_param("centre_frequency", header.frequency_mhz((channels - 1) / 2), "MHz",
                                "em.freq;instr") +
                   text_param("backend", "beamsift " BEAMSIFT_VERSION) +
                   text_param("beam", line.beam_name())) +
         group("observation parameters", text_param("target_name", line.source)) +
         group("event parameters",
               number_param("dm", pulse_of(line).dm, "pc/cm^3", "phys.dispMeasure") +
                   number_param("dm_error", dm_error, "pc/cm^3", "stat.error;phys.dispMeasure") +
                   number_param("width", 1e3 * pulse_of(line).width_s, "ms", "time.duration;src.var.pulse") +
                   number_param("snr", line.snr, "", "stat.snr") +
                   number_param("reference_frequency", line.frequency_mhz, "MHz", "em.freq"));
}

// The schema demands a radius, and 0 would claim a perfect position. Whoever gives none gets the beam's
// radius at half power for a 6 m dish, as small as those that search for bursts.
double error_radius_deg(const VoEventSettings& settings, const Candidate& line) {
  constexpr double kDishM = 6;
  constexpr double kLightMetresPerMicrosecond = 299.792458;
  constexpr double kWidthDegPerWavelength = 70;  // times wavelength / diameter, for the usual illumination
  const double wavelength_m = kLightMetresPerMicrosecond / pulse_of(line).band_low_mhz;
  return settings.error_deg.value_or(std::min(kWidthDegPerWavelength * wavelength_m / kDishM / 2, 180.0));
}

// FRBYYMMDD, from a time such as 2024-03-01T12:00:00.000Z.
std::string burst_name(const std::string& time) {
  std::string date = time.substr(0, time.find('T'));
  std::erase(date, '-');
  return "FRB" + date.substr(std::min<std::size_t>(2, date.size()));
}

std::string position_element(const VoEventSettings& settings, const Candidate& line) {
  if (std::isnan(line.ra_deg + line.dec_deg)) return {};
  return fmt::format(R"(          <Position2D unit="deg">
            <Name1>RA</Name1><Name2>Dec</Name2>
            <Value2><C1>{}</C1><C2>{}</C2></Value2>
            <Error2Radius>{}</Error2Radius>
          </Position2D>
)",
                     line.ra_deg, line.dec_deg, error_radius_deg(settings, line));
}

}  // namespace

std::filesystem::path voevent_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / "voevents" / (file_name_for(id) + ".xml");
}

void write_voevent(const std::filesystem::path& directory, const VoEventSettings& settings,
                   const LoggedObservation& observation, const Candidate& line) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string name = file_name_for(line.id);
  write_file(voevent_path(directory, line.id),
             fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<voe:VOEvent xmlns:voe="http://www.ivoa.net/xml/VOEvent/v2.0" version="2.0" role="{role}" ivorn="{ivorn}#{name}">
  <Who>
    <AuthorIVORN>{ivorn}</AuthorIVORN>
    <Date>{now}</Date>
  </Who>
  <What>
{groups}  </What>
  <WhereWhen>
    <ObsDataLocation>
      <ObservatoryLocation id="GEOSURFACE"/>
      <ObservationLocation>
        <AstroCoordSystem id="UTC-FK5-GEO"/>
        <AstroCoords coord_system_id="UTC-FK5-GEO">
          <Time unit="s"><TimeInstant><ISOTime>{time}</ISOTime></TimeInstant></Time>
{position}        </AstroCoords>
      </ObservationLocation>
    </ObsDataLocation>
  </WhereWhen>
  <Why>
    <Description>{reason}</Description>
    <Name>{burst}</Name>
  </Why>
</voe:VOEvent>
)",
                         fmt::arg("role", settings.test || !line.is_candidate() ? "test" : "observation"),
                         fmt::arg("ivorn", xml_text(settings.ivorn)), fmt::arg("name", name),
                         fmt::arg("now", utc(kUnixEpochMjd, now.count())),
                         fmt::arg("groups", param_groups(observation, line)),
                         fmt::arg("time", xml_text(line.utc.substr(0, line.utc.find('Z')))),
                         fmt::arg("position", position_element(settings, line)),
                         fmt::arg("burst", xml_text(burst_name(line.utc))),
                         fmt::arg("reason", xml_text(line.reason))));
}

}  // namespace beamsift::io
