#pragma once

#include <memory>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

class OutputFolder;

// Tells which candidates are one signal, found by several searches of the same data.
//
// The log keeps them all, since each search's list must be whole. Whatever lists, counts or alerts asks here
// which one stands for the signal. That depends on its filter: if the first search found the signal too weak
// to pass, the second search's candidate must.
//
// It holds the candidates of a few observations, and only of those whose data were searched more than once.
// Safe from any thread.
class Repeats {
 public:
  // The same signal in another search.
  struct Twin {
    Candidate candidate;
    bool earlier = false;  // in the log
    bool shifted = false;  // that search was told another start time
  };
  enum class Prefer { first, last };

  // For a reader, and for the folder's writer.
  explicit Repeats(std::filesystem::path directory);
  explicit Repeats(const OutputFolder& output);
  ~Repeats();

  // In the order of the log, which must have `line`.
  std::vector<Twin> twins_of(const Candidate& candidate);

  // Whether it passes the filter and stands for its signal among those that do. A `candidate` goes before an
  // `rfi`, so that a veto that is lifted is news; otherwise the order of the log decides.
  static bool stands_for_signal(const Candidate& candidate, const std::vector<Twin>& twins,
                                const CandidateFilter& filter, Prefer prefer = Prefer::first);
  bool shows(const Candidate& candidate, const CandidateFilter& filter = {}, Prefer prefer = Prefer::first) {
    return filter.passes(candidate) && stands_for_signal(candidate, twins_of(candidate), filter, prefer);
  }

 private:
  class Searches;

  std::unique_ptr<Searches> searches_;
};

}  // namespace beamsift::io
