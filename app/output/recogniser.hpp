#pragma once

#include "app/output/job.hpp"
#include "io/logs/file_content.hpp"
#include "io/logs/output_folder.hpp"
#include "library/inputs.hpp"

namespace beamsift::app {

// The job was stopped while its files were being read to identify them. Its search had not begun.
struct StoppedEarly : std::exception {};

// Knows files by what they hold, whatever their names and times, and finds them in the output folder's log. A
// file is read whole for that, unless it has not changed since it last was. Safe from any thread. Each call
// that takes a job may throw StoppedEarly.
class Recogniser {
 public:
  Recogniser(io::OutputFolder& output, ThreadPool& pool) : output_(output), pool_(pool) {}

  ThreadPool& pool() const { return pool_; }

  // Sets the observation's `content` and `recordings`.
  void read_content(const Inputs& inputs, io::Observation& observation, const Job& job);

  // The id that the log has for these files with their present names, sizes and times, if the first release
  // wrote it. It reads no file.
  std::optional<std::string> id_by_status(const Inputs& inputs, const io::Observation& observation) const;
  // The id that the log has for the same content and settings, or else a new one. `growing` says that more
  // files will follow.
  std::string id_by_content(const Inputs& inputs, const io::Observation& observation, bool growing = false);

  // The record of an observation that searched that input with the same settings, and was not interrupted. It
  // may have had other files before or after it and, if `among_beams`, beside it.
  std::optional<io::Json> record_with(const io::Observation& observation, Index input,
                                      bool among_beams) const;

  // The first release's records that have the same header and settings. They do not say what their files
  // held.
  std::vector<io::Json> lookalikes(const io::Observation& observation) const;
  // Whether it has one of those for each of the files of one beam alone, as that release searched them
  // unasked.
  bool were_searched_apart(const Inputs& inputs, const SearchSettings& settings) const;
  // The id of one of those whose logged candidates are the `found` ones, which shows that the data are the
  // same.
  std::optional<std::string> id_by_candidates(const io::Observation& observation,
                                              const std::vector<Candidate>& found);

  // Notes where that record's files are now, if they have moved or the record does not say what they hold.
  void note_places(const io::Observation& observation, const io::Json& record);
  // Lets is_done() know that the log has the observation's files as part of the one with that id.
  void note_done(const io::Observation& observation, const std::string& id);
  // Whether the file was noted so with these settings, and has not changed since. It does not open the file.
  bool is_done(const std::filesystem::path& file, const SearchSettings& settings) const;

 private:
  io::OutputFolder& output_;
  ThreadPool& pool_;
};

}  // namespace beamsift::app
