// The same product by cuBLAS. It is column-major, so it is asked for the transpose, B' A'.
#include <cublas_v2.h>

cublasStatus_t sgemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta,
                     float* c, cudaStream_t stream) {
    static cublasHandle_t handle = nullptr;
    cublasStatus_t status = handle ? CUBLAS_STATUS_SUCCESS : cublasCreate(&handle);
    if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetStream(handle, stream);
    if (status != CUBLAS_STATUS_SUCCESS) return status;
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &alpha, b, n, a, k, &beta, c, n);
}
