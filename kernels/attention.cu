// softmax(Q K^T / sqrt(d)) V without storing the scores. A thread owns a query; the block walks the
// keys a tile at a time, and each thread rescales its sums whenever its greatest score grows.
#include <cuda_runtime.h>

#include <cmath>

constexpr int kBlock = 64;
constexpr int kKeyTile = 16;

struct Attention {
  const float* q;  // [heads, queries, d]
  const float* k;  // [heads, keys, d]
  const float* v;  // [heads, keys, d]
  float* out;      // [heads, queries, d]
  int queries;
  int keys;
  bool causal;  // the queries are the last of the keys' tokens, and see none after their own
};

template <int kDim>
__global__ void __launch_bounds__(kBlock) attention(Attention p) {
  __shared__ float k_tile[kKeyTile * kDim];
  __shared__ float v_tile[kKeyTile * kDim];
  const int head = blockIdx.y;
  const int query = blockIdx.x * kBlock + threadIdx.x;
  const int row = (head * p.queries + query) * kDim;
  // A thread without a query sees no key, but still loads tiles and meets the barriers.
  const bool live = query < p.queries;
  const int visible = !live ? 0 : p.causal ? p.keys - p.queries + query + 1 : p.keys;

  float q[kDim];
  for (int d = 0; d < kDim; ++d) q[d] = live ? p.q[row + d] / sqrtf(kDim) : 0.0f;
  float peak = -INFINITY;
  float total = 0.0f;
  float sums[kDim] = {};

  for (int start = 0; start < p.keys; start += kKeyTile) {
    const int first = (head * p.keys + start) * kDim;
    for (int i = threadIdx.x; i < min(kKeyTile, p.keys - start) * kDim; i += kBlock) {
      k_tile[i] = p.k[first + i];
      v_tile[i] = p.v[first + i];
    }
    __syncthreads();

    for (int key = 0; key < min(kKeyTile, visible - start); ++key) {
      float score = 0.0f;
      for (int d = 0; d < kDim; ++d) score = fmaf(q[d], k_tile[key * kDim + d], score);
      if (score > peak) {
        const float rescale = expf(peak - score);
        total *= rescale;
        for (int d = 0; d < kDim; ++d) sums[d] *= rescale;
        peak = score;
      }
      const float weight = expf(score - peak);
      total += weight;
      for (int d = 0; d < kDim; ++d) sums[d] = fmaf(weight, v_tile[key * kDim + d], sums[d]);
    }
    __syncthreads();  // before the next tile overwrites this one
  }

  if (live) {
    for (int d = 0; d < kDim; ++d) p.out[row + d] = sums[d] / total;
  }
}
