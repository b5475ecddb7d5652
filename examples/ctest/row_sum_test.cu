// A test as a project might have it already: it knows nothing of warpdiff.
#include <cuda_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void row_sum(const int* x, int* y, int cols) {
    int sum = 0;
    for (int col = threadIdx.x; col < cols; col += warpSize) sum += x[blockIdx.x * cols + col];
    for (int gap = warpSize / 2; gap > 0; gap /= 2) sum += __shfl_down_sync(0xffffffff, sum, gap);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

int main(int argc, char** argv) {
    if (argc != 3) return fprintf(stderr, "usage: %s ROWS COLS\n", argv[0]), 2;
    const int rows = atoi(argv[1]), cols = atoi(argv[2]);
    std::vector<int> x(rows * cols), y(rows);
    for (int i = 0; i < rows * cols; ++i) x[i] = i / cols + 1;

    int *device_x, *device_y, lanes;
    cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0);
    cudaMalloc(&device_x, x.size() * sizeof(int));
    cudaMalloc(&device_y, y.size() * sizeof(int));
    cudaMemcpy(device_x, x.data(), x.size() * sizeof(int), cudaMemcpyHostToDevice);
    row_sum<<<rows, lanes>>>(device_x, device_y, cols);
    cudaMemcpy(y.data(), device_y, y.size() * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(device_x);
    cudaFree(device_y);

    int wrong = 0;
    for (int row = 0; row < rows; ++row) wrong += y[row] != (row + 1) * cols;
    printf("%d of %d rows are wrong\n", wrong, rows);
    return wrong != 0;
}
