// Fills a buffer from rocRAND's Philox generator.
#include <rocrand/rocrand.h>

rocrand_status fill(unsigned* out, size_t count, unsigned long long seed, hipStream_t stream) {
    static rocrand_generator generator = nullptr;
    rocrand_status status = ROCRAND_STATUS_SUCCESS;
    if (!generator) status = rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10);
    if (!status) status = rocrand_set_stream(generator, stream);
    if (!status) status = rocrand_set_seed(generator, seed);
    if (!status) status = rocrand_set_offset(generator, 0);
    return status ? status : rocrand_generate(generator, out, count);
}
