#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/commands.hpp"
#include "pipeline/data/source.hpp"
#include "pipeline/graph/plan.hpp"

namespace beamsift::app {

// The files of one observation: one per beam, or consecutive parts of one beam. A file that cannot be
// opened leaves its beam or its time empty.
class Inputs {
 public:
  Inputs(Paths paths, const SampleSettings& settings, Grouping grouping = Grouping::beams);

  // The first file, and how many more.
  std::string name() const;
  std::vector<Source*> sources() const;
  std::vector<std::optional<Header>> headers() const;
  // One for each file that could not be opened or joined, with its name and the cause.
  const std::vector<std::string>& errors() const { return errors_; }
  bool empty() const { return std::count(sources_.begin(), sources_.end(), nullptr) == std::ssize(sources_); }

  // Throws InputError if the beams disagree, or the data cannot be searched.
  Plan plan(const SearchSettings& settings) const;

 private:
  void join();

  Paths paths_;
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<std::string> errors_;
};

}  // namespace beamsift::app
