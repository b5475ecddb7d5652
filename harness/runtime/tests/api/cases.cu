// Host code for both vendors. The first argument names a case. One that is marked `finds` must give a
// finding of that kind, with those words, at that line. Any other must exit with 0 and give none.
#include <cooperative_groups.h>
#include <cuda_runtime.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CASE(name) if (!strcmp(arguments[1], #name))
#define OK(call) expect((call) == cudaSuccess, __LINE__)
#define EXPECT(truth) expect(truth, __LINE__)

static void expect(bool truth, int line) {
    if (!truth) printf("line %d is wrong\n", line), exit(1);
}

struct Padded {
    char tag;
    int value;
};

struct alignas(16) Point {
    float x, y, z;
};

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int scale;
__managed__ int tally = 40;

__global__ void idle() {}
__global__ void __launch_bounds__(64) narrow() {}
__global__ void count(int* to) { to[threadIdx.x] = threadIdx.x; }
__global__ void twice(int* data) { data[threadIdx.x] *= 2; }
__global__ void lookup(int* to) { to[threadIdx.x] = scale * table[threadIdx.x]++; }
__global__ void add(int* total) { atomicAdd(total, 1), atomicAdd(&tally, 1); }
__global__ void lanes(int* to) { *to = warpSize; }
__global__ void greet(int n) { printf("kernel %d %s\n", n, "here"); }
__global__ void insist(int n) { assert(n == 0); }
__global__ void follow(int** pointers) { *pointers[threadIdx.x] = 7; }
__global__ void unpack(char a, Point p, Padded q, double d, int* to) { *to = a + p.z + q.value + d; }
template <class T> __global__ void move(T* to, const T* from) { to[threadIdx.x] = from[threadIdx.x]; }

__global__ void build(Padded* padded, Point* points) {
    padded[threadIdx.x].tag = 1, padded[threadIdx.x].value = 2;
    points[threadIdx.x].x = 3, points[threadIdx.x].y = 4, points[threadIdx.x].z = 5;
}

__global__ void spill(int* to, int last) {
    extern __shared__ int tile[];
    tile[last] = 9;
    __syncthreads();
    *to = tile[last];
}

// Each block reads what the next one wrote before the barrier.
__global__ void rotate(int* ring, int* to) {
    if (threadIdx.x == 0) ring[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 0) to[blockIdx.x] = ring[(blockIdx.x + 1) % gridDim.x];
}

template <class T = int> static T* fresh(size_t count) {
    T* made;
    OK(cudaMalloc((void**)&made, count * sizeof(T)));
    return made;
}

static int* managed(size_t bytes) {
    int* made;
    OK(cudaMallocManaged((void**)&made, bytes));
    return made;
}

template <class T> static T fetch(const T* from) {
    T value;
    OK(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static void pitched() {
    unsigned char host[2][3][5], back[2][4][6] = {}, *plane;
    for (int i = 0; i < 30; ++i) (&host[0][0][0])[i] = i;
    size_t pitch;
    OK(cudaMallocPitch((void**)&plane, &pitch, 5, 3));
    OK(cudaMemset2D(plane, pitch, 99, 5, 3));
    OK(cudaMemcpy2D(plane + 1, pitch, host, 5, 3, 2, cudaMemcpyHostToDevice));
    OK(cudaMemcpy2D(back, 6, plane, pitch, 5, 3, cudaMemcpyDeviceToHost));
    EXPECT(!memcmp(back, "c\0\1\2c\0c\5\6\7c\0ccccc\0", 18));

    cudaPitchedPtr volume;
    OK(cudaMalloc3D(&volume, make_cudaExtent(6, 4, 2)));
    OK(cudaMemset3D(volume, 77, make_cudaExtent(6, 4, 2)));
    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = make_cudaPitchedPtr(host, 5, 5, 3), in.srcPos = make_cudaPos(1, 1, 0);
    in.dstPtr = volume, in.dstPos = make_cudaPos(2, 2, 0), in.extent = make_cudaExtent(3, 2, 2);
    out.srcPtr = volume, out.dstPtr = make_cudaPitchedPtr(back, 6, 6, 4), out.extent = make_cudaExtent(6, 4, 2);
    in.kind = cudaMemcpyHostToDevice, out.kind = cudaMemcpyDefault;
    OK(cudaMemcpy3D(&in));
    OK(cudaMemcpy3D(&out));
    for (int i = 0; i < 48; ++i) {
        const int x = i % 6, y = i / 6 % 4, z = i / 24;
        EXPECT(back[z][y][x] == (x >= 2 && x < 5 && y >= 2 ? host[z][y - 1][x - 1] : 77));
    }
}

static void symbols(int* data) {
    int three = 3, last, *address;
    OK(cudaMemcpyToSymbol(scale, &three, 4));
    lookup<<<1, 4>>>(data);
    OK(cudaMemcpyFromSymbol(&last, table, 4, 12));
    OK(cudaGetSymbolAddress((void**)&address, table));
    EXPECT(fetch(data + 3) == 12 && last == 5 && fetch(address) == 2);
    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbol(&last, table, 4, 12));
    EXPECT(last == 4);
}

static void host_memory() {
    int *pinned, *total = managed(4), *seen, *pooled;
    std::vector<int> own(5000, 21);
    OK(cudaHostAlloc((void**)&pinned, 16, 0));
    OK(cudaHostRegister(own.data(), 4 * own.size(), 0));
    OK(cudaHostGetDevicePointer((void**)&seen, own.data(), 0));
    *total = 10, tally += 2;
    add<<<2, 3>>>(total);
    twice<<<1, 2>>>(seen);
    OK(cudaMallocAsync((void**)&pooled, 16, 0));
    count<<<1, 4>>>(pooled);
    OK(cudaMemcpyAsync(pinned, pooled, 16, cudaMemcpyDeviceToHost, 0));
    OK(cudaFreeAsync(pooled, 0));
    OK(cudaDeviceSynchronize());
    EXPECT(*total == 16 && tally == 48 && own[1] == 42 && own[2] == 21 && pinned[3] == 3);
    OK(cudaHostUnregister(own.data()));
    OK(cudaFreeHost(pinned));
    OK(cudaFree(total));
}

static void properties(int* data) {
    cudaDeviceProp device;
    cudaFuncAttributes attributes;
    int processors, threads, blocks;
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
    OK(cudaFuncGetAttributes(&attributes, (const void*)narrow));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, idle, 256, 0));
    lanes<<<1, 1>>>(data);
    EXPECT(device.warpSize == fetch(data) && device.multiProcessorCount == processors);
    EXPECT(attributes.maxThreadsPerBlock == 64 && blocks * 256 == threads && device.managedMemory);
    printf("%s: %d.%d, %zu shared\n", device.name, device.major, device.minor, device.sharedMemPerBlock);
