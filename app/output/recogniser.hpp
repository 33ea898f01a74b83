#pragma once

// Decides whether an output folder already has the search of some files, so that they are not searched twice.

#include "app/output/job.hpp"
#include "io/logs/file_content.hpp"
#include "io/logs/output_folder.hpp"
#include "library/inputs.hpp"

namespace beamsift::app {

// The job was stopped while its files were being read to identify them. Its search had not begun.
struct StoppedEarly : std::exception {};

// Knows files by what they hold, whatever their names and times, and finds them in the output folder's log.
// That takes reading a file whole, unless it has not changed since it was last read. The records of release
// 0.1 do not say what their files held, so several methods recognise those by other means. Any thread may use
// it. The folder and the pool must outlive it.
class Recogniser {
 public:
  Recogniser(io::OutputFolder& output, ThreadPool& pool) : output_(output), pool_(pool) {}

  ThreadPool& pool() const { return pool_; }

  // Sets the observation's `content`, `stamps` and `recordings`. Throws StoppedEarly if the job is stopped.
  void read_content(const Inputs& inputs, io::Observation& observation, const Job& job);

  // Returns the id under which release 0.1 logged these files, if they still have the same names, sizes and
  // times. It reads no file.
  std::optional<std::string> id_by_status(const Inputs& inputs, const io::Observation& observation) const;
  // Returns the id that the log has for the same content and settings, or else a new id. `growing` says that
  // more files will follow. read_content() must come first.
  std::string id_by_content(const Inputs& inputs, const io::Observation& observation, bool growing = false);

  // Returns the record of an observation that searched the input with that index, with the same settings, and
  // was not interrupted. That observation may have had other files before or after the input and, if
  // `among_beams`, other beams beside it.
  std::optional<io::Json> record_with(const io::Observation& observation, Index input,
                                      bool among_beams) const;

  // Returns the records of release 0.1 that have the observation's header and settings.
  std::vector<io::Json> lookalikes(const io::Observation& observation) const;
  // Whether each of one beam's files has a lookalike of its own. Release 0.1 searched such files one by one,
  // unless it was asked to join them.
  bool were_searched_apart(const Inputs& inputs, const SearchSettings& settings) const;
  // Returns the id of a lookalike whose logged candidates are the same as `found`, which shows that its data
  // were the same too.
  std::optional<std::string> id_by_candidates(const io::Observation& observation,
                                              const std::vector<Candidate>& found);

  // Notes the present paths of that record's files, if they have moved or the record does not say what they
  // hold.
  void note_places(const io::Observation& observation, const io::Json& record);
  // Lets is_done() know that the log has the observation's files, as part of the observation with that `id`.
  void note_done(const io::Observation& observation, const std::string& id);
  // Whether note_done() has had the file with these settings, and the file has not changed since. It does not
  // open the file.
  bool is_done(const std::filesystem::path& file, const SearchSettings& settings) const;

 private:
  io::OutputFolder& output_;
  ThreadPool& pool_;
};

}  // namespace beamsift::app
