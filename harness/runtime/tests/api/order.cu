// Right and wrong uses of streams, events and the host's view of memory. The argument names one.
// RIGHT ones pass, and check their results. The others give that kind of finding, and their message
// has each word that follows the name and each line of theirs that ends in "here".
#include <cuda_runtime.h>
#include <unistd.h>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(x) ((x) ? void() : (void)(fprintf(stderr, "line %d is false\n", __LINE__), exit(1)))
#define OK(call) REQUIRE((call) == cudaSuccess)
std::map<std::string, void (*)()> programs;
#define RIGHT(name) void name(); bool has_##name = (programs[#name] = name); void name()
#define RACE(name, ...) RIGHT(name)
#define FAULT(name, ...) RIGHT(name)

__global__ void fill(int* x, int value) { x[threadIdx.x] = value; }
__global__ void twice(const int* x, int* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
__global__ void alternate(char* x, int first) { x[2 * threadIdx.x + first] = 1 + first; }
__global__ void count(int* n) { atomicAdd(n, 1); }
__global__ void indirect(int** x) { (*x)[threadIdx.x] = 5; }
__global__ void announce(int* x, volatile int* flag) { *x = 7; __threadfence_system(); *flag = 1; }
__global__ void await(volatile int* flag) { while (*flag == 0) {} }
__constant__ int factor;
__global__ void scale(int* x) { x[threadIdx.x] *= factor; }

constexpr int N = 64, BYTES = 4 * N;
cudaStream_t a, b, blocking;
cudaEvent_t event;
int *x, *y, *pinned, *managed;
volatile int sink;

void expect(const int* device, int value) {
    std::vector<int> got(N);
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(got.data(), device, BYTES, cudaMemcpyDefault));
    REQUIRE(got == std::vector<int>(N, value));
}

// ---- Between streams

