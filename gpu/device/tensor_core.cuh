#pragma once

// The two instructions by which kernels use the tensor cores. Every card from compute capability 7.5
// on has them. The lint, which cannot read PTX, gets only their declarations.

namespace beamsift::gpu {

// Rounds two floats to 16 bits each. `first` goes into the low half.
__device__ unsigned pack_halves(float first, float second);

// Adds the product of a 16 x 8 matrix and an 8 x 8 matrix of 16-bit floats to a 16 x 8 matrix of floats. All
// lanes of the warp must call it. With g = lane / 4 and t = lane % 4, a lane holds:
//
//   upper    the left matrix's row g, columns 2t and 2t + 1
//   lower    the same columns of its row g + 8
//   right    the right matrix's column g, rows 2t and 2t + 1
//   sums     columns 2t and 2t + 1 of the result's row g, and then of its row g + 8
__device__ void multiply_add(float (&sums)[4], unsigned upper, unsigned lower, unsigned right);

#ifdef __CUDACC__
__device__ __forceinline__ unsigned pack_halves(float first, float second) {
  unsigned packed = 0;
  asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
      : "=r"(packed)
      : "f"(first), "f"(second));
  return packed;
}

__device__ __forceinline__ void multiply_add(float (&sums)[4], unsigned upper, unsigned lower,
                                             unsigned right) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper), "r"(lower), "r"(right));
}
#endif

}  // namespace beamsift::gpu
