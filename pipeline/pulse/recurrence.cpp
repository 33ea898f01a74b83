#include "pipeline/pulse/recurrence.hpp"

#include <bit>

namespace beamsift {
namespace {

// Two blips are alike if their widths are within this factor, and if they share that part of the wider band.
// This and the length of the memory are judgements, not measurements.
constexpr float kLikeness = 3;
constexpr double kMemoryS = 60;
// This bounds the memory at 34 KiB for a beam, and the time of a count.
constexpr Index kMostBlips = 2048;

}  // namespace

Recurrence::Recurrence(const PulsePlan& plan)
    : memory_(kMemoryS / plan.header.spectrum_s), chunk_(plan.chunk) {}

void Recurrence::add(const Blip& blip) {
  const Index place = remembered_.end++ % kAbreast;
  Block& block = place == 0 ? blocks_.emplace_back(Block{.time = blip.time}) : blocks_.back();
  block.widths[place] = static_cast<float>(blip.width);
  block.begins[place] = static_cast<float>(blip.channels.begin);
  block.ends[place] = static_cast<float>(blip.channels.end);
  block.lags[place] = static_cast<float>(blip.time - block.time);
  while (remembered_.size() > kMostBlips ||
         blocks_.front().time + blocks_.front().lags[remembered_.begin] < blip.time - memory_ - chunk_) {
    // No blip is like one of no width.
    blocks_.front().widths[remembered_.begin] = 0;
    if (++remembered_.begin < kAbreast) continue;
    blocks_.pop_front();
    remembered_ = remembered_.shifted(-kAbreast);
  }
}

Index Recurrence::count(const Blip& blip, Index enough) const {
  const auto width = static_cast<float>(blip.width);
  const auto begin = static_cast<float>(blip.channels.begin);
  const auto end = static_cast<float>(blip.channels.end);
  const auto memory = static_cast<float>(memory_);
  int found = 0;
  for (auto block = blocks_.rbegin(); block != blocks_.rend() && found < enough; ++block) {
    const auto lag = static_cast<float>(blip.time - block->time);
#pragma GCC unroll 1
    for (Index i = 0; i < kAbreast; ++i) {
      const float shared = lesser(block->ends[i], end) - greater(block->begins[i], begin);
      const float wider = greater(block->ends[i] - block->begins[i], end - begin);
      // The blips are alike if no margin is negative. Their sign bits are tested, since that is vectorised.
      const auto bits = [](float margin) { return std::bit_cast<unsigned>(margin); };
      const unsigned signs = bits(kLikeness * block->widths[i] - width) |
                             bits(kLikeness * width - block->widths[i]) | bits(kLikeness * shared - wider) |
                             bits(memory - std::abs(block->lags[i] - lag));
      found += static_cast<int>(~signs >> 31);
    }
  }
  return std::min<Index>(found, enough);
}

}  // namespace beamsift
