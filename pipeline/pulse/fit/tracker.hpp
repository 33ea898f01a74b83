#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/pulse/engine.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// The data that a width needs before its noise can be measured.
constexpr double kWarmUpWidths = 32;

// Turns the seeds of an engine's beams into one pulse per burst, across chunks.
//
// A burst gives seeds in many bands, widths and DMs, and every track that crosses a bright one is a ghost
// of it, for up to a delay before and after. So a seed waits until its whole track has arrived, and for as
// long as a stronger one could explain it. The strongest is fitted and erased from the history; the rest
// are measured without it, and only other bursts survive.
class PulseTracker {
 public:
  explicit PulseTracker(PulseEngine& engine)
      : engine_(engine), plan_(engine.plan()), beams_(engine.beams()) {}

  // Takes the cells that PulseEngine::search() has just returned, and fits the seeds that are ready. If
  // `last` is set, it fits them all.
  ChunkPulses advance(const std::vector<Survivor>& cells, bool last);

  // If the beam's erased pulses took much of the track with them: the S/N that they would have given it.
  std::optional<double> erased_snr(Index beam, const PulseTrack& track) const;

 private:
  struct Seed {
    Pulse pulse;
    bool screened = false;  // since the last erasure on its track
    int refits = 0;
  };
  struct Beam {
    std::vector<Seed> seeds;
    std::vector<Pulse> erased;  // those that a seed may still touch
    Index fits_left = 0;        // in this chunk
  };

  Index admit(const std::vector<Survivor>& cells);
  double ready_time(const Pulse& pulse) const;
  bool explains(const Pulse& strong, const Pulse& weak) const;
  std::vector<Seed> choose_seeds(Beam& beam, std::vector<Pulse>& waiting);
  void settle(std::span<const Seed> chosen, std::span<const Pulse> fits, std::vector<Pulse>& found);
  bool screen();

  PulseEngine& engine_;
  const PulsePlan& plan_;
  std::vector<Beam> beams_;
  double now_ = 0;
};

}  // namespace beamsift