RACE(two_streams, "`fill`", "`twice`") {
    fill<<<1, N, 0, a>>>(x, 1); // here
    twice<<<1, N, 0, b>>>(x, y); // here
    OK(cudaDeviceSynchronize());
}
RIGHT(event_between_streams) {
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaEventRecord(event, a));
    OK(cudaStreamWaitEvent(b, event, 0));
    twice<<<1, N, 0, b>>>(x, y);
    OK(cudaStreamSynchronize(b));
    expect(y, 2);
}
RACE(event_recorded_too_soon, "`fill`", "`twice`") {
    OK(cudaEventRecord(event, a));
    fill<<<1, N, 0, a>>>(x, 1); // here
    OK(cudaStreamWaitEvent(b, event, 0));
    twice<<<1, N, 0, b>>>(x, y); // here
}
RACE(event_recorded_after_the_wait, "`fill`", "`twice`") {
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaStreamWaitEvent(b, event, 0));
    OK(cudaEventRecord(event, a));
    twice<<<1, N, 0, b>>>(x, y);
}
RACE(event_recorded_again_elsewhere, "`fill`", "`twice`") {
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaEventRecord(event, a));
    OK(cudaEventRecord(event, blocking));
    OK(cudaStreamWaitEvent(b, event, 0));
    twice<<<1, N, 0, b>>>(x, y);
}
RIGHT(event_and_stream_destroyed_while_in_use) {
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaEventRecord(event, a));
    OK(cudaStreamWaitEvent(b, event, 0));
    OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(a));
    twice<<<1, N, 0, b>>>(x, y);
    expect(y, 2);
}
RACE(waited_for_only_after_both_were_queued, "`fill`", "`twice`") {
    twice<<<1, N, 0, b>>>(x, y);
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaStreamSynchronize(a));
    OK(cudaStreamSynchronize(b));
}
RIGHT(legacy_stream_and_blocking_one) {
    fill<<<1, N, 0, blocking>>>(x, 1);
    twice<<<1, N>>>(x, y);
    twice<<<1, N, 0, blocking>>>(y, x);
    expect(x, 4);
}
RACE(legacy_fill_and_non_blocking_stream, "Memset", "`count`") {
    OK(cudaMemset(x, 0, 4)); // here
    count<<<1, N, 0, a>>>(x); // here
}
RACE(copy_on_the_device_does_not_wait, "Memcpy", "`twice`") {
    OK(cudaMemcpy(x, y, BYTES, cudaMemcpyDeviceToDevice));
    twice<<<1, N, 0, a>>>(x, managed);
}
RACE(blocking_copy_skips_non_blocking_stream, "Memcpy", "`fill`") {
    int got[N];
    fill<<<1, N, 0, a>>>(x, 1); // here
    OK(cudaMemcpy(got, x, BYTES, cudaMemcpyDeviceToHost)); // here
}
RIGHT(pageable_copy_then_non_blocking_stream) {
    OK(cudaMemcpy(x, std::vector<int>(N, 3).data(), BYTES, cudaMemcpyHostToDevice));
    twice<<<1, N, 0, a>>>(x, y);
    expect(y, 6);
}
RACE(constant_changed_from_another_stream, "MemcpyToSymbolAsync", "`scale`", "`factor`") {
    scale<<<1, N, 0, a>>>(x); // here
    OK(cudaMemcpyToSymbolAsync(factor, pinned, 4, 0, cudaMemcpyHostToDevice, b)); // here
}
RIGHT(alternate_bytes_from_two_streams) {
    alternate<<<1, 2 * N, 0, a>>>((char*)x, 0);
    alternate<<<1, 2 * N, 0, b>>>((char*)x, 1);
    expect(x, 0x02010201);
}
RACE(halves_that_overlap_by_a_byte, "byte 128") {
    OK(cudaMemsetAsync(x, 1, BYTES / 2 + 1, a));
    fill<<<1, N / 2, 0, b>>>(x + N / 2, 1);
}
RIGHT(atomics_and_reads_from_two_streams) {
    count<<<1, N, 0, a>>>(managed);
    count<<<1, N, 0, b>>>(managed);
    twice<<<1, N, 0, a>>>(x, y);
    twice<<<1, N, 0, b>>>(x, pinned);
    OK(cudaDeviceSynchronize());
    REQUIRE(*managed == 2 * N);
}
RIGHT(thread_joined_after_its_own_wait) {
    std::thread([] {
        fill<<<1, N, 0, cudaStreamPerThread>>>(managed, 1);
        OK(cudaStreamSynchronize(cudaStreamPerThread));
    }).join();
    REQUIRE(managed[0] == 1);
    twice<<<1, N, 0, a>>>(managed, y);
    expect(y, 2);
}
RACE(each_thread_has_its_own_stream, "`fill`", "`twice`") {
    std::thread([] { fill<<<1, N, 0, cudaStreamPerThread>>>(x, 1); }).join();
    twice<<<1, N, 0, cudaStreamPerThread>>>(x, y);
}
RIGHT(threads_share_a_pinned_page) {
    auto work = [](int* own) {
        for (int round = 0; round < 8; ++round) {
            for (int i = 0; i < 8; ++i) own[i] = round;
            twice<<<1, 8, 0, cudaStreamPerThread>>>(own, own + 8);
            OK(cudaStreamSynchronize(cudaStreamPerThread));
            REQUIRE(own[15] == 2 * round);
        }
    };
    std::thread other(work, pinned + N);
    work(pinned);
    other.join();
}
RIGHT(thousands_of_tasks) {
    for (int i = 0; i < 4200; ++i) count<<<1, 1, 0, a>>>(managed);
    OK(cudaStreamSynchronize(a));
    REQUIRE(*managed == 4200);
}
RACE(thousands_of_tasks_apart, "`fill`", "`twice`") {
    fill<<<1, N, 0, a>>>(x, 1);
    for (int i = 0; i < 4200; ++i) OK(cudaMemsetAsync(managed, 0, 4, a));
    twice<<<1, N, 0, b>>>(x, y);
}
FAULT(never_waited_for, "out-of-bounds", "`fill`") { fill<<<1, N + 1, 0, a>>>(x, 1); }

// ---- Stream-ordered memory

