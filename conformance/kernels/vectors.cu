// The layout of the vector types, and loads and stores through them.
#include "probe.h"

template <class V>
__device__ unsigned layout() {
    return sizeof(V) << 8 | alignof(V);
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned layouts[] = {
        layout<char1>(),  layout<char2>(),   layout<uchar3>(),    layout<char4>(),
        layout<short2>(), layout<ushort3>(), layout<short4>(),    layout<int1>(),
        layout<int2>(),   layout<uint3>(),   layout<int4>(),      layout<float2>(),
        layout<float3>(), layout<float4>(),  layout<longlong2>(), layout<double2>(),
    };
    out.word(layouts[threadIdx.x % 16]);

    const uint4 words = reinterpret_cast<const uint4*>(x)[threadIdx.x];
    out.word(words.x + 3 * words.y + 5 * words.z + 7 * words.w);
    const char4 bytes = reinterpret_cast<const char4*>(x)[threadIdx.x];
    out.word(bytes.x + 3 * bytes.y + 5 * bytes.z + 7 * bytes.w);
    const ushort2 shorts = __ldg(reinterpret_cast<const ushort2*>(x) + threadIdx.x);
    out.word(shorts.x - shorts.y);
    const int3 triple = reinterpret_cast<const int3*>(x)[threadIdx.x];
    out.word(triple.x ^ triple.y >> 3 ^ triple.z >> 7);

    __shared__ float4 tile[64];
    tile[threadIdx.x] = make_float4(bytes.x, bytes.y, shorts.x, shorts.y);
    __syncthreads();
    const float2 pair = reinterpret_cast<const float2*>(tile)[127 - threadIdx.x];
    out.real(pair.x - pair.y);
    out.real(reinterpret_cast<const float*>(tile)[3 * threadIdx.x]);

    const dim3 size(threadIdx.x, 2);
    out.word(size.x + 10 * size.y + 100 * size.z);
}
