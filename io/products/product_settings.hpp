#pragma once

// The settings of the products: cut-outs, exports, VOEvents and triggers. docs/configuration.md and
// docs/triggers.md describe their keys.

#include <set>

#include "io/logs/candidate_filter.hpp"

namespace beamsift {

struct TriggerSettings {
  std::vector<std::string> command;  // the program's path, and its arguments
  CandidateFilter filter;
  Index per_minute = 6;   // the rate limit; see Trigger::has_room_for()
  double timeout_s = 30;  // after which the program is killed
};

struct VoEventSettings {
  std::string ivorn;                // the instrument's identifier; an event's adds '#' and its id
  bool test = true;                 // the events have the role "test"
  std::optional<double> error_deg;  // of the beams' positions; unset: as for a small dish
  CandidateFilter filter;
};

// What is made from the candidates as they are logged. None of it changes a result.
struct ProductSettings {
  Index cutout_bytes = 1024 * kMebibyte;  // on disk; 0: none are made
  Index cutout_buffer_bytes = 0;          // of streams' past samples; 0: an eighth of the machine's memory
  std::set<std::string, std::less<>> exports;  // of "dat", "cand", "hits" and "stamps"
  std::optional<VoEventSettings> voevents;
  std::vector<TriggerSettings> triggers;
};

}  // namespace beamsift
