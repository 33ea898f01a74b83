#pragma once

// correlate_patch() of pipeline/beams/patches.hpp for 16-bit samples, on the tensor cores. The references'
// samples are the rows of a matrix, and their covariance is that times its transpose. A sample that is
// trained on is within the clip, so a 16-bit float holds it exactly.
//
// A warp takes 32 places at a time. With g = lane / 4 and t = lane % 4, a lane holds places 8 t to 8 t + 7 of
// references g and g + 8.

#include "gpu/device/launch.cuh"
#include "gpu/device/packed.cuh"
#include "gpu/device/tensor_core.cuh"
#include "pipeline/beams/patches.hpp"

namespace beamsift::gpu {

// One warp's sums over its part of a patch.
class PackedCorrelation {
 public:
  static constexpr int kPlaces = 32;
  static constexpr int kAtOnce = 4;  // the times that are loaded together

  // Whether the stack and the clip suit this way. The total of all references at a place must fit 16 bits.
  static bool suits(const Cancelling& cancelling) {
    const Stack& beams = cancelling.beams;
    return beams.packed && beams.rows == 1 &&
           (beams.width | beams.patch_columns) % (Index{kAtOnce} * kPlaces) == 0 &&
           cancelling.clip * kHistorySigma * kReferences < kHistoryLimit;
  }

  // The lane's samples, as [reference][pair of places].
  struct Samples {
    Packed<Word, 4> of[2];
  };

  __device__ explicit PackedCorrelation(const Cancelling& cancelling)
      : references_(cancelling.reference_count), limit_(static_cast<int>(cancelling.clip * kHistorySigma)) {
    for (int i = 0; i < 2; ++i)
      starts_[i] =
          static_cast<const std::byte*>(cancelling.beams.samples) + cancelling.starts[0][reference(i)];
  }

  // A reference that does not exist reads as zeros.
  __device__ Samples load(Index first_place) const {
    Samples samples;
    for (int i = 0; i < 2; ++i) {
      const auto* pieces = reinterpret_cast<const Packed<Word, 4>*>(starts_[i]) + first_place / 8;
      samples.of[i] = reference(i) < references_ ? pieces[lane_index() % 4] : Packed<Word, 4>{};
    }
    return samples;
  }

  __device__ void add(Samples samples) {
    Word highest = 0;
    for (const auto& some : samples.of) {
      for (const Word pair : some.values) highest = __vmaxu2(highest, __vadd2(pair, in_both(limit_)));
    }
    const bool usual = static_cast<int>(umax(highest & 0xffffU, highest >> 16)) <= 2 * limit_;
    const int present = __ballot_sync(kWholeWarp, !usual) == 0 ? references_ : leave_out_untrainable(samples);
    Word totals[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Word upper = samples.of[0].values[i];
      const Word lower = samples.of[1].values[i];
      totals[i] = __vadd2(upper, lower);
      const unsigned halves[2] = {pack_halves(half_of(upper, 0), half_of(upper, 1)),
                                  pack_halves(half_of(lower, 0), half_of(lower, 1))};
      for (int side = 0; side < 2; ++side) multiply_add(products_[side], halves[0], halves[1], halves[side]);
    }
    add_over_references(totals);
    const float total = fminf(own_place(totals), 0);
    count_ += present > 0 ? 1 : 0;
    negatives_ += __fdividef(total * total, static_cast<float>(max(present, 1)));
  }

  // The places that were trained on, and the squares of the references' negative sums, as correlate_patch()
  // has them. Each is a part of the warp's.
  __device__ float count() const { return count_; }
  __device__ float negatives() const { return negatives_ * kUnit; }
  // Writes the warp's sums of products, as [reference][reference].
  __device__ void write(float* matrix) const {
    for (int i = 0; i < 8; ++i)
      matrix[reference(i % 4 / 2) * kReferences + i / 4 * 8 + lane_index() % 4 * 2 + i % 2] =
          products_[i / 4][i % 4] * kUnit;
  }

 private:
  static constexpr float kUnit = 1.0F / (kHistorySigma * kHistorySigma);
  static_assert(kReferences == 16);

  __device__ static int reference(int which) { return lane_index() / 4 + 8 * which; }
  __device__ static std::int16_t half_of(Word pair, int half) {
    return static_cast<std::int16_t>(pair >> 16 * half);
  }

  __device__ static void add_over_references(Word (&pairs)[4]) {
    for (int mask = 4; mask < kWarpThreads; mask *= 2) {
      for (Word& pair : pairs) pair = __vadd2(pair, of_partner_lane(pair, mask));
    }
  }
  // Each of the 32 places is counted by one lane, which is place g of those that it holds.
  __device__ static std::int16_t own_place(const Word (&pairs)[4]) {
    const int place = lane_index() / 4;
    return half_of(place < 4 ? (place < 2 ? pairs[0] : pairs[1]) : (place < 6 ? pairs[2] : pairs[3]),
                   place % 2);
  }

  // Makes the samples 0 that are absent, or at a place where any is beyond the clip. Returns how many are
  // left at the lane's own place.
  __device__ int leave_out_untrainable(Samples& samples) const {
    constexpr int kOutlier = 2 * kReferences;
    Word tallies[4] = {};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      Word& pair = samples.of[i / 8].values[i % 8 / 2];
      const int sample = half_of(pair, i % 2);
      const int tally =
          sample == kAbsent || reference(i / 8) >= references_ ? 0 : (abs(sample) > limit_ ? kOutlier : 1);
      tallies[i % 8 / 2] += tally << i % 2 * 16;
      pair &= tally == 0 ? ~(0xffffU << i % 2 * 16) : ~0U;
    }
    add_over_references(tallies);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      for (auto& some : samples.of)
        some.values[i / 2] &= half_of(tallies[i / 2], i % 2) >= kOutlier ? ~(0xffffU << i % 2 * 16) : ~0U;
    }
    return own_place(tallies) < kOutlier ? own_place(tallies) : 0;
  }

  int references_;
  int limit_;  // the clip, as a sample
  const std::byte* starts_[2];
  float products_[2][4] = {};  // with the first eight references, and with the others
  float count_ = 0;
  float negatives_ = 0;
};

}  // namespace beamsift::gpu
