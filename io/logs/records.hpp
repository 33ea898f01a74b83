#pragma once

// The lines of the two logs. docs/logs.md is the reference for their fields.

#include <optional>
#include <string>
#include <vector>

#include "io/logs/field_records.hpp"
#include "io/logs/observation.hpp"
#include "io/net/traffic.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/core/header.hpp"
#include "pipeline/core/settings.hpp"
#include "pipeline/injection/completeness.hpp"

namespace beamsift {

class Search;
struct Outcome;
struct StageTimes;
}  // namespace beamsift

namespace beamsift::io {

// As 2024-03-01T12:00:00.000Z.
std::string utc(double start_mjd, double offset_s);

enum class Status { complete, partial, failed };
inline constexpr std::array kStatusNames{"complete", "partial", "failed"};

struct RunResult {
  Status status = Status::complete;
  std::string error;
  bool interrupted = false;  // by a stop or a fault that says nothing about the input
  const Search* search = nullptr;
  const Outcome* outcome = nullptr;
  std::optional<PacketTraffic> traffic;
  std::string backend;
  double elapsed_s = 0;
};

Status status_of(const Json& record);
// The share of the band that an observation's record is of.
Shard shard_of(const Json& record);

Json header_record(const Header& header);

// Each time is multiplied by `scale`.
Json stages_record(const StageTimes& times, double scale);
Json traffic_record(const PacketTraffic& traffic);
Json traffic_record(const ConnectionTraffic& traffic);
// Makes a candidate, as its search gave it, what the log will hold: with the log's ids and beam numbers, its
// date, source and position, and its numbers rounded. If it has an injection, that becomes its verdict.
void label(Candidate& candidate, const Observation& observation);
Json candidate_record(Candidate candidate);

// A candidate with its line of the log, which may have more keys than a Candidate holds. The text has no
// newline.
struct LoggedCandidate {
  // With the line that `record` gives.
  static LoggedCandidate of(Candidate candidate, const Json& record) {
    std::string text = to_line(record);
    text.pop_back();
    return {std::move(candidate), std::move(text)};
  }

  Candidate candidate;
  std::string text;
};

Json observation_record(const Observation& observation, const RunResult& result);

template <class T>
std::optional<T> nullable(const Json& record, const char* key) {
  const auto found = record.find(key);
  return found == record.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

Header header_from(const Json& record);
// Each name with the bytes that it has on disk, which need not be UTF-8.
std::vector<std::string> inputs_from(const Json& record);

// The keys `injections`, `recovered_fraction` and `recovered_snr_ratio`.
Json tally_record(const Tally& tally);
// Those, and the table as `completeness`.
Json completeness_record(const Completeness& completeness);
// Those, with the rate that an observation got and the settings.
Json injection_record(const Completeness& completeness, double per_hour, SearchSettings settings);

}  // namespace beamsift::io
