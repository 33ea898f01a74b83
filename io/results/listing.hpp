#pragma once

// Reads an output folder's candidates as people want them: with their labels, by id, or ranked by a field.
// `directory` is the output folder.

#include <stop_token>
#include <unordered_map>

#include "io/logs/log_reader.hpp"
#include "io/logs/logged_observation.hpp"

namespace beamsift::io {

// Returns read(), and calls it again if the log is rotated meanwhile. The limit only keeps the loop finite.
template <class Read>
auto despite_rotation(const Read& read) {
  constexpr int kMostTries = 10;
  for (int tries = 1;; ++tries) {
    try {
      return read();
    } catch (const LogRotated&) {
      if (tries == kMostTries) throw;
    }
  }
}

// Looks observations up, and remembers the latest. One thread at a time may use it.
class ObservationCache {
 public:
  explicit ObservationCache(std::filesystem::path directory) : directory_(std::move(directory)) {}
  // Null if the logs lack it. The result is valid until the next call.
  const LoggedObservation* find(const std::string& id);

 private:
  std::filesystem::path directory_;
  std::map<std::string, std::optional<LoggedObservation>> held_;
};

// Adds what was learnt after a candidate was logged: its label, and its name in a catalogue. One thread at a
// time may use it.
class LateFields {
 public:
  // Reads the labels as they are now. A `catalogue` decides `known` in place of the one that the search had.
  explicit LateFields(const std::filesystem::path& directory,
                      std::shared_ptr<const Catalogue> catalogue = nullptr);

  // Calls `visit` with the candidate and its line of the log, each with what there is to add.
  void pass_on(const Candidate& candidate, std::string_view text, const LogTail::Visit& visit);

 private:
  std::unordered_map<std::string, std::string> labels_;
  std::shared_ptr<const Catalogue> catalogue_;
  ObservationCache observations_;
};

// Finds a candidate by its id. It is found soonest among the newest, or just before `before`. Throws
// LogRotated.
std::optional<Candidate> find_by_id(const std::filesystem::path& directory, const std::string& id,
                                    const std::optional<LogPlace>& before = {});
// The same, but it throws UsageError if there is none, and tries again if the log is rotated.
Candidate require_candidate(const std::filesystem::path& directory, const std::string& id);

// Which candidates to list, from the highest value of a field down. Those that lack the field come last, and
// equal ones keep the order of the log.
struct Ranking {
  // The most candidates that a ranking may hold, which take about 1 GB.
  static constexpr Index kMostRanked = 1'000'000;

  std::string field = "snr";
  std::optional<Index> count;  // unset: all
};

// Visits the candidates of a ranking in order, each signal once. Throws UsageError if the field is neither a
// number nor a text, or if there are too many candidates to list them all. A stop ends it without a visit.
void for_each_ranked(const std::filesystem::path& directory, const Ranking& ranking,
                     const CandidateFilter& filter, LateFields& late, const LogTail::Visit& visit,
                     const std::stop_token& stop = {});

}  // namespace beamsift::io
