#pragma once

// The lines of the two logs. docs/logs.md is the reference for their fields.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "pipeline/data/candidate.hpp"
#include "pipeline/data/header.hpp"
#include "pipeline/data/settings.hpp"

namespace beamsift {
struct DriftPlan;
struct PulsePlan;
struct Outcome;
}  // namespace beamsift

namespace beamsift::io {

using Json = nlohmann::ordered_json;

// One line of JSON. Bytes that are not UTF-8 become U+FFFD.
std::string to_line(const Json& record);

enum class Status { complete, partial, failed };

// One header per beam; none for a beam that could not be opened.
struct Observation {
  Observation(std::vector<std::filesystem::path> paths, std::vector<std::optional<Header>> beams,
              const SearchSettings& search);

  std::vector<std::filesystem::path> inputs;  // absolute
  std::vector<std::optional<Header>> headers;
  Json settings;
  // From the headers, the settings, and each file's path, size and time of change.
  std::string id;
};

struct Ending {
  Status status = Status::complete;
  std::string error;
  bool interrupted = false;  // by a stop or a fault that says nothing about the input
  const std::variant<DriftPlan, PulsePlan>* plan = nullptr;
  const Outcome* outcome = nullptr;
  std::string backend;
  double elapsed_s = 0;
};

Json header_record(const Header& header);
Json settings_record(const SearchSettings& settings);
Json candidate_record(const Observation& observation, const Candidate& candidate);
Json observation_record(const Observation& observation, const Ending& ending);

}  // namespace beamsift::io
