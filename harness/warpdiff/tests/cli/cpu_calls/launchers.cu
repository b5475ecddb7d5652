// Ways for host code to make y = 2 x. The modes from 100 up have faults.
#include <cuda_runtime.h>

#include <cassert>
#include <iostream>
#include <random>
#include <vector>
#if defined(__GFX9__)
#define LANES 64
#else
#define LANES 32
#endif

static std::vector<float> one(1, 1.f);
__constant__ float factor;
static __device__ int count;

__host__ __device__ inline float side() {
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
  return 2;
#else
  return 1;
#endif
}

namespace {
template <int Threads, class F>
__global__ void __launch_bounds__(Threads) each(int n, F f) {
  const int i = blockIdx.x * Threads + threadIdx.x;
  if (i < n) f(i);
}
}  // namespace

struct Tag {};

template <class T>
static __global__ void scale(T* __restrict__ y, const T* x, int n, T by = 2, Tag = {}) {
  extern __shared__ float tile[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n) y[i] = by * tile[threadIdx.x];
}
template __global__ void scale(double*, const double*, int, double, Tag);
extern "C" __global__ void by_constant(float* y, const float* x) {
  y[blockIdx.x] = factor * x[blockIdx.x];
  atomicAdd(&count, 1);
}

__global__ void wave_each(float* y, const float* x, int n) {
  const int i = blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
  if (i < n && threadIdx.x % LANES == 0) y[i] = 2 * x[i];
}

__global__ void assembly(float* y) { asm volatile("trap;"); }

cudaError_t twice(float* y, const float* x, int n, int mode, cudaStream_t stream) {
  const int blocks = (n + 63) >> 6, bytes = n * sizeof(float);
  float by = 2, *other;
  int counted = 0;
  switch (mode) {
    case 0: scale<<<blocks, 64, 256, stream>>>(y, x, n); break;
    case 1:
      each<64><<<blocks, 64, 0, stream>>>(n, [=] __device__(int i) { y[i] = 7; });
      each<64><<<blocks, 64, 0, stream>>>(n, [=, half = side() * one[0]] __device__(int i) { y[i] = half * side() * x[i]; });
      break;
    case 2:
      cudaMemcpyToSymbolAsync(factor, &by, sizeof by, 0, cudaMemcpyHostToDevice, stream);
      cudaMemcpyToSymbolAsync(count, &counted, sizeof counted, 0, cudaMemcpyHostToDevice, stream);
      by_constant<<<n, 1, 0, stream>>>(y, x);
      cudaMemcpyFromSymbolAsync(&counted, count, sizeof counted, 0, cudaMemcpyDeviceToHost, stream);
      cudaStreamSynchronize(stream);
      assert(counted == n);
      break;
    case 3: {
      cudaDeviceProp device;
      cudaGetDeviceProperties(&device, 0);
      Tag tag;
      void* args[] = {&y, &x, &n, &by, &tag};
      cudaFuncSetAttribute((const void*)scale<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
      const int lanes = device.warpSize;
      return cudaLaunchKernel((const void*)scale<float>, (n + lanes - 1) / lanes, lanes, args, 60000, stream);
    }
    case 4:
      cudaMallocManaged(&other, bytes);
      scale<float><<<blocks, 64, 256, stream>>>(other, x, n, 1);
      cudaStreamSynchronize(stream);
      for (int i = 0; i < n; ++i) other[i] *= 2;
      cudaMemcpyAsync(y, other, bytes, cudaMemcpyDefault, stream);
      return cudaFree(other);
    case 100: wave_each<<<(n * LANES + 255) / 256, 256, 0, stream>>>(y, x, n); break;
    case 101: each<64><<<blocks, 128, 0, stream>>>(n, [=] __device__(int i) { y[i] = 2 * x[i]; }); return cudaSuccess;
    case 102:
    case 103:
    case 104:
      cudaMalloc(&other, mode == 102 ? bytes - 4 : bytes);
      if (mode != 104) scale<<<blocks, 64, 256, stream>>>(other, x, n);
      if (mode == 103) cudaFree(other);
      scale<float><<<blocks, 64, 256, stream>>>(y, other, n, 1);
      return mode == 103 ? cudaSuccess : cudaFree(other);
    case 105: std::cout << x[0] << std::endl; break;
    case 106: assembly<<<1, 1, 0, stream>>>(y); break;
    case 107:
      scale<<<blocks, 64, 256, stream>>>(y, x, n);
      scale<<<blocks, 64, 256>>>(y, x, n, 3.f);
      break;
  }
  return cudaGetLastError();
}
