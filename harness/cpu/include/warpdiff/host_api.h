// The runtime API for the host code of a [[call]], where no vendor's header is installed. The numbers
// and layouts are those of CUDA 13 and HIP 6. `src/compile/library/api.rs` puts a side's own words in
// place of gpuAttribute and gpu.
#ifndef WARPDIFF_HOST_API_H
#define WARPDIFF_HOST_API_H

#if WARPDIFF_HIP
#define WARPDIFF_BY_SIDE(nvidia, amd) amd
#else
#define WARPDIFF_BY_SIDE(nvidia, amd) nvidia
#endif

enum WARPDIFF_BY_SIDE(cudaError, hipError_t) : int {
  gpuSuccess = 0,
  gpuErrorInvalidValue = 1,
  gpuErrorMemoryAllocation = 2,
  gpuErrorInitializationError = 3,
  gpuErrorInvalidConfiguration = 9,
  gpuErrorInvalidPitchValue = 12,
  gpuErrorInvalidSymbol = 13,
  gpuErrorInvalidDevicePointer = 17,
  gpuErrorInvalidMemcpyDirection = 21,
  gpuErrorInvalidDeviceFunction = 98,
  gpuErrorNoDevice = 100,
  gpuErrorInvalidDevice = 101,
  gpuErrorInvalidResourceHandle = 400,
  gpuErrorNotReady = 600,
  gpuErrorIllegalAddress = 700,
  gpuErrorLaunchOutOfResources = 701,
  gpuErrorAssert = 710,
  gpuErrorLaunchFailure = 719,
  gpuErrorCooperativeLaunchTooLarge = 720,
  gpuErrorNotSupported = 801,
  gpuErrorUnknown = 999,
#if WARPDIFF_HIP
  hipErrorOutOfMemory = 2,
  hipErrorInvalidHandle = 400,
#endif
};

enum WARPDIFF_BY_SIDE(cudaDeviceAttr, hipDeviceAttribute_t) {
  gpuAttributeCanMapHostMemory = WARPDIFF_BY_SIDE(19, 3),
  gpuAttributeClockRate = WARPDIFF_BY_SIDE(13, 5),
  gpuAttributeComputeCapabilityMajor = WARPDIFF_BY_SIDE(75, 23),
  gpuAttributeComputeCapabilityMinor = WARPDIFF_BY_SIDE(76, 61),
  gpuAttributeConcurrentKernels = WARPDIFF_BY_SIDE(31, 8),
  gpuAttributeConcurrentManagedAccess = WARPDIFF_BY_SIDE(89, 9),
  gpuAttributeCooperativeLaunch = WARPDIFF_BY_SIDE(95, 10),
  gpuAttributeIntegrated = WARPDIFF_BY_SIDE(18, 16),
  gpuAttributeL2CacheSize = WARPDIFF_BY_SIDE(38, 19),
  gpuAttributeManagedMemory = WARPDIFF_BY_SIDE(83, 24),
  gpuAttributeMaxBlockDimX = WARPDIFF_BY_SIDE(2, 26),
  gpuAttributeMaxBlockDimY = WARPDIFF_BY_SIDE(3, 27),
  gpuAttributeMaxBlockDimZ = WARPDIFF_BY_SIDE(4, 28),
  gpuAttributeMaxGridDimX = WARPDIFF_BY_SIDE(5, 29),
  gpuAttributeMaxGridDimY = WARPDIFF_BY_SIDE(6, 30),
  gpuAttributeMaxGridDimZ = WARPDIFF_BY_SIDE(7, 31),
  gpuAttributeMaxRegistersPerBlock = WARPDIFF_BY_SIDE(12, 71),
  gpuAttributeMaxRegistersPerMultiprocessor = WARPDIFF_BY_SIDE(82, 72),
  gpuAttributeMaxSharedMemoryPerBlock = WARPDIFF_BY_SIDE(8, 74),
  gpuAttributeMaxSharedMemoryPerMultiprocessor = WARPDIFF_BY_SIDE(81, 10002),
  gpuAttributeMaxThreadsPerBlock = WARPDIFF_BY_SIDE(1, 56),
  gpuAttributeMaxThreadsPerMultiProcessor = WARPDIFF_BY_SIDE(39, 57),
  gpuAttributeMemoryClockRate = WARPDIFF_BY_SIDE(36, 60),
  gpuAttributeMemoryPoolsSupported = WARPDIFF_BY_SIDE(115, 88),
  gpuAttributeTotalConstantMemory = WARPDIFF_BY_SIDE(9, 83),
  gpuAttributeWarpSize = WARPDIFF_BY_SIDE(10, 87),
#if WARPDIFF_HIP
  hipDeviceAttributeMaxBlocksPerMultiProcessor = 25,
  hipDeviceAttributeMemoryBusWidth = 59,
  hipDeviceAttributeMultiprocessorCount = 63,
  hipDeviceAttributeSharedMemPerBlockOptin = 75,
#else
  cudaDevAttrGlobalMemoryBusWidth = 37,
  cudaDevAttrMaxBlocksPerMultiprocessor = 106,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
  cudaDevAttrMultiProcessorCount = 16,
#endif
};

