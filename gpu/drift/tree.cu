// The Taylor tree on a GPU. pipeline/drift/first_pass/tree.hpp explains its joins, stages and cells.
//
// A block of threads takes one group of rows at one shear, for a run of neighbouring columns. Each thread
// holds one column, with a register for each of the group's rows:
//
//                  thread 0   thread 1   ...   | the last Radix threads
//   sums[0]        row 0      row 0            | only feed
//   sums[1]        row 1      row 1            | the threads
//   ...                                        | to their left
//
// After the joins, sums[d] is the sum along output drift d of the track that starts in the thread's column.

#include "gpu/device/launch.cuh"
#include "gpu/drift/kernels.hpp"

namespace beamsift::gpu {
namespace {

// The shared memory that a block may have on every card without asking. Wider blocks with more of it are no
// faster on an H100.
constexpr std::size_t kStaticSharedBytes = 48 << 10;

// The columns that a block finishes. Its last `radix` columns only feed the others: radix - 1 for the
// steepest track, and one for a box of two columns.
__host__ __device__ constexpr int finished_columns(int radix) { return kBlockThreads - radix; }

// Joins sets of Size rows in pairs, and then joins the results, up to Radix. On entry, sums[k * Size + d] is
// the thread's sum over set k at drift d. Only the second set of a pair is read at other columns, so only
// that set passes through shared memory, as [row][thread]. The two buffers take turns, so that a join needs
// one barrier. If there is room for only one buffer, it needs two.
template <int Radix, int Size>
__device__ __forceinline__ void join(float (&sums)[Radix], float* shared, float* spare) {
  if constexpr (Size < Radix) {
    if (Size > 1 && shared == spare) __syncthreads();
    float* mine = shared + threadIdx.x;
#pragma unroll
    for (int i = 0; i < Radix / 2; ++i)
      mine[Index{i} * kBlockThreads] = sums[i / Size * 2 * Size + Size + i % Size];
    __syncthreads();
    float joined[Radix];
#pragma unroll
    for (int i = 0; i < Radix / 2; ++i) {
      const int block = i / Size * 2 * Size;
      const int drift = i % Size;
      joined[block + 2 * drift] =
          sums[block + drift] + (drift == 0 ? sums[block + Size] : mine[Index{i} * kBlockThreads + drift]);
      joined[block + 2 * drift + 1] = sums[block + drift] + mine[Index{i} * kBlockThreads + drift + 1];
    }
    join<Radix, 2 * Size>(joined, spare, shared);
#pragma unroll
    for (int i = 0; i < Radix; ++i) sums[i] = joined[i];
  }
}

// Offers the thread's sums of `Count` drifts from `First` to the cells. The whole block must call this. A box
// of two columns can only seed if one of them has half of its threshold. Most blocks have no such sum and
// leave at once. In the others, the sums go to shared memory as [drift][thread], and each thread that has
// such a sum tries it with the column on either side.
template <int First, int Count, int Radix>
__device__ __forceinline__ void offer_rows(const TreeStage& stage, const float (&sums)[Radix], float* shared,
                                           int column, int first_drift) {
  const float least_two = stage.least_sum(2);
  float highest = sums[First];
#pragma unroll
  for (int i = 1; i < Count; ++i) highest = fmaxf(highest, sums[First + i]);
  const bool hopeful = threadIdx.x <= finished_columns(Radix) && highest >= 0.5F * least_two;
  if (__syncthreads_or(hopeful) == 0) return;

  float* mine = shared + threadIdx.x;
#pragma unroll
  for (int i = 0; i < Count; ++i) mine[Index{i} * kBlockThreads] = sums[First + i];
  __syncthreads();
  if (!hopeful) return;
  unsigned rows = 0;
#pragma unroll
  for (int i = 0; i < Count; ++i) rows |= sums[First + i] >= 0.5F * least_two ? 1U << i : 0;
  const auto keep_max = [](std::uint64_t* cell, std::uint64_t key) { atomicMax(as_atomic(cell), key); };
  for (; rows != 0; rows &= rows - 1) {
    const int row = __ffs(static_cast<int>(rows)) - 1;
    const int drift = first_drift + First + row;
    for (int side = threadIdx.x > 0 ? -1 : 0; side <= 0 && stage.output_drifts.contains(drift); ++side) {
      if (threadIdx.x + side >= finished_columns(Radix) || column + side >= stage.columns) continue;
      const float one = mine[row * kBlockThreads + side];
      const float two = one + mine[row * kBlockThreads + side + 1];
      if (one >= stage.least_sum(1)) stage.offer(column + side, drift, 1, one, keep_max);
      if (two >= least_two) stage.offer(column + side, drift, 2, two, keep_max);
    }
  }
}

// Blocks are numbered as [group][run of columns][shear]. Shears vary fastest because in a first stage they
// read the same rows, which are then still in the L2 cache.
template <int Radix>
__global__ void __launch_bounds__(kBlockThreads, Radix > 32 ? 2 : 4)
    tree_kernel(TreeStage stage, unsigned shears, unsigned runs) {
  constexpr int kHalf = Radix / 2 * kBlockThreads + Radix;
  constexpr int kBuffers = sizeof(float) * 2 * kHalf <= kStaticSharedBytes ? 2 : 1;
  __shared__ float shared[kBuffers * kHalf];
  const auto shear = static_cast<int>(stage.input_drifts.begin + blockIdx.x % shears);
  const auto column = static_cast<int>(blockIdx.x / shears % runs * finished_columns(Radix) + threadIdx.x);
  const auto group = static_cast<int>(blockIdx.x / shears / runs);
  const Index first = column - static_cast<int>(threadIdx.x);
  if (!stage.wants({first, first + finished_columns(Radix)}, shear)) return;

  float sums[Radix];
  const float* input = stage.input_row(group * Radix, shear) + column;
  const Index step = stage.input_row(1, shear) - stage.input_row(0, shear) + shear;
  const int blocks = stage.blocks - group * Radix;
#pragma unroll
  for (int i = 0; i < Radix; ++i, input += step) {
    const bool present =
        i < blocks && static_cast<unsigned>(column + i * shear) < static_cast<unsigned>(stage.columns);
    sums[i] = present ? __ldg(input) : 0;
  }
  join<Radix, 1>(sums, shared, shared + (kBuffers - 1) * kHalf);

  if (stage.output == nullptr) {
    constexpr int kRows = Radix * kBuffers / 2;
    offer_rows<0, kRows>(stage, sums, shared, column, shear * Radix);
    if constexpr (kRows < Radix) offer_rows<kRows, kRows>(stage, sums, shared, column, shear * Radix);
    return;
  }
  if (threadIdx.x >= finished_columns(Radix) || column >= stage.columns) return;
  const Range rows = stage.output_drifts.shifted(-Index{shear} * Radix).within({0, Radix});
  const auto first_row = static_cast<int>(rows.begin);
  const auto end_row = static_cast<int>(rows.end);
  float* output = stage.output_row(group, shear * Radix) + column;
#pragma unroll
  for (int i = 0; i < Radix; ++i, output += stage.columns) {
    if (i >= first_row && i < end_row) *output = sums[i];
  }
}

// Launches the kernel that was compiled for the stage's radix.
template <int Radix>
void launch_tree(const LaunchTarget& where, const TreeStage& stage) {
  if constexpr (Radix > 2) {
    if (stage.radix < Radix) return launch_tree<Radix / 2>(where, stage);
  }
  const Index shears = stage.input_drifts.size();
  const Index runs = ceil_div(stage.columns, finished_columns(Radix));
  launch(where, Blocks{shears * runs * stage.groups(), kBlockThreads, Pace::bulk}, tree_kernel<Radix>, stage,
         static_cast<unsigned>(shears), static_cast<unsigned>(runs));
}

// Each thread takes one cell.
__global__ void maxima_kernel(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) {
  if (thread_index() >= zones.channels() / kCellChannels) return;
  keep_maximum(cells, maxima, zones, thread_index(),
               [](ZoneParts* parts, ZoneParts part) { atomicOr(parts, part); });
}

}  // namespace

void GpuDriftKernels::sum_tree(const TreeStage& stage) { launch_tree<kMaxRadix>(target_, stage); }

void GpuDriftKernels::keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) {
  launch(target_, zones.channels() / kCellChannels, maxima_kernel, cells, maxima, zones);
}

}  // namespace beamsift::gpu
