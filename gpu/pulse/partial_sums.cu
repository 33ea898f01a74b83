// The GPU's kernels for the stages of pipeline/pulse/first_pass/partial_sums.hpp. Each block makes one batch
// of one beam. Blocks take the beams in turn, so that the longest batches of all beams start first.

#include "gpu/pulse/batch_summer.cuh"
#include "gpu/pulse/kernels.hpp"

namespace beamsift::gpu {
namespace {

// Shared memory has room for this many blocks on one multiprocessor of an H100.
constexpr int kBatchesAtOnce = 4;

// The warp's number in its block. The shuffle tells the compiler that the warp cannot diverge on it.
__device__ int own_warp() { return __shfl_sync(kWholeWarp, static_cast<int>(threadIdx.x) / kWarpThreads, 0); }

// A StoredSum, with the place in its ring at which the chunk starts.
struct alignas(16) SumTarget {
  StoredSum sum;
  int place;
};

// The warps take the batch's sums in turn.
template <int Depth, class Summer>
__device__ void store_batch(Summer& summer, int count, const SumTarget* targets, SumCode* rings, int shift,
                            int limit) {
  // With this start, a sum whose code is linear has no bits outside `linear`.
  const Word start = in_both((1 << shift >> 1) + (kLinearSums << shift));
  const Word linear = in_both((2 * kLinearSums << shift) - 1);
  const int warp = own_warp();
  for (int time = 0; time < summer.length; time += 2 * summer.half * summer.sections) {
    summer.start_pass(time);
    for (int sum = warp; sum < count; sum += kBlockWarps) {
      const SumTarget target = targets[sum];
      typename Summer::Sums sums;
      with_count<kMaxTerms>(target.sum.terms,
                            [&](auto terms) { summer.template add<terms.value>(sum, start, sums); });
      if (!summer.active) continue;
#pragma unroll
      for (int section = 0; section < Summer::kMostSections; ++section) {
        if (section == summer.sections) break;
        const unsigned place = target.place + time + section * kMaxSection;
        SumCode* out = rings + (target.sum.ring.offset * SumRing::kUnit +
                                umin(place, place - target.sum.ring.length) + lane_index());
        Word bits = 0;
        for (const Word word : sums[section]) bits |= word;
        const auto write = [&](const auto& code_of) {
          for (int i = 0; i < 2 * Depth; ++i)
            out[summer.time_of(i / 2, i % 2)] = code_of(sums[section][i / 2], i % 2);
        };
        if ((bits & ~linear) == 0) {
          write([&](Word word, int half) { return static_cast<SumCode>(word >> (16 * half + shift)); });
        } else {
          write([&](Word word, int half) {
            return sum_code(half_of(word - in_both(kLinearSums << shift) + kOffsetHalves, half) >> shift,
                            limit);
          });
        }
      }
    }
  }
}

__global__ void __launch_bounds__(kBlockThreads, kBatchesAtOnce) store_sums_kernel(SumStage stage) {
  __shared__ BatchMemory memory;
  __shared__ SumTarget targets[kBatchSums];
  const Index beam = blockIdx.x % stage.history.beams;
  const SumBatch& batch = stage.batches[blockIdx.x / stage.history.beams];
  if (stage.spent(batch)) return;
  // The first warps have the stretches to read.
  if (const auto own = static_cast<int>(kBlockThreads - 1 - threadIdx.x); own < batch.sums) {
    const StoredSum sum = stage.sums[batch.first_sum + own];
    targets[own] = {sum, sum.ring.place(stage.first_spectrum >> batch.level)};
  }
  with_summer(stage, beam, batch, memory, [&](auto&& summer, auto depth) {
    store_batch<depth.value>(summer, batch.sums, targets, stage.rings + beam * stage.beam_rings, stage.shift,
                             stage.limit);
  });
}

// Few sections have a peak, so those are summed again, and no sums need be kept.
template <int Depth, class Summer>
__device__ void offer_peaks(const Summer& summer, const SumSearch& search, Index beam, const SumBatch& batch,
                            int first, int end, int time, int section, const NoiseGate& gate) {
  const int threshold = gate.threshold(search.seed_snr);
#pragma unroll 1
  for (int i = first * 2 * Depth; i < end * 2 * Depth; ++i) {
    const int sum = i / (2 * Depth);
    const int value =
        half_of(summer.add_word(sum, batch.terms, kOffsetHalves, section, i / 2 % Depth), i % 2);
    if (value <= threshold) continue;
    const int at = time + summer.time_of(i / 2 % Depth, i % 2) + lane_index();
    const Index cell = search.cell_of(beam, batch, sum, at);
    if (atomicMax(as_atomic(search.cells + cell), gate.key(value, batch.first_sum + sum, at)) == 0)
      search.peaks[1 + atomicAdd(reinterpret_cast<unsigned long long*>(&search.peaks->index), 1)].index =
          cell;
  }
}

// A team's noise, and the least variance that it may have.
struct TeamNoise {
  SumNoise noise;
  float white;
};

// Each warp searches one team. Registers are scarce, so the team's noise waits in shared memory.
template <int Depth, class Summer>
__device__ void search_batch(Summer& summer, const SumSearch& search, Index beam, const SumBatch& batch,
                             TeamNoise* teams) {
  static_assert(kBatchSums == kBlockWarps * kTeamSums);
  const int first = own_warp() * kTeamSums;
  const int end = min(batch.sums, first + kTeamSums);
  const int terms = batch.terms;
  TeamNoise& team = teams[first / kTeamSums];
  for (int time = 0; time < summer.length; time += 2 * summer.half * summer.sections) {
    summer.start_pass(time);
    if (first >= end) continue;
    // The middle sum comes last, and is then left in `sums`.
    typename Summer::Sums sums;
    Word highest[Summer::kMostSections] = {};
    with_count<kEighths>(terms, [&](auto count) {
      int sum = (first + end) / 2;
#pragma unroll 1
      do {
        sum = sum + 1 < end ? sum + 1 : first;
        summer.template add<count.value>(sum, kOffsetHalves, sums);
        for (int section = 0; section < Summer::kMostSections; ++section) {
          for (const Word word : sums[section]) highest[section] = __vmaxu2(highest[section], word);
        }
      } while (sum != (first + end) / 2);
    });
    SumNoise noise = team.noise;
#pragma unroll
    for (int section = 0; section < Summer::kMostSections; ++section) {
      if (section == summer.sections) break;
      const int own_time = time + section * kMaxSection;
      NoiseGate gate(noise, team.white);
      int distances = 0;
      int squares = 0;
#pragma unroll
      for (int i = 0; i < 2 * Depth; ++i) {
        const int value = half_of(sums[section][i / 2], i % 2);
        const int distance = summer.active ? gate.clip().distance(value) : 0;
        distances += distance;
        squares += distance * distance;
      }
      noise =
          gate.learn(warp_sum(distances), warp_sum(squares), 2 * summer.half, summer.first_time + own_time);
      const int peak = max(half_of(highest[section], 0), half_of(highest[section], 1));
      if (summer.active && peak > gate.threshold(search.seed_snr))
        offer_peaks<Depth>(summer, search, beam, batch, first, end, own_time, section, gate);
    }
    __syncwarp();
    if (lane_index() == 0) team.noise = noise;
  }
}

__global__ void __launch_bounds__(kBlockThreads, kBatchesAtOnce) search_sums_kernel(SumSearch search) {
  __shared__ BatchMemory memory;
  __shared__ TeamNoise teams[kBlockWarps];
  const SumStage& stage = search.stage;
  const Index beam = blockIdx.x % stage.history.beams;
  const SumBatch& batch = stage.batches[blockIdx.x / stage.history.beams];
  if (stage.spent(batch)) return;
  // The first lane of each warp fetches and returns the noise of its team.
  const auto kept = [&] {
    const auto team = static_cast<int>(threadIdx.x) / kWarpThreads;
    return lane_index() == 0 && team * kTeamSums < batch.sums
               ? search.noise + beam * search.team_count + batch.first_team + team
               : nullptr;
  };
  if (const SumNoise* noise = kept())
    teams[threadIdx.x / kWarpThreads] = {*noise, search.white_variance(beam, batch)};
  with_summer(stage, beam, batch, memory, [&](auto&& summer, auto depth) {
    search_batch<depth.value>(summer, search, beam, batch, teams);
  });
  if (SumNoise* noise = kept()) *noise = teams[threadIdx.x / kWarpThreads].noise;
}

// The threads take the listed peaks in turn, and move each one's key out of its cell.
__global__ void take_keys_kernel(Survivor* peaks, std::uint64_t* cells) {
  for (Index i = 1 + thread_index(); i <= peaks->index; i += Index{gridDim.x} * blockDim.x) {
    peaks[i].key = cells[peaks[i].index];
    cells[peaks[i].index] = 0;
  }
}

Blocks blocks_for(const SumStage& stage) {
  return {stage.batch_count * stage.history.beams, kBlockThreads, Pace::bulk};
}

}  // namespace

void GpuPulseKernels::store_sums(const SumStage& stage) {
  launch(target_, blocks_for(stage), store_sums_kernel, stage);
}

void GpuPulseKernels::search_sums(const SumSearch& search) {
  launch(target_, blocks_for(search.stage), search_sums_kernel, search);
  launch(target_, Blocks{search.stage.history.beams}, take_keys_kernel, search.peaks, search.cells);
}

}  // namespace beamsift::gpu
