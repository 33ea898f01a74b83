#pragma once

// How the GPU lays out the rings of the first pass (pipeline/pulse/first_pass/partial_sums.hpp).
//
// A thread adds four samples at once, as the bytes of a word. If those were neighbours in time, most delays
// would not be whole words. So they belong to four strands, which are series that have the same delays. Four
// beams are such series. They form a bundle, whose rings are woven together in the room of all four:
//
//     bytes     0    1    2    3    4    5    6    7
//     beam      0    2    1    3    0    2    1    3
//     time      0    0    0    0    1    1    1    1
//
// The beams that are left over at the end of a launch are each a bundle alone, with plain rings. Their
// strands are consecutive stretches of time, which must be woven as they are read. That takes longer.

#include "gpu/device/packed.cuh"
#include "pipeline/pulse/first_pass/partial_sums.hpp"

namespace beamsift::gpu {

constexpr int kStrands = kBundleBeams;
static_assert(kStrands == sizeof(Word));

// The byte of a word that a strand has, and also the strand that a byte has. With this order, the even bytes
// are the first two strands.
__device__ constexpr int byte_of(int strand) { return strand % 2 * 2 + strand / 2; }

struct Bundle {
  __host__ __device__ static int count_in(int beams) { return beams / kStrands + beams % kStrands; }
  __device__ static Bundle among(int beams, int number) {
    const int woven = beams / kStrands;
    return {number < woven ? number * kStrands : number + woven * (kStrands - 1), number < woven};
  }

  __device__ int beam_of(int strand) const { return first_beam + (woven ? strand : 0); }

  int first_beam;
  bool woven;  // it has kStrands beams, and otherwise one
};

// Takes four consecutive samples of each of a word's bytes, and gives the four words.
__device__ inline uint4 weave(uint4 bytes) {
  const uint4 pairs{__byte_perm(bytes.x, bytes.y, 0x5140), __byte_perm(bytes.z, bytes.w, 0x5140),
                    __byte_perm(bytes.x, bytes.y, 0x7362), __byte_perm(bytes.z, bytes.w, 0x7362)};
  return {__byte_perm(pairs.x, pairs.y, 0x5410), __byte_perm(pairs.x, pairs.y, 0x7632),
          __byte_perm(pairs.z, pairs.w, 0x5410), __byte_perm(pairs.z, pairs.w, 0x7632)};
}

}  // namespace beamsift::gpu
