// Host code with a mode for each test. It declares what it calls, so that it needs no vendor's headers.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct Dim3 { unsigned x, y, z; };
struct Extent { size_t width, height, depth; };
struct Pitched { void* data; size_t pitch, width, height; };

extern "C" {
int cudaSetDevice(long);
int cudaLaunchKernel_ptsz(size_t, Dim3, Dim3, size_t, size_t, size_t);
int cudaMemset3DAsync(Pitched, int, Extent, size_t);
int cudaMemcpy(void*, const void*, size_t, int);
int cudaMallocHost(void*, size_t);
int cudaLaunchHostFunc(void*, void (*)(void*), void*);
int cudaGraphCreate(void*, unsigned);
const char* cudaGetErrorString(int);
}

static bool is(const char* mode, const char* name) { return !strcmp(mode, name); }

static void* count_to_100(void*) {
  for (int i = 0; i < 100; i++)
    if (cudaSetDevice(i) != i + 1) abort();
  return nullptr;
}

static void leave_a_daemon() {
  int ready[2];
  if (pipe(ready)) abort();
  if (fork() == 0) {
    setsid();
    if (fork() != 0) _exit(0);
    printf("daemon %d\n", getpid());
    fflush(stdout);
    for (write(ready[1], "", 1);;) pause();
  }
  char byte;
  read(ready[0], &byte, 1);
}

struct Last {
  ~Last() { cudaSetDevice(92); }
};

extern "C" int run(const char* mode, const char* argument) {
  if (is(mode, "arguments")) {
    cudaSetDevice(0x1234ffffffff);
    cudaLaunchKernel_ptsz(1, {2, 3, 4}, {5, 6, 7}, 8, 9, 10);
    cudaMemset3DAsync({(void*)1, 2, 3, 4}, 5, {6, 7, 8}, 9);
    puts(cudaGetErrorString(0));
  } else if (is(mode, "copies")) {
    const size_t size = 3000001;
    char *from = (char*)malloc(size), *to = (char*)calloc(size, 1);
    for (size_t i = 0; i < size; i++) from[i] = i % 251;
    printf("%d ", cudaMemcpy(to, from, size, 0));
    printf("%d ", memcmp(to, from, size));
    printf("%d ", cudaMemcpy(to, (void*)8, 4, 0));
    printf("%d ", cudaMemcpy((void*)"constant", from, 4, 0));
    printf("%d", cudaMemcpy(to, from, -1, 0));
  } else if (is(mode, "threads")) {
    pthread_t threads[4];
    for (pthread_t& thread : threads) pthread_create(&thread, nullptr, count_to_100, nullptr);
    for (pthread_t thread : threads) pthread_join(thread, nullptr);
  } else if (is(mode, "callback")) {
    static volatile int answer;
    cudaLaunchHostFunc(nullptr, [](void* given) { answer = cudaSetDevice((long)given); }, (void*)41);
    while (!answer) usleep(1000);
    printf("%d", answer);
  } else if (is(mode, "pages")) {
    volatile char* pinned;
    cudaMallocHost(&pinned, 8192);
    pinned[1] = pinned[0] + 1;
    __atomic_add_fetch(pinned + 2, 5, __ATOMIC_RELAXED);
    const long count = read(open("/dev/zero", O_RDONLY), (char*)pinned + 4090, 10);
    char copy[3];
    cudaMemcpy(copy, (char*)pinned, 3, 0);
    printf("%ld %d %d %d", count, copy[0], copy[1], copy[2]);
  } else if (is(mode, "destructors")) {
    static Last last;
    atexit([] { cudaSetDevice(91); });
    cudaSetDevice(90);
    return 7;
  } else if (is(mode, "unsupported")) {
    puts("before");
    cudaGraphCreate(nullptr, 0);  // line: unsupported
    puts("after");
  } else if (is(mode, "crash")) {
    cudaSetDevice(0);
    *(volatile int*)16 = 1;  // line: crash
  } else if (is(mode, "daemon")) {
    leave_a_daemon();
  } else if (is(mode, "hang")) {
    leave_a_daemon();
    for (;;) cudaSetDevice(0);
  } else if (is(mode, "fork")) {
    cudaSetDevice(0);
    const pid_t child = fork();
    if (child == 0) _exit(argument ? cudaSetDevice(1) : 0);
    waitpid(child, nullptr, 0);
    cudaSetDevice(2);
  } else if (is(mode, "flood")) {
    for (int i = 0; i < 100000; i++) printf("line %d\n", i);
  } else if (is(mode, "dlopen")) {
    char* file = strtok(strdup(argument), " ");
    return ((int (*)(long))dlsym(dlopen(file, RTLD_NOW), strtok(nullptr, " ")))(2);
  } else if (is(mode, "last thread")) {
    pthread_t thread;
    cudaSetDevice(0);
    pthread_create(&thread, nullptr, count_to_100, nullptr);
    pthread_exit(nullptr);
  } else if (is(mode, "own handler")) {
    signal(SIGSEGV, [](int) { _exit(0); });
    run("pages", nullptr);
    puts("");
    run("crash", nullptr);
  } else if (is(mode, "time")) {
    printf("%ld", time(nullptr));
  }
  return 0;
}

int main(int, char** words) { return run(words[1], words[2]); }