enum gpuMemcpyKind {
  gpuMemcpyHostToHost = 0,
  gpuMemcpyHostToDevice = 1,
  gpuMemcpyDeviceToHost = 2,
  gpuMemcpyDeviceToDevice = 3,
  gpuMemcpyDefault = 4,
};

enum gpuFuncAttribute {
  gpuFuncAttributeMaxDynamicSharedMemorySize = 8,
  gpuFuncAttributePreferredSharedMemoryCarveout = 9,
};

enum WARPDIFF_BY_SIDE(cudaFuncCache, hipFuncCache_t) {
  gpuFuncCachePreferNone = 0,
  gpuFuncCachePreferShared = 1,
  gpuFuncCachePreferL1 = 2,
  gpuFuncCachePreferEqual = 3,
};

enum gpuMemoryType {
  gpuMemoryTypeUnregistered = 0,
  gpuMemoryTypeHost = 1,
  gpuMemoryTypeDevice = 2,
  gpuMemoryTypeManaged = 3,
};

// The vendors have these as macros.
enum : int {
  gpuStreamDefault = 0,
  gpuStreamNonBlocking = 1,
  gpuEventDefault = 0,
  gpuEventBlockingSync = 1,
  gpuEventDisableTiming = 2,
  gpuHostRegisterDefault = 0,
  gpuHostRegisterPortable = 1,
  gpuHostRegisterMapped = 2,
  gpuMemAttachGlobal = 1,
  gpuMemAttachHost = 2,
#if WARPDIFF_HIP
  hipHostMallocDefault = 0,
  hipHostMallocPortable = 1,
  hipHostMallocMapped = 2,
  hipHostMallocWriteCombined = 4,
#else
  cudaHostAllocDefault = 0,
  cudaHostAllocPortable = 1,
  cudaHostAllocMapped = 2,
  cudaHostAllocWriteCombined = 4,
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100,
#endif
};

typedef struct WARPDIFF_BY_SIDE(CUstream_st, ihipStream_t)* gpuStream_t;
typedef struct WARPDIFF_BY_SIDE(CUevent_st, ihipEvent_t)* gpuEvent_t;
#define gpuStreamLegacy ((gpuStream_t)1)
#define gpuStreamPerThread ((gpuStream_t)2)

#if WARPDIFF_HIP
struct hipFuncAttributes {
  int binaryVersion, cacheModeCA;
  size_t constSizeBytes, localSizeBytes;
  int maxDynamicSharedSizeBytes, maxThreadsPerBlock, numRegs, preferredShmemCarveout, ptxVersion;
  size_t sharedSizeBytes;
};

struct hipPointerAttribute_t {
  hipMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
  int isManaged;
  unsigned allocationFlags;
};
#else
typedef cudaError cudaError_t;
#define CUDART_CB

struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA, maxDynamicSharedSizeBytes;
  int preferredShmemCarveout, reserved[22];
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
  long reserved[8];
};
#endif

typedef void (*gpuHostFn_t)(void*);
typedef void (*gpuStreamCallback_t)(gpuStream_t, gpuError_t, void*);

