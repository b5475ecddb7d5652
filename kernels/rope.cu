// Rotary position embedding, in place, a block to a token. Element i of a head turns with element
// i + pairs, through an angle that is the float product of the position and a frequency.
#include <cuda_runtime.h>

__global__ void rope(float* __restrict__ x, const int* __restrict__ positions,
                     const float* __restrict__ frequencies, int heads, int pairs) {
  const int token = blockIdx.x;
  for (int i = threadIdx.x; i < pairs; i += blockDim.x) {
    const float angle = positions[token] * frequencies[i];
    float sine, cosine;
    sincosf(angle, &sine, &cosine);
    for (int head = 0; head < heads; ++head) {
      float* vector = x + (token * heads + head) * 2 * pairs;
      const float real = vector[i];
      const float imaginary = vector[i + pairs];
      vector[i] = real * cosine - imaginary * sine;
      vector[i + pairs] = real * sine + imaginary * cosine;
    }
  }
}
