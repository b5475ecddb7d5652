// Each row's greatest element and its column, a warp to a row. As in NumPy, a NaN beats any number
// and the first of equals wins.
#include <cuda_runtime.h>

#include "warp.cuh"

struct Candidate {
  float value;
  int column;
};

__device__ bool beats(Candidate a, Candidate b) {
  const bool a_is_nan = isnan(a.value);
  const bool b_is_nan = isnan(b.value);
  if (a_is_nan != b_is_nan) return a_is_nan;
  if (a_is_nan || a.value == b.value) return a.column < b.column;
  return a.value > b.value;
}

__global__ void argmax(const float* __restrict__ x, float* __restrict__ values,
                       int* __restrict__ columns, int rows, int cols) {
  const int row = warp_id_in_grid();
  if (row >= rows) return;
  x += row * cols;

  Candidate best = {x[0], 0};
  for (int column = lane_id(); column < cols; column += warpSize) {
    const Candidate next = {x[column], column};
    if (beats(next, best)) best = next;
  }
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    const Candidate other = {__shfl_xor_sync(kAllLanes, best.value, distance),
                             __shfl_xor_sync(kAllLanes, best.column, distance)};
    if (beats(other, best)) best = other;
  }
  if (lane_id() == 0) {
    values[row] = best.value;
    columns[row] = best.column;
  }
}
