#pragma once

// The lines of the two logs. docs/logs.md is the reference for their fields.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "io/logs/observation.hpp"
#include "io/net/traffic.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/core/header.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {
struct DriftPlan;
struct PulsePlan;
struct Outcome;
struct StageTimes;
}  // namespace beamsift

namespace beamsift::io {

using Json = nlohmann::ordered_json;

// As 2024-03-01T12:00:00.000Z.
std::string utc(double start_mjd, double offset_s);

// One line of JSON. Bytes that are not UTF-8 become U+FFFD.
std::string to_line(const Json& record);

enum class Status { complete, partial, failed };
inline constexpr std::array kStatusNames{"complete", "partial", "failed"};

struct Ending {
  Status status = Status::complete;
  std::string error;
  bool interrupted = false;  // by a stop or a fault that says nothing about the input
  const std::variant<DriftPlan, PulsePlan>* plan = nullptr;
  const Outcome* outcome = nullptr;
  std::optional<PacketTraffic> traffic;
  std::string backend;
  double elapsed_s = 0;
};

Status status_of(const Json& ending);
// The share of the band that an observation's record is of.
Shard shard_of(const Json& ending);

Json header_record(const Header& header);
Json settings_record(const SearchSettings& settings);
// Each time is multiplied by `scale`.
Json stages_record(const StageTimes& times, double scale);
Json traffic_record(const PacketTraffic& traffic);
Json traffic_record(const ConnectionTraffic& traffic);
Json candidate_record(const Observation& observation, const Candidate& candidate);
Json observation_record(const Observation& observation, const Ending& ending);

}  // namespace beamsift::io