RIGHT(allocated_and_freed_in_order) {
    int* own;
    OK(cudaMallocAsync((void**)&own, BYTES, a));
    fill<<<1, N, 0, a>>>(own, 2);
    twice<<<1, N, 0, a>>>(own, y);
    OK(cudaFreeAsync(own, a));
    OK(cudaMallocAsync((void**)&own, BYTES, a));
    expect(y, 4);
    OK(cudaFree(own));
}
RACE(used_before_it_is_allocated, "MallocAsync", "`fill`") {
    int* own;
    OK(cudaMallocAsync((void**)&own, BYTES, a)); // here
    fill<<<1, N, 0, b>>>(own, 2); // here
}
RACE(freed_in_another_stream, "FreeAsync", "`fill`") {
    int* own;
    OK(cudaMallocAsync((void**)&own, BYTES, a));
    OK(cudaStreamSynchronize(a));
    fill<<<1, N, 0, b>>>(own, 2); // here
    OK(cudaFreeAsync(own, a)); // here
}
// Only CUDA's does not wait.
void freed_at_once() {
    int* own;
    OK(cudaMallocAsync((void**)&own, BYTES, a));
    fill<<<1, N, 0, a>>>(own, 2);
    OK(cudaFree(own));
}
RIGHT(free_waits_for_the_device) {
    twice<<<1, N, 0, a>>>(x, managed);
    OK(cudaFree(x));
    sink = managed[0];
}

// ---- The host's own accesses

RACE(result_read_before_the_wait, "Memcpy") {
    OK(cudaMemcpyAsync(pinned, x, BYTES, cudaMemcpyDeviceToHost, a)); // here
    sink = pinned[3]; // here
    OK(cudaStreamSynchronize(a));
}
RACE(wrong_stream_waited_for, "`fill`") {
    fill<<<1, N, 0, a>>>(managed, 1); // here
    OK(cudaStreamSynchronize(b));
    sink = managed[N - 1]; // here
}
RACE(launched_in_the_default_stream_by_mistake, "`fill`") {
    fill<<<1, N>>>(managed, 1); // here
    OK(cudaStreamSynchronize(blocking));
    sink = managed[0]; // here
}
RIGHT(legacy_stream_waits_for_blocking_ones) {
    fill<<<1, N, 0, blocking>>>(managed, 1);
    OK(cudaStreamSynchronize(0));
    REQUIRE(managed[0] == 1);
    OK(cudaMemset(managed, 0, BYTES));
    REQUIRE(managed[0] == 0);
}
RACE(sleep_is_no_wait, "`fill`") {
    fill<<<1, N, 0, a>>>(managed, 1);
    usleep(150000);
    sink = managed[0];
}
RACE(sum_read_in_a_loop, "`count`") {
    count<<<1, N>>>(managed);
    for (int i = 0; i < 20; ++i) sink = *(volatile int*)managed; // here
}
RACE(few_results_read_again_and_again, "`fill`") {
    fill<<<1, N>>>(managed, 1);
    for (int i = 0; i < 40; ++i) sink = ((volatile int*)managed)[i % 4];
}
RACE(each_result_read_with_the_first, "`fill`") {
    fill<<<1, N>>>(managed, 1);
    for (int i = 1; i < N; ++i) sink = *(volatile int*)managed + managed[i];
}
RACE(early_read_then_abort, "`fill`") {
    fill<<<1, N>>>(managed, 1);
    if (managed[0] != 1) abort(); // here
}
RACE(source_rewritten_with_the_same_value, "Memcpy") {
    OK(cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice, a)); // here
    *(volatile int*)&pinned[9] = 0; // here
}
RACE(reached_through_a_table, "`indirect`") {
    OK(cudaMemcpy(y, &pinned, sizeof pinned, cudaMemcpyHostToDevice));
    indirect<<<1, N>>>((int**)y);
    sink = pinned[1];
}
RIGHT(source_read_meanwhile) {
    OK(cudaMemcpyAsync(x, pinned, BYTES, cudaMemcpyHostToDevice, a));
    twice<<<1, N, 0, b>>>(pinned, y);
    REQUIRE(pinned[0] == 0);
}
RIGHT(pageable_memory_is_free_at_once) {
    std::vector<int> data(N, 3);
    OK(cudaMemcpyAsync(x, data.data(), BYTES, cudaMemcpyHostToDevice, a));
    data.assign(N, 9);
    OK(cudaMemcpyAsync(data.data(), x, BYTES, cudaMemcpyDeviceToHost, a));
    OK(cudaStreamSynchronize(a));
    REQUIRE(data[0] == 3);
}
void two_buffers_in_a_page(int filled) {
    cudaStream_t streams[] = {a, b};
    for (int batch = 0; batch < 4; ++batch) {
        int* half = pinned + batch % 2 * (N / 2);
        OK(cudaStreamSynchronize(streams[batch % 2]));
        for (int i = 0; i < filled; ++i) half[i] = 4;
        twice<<<1, N / 2, 0, streams[batch % 2]>>>(half, y + batch % 2 * (N / 2));
    }
    expect(y, 8);
}
RIGHT(double_buffering) { two_buffers_in_a_page(N / 2); }
RACE(double_buffering_one_too_far, "`twice`", "byte 128") { two_buffers_in_a_page(N / 2 + 1); }
RACE(wide_store_that_starts_outside, "`twice`") {
    twice<<<1, 1, 0, a>>>(pinned + 1, y);
    *(volatile long*)pinned = -1; // here
}
void through_a_file(int* data) {
    FILE* file = tmpfile();
    REQUIRE(write(fileno(file), data, 8192) == 8192);
    rewind(file);
    REQUIRE(fread(data, 1, 8192, file) == 8192);
}
RIGHT(file_beside_the_kernel) {
    twice<<<1, N, 0, a>>>(pinned, pinned + N);
    through_a_file(pinned + 2 * N);
}
RACE(file_over_the_kernel, "`twice`") {
    twice<<<1, N, 0, a>>>(pinned + 1024, y);
    through_a_file(pinned);
}
RIGHT(pointer_returned_into_managed_memory) {
    fill<<<1, N, 0, a>>>(managed, 1);
    OK(cudaMalloc((void**)(managed + N), 4));
}
RIGHT(atomics_from_the_host_too) {
    count<<<1, N, 0, a>>>(managed);
    for (int i = 0; i < 100000; ++i) __sync_fetch_and_add(managed, 1);
    OK(cudaStreamSynchronize(a));
    REQUIRE(*managed == N + 100000);
}

