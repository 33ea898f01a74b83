// The canceller's launches. pipeline/beams/patches.hpp has the arithmetic. In every kernel, neighbouring
// threads take neighbouring columns of a patch, so their loads from each beam are contiguous.

#include "gpu/beams/kernels.hpp"
#include "gpu/beams/packed_correlation.cuh"
#include "gpu/device/launch.cuh"
#include "pipeline/beams/patches.hpp"

namespace beamsift::gpu {
namespace {

// Patches are few, so each has several warps. A thread needs so many registers that a larger block would have
// to wait for an empty multiprocessor.
constexpr int kCorrelateWarps = 4;

// The total of a value over a block of `Warps` warps, all of whose threads must call it.
template <int Warps>
struct BlockTotal {
  __device__ float operator()(float value) const {
    // Sums take turns in the two rows, so that one barrier is enough for each.
    __shared__ float partial[2][Warps];
    row ^= 1;
    value = warp_sum(value);
    if (lane_index() == 0) partial[row][threadIdx.x / kWarpThreads] = value;
    __syncthreads();
    float total = 0;
    for (const float part : partial[row]) total += part;
    return total;
  }

  mutable int row = 0;
};

// Block p takes patch p. Thread t takes the patch's columns t, t + 128 and so on, and holds its own 160 sums
// of the covariance matrix's lower triangle in registers. The block adds them up, and thread 0 writes the
// matrix and the summary.
__global__ void correlate_kernel(Cancelling cancelling) {
  correlate_patch(cancelling, blockIdx.x, static_cast<int>(threadIdx.x), kCorrelateWarps * kWarpThreads,
                  BlockTotal<kCorrelateWarps>{});
}

// The same for 16-bit samples. The warps take the patch's places in turn, and then thread t adds up their
// parts of entry t of the matrix.
__global__ void correlate_packed_kernel(Cancelling cancelling) {
  constexpr int kAtOnce = PackedCorrelation::kAtOnce;
  constexpr Index kPlaces = PackedCorrelation::kPlaces;
  static_assert(kBlockThreads == kReferences * kReferences);
  __shared__ float matrices[kBlockWarps][kBlockThreads];
  const Index patch = blockIdx.x;
  const Range places = cancelling.beams.columns_of(patch);
  const int warp = uniform_warp();
  PackedCorrelation sums(cancelling);
  for (Index first = places.begin + kPlaces * kAtOnce * warp; first < places.end;
       first += kPlaces * kAtOnce * kBlockWarps) {
    PackedCorrelation::Samples samples[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) samples[i] = sums.load(first + i * kPlaces);
#pragma unroll
    for (const PackedCorrelation::Samples& some : samples) sums.add(some);
  }
  sums.write(matrices[warp]);
  const BlockTotal<kBlockWarps> total;
  const float count = fmaxf(total(sums.count()), 1);
  const float negatives = total(sums.negatives());
  float entry = 0;
  for (const float(&matrix)[kBlockThreads] : matrices) entry += matrix[threadIdx.x];
  cancelling.covariances[patch * kBlockThreads + threadIdx.x] = matrices[0][threadIdx.x] = entry / count;
  __syncthreads();
  if (threadIdx.x == 0)
    cancelling.summaries[patch] = summarise_patch(matrices[0], count, 2 * negatives / count);
}

// Patches are few, so this many blocks share one. A thread holds the 16 references' samples of one place at a
// time.
constexpr int kAverageBlocks = 8;

__global__ void average_kernel(Cancelling cancelling) {
  constexpr int kThreads = kAverageBlocks * kBlockThreads;
  average_patch(cancelling, thread_index() / kThreads, static_cast<int>(thread_index() % kThreads), kThreads);
}

// The system that a block takes, which is one beam in one patch. Neighbouring blocks have the same patch, so
// they find its references in the cache.
__device__ Index own_system(const Cancelling& cancelling) {
  const auto targets = static_cast<unsigned>(cancelling.targets.size());
  return Index{blockIdx.x % targets} * cancelling.active_count + blockIdx.x / targets;
}

// Thread t takes columns t, t + 256 and so on, and holds its own 16 sums of the beam times a reference. The
// block adds them up, and thread 0 writes the system.
__global__ void pose_kernel(Cancelling cancelling) {
  pose_prediction(cancelling, own_system(cancelling), static_cast<int>(threadIdx.x), kBlockThreads,
                  BlockTotal<kBlockWarps>{});
}

// Every thread holds all 16 weights, and thread t takes columns t, t + 256 and so on. The block passes over
// the patch twice to measure the residual's variance, and once more to write the residual.
__global__ void __launch_bounds__(kBlockThreads, 3) subtract_kernel(Cancelling cancelling) {
  __shared__ float cache[kPatchSamples];
  subtract_prediction(cancelling, own_system(cancelling), static_cast<int>(threadIdx.x), kBlockThreads, cache,
                      BlockTotal<kBlockWarps>{});
}

}  // namespace

void GpuBeamKernels::compare_references(const Cancelling& cancelling) {
  const Index patches = cancelling.beams.patches();
  if (PackedCorrelation::suits(cancelling)) {
    launch(target_, Blocks{patches}, correlate_packed_kernel, cancelling);
  } else {
    launch(target_, Blocks{patches, kCorrelateWarps * kWarpThreads}, correlate_kernel, cancelling);
  }
  launch(target_, Blocks{patches * kAverageBlocks}, average_kernel, cancelling);
}

void GpuBeamKernels::pose_predictions(const Cancelling& cancelling) {
  launch(target_, Blocks{cancelling.system_count()}, pose_kernel, cancelling);
}

void GpuBeamKernels::subtract_predictions(const Cancelling& cancelling) {
  launch(target_, Blocks{cancelling.system_count()}, subtract_kernel, cancelling);
}

}  // namespace beamsift::gpu
