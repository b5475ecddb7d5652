// One step of AdamW: Adam with bias correction and decoupled weight decay.
#include <cuda_runtime.h>

struct AdamW {
  float rate;
  float beta1;
  float beta2;
  float eps;
  float decay;
  int step;  // from 1
};

// 1 - beta^step. Taken from powf, it would lose ten bits at beta = 0.999.
__device__ float bias_correction(float beta, int step) { return -expm1f(step * logf(beta)); }

__global__ void adamw(float* __restrict__ weights, float* __restrict__ m, float* __restrict__ v,
                      const float* __restrict__ grad, int n, AdamW p) {
  const float correction1 = bias_correction(p.beta1, p.step);
  const float correction2 = bias_correction(p.beta2, p.step);
  const int stride = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
    const float g = grad[i];
    const float mean = p.beta1 * m[i] + (1.0f - p.beta1) * g;
    const float square = p.beta2 * v[i] + (1.0f - p.beta2) * g * g;
    const float direction = (mean / correction1) / (sqrtf(square / correction2) + p.eps);
    weights[i] -= p.rate * (direction + p.decay * weights[i]);
    m[i] = mean;
    v[i] = square;
  }
}
