#pragma once

// What an observation's record says, read back.

#include <filesystem>
#include <functional>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// An observation whose search had a plan. Its header is that of the first beam, and has no spectra while a
// stream goes on.
struct LoggedObservation : SearchFrame {
  // Nothing if it had none.
  static std::optional<LoggedObservation> from(const Json& record);

  // By its start or its end.
  bool passes(const CandidateFilter& filter) const;
  // The place among `beams` of the one that shows the line best.
  Index beam_index_of(const Candidate& candidate) const;
  // That beam's, in order of time. Empty for a stream.
  std::vector<std::filesystem::path> files_of(Index beam_index) const;

  std::string id;
  const SearchKind* kind = nullptr;
  std::string status;  // complete while it runs
  std::vector<std::string> inputs;
  std::vector<Index> beams;  // their numbers in the logs
  std::vector<std::optional<SkyPosition>> positions;
  // These three are 0 unless its plan has them, as the drift search's does.
  double max_rate_hz_s = 0;
  Index window_spectra = 0;
  Index coarse_size = 0;
};

// An observation has this file from the start of its search until its ending is in the log.
std::filesystem::path running_path(const std::filesystem::path& directory, const std::string& id);
// It holds the record as it stands. This key says how many records the log had of it by then, which tells
// after a crash whether this run's was logged.
constexpr const char* kRecordsBefore = "records_before";
// All such files, oldest first, and the records of those that have a plan.
std::vector<std::filesystem::path> running_paths(const std::filesystem::path& directory);
std::vector<Json> running_records(const std::filesystem::path& directory);
// What is logged for an observation whose run left only that note. It lacks the count of its candidates.
Json record_cut_short(Json note);

// Its latest record with a plan, whether it has ended or not.
std::optional<Json> find_record(const std::filesystem::path& directory, const std::string& id);
std::optional<LoggedObservation> find_observation(const std::filesystem::path& directory,
                                                  const std::string& id);
// In order of ending, and then those that have not. One that was searched again comes more than once.
void for_each_observation(const std::filesystem::path& directory,
                          const std::function<void(LoggedObservation)>& visit);

}  // namespace beamsift::io
