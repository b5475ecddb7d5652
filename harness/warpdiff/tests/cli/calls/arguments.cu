// Each function adds a multiple of x to y, and takes its arguments in another form.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

// Projects have such macros, and the entries must not mind.
#define T 1
#define N 2

__global__ void add(float* y, const float* x, float factor, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] += factor * x[i];
}

__global__ void add_rows(float* const* y, const float* const* x, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) y[blockIdx.x][i] += 4 * x[blockIdx.x][i];
}

namespace ops {
template <class Real, int FACTOR>
static void templated(Real* y, const Real* x, long n, cudaStream_t stream = 0) {
    add<<<1, 64, 0, stream>>>(y, x, FACTOR, n);
}
}  // namespace ops

void overloaded(double*, const double*, double, size_t) {}
void overloaded(__half*, const __half*, double, size_t) {}
bool overloaded(float* y, const float* x, double factor, size_t n) {
    add<<<1, 64>>>(y, x, factor, n);
    return true;
}

extern "C" int batched(float** y, const float* const* x, int rows, int n) {
    add_rows<<<rows, 64>>>(y, x, n);
    return rows > 0 ? 7 : -1;
}

void listed(void** both, const float* factor, const int& n) {
    add<<<1, 64>>>((float*)both[0], (float*)both[1], *factor, n);
}

struct Problem {
    int8_t factor;
    struct {
        float* y;
        const void* x;
    } data;
    int shape[2];
    cudaStream_t stream;
};
void in_struct(const Problem& it, dim3 block) {
    add<<<1, block, 0, it.stream>>>(it.data.y, (const float*)it.data.x, it.factor, it.shape[0] * it.shape[1]);
}

void from_host(uint32_t* y, const float* x, __half factor, int n) {
    float* copy;
    cudaMalloc(&copy, n * sizeof(float));
    cudaMemcpy(copy, x, n * sizeof(float), cudaMemcpyHostToDevice);
    add<<<1, 64>>>((float*)y, copy, __half2float(factor), n);
    cudaFree(copy);
}
