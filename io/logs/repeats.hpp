#pragma once

// Recognises a signal that several searches of the same data have found, so that it is listed and alerted
// once.

#include <memory>

#include "io/logs/candidate_filter.hpp"
#include "io/logs/records.hpp"

namespace beamsift::io {

class OutputFolder;

// Tells which logged candidates are one signal. Such candidates are called twins.
//
// The log keeps all the twins, since each search's list must be whole. Whatever lists, counts or alerts asks
// here which twin stands for the signal. The answer depends on the asker's filter: if the first search found
// the signal too weak to pass, the second search's candidate must stand for it.
//
// It holds the candidates of a few observations in memory, and only of those whose data were searched more
// than once. Any thread may use it.
class Repeats {
 public:
  // The same signal in another search.
  struct Twin {
    Candidate candidate;
    bool earlier = false;  // the twin comes first in the log
    bool shifted = false;  // the twin's search was told another start time
  };
  // Which twin in the log's order stands for the signal.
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
  // Returns Signal::is_shown(), but seeks no twins for a candidate that the filter rejects.
  bool shows(const Candidate& candidate, const CandidateFilter& filter = {}, Prefer prefer = Prefer::first) {
    return filter.passes(candidate) && signal_of(candidate).is_shown(filter, prefer);
  }

 private:
  class Searches;

  std::unique_ptr<Searches> searches_;
};

}  // namespace beamsift::io
