// Cooperative groups: a block and its tiles.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "probe.h"

namespace cg = cooperative_groups;

template <unsigned Size>
__device__ void exercise(const cg::thread_block& block, unsigned v, Answers& out) {
    const auto tile = cg::tiled_partition<Size>(block);
    out.word(tile.thread_rank() | tile.size() << 8 | tile.meta_group_rank() << 16 |
             tile.meta_group_size() << 24);
    out.word(tile.shfl(v, 1));
    out.word(tile.shfl_up(v, 2));
    out.word(tile.shfl_down(v, 2));
    out.word(tile.shfl_xor(v, 3));
    out.word(cg::reduce(tile, v, cg::greater<unsigned>()));
    out.word(cg::exclusive_scan(tile, v));
    // Sums of floats show the order of the additions.
    out.real(cg::reduce(tile, drawn_float(v, -3, 3), cg::plus<float>()));
    out.real(cg::inclusive_scan(tile, drawn_float(v, -3, 3)));

    // Tiles may part company.
    unsigned r = 0;
    if (tile.meta_group_rank() % 2) r = cg::reduce(tile, v, cg::bit_xor<unsigned>());
    out.word(r);
}

__global__ void probe(const unsigned* x, unsigned* y, int rows) {
    Answers out(y, rows);
    const cg::thread_block block = cg::this_thread_block();
    const unsigned v = x[block.thread_rank()];
    out.word(block.thread_rank() | block.size() << 8 | block.thread_index().x << 16);

    __shared__ unsigned slots[128];
    slots[block.thread_rank()] = v;
    block.sync();
    out.word(slots[127 - block.thread_rank()]);
    cg::sync(block);

    const auto eight = cg::tiled_partition<8>(block);
    slots[block.thread_rank()] = ~v;
    eight.sync();
    out.word(slots[block.thread_rank() ^ 7]);

    exercise<4>(block, v, out);
    exercise<32>(block, v, out);
}