#ifdef __HIP_PLATFORM_AMD__
    puts(device.gcnArchName);
#endif
}

static void padding() {
    Padded* padded = fresh<Padded>(4);
    Point* points = fresh<Point>(4);
    build<<<1, 2>>>(padded, points);
    move<<<1, 2>>>(padded + 2, padded);
    move<<<1, 2>>>(points + 2, points);
    EXPECT(fetch(padded + 3).value == 2 && fetch(points + 3).z == 5);
}

static void cooperative() {
    // More blocks than a simulator otherwise keeps resident.
    int *ring = fresh(520), *to = fresh(520);
    void* arguments[] = {&ring, &to};
    OK(cudaLaunchCooperativeKernel((const void*)rotate, 520, 2, arguments, 0, 0));
    EXPECT(fetch(to) == 1 && fetch(to + 519) == 0);
}

int main(int, char** arguments) {
    int *data = fresh(8), *other = fresh(8), own[16] = {}, *pinned;
    const auto in = cudaMemcpyHostToDevice, out = cudaMemcpyDeviceToHost, across = cudaMemcpyDeviceToDevice;
    const auto dynamic = cudaFuncAttributeMaxDynamicSharedMemorySize;

    CASE(pitched) pitched();
    CASE(symbols) symbols(data);
    CASE(host_memory) host_memory();
    CASE(properties) properties(data);
    CASE(padding) padding();
    CASE(cooperative) cooperative();
    CASE(printf) puts("before"), greet<<<1, 1>>>(3), OK(cudaDeviceSynchronize()), puts("after");
    CASE(arguments) unpack<<<1, 1>>>(1, {0, 0, 20}, {0, 300}, 4000, data), EXPECT(fetch(data) == 4321);
    CASE(opt_in) OK(cudaFuncSetAttribute((const void*)spill, dynamic, 65536)), spill<<<1, 1, 65536>>>(data, 16383), EXPECT(fetch(data) == 9);
    CASE(unused_end) count<<<1, 4>>>(data), OK(cudaMemcpy(other, data, 32, across)), twice<<<1, 4>>>(other), OK(cudaMemcpy(own, other, 32, out));
    CASE(refusal_read) narrow<<<1, 65>>>(), EXPECT(cudaGetLastError() != cudaSuccess), OK(cudaGetLastError());
    CASE(retry) for (int threads = 256; cudaLaunchKernel((const void*)narrow, 1, threads, nullptr, 0, 0);) threads /= 2;
    CASE(too_much) EXPECT(cudaMalloc((void**)&other, 1ull << 44) == cudaErrorMemoryAllocation);

    CASE(unwritten) count<<<1, 4>>>(data), twice<<<1, 5>>>(data);                                          // finds uninitialized-read: byte 16 of 32 in `allocation 1`
    CASE(unwritten_copied) cudaMemcpy(other, data, 32, across), twice<<<1, 1>>>(other);                    // finds uninitialized-read: `allocation 2` was made by
    CASE(unwritten_moved) move<<<1, 1>>>(other, data);                                                     // finds uninitialized-read: in `move<int>`
    CASE(unwritten_total) add<<<1, 1>>>(data), fetch(data);                                                // finds uninitialized-read: in `add`
    CASE(padding_used) build<<<1, 1>>>((Padded*)data, (Point*)data + 1), move<<<1, 2>>>((Point*)other, (Point*)data), twice<<<1, 1>>>(other + 7); // finds uninitialized-read: byte 28 of 32 in `allocation 2`
    CASE(overrun) count<<<1, 9>>>(data);                                                                   // finds out-of-bounds: byte 32 of 32
    CASE(freed) cudaFree(data), count<<<1, 1>>>(data);                                                     // finds out-of-bounds: `allocation 1` was freed by
    CASE(freed_in_stream) cudaFreeAsync(data, 0), count<<<1, 1>>>(data);                                   // finds out-of-bounds: the freed `allocation 1`
    CASE(freed_indirectly) cudaMemcpy(other, &data, 8, in), cudaFree(data), follow<<<1, 1>>>((int**)other); // finds out-of-bounds: the freed `allocation 1`
    CASE(freed_copied) cudaFree(data), fresh(8), cudaMemcpy(own, data, 4, out);                            // finds out-of-bounds: the freed `allocation 1`
    CASE(freed_pinned) cudaHostAlloc((void**)&pinned, 4, 0), cudaFreeHost(pinned), printf("%d", *(volatile int*)pinned); // finds out-of-bounds: the host reads byte 0 of the freed
    CASE(freed_managed) cudaFree(data = managed(4)), managed(4), count<<<1, 1>>>(data);                    // finds out-of-bounds: the freed `allocation 3`
    CASE(long_managed) managed(4096), data = managed(4096), managed(4096), count<<<1, 1>>>(data + 1024);   // finds out-of-bounds: byte 4096 of 4096
    CASE(freed_twice) cudaFree(data), cudaFree(data);                                                      // finds undefined-behavior: a second time
    CASE(freed_within) cudaFree(data + 1);                                                                 // finds undefined-behavior: not its start
    CASE(freed_own) cudaFree(own);                                                                         // finds undefined-behavior: did not allocate
    CASE(long_copy) cudaMemcpy(data + 1, own, 32, in);                                                     // finds out-of-bounds: writes 32 bytes at byte 4 of 32
    CASE(early_copy) cudaMemcpy(own, data - 1, 8, out);                                                    // finds out-of-bounds: byte -4 of 32
    CASE(long_rows) cudaMemcpy2D(data, 16, own, 4, 4, 3, in);                                              // finds out-of-bounds: writes 36 bytes
    CASE(long_fill) cudaMemset(data, 0, 33);                                                               // finds out-of-bounds: writes 33 bytes
    CASE(long_symbol) cudaMemcpyToSymbol(table, own, 8, 12);                                               // finds out-of-bounds: byte 12 of 16 in `table`
    CASE(backwards) cudaMemcpy(own, data, 4, in);                                                          // finds undefined-behavior: correct the direction
    CASE(fill_own) cudaMemset(own, 0, 4);                                                                  // finds undefined-behavior: pageable
    CASE(overlap) cudaMemset(data, 0, 32), cudaMemcpy(data + 1, data, 8, across);                          // finds undefined-behavior: overlap
    CASE(narrow_pitch) cudaMemcpy2D(data, 4, own, 8, 8, 2, in);                                            // finds undefined-behavior: wider than their pitch
    CASE(no_symbol) cudaMemcpyToSymbol((const void*)"table", own, 4);                                      // finds undefined-behavior: InvalidSymbol
    CASE(pageable) count<<<1, 1>>>(own), EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);       // finds out-of-bounds: the host's pageable memory
    CASE(dereferenced) printf("%d", *(volatile int*)data);                                                 // finds crash: which is device memory
    CASE(assert) insist<<<1, 1>>>(1);                                                                      // finds crash: n == 0
    CASE(bounds) narrow<<<1, 65>>>(), OK(cudaDeviceSynchronize());                                         // finds resource: the launch of `narrow` was refused
    CASE(bounds_then_well) narrow<<<1, 65>>>(), narrow<<<1, 64>>>();                                       // finds resource: launch bounds allow 64
    CASE(no_blocks) idle<<<0, 1>>>();                                                                      // finds resource: no size may be 0
    CASE(big_block) idle<<<1, dim3(32, 33)>>>();                                                           // finds resource: 1056 threads
    CASE(big_shared) cudaFuncSetAttribute((const void*)spill, dynamic, 250000), spill<<<1, 1, 250000>>>(data, 0); // finds resource: 250000 bytes
    CASE(big_cooperative) cudaLaunchCooperativeKernel((const void*)idle, 1000, 1024, nullptr, 0, 0);       // finds resource: can be resident
    CASE(graph) cudaGraphCreate((cudaGraph_t*)own, 0);                                                     // finds unsupported: GraphCreate
}
