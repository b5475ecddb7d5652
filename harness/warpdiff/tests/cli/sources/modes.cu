// Small programs for `exec`, chosen by the first argument. One build serves them all. With `wrong`
// as the second argument, each has a fault that shows on AMD alone.
#include <cuda_runtime.h>
#include <unistd.h>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#ifdef __HIP_PLATFORM_AMD__
const int AMD = 1;
#else
const int AMD = 0;
#endif

struct Body {
    float mass;
    int cell;
    char flag;
    float* next;
    const char* label;
};

__device__ float last;

// A float that is one step further on AMD, as a harmless difference in rounding would make it.
__device__ float rounded(float x) { return __int_as_float(__float_as_int(x) + AMD); }

__global__ void count(int* y, int from) { y[threadIdx.x] = from + threadIdx.x; }
__global__ void square(float* x) { x[threadIdx.x] = threadIdx.x * threadIdx.x; }
__global__ void total(const float* x, float* sum, int first) {
    float v = x[threadIdx.x];
    for (int gap = first ? first : warpSize / 2; gap > 0; gap /= 2) v += __shfl_down_sync(0xffffffff, v, gap);
    if (threadIdx.x % warpSize == 0) atomicAdd(sum, v);
}
__global__ void share(float* x, const float* sum) { x[threadIdx.x] /= *sum; }
__global__ void rows(int* y, int lanes) {
    if (threadIdx.x % warpSize == 0) y[threadIdx.x / warpSize + blockIdx.x * (64 / lanes)] = 1;
}
extern "C" __global__ void move(Body* bodies, float* masses, int stray) {
    Body& body = bodies[threadIdx.x];
    body.mass = last = rounded(3.0f);
    body.cell = 5 + stray;
    body.next = masses + threadIdx.x;
}
__global__ void opaque(void* y) { *static_cast<float*>(y) = rounded(3.0f); }
__global__ void spin(volatile int* flag) {
    while (*flag == 0) {}
}

template <class T> T* device(int n) {
    T* memory;
    cudaMalloc(&memory, n * sizeof(T));
    return memory;
}

int main(int argc, char** argv) {
    auto is = [&](const char* mode) { return strcmp(argv[1], mode) == 0; };
    const int wrong = AMD && argc > 2;
    const auto down = cudaMemcpyDeviceToHost;
    int host[128], lanes;
    cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0);
    int* y = device<int>(128);
    float* x = device<float>(128);
    float* sum = device<float>(1);

    if (is("chain")) {
        cudaMemset(sum, 0, 4);
        square<<<1, 128>>>(x);
        total<<<1, 128>>>(x, sum, argc > 2 ? 16 : 0);
        share<<<1, 128>>>(x, sum);
        cudaMemcpy(host, x, 512, down);
    } else if (is("pieces")) {
        count<<<1, 128>>>(y, wrong);
        if (AMD) for (int at = 96; at >= 0; at -= 32) cudaMemcpy(host + at, y + at, 128, down);
        else cudaMemcpy(host, y, 512, down);
    } else if (is("rows")) {
        // Most of `y` is never written on either side.
        rows<<<wrong ? 2 : lanes / 16, 64>>>(y, wrong ? 32 : lanes);
        cudaMemcpy(host, y, 512, down);
    } else if (is("managed")) {
        int *scratch, *result;
        cudaMallocManaged(&scratch, 512);
        cudaMallocManaged(&result, 512);
        count<<<1, lanes>>>(scratch, lanes);
        count<<<1, 128>>>(result, wrong);
        cudaDeviceSynchronize();
        printf("%d\n", result[5]);
    } else if (is("structs")) {
        Body bodies[4] = {{0, 0, 0, nullptr, argv[1]}};
        Body* moved = device<Body>(4);
        cudaMemcpy(moved, bodies, sizeof bodies, cudaMemcpyHostToDevice);
        move<<<1, 1>>>(moved, x, wrong);
        cudaMemcpy(bodies, moved, sizeof bodies, down);
        cudaMemcpyFromSymbol(host, last, 4);
    } else if (is("opaque")) {
        opaque<<<1, 1>>>(sum);
        cudaMemcpy(host, sum, 4, down);
    } else if (is("clock") || is("pid")) {
        srand(is("clock") ? time(nullptr) : getpid());
        count<<<1, 128>>>(y, rand() / 2);
        cudaMemcpy(host, y, 512, down);
        printf("took %ld\n", clock());
    } else if (is("stdin")) {
        count<<<1, 128>>>(y, 0);
        cudaMemcpy(host, y, 512, down);
        printf("<b>]]>\x1b[2J\n::error::x\n");
        return getchar() - '0';
    } else if (is("overrun")) {
        count<<<1, 128>>>(y + wrong, 0);
        cudaMemcpy(host, y, 512, down);
    } else if (is("spin")) {
        cudaMemset(y, 0, 4);
        spin<<<1, 1>>>(y);
        cudaDeviceSynchronize();
    } else if (is("sleep")) {
        pause();
    }
}
