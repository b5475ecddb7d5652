// What the vendors' headers add to the runtime API in C++, and the two halves of a launch. The words
// gpuAttribute and gpu are replaced as in host_api.h.
#ifndef WARPDIFF_HOST_WRAPPERS_H
#define WARPDIFF_HOST_WRAPPERS_H

#include "host_api.h"

#define WARPDIFF_ANY_POINTER(name)                               \
  template <class T, class... Rest>                              \
  auto name(T** pointer, Rest... rest) -> std::enable_if_t<!std::is_same_v<T, void>, gpuError_t> { \
    return name((void**)pointer, rest...);                       \
  }

WARPDIFF_ANY_POINTER(gpuMalloc)
WARPDIFF_ANY_POINTER(gpuMallocManaged)
WARPDIFF_ANY_POINTER(gpuMallocHost)
WARPDIFF_ANY_POINTER(gpuMallocPitch)
WARPDIFF_ANY_POINTER(WARPDIFF_BY_SIDE(cudaHostAlloc, hipHostMalloc))
WARPDIFF_ANY_POINTER(gpuHostGetDevicePointer)

template <class T>
gpuError_t gpuMallocAsync(T** pointer, size_t size, gpuStream_t stream) {
  return gpuMallocAsync((void**)pointer, size, stream);
}

inline gpuError_t gpuEventCreate(gpuEvent_t* event, unsigned flags) { return gpuEventCreateWithFlags(event, flags); }

// A variable is named, and the runtime takes its address.

template <class T>
gpuError_t gpuGetSymbolAddress(void** address, const T& symbol) {
  return gpuGetSymbolAddress(address, (const void*)&symbol);
}

template <class T>
gpuError_t gpuGetSymbolSize(size_t* size, const T& symbol) {
  return gpuGetSymbolSize(size, (const void*)&symbol);
}

template <class T>
gpuError_t gpuMemcpyToSymbol(const T& symbol, const void* from, size_t size, size_t offset = 0,
                             gpuMemcpyKind kind = gpuMemcpyHostToDevice) {
  return gpuMemcpyToSymbol((const void*)&symbol, from, size, offset, kind);
}

template <class T>
gpuError_t gpuMemcpyFromSymbol(void* to, const T& symbol, size_t size, size_t offset = 0,
                               gpuMemcpyKind kind = gpuMemcpyDeviceToHost) {
  return gpuMemcpyFromSymbol(to, (const void*)&symbol, size, offset, kind);
}

template <class T>
gpuError_t gpuMemcpyToSymbolAsync(const T& symbol, const void* from, size_t size, size_t offset = 0,
                                  gpuMemcpyKind kind = gpuMemcpyHostToDevice, gpuStream_t stream = 0) {
  return gpuMemcpyToSymbolAsync((const void*)&symbol, from, size, offset, kind, stream);
}

template <class T>
gpuError_t gpuMemcpyFromSymbolAsync(void* to, const T& symbol, size_t size, size_t offset = 0,
                                    gpuMemcpyKind kind = gpuMemcpyDeviceToHost, gpuStream_t stream = 0) {
  return gpuMemcpyFromSymbolAsync(to, (const void*)&symbol, size, offset, kind, stream);
}

// So is a kernel.

template <class K>
gpuError_t gpuLaunchKernel(K* kernel, dim3 grid, dim3 block, void** args, size_t shared = 0, gpuStream_t stream = 0) {
  return gpuLaunchKernel((const void*)kernel, grid, block, args, shared, stream);
}

template <class K>
gpuError_t gpuLaunchCooperativeKernel(K* kernel, dim3 grid, dim3 block, void** args, size_t shared = 0,
                                      gpuStream_t stream = 0) {
  return gpuLaunchCooperativeKernel((const void*)kernel, grid, block, args, shared, stream);
}

template <class K>
gpuError_t gpuFuncGetAttributes(gpuFuncAttributes* attributes, K* kernel) {
  return gpuFuncGetAttributes(attributes, (const void*)kernel);
}

template <class K>
gpuError_t gpuFuncSetAttribute(K* kernel, gpuFuncAttribute attribute, int value) {
  return gpuFuncSetAttribute((const void*)kernel, attribute, value);
}

template <class K>
gpuError_t gpuFuncSetCacheConfig(K* kernel, WARPDIFF_BY_SIDE(cudaFuncCache, hipFuncCache_t) cache) {
  return gpuFuncSetCacheConfig((const void*)kernel, cache);
}

template <class K>
gpuError_t gpuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, K* kernel, int threads, size_t shared) {
  return gpuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, shared);
}

// The properties that launchers size their work by. It is filled from the attributes, so its layout
// need not be the vendor's.
struct WARPDIFF_BY_SIDE(cudaDeviceProp, hipDeviceProp_t) {
  char name[256];
  size_t totalGlobalMem, totalConstMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  int major, minor, warpSize, multiProcessorCount, regsPerBlock, regsPerMultiprocessor, l2CacheSize;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
  int memoryBusWidth, integrated, canMapHostMemory, concurrentKernels, managedMemory, cooperativeLaunch;
#if WARPDIFF_HIP
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int clockRate, memoryClockRate;
#endif
};

