// The same product by OpenCL, on the first device of the first platform. It takes host pointers.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace {

const char* SOURCE = R"(
kernel void sgemm(int n, int k, float alpha, global const float* a, global const float* b,
                  float beta, global float* c) {
    const int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = alpha * sum + beta * c[row * n + col];
})";

// warpdiff reports an exception as the test's failure.
void check(cl_int status, const char* what) {
    if (status != CL_SUCCESS) throw std::runtime_error(what + (": " + std::to_string(status)));
}

struct Device {
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;

    Device() {
        cl_platform_id platform;
        cl_device_id device;
        cl_int status;
        check(clGetPlatformIDs(1, &platform, nullptr), "no OpenCL platform");
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "no device");
        context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
        check(status, "clCreateContext");
        queue = clCreateCommandQueue(context, device, 0, &status);
        check(status, "clCreateCommandQueue");
        cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, nullptr, &status);
        check(status, "clCreateProgramWithSource");
        check(clBuildProgram(program, 1, &device, "", nullptr, nullptr), "clBuildProgram");
        kernel = clCreateKernel(program, "sgemm", &status);
        check(status, "clCreateKernel");
    }

    auto copy_of(const float* values, size_t count) const {
        cl_int status;
        cl_mem memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof(float),
                                       const_cast<float*>(values), &status);
        check(status, "clCreateBuffer");
        return std::shared_ptr<std::remove_pointer_t<cl_mem>>(memory, clReleaseMemObject);
    }

    template <class... Values>
    void set_arguments(Values... values) const {
        cl_uint index = 0;
        (check(clSetKernelArg(kernel, index++, sizeof values, &values), "clSetKernelArg"), ...);
    }
};

}  // namespace

void sgemm(int m, int n, int k, float alpha, const float* a, const float* b, float beta, float* c) {
    static const Device device;
    const auto on_a = device.copy_of(a, m * k), on_b = device.copy_of(b, k * n),
               on_c = device.copy_of(c, m * n);
    device.set_arguments(n, k, alpha, on_a.get(), on_b.get(), beta, on_c.get());
    // One size of group, since PoCL compiles the kernel again for each.
    const size_t all[] = {size_t(n), size_t(m)}, group[] = {1, 1};
    check(clEnqueueNDRangeKernel(device.queue, device.kernel, 2, nullptr, all, group, 0, nullptr,
                                 nullptr),
          "clEnqueueNDRangeKernel");
    check(clEnqueueReadBuffer(device.queue, on_c.get(), CL_TRUE, 0, m * n * sizeof(float), c, 0,
                              nullptr, nullptr),
          "clEnqueueReadBuffer");
}
