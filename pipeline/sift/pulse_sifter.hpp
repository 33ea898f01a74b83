#pragma once

#include <vector>

#include "pipeline/data/candidate.hpp"
#include "pipeline/pulse/plan.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Turns the pulses of all beams into one line per burst, with a verdict.
class PulseSifter {
 public:
  explicit PulseSifter(const PulsePlan& plan) : plan_(plan) {}

  // Takes one span's news from every beam. Returns, in order of time, the bursts that no other beam is
  // still waiting on.
  std::vector<Candidate> add(SpanPulses news);

 private:
  struct Burst {
    Pulse strongest;
    std::vector<BeamSnr> beams;
    Index spans_held = 0;
  };

  // How alike the pulse is to the burst; 0 if it cannot be the same one in another beam.
  double likeness(const Burst& burst, const Pulse& pulse) const;
  Candidate describe(Burst burst) const;

  const PulsePlan& plan_;
  std::vector<Burst> open_;
};

}  // namespace beamsift
