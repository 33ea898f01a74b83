#pragma once

// Measures the bursts that all searching threads have posted, in the beams of one of them.
//
// A chunk's bursts are known only when the slowest thread has posted it. In interference that is a different
// thread each time, and waiting for it would take longer than the fits. So a thread goes on with later
// chunks, and looks back when the bursts have come. It then sees its beams just as that chunk left them, so
// the result does not depend on how far it had gone.

#include <deque>
#include <memory>

#include "pipeline/pulse/burst_board.hpp"

namespace beamsift {

class Sighter {
 public:
  // The engine's beam 0 is the board's `first_beam`. The engine and the board must outlive the sighter.
  Sighter(PulseEngine& engine, Index first_beam, BurstBoard& board)
      : engine_(engine), first_beam_(first_beam), board_(board), taken_(engine.beams()) {}

  // Notes how the next chunk has left the beams. `cleaned` is null past the end of the data.
  void add_chunk(std::shared_ptr<const CleanChunk> cleaned, const PulseTracker& tracker);
  // Measures the bursts of each added chunk that all threads have posted. It waits for more of them, until at
  // most `left` chunks are left. Adds the time that it took, without those waits, to `times`.
  void catch_up(Index left, StageTimes& times);

 private:
  struct Added {
    std::shared_ptr<const CleanChunk> cleaned;
    std::vector<std::vector<Pulse>> erased;  // [beam]
  };

  void sight(std::span<Burst> bursts, Added chunk);

  PulseEngine& engine_;
  Index first_beam_;
  BurstBoard& board_;
  std::vector<TakenSignals> taken_;  // [beam], as of the last chunk that was sighted
  std::deque<Added> waiting_;
  Index sighted_ = 0;  // chunks
};

}  // namespace beamsift
