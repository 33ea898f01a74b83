#pragma once

// The hash behind the random numbers of injection and simulation.

#include <cstdint>

namespace beamsift {

// Returns output number `x` of the SplitMix64 generator, seeded with 0. Neighbouring arguments give unrelated
// results, so any sample's random number can be computed without those before it. scramble(0) is 0.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x *= 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace beamsift
