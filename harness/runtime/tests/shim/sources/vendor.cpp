// In the place of a vendor's own libcudart.so.13.
#include <stddef.h>

// With this it also looks like a file that has kernels and a static runtime.
__attribute__((section(".nvFatBinSegment"))) int kernels = 1;

extern "C" {
int cudaSetDevice(int device) { return device + 1000; }
size_t cudaLaunchKernel_ptsz(size_t, size_t, int, size_t, int, size_t, size_t shared, size_t stream) {
  return 100 * shared + stream + cudaSetDevice(0);
}
int cudaMemset3DAsync() { return 0; }
const char* cudaGetErrorString() { return "the vendor's words"; }
void cudaMemcpy() {}
void cudaMallocHost() {}
void cudaLaunchHostFunc() {}
void cudaGraphCreate() {}
}