inline gpuError_t gpuGetDeviceProperties(WARPDIFF_BY_SIDE(cudaDeviceProp, hipDeviceProp_t)* all, int device) {
  gpuError_t status = gpuSuccess;
  auto get = [&](auto& field, auto attribute) {
    int value = 0;
    if (status == gpuSuccess) status = gpuDeviceGetAttribute(&value, attribute, device);
    field = value;
  };
  strcpy(all->name, "the host as " WARPDIFF_BY_SIDE("sm_90", "gfx942"));
  get(all->totalConstMem, gpuAttributeTotalConstantMemory);
  get(all->sharedMemPerBlock, gpuAttributeMaxSharedMemoryPerBlock);
  get(all->sharedMemPerBlockOptin,
      WARPDIFF_BY_SIDE(cudaDevAttrMaxSharedMemoryPerBlockOptin, hipDeviceAttributeSharedMemPerBlockOptin));
  get(all->sharedMemPerMultiprocessor, gpuAttributeMaxSharedMemoryPerMultiprocessor);
  get(all->major, gpuAttributeComputeCapabilityMajor);
  get(all->minor, gpuAttributeComputeCapabilityMinor);
  get(all->warpSize, gpuAttributeWarpSize);
  get(all->multiProcessorCount, WARPDIFF_BY_SIDE(cudaDevAttrMultiProcessorCount, hipDeviceAttributeMultiprocessorCount));
  get(all->regsPerBlock, gpuAttributeMaxRegistersPerBlock);
  get(all->regsPerMultiprocessor, gpuAttributeMaxRegistersPerMultiprocessor);
  get(all->l2CacheSize, gpuAttributeL2CacheSize);
  get(all->maxThreadsPerBlock, gpuAttributeMaxThreadsPerBlock);
  get(all->maxThreadsDim[0], gpuAttributeMaxBlockDimX);
  get(all->maxThreadsDim[1], gpuAttributeMaxBlockDimY);
  get(all->maxThreadsDim[2], gpuAttributeMaxBlockDimZ);
  get(all->maxGridSize[0], gpuAttributeMaxGridDimX);
  get(all->maxGridSize[1], gpuAttributeMaxGridDimY);
  get(all->maxGridSize[2], gpuAttributeMaxGridDimZ);
  get(all->maxThreadsPerMultiProcessor, gpuAttributeMaxThreadsPerMultiProcessor);
  get(all->maxBlocksPerMultiProcessor,
      WARPDIFF_BY_SIDE(cudaDevAttrMaxBlocksPerMultiprocessor, hipDeviceAttributeMaxBlocksPerMultiProcessor));
  get(all->memoryBusWidth, WARPDIFF_BY_SIDE(cudaDevAttrGlobalMemoryBusWidth, hipDeviceAttributeMemoryBusWidth));
  get(all->integrated, gpuAttributeIntegrated);
  get(all->canMapHostMemory, gpuAttributeCanMapHostMemory);
  get(all->concurrentKernels, gpuAttributeConcurrentKernels);
  get(all->managedMemory, gpuAttributeManagedMemory);
  get(all->cooperativeLaunch, gpuAttributeCooperativeLaunch);
#if WARPDIFF_HIP
  strcpy(all->gcnArchName, "gfx942:sramecc+:xnack-");
  all->maxSharedMemoryPerMultiProcessor = all->sharedMemPerMultiprocessor;
  get(all->clockRate, hipDeviceAttributeClockRate);
  get(all->memoryClockRate, hipDeviceAttributeMemoryClockRate);
#endif
  size_t free;
  return status == gpuSuccess ? gpuMemGetInfo(&free, &all->totalGlobalMem) : status;
}

// The largest block of those that keep the most threads resident.
template <class K>
gpuError_t gpuOccupancyMaxPotentialBlockSize(int* least_grid, int* block, K* kernel, size_t shared = 0, int limit = 0) {
  WARPDIFF_BY_SIDE(cudaDeviceProp, hipDeviceProp_t) device;
  gpuFuncAttributes attributes;
  if (gpuError_t status = gpuGetDeviceProperties(&device, 0)) return status;
  if (gpuError_t status = gpuFuncGetAttributes(&attributes, kernel)) return status;
  if (limit == 0 || limit > attributes.maxThreadsPerBlock) limit = attributes.maxThreadsPerBlock;
  *least_grid = *block = 0;
  for (int threads = limit, most = 0; threads > 0; threads = (threads - 1) / device.warpSize * device.warpSize) {
    int blocks;
    if (gpuError_t status = gpuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared)) return status;
    if (blocks * threads <= most) continue;
    most = blocks * threads;
    *block = threads;
    *least_grid = blocks * device.multiProcessorCount;
  }
  return gpuSuccess;
}

#define hipLaunchKernelGGL(kernel, ...) WARPDIFF_LAUNCH_GGL((kernel), __VA_ARGS__)
#define WARPDIFF_LAUNCH_GGL(kernel, grid, block, shared, stream, ...) kernel<<<(grid), (block), (shared), (stream)>>>(__VA_ARGS__)

// `src/compile/rewrite/launches.rs` puts these into the user's source.
namespace warpdiff {

inline int configure(dim3 grid, dim3 block, size_t shared = 0, gpuStream_t stream = 0) {
  return __gpuPushCallConfiguration(grid, block, shared, stream);
}

// The whole body of a kernel in the host's pass. Where it returns to says which kernel that is.
template <class... Parameters>
__attribute__((__noinline__)) void launch(Parameters&... parameters) {
  void* args[] = {(void*)__builtin_addressof(parameters)..., nullptr};
  dim3 grid, block;
  size_t shared;
  gpuStream_t stream;
  if (__gpuPopCallConfiguration(&grid, &block, &shared, &stream)) return;
  gpuLaunchKernel(static_cast<const void*>(__builtin_return_address(0)), grid, block, args, shared, stream);
}

}  // namespace warpdiff

#endif
