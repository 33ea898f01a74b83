// The GPU's kernels for the searched stage of pipeline/pulse/first_pass/partial_sums.hpp. Each block makes
// one batch of one bundle, and takes two steps in each pass:
//
//   1. The warps share out the scouts of all teams evenly, and note each team's highest sample. The warp
//      that has a team's middle sum follows that team's noise.
//   2. If any team came near the threshold, the warps share out those of its sums that may have a peak.

#include <vector>

#include "gpu/pulse/kernels.hpp"
#include "gpu/pulse/team_noise.cuh"

namespace beamsift::gpu {
namespace {

// Five or eight warps were slower on an H100.
struct SearchShape {
  static constexpr int kWarps = 4;
  static constexpr int kThreads = kWarps * kWarpThreads;
  static constexpr int kTerms = kEighths;
  static constexpr bool kSearched = true;
};

// One warp's part of the search. All warps of the block must call search_pass() together.
class BatchSearch {
 public:
  // What the first step leaves for the second, as [team][strand].
  struct Notes {
    int highest[SearchShape::kWarps][kTeamLanes];
    PeakScale scales[kTeamLanes];
  };

  __device__ BatchSearch(const SumSearch& search, const SumBatch& batch, Bundle bundle, Notes& notes)
      : search_(search), batch_(batch), bundle_(bundle), notes_(notes), noise_(search, batch, bundle) {
    // The scouts of the lane's team, and of those before it.
    const int first = first_ + ((middle() - first_) & (stride_ - 1));
    const int scouts = (end_ - first + stride_ - 1) >> (stride_ - 1);
    const int through = warp_scan(own_strand() == 0 && lane_index() < kTeamLanes ? scouts : 0);
    const int all = of_lane(through, kTeamLanes);
    const int before = of_lane(through, lane_index() % kTeamLanes) - scouts;
    const auto start_of = [&](int warp) {
      return first + stride_ * min(max(all * warp / SearchShape::kWarps - before, 0), scouts);
    };
    from_ = start_of(warp_);
    to_ = start_of(warp_ + 1);
  }

  template <class Summer>
  __device__ void search_pass(const Summer& summer) {
    scout(summer);
    __syncthreads();
    const int own = lane_index() % kTeamLanes;
    int highest = notes_.highest[0][own];
    for (int warp = 1; warp < SearchShape::kWarps; ++warp) highest = max(highest, notes_.highest[warp][own]);
    const PeakScale scale = first_ < end_ ? notes_.scales[own] : PeakScale{};
    const bool peaked = highest > scale.threshold(search_.seed_snr);
    const bool near = summer.pass.has(own_strand()) && highest > scale.threshold(search_.scout_snr()) &&
                      (peaked || stride_ > 1);
    const unsigned wanted = __ballot_sync(kWholeWarp, near) % (1U << kTeamLanes);
    if (wanted == 0) return;
    const unsigned peaks = __ballot_sync(kWholeWarp, near && peaked);
    const int limit = near ? scale.threshold(search_.seed_snr) + kMiddle : 2 * kMiddle - 1;
#pragma unroll 1
    for (int lane = 0; lane < kTeamLanes; lane += kStrands) {
      const auto any_in = [lane](unsigned lanes) { return (lanes >> lane) % (1U << kStrands) != 0; };
      if (any_in(wanted)) seek_peaks(summer, lane, limit, any_in(peaks));
    }
    __syncthreads();
  }

  __device__ void finish() const {
    if (has_middle()) noise_.keep();
  }

 private:
  __device__ int middle() const { return (first_ + end_) / 2; }
  __device__ bool has_middle() const { return from_ <= middle() && middle() < to_; }

  // The first step.
  template <class Summer>
  __device__ void scout(const Summer& summer) {
    int highest = -kMiddle;
    const unsigned middles = __ballot_sync(kWholeWarp, has_middle());
    unsigned teams = __ballot_sync(kWholeWarp, from_ < to_ && own_strand() == 0 && lane_index() < kTeamLanes);
#pragma unroll 1
    for (; teams != 0; teams &= teams - 1) {
      const int lane = __ffs(static_cast<int>(teams)) - 1;
      const bool own = lane / kStrands == own_team();
      // The middle sum comes last, and is then left in `sums`.
      typename Summer::Sums sums;
      const int found = highest_of(summer, of_lane(from_, lane), of_lane(to_, lane),
                                   of_lane(has_middle() ? middle() : from_, lane), sums);
      highest = own ? found : highest;
      if ((middles >> lane & 1) == 0) continue;
      summer.place(sums);
      const PeakScale scale = noise_.learn(summer, lane / kStrands, sums, found);
      if (own && lane_index() < kTeamLanes) notes_.scales[lane_index()] = scale;
    }
    if (lane_index() < kTeamLanes) notes_.highest[warp_][lane_index()] = highest;
  }

  // Makes the scouts from `first` up to `end`, in an order that ends with `last`. Returns their highest
  // sample in the lane's own strand.
  template <class Summer>
  __device__ int highest_of(const Summer& summer, int first, int end, int last,
                            typename Summer::Sums& sums) const {
    Word highest[2][1] = {};
    with_count<kEighths>(terms_, [&](auto count) {
      const auto start = summer.start(count.value, kMiddle);
      int sum = last;
#pragma unroll 1
      do {
        sum = sum + stride_ < end ? sum + stride_ : first;
        summer.template add<count.value>(sum, start, sums);
        raise(highest, sums);
      } while (sum != last);
    });
    summer.place(highest);
    return for_own_strand(
        [&](int strand) { return warp_max(plus_half(highest[strand / 2][0], strand % 2, -kMiddle)); });
  }