// ---- Registered memory, which starts and ends within pages that hold other data

struct Registered {
    std::vector<int> all = std::vector<int>(4096, 3);
    int *host = all.data() + 1, *device;
    Registered() {
        OK(cudaHostRegister(host, 4 * 4094, cudaHostRegisterMapped));
        OK(cudaHostGetDevicePointer((void**)&device, host, 0));
    }
    ~Registered() { OK(cudaHostUnregister(host)); }
};
RIGHT(registered_both_ways) {
    Registered memory;
    twice<<<1, N, 0, a>>>(memory.device, memory.device + 2048);
    memory.all[0] = memory.host[N] = memory.host[2048 + N] = 1;
    OK(cudaMemcpyAsync(memory.host + N + 1, x, 4, cudaMemcpyDeviceToHost, a));
    OK(cudaStreamSynchronize(a));
    REQUIRE(memory.host[2048] == 6 && memory.host[2048 + N] == 1);
    REQUIRE(memory.host[N] == 1 && memory.host[N + 1] == 0);
}
RACE(registered_result_read_early, "`fill`") {
    Registered memory;
    fill<<<1, N, 0, a>>>(memory.device + 2048, 1);
    sink = memory.host[2048]; // here
}
RACE(registered_source_changed_at_its_edge, "Memcpy") {
    Registered memory;
    OK(cudaMemcpyAsync(x, memory.host, BYTES, cudaMemcpyHostToDevice, a)); // here
    memory.host[0] = 4;
}

// ---- Polling, and callbacks

