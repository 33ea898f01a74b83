#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/drift/verdicts/coincidence.hpp"

namespace beamsift {

// Turns the events of all tiles into one candidate per signal and window, with a verdict.
class DriftSifter {
 public:
  explicit DriftSifter(const DriftPlan& plan) : plan_(plan) {}

  // Safe from any thread.
  void add(Index window, Index first_spectrum, const Tile& tile, std::span<const DriftEvent> events);

  // The candidates of every window before `end` that has not been given out, in order of window and then
  // falling S/N. Those windows must get no more events.
  std::vector<Candidate> finish_before(Index end);

 private:
  struct Signal {
    Candidate candidate;
    Hit hit;
    Index first_spectrum;
    Index first_channel;  // of its tile
    bool at_seam;
    bool has_namesake = false;  // in its tile
  };
  // A signal that a later window may continue.
  struct Chain {
    Track track;
    Index window;
    Index first_spectrum;
    std::string name;
  };

  std::vector<Signal*> merge_seams(std::vector<std::vector<Signal>>& tiles) const;
  std::string continue_chain(Index window, const Signal& signal);
  Candidate describe(Index window, Index first_spectrum, const DriftEvent& event) const;

  const DriftPlan& plan_;
  std::mutex mutex_;
  std::map<Index, std::vector<std::vector<Signal>>> windows_;  // each tile's
  ByMiddle<Chain> chains_;                                     // by middle
};

}  // namespace beamsift
