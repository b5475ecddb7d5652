// A program with a mode for each way in which work and data can pass the watcher of a real GPU.
#include <cuda_runtime.h>
#include <cstdio>
#include <string>
#include <thread>

__constant__ int step = 1;
__device__ int total;
__managed__ int shared_total;

__global__ void add(int* data, int amount) {
  data[threadIdx.x] += amount * step;
  if (threadIdx.x == 0) total += amount, shared_total += amount;
}

int main(int, char** words) {
  const std::string mode = words[1];
  int host[4] = {1, 2, 3, 4}, *device, *pinned, *managed;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMalloc(&device, sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  if (mode == "copies") {
    cudaMallocHost(&pinned, sizeof host);
    std::thread([&] { add<<<1, 4, 0, stream>>>(device, 10); }).join();
    cudaMemcpyAsync(pinned, device, sizeof host, cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    cudaMemcpyFromSymbol(host, total, sizeof(int));
    return pinned[3] != 14 || host[0] != 10;
  } else if (mode == "managed") {
    cudaMallocManaged(&managed, sizeof host);
    for (int i = 0; i < 4; i++) managed[i] = i;
    add<<<1, 4>>>(managed, 10);
    cudaDeviceSynchronize();
    return managed[3] != 13 || shared_total != 10;
  } else if (mode == "graph") {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    add<<<1, 4, 0, stream>>>(device, 10);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    return host[3] != 14;
  } else if (mode == "refused" || mode == "read") {
    add<<<1, 2048>>>(device, 10);
    if (mode == "read" && cudaGetLastError() == cudaSuccess) return 1;
    add<<<1, 4>>>(device, 10);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  } else if (mode == "fault") {
    add<<<1, 4>>>(nullptr, 10);
  }
}
