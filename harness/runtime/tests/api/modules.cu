// Compiles a kernel at run time, loads it twice, and launches it with both ways of passing arguments.
#include <cuda.h>
#include <nvrtc.h>
#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_ext.h>
#endif

#include <cstdio>
#include <vector>

#define OK(call) \
    if (int(call) != 0) return printf("line %d failed\n", __LINE__), 1

const char* source = R"(
__device__ int calls = 100;
extern "C" __global__ void put(char a, double b, int* to) {
    const int before = atomicAdd(&calls, 1);
    if (blockDim.x == 1) *to = a + b + before;
})";

int main() {
    nvrtcProgram program;
    size_t size;
    OK(nvrtcCreateProgram(&program, source, "put.cu", 0, nullptr, nullptr));
    OK(nvrtcCompileProgram(program, 0, nullptr));
    OK(nvrtcGetPTXSize(program, &size));
    std::vector<char> code(size);
    OK(nvrtcGetPTX(program, code.data()));

    CUdevice device;
    CUcontext context;
    CUmodule modules[2];
    CUfunction put[2];
    CUdeviceptr calls;
    struct { char a; double b; CUdeviceptr to; } packed = {1, 20};
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    OK(cuMemAlloc(&packed.to, 4));
    for (int i = 0; i < 2; ++i) {
        OK(cuModuleLoadData(&modules[i], code.data()));
        OK(cuModuleGetFunction(&put[i], modules[i], "put"));
    }
    size = sizeof packed;
    void* pointers[] = {&packed.a, &packed.b, &packed.to};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    int seen[3];
    OK(cuLaunchKernel(put[0], 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr));
    OK(cuLaunchKernel(put[0], 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    OK(cuMemcpyDtoH(&seen[0], packed.to, 4));
    OK(cuModuleUnload(modules[0]));
    OK(cuLaunchKernel(put[1], 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, nullptr));
    OK(cuMemcpyDtoH(&seen[1], packed.to, 4));
    OK(cuModuleGetGlobal(&calls, &size, modules[1], "calls"));
#ifdef __HIP_PLATFORM_AMD__
    OK(hipExtModuleLaunchKernel(put[1], 2, 1, 1, 2, 1, 1, 0, nullptr, pointers, nullptr));
    hip_Memcpy2D row = {};
    row.srcMemoryType = hipMemoryTypeDevice, row.dstMemoryType = hipMemoryTypeHost;
    const auto copy = hipMemcpyParam2D;
#else
    OK(cuLaunchKernel(put[1], 1, 1, 1, 2, 1, 1, 0, nullptr, pointers, nullptr));
    CUDA_MEMCPY2D row = {};
    row.srcMemoryType = CU_MEMORYTYPE_DEVICE, row.dstMemoryType = CU_MEMORYTYPE_HOST;
    const auto copy = cuMemcpy2D;
#endif
    row.srcDevice = calls, row.dstHost = seen, row.dstXInBytes = 8, row.WidthInBytes = size, row.Height = 1;
    row.srcPitch = size, row.dstPitch = sizeof seen;
    OK(copy(&row));
    printf("%d %d %d\n", seen[0], seen[1], seen[2]);
}
