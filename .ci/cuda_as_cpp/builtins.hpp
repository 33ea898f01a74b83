#pragma once

// clang-tidy cannot parse a current CUDA Toolkit, so it reads the kernels as plain C++ with these
// declarations in place of what nvcc builds in.

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstring>

#define __launch_bounds__(...)
#define __noinline__

using std::isfinite;
using std::isnan;

extern const dim3 blockDim, blockIdx, gridDim, threadIdx;

void __syncthreads();
void __syncwarp();
int __syncthreads_or(int predicate);
unsigned __ballot_sync(unsigned lanes, int predicate);
int min(int a, int b);
int max(int a, int b);
unsigned umin(unsigned a, unsigned b);
unsigned umax(unsigned a, unsigned b);
int __popc(unsigned bits);
int __ffs(int bits);
unsigned __float_as_uint(float value);
float __uint_as_float(unsigned bits);
unsigned __byte_perm(unsigned low, unsigned high, unsigned selector);
unsigned __vmaxu2(unsigned a, unsigned b);
unsigned __vadd2(unsigned a, unsigned b);
unsigned __vminu2(unsigned a, unsigned b);
unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum);
unsigned __dp2a_hi(unsigned halves, unsigned bytes, unsigned sum);
int __dp2a_lo(int halves, int bytes, int sum);
float __saturatef(float value);
float __fdividef(float a, float b);
unsigned __isGlobal(const void* address);
unsigned __dp4a(unsigned a, unsigned b, unsigned sum);
template <class T>
T __ldg(const T* address);
int atomicAdd(int* address, int value);
unsigned atomicAdd(unsigned* address, unsigned value);
unsigned atomicOr(unsigned* address, unsigned bits);
unsigned long long atomicAdd(unsigned long long* address, unsigned long long value);
unsigned long long atomicMax(unsigned long long* address, unsigned long long value);
template <class T>
T __shfl_sync(unsigned lanes, T value, int lane, int width = 32);
template <class T>
T __shfl_up_sync(unsigned lanes, T value, int distance);
template <class T>
T __shfl_xor_sync(unsigned lanes, T value, int mask);
