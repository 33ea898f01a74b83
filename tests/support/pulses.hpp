#pragma once

// Helpers for tests of the pulse search.

#include "pipeline/pulse/cleaning/impulse_remover.hpp"
#include "pipeline/pulse/engine.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {

// Float samples from 856 to 1712 MHz, a millisecond each, so DM 1000 has a dispersion delay of 4.2 s.
Header pulse_header(double duration_s, Index channels = 256);

inline Frame pulse_frame(const PulseScene& scene) { return Frame(PulseSource(scene)); }

// Adds `sigmas` deviations of the noise to each sample of a region of a pulse_frame.
void raise(Frame& frame, Region region, double sigmas);

// How search_pulses() searches.
struct PulseSearch {
  PulseSettings pulse{.dm_max = 1000};
  std::vector<Mask> masks{};
  BeamSettings beams{};
  BufferSettings buffer{};
  Backend* on = &backend();
  std::optional<Index> scratch_bytes{};
};

// Through the whole production graph.
Found search_pulses(const std::vector<Source*>& beams, const PulseSearch& how = {});
inline Found search_pulses(Frame frame, const PulseSearch& how = {}) { return search_pulses({&frame}, how); }
Found search_pulses(const PulseScene& scene, const PulseSearch& how = {});

// The one candidate on the pulse's track; fails the test unless there is exactly one.
Candidate candidate_of(const Found& found, const Header& header, const DispersedPulse& pulse);

inline Index candidates_in(const Found& found) {
  return std::ranges::count(found.candidates, Verdict::candidate, &Candidate::verdict);
}

// Both halves of cleaning, on one queue.
struct WholeCleaner {
  WholeCleaner(const PulsePlan& plan, const PulseCleaner::Workspace& work, DeviceQueue& queue);

  void clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings) {
    cleaner.clean(inputs, chunk, findings, [this](const AlarmedGroup& group) { remover.collect(group); });
    remover.remove(chunk, findings);
  }

  Crew crew{1};
  PulseCleaner cleaner;
  ImpulseRemover remover;
};

// An engine that a test feeds a chunk at a time.
struct FedEngine {
  FedEngine(const Frame& frame, const PulseSettings& settings, Leeway leeway = {});

  // Cleans the next chunk, if the frame has one, and searches it.
  std::vector<Survivor> step();
  // The last chunk that was cleaned, as [channel][time].
  std::vector<std::int16_t> cleaned() {
    return store_.queue->read(chunk_.samples, plan.header.channels * plan.chunk);
  }
  // What the history holds of some channels, dedispersed. `delay` is in the level's samples.
  std::vector<SeriesSample> series(int level, Range channels, Range times, double delay = 0);

  PulsePlan plan;
  Bench bench;
  Crew crew{1};
  PulseEngine engine;

 private:
  Bench store_;
  WholeCleaner cleaner_;
  CleanChunk chunk_;
  SpectrumRun spectra_;
};

}  // namespace beamsift::test
