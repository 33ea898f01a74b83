#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/data/candidate.hpp"
#include "pipeline/drift/coincidence.hpp"

namespace beamsift {

// Turns the events of all tiles into one line per signal and window, with a verdict.
class Sifter {
 public:
  explicit Sifter(const DriftPlan& plan) : plan_(plan) {}

  void add(Index window, Index first_spectrum, Index tile, std::vector<DriftEvent> events);

  // The lines of every window before `end` that has not been given out, in order of window and then
  // falling S/N. Those windows must get no more events.
  std::vector<Candidate> finish_before(Index end);

 private:
  struct Signal : DriftEvent {
    Index first_spectrum;
    Index tile;
  };
  // A signal that a later window may continue.
  struct Thread {
    Track track;
    Index window;
    Index first_spectrum;
    std::string name;
  };

  std::vector<Signal> merge_seams(std::vector<Signal> all) const;
  std::string continue_thread(Index window, const Signal& signal, const std::string& name);
  Candidate describe(Index window, const Signal& signal) const;

  const DriftPlan& plan_;
  std::map<Index, std::vector<Signal>> windows_;
  std::multimap<double, Thread> threads_;  // by middle
};

}  // namespace beamsift
