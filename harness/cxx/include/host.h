// Takes the place of a header that only the host can use, and brings in what such headers do.
// WARPDIFF_USES_… say what the kernels mention.
#ifndef WARPDIFF_HOST_H
#define WARPDIFF_HOST_H

extern "C++" {
#if WARPDIFF_USES_STD
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#endif
#if WARPDIFF_USES_HOST
#include <array>
#include <iostream>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#endif

// With `compat = false`, the HIP side has none of CUDA's headers.
#if WARPDIFF_USES_FP16 && __has_include(<cuda_fp16.h>)
#include <cuda_fp16.h>
#endif
#if WARPDIFF_USES_BF16 && __has_include(<cuda_bf16.h>)
#include <cuda_bf16.h>
#elif WARPDIFF_USES_BF16 && __has_include(<hip/hip_bf16.h>)
#include <hip/hip_bf16.h>
#endif
#if WARPDIFF_USES_FP8 && __has_include(<cuda_fp8.h>)
#include <cuda_fp8.h>
#endif

// rocPRIM's host functions stay declared, and hiprtc lacks the type of their result.
#if WARPDIFF_USES_HIP_ERROR && defined(__HIPCC_RTC__) && HIP_VERSION_MAJOR < 7
enum hipError_t : int;
#endif

// PyTorch's number types are left incomplete, for a template to ask whether it has one. torch.h
// defines two of them, for code that needs more.
#if WARPDIFF_USES_TORCH
namespace c10 {
struct Half;
struct BFloat16;
struct Float8_e4m3fn;
struct Float8_e4m3fnuz;
struct Float8_e5m2;
struct Float8_e5m2fnuz;
}  // namespace c10
namespace at {
using namespace c10;
}
#endif
}

#ifndef C10_HOST_DEVICE
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#endif

#endif
