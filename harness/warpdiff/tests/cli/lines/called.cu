__global__ void shift(const float* x, float* y, int n, float epsilon) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] / (fabsf(x[i]) + epsilon); // <script>&
}

void launch(const float* x, float* y, int n) {
#ifdef __HIP_PLATFORM_AMD__
    const float epsilon = 1e-6f;
#else
    const float epsilon = 1e-5f;
#endif
    shift<<<(n + 63) / 64, 64>>>(x, y, n, epsilon);
}
