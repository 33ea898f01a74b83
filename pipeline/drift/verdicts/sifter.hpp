#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/drift/verdicts/coincidence.hpp"

namespace beamsift {

// Turns the events of all tiles into one line per signal and window, with a verdict.
class Sifter {
 public:
  explicit Sifter(const DriftPlan& plan) : plan_(plan) {}

  // Safe from any thread.
  void add(Index window, Index first_spectrum, const Tile& tile, std::span<const DriftEvent> events);

  // The lines of every window before `end` that has not been given out, in order of window and then
  // falling S/N. Those windows must get no more events.
  std::vector<Candidate> finish_before(Index end);

 private:
  struct Signal {
    Candidate line;
    Hit hit;
    Index first_spectrum;
    Index first_channel;  // of its tile
    bool at_seam;
    bool has_namesake = false;  // in its tile
  };
  // A signal that a later window may continue.
  struct Thread {
    Track track;
    Index window;
    Index first_spectrum;
    std::string name;
  };

  std::vector<Signal*> merge_seams(std::vector<std::vector<Signal>>& tiles) const;
  std::string continue_thread(Index window, const Signal& signal);
  Candidate describe(Index window, Index first_spectrum, const DriftEvent& event) const;

  const DriftPlan& plan_;
  std::mutex mutex_;
  std::map<Index, std::vector<std::vector<Signal>>> windows_;  // each tile's
  std::multimap<double, Thread> threads_;                      // by middle
};

}  // namespace beamsift
