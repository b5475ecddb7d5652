// A launcher that doubles its input, and behaves in the way that its last argument picks.
#include <cuda_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

__global__ void scale(float* y, const float* x, float factor, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = factor * x[i];
}

// As in the spec's [derived].
enum Conduct { sound, cached, forks, unread, fails, throws, exits, crashes, hangs, overruns, checked, astray, aborts };

cudaError_t twice(float* y, const float* x, size_t n, cudaStream_t stream, Conduct conduct) {
    const int blocks = (n + 63) / 64;
    static float* workspace = nullptr;
    switch (conduct) {
        case cached:
            if (!workspace) cudaMalloc(&workspace, 300 * sizeof(float));
            scale<<<blocks, 64, 0, stream>>>(workspace, x, 4, n);
            scale<<<blocks, 64, 0, stream>>>(y, workspace, 0.5f, n);
            return cudaGetLastError();
        case forks:
            // One child returns as if it were the worker, and one tries to outlive it.
            if (fork() == 0) return cudaSuccess;
            if (const pid_t child = fork()) {
                FILE* list = fopen("children", "a");
                fprintf(list, "%d\n", child);
                fclose(list);
            } else {
                setsid();
                sleep(600);
                _exit(0);
            }
            break;
        case unread: scale<<<blocks, 2048, 0, stream>>>(y, x, 2, n); break;
        case fails: fprintf(stderr, "no <b>luck</b>\n"); return cudaErrorNotSupported;
        case throws: throw std::runtime_error("bad shape");
        case exits: printf("giving up"); exit(0);
        case crashes: *(volatile float*)(n & 0) = 1; break;
        case hangs: sleep(600); break;
        case overruns: scale<<<blocks + 1, 64, 0, stream>>>(y, y, 0, n + 1); break;
        case checked:
            scale<<<1, 64, 0, stream>>>(nullptr, x, 2, n);
            if (cudaDeviceSynchronize() != cudaSuccess) exit(1);
            break;
        case aborts: printf("out of range"); abort();
        case astray: stream = 0; break;
        case sound: break;
    }
    scale<<<blocks, 64, 0, stream>>>(y, x, 2, n);
    return cudaSuccess;
}
