// The GPU's kernels for the stages of pipeline/pulse/first_pass/partial_sums.hpp. Each block makes one batch.

#include "gpu/pulse/batch_summer.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Each warp of a searching block has one team.
using SearchShape = BatchShape<kBatchTeams * kWarpThreads, kSearchedBatchWords, 7, 3>;
using StoreShape = BatchShape<192, kBatchWords, 5, 3>;

// Says which batch and beams a block takes. The blocks take the beams in turn, so that the longest batches of
// all beams start first. A short batch takes as long to set up as to sum, so there a block has several beams.
struct BlockWork {
  static constexpr int kShortBeams = 3;

  __host__ __device__ static int short_blocks(const SumStage& stage) {
    return (stage.beams + kShortBeams - 1) / kShortBeams;
  }
  static Blocks blocks(const SumStage& stage, int threads) {
    return {stage.long_batches * stage.beams + (stage.batch_count - stage.long_batches) * short_blocks(stage),
            threads, Pace::bulk};
  }

  __device__ explicit BlockWork(const SumStage& stage) {
    const auto long_blocks = static_cast<unsigned>(stage.long_batches * stage.beams);
    const bool is_long = blockIdx.x < long_blocks;
    const unsigned block = blockIdx.x - (is_long ? 0 : long_blocks);
    const unsigned each = is_long ? stage.beams : short_blocks(stage);
    const int beams = is_long ? 1 : kShortBeams;
    batch = stage.batches + (is_long ? 0 : stage.long_batches) + block / each;
    first_beam = static_cast<int>(block % each) * beams;
    end_beam = min(first_beam + beams, stage.beams);
  }

  const SumBatch* batch;
  int first_beam;
  int end_beam;
};

// With this added to 16-bit sums, neither half of a word borrows from the other.
constexpr int kMiddle = 32768;

// Writes one sum's pass. Its samples have `offset` added. This is kept out of line, since noise does not need
// it.
template <class Summer>
__device__ __noinline__ void write_codes(int half, int sections, SumCode* first, SumCode* second,
                                         Packed<Word, 2 * Summer::kDepth> words, int offset, int shift,
                                         int limit) {
#pragma unroll
  for (Index i = 0; i < 2 * Summer::kDepth; ++i) {
    if (i / Summer::kDepth == sections) break;
    SumCode* out = (i < Summer::kDepth ? first : second) + i % Summer::kDepth * kWarpThreads;
#pragma unroll 1
    for (int which = 0; which < 2; ++which, out += half)
      *out =
          sum_code(plus_half(words.values[i] + in_both(kMiddle - offset), which, -kMiddle) >> shift, limit);
  }
}

// The warps take the batch's sums in turn. Lane k has the ring of its warp's sum number k, in which the pass
// starts at `place`. `rings` includes the lane's own offset.
template <class Shape, class Summer>
__device__ void store_pass(const Summer& summer, const SumStage& stage, const SumBatch& batch, SumRing ring,
                           unsigned place, SumCode* rings) {
  constexpr int kDepth = Summer::kDepth;
  const int shift = stage.shift;
  // With this offset, a sum whose code is linear has no bits of `beyond`.
  const int offset = kLinearSums << shift;
  const Word beyond = ~in_both(2 * offset - 1);
  const Word second_beyond = summer.sections == 2 ? beyond : 0;
  const auto start = summer.start(batch.terms, offset + (1 << shift >> 1));
  unsigned targets[2];
  for (int section = 0; section < 2; ++section, place += 2 * summer.half)
    targets[section] = ring.offset * SumRing::kUnit + umin(place, place - ring.length);
  with_count<kMaxTerms>(batch.terms, [&](auto count) {
#pragma unroll 1
    for (int sum = uniform_warp(), turn = 0; sum < batch.sums; sum += Shape::kWarps, ++turn) {
      SumCode* outs[2];
      for (int section = 0; section < 2; ++section)
        outs[section] = rings + __shfl_sync(kWholeWarp, targets[section], turn);
      typename Summer::Sums sums;
      summer.template add<count.value>(sum, start, sums);
      Packed<Word, 2 * kDepth> words;
      Word bits[2] = {};
      for (int i = 0; i < 2 * kDepth; ++i) bits[i / kDepth] |= words.values[i] = sums[i / kDepth][i % kDepth];
      if (!summer.active) continue;
      if (((bits[0] & beyond) | (bits[1] & second_beyond)) != 0) {
        write_codes<Summer>(summer.half, summer.sections, outs[0], outs[1], words, offset, shift,
                            stage.limit);
        continue;
      }
#pragma unroll
      for (int i = 0; i < 4 * kDepth; ++i) {
        if (i < 2 * kDepth || summer.sections == 2)
          outs[i / 2 / kDepth][summer.time_of(i / 2 % kDepth, i % 2)] =
              static_cast<SumCode>(words.values[i / 2] >> (i % 2 * 16 + shift));
      }
    }
  });
}

