#include <cfloat>

__global__ void saxpy(int n, float a, float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void row_max(float* out, const float* in, int rows, int cols) {
    extern __shared__ float best[];
    const float* row = in + blockIdx.x * cols;
    float most = -FLT_MAX;
    for (int j = threadIdx.x; j < cols; j += blockDim.x) most = fmaxf(most, row[j]);
    best[threadIdx.x] = most;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int j = 1; j < blockDim.x; ++j) most = fmaxf(most, best[j]);
    out[blockIdx.x] = most;
}

__global__ void matmul(const float* a, const float* b, float* c, int m, int n, int k) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= m || col >= n) return;
    float sum = 0;
    for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = sum;
}

__global__ void total(const float* x, float* sum, size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(sum, x[i] * x[i]);
    }
}

namespace dsp {

#define TAPS 3
__constant__ float taps[TAPS];

template <class T>
__global__ void filter(const T* x, T* y) {
    const int i = threadIdx.x + blockDim.x * blockIdx.x;
    y[i] = taps[i % TAPS] * x[i];
}

void launch(double* x) { filter<double><<<1, 64>>>(x, x); }

}  // namespace dsp

struct Vectors {
    const float4* data;
    int size;
};

__global__ void copy(Vectors in, float4* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < in.size) out[i] = in.data[i];
}
