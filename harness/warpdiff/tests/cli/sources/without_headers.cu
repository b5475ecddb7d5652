// `twice` doubles `x`, and needs none of what this machine lacks.
#include <cublas_v2.h>
#include <torch/extension.h>

cublasHandle_t handle;
static float gain;

// Nothing names these, and yet the result depends on each.
static struct Start {
    Start() { gain = 1; }
} start;
static const bool registered = (gain += 0.5f);
struct Late {
    inline static float raised = (gain += 0.5f);
};

template <class T>
__global__ void scale(const float* x, float* y, int n, T factor) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] * factor;
}

float factor(float handle) { return handle; }
float factor(int) { return cublasGain(handle); }
void launch(torch::Tensor x) { TORCH_CHECK(x.is_cuda()); }

void launch(const float* x, float* y, int n) { scale<<<(n + 63) / 64, 64>>>(x, y, n, c10::Half(factor(gain))); }

void twice(const float* x, float* y, int n) { launch(x, y, n); }

int main() { return cublasCreate(&handle); }

TORCH_LIBRARY(demo, library) { library.def("twice", &twice); }