template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kBlocks) store_sums_kernel(SumStage stage) {
  const BlockWork work(stage);
  const SumBatch batch = *work.batch;
  if (stage.spent(batch)) return;
  const SumRing ring =
      stage.sums[batch.first_sum + min(uniform_warp() + lane_index() * Shape::kWarps, batch.sums - 1)].ring;
  const int place = ring.place(stage.first_spectrum >> batch.level);
  SumCode* rings = nullptr;
  for_each_pass<Shape>(
      stage, work.first_beam, work.end_beam, batch,
      [&](Index beam) { rings = stage.rings + beam * stage.beam_rings + lane_index(); },
      [&](const auto& summer, int time) {
        store_pass<Shape>(summer, stage, batch, ring, place + time, in_registers(rings));
      });
}

// One warp's search of one team. Registers are scarce, so it lies in shared memory.
class TeamSearch {
 public:
  // What a lane holds of the present beam. It is loaded while the first stretches are.
  struct Beam {
    int number;
    int live;  // the channels in use in the lane's eighth, if the batch has that
    SumNoise noise;
  };

  __device__ void start(const SumSearch& search, const SumBatch& batch, int team) {
    if (lane_index() == 0) {
      first_ = batch.team_edges[team];
      end_ = batch.team_edges[team + 1];
      terms_ = batch.terms;
      stride_ = batch.scout_stride;
      first_time_ = search.stage.first_spectrum >> batch.level;
      kept_ = search.noise + batch.first_team + team;
      batch_ = &batch;
      eighths_ = (1U << batch.end_eighth) - (1U << batch.first_eighth);
      variance_ = batch.channel_variance;
    }
    __syncwarp();
  }

  __device__ Beam load(const SumSearch& search, int beam) const {
    return {beam,
            (eighths_ >> lane_index() & 1) != 0 ? search.live[Index{beam} * kEighths + lane_index()] : 0,
            kept_[beam * search.team_count]};
  }

  template <class Summer>
  __device__ void search_pass(const SumSearch& search, const Summer& summer, int time, Beam& beam) {
    if (first_ >= end_) return;
    // The middle sum comes last, and is then left in `sums`.
    const int middle = (first_ + end_) / 2;
    typename Summer::Sums sums;
    Word highest[2] = {};
    look_at(summer, middle, stride_, sums, highest);
    // A few terms leave room in 16 bits for their own bias, which saves an addition.
    const int offset = terms_ <= kFewTerms ? terms_ * summer.bias() : kMiddle;
    const auto passes = [&](int section, int limit) {
      return summer.active &&
             static_cast<int>(umax(highest[section] & 0xffffU, highest[section] >> 16)) - offset > limit;
    };
    SumNoise& noise = beam.noise;
    const float white = white_variance(variance_, warp_sum(beam.live));
#pragma unroll
    for (int section = 0; section < 2; ++section) {
      if (section == summer.sections) break;
      const int own_time = time + section * 2 * summer.half;
      NoiseGate gate(noise, white);
      int distances = 0;
      int squares = 0;
#pragma unroll
      for (int i = 0; i < 2 * Summer::kDepth; ++i) {
        const int value = plus_half(sums[section][i / 2], i % 2, -offset);
        const int distance = summer.active ? gate.clip().distance(value) : 0;
        distances += distance;
        squares += distance * distance;
      }
      noise = gate.learn(warp_sum(distances), warp_sum(squares), 2 * summer.half, first_time_ + own_time);
      if (__ballot_sync(kWholeWarp, passes(section, gate.threshold(search.scout_snr()))) == 0) continue;
      if (Summer::kDepth > 1 && stride_ > 1 && end_ - first_ > 1) {
        typename Summer::Sums others;
        Word more[2] = {};
        look_at(summer, middle - 1, 2, others, more);
        highest[section] = __vmaxu2(highest[section], more[section]);
      }
      if (passes(section, gate.threshold(search.seed_snr)))
        offer_peaks(search, beam.number, summer, own_time, section, gate);
    }
    if (lane_index() == 0) kept_[beam.number * search.team_count] = noise;
  }

