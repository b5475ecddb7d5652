// A whole program, with a header that is nowhere.
#include <cooperative_groups.h>
#include <util.h>

#include <cassert>
#include <cstdio>

#include "app_logging.h"

namespace cg = cooperative_groups;
using namespace std;

namespace demo {

__constant__ float gains[2] = {1, 2};

template <class T, int Block>
__global__ void __launch_bounds__(Block) twice(const T* x, T* y, int n) {
    const auto tile = cg::tiled_partition<32>(cg::this_thread_block());
    const int i = blockIdx.x * Block + threadIdx.x;
    assert(blockDim.x == Block);
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    if (n < 0) printf("%d\n", n);
    // cuBLAS's header brings in the 16-bit types, and <iostream> the traits.
    static_assert(sizeof(__nv_bfloat16) == 2 && std::is_floating_point<T>::value, "");
    const float2 pair = make_float2(Span<T>(x, n).at(i ^ 1), gains[1]);
    const float2 mine = tile.shfl_xor(pair, 1);
    if (i < min(int64_t(n), 1L << 40)) y[min(n - 1, blockIdx.x * Block + threadIdx.x)] = mine.x * mine.y;
}

template __global__ void twice<double, 64>(const double*, double*, int);

__global__ void elsewhere(float* y) { *y = app::kDefault; }

}  // namespace demo

int main() {
    const Span<float> x(vector<float>(128));
    APP_LOG << "launching";
    demo::twice<float, 128><<<1, 128>>>(x.data, nullptr, x.size);
    check(cudaDeviceSynchronize());
}