  template <int Depth>
  __device__ static void raise(Word (&highest)[2][1], const Word (&sums)[2][Depth]) {
    for (int pair = 0; pair < 2; ++pair) {
      for (const Word word : sums[pair]) highest[pair][0] = __vmaxu2(highest[pair][0], word);
    }
  }

  // The second step, for the team that starts at `lane`. Each of its lanes has the `limit` above which its
  // strand has a peak. The scouts are made again only if they have one.
  template <class Summer>
  __device__ void seek_peaks(const Summer& summer, int lane, int limit, bool with_scouts) const {
    Word limits[2];
    for (int pair = 0; pair < 2; ++pair)
      limits[pair] = word_of(of_lane(limit, lane + 2 * pair), of_lane(limit, lane + 2 * pair + 1));
    const int step = with_scouts ? 1 : 2;
    const int first = of_lane(first_ + ((middle() + 1 - first_) & (step - 1)), lane);
    const int end = of_lane(end_, lane);
    const auto start = summer.start(terms_, kMiddle);
#pragma unroll 1
    for (int sum = first + warp_ * step; sum < end; sum += SearchShape::kWarps * step) {
      typename Summer::Sums sums;
      with_count<kEighths>(terms_, [&](auto count) { summer.template add<count.value>(sum, start, sums); });
      Word highest[2][1] = {};
      raise(highest, sums);
      summer.place(highest);
      if (!summer.active || (__vmaxu2(highest[0][0], limits[0]) == limits[0] &&
                             __vmaxu2(highest[1][0], limits[1]) == limits[1]))
        continue;
      summer.place(sums);
      offer_peaks(summer, sum, sums, limits, notes_.scales + lane);
    }
  }

  // Offers the samples of one lane that are above their limits.
  template <class Summer>
  __device__ void offer_peaks(const Summer& summer, int sum, const typename Summer::Sums& sums,
                              const Word (&limits)[2], const PeakScale* scales) const {
#pragma unroll 1
    for (int strand = 0; strand < kStrands; ++strand) {
      const int limit = plus_half(strand < 2 ? limits[0] : limits[1], strand % 2, -kMiddle);
#pragma unroll
      for (int i = 0; i < Summer::kDepth; ++i) {
        const int value = plus_half(strand < 2 ? sums[0][i] : sums[1][i], strand % 2, -kMiddle);
        if (value <= limit) continue;
        const int time = summer.pass.time_of(bundle_, strand) + i * kWarpThreads + lane_index();
        const Index cell = search_.cell_of(bundle_.beam_of(strand), batch_, sum, time);
        if (atomicMax(as_atomic(search_.cells + cell),
                      scales[strand].key(value, batch_.first_sum + sum, time)) == 0)
          search_.listed[1 + atomicAdd(search_.listed, 1U)] = static_cast<std::uint32_t>(cell);
      }
    }
  }

  const SumSearch& search_;
  const SumBatch& batch_;
  Bundle bundle_;
  Notes& notes_;
  TeamNoise noise_;
  int warp_ = uniform_warp();
  int terms_ = batch_.terms;
  int stride_ = batch_.scout_stride;
  // The sums of the lane's team in the batch, and those of its scouts that this warp makes.
  int first_ = batch_.team_edges[own_team()];
  int end_ = batch_.team_edges[own_team() + 1];
  int from_;
  int to_;
};

// The blocks are numbered [batch][bundle], so that the longest batches of all beams start first.
__global__ void __launch_bounds__(SearchShape::kThreads, kBatchBlocks) search_sums_kernel(SumSearch search) {
  __shared__ BatchSearch::Notes notes;
  const SumStage& stage = search.stage;
  const auto bundles = static_cast<unsigned>(Bundle::count_in(stage.beams));
  const SumBatch& batch = stage.batches[blockIdx.x / bundles];
  if (stage.spent(batch)) return;
  const Bundle bundle = Bundle::among(stage.beams, static_cast<int>(blockIdx.x % bundles));
  BatchSearch own(search, batch, bundle, notes);
  for_each_pass<SearchShape>(stage, batch, bundle, 0, stage.chunk >> batch.level,
                             [&](const auto& summer) { own.search_pass(summer); });
  own.finish();
}

// Some of the peaks, in the staging memory.
struct TakenPeaks {
  static constexpr unsigned kMost = 16384;

  unsigned count;
  unsigned left;  // in the list
  alignas(16) Survivor peaks[kMost];
};

// One block takes peaks from the end of the list, and moves each one's key out of its cell.
__global__ void take_peaks_kernel(SumSearch search, TakenPeaks* taken) {
  const unsigned count = umin(*search.listed, TakenPeaks::kMost);
  const unsigned left = *search.listed - count;
  __syncthreads();
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
    const std::uint32_t cell = search.listed[1 + left + i];
    taken->peaks[i] = {cell, search.cells[cell]};
    search.cells[cell] = 0;
  }
  if (threadIdx.x > 0) return;
  taken->count = count;
  taken->left = *search.listed = left;
}

}  // namespace

std::vector<Survivor> GpuPulseKernels::search_sums(const SumSearch& search) {
  auto& own = static_cast<GpuQueue&>(queue);
  auto* const taken = reinterpret_cast<TakenPeaks*>(own.stage(sizeof(TakenPeaks)));
  const SumStage& stage = search.stage;
  launch(target_,
         Blocks{stage.batch_count * Bundle::count_in(stage.beams), SearchShape::kThreads, Pace::bulk},
         search_sums_kernel, search);
  std::vector<Survivor> peaks;
  do {
    launch(target_, Blocks{1}, take_peaks_kernel, search, taken);
    own.wait_asleep();
    peaks.insert(peaks.end(), taken->peaks, taken->peaks + taken->count);
  } while (taken->left > 0);
  return peaks;
}

}  // namespace beamsift::gpu
