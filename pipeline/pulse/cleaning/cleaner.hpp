#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/graph/block.hpp"
#include "pipeline/pulse/kernels.hpp"
#include "pipeline/pulse/plan.hpp"
#include "pipeline/samples/stack.hpp"

namespace beamsift {

// One beam's eighth of a chunk. Regions count spectra from the chunk's start.
struct ChunkInput {
  Index beam;
  Index first;                                // the chunk's first spectrum, counted as Block::spectra is
  std::span<const std::byte* const> spectra;  // raw, in the back end's memory; the last chunk may be short
  std::vector<Region> missing{};              // known gaps, in spectra from the chunk's start
};

// One chunk of all searched beams, ready for the history.
struct CleanChunk {
  std::int16_t* samples = nullptr;  // [beam][channel][time], as `shape` has them
  Index spectra = 0;                // that are not only there to fill it up
  std::vector<int> live;            // [beam][eighth]: a count of channels

  static Stack shape(const PulsePlan& plan, std::int16_t* samples = nullptr);
  ChunkSamples of_beams(const PulsePlan& plan, Range beams) const;
};

// Scales and cleans all the beams of an observation, a chunk at a time.
class PulseCleaner {
 public:
  struct Workspace {
    static constexpr Index kBlankBatch = 8192;

    Workspace(const PulsePlan& plan, Arena& arena);

    // What is carried from chunk to chunk, and starts as zeros.

    std::array<ChannelState*, 2> states;  // chunks write to each in turn
    CommonMode* modes;
    Index state_words;  // the size of those arrays together

    // The rest has room for one group of beams.
    Index group_beams;
    const std::byte** spectra;
    Blank* blanks;
    Cleaning cleaning;
  };

  PulseCleaner(const PulsePlan& plan, const Workspace& work, std::unique_ptr<PulseKernels> kernels);

  // Fills in the next chunk, all but the samples of the beams' mean. It has finished when it returns.
  void clean(std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings);

 private:
  void unpack(std::span<const ChunkInput> inputs);
  void clean_group(Range beams, std::span<const ChunkInput> inputs, CleanChunk& chunk, Findings& findings);

  const PulsePlan& plan_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Workspace work_;
};

}  // namespace beamsift
