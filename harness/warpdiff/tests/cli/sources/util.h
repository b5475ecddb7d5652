#ifndef UTIL_H
#define UTIL_H

#include <cublas_v2.h>
#include <unistd.h>

#include <iostream>
#include <vector>

#ifdef __CUDACC__
#define BOTH __host__ __device__
#else
#define BOTH inline __host__ __device__
#endif

extern cudaDeviceProp properties;
static cublasHandle_t handle;

inline void check(cudaError_t error) {
    if (error != cudaSuccess) std::cerr << cudaGetErrorString(error) << std::endl;
}

template <class T>
struct Span {
    Span(const std::vector<T>& host) : size(host.size()) { check(cudaMalloc(&data, size * sizeof(T))); }
    BOTH Span(const T* data, int size) : data(data), size(size) {}
    BOTH T at(int index) const { return index < size ? data[index] : T(); }

    const T* data;
    __extension__ union {
        int size;
    };
};

#endif