#pragma GCC visibility push(default)
extern "C" {
gpuError_t gpuGetLastError();
gpuError_t gpuPeekAtLastError();
const char* gpuGetErrorName(gpuError_t);
const char* gpuGetErrorString(gpuError_t);
gpuError_t gpuDriverGetVersion(int*);
gpuError_t gpuRuntimeGetVersion(int*);

gpuError_t gpuGetDeviceCount(int*);
gpuError_t gpuGetDevice(int*);
gpuError_t gpuSetDevice(int);
gpuError_t gpuDeviceGetAttribute(int*, WARPDIFF_BY_SIDE(cudaDeviceAttr, hipDeviceAttribute_t), int);
gpuError_t gpuDeviceSetCacheConfig(WARPDIFF_BY_SIDE(cudaFuncCache, hipFuncCache_t));
gpuError_t gpuDeviceSynchronize();
gpuError_t gpuDeviceReset();

gpuError_t gpuMalloc(void**, size_t);
gpuError_t gpuMallocAsync(void**, size_t, gpuStream_t);
gpuError_t gpuMallocManaged(void**, size_t, unsigned = gpuMemAttachGlobal);
gpuError_t gpuMallocPitch(void**, size_t*, size_t, size_t);
gpuError_t gpuMallocHost(void**, size_t);
gpuError_t WARPDIFF_BY_SIDE(cudaHostAlloc, hipHostMalloc)(void**, size_t, unsigned = 0);
gpuError_t gpuFree(void*);
gpuError_t gpuFreeAsync(void*, gpuStream_t);
gpuError_t gpuFreeHost(void*);
gpuError_t gpuHostRegister(void*, size_t, unsigned);
gpuError_t gpuHostUnregister(void*);
gpuError_t gpuHostGetDevicePointer(void**, void*, unsigned);
gpuError_t gpuMemGetInfo(size_t*, size_t*);
gpuError_t gpuPointerGetAttributes(WARPDIFF_BY_SIDE(cudaPointerAttributes, hipPointerAttribute_t)*, const void*);

gpuError_t gpuMemcpy(void*, const void*, size_t, gpuMemcpyKind);
gpuError_t gpuMemcpyAsync(void*, const void*, size_t, gpuMemcpyKind, gpuStream_t = 0);
gpuError_t gpuMemcpy2D(void*, size_t, const void*, size_t, size_t, size_t, gpuMemcpyKind);
gpuError_t gpuMemcpy2DAsync(void*, size_t, const void*, size_t, size_t, size_t, gpuMemcpyKind, gpuStream_t = 0);
gpuError_t gpuMemset(void*, int, size_t);
gpuError_t gpuMemsetAsync(void*, int, size_t, gpuStream_t = 0);
gpuError_t gpuMemset2D(void*, size_t, int, size_t, size_t);
gpuError_t gpuMemset2DAsync(void*, size_t, int, size_t, size_t, gpuStream_t = 0);

gpuError_t gpuGetSymbolAddress(void**, const void*);
gpuError_t gpuGetSymbolSize(size_t*, const void*);
gpuError_t gpuMemcpyToSymbol(const void*, const void*, size_t, size_t = 0, gpuMemcpyKind = gpuMemcpyHostToDevice);
gpuError_t gpuMemcpyFromSymbol(void*, const void*, size_t, size_t = 0, gpuMemcpyKind = gpuMemcpyDeviceToHost);
gpuError_t gpuMemcpyToSymbolAsync(const void*, const void*, size_t, size_t, gpuMemcpyKind, gpuStream_t = 0);
gpuError_t gpuMemcpyFromSymbolAsync(void*, const void*, size_t, size_t, gpuMemcpyKind, gpuStream_t = 0);

gpuError_t gpuStreamCreate(gpuStream_t*);
gpuError_t gpuStreamCreateWithFlags(gpuStream_t*, unsigned);
gpuError_t gpuStreamCreateWithPriority(gpuStream_t*, unsigned, int);
gpuError_t gpuDeviceGetStreamPriorityRange(int*, int*);
gpuError_t gpuStreamDestroy(gpuStream_t);
gpuError_t gpuStreamQuery(gpuStream_t);
gpuError_t gpuStreamSynchronize(gpuStream_t);
gpuError_t gpuStreamWaitEvent(gpuStream_t, gpuEvent_t, unsigned = 0);
gpuError_t gpuStreamAddCallback(gpuStream_t, gpuStreamCallback_t, void*, unsigned);
gpuError_t gpuLaunchHostFunc(gpuStream_t, gpuHostFn_t, void*);
gpuError_t gpuEventCreate(gpuEvent_t*);
gpuError_t gpuEventCreateWithFlags(gpuEvent_t*, unsigned);
gpuError_t gpuEventDestroy(gpuEvent_t);
gpuError_t gpuEventRecord(gpuEvent_t, gpuStream_t = 0);
gpuError_t gpuEventQuery(gpuEvent_t);
gpuError_t gpuEventSynchronize(gpuEvent_t);
gpuError_t gpuEventElapsedTime(float*, gpuEvent_t, gpuEvent_t);

gpuError_t gpuLaunchKernel(const void*, dim3, dim3, void**, size_t = 0, gpuStream_t = 0);
gpuError_t gpuLaunchCooperativeKernel(const void*, dim3, dim3, void**, size_t = 0, gpuStream_t = 0);
gpuError_t gpuFuncGetAttributes(gpuFuncAttributes*, const void*);
gpuError_t gpuFuncSetAttribute(const void*, gpuFuncAttribute, int);
gpuError_t gpuFuncSetCacheConfig(const void*, WARPDIFF_BY_SIDE(cudaFuncCache, hipFuncCache_t));
gpuError_t gpuOccupancyMaxActiveBlocksPerMultiprocessor(int*, const void*, int, size_t);
int __gpuPushCallConfiguration(dim3, dim3, size_t = 0, gpuStream_t = 0);
int __gpuPopCallConfiguration(dim3*, dim3*, size_t*, gpuStream_t*);

#if WARPDIFF_HIP
hipError_t hipHostFree(void*);
hipError_t hipMemcpyDtoD(void*, void*, size_t);
hipError_t hipMemcpyDtoH(void*, void*, size_t);
hipError_t hipMemcpyHtoD(void*, void*, size_t);
#endif
}
#pragma GCC visibility pop

#endif
