#pragma once

// How a warp follows the noise of a batch's teams of searched sums
// (pipeline/pulse/first_pass/noise_gate.hpp). Lane 4 t + s keeps strand s of team t, so the gates of a team's
// strands are worked out side by side. The second half of the warp repeats the first.

#include "gpu/pulse/batch_summer.cuh"

namespace beamsift::gpu {

constexpr int kTeamLanes = kBatchTeams * kStrands;

__device__ inline int own_strand() { return lane_index() % kStrands; }
__device__ inline int own_team() { return lane_index() % kTeamLanes / kStrands; }

// What reduce(strand) gives for the lane's own strand. All lanes call it for every strand.
template <class Reduce>
__device__ int for_own_strand(const Reduce& reduce) {
  int own = 0;
#pragma unroll
  for (int strand = 0; strand < kStrands; ++strand) {
    const int value = reduce(strand);
    own = strand == own_strand() ? value : own;
  }
  return own;
}

class TeamNoise {
 public:
  __device__ TeamNoise(const SumSearch& search, const SumBatch& batch, Bundle bundle)
      : bundle_(bundle),
        seen_(NoiseGate::remembered(search.stage.first_spectrum >> batch.level)),
        kept_(search.noise + bundle.beam_of(own_strand()) * search.team_count + batch.first_team +
              own_team()),
        noise_(*kept_) {
    static_assert(kEighths * kStrands == kWarpThreads);
    const int eighth = lane_index() / kStrands;
    int live = search.live[Index{bundle.beam_of(own_strand())} * kEighths + eighth];
    live = eighth >= batch.first_eighth && eighth < batch.end_eighth ? live : 0;
    for (int mask = kStrands; mask < kWarpThreads; mask *= 2) live += of_partner_lane(live, mask);
    white_ = white_variance(batch.channel_variance, live);
  }

  // Takes a pass of a team's middle sum into its noise. In that team's lanes, `highest` must be no lower than
  // any of the strand's samples, and the result is the strand's scale.
  template <class Summer>
  __device__ PeakScale learn(const Summer& summer, int team, const typename Summer::Sums& sums, int highest) {
    const SumPass& pass = summer.pass;
    const bool own = team == own_team();
    // A lone beam's strands are consecutive times, and each starts from the noise that the one before it
    // left. So they take one round each.
    const int first = __ffs(static_cast<int>(pass.strands)) - 1;
#pragma unroll 1
    for (int round = first;; ++round) {
      NoiseGate gate(noise_, white_);
      const bool any_high = __ballot_sync(kWholeWarp, own && highest > gate.clip().high) != 0;
      const auto [distances, squares] = clipped_totals(summer, team, sums, gate.clip(), any_high);
      const SumNoise next =
          gate.learn(distances, squares, summer.length(), seen_ + pass.time_of(bundle_, own_strand()));
      if (bundle_.woven) {
        noise_ = own && pass.has(own_strand()) ? next : noise_;
        return gate.scale();
      }
      const SumNoise settled = of_lane(next, team * kStrands + round);
      const bool last = !pass.has(round + 1);
      noise_ = own && (last || own_strand() > round) ? settled : noise_;
      if (last) return gate.scale();
    }
  }

  // Keeps the noise of the lane's team for the next chunk.
  __device__ void keep() const {
    if (lane_index() < kTeamLanes && (bundle_.woven || own_strand() == 0)) *kept_ = noise_;
  }

 private:
  // The totals of the clipped distances in the lane's own strand, and of their squares.
  template <class Summer>
  __device__ static int2 clipped_totals(const Summer& summer, int team, const typename Summer::Sums& sums,
                                        NoiseClip own, bool any_high) {
    const auto of_strand = [team](int value, int strand) { return of_lane(value, team * kStrands + strand); };
    int distances[kStrands] = {};
    int squares[kStrands] = {};
    const auto add = [&](int strand, int distance) {
      distances[strand] += distance;
      squares[strand] += distance * distance;
    };
    if (any_high) {
#pragma unroll
      for (int strand = 0; strand < kStrands; ++strand) {
        const auto its = [&](int value) { return static_cast<std::int16_t>(of_strand(value, strand)); };
        const NoiseClip clip{its(own.centre), its(own.low), its(own.high), its(own.ordinary)};
        for (const Word word : sums[strand / 2])
          add(strand, clip.distance(plus_half(word, strand % 2, -kMiddle)));
      }
    } else {
      // The low side's clip takes one instruction for two samples.
#pragma unroll
      for (int strand = 0; strand < kStrands; strand += 2) {
        const Word lows =
            word_of(of_strand(own.low + kMiddle, strand), of_strand(own.low + kMiddle, strand + 1));
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int centre = of_strand(-kMiddle - own.centre, strand + half);
          for (const Word word : sums[strand / 2])
            add(strand + half, plus_half(__vmaxu2(word, lows), half, centre));
        }
      }
    }
    return {for_own_strand([&](int strand) { return warp_sum(summer.active ? distances[strand] : 0); }),
            for_own_strand([&](int strand) { return warp_sum(summer.active ? squares[strand] : 0); })};
  }

  Bundle bundle_;
  int seen_;  // the samples before the chunk, as far as the noise remembers
  SumNoise* kept_;
  SumNoise noise_;
  float white_;
};

}  // namespace beamsift::gpu
