#include "io/products/voevents.hpp"

#include <spdlog/spdlog.h>
#include <boost/property_tree/detail/xml_parser_utils.hpp>

#include <fstream>

#include "io/file.hpp"
#include "io/logs/field_records.hpp"
#include "io/products/tables.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::io {
namespace {

std::string xml_text(std::string_view text) {
  return boost::property_tree::xml_parser::encode_char_entities(printable(text));
}

// Returns a <Param> element. `unit` may be empty.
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

std::string param_groups(const LoggedObservation& observation, const Candidate& candidate) {
  const PulseValues& pulse = pulse_of(candidate);
  const Header& header = observation.header;
  const auto channels = static_cast<double>(header.channels);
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
                   text_param("beam", candidate.beam_name())) +
         group("observation parameters", text_param("target_name", candidate.source)) +
         group("event parameters",
               number_param("dm", pulse.dm, "pc/cm^3", "phys.dispMeasure") +
                   number_param("dm_error", pulse.dm_error, "pc/cm^3", "stat.error;phys.dispMeasure") +
                   number_param("width", 1e3 * pulse.width_s, "ms", "time.duration;src.var.pulse") +
                   number_param("snr", candidate.snr, "", "stat.snr") +
                   number_param("reference_frequency", candidate.frequency_mhz, "MHz", "em.freq"));
}

// The schema demands a radius, and 0 would claim a perfect position. If the user gives none, this is the
// beam's radius at half power for a 6 m dish, which is as small as those that search for bursts.
double error_radius_deg(const VoEventSettings& settings, const Candidate& candidate) {
  constexpr double kDishM = 6;
  constexpr double kLightMetresPerMicrosecond = 299.792458;
  constexpr double kWidthDegPerWavelength = 70;  // times wavelength / diameter, for the usual illumination
  const double wavelength_m = kLightMetresPerMicrosecond / pulse_of(candidate).band_low_mhz;
  return settings.error_deg.value_or(std::min(kWidthDegPerWavelength * wavelength_m / kDishM / 2, 180.0));
}

// Returns FRBYYMMDD for a time such as 2024-03-01T12:00:00.000Z.
std::string burst_name(const std::string& time) {
  std::string date = time.substr(0, time.find('T'));
  std::erase(date, '-');
  return "FRB" + date.substr(std::min<std::size_t>(2, date.size()));
}

std::string position_element(const VoEventSettings& settings, const Candidate& candidate) {
  if (std::isnan(candidate.ra_deg + candidate.dec_deg)) return {};
  return fmt::format(R"(          <Position2D unit="deg">
            <Name1>RA</Name1><Name2>Dec</Name2>
            <Value2><C1>{}</C1><C2>{}</C2></Value2>
            <Error2Radius>{}</Error2Radius>
          </Position2D>
)",
                     candidate.ra_deg, candidate.dec_deg, error_radius_deg(settings, candidate));
}

std::filesystem::path voevent_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / "voevents" / (file_name_for(id) + ".xml");
}

// Writes a pulse as VOEvent 2.0, in the form that FRB alerts use.
void write_voevent(const std::filesystem::path& directory, const VoEventSettings& settings,
                   const LoggedObservation& observation, const Candidate& candidate) {
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::string name = file_name_for(candidate.id);
  write_file(
      voevent_path(directory, candidate.id),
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
                  fmt::arg("role", settings.test || !candidate.is_candidate() ? "test" : "observation"),
                  fmt::arg("ivorn", xml_text(settings.ivorn)), fmt::arg("name", name),
                  fmt::arg("now", utc(kUnixEpochMjd, now.count())),
                  fmt::arg("groups", param_groups(observation, candidate)),
                  fmt::arg("time", xml_text(candidate.utc.substr(0, candidate.utc.find('Z')))),
                  fmt::arg("position", position_element(settings, candidate)),
                  fmt::arg("burst", xml_text(burst_name(candidate.utc))),
                  fmt::arg("reason", xml_text(candidate.reason))));
}

constexpr std::string_view kVoEventProgress = ".voevents";

}  // namespace

VoEventWriter::VoEventWriter(std::filesystem::path directory, VoEventSettings settings, Repeats& repeats)
    : directory_(std::move(directory)),
      settings_(std::move(settings)),
      repeats_(repeats),
      settled_(end_of_log(directory_, kCandidates)),
      end_before_(settled_) {
  if (std::ifstream(directory_ / kVoEventProgress) >> noted_) {
    try {
      settled_ = LogPlace::parse(noted_);
      owing_ = true;
    } catch (const UsageError&) {
      spdlog::warn("{}: it is damaged, so the last run's last VOEvents may be missing",
                   (directory_ / kVoEventProgress).string());
    }
  }
  catch_up();
}

VoEventWriter::~VoEventWriter() {
  if (owing_) catch_up();
  if (owing_) spdlog::warn("the VOEvents that could not be written will be at the next start");
  if (std::error_code stays; !owing_) std::filesystem::remove(directory_ / kVoEventProgress, stays);
}

void VoEventWriter::note_fault(const std::exception& error) {
  const std::lock_guard lock(owing_mutex_);
  owing_ = true;
  if (!fault_.set(fmt::format("a VOEvent could not be written: {}", error.what())))
    spdlog::warn("{}; trying again", *fault());
}

void VoEventWriter::write_once(const LoggedObservation& observation, const Candidate& candidate) {
  const std::lock_guard lock(write_mutex_);
  if (written_[0].contains(candidate.id) || written_[1].contains(candidate.id)) return;
  write_voevent(directory_, settings_, observation, candidate);
  written_[0].insert(candidate.id);
}

void VoEventWriter::offer(const LoggedObservation& observation, const Repeats::Signal& signal) try {
  if (products_of(*signal.candidate.kind).has_voevents && signal.is_shown(settings_.filter))
    write_once(observation, signal.candidate);
} catch (const std::system_error& error) {
  note_fault(error);
}

void VoEventWriter::write_owed() {
  CandidateParser parser;
  LogCursor(directory_, kCandidates, settled_).for_each_line([&](std::string_view text) {
    const Candidate* candidate = parser.parse(text);
    if (candidate == nullptr || !products_of(*candidate->kind).has_voevents ||
        !repeats_.shows(*candidate, settings_.filter) ||
        std::filesystem::exists(voevent_path(directory_, candidate->id)))
      return;
    if (const std::optional<LoggedObservation> observation =
            find_observation(directory_, candidate->observation)) {
      write_once(*observation, *candidate);
    } else {
      spdlog::error("no VOEvent for {}: its observation is not in the logs", candidate->id);
    }
  });
}

void VoEventWriter::catch_up() try {
  std::unique_lock lock(owing_mutex_);
  const bool owed = std::exchange(owing_, false);
  lock.unlock();
  if (owed) write_owed();

  settled_ = std::exchange(end_before_, end_of_log(directory_, kCandidates));
  {
    const std::lock_guard writing(write_mutex_);
    written_[1] = std::exchange(written_[0], {});
  }
  if (std::error_code unknown;
      settled_.text() != noted_ || !std::filesystem::exists(directory_ / kVoEventProgress, unknown)) {
    write_file(directory_ / kVoEventProgress, settled_.text() + '\n');
    noted_ = settled_.text();
  }
  lock.lock();
  if (!owing_ && fault_.set(std::nullopt)) spdlog::info("all VOEvents are written again");
} catch (const std::exception& error) {
  note_fault(error);
}

}  // namespace beamsift::io
