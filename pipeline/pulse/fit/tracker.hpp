#pragma once

// Decides when each seed is fitted, so that a burst gives one pulse however many seeds it has.
//
// A burst gives seeds in many sub-bands, widths and DMs. Every track that crosses a bright burst gives a
// false seed too, a ghost, for up to one dispersion delay before and after it. So a seed waits until its
// whole track has arrived, and for as long as a stronger seed could explain it. The strongest seed is fitted,
// and its pulse is erased from the history. The rest are then measured without that pulse, and only other
// bursts survive.
//
// Red noise gives long chains of seeds, each of which could explain the next, and which all fail. To fit them
// one by one would take a round for each. So where all of a beam's fits have failed, the next round bets that
// its strongest seeds will fail too, and fits the seeds that they explain along with them.

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/pulse/first_pass/seeds.hpp"
#include "pipeline/pulse/fit/trials.hpp"
#include "pipeline/pulse/fit/waiting.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// Keeps the seeds of an engine's beams from chunk to chunk. The engine must outlive the tracker, and one
// thread at a time may use the two.
class PulseTracker {
 public:
  explicit PulseTracker(PulseEngine& engine);

  // Counts the impulses that cleaning removed from a beam as that beam's interference.
  void remember(Index beam, std::span<const Blip> impulses) {
    for (const Blip& impulse : impulses) recent_[beam].add(impulse);
  }

  // Takes the seeds of the chunk that the engine has just revealed, and fits the seeds that are ready. If
  // `last` is set, it fits them all. It shows `before_erasing` whatever it is about to erase from the
  // history.
  using BeforeErasing = std::function<void(std::span<const Erasure>)>;
  ChunkPulses advance(const BeamSeeds& fresh, bool last, const BeforeErasing& before_erasing);

  // The pulses that have been erased from a beam, for as long as a seed or another beam's burst may touch
  // them.
  const std::vector<Pulse>& erased(Index beam) const { return beams_[beam].erased; }

 private:
  struct Seed {
    Pulse pulse;
    bool screened = false;  // whether screen_seeds() has measured it since the last erasure on its track
    int refits = 0;
    double put_off_at = -1;  // when its fit last had to wait for more data
    bool early = false;      // it was chosen on a bet, before a seed that explains it had failed
    // What the last choice of seeds found, which spares the next most of its comparisons. A new S/N voids the
    // first two.
    bool stood_alone = false;
    bool was_compared = false;  // it stood alone, and every weaker seed was compared with it
    double explained_by = 0;    // the S/N of the seed that explained it
  };
  struct Beam {
    std::vector<Seed> seeds;
    std::vector<Pulse> erased;
    Index fits_left = 0;   // in this chunk
    Index bets = 0;        // the seeds that the next round may expect to fail
    Index seeds_left = 0;  // that may still be admitted; what a chunk does not use is saved up
    // The strong seeds that stand alone and cannot be fitted yet, as of the last choice of seeds. If nothing
    // has changed since then, another choice would find the same.
    std::vector<Pulse> waiting;
    bool changed = false;
  };

  Index admit(const BeamSeeds& fresh);
  void end_long_waits();
  bool is_outshone_later(const Beam& beam, const Pulse& fit) const;
  bool is_explained(Seed& seed, std::span<const Seed* const> stronger) const;
  std::vector<Seed> choose_seeds(Beam& beam);
  void accept(const Seed& origin, const PulseFit& fit, std::vector<Pulse>& found);
  std::vector<Erasure> settle(std::span<const Seed> chosen, std::span<const PulseFit> fits,
                              std::vector<Pulse>& found);
  bool screen();
  void forget_erased();

  PulseEngine& engine_;
  const PulsePlan& plan_;
  std::vector<Beam> beams_;
  std::vector<Recurrence> recent_;  // [beam]
  double now_ = 0;                  // the spectra searched so far, or infinity at the end
};

}  // namespace beamsift