RIGHT(queries_until_done) {
    fill<<<1, N, 0, a>>>(managed, 1);
    while (cudaStreamQuery(a) == cudaErrorNotReady) {}
    fill<<<1, N, 0, a>>>(pinned, managed[0]);
    OK(cudaEventRecord(event, a));
    while (cudaEventQuery(event) == cudaErrorNotReady) {}
    REQUIRE(pinned[0] == 1);
}
RACE(query_ignored, "`fill`") {
    fill<<<1, N, 0, a>>>(managed, 1);
    (void)cudaStreamQuery(a);
    sink = managed[0];
}
RIGHT(elapsed_time) {
    cudaEvent_t stop;
    float milliseconds = 0;
    OK(cudaEventCreate(&stop));
    OK(cudaEventSynchronize(stop));
    REQUIRE(cudaEventElapsedTime(&milliseconds, event, stop) == cudaErrorInvalidResourceHandle);
    OK(cudaEventRecord(event, a));
    fill<<<1, N, 0, a>>>(managed, 1);
    OK(cudaEventRecord(stop, a));
    OK(cudaEventSynchronize(stop));
    OK(cudaEventElapsedTime(&milliseconds, event, stop));
    REQUIRE(milliseconds > 0 && managed[0] == 1);
}
RIGHT(flag_polled) {
    announce<<<1, 1, 0, a>>>(managed, pinned);
    while (*(volatile int*)pinned == 0) {}
    REQUIRE(*managed == 7);
}
RIGHT(counter_polled_after_other_work) {
    count<<<1, N, 0, a>>>(pinned);
    managed[0] = 1;
    while (*(volatile int*)pinned < N) usleep(100);
}
RIGHT(two_counters_polled_together) {
    volatile int* counters = pinned;
    count<<<1, N, 0, a>>>(pinned);
    count<<<1, N, 0, b>>>(pinned + 1);
    while (counters[0] + counters[1] < 2 * N) {}
    REQUIRE(pinned[0] == pinned[1]);
}
RIGHT(copied_flag_polled) {
    fill<<<1, N, 0, a>>>(x, 1);
    OK(cudaMemcpyAsync(pinned, x, 4, cudaMemcpyDeviceToHost, a));
    while (*(volatile int*)pinned == 0) {}
}
RIGHT(registered_flag_polled) {
    Registered memory;
    announce<<<1, 1, 0, a>>>(managed, memory.device);
    while (*(volatile int*)memory.host != 1) {}
    REQUIRE(*managed == 7);
}
RIGHT(kernel_polls_the_host) {
    await<<<1, 1, 0, a>>>(pinned);
    twice<<<1, 1, 0, a>>>(pinned + 1, y);
    *(volatile int*)&pinned[1] = 4;
    *(volatile int*)pinned = 1;
    OK(cudaMemcpyAsync(pinned, y, 4, cudaMemcpyDeviceToHost, a));
    OK(cudaStreamSynchronize(a));
    REQUIRE(*pinned == 8);
}
FAULT(kernel_and_host_poll_each_other, "unsupported", "`await`") {
    announce<<<1, 1, 0, a>>>(x, managed);
    await<<<1, 1, 0, a>>>(pinned);
    while (*(volatile int*)managed == 0) {}
    *(volatile int*)pinned = 1;
}
void add_one(cudaStream_t, cudaError_t status, void* data) {
    OK(status);
    ++*(int*)data;
}
RIGHT(callback_between_kernels) {
    fill<<<1, 1, 0, a>>>(pinned, 1);
    OK(cudaStreamAddCallback(a, add_one, pinned, 0));
    twice<<<1, 1, 0, a>>>(pinned, managed);
    OK(cudaStreamSynchronize(a));
    REQUIRE(*managed == 4);
}
RACE(callback_in_the_wrong_stream, "`fill`", "callback") {
    OK(cudaStreamAddCallback(b, add_one, pinned, 0));
    fill<<<1, 1, 0, a>>>(pinned, 1); // here
    OK(cudaDeviceSynchronize());
}
RIGHT(callback_wakes_the_host) {
    static std::mutex mutex;
    static std::condition_variable woken;
    static bool is_done;
    fill<<<1, N, 0, a>>>(managed, 1);
    OK(cudaLaunchHostFunc(a, [](void*) {
        std::lock_guard<std::mutex> lock(mutex);
        is_done = true;
        woken.notify_one();
    }, nullptr));
    std::unique_lock<std::mutex> lock(mutex);
    woken.wait(lock, [] { return is_done; });
    REQUIRE(managed[0] == 1);
}
FAULT(callback_calls_the_runtime, "undefined-behavior", "DeviceSynchronize") {
    OK(cudaLaunchHostFunc(a, [](void*) { (void)cudaDeviceSynchronize(); }, nullptr)); // here
    OK(cudaStreamSynchronize(a));
}

int main(int, char** argv) {
    OK(cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking));
    OK(cudaStreamCreate(&blocking));
    OK(cudaEventCreate(&event));
    for (int** device : {&x, &y}) {
        OK(cudaMalloc(device, BYTES));
        fill<<<1, N>>>(*device, 0);
    }
    OK(cudaMallocHost((void**)&pinned, 16384));
    OK(cudaMallocManaged(&managed, 16384));
    for (int* host : {pinned, managed}) memset(host, 0, 16384);
    expect(x, 0);
    programs["freed_at_once"] = freed_at_once;
    programs.at(argv[1])();
}
