#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"

namespace beamsift::gpu {
namespace {

// Gaussian elimination with partial pivoting, wholly in registers. A group of `Lanes` neighbouring lanes
// solves one system, so a warp solves eight small systems or one large one. Lane `own` of a group holds:
//
//   row[], right   row `own` of the matrix, and that element of the right-hand side
//   pivot_step     the step at which this row was the pivot, or `Lanes` until then
//   pivots[k]      the lane that was the pivot at step k (the same in the whole group)
//   solution       unknown number `own`, at the end
//
// Rows are never swapped: the pivot's row is sent to the other lanes by shuffles. A system of a lower order
// is padded with the identity times its largest element. Lanes without a system run on zeros and write
// nothing, because a shuffle needs the whole warp.
template <int Lanes>
__global__ void lu_kernel(LinearSystems systems) {
  const Index system = thread_index() / Lanes;
  const int own = lane_index() % Lanes;
  const int order = systems.order;
  const bool real = system < systems.count && own < order;
  const auto from = [](auto value, int lane) { return __shfl_sync(kWholeWarp, value, lane, Lanes); };
  const auto partner = [](auto value, int mask) { return __shfl_xor_sync(kWholeWarp, value, mask); };

  double row[Lanes];
  double right = real ? systems.vectors[system * order + own] : 0;
  double largest = 0;
#pragma unroll
  for (int j = 0; j < Lanes; ++j) {
    row[j] = real && j < order ? systems.matrices[(system * order + own) * order + j] : 0;
    largest = fmax(largest, fabs(row[j]));
  }
  for (int mask = Lanes / 2; mask > 0; mask /= 2) largest = fmax(largest, partner(largest, mask));

  bool solved = true;
  int pivot_step = Lanes;
  int pivots[Lanes];
#pragma unroll
  for (int k = 0; k < Lanes; ++k) {
    if (k >= order && k == own) row[k] = largest;
    // The pivot is the unused row that is largest in column k, and of equal rows the first. fmax turns NaN
    // into 0.
    double size = pivot_step < k ? -1 : fmax(fabs(row[k]), 0.0);
    int pivot = own;
    for (int mask = Lanes / 2; mask > 0; mask /= 2) {
      const double other_size = partner(size, mask);
      const int other = partner(pivot, mask);
      if (other_size > size || (other_size == size && other < pivot)) {
        size = other_size;
        pivot = other;
      }
    }
    solved = solved && size > kSingularPivot * largest;
    pivots[k] = pivot;
    if (pivot == own) pivot_step = k;
    const double pivot_value = from(row[k], pivot);
    const double factor = pivot_step > k ? row[k] / pivot_value : 0;
#pragma unroll
    for (int j = k + 1; j < Lanes; ++j) row[j] -= factor * from(row[j], pivot);
    right -= factor * from(right, pivot);
  }

  // Back substitution: the pivot of step k gives unknown k, and the pivots of earlier steps subtract it.
  double solution = 0;
#pragma unroll
  for (int k = Lanes - 1; k >= 0; --k) {
    const double value = from(right / row[k], pivots[k]);
    solved = solved && isfinite(value);
    if (pivot_step < k) right -= row[k] * value;
    if (own == k) solution = value;
  }
  if (!real) return;
  systems.vectors[system * order + own] = solved ? solution : 0;
  if (own == 0) systems.singular[system] = solved ? 0 : 1;
}

}  // namespace

void GpuQueue::solve(const LinearSystems& systems) {
  if (systems.order <= kSmallSystemOrder) {
    launch(target_, systems.count * kSmallSystemOrder, lu_kernel<kSmallSystemOrder>, systems);
  } else {
    launch(target_, systems.count * kMaxSystemOrder, lu_kernel<kMaxSystemOrder>, systems);
  }
}

}  // namespace beamsift::gpu
