#pragma once

#include <cmath>
#include <cstdint>

#include "pipeline/core/fields.hpp"

namespace beamsift {

// The hash behind the random numbers of injection and simulation. It returns output number `x` of the
// SplitMix64 generator, seeded with 0. Neighbouring arguments give unrelated results, so any sample's random
// number can be computed without those before it. scramble(0) is 0.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x *= 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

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
