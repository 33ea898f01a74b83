#pragma once

#include <optional>
#include <vector>

#include "pipeline/beams/verdict.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/pulse/fit/tracker.hpp"

namespace beamsift {

// One pulse, however many beams saw it.
struct Burst {
  Pulse strongest;
  std::vector<Sighting> sightings;  // one for each searched beam
};

// Gathers the pulses of all beams into bursts.
class PulseSifter {
 public:
  explicit PulseSifter(const PulsePlan& plan) : plan_(plan) {}

  // Takes one chunk's news from every beam. Returns, in order of time, the bursts that no other beam is
  // still waiting on.
  std::vector<Burst> add(ChunkPulses news);

 private:
  struct Held {
    Burst burst;
    std::vector<Pulse> fits;
    Index chunks = 0;
  };

  // How alike the pulse is to the burst; 0 if it cannot be the same one in another beam.
  double likeness(const Burst& burst, const Pulse& pulse) const;
  void place(const Pulse& pulse);

  const PulsePlan& plan_;
  std::vector<Held> open_;
  std::vector<Held> given_;  // lately, so that a beam that is late with its fit adds no second candidate
};

// Sums the bursts' tracks in those of the engine's beams that have no fit of them. Its beams count from
// `first_beam`, and no other beam's sighting is touched. The tracker has erased each beam's own pulses, so
// one that only crosses a track adds nothing to it.
void sight_bursts(PulseEngine& engine, const PulseTracker& tracker, Index first_beam,
                  std::span<Burst> bursts);

// The candidate of a burst that has been sighted, with its verdict; none if it only repeats another's.
std::optional<Candidate> burst_candidate(const PulsePlan& plan, const Burst& burst);

}  // namespace beamsift
