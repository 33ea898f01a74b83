#pragma once

// Runs the cleaning of the pulse search on the calibrating device queue, and starts the search for impulses.
// cleaning.hpp describes the steps, and ImpulseRemover takes the last.

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/graph/block.hpp"
#include "pipeline/graph/slots.hpp"
#include "pipeline/pulse/kernels.hpp"
#include "pipeline/pulse/recurrence.hpp"
#include "pipeline/samples/stack.hpp"

namespace beamsift {

// One beam's raw samples of one chunk.
struct ChunkInput {
  Index beam;
  Index first;                    // the chunk's first spectrum, counted as Block::spectra is
  SpectrumRun spectra;            // the last chunk may be short
  std::vector<Region> missing{};  // known gaps, in spectra from the chunk's start
};

// One cleaned chunk of all searched beams. It does not own its samples, which are in the back end's memory.
struct CleanChunk {
  std::int16_t* samples = nullptr;  // [beam][channel][time], by rising frequency
  Index spectra = 0;                // fewer than a chunk at the end of the data, where the rest are absent
  std::vector<int> live;            // [beam][eighth]: how many of its channels are in use
  std::vector<std::vector<Blip>> impulses;  // [beam]: those that were removed
  Index first = 0;                          // as in ChunkInput
  std::vector<CommonMode> subtracted;       // [beam]

  // The layout of `samples`, as the canceller takes it.
  static Stack shape(const PulsePlan& plan, std::int16_t* samples = nullptr);
  // A view of some of the beams, as the kernels take it.
  ChunkSamples of_beams(const PulsePlan& plan, Range beams) const;
};

// Some beams of a chunk, of which at least one has raised an alarm. The search for their impulses has been
// started on `queue`. The cleaner does not use that queue or the search's arrays again until every copy of
// this is gone.
struct AlarmedGroup {
  ImpulseSearch search;
  DeviceQueue& queue;
  Index first_beam;
  Slots::Lease lease;
};

// Scales and cleans all the beams of an observation. It follows each channel's baseline, so it must get the
// chunks in order, from one thread at a time.
class PulseCleaner {
 public:
  // The cleaner's arrays, which it takes from the arena of the queue's memory.
  struct Workspace {
    static constexpr Index kBoxBatch = 8192;

    // Room for one group of beams.
    struct Scratch {
      SpectrumRun* spectra;
      Cleaning cleaning;
      CommonModeRoom room;
      ImpulseSearch search;
    };

    // With several scratches, one group is scaled while others' impulses are sought.
    Workspace(const PulsePlan& plan, Arena& arena, Index scratches = 1);
    // How many scratches are worth having on a GPU whose store has so many slots.
    static Index scratches_for(const PulsePlan& plan, Index slots);

    // These arrays pass from chunk to chunk, and start as zeros. They lie together.
    std::array<ChannelState*, 2> states;  // chunks write to each in turn
    unsigned* high_chunks;                // see CommonModeRoom
    Index state_words;                    // the size of those arrays together

    std::uint8_t* masked;      // see RawChunk
    Phasor* turns;             // see ToneSeries
    double* share_totals;      // see SuspectChunk
    SampleBox* boxes;          // room for kBoxBatch
    SampleBox* impulse_boxes;  // as many, for ImpulseRemover

    Index group_beams;
    std::vector<Scratch> scratch;

   private:
    Scratch take_scratch(const PulsePlan& plan, Index beams, Arena& arena) const;
  };

  // The plan and the kernels' queues must outlive the cleaner, and the cleaner its AlarmedGroups. `seekers`
  // has the kernels that seek the impulses of each scratch. On queues of their own, they run beside the next
  // group's cleaning.
  PulseCleaner(const PulsePlan& plan, Workspace work, std::unique_ptr<PulseKernels> kernels,
               std::vector<std::unique_ptr<PulseKernels>> seekers);

  // Forgets all chunks so far.
  void restart();
  // Cleans the next chunk into `chunk`, whose `samples` must be set. `inputs` has one entry for each beam.
  // The samples of the beams' mean are left to the canceller, and the impulses to whoever gets the `alarmed`
  // groups. Adds to `findings` the counts of samples, the stretches that held no data, and what was removed.
  // All but the search for impulses is finished when this returns.
  void clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings,
             const std::function<void(AlarmedGroup)>& alarmed);
  // From any thread: makes clean() throw Aborted, and not wait for an AlarmedGroup to go.
  void abort() { free_scratch_.abort(); }

 private:
  using Scratch = Workspace::Scratch;

  // These work on one group of beams, in this order.
  void gather(const Scratch& scratch, std::span<const ChunkInput> inputs);
  // Decides on each beam's second measurement and common mode.
  std::vector<Treatment> treat(Scratch& scratch, Range beams);
  // Returns whether a beam has raised an alarm.
  bool clean_group(Scratch& scratch, Range beams, std::span<const ChunkInput> inputs, CleanChunk& chunk,
                   Findings& findings);

  const PulsePlan& plan_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  std::vector<std::unique_ptr<PulseKernels>> seekers_;
  Workspace work_;
  Slots free_scratch_;
  std::vector<std::byte> fetched_;  // the host's copy of a group's results
  std::vector<std::uint8_t> live_;  // [beam][channel]: 1 if it was in use when it last had data
};

}  // namespace beamsift
