// Each line of `check` is true under PyTorch's own headers.
#include <ATen/cuda/CUDAContext.h>
#include <torch/all.h>

#include <limits>
#include <type_traits>

template <class T>
__device__ T from_bits(unsigned short bits) {
    return T(bits, T::from_bits());
}

template <class T>
__device__ bool check(float x, float ulp, unsigned short one, float most) {
    const T a = x / x;
    static_assert(std::is_same_v<decltype(a * 2), T> && std::is_same_v<decltype(a * 2.0f), float>);
    return a.x == one && float(from_bits<T>(one + 1)) == 1 + ulp &&
           float(a + T(ulp / 2)) == 1 &&             // a tie rounds to even
           float(T(1 + 1.5f * ulp)) == 1 + 2 * ulp &&
           a + ulp / 2 > 1 &&                        // with a float, nothing is narrowed
           float(-a) == -1 && float(std::numeric_limits<T>::lowest()) == -most &&
           float(std::numeric_limits<T>::epsilon()) == ulp;
}

__global__ void kernel(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    y[i] = x[i] * (check<c10::Half>(x[i], 0x1p-10f, 0x3c00, 65504) + check<at::BFloat16>(x[i], 0x1p-7f, 0x3f80, 0x1.fep127f));
}

void forward(torch::Tensor x, torch::Tensor y) {
    kernel<<<x.numel(), 1, 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
}
