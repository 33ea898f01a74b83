#pragma once

#include <optional>
#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/pulse/verdicts/coincidence.hpp"

namespace beamsift {

// Gathers the pulses of all beams into bursts.
class PulseSifter {
 public:
  explicit PulseSifter(const PulsePlan& plan) : plan_(plan) {}

  // Takes one span's news from every beam. Returns, in order of time, the bursts that no other beam is
  // still waiting on.
  std::vector<Burst> add(SpanPulses news);

 private:
  struct Held {
    Burst burst;
    std::vector<Pulse> fits;
    Index spans = 0;
  };

  // How alike the pulse is to the burst; 0 if it cannot be the same one in another beam.
  double likeness(const Burst& burst, const Pulse& pulse) const;
  void place(const Pulse& pulse);

  const PulsePlan& plan_;
  std::vector<Held> open_;
  std::vector<Held> given_;  // lately, so that a beam that is late with its fit adds no second line
};

// The line of a burst that has been sighted, with its verdict; none if it only repeats another's.
std::optional<Candidate> burst_line(const PulsePlan& plan, const Burst& burst);

}  // namespace beamsift
