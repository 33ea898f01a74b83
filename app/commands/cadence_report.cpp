// `beamsift cadence`: prints each cadence's signals, as a table or as JSON. docs/cadence.md lists the fields.

#include "app/commands/cadence.hpp"

#include <spdlog/spdlog.h>

#include <array>
#include <utility>

#include "app/commands/terminal.hpp"
#include "io/logs/records.hpp"

namespace beamsift::app {
namespace {

// In the order of Judgement, and of Reading::State.
constexpr std::array kJudgementReasons{"seen only in ON scans",        "not measured in an OFF scan",
                                       "measured in too few ON scans", "logged in an OFF scan",
                                       "in too few ON scans",          "under the threshold in an OFF scan"};
constexpr std::array kReadingNames{"pending", "logged", "faint", "clear", "not_measured"};

const char* verdict_of(Judgement judgement) {
  return judgement == Judgement::event ? "event" : is_rejected(judgement) ? "rejected" : "unknown";
}

// The first ON scan that logged the signal. The signal's frequency and drift are quoted as they were there.
Index first_logged(const FollowedSignal& signal) {
  return std::ranges::min(signal.members, {}, &FollowedSignal::Member::scan).scan;
}

io::Json reading_record(const Scan& scan, const Reading& reading) {
  const bool measured = reading.state != Reading::State::not_measured;
  const auto sigmas = [](bool known, double value) {
    return known ? io::Json(std::round(1e3 * value) / 1e3) : io::Json();
  };
  return {{"role", scan.on ? "on" : "off"},
          {"observation", scan.observation},
          {"source", scan.header.source.empty() ? io::Json() : io::Json(scan.header.source)},
          {"result", kReadingNames.at(static_cast<int>(reading.state))},
          {"why", measured ? io::Json() : io::Json(reading.why)},
          {"mjd", reading.time_s / kDaySeconds},
          {"frequency_mhz", 1e-6 * reading.hz},
          {"drift_hz_s", reading.drift_hz_s},
          {"snr", sigmas(measured, reading.snr)},
          {"level", sigmas(measured && reading.tone == nullptr, reading.threshold)},
          {"beam", reading.seen() && reading.beam ? io::Json(*reading.beam) : io::Json()},
          {"line", reading.tone != nullptr ? io::Json(reading.tone->id) : io::Json()}};
}

io::Json event_record(Index number, const Cadence& scans, const FollowedSignal& signal, Judgement judgement) {
  io::Json readings = io::Json::array();
  for (std::size_t i = 0; i < scans.size(); ++i)
    readings.push_back(reading_record(scans[i], signal.readings[i]));
  std::vector<FollowedSignal::Member> members = signal.members;
  std::ranges::sort(members, {},
                    [](const auto& member) { return std::pair(member.scan, member.tone->window.begin); });
  io::Json ids = io::Json::array();
  for (const FollowedSignal::Member& member : members) {
    if (member.tone->is_candidate()) ids.push_back(member.tone->id);
  }
  const io::Json& first = readings[first_logged(signal)];
  return {{"schema", 1},
          {"id", signal.strongest->id},
          {"group", signal.strongest->group},
          {"cadence", number},
          {"verdict", verdict_of(judgement)},
          {"reason", kJudgementReasons.at(static_cast<int>(judgement))},
          {"source", first["source"]},
          {"mjd", first["mjd"]},
          {"frequency_mhz", first["frequency_mhz"]},
          {"drift_hz_s", first["drift_hz_s"]},
          {"snr", signal.strongest->snr},
          {"width_hz", signal.strongest->width_hz},
          {"candidates", ids},
          {"scans", readings}};
}

std::string event_heading(const Cadence& scans) {
  std::string text = fmt::format("{:>16} {:>11}", "frequency_mhz", "drift_hz_s");
  for (Index place = 0; const Scan& scan : scans)
    text += fmt::format(" {:>8}", fmt::format("{}:{}", ++place, scan.on ? "ON" : "OFF"));
  return text + fmt::format("  {:<8}  {:<16}  notes\n", "verdict", "source");
}

std::string event_row(const Cadence& scans, const FollowedSignal& signal, Judgement judgement) {
  const Index first = first_logged(signal);
  std::string text =
      fmt::format("{:16.7f} {:+11.4f}", 1e-6 * signal.readings[first].hz, signal.readings[first].drift_hz_s);
  std::string notes = kJudgementReasons.at(static_cast<int>(judgement));
  for (Index place = 1; const Reading& reading : signal.readings) {
    const bool measured = reading.state != Reading::State::not_measured;
    const std::string snr = fmt::format("{:.1f}", reading.snr);
    text += fmt::format(" {:>8}", !measured ? "-" : reading.seen() ? snr : '(' + snr + ')');
    if (!measured) notes += fmt::format("; not measured in scan {}: {}", place, reading.why);
    ++place;
  }
  return text + fmt::format("  {:<8}  {:<16}  {}\n", verdict_of(judgement),
                            printable(scans[first].header.source), notes);
}

// Prints the events, strongest first, and then the unknown and the rejected signals if they are wanted. Logs
// how many signals there were for each reason.
void report_cadence(const JudgedCadence& judged, const CadenceOptions& options) {
  const auto& [number, scans, samples, signals] = judged;
  std::array<Index, kJudgementReasons.size()> counts{};
  Index unlisted = 0;  // of the unknown
  bool headed = options.as_json;
  for (const std::string_view verdict : {"event", "unknown", "rejected"}) {
    for (const FollowedSignal& signal : signals) {
      const Judgement judgement = judge_signal(scans, signal, options.rules);
      if (verdict_of(judgement) != verdict) continue;
      ++counts.at(static_cast<int>(judgement));
      if (!options.rules.lists(signal, judgement)) {
        unlisted += is_rejected(judgement) ? 0 : 1;
        continue;
      }
      if (!std::exchange(headed, true)) print(event_heading(scans));
      print(options.as_json ? io::to_line(event_record(number, scans, signal, judgement))
                            : event_row(scans, signal, judgement));
    }
  }
  spdlog::info("cadence {}: {} event(s) among {} signal(s)", number, counts.front(), signals.size());
  for (std::size_t i = 1; i < counts.size(); ++i) {
    if (counts[i] > 0)
      spdlog::info("cadence {}: {} {}", number, counts[i], describe(static_cast<Judgement>(i)));
  }
  if (unlisted > 0)
    spdlog::warn("cadence {}: {} unknown signal(s) are not listed; --unknown lists them", number, unlisted);
}

}  // namespace

std::string describe(Judgement judgement) {
  return fmt::format("{}: {}", verdict_of(judgement), kJudgementReasons.at(static_cast<int>(judgement)));
}

int cadence(const config::Config& config, const CadenceOptions& options) {
  return for_each_cadence(config, options,
                          [&](const JudgedCadence& judged) { report_cadence(judged, options); });
}

}  // namespace beamsift::app
