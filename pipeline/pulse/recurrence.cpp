#include "pipeline/pulse/recurrence.hpp"

#include <bit>

namespace beamsift {
namespace {

// Two blips are alike if their widths are within this factor, and if they share that part of the wider band.
// This and the length of the memory are judgements, not measurements.
constexpr float kLikeness = 3;
constexpr double kMemoryS = 60;
// This bounds the memory at 40 KiB for a beam, and the time of a count.
constexpr Index kMostBlips = 2048;

}  // namespace

Recurrence::Recurrence(const PulsePlan& plan) : memory_(kMemoryS / plan.header.spectrum_s), chunk_(plan.chunk) {}

void Recurrence::add(const Blip& blip) {
  const Index place = remembered_.end++ % kAbreast;
  Block& block = place == 0 ? blocks_.emplace_back() : blocks_.back();
  block.widths[place] = static_cast<float>(blip.width);
  block.begins[place] = static_cast<float>(blip.channels.begin);
  block.ends[place] = static_cast<float>(blip.channels.end);
  block.times[place] = blip.time;
  while (remembered_.size() > kMostBlips || blocks_.front().times[remembered_.begin] < blip.time - memory_ - chunk_) {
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
  Index found = 0;
  for (auto block = blocks_.rbegin(); block != blocks_.rend() && found < enough; ++block) {
    static constexpr auto kBits = [] {
      std::array<unsigned, kAbreast> bits{};
      for (Index i = 0; i < kAbreast; ++i) bits[i] = 1U << i;
      return bits;
    }();
    unsigned alike = 0;
#pragma GCC unroll 1
    for (Index i = 0; i < kAbreast; ++i) {
      const float shared = lesser(block->ends[i], end) - greater(block->begins[i], begin);
      const float margin = lesser(lesser(kLikeness * block->widths[i] - width, kLikeness * width - block->widths[i]),
                                  kLikeness * shared - greater(block->ends[i] - block->begins[i], end - begin));
      // The sign bit is used because the compiler does not vectorise a comparison of floats.
 alike |= kBits[i] & ~static_cast<unsigned>(std::bit_cast<int>(margin) >> 31);
    }
    for (; alike != 0; alike &= alike - 1)
      found += std::abs(block->times[std::countr_zero(alike)] - blip.time) < memory_ ? 1 : 0;
  }
  return std::min(found, enough);
}

}  // namespace beamsift
