#include "io/logs/logged_observation.hpp"

#include <fstream>

#include "io/logs/log_index.hpp"
#include "pipeline/core/stream.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kRunning = ".running";

// Nothing for a record that has no plan, is damaged, or is still being written.
std::optional<Json> if_usable(Json record) try {
  return LoggedObservation::from(record) ? std::optional<Json>(std::in_place, std::move(record))
                                         : std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

std::optional<Json> read_running(const std::filesystem::path& path) {
  Json record = Json::parse(std::ifstream(path), nullptr, false);
  if (record.is_object()) record.erase(kRecordsBefore);
  return if_usable(std::move(record));
}

}  // namespace

std::optional<LoggedObservation> LoggedObservation::from(const Json& record) {
  const Json& plan = record.at("plan");
  const SearchKind* kind = plan.is_null() ? nullptr : find_search_kind(plan.at("kind").get<std::string>());
  if (kind == nullptr) return std::nullopt;
  LoggedObservation observation{{header_from(record.at("header")), settings_from(record)},
                                record.at("observation"),
                                kind,
                                record.at("status"),
                                inputs_from(record),
                                record.at("beams"),
                                {},
                                plan.value("max_rate_hz_s", 0.0),
                                plan.value("window_spectra", Index{0}),
                                plan.value("coarse_size", Index{0})};
  if (observation.inputs.empty() || observation.beams.empty()) return std::nullopt;
  for (const Json& angles : record.value("positions", Json::array()))
    observation.positions.push_back(
        angles.is_null() ? std::nullopt : std::optional(SkyPosition{angles.at(0), angles.at(1)}));
  return observation;
}

bool LoggedObservation::passes(const CandidateFilter& filter) const {
  return std::ranges::any_of(std::array{0.0, header.duration_s()}, [&](double time_s) {
    return filter.admits_observation({.kind = kind,
                                      .observation = id,
                                      .source = header.source,
                                      .mjd = header.start_mjd + time_s / kDaySeconds,
                                      .utc = utc(header.start_mjd, time_s)});
  });
}

Index LoggedObservation::beam_index_of(const Candidate& candidate) const {
  const auto found = std::ranges::find(beams, candidate.best_beam());
  return found == beams.end() ? 0 : found - beams.begin();
}

std::vector<std::filesystem::path> LoggedObservation::files_of(Index beam_index) const {
  if (names_stream(inputs.front())) return {};
  if (header.from_voltages()) return {inputs.begin(), inputs.end()};
  std::vector<std::filesystem::path> files;
  for (std::size_t i = beam_index; i < inputs.size(); i += beams.size()) files.emplace_back(inputs[i]);
  return files;
}

std::filesystem::path running_path(const std::filesystem::path& directory, const std::string& id) {
  return directory / kRunning / file_name_for(id);
}

std::vector<std::filesystem::path> running_paths(const std::filesystem::path& directory) {
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> by_age;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(directory / kRunning, absent))
    by_age.emplace(entry.last_write_time(absent), entry.path());
  std::vector<std::filesystem::path> paths(by_age.size());
  std::ranges::transform(by_age, paths.begin(), [](const auto& entry) { return entry.second; });
  return paths;
}

std::vector<Json> running_records(const std::filesystem::path& directory) {
  std::vector<Json> records;
  for (const std::filesystem::path& path : running_paths(directory)) {
    if (std::optional<Json> record = read_running(path)) records.push_back(std::move(*record));
  }
  return records;
}

Json record_cut_short(Json note) {
  note.erase(kRecordsBefore);
  note.update({{"status", "partial"},
               {"error", "its search did not come to an end, so how much was searched is unknown"},
               {"interrupted", true},
               {"injection", nullptr}});
  return note;
}

std::optional<Json> find_record(const std::filesystem::path& directory, const std::string& id) {
  std::optional<Json> found = read_running(running_path(directory, id));
  if (found) return found;
  std::vector<Json> records = LogIndex::for_reading(directory)->records_of(id);
  for (; !found && !records.empty(); records.pop_back()) found = if_usable(std::move(records.back()));
  return found;
}

std::optional<LoggedObservation> find_observation(const std::filesystem::path& directory,
                                                  const std::string& id) {
  const std::optional<Json> record = find_record(directory, id);
  return record ? LoggedObservation::from(*record) : std::nullopt;
}

void for_each_observation(const std::filesystem::path& directory,
                          const std::function<void(LoggedObservation)>& visit) {
  const auto pass_on = [&](const Json& record) {
    if (std::optional<LoggedObservation> observation = LoggedObservation::from(record))
      visit(std::move(*observation));
  };
  read_log(directory, kObservations, [&](const std::string& text) { pass_on(Json::parse(text)); });
  std::ranges::for_each(running_records(directory), pass_on);
}

}  // namespace beamsift::io
