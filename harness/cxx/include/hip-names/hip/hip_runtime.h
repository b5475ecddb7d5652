// HIP's names in terms of CUDA's, as HIP has them on an NVIDIA GPU.
#ifndef WARPDIFF_HIP_RUNTIME_H
#define WARPDIFF_HIP_RUNTIME_H

#define __HIP_PLATFORM_NVIDIA__ 1
#ifdef __CUDACC__
#define __HIPCC__ 1
#endif
#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

// A build of host code has the rest of HIP's runtime.
#if __has_include(<warpdiff/hip_host.h>)
#include <warpdiff/hip_host.h>
#endif

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#ifdef __CUDA_ARCH__
// Without a mask, the whole warp takes part.
#define __shfl(...) __shfl_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(0xffffffffu, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(0xffffffffu, __VA_ARGS__)
#define __ballot(...) (0ULL + __ballot_sync(0xffffffffu, __VA_ARGS__))
#define __match_any(...) (0ULL + __match_any_sync(0xffffffffu, __VA_ARGS__))
#define __match_all(...) (0ULL + __match_all_sync(0xffffffffu, __VA_ARGS__))

// These can't be macros: libcu++ and libstdc++ have classes of the same names.
__device__ inline int __any(int vote) { return __any_sync(0xffffffffu, vote); }
__device__ inline int __all(int vote) { return __all_sync(0xffffffffu, vote); }
#ifdef WARPDIFF_VOTES  // nvcc takes those two for its old built-ins, so a source that votes gets macros.
#define __any(...) __any_sync(0xffffffffu, __VA_ARGS__)
#define __all(...) __all_sync(0xffffffffu, __VA_ARGS__)
#endif
#elif defined(__CUDACC__)
// The host's pass only reads device code. There CUDA may still declare some of these itself.
#define WARPDIFF_DECLARE(Result, name) \
    template <class T, class... Rest>  \
    __device__ Result name(T, Rest...);
WARPDIFF_DECLARE(T, __shfl)
WARPDIFF_DECLARE(T, __shfl_up)
WARPDIFF_DECLARE(T, __shfl_down)
WARPDIFF_DECLARE(T, __shfl_xor)
WARPDIFF_DECLARE(unsigned long long, __ballot)
WARPDIFF_DECLARE(unsigned long long, __match_any)
WARPDIFF_DECLARE(unsigned long long, __match_all)
WARPDIFF_DECLARE(int, __any)
WARPDIFF_DECLARE(int, __all)
#undef WARPDIFF_DECLARE
#endif

#define safeAtomicAdd atomicAdd
#define unsafeAtomicAdd atomicAdd

#endif
