// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
#include <array>

static std::array<uint32_t, 4> philox(uint32_t counter, uint64_t seed) {
    std::array<uint32_t, 4> x = {counter, 0, 0, 0};
    uint32_t low = seed, high = seed >> 32;
    for (int round = 0; round < 10; round++, low += 0x9E3779B9, high += 0xBB67AE85) {
        const uint64_t p = uint64_t(0xD2511F53) * x[0], q = uint64_t(0xCD9E8D57) * x[2];
        x = {uint32_t(q >> 32) ^ x[1] ^ low, uint32_t(q), uint32_t(p >> 32) ^ x[3] ^ high, uint32_t(p)};
    }
    return x;
}

void fill(uint32_t* out, uint64_t count, uint64_t seed) {
    for (uint64_t i = 0; i < count; i++) out[i] = philox(i / 4, seed)[i % 4];
}
