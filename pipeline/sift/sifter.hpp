#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipeline/data/candidate.hpp"
#include "pipeline/drift/plan.hpp"
#include "pipeline/drift/track.hpp"

namespace beamsift {

// Turns the hits of all tiles and beams into one line per signal and window, with a verdict.
class Sifter {
 public:
  explicit Sifter(const DriftPlan& plan) : plan_(plan) {}

  void add(Index window, Index first_spectrum, Index tile, Index beam, const std::vector<Hit>& hits);

  // The lines of every window before `end` that has not been given out, in order of window and then
  // falling S/N. Those windows must get no more hits.
  std::vector<Candidate> finish_before(Index end);

 private:
  struct Sighting {
    Hit hit;
    Index first_spectrum;
    Index tile;
    Index beam;
  };
  struct Signal {
    Sighting strongest;
    std::vector<BeamSnr> beams;
  };
  // A signal that a later window may continue.
  struct Thread {
    Track track;
    Index window;
    Index first_spectrum;
    std::string name;
  };

  std::vector<Signal> merge(std::vector<Sighting> sightings) const;
  std::string continue_thread(Index window, const Sighting& sighting, const std::string& name);
  Candidate describe(Index window, Signal signal) const;

  const DriftPlan& plan_;
  std::map<Index, std::vector<Sighting>> windows_;
  std::multimap<double, Thread> threads_;  // by middle
};

}  // namespace beamsift
