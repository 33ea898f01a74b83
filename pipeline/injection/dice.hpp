#pragma once

#include <cmath>

#include "pipeline/core/fields.hpp"
#include "pipeline/injection/scramble.hpp"

namespace beamsift {

// Random numbers that depend only on their key, and are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t key) : key_(key) {}

  // Other dice, one set for each index, which are independent of these and of each other.
  Dice at(Index index) const { return Dice(scramble(scramble(key_ + 1) + index)); }

  std::uint64_t bits() { return scramble(++key_); }
  // A uniform number from 0 up to, but not including, 1.
  double share() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(Bounds limits) { return std::lerp(limits.low, limits.high, share()); }
  double log_uniform(Bounds limits) { return limits.low * std::pow(limits.high / limits.low, share()); }

 private:
  std::uint64_t key_;
};

}  // namespace beamsift
