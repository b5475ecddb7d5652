// Votes, matches and reductions over a whole 32-lane warp. The block's last warp is not full.
#include "probe.h"

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    const unsigned warp = threadIdx.x / 32, present = __ballot_sync(kAll, true);
    out.word(present);

    const bool vote = warp == 0 ? true : warp == 1 ? false : v & 1;
    out.word(__any_sync(present, vote));
    out.word(__all_sync(present, vote));
    out.word(__uni_sync(present, vote));

    int same;
    out.word(__match_any_sync(present, v % 3));
    out.word(__match_any_sync(present, (unsigned long long)(v % 3) << 40));
    out.word(__match_any_sync(present, v & 1 ? 0.0f : -0.0f));
    out.word(__match_all_sync(present, vote ? 1 : 2, &same));
    out.word(same);

    out.word(__reduce_add_sync(present, v));
    out.word(__reduce_min_sync(present, v));
    out.word(__reduce_max_sync(present, v));
    out.word(__reduce_min_sync(present, int(v)));
    out.word(__reduce_max_sync(present, int(v)));
    out.word(__reduce_and_sync(present, v | 0xffff));
    out.word(__reduce_or_sync(present, v & 0xffff));
    out.word(__reduce_xor_sync(present, v));

    // Two groups in one call, each with its own mask.
    const unsigned odd = __ballot_sync(present, v & 1), own = v & 1 ? odd : present & ~odd;
    out.word(__ballot_sync(own, v & 2));
    out.word(__reduce_add_sync(own, v));

    if (present != kAll) return;
    // Only the operand's low five bits count.
    out.word(__shfl_sync(kAll, v, 37));
    out.word(__shfl_down_sync(kAll, v, 33));
    out.word(__shfl_xor_sync(kAll, v, 32));

    // Since Volta, lanes in different arms meet if their masks agree.
    unsigned r;
    if (lane() < 16) {
        r = __shfl_xor_sync(kAll, v + 1, 16);
    } else {
        r = 3 * __shfl_xor_sync(kAll, x[threadIdx.x ^ 1], 16);
    }
    out.word(r);
}
