#pragma once

// Reads observations back from an output folder: those that have a record in the log, and those that are
// still running, whose record so far is a note in `.running/`. Nothing here writes to the folder.

#include <filesystem>
#include <functional>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

// An observation whose search had a plan, as its record describes it. The header is that of the first beam,
// and has 0 spectra while a stream goes on.
struct LoggedObservation : SearchFrame {
  // Returns nothing if the record has no plan, or one of an unknown kind. Throws Json::exception if it is
  // damaged.
  static std::optional<LoggedObservation> from(const Json& record);

  // Whether the filter admits the observation, at its start or at its end.
  bool passes(const CandidateFilter& filter) const;
  // Returns the index in `beams` of the beam that shows the candidate best, or 0 if no beam does.
  Index beam_index_of(const Candidate& candidate) const;
  // Returns the files of the beam with that index, in order of time. A stream has none, and a formed beam
  // has all of the observation's.
  std::vector<std::filesystem::path> files_of(Index beam_index) const;

  std::string id;
  const SearchKind* kind = nullptr;
  std::string status;  // as in the log; "complete" while the observation runs
  std::vector<std::string> inputs;
  std::vector<Index> beams;                           // the number that each beam has in the logs
  std::vector<std::optional<SkyPosition>> positions;  // one for each of `beams`; empty in old records
  // These three are 0 unless the plan has them, as the drift search's does.
  double max_rate_hz_s = 0;
  Index window_spectra = 0;
  Index coarse_size = 0;
};

// Returns the path of an observation's note. The note holds the record as it stands, and exists from the
// start of the search until the final record is in the log.
std::filesystem::path running_path(const std::filesystem::path& directory, const std::string& id);
// A key that only notes have. It says how many records of the observation the log had when the note was
// written, which tells after a crash whether this run's record was logged.
constexpr const char* kRecordsBefore = "records_before";
// Returns the paths of all the notes, oldest first.
std::vector<std::filesystem::path> running_paths(const std::filesystem::path& directory);
// Returns the records in those notes that have a plan.
std::vector<Json> running_records(const std::filesystem::path& directory);
// Returns the record to log for a run that left only its note. The caller adds the count of its candidates.
Json record_cut_short(Json note);

// Returns the observation's latest record that has a plan, whether the observation has ended or not.
std::optional<Json> find_record(const std::filesystem::path& directory, const std::string& id);
std::optional<LoggedObservation> find_observation(const std::filesystem::path& directory,
                                                  const std::string& id);
// Visits the observations in the order in which they ended, and then those that are running. An observation
// that was searched again is visited more than once.
void for_each_observation(const std::filesystem::path& directory,
                          const std::function<void(LoggedObservation)>& visit);

}  // namespace beamsift::io
