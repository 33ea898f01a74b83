#pragma once

// Groups files into observations, and opens them as the sources of search().

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/recording.hpp"
#include "io/logs/file_content.hpp"
#include "io/logs/observation.hpp"

namespace beamsift {

class HostChanneliser;

using Paths = std::vector<std::filesystem::path>;

// How several files are related. They are `separate` observations; or the `beams` of one; or the
// `consecutive` parts of one, in time or in frequency. `declared_beams` are beams that the daemon has joined
// because their headers declare them, and they take their numbers from those headers.
enum class Grouping {
  separate,
  beams,
  declared_beams,  // in the order that their headers give
  consecutive
};

// Raises the process's limit on open files to its hard limit. Each beam may be a connection or a file, and
// the usual soft limit is only 1,024.
void allow_many_files();
// The most files that are joined into one observation without being asked: half of the limit on open files,
// since all the files of an observation are open at once.
Index most_joined_files();

// Divides the files into observations: one each if they are `separate`, or else all in one.
std::vector<Paths> observations_in(const Paths& files, Grouping grouping);
// Divides the files into observations by their headers: files that continue each other are one observation.
// So are the GUPPI RAW files of one stem.
std::vector<Paths> continuing_runs(Paths files, const SampleSettings& settings);

// The open files of one observation. A file that cannot be opened leaves its beam or its time empty.
//
// If any file is GUPPI RAW, they are all one recording of voltages, whatever their grouping. Its recipe is
// then added as the last of paths(), and the sources are the beams that are formed from it.
class Inputs {
 public:
  // Opens the files. With Grouping::beams each file is a beam, and they are sorted by their beam numbers.
  // Otherwise they are the parts of one beam, and may be given in any order.
  Inputs(const Paths& paths, const SampleSettings& settings, Grouping grouping = Grouping::beams);
  // Opens files that are already in order, as [time][beam], with `beams` files for each stretch of time.
  Inputs(const Paths& paths, const SampleSettings& settings, Index beams, Grouping grouping);
  // Takes the beams of an observation that is in memory. They are named as kArrayScheme says.
  explicit Inputs(std::vector<std::shared_ptr<Source>> beams);

  bool in_memory() const { return in_memory_; }
  // The files, in order of time and then of beam.
  const Paths& paths() const { return paths_; }
  // The same files, in the order in which the caller gave them.
  const Paths& given() const { return given_; }
  Grouping grouping() const { return grouping_; }
  // A name for messages, such as "a.fil and 3 more".
  std::string name() const;

  // The source of each beam, with its files joined; null if the beam has no data.
  std::vector<Source*> sources() const;
  const std::vector<std::shared_ptr<Source>>& shared_sources() const { return sources_; }
  std::vector<std::optional<Header>> headers() const;
  // The source of paths()[place] alone, before any joining; null if it could not be opened, or is no
  // filterbank.
  Source* file(Index place) const { return files_.at(place).get(); }
  bool opened(Index place) const { return opened_.at(place); }
  // What forms the beams, if they come from voltages; otherwise null.
  const HostChanneliser* voltages() const { return voltages_.get(); }
  // The stamp (name, size and times) of each of paths(), taken before the file was opened.
  const std::vector<io::FileStamp>& stamps() const { return stamps_; }

  // A message for each file that could not be opened or joined, with its name and the cause.
  const std::vector<std::string>& errors() const { return errors_; }
  // Whether one of those errors was a lack of file descriptors or of memory, so that another try may succeed.
  bool lacked_resources() const { return lacked_resources_; }
  bool empty() const { return std::count(sources_.begin(), sources_.end(), nullptr) == std::ssize(sources_); }

  // The header of the first beam that has data, with the spectra of the longest beam. Throws InputError if
  // the beams disagree.
  Header joint_header() const;
  // Describes the observation for the logs. The result has no id yet.
  io::Observation observation(const SearchSettings& settings) const;

 private:
  void open_filterbanks(const SampleSettings& settings, Index beams);
  void open_raw(const SampleSettings& settings);

  Paths given_;
  Paths paths_;
  Grouping grouping_;
  std::vector<io::FileStamp> stamps_;
  std::vector<std::shared_ptr<Source>> files_;
  std::vector<bool> opened_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::shared_ptr<const HostChanneliser> voltages_;
  std::vector<std::string> errors_;
  bool lacked_resources_ = false;
  bool in_memory_ = false;
};

}  // namespace beamsift
