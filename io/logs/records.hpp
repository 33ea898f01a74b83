#pragma once

// Makes the JSON records of the two logs, and reads parts of them back. docs/logs.md defines their fields,
// and docs/injection.md those of test signals. The functions that read throw Json::exception for a damaged
// record.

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

// Returns the time `offset_s` after `start_mjd`, as 2024-03-01T12:00:00.000Z.
std::string utc(double start_mjd, double offset_s);

enum class Status { complete, partial, failed };
inline constexpr std::array kStatusNames{"complete", "partial", "failed"};

// How the search of an observation went, or has gone so far. The pointers are borrowed.
struct RunResult {
  Status status = Status::complete;
  std::string error;
  bool interrupted = false;          // by a stop or a fault that says nothing about the input
  const Search* search = nullptr;    // null if the search has no plan
  const Outcome* outcome = nullptr;  // null if the search has not run
  std::optional<PacketTraffic> traffic;
  std::string backend;
  double elapsed_s = 0;
};

// Returns the status in an observation's record.
Status status_of(const Json& record);
// Returns the share of the band that an observation's record describes.
Shard shard_of(const Json& record);

Json header_record(const Header& header);

// Returns the time of each stage, in seconds multiplied by `scale`.
Json stages_record(const StageTimes& times, double scale);
Json traffic_record(const PacketTraffic& traffic);
Json traffic_record(const ConnectionTraffic& traffic);
// Turns a candidate, as its search gave it, into what the log will hold. It gets the log's ids and beam
// numbers, its date, source and position, rounded numbers, and what annotate() adds. If a test signal caused
// it, its verdict becomes `injection`.
void label(Candidate& candidate, const Observation& observation);
// Returns the log's record of a candidate that has been through label().
Json candidate_record(Candidate candidate);

// A candidate with its line of the log, which may have more keys than a Candidate holds. The text has no
// newline.
struct LoggedCandidate {
  static LoggedCandidate of(Candidate candidate, const Json& record) {
    std::string text = to_line(record);
    text.pop_back();
    return {std::move(candidate), std::move(text)};
  }

  Candidate candidate;
  std::string text;
};

Json observation_record(const Observation& observation, const RunResult& result);

// Returns the value of a key, or nothing if the key is absent or null.
template <class T>
std::optional<T> nullable(const Json& record, const char* key) {
  const auto found = record.find(key);
  return found == record.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

// Reads back the source, its position, and the grid of times and channels from a header_record().
Header header_from(const Json& record);
// Returns the inputs in an observation's record, each with the bytes that its name has on disk. Those need
// not be UTF-8.
std::vector<std::string> inputs_from(const Json& record);

// Returns the keys `injections`, `recovered_fraction` and `recovered_snr_ratio`.
Json tally_record(const Tally& tally);
// Returns the keys of tally_record(), and the table by S/N and slant as `completeness`.
Json completeness_record(const Completeness& completeness);
// Returns the keys of completeness_record(), with the rate of test signals that the observation got and their
// settings.
Json injection_record(const Completeness& completeness, double per_hour, SearchSettings settings);

}  // namespace beamsift::io
