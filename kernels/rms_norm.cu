// RMS normalisation, a block to a row of float4.
#include <cuda_runtime.h>

#include "warp.cuh"

__global__ void rms_norm(const float4* __restrict__ x, const float4* __restrict__ weight,
                         float4* __restrict__ y, int cols, float eps) {
  const int quads = cols / 4;
  x += blockIdx.x * quads;
  y += blockIdx.x * quads;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < quads; i += blockDim.x) {
    const float4 v = x[i];
    squares += (v.x * v.x + v.y * v.y) + (v.z * v.z + v.w * v.w);
  }
  const float scale = rsqrtf(block_reduce(squares, Sum{}) / cols + eps);

  for (int i = threadIdx.x; i < quads; i += blockDim.x) {
    const float4 v = x[i];
    const float4 w = weight[i];
    y[i] = make_float4(v.x * scale * w.x, v.y * scale * w.y, v.z * scale * w.z, v.w * scale * w.w);
  }
}
