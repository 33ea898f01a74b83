#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/pulse/kernels.hpp"
#include "pipeline/pulse/plan.hpp"
#include "pipeline/samples/stack.hpp"

namespace beamsift {

// One beam's part of a span. Regions count spectra from the span's start.
struct SpanInput {
  std::span<const std::byte* const> spectra;  // fewer than a span at the end of the data
  std::vector<Region> missing;
};

// What cleaning left of it.
struct SpanUse {
  Index valid = 0;            // samples
  Index flagged = 0;          // samples in bad channels and impulses
  Index zero_dm = 0;          // valid samples that had the common mode subtracted
  std::vector<Region> holes;  // stretches with no data, other than masks and `missing`
};

// One span of all searched beams, ready for the history.
struct CleanSpan {
  std::int16_t* samples = nullptr;  // [beam][channel][time], as `shape` has them
  Index spectra = 0;                // that are not only there to fill it up
  std::vector<int> live;            // [beam][part]: a count of channels

  static Stack shape(const PulsePlan& plan, std::int16_t* samples = nullptr);
  SpanSamples part(const PulsePlan& plan, Range beams) const;
};

// Scales and cleans all the beams of an observation, a span at a time.
class PulseCleaner {
 public:
  struct Workspace {
    static constexpr Index kBlankBatch = 8192;

    Workspace(const PulsePlan& plan, Arena& arena);

    // What is carried from span to span, and starts as zeros.
    std::uint64_t* carried;
    Index carried_words;
    std::array<ChannelState*, 2> states;  // spans write to each in turn
    CommonMode* modes;

    // The rest has room for one group of beams.
    Index group_beams;
    const std::byte** spectra;
    Blank* blanks;
    Cleaning cleaning;
  };

  PulseCleaner(const PulsePlan& plan, const Workspace& work, std::unique_ptr<PulseKernels> kernels);

  // Fills in the next span, all but the samples of the beams' mean. It has finished when it returns.
  std::vector<SpanUse> clean(std::span<const SpanInput> inputs, CleanSpan& span);

 private:
  void unpack(std::span<const SpanInput> inputs);
  void clean_group(Range beams, std::span<const SpanInput> inputs, CleanSpan& span,
                   std::vector<SpanUse>& result);

  const PulsePlan& plan_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  Workspace work_;
};

}  // namespace beamsift
