// Asks the CUDA runtime and driver many things, rightly and wrongly, and writes down each answer.
// answers.txt has those of an H200 with CUDA 13.0, and the emulated runtime must give the same:
//
//   nvcc -arch=sm_90 answers.cu -lcuda -o answers && rm answers.txt
//   for part in right wrong address assert trap misaligned; do ./answers $part answers.txt; done
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_runtime.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

static FILE* answers;

static void say(const char* question, long long answer) {
    fprintf(answers, "%s = %lld\n", question, answer);
}

static void say(const char* question, cudaError_t returned) {
    fprintf(answers, "%s = %s, then %d\n", question, cudaGetErrorName(returned), cudaGetLastError());
}

static void say(const char* question, CUresult returned) {
    const char *name, *text;
    cuGetErrorName(returned, &name);
    cuGetErrorString(returned, &text);
    fprintf(answers, "%s = %s (%s)\n", question, name, text);
}

#define ASK(...) say(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) (__VA_ARGS__, say(#__VA_ARGS__, cudaPeekAtLastError()))

__device__ int counter[4] = {1, 2, 3, 4};
__constant__ float weights[8];
__managed__ int shared_count = 5;

__global__ void idle() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void store(int* to) { *to = 1; }
__global__ void asserts(int value) { assert(value == 0); }
__global__ void traps() { __trap(); }
__global__ void together() { cooperative_groups::this_grid().sync(); }

__global__ void tiled(int* to) {
    __shared__ int tile[1000];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (to) *to = tile[blockDim.x - 1];
}

__global__ void __maxnreg__(80) hungry(volatile float* data) {
    if (!data) return;
    float held[120];
#pragma unroll
    for (int i = 0; i < 120; ++i) held[i] = data[i];
#pragma unroll
    for (int i = 0; i < 120; ++i) data[i] = held[119 - i];
}

static int attribute(int number) {
    int value = -1;
    cudaDeviceGetAttribute(&value, cudaDeviceAttr(number), 0);
    return value;
}

template <class Kernel> static int blocks(Kernel kernel, int threads, size_t shared) {
    int count = -1;
    cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, threads, shared);
    cudaGetLastError();
    return error ? -error : count;
}

template <class Kernel> static void describe(const char* name, Kernel kernel) {
    cudaFuncAttributes a;
    cudaFuncGetAttributes(&a, kernel);
    int grid, block;
    cudaOccupancyMaxPotentialBlockSize(&grid, &block, kernel);
    fprintf(answers, "%s: shared %zu, constant %zu, threads %d, PTX %d, binary %d, dynamic %d, carveout %d, best %d x %d\n",
            name, a.sharedSizeBytes, a.constSizeBytes, a.maxThreadsPerBlock, a.ptxVersion, a.binaryVersion,
            a.maxDynamicSharedSizeBytes, a.preferredShmemCarveout, grid / attribute(cudaDevAttrMultiProcessorCount), block);
    for (size_t shared : {0, 10000, 45152, 45153, 49152, 49153, 100000, 240000}) {
        fprintf(answers, "  with %6zu bytes:", shared);
        for (int threads : {0, 1, 32, 96, 128, 129, 256, 640, 768, 769, 1024, 1025}) {
            fprintf(answers, " %d", blocks(kernel, threads, shared));
        }
        fprintf(answers, "\n");
    }
}

static void point(const char* name, const void* pointer) {
    cudaPointerAttributes a;
    cudaError_t error = cudaPointerGetAttributes(&a, pointer);
    auto told = [&](void* seen) { return !seen ? "null" : seen == pointer ? "same" : "other"; };
    fprintf(answers, "%s: error %d, type %d, device %d, on the device %s, on the host %s\n", name, error, a.type,
            a.device, told(a.devicePointer), told(a.hostPointer));
}

