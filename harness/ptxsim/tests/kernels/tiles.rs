//! Tensor maps, and the copies of tiles.

use crate::support::kernel;
use warpdiff_hal::Kind::{OutOfBounds, Race, UndefinedBehavior, Unsupported};
use warpdiff_ptxsim::TensorMap;

/// What `cuTensorMapEncodeTiled` gave on an H200, from the third word to the fifteenth.
#[test]
fn a_map_has_the_drivers_bits() {
    let strides = [1024, 8192, 1 << 20, (3 << 36) + 64];
    let map = TensorMap::tiled(7, &[100, 7, 3, 4, 5], &strides, &[32, 4, 2, 3, 5], 3, false);
    let recorded =
        [0x63c0, 0x40, 0x200, 0x10000, 4, 0x3000, 0x63, 6, 2, 3, 4, 0x1f00_0000, 0x402_0103];
    assert_eq!(map.unwrap().words()[2..15], recorded);
    for (length, stride, tile) in [(0, 16, 8), (8, 24, 8), (8, 1 << 40, 8), (8, 16, 257)] {
        assert!(TensorMap::tiled(7, &[length, 2], &[stride], &[tile, 1], 0, false).is_err());
    }
}

/// A map of `rows` rows of `columns` words, 8 apart, in `matrix`, whose 46 words count from 1.
fn declarations([columns, rows]: [u64; 2], tile: [u32; 2], swizzle: u32) -> String {
    let map = TensorMap::tiled(2, &[columns, rows], &[32], &tile, swizzle, false).unwrap();
    let list = |words: &[u32]| format!("{words:?}").replace('[', "{").replace(']', "}");
    format!(
        ".global .align 128 .u32 map[32] = {}; .global .align 16 .u32 matrix[46] = {};
        .shared .align 1024 .b8 box[256];",
        list(&map.words()),
        list(&Vec::from_iter(1..=46)),
    )
}

/// Loads a tile of 256 bytes at `corner`. Each thread then reads its word of it, after `between`.
fn load(corner: &str, between: &str) -> String {
    format!(
        "setp.eq.u32 q, t, 0; mov.u64 d0, map; mov.u64 d1, matrix; @q st.global.u64 [map], d1;
        @q mbarrier.init.shared.b64 [gate], 1; bar.sync 0;
        @q mbarrier.arrive.expect_tx.shared.b64 _, [gate], 256;
        @q cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
            [box], [d0, {{{corner}}}], [gate];
        {between} mad.lo.u32 s, t, 4, box; ld.shared.u32 v, [s];"
    )
}

const WAIT: &str = "WAIT: mbarrier.try_wait.parity.shared.b64 p, [gate], 0; @!p bra WAIT;";

#[test]
fn a_tile_is_padded_with_zeros_and_must_be_waited_for() {
    let map = declarations([6, 6], [8, 8], 0);
    let element = |t: u32| if (8..56).contains(&t) && t % 8 < 6 { t - 7 } else { 0 };
    kernel(&load("0, -1", WAIT)).with(&map).on(1, 64).gives(element);
    kernel(&load("0, -1", "")).with(&map).on(1, 64).faults(Race, "`box`");
    // From byte 128 on, the halves of each row change places.
    let swizzled = declarations([6, 6], [8, 8], 1);
    let moved = |t: u32| element(if t < 32 { t } else { t ^ 4 });
    kernel(&load("0, -1", WAIT)).with(&swizzled).on(1, 64).gives(moved);
}

#[test]
fn a_map_that_is_larger_than_its_tensor_or_not_modelled_is_a_fault() {
    let (aligned, askew) = (load("0, 0", WAIT), load("1, 0", WAIT));
    kernel(&aligned).with(&declarations([6, 7], [8, 8], 0)).faults(OutOfBounds, "`matrix`");
    kernel(&askew).with(&declarations([6, 6], [8, 8], 0)).faults(UndefinedBehavior, "aligned");
    kernel(&aligned).with(&declarations([6, 6], [8, 8], 3)).faults(Unsupported, "swizzle");
}

/// As on an H200, a store fills the last 16 bytes that it begins, past the end of a row.
#[test]
fn a_store_is_clipped_to_whole_pieces() {
    for (store, scale) in
        [("cp.async.bulk.tensor.2d", 0), ("cp.reduce.async.bulk.tensor.2d.add", 1)]
    {
        let text = load("0, 0", WAIT)
            + &format!(
                "bar.sync 0; @q {store}.global.shared::cta.bulk_group [d0, {{0, 1}}], [box];
                cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0;
                mad.wide.u32 d2, t, 4, d1; ld.global.u32 v, [d2];"
            );
        kernel(&text).with(&declarations([3, 2], [8, 8], 0)).gives(|t| match t {
            8..11 => scale * (t + 1) + t - 7,
            11 => scale * 12,
            _ => t + 1,
        });
    }
}
