// The GPU's kernel for the stored stages of pipeline/pulse/first_pass/partial_sums.hpp.

#include "gpu/pulse/batch_summer.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Four or eight warps were no faster on an H100.
struct StoreShape {
  static constexpr int kWarps = 6;
  static constexpr int kThreads = kWarps * kWarpThreads;
  static constexpr int kTerms = kMaxTerms;
  static constexpr bool kSearched = false;
};
// A long batch has this many blocks for each bundle, which share out the chunk's time.
constexpr int kLongParts = 4;

// Writes one lane's samples of one strand, which lie `pitch` bytes apart. They are in that half of the words,
// and have `offset` added. This is kept out of line, since noise does not need it.
template <int Depth>
__device__ __noinline__ void write_codes(SumCode* out, int pitch, Packed<Word, Depth> words, int half,
                                         int offset, int shift, int limit) {
#pragma unroll
  for (const Word word : words.values) {
    *out = sum_code(plus_half(word + in_both(kMiddle - offset), half, -kMiddle) >> shift, limit);
    out += pitch;
  }
}

// Writes the passes of one batch and bundle. The warps take the sums in turn.
class SumWriter {
 public:
  __device__ SumWriter(const SumStage& stage, const SumBatch& batch, Bundle bundle)
      : stage_(stage),
        batch_(batch),
        bundle_(bundle),
        ring_(stage.sums[batch.first_sum + own_sum(batch)].ring),
        place_(ring_.place(stage.first_spectrum >> batch.level)) {}

  template <class Summer>
  __device__ void write(const Summer& summer) const {
    const SumPass& pass = summer.pass;
    const int shift = stage_.shift;
    // With this offset, a sum whose code is linear has no bits of `beyond`.
    const int offset = kLinearSums << shift;
    const Word beyond = ~in_both(2 * offset - 1);
    const auto start = summer.start(batch_.terms, offset + (1 << shift >> 1));
    const int width = bundle_.woven ? kStrands : 1;
    const int lane_place = lane_index() * width;
    SumCode* const rings = in_registers(stage_.rings + bundle_.first_beam * stage_.beam_rings + lane_place);
    unsigned targets[kStrands];
    for (int strand = 0; strand < kStrands; ++strand) {
      const unsigned place = place_ + pass.time_of(bundle_, strand);
      targets[strand] = ring_.offset * SumRing::kUnit + umin(place, place - ring_.length);
    }
#pragma unroll 1
    for (int sum = uniform_warp(), turn = 0; sum < batch_.sums; sum += StoreShape::kWarps, ++turn) {
      const auto target = [&](int strand) { return of_lane(targets[strand], turn); };
      typename Summer::Sums sums;
      with_count<kMaxTerms>(batch_.terms,
                            [&](auto count) { summer.template add<count.value>(sum, start, sums); });
      Word bits = 0;
      for (int i = 0; i < Summer::kDepth; ++i) bits |= sums[0][i] | sums[1][i];
      const bool linear = !pass.wide && __ballot_sync(kWholeWarp, (bits & beyond) != 0) == 0;
      if (linear && bundle_.woven) {
        Word* const out = reinterpret_cast<Word*>(rings) + target(0);
        for (Index i = 0; summer.active && i < Summer::kDepth; ++i)
          out[i * kWarpThreads] = __byte_perm(sums[0][i] >> shift, sums[1][i] >> shift, 0x6240);
        continue;
      }
      summer.place(sums);
#pragma unroll
      for (int strand = 0; strand < kStrands; ++strand) {
        SumCode* const out = rings + Index{target(strand)} * width + (bundle_.woven ? byte_of(strand) : 0);
        if (!summer.active || !pass.has(strand)) continue;
        Packed<Word, Summer::kDepth> words;
        for (int i = 0; i < Summer::kDepth; ++i) words.values[i] = sums[strand / 2][i];
        if (!linear) write_codes(out, width * kWarpThreads, words, strand % 2, offset, shift, stage_.limit);
        for (Index i = 0; linear && i < Summer::kDepth; ++i)
          out[i * kWarpThreads] = static_cast<SumCode>(words.values[i] >> (strand % 2 * 16 + shift));
      }
    }
  }

 private:
  // Each lane keeps the ring of one of its warp's sums.
  __device__ static int own_sum(const SumBatch& batch) {
    return min(uniform_warp() + lane_index() * StoreShape::kWarps, batch.sums - 1);
  }

  const SumStage& stage_;
  const SumBatch& batch_;
  Bundle bundle_;
  // Lane k has the ring of its warp's sum number k, and the chunk's place in it.
  SumRing ring_;
  int place_;
};

// The blocks are numbered [batch][bundle][part], so that the longest batches of all beams start first.
__global__ void __launch_bounds__(StoreShape::kThreads, kBatchBlocks) store_sums_kernel(SumStage stage) {
  const auto bundles = static_cast<unsigned>(Bundle::count_in(stage.beams));
  const unsigned long_works = static_cast<unsigned>(stage.long_batches) * bundles;
  const bool is_long = blockIdx.x < long_works * kLongParts;
  const unsigned work = is_long ? blockIdx.x / kLongParts : blockIdx.x - long_works * (kLongParts - 1);
  const SumBatch batch = stage.batches[work / bundles];
  if (stage.spent(batch)) return;
  const Bundle bundle = Bundle::among(stage.beams, static_cast<int>(work % bundles));
  // A lone beam's part must be long enough for all the strands.
  const int chunk = stage.chunk >> batch.level;
  const int length = is_long ? max(chunk / kLongParts, bundle.woven ? 0 : kStrands * kStoredPass) : chunk;
  const int time = is_long ? static_cast<int>(blockIdx.x % kLongParts) * length : 0;
  if (time >= chunk) return;
  const SumWriter writer(stage, batch, bundle);
  for_each_pass<StoreShape>(stage, batch, bundle, time, time + length, [&](const auto& summer) {
    writer.write(summer);
    __syncthreads();
  });
}

}  // namespace

void GpuPulseKernels::store_sums(const SumStage& stage) {
  const Index parts = stage.batch_count + stage.long_batches * (kLongParts - 1);
  launch(target_, Blocks{parts * Bundle::count_in(stage.beams), StoreShape::kThreads, Pace::bulk},
         store_sums_kernel, stage);
}

}  // namespace beamsift::gpu
