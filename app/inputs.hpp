#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/commands.hpp"
#include "pipeline/data/source.hpp"

namespace beamsift::app {

// The files of each observation.
std::vector<Paths> observations_in(const Paths& files, Grouping grouping);

// The files of one observation: one per beam, or consecutive parts of one beam. A file that cannot be
// opened leaves its beam or its time empty.
class Inputs {
 public:
  Inputs(Paths paths, const SampleSettings& settings, Grouping grouping = Grouping::beams);

  const Paths& paths() const { return paths_; }
  Grouping grouping() const { return grouping_; }
  // The first file, and how many more.
  std::string name() const;
  std::vector<Source*> sources() const;
  const std::vector<std::shared_ptr<Source>>& shared_sources() const { return sources_; }
  std::vector<std::optional<Header>> headers() const;
  // One for each file that could not be opened or joined, with its name and the cause.
  const std::vector<std::string>& errors() const { return errors_; }
  bool empty() const { return std::count(sources_.begin(), sources_.end(), nullptr) == std::ssize(sources_); }

  // The first beam's, as long as the longest. Throws InputError if the beams disagree.
  Header joint_header() const;

 private:
  void join();
  void sort_beams();

  Paths paths_;
  Grouping grouping_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<std::string> errors_;
};

}  // namespace beamsift::app
