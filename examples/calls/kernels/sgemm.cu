// C = alpha * A B + beta * C, row-major, by a tiled kernel and its launcher.
#include <cuda_runtime.h>

constexpr int TILE = 16;

__global__ void sgemm_tiled(int m, int n, int k, float alpha, const float* a, const float* b,
                            float beta, float* c) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y, col = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        tile_a[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        tile_b[y][x] = col < n && start + y < k ? b[(start + y) * n + col] : 0;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += tile_a[y][i] * tile_b[i][x];
        __syncthreads();
    }
    if (row < m && col < n) c[row * n + col] = alpha * sum + beta * c[row * n + col];
}

cudaError_t sgemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta,
                  float* c, cudaStream_t stream) {
    const dim3 block(TILE, TILE), grid((n + TILE - 1) / TILE, (m + TILE - 1) / TILE);
    sgemm_tiled<<<grid, block, 0, stream>>>(m, n, k, alpha, a, b, beta, c);
    return cudaGetLastError();
}
