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

  // A logged candidate with its twins, which are in the order of the log.
  struct Signal {
    // Whether the candidate passes the filter, and stands for its signal among the twins that pass too. A
    // `candidate` goes before an `rfi`, so that a veto that is lifted is news. Otherwise the order of the log
    // decides.
    bool is_shown(const CandidateFilter& filter = {}, Prefer prefer = Prefer::first) const;

    const Candidate& candidate;  // the caller's, which must outlive this
    std::vector<Twin> twins;
  };

  // The folder's writer passes its `output`, so that its own index answers. A reader passes null.
  explicit Repeats(std::filesystem::path directory, const OutputFolder* output = nullptr);
  ~Repeats();

  // Finds the twins of a candidate, which must already be in the log.
  Signal signal_of(const Candidate& candidate);
  // Signal::is_shown(), which seeks no twins for a candidate that the filter rejects.
  bool shows(const Candidate& candidate, const CandidateFilter& filter = {}, Prefer prefer = Prefer::first) {
    return filter.passes(candidate) && signal_of(candidate).is_shown(filter, prefer);
  }

 private:
  class Searches;

  std::unique_ptr<Searches> searches_;
};

}  // namespace beamsift::io
