// Cooperative groups: votes in tiles, and groups of scattered lanes.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "probe.h"

namespace cg = cooperative_groups;

__device__ void exercise(const cg::coalesced_group& group, unsigned v, Answers& out) {
    out.word(group.thread_rank() | group.size() << 8);
    out.word(group.shfl(v, group.size() - 1));
    out.word(group.shfl_up(v, 1));
    out.word(group.shfl_down(v, 1));
    out.word(group.ballot(v & 16));
    out.word(cg::inclusive_scan(group, v));
    out.real(cg::reduce(group, drawn_float(v, -3, 3), cg::plus<float>()));
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const unsigned v = x[threadIdx.x];
    const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    const auto four = cg::tiled_partition<4>(warp);
    out.word(four.meta_group_rank() | four.meta_group_size() << 8);
    out.word(four.any(v % 4 == 0) | four.all(v % 4 != 1) << 1);
    out.word(four.ballot(v & 1));
    out.word(four.match_any(v & 1));

    exercise(cg::labeled_partition(warp, v % 3), v, out);
    exercise(cg::binary_partition(warp, (v & 8) != 0), v, out);
    warp.sync();
    if (v & 1) exercise(cg::coalesced_threads(), v, out);
}