static void device() {
    cudaDeviceProp p;
    int number;
    size_t size;
    ASK(cudaGetDeviceProperties(&p, 0));
    ASK(p.major * 10 + p.minor);
    ASK(p.warpSize);
    ASK(p.sharedMemPerBlock);
    ASK(p.sharedMemPerBlockOptin);
    ASK(p.sharedMemPerMultiprocessor);
    ASK(p.reservedSharedMemPerBlock);
    ASK(p.regsPerBlock);
    ASK(p.regsPerMultiprocessor);
    ASK(p.maxThreadsPerBlock);
    ASK(p.maxThreadsDim[2]);
    ASK(p.maxGridSize[0]);
    ASK(p.maxGridSize[2]);
    ASK(p.maxThreadsPerMultiProcessor);
    ASK(p.maxBlocksPerMultiProcessor);
    ASK(p.multiProcessorCount);
    ASK(p.totalConstMem);
    ASK(p.memPitch);
    ASK(p.managedMemory);
    ASK(p.concurrentManagedAccess);
    ASK(p.cooperativeLaunch);
    ASK(p.memoryPoolsSupported);
    ASK(p.clusterLaunch);
    // Those left out differ between boards or hosts.
    for (int n : {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 14, 15, 17, 18, 19, 20, 21, 22, 23,  24,  25,  26, 30,
                  31, 35, 39, 41, 51, 75, 76, 78, 79, 80, 81, 82, 83, 87, 89, 90, 91, 95, 97, 99, 106, 109, 111, 115}) {
        say(("attribute " + std::to_string(n)).c_str(), attribute(n));
    }
    ASK(cudaGetDeviceProperties(&p, 99));
    ASK(cudaGetDeviceProperties(nullptr, 0));
    ASK(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    ASK(cudaGetDeviceCount(nullptr));
    ASK(cudaSetDevice(-1));
    ASK(cudaDeviceCanAccessPeer(&number, 0, 0));
    ASK(cudaDeviceEnablePeerAccess(0, 0));
    for (int limit = 0; limit < 7; ++limit) {
        cudaDeviceGetLimit(&size, cudaLimit(limit));
        if (limit != 1 && limit != 3 && limit != 6) say(("limit " + std::to_string(limit)).c_str(), size);
        cudaGetLastError();
    }
    ASK(cudaDeviceGetLimit(&size, cudaLimit(77)));
    ASK((cudaDeviceSetLimit(cudaLimitStackSize, 4096), cudaDeviceGetLimit(&size, cudaLimitStackSize), size));
    ASK((cudaSetDevice(99), cudaSetDevice(0), cudaPeekAtLastError()));
    ASK((cudaSetDevice(99), cudaGetLastError(), cudaGetLastError()));
    for (int n : {0, 1, 2, 9, 12, 13, 21, 98, 101, 400, 700, 701, 710, 712, 713, 719, 720}) {
        fprintf(answers, "%s: %s\n", cudaGetErrorName(cudaError_t(n)), cudaGetErrorString(cudaError_t(n)));
    }
}

static void memory() {
    char *on_device, *pinned, *managed, *other;
    char* own = static_cast<char*>(aligned_alloc(4096, 8192));
    size_t size;
    unsigned flags;
    cudaPitchedPtr volume;
    ASK(cudaMalloc(&other, 0));
    ASK(other == nullptr);
    ASK(cudaMallocHost(&other, 0));
    ASK(cudaMallocManaged(&other, 0));
    ASK(cudaMallocManaged(&other, 8, 0));
    ASK(cudaMalloc(nullptr, 8));
    ASK(cudaMalloc(&other, 1ull << 50));
    ASK(cudaFree(nullptr));
    ASK(cudaFreeHost(nullptr));
    ASK((cudaMalloc(&on_device, 100), (size_t)on_device % 256));
    ASK((cudaMallocPitch(&other, &size, 513, 3), size));
    ASK((cudaMallocPitch(&other, &size, 0, 3), size));
    ASK((cudaMalloc3D(&volume, make_cudaExtent(100, 3, 2)), volume.pitch + volume.xsize + volume.ysize));
    cudaMallocHost(&pinned, 100);
    cudaMallocManaged(&managed, 100);
    point("null", nullptr);
    point("pageable", own);
    point("device", on_device + 5);
    point("pinned", pinned + 5);
    point("managed", managed + 5);
    point("managed variable", &shared_count);
    ASK(cudaHostGetDevicePointer(&other, own, 0));
    ASK(cudaHostGetDevicePointer(&other, on_device, 0));
    ASK(cudaHostGetDevicePointer(&other, pinned, 1));
    ASK((cudaHostGetFlags(&flags, pinned), flags));
    ASK(cudaHostGetFlags(&flags, own));
    ASK(cudaHostUnregister(own));
    ASK(cudaHostRegister(own, 0, 0));
    ASK(cudaHostRegister(own, 4096, 0));
    ASK(cudaHostRegister(own + 64, 64, 0));
    ASK(cudaHostRegister(pinned, 64, 0));
    point("registered", own + 5);
    ASK(cudaHostUnregister(own + 64));
    ASK(cudaHostUnregister(pinned));
    ASK(cudaHostUnregister(own));
    ASK(cudaMemAdvise(managed, 100, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}));
    ASK(cudaMemPrefetchAsync(managed, 100, {cudaMemLocationTypeDevice, 0}, 0));
    ASK(cudaMemPrefetchAsync(on_device, 100, {cudaMemLocationTypeDevice, 0}, 0));
    ASK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemset(nullptr, 0, 0));
    ASK(cudaMemcpy(on_device, own, 8, cudaMemcpyKind(9)));
    ASK(cudaMemcpy2D(on_device, 4, own, 8, 8, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(on_device, 4, own, 8, 8, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(on_device, 0, own, 0, 8, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemset2D(on_device, 4, 0, 8, 2));
    ASK(cudaMemset2D(on_device, 4, 0, 8, 1));
    ASK(cudaMemset3D(volume, 0, make_cudaExtent(100, 3, 2)));
    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(own, 100, 100, 3), box.dstPtr = volume, box.kind = cudaMemcpyHostToDevice;
    ASK((box.extent = {100, 3, 2}, cudaMemcpy3D(&box)));
    ASK((box.extent = {101, 3, 2}, cudaMemcpy3D(&box)));
    ASK((box.extent = {100, 4, 2}, cudaMemcpy3D(&box)));
    ASK((cudaGetSymbolSize(&size, counter), size));
    ASK((cudaGetSymbolSize(&size, weights), size));
    ASK((cudaGetSymbolSize(&size, shared_count), size));
    ASK(cudaGetSymbolSize(&size, (const void*)own));
    ASK(cudaGetSymbolSize(&size, (const void*)idle));
    ASK(cudaMemcpyToSymbol((const void*)"counter", own, 4));
    ASK(cudaMemcpyToSymbol(counter, own, 4, 0, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpyFromSymbol(own, counter, 4, 0, cudaMemcpyHostToDevice));
    ASK((cudaMemcpyFromSymbol(&flags, counter, 4, 8), flags));
    ASK((cudaMallocAsync(&other, 0, 0), other == nullptr));
    ASK(cudaFreeAsync(nullptr, 0));
    ASK(cudaFreeAsync(on_device, 0));
    ASK(cudaDeviceSynchronize());
}

static void kernels() {
    const auto dynamic = cudaFuncAttributeMaxDynamicSharedMemorySize;
    describe("idle", idle);
    describe("bounded", bounded);
    describe("tiled", tiled);
    describe("hungry", hungry);
    LAUNCH(idle<<<0, 1>>>());
    LAUNCH(idle<<<1, 0>>>());
    LAUNCH(idle<<<1, 1025>>>());
    LAUNCH(idle<<<1, dim3(32, 33)>>>());
    LAUNCH(idle<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(idle<<<dim3(1, 65536), 1>>>());
    LAUNCH(idle<<<1u << 31, 1>>>());
    LAUNCH(idle<<<1, 1, 49152>>>());
    LAUNCH(idle<<<1, 1, 49153>>>());
    LAUNCH(bounded<<<1, dim3(64, 2)>>>());
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(hungry<<<1, 768>>>(nullptr));
    LAUNCH(hungry<<<1, 769>>>(nullptr));
    LAUNCH(tiled<<<1, 1, 45152>>>(nullptr));
    LAUNCH(tiled<<<1, 1, 45153>>>(nullptr));
    ASK(cudaFuncSetAttribute(tiled, dynamic, 228449));
    ASK(cudaFuncSetAttribute(tiled, dynamic, -1));
    ASK(cudaFuncSetAttribute(tiled, dynamic, 228448));
    LAUNCH(tiled<<<1, 1, 228448>>>(nullptr));
    describe("tiled, opted in", tiled);
    ASK(cudaFuncSetAttribute(tiled, dynamic, 100));
    LAUNCH(tiled<<<1, 1, 101>>>(nullptr));
    ASK(cudaFuncSetAttribute(tiled, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    ASK(cudaFuncSetAttribute(idle, cudaFuncAttributePreferredSharedMemoryCarveout, 25));
    describe("idle, with a carveout", idle);
    ASK(cudaFuncSetAttribute((const void*)point, dynamic, 0));
    ASK(cudaLaunchKernel((const void*)point, 1, 1, nullptr));
    ASK(cudaLaunchKernel((const void*)nullptr, 1, 1, nullptr));
    ASK(cudaLaunchKernel((const void*)bounded, 1, 1, nullptr));
    const int most = blocks(together, 1024, 0) * attribute(cudaDevAttrMultiProcessorCount);
    ASK(cudaLaunchCooperativeKernel((const void*)together, 3, 64, nullptr));
    ASK(cudaLaunchCooperativeKernel((const void*)together, most + 1, 1024, nullptr));
    ASK(cudaDeviceSynchronize());
}

static void driver() {
    const char* ptx = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .global .u32 seen[3];\n"
                      ".visible .entry keep(.param .u8 a, .param .align 4 .b8 b[8]) {\n.reg .b32 r;\n"
                      "ld.param.u32 r, [b+4];\nst.global.u32 [seen], r;\nret;\n}\n";
    CUmodule module;
    CUfunction keep, other;
    CUdeviceptr seen;
    size_t size = 12;
    int number, packed[3] = {0, 6, 7};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    void* pointers[] = {packed, packed};
    ASK(cuModuleLoad(&module, "no such file"));
    ASK(cuModuleLoadData(&module, ptx));
    ASK(cuModuleGetFunction(&other, module, "absent"));
    ASK(cuModuleGetFunction(&keep, module, "keep"));
    ASK(cuModuleGetGlobal(&seen, nullptr, module, "absent"));
    ASK((cuModuleGetGlobal(&seen, &size, module, "seen"), size));
    ASK((cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_PTX_VERSION, keep), number));
    ASK(cuLaunchKernel(keep, 1, 1, 1, 2000, 1, 1, 0, 0, pointers, nullptr));
    ASK(cuLaunchKernel(keep, 1, 1, 1, 1, 1, 1, 0, 0, pointers, extra));
    ASK(cuLaunchKernel(keep, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
    ASK((cuMemcpyDtoH(&number, seen, 4), number));
    ASK(cuMemsetD32(seen + 2, 0, 1));
    ASK(cuMemAlloc(&seen, 0));
    ASK(cudaPeekAtLastError());
    ASK(cuLaunchKernel(keep, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    ASK(cuModuleUnload(module));
}

// Each of these is a finding too.
static void wrong() {
    char *on_device, *pinned, own[256] = {};
    cudaMalloc(&on_device, 100);
    cudaMemset(on_device, 0, 100);
    cudaMallocHost(&pinned, 100);
    ASK(cudaMemcpy(on_device, own, 101, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(own, on_device + 50, 51, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(on_device, nullptr, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(own, on_device, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(on_device, own, 8, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(on_device, own, 8, cudaMemcpyDeviceToDevice));
    ASK(cudaMemcpy(on_device, on_device + 8, 8, cudaMemcpyHostToDevice));
    ASK(cudaMemset(on_device, 0, 101));
    ASK(cudaMemset(own, 0, 8));
    ASK(cudaMemcpyToSymbol(counter, own, 17));
    ASK(cudaMemcpyFromSymbol(own, counter, 4, 16));
    ASK(cudaFree(own));
    ASK(cudaFree(pinned));
    ASK(cudaFree(on_device + 8));
    ASK(cudaFreeHost(on_device));
    ASK(cudaFreeHost(own));
    ASK(cudaFree(on_device));
    ASK(cudaFree(on_device));
}

static void after_a_fault() {
    void* pointer;
    int number;
    ASK(cudaDeviceSynchronize());
    ASK(cudaGetLastError());
    ASK(cudaMalloc(&pointer, 8));
    ASK(cudaGetDeviceCount(&number));
    ASK(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
    LAUNCH(idle<<<1, 1>>>());
}

int main(int count, char** arguments) {
    if (count != 3 || !(answers = fopen(arguments[2], "a"))) return 2;
    setvbuf(answers, nullptr, _IOLBF, 0);
    const std::string part = arguments[1];
    fprintf(answers, "[%s]\n", arguments[1]);
    char* bytes;
    cudaMalloc(&bytes, 8);
    if (part == "right") return device(), memory(), kernels(), driver(), 0;
    if (part == "wrong") return wrong(), 0;
    if (part == "address") store<<<1, 1>>>(nullptr);
    if (part == "misaligned") store<<<1, 1>>>(reinterpret_cast<int*>(bytes + 1));
    if (part == "assert") asserts<<<1, 1>>>(1);
    if (part == "trap") traps<<<1, 1>>>();
    after_a_fault();
}
