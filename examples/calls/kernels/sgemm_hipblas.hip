// The same product by hipBLAS: the twin of sgemm_cublas.cu.
#include <hipblas/hipblas.h>

hipblasStatus_t sgemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta,
                      float* c, hipStream_t stream) {
    static hipblasHandle_t handle = nullptr;
    hipblasStatus_t status = handle ? HIPBLAS_STATUS_SUCCESS : hipblasCreate(&handle);
    if (status == HIPBLAS_STATUS_SUCCESS) status = hipblasSetStream(handle, stream);
    if (status != HIPBLAS_STATUS_SUCCESS) return status;
    return hipblasSgemm(handle, HIPBLAS_OP_N, HIPBLAS_OP_N, n, m, k, &alpha, b, n, a, k, &beta,
                        c, n);
}
