// What `src/probes` puts before each statement. It does nothing on the host, or in a constant expression.
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
#define WARPDIFF_PROBE(index) (void)0
#elif defined(__WARPDIFF_CPU__)
#define WARPDIFF_PROBE(index) (__builtin_is_constant_evaluated() ? (void)0 : ::warpdiff::mark(index))
#else
#define WARPDIFF_PROBE(index) \
  (__builtin_is_constant_evaluated() ? (void)0 : (void)(((volatile unsigned*)WARPDIFF_MARKS)[index] = 1))
#endif
// For the body of a branch or a loop that has no braces: with the statement after it, this is one statement.
#define WARPDIFF_PROBE_BODY(index) if (WARPDIFF_PROBE(index), 0) {} else
