// Misuses the HIP runtime, and prints each status. The codes are those of hip_runtime_api.h.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

template <class... Arguments>
void hip(const char* name, Arguments... arguments) {
  static void* runtime = dlopen(getenv("WARPDIFF_HIP_RUNTIME"), RTLD_NOW);
  printf("%d ", ((int (*)(Arguments...))dlsym(runtime, name))(arguments...));
}

int main() {
  char *device, bytes[9] = {};
  hip("hipMalloc", &device, 1L << 40);
  hip("hipMalloc", &device, 8L);
  hip("hipMemcpyHtoD", device + 6, "\1\2", 2L);
  hip("hipMemcpyDtoH", bytes, device + 5, 3L);
  printf("%d%d%d%d\n", bytes[0] != 0, bytes[1], bytes[2], bytes[3]);

  const struct { char* start; long size; } outside[] = {{device, 9}, {device + 7, 2}, {device - 1, 1}, {nullptr, 1}};
  for (auto range : outside) {
    hip("hipMemcpyDtoH", bytes, range.start, range.size);
    hip("hipMemcpyHtoD", range.start, bytes, range.size);
  }
  puts("copies");

  hip("hipSetDevice", 1);
  hip("hipFree", device);
  hip("hipSetDevice", 2);
  hip("hipSetDevice", 0);
  hip("hipFree", device + 1);
  hip("hipFree", device);
  hip("hipFree", device);
  hip("hipMemcpyHtoD", device, bytes, 1L);
  puts("frees");

  void *event, *function;
  float time;
  hip("hipEventCreate", &event);
  hip("hipEventElapsedTime", &time, event, event);
  hip("hipEventRecord", event, nullptr);
  hip("hipDeviceSynchronize");
  hip("hipEventElapsedTime", &time, event, event);
  hip("hipEventDestroy", event);
  hip("hipEventElapsedTime", &time, event, event);
  hip("hipEventRecord", event, nullptr);
  hip("hipEventDestroy", event);
  puts("events");

  hip("hipModuleGetFunction", &function, 8L, "kernel");
  hip("hipModuleLaunchKernel", 8L, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  puts("handles");
}
