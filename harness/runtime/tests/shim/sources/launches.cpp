// Launches of a kernel in PTX, with a mode for each way of going wrong.
#include <stddef.h>
#include <string.h>

extern "C" {
int cuModuleLoadData(void**, const char*);
int cuModuleGetFunction(void**, void*, const char*);
int cuLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**);
int cudaMalloc(int**, size_t);
int cudaMallocHost(int**, size_t);
int cudaMemcpy(void*, const void*, size_t, int);
int cudaMemcpyAsync(void*, const void*, size_t, int, void*);
int cudaMemcpy2D(void*, size_t, const void*, size_t, size_t, size_t, int);
int cudaStreamSynchronize(void*);
}

// data[threadIdx.x] += 10
static const char PTX[] = R"(.version 8.0
.target sm_80
.address_size 64
.visible .entry add(.param .u64 data) {
  .reg .b32 r<3>;
  .reg .b64 d<3>;
  ld.param.u64 d0, [data];
  mov.u32 r0, %tid.x;
  mad.wide.u32 d1, r0, 4, d0;
  ld.global.u32 r1, [d1];
  add.u32 r2, r1, 10;
  st.global.u32 [d1], r2;
  ret;
})";

int main(int, char** words) {
  const int TO_DEVICE = 1, TO_HOST = 2;
  void *module, *add;
  int host[4] = {1, 2, 3, 4}, *device, *pinned;
  cudaMalloc(&device, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cuModuleLoadData(&module, PTX);
  cuModuleGetFunction(&add, module, "add");
  const auto launch = [&](int* data, unsigned threads) {
    void* arguments[] = {&data};
    cuLaunchKernel(add, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr);
  };
  if (!strcmp(words[1], "refused")) return launch(device, 2048), 0;
  if (!strcmp(words[1], "fault")) return launch(nullptr, 1), 0;

  cudaMemcpy(device, host, sizeof host, TO_DEVICE);
  for (int round = 0; round < 2; round++) {
    launch(device, 4);
    cudaMemcpyAsync(pinned, device + 1, 8, TO_HOST, nullptr);
  }
  cudaStreamSynchronize(nullptr);
  cudaMemcpy2D(host, 4, device, 8, 4, 2, TO_HOST);
}
