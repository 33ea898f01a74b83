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

using Paths = std::vector<std::filesystem::path>;

// What several files are to each other.
enum class Grouping {
  separate,
  beams,
  declared_beams,  // in the order that their headers give
  consecutive
};

// Each beam may be a connection or a file, and the usual soft limit is 1,024.
void allow_many_files();
// The most files that may be joined unasked, since all of an observation's are open at once.
Index most_joined_files();

// Divides the files into observations: one each if they are `separate`, or else all in one.
std::vector<Paths> observations_in(const Paths& files, Grouping grouping);
// Divides them by their headers: files that continue each other are one observation.
std::vector<Paths> continuing_runs(Paths files, const SampleSettings& settings);

// The open files of one observation. A file that cannot be opened leaves its beam or its time empty.
class Inputs {
 public:
  // Beams are put in their order, and the parts of one beam in theirs.
  Inputs(const Paths& paths, const SampleSettings& settings, Grouping grouping = Grouping::beams);
  // For files that are in order already: of time, and then of so many beams.
  Inputs(const Paths& paths, const SampleSettings& settings, Index beams, Grouping grouping);

  const Paths& paths() const { return paths_; }
  // In the order in which the caller gave them.
  const Paths& given() const { return given_; }
  Grouping grouping() const { return grouping_; }
  // The first file, and how many more.
  std::string name() const;

  // One for each beam; null if it has no data.
  std::vector<Source*> sources() const;
  const std::vector<std::shared_ptr<Source>>& shared_sources() const { return sources_; }
  std::vector<std::optional<Header>> headers() const;
  // One of paths() as it is stored; null if it could not be opened.
  Source* file(Index place) const { return files_.at(place).get(); }
  // For each of paths(), from before it was opened.
  const std::vector<io::FileStamp>& stamps() const { return stamps_; }

  // One for each file that could not be opened or joined, with its name and the cause.
  const std::vector<std::string>& errors() const { return errors_; }
  // Whether one of those says nothing about the file, so that another try may succeed.
  bool lacked_resources() const { return lacked_resources_; }
  bool empty() const { return std::count(sources_.begin(), sources_.end(), nullptr) == std::ssize(sources_); }

  // The first beam's, as long as the longest. Throws InputError if the beams disagree.
  Header joint_header() const;
  // Without an id.
  io::Observation observation(const SearchSettings& settings) const;

 private:
  Paths given_;
  Paths paths_;
  Grouping grouping_;
  std::vector<io::FileStamp> stamps_;
  std::vector<std::shared_ptr<Source>> files_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<std::string> errors_;
  bool lacked_resources_ = false;
};

}  // namespace beamsift
