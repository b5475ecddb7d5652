#include <torch/extension.h>

constexpr int TILE = 8;

// A warp takes a row, and the launcher counts 32 lanes in each.
__global__ void first_column(float* out, const float* in, int height, int width) {
    const int row = blockIdx.x * (blockDim.x / warpSize) + threadIdx.x / warpSize;
    if (row < height && threadIdx.x % warpSize == 0) out[row] = in[row * width];
}

void take_first(float* y, const float* x, int batch, int rows, int cols, int block_size, cudaStream_t stream) {
    const int all = batch * rows;
    first_column<<<(all * 32 + block_size - 1) / block_size, block_size, 0, stream>>>(y, x, all, cols);
}

template <class T>
__global__ void twice(T* data, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) reinterpret_cast<T*>(&data[i])[0] *= 2;
}

template <class T>
void twice_on_host(T* values, int count) {
    T* copy;
    cudaMalloc(&copy, count * sizeof(T));
    cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice);
    twice<<<(count + 63) / 64, 64>>>(copy, count);
    cudaMemcpy(values, copy, count * sizeof(T), cudaMemcpyDeviceToHost);
    cudaFree(copy);
}

void test(double* values) { twice_on_host<double>(values, 9); }

__global__ void square(float* squares, const float* x, int n) {
    if (blockIdx.x < n) squares[blockIdx.x] = x[blockIdx.x] * x[blockIdx.x];
}

__global__ void add_up(float* sum, float* terms, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) atomicAdd(sum, terms[i]);
}

void norm(float* sum, float* squares, const float* x, int n) {
    cudaMemsetAsync(sum, 0, sizeof(float));
    square<<<n, 1>>>(squares, x, n);
    add_up<<<1, 64>>>(sum, squares, n);
}

template <int Rows>
__global__ void shift(float* y, const float* x, int rows, int cols, float offset) {
    extern __shared__ float row[];
    const int r = blockIdx.x * Rows + threadIdx.y;
    if (r >= rows) return;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) {
        row[threadIdx.y * cols + c] = x[r * cols + c];
        y[r * cols + c] = row[threadIdx.y * cols + c] + offset;
    }
}

void shift_tensor(torch::Tensor y, torch::Tensor x) {
    const int height = x.size(0), width = x.size(-1);
    dim3 block(32, TILE), grid((height + block.y - 1) / block.y);
    shift<TILE><<<grid, block, TILE * width * sizeof(float)>>>(y.data_ptr<float>(), x.data_ptr<float>(), height, width, 0.5f);
}
