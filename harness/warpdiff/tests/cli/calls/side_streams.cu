// A launcher that doubles its input with the help of a stream or a staging buffer of its own.
#include <cuda_runtime.h>

__global__ void scale(float* y, const float* x, float factor, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = factor * x[i];
}

// As in the spec's [derived].
enum Way { joined, unforked, unjoined, staged, restaged, peeked };

void twice(float* y, const float* x, int n, cudaStream_t stream, Way way) {
    static cudaStream_t side;
    static cudaEvent_t event;
    static float *scratch, *pinned;
    if (!side) {
        cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
        cudaMalloc(&scratch, 64 * sizeof(float));
        cudaMallocHost((void**)&pinned, 64 * sizeof(float));
    }
    if (way >= staged) {
        cudaMemcpyAsync(pinned, x, n * sizeof(float), cudaMemcpyDeviceToHost, stream);
        if (way != peeked) cudaStreamSynchronize(stream);
        for (int i = 0; i < n; ++i) pinned[i] *= 4;
        scale<<<1, 64, 0, stream>>>(y, pinned, 0.5f, n);
        pinned[way == restaged ? 0 : 63] = 0;
        return;
    }
    cudaEventRecord(event, stream);
    if (way != unforked) cudaStreamWaitEvent(side, event, 0);
    scale<<<1, 64, 0, side>>>(way == unjoined ? y : scratch, x, 2, n);
    if (way == unjoined) return;
    cudaEventRecord(event, side);
    cudaStreamWaitEvent(stream, event, 0);
    scale<<<1, 64, 0, stream>>>(y, scratch, 1, n);
}