 private:
  static constexpr int kFewTerms = 2;

  // Makes the team's sums that are a multiple of `stride` from `last`, and ends with that one. The stride is
  // 1 or 2. Raises each section's `highest` to their samples.
  template <class Summer>
  __device__ void look_at(const Summer& summer, int last, int stride, typename Summer::Sums& sums,
                          Word (&highest)[2]) const {
    const int first = first_ + ((last - first_) & (stride - 1));
    const int end = end_;
    with_count<kEighths>(terms_, [&](auto count) {
      const auto start =
          count.value <= kFewTerms ? typename Summer::Totals{} : summer.start(count.value, kMiddle);
      int sum = last;
#pragma unroll 1
      do {
        sum = sum + stride < end ? sum + stride : first;
        summer.template add<count.value>(sum, start, sums);
        for (int section = 0; section < 2; ++section) {
          for (const Word word : sums[section]) highest[section] = __vmaxu2(highest[section], word);
        }
      } while (sum != last);
    });
  }

  // Few sections have a peak, so those are summed again, and no sums need be kept.
  template <class Summer>
  __device__ void offer_peaks(const SumSearch& search, Index beam, const Summer& summer, int time,
                              int section, const NoiseGate& gate) const {
    const int threshold = gate.threshold(search.seed_snr);
#pragma unroll 1
    for (int sum = first_; sum < end_; ++sum) {
      typename Summer::Sums sums;
      summer.add_slowly(sum, terms_, summer.start(terms_, kMiddle), sums);
      unsigned above = 0;
      for (int i = 0; i < 2 * Summer::kDepth; ++i)
        above |= plus_half(sums[section][i / 2], i % 2, -kMiddle) > threshold ? 1U << i : 0;
      for (; above != 0; above &= above - 1) {
        const int i = __ffs(static_cast<int>(above)) - 1;
        Word word = 0;
        for (int j = 0; j < Summer::kDepth; ++j) word = j == i / 2 ? sums[section][j] : word;
        const int at = time + summer.time_of(i / 2, i % 2) + lane_index();
        const Index cell = search.cell_of(beam, *batch_, sum, at);
        const auto key = gate.key(plus_half(word, i % 2, -kMiddle), batch_->first_sum + sum, at);
        if (atomicMax(as_atomic(search.cells + cell), key) != 0) continue;
        search.peaks[1 + atomicAdd(reinterpret_cast<unsigned long long*>(&search.peaks->index), 1)].index =
            cell;
      }
    }
  }

  alignas(16) int first_;  // the team's sums, in the batch
  int end_;
  int terms_;
  int stride_;        // of its scouts
  unsigned eighths_;  // a bit for each that the batch touches
  float variance_;    // its channel_variance
  Index first_time_;
  SumNoise* kept_;  // in the first beam
  const SumBatch* batch_;
};

template <class Shape>
__global__ void __launch_bounds__(Shape::kThreads, Shape::kBlocks) search_sums_kernel(SumSearch search) {
  const SumStage& stage = search.stage;
  const BlockWork work(stage);
  const SumBatch& batch = *work.batch;
  if (stage.spent(batch)) return;
  __shared__ TeamSearch teams[Shape::kWarps];
  const int team = uniform_warp();
  teams[team].start(search, batch, team);
  TeamSearch::Beam own{};
  for_each_pass<Shape>(
      stage, work.first_beam, work.end_beam, batch, [&](int beam) { own = teams[team].load(search, beam); },
      [&](const auto& summer, int time) { teams[team].search_pass(search, summer, time, own); });
}

// The threads take the listed peaks in turn, and move each one's key out of its cell.
__global__ void take_keys_kernel(Survivor* peaks, std::uint64_t* cells) {
  for (Index i = 1 + thread_index(); i <= peaks->index; i += Index{gridDim.x} * blockDim.x) {
    peaks[i].key = cells[peaks[i].index];
    cells[peaks[i].index] = 0;
  }
}

}  // namespace

void GpuPulseKernels::store_sums(const SumStage& stage) {
  launch(target_, BlockWork::blocks(stage, StoreShape::kThreads), store_sums_kernel<StoreShape>, stage);
}

void GpuPulseKernels::search_sums(const SumSearch& search) {
  launch(target_, BlockWork::blocks(search.stage, SearchShape::kThreads), search_sums_kernel<SearchShape>,
         search);
  launch(target_, Blocks{search.stage.beams}, take_keys_kernel, search.peaks, search.cells);
}

}  // namespace beamsift::gpu
