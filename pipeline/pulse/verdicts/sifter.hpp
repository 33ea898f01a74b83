#pragma once

// From fitted pulses to candidates. The sifter joins the pulses that several beams fitted on one track into a
// burst. sight_bursts() then measures that track in the other beams, and burst_candidate() gives the verdict.
// docs/pulse-search.md and docs/beams.md have the rules.

#include <optional>
#include <vector>

#include "pipeline/beams/verdict.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/pulse/fit/taken.hpp"
#include "pipeline/pulse/fit/tracker.hpp"

namespace beamsift {

// One signal, however many beams saw it.
struct Burst {
  Pulse strongest;                  // the fit that gives the candidate its values
  std::vector<Sighting> sightings;  // [searched beam]: what that beam holds along the track
};

// Gathers the pulses of all beams into bursts. One thread at a time may use it. The plan must outlive it.
class PulseSifter {
 public:
  explicit PulseSifter(const PulsePlan& plan) : plan_(plan) {}

  // Takes the pulses of the next chunk, from all beams together. Returns the bursts that are complete, in
  // order of time. A burst is held back while another beam has a seed on its track that is still to be
  // fitted and may prove the stronger, for at most the longest dispersion delay and two chunks. Only the
  // beams that fitted a burst have their sightings yet.
  std::vector<Burst> add(ChunkPulses news);

 private:
  struct Held {
    Burst burst;
    std::vector<Pulse> fits;
    Index chunks = 0;  // how long it has been in its list
  };

  // How closely the pulse follows the burst's track, up to 1. It is 0 if the pulse cannot be that burst in
  // another beam.
  double likeness(const Burst& burst, const Pulse& pulse) const;
  // Adds the pulse to the open burst that it is most like, or starts a burst, or drops it as a repeat.
  void place(const Pulse& pulse);

  const PulsePlan& plan_;
  std::vector<Held> open_;   // not yet returned
  std::vector<Held> given_;  // returned lately, and kept so that a beam's late fit gives no second candidate
};

// Fills in the bursts' sightings for those of the engine's beams that have no fit of them, by summing each
// burst's track there. The engine's beam 0 is the bursts' `first_beam`. No other sighting is touched, so
// threads with different beams may work on the same bursts at once. The tracker has erased each beam's own
// pulses, so a pulse that only crosses a track adds nothing to its sum. `taken` has what is missing from each
// beam.
void sight_bursts(PulseEngine& engine, std::span<const TakenSignals> taken, Index first_beam,
                  std::span<Burst> bursts);

// The candidate of a burst whose sightings are complete, with its verdict. Returns nothing if the burst was
// found only in the mean of the beams, and some beam already has a candidate for the same signal.
std::optional<Candidate> burst_candidate(const PulsePlan& plan, const Burst& burst);

}  // namespace beamsift
