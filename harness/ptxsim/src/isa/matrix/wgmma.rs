//! sm_90a's `wgmma`: four warps multiply 16 rows of A each by a B in shared memory.
//!
//! The product is taken at once. On the GPU, too, D's registers have it when they are next read:
//! ptxas adds any wait that they lack. It can't do that for shared memory, so the waits check that.

use super::descriptor::{Descriptor, PIECE};
use super::element::Element;
use super::fragment::{Fragment, Order};
use super::gather::Gather;
use super::multiply::{Matrix, Multiply};
use super::product::{Origin, Product};
use super::sparse::Metadata;
use super::staging::{Direction, Staging};
use super::{Shape, ensure, is_hopper};
use crate::decode::{Decoded, Decoder, Special, Unsupported};
use crate::registers::Slot;
use warpdiff_hal::Kind;
use warpdiff_image::ptx::{Operand, Space};

/// The rows of A and of D in one warp.
const ROWS: usize = 16;

pub fn decode(d: &mut Decoder) -> Decoded {
    ensure(is_hopper(d) && d.module.target == "sm_90a")?;
    match d.take_any(&["mma_async", "fence", "commit_group", "wait_group"]).ok_or(Unsupported)? {
        "mma_async" => return multiply(d),
        "commit_group" => d.effect(|warp, _, _| {
            warp.commit_products();
            Ok(())
        }),
        "wait_group" => {
            let pending = d.immediate(0, 32).ok_or(Unsupported)? as u32;
            d.effect(move |warp, block, _| block.wait_for_products(warp, pending));
            d.whole_warp();
        }
        _ => {}
    }
    Ok(())
}

fn multiply(d: &mut Decoder) -> Decoded {
    let is_sparse = Metadata::take_modifier(d);
    let Shape { m, n, k } = Shape::take(d)?;
    let [sums, a, b] = [Element::take(d)?, Element::take(d)?, Element::take(d)?];
    let depth = 256 / a.bits();
    ensure(m == 4 * ROWS && n.is_multiple_of(8) && (8..=256).contains(&n))?;
    ensure(k == depth << usize::from(is_sparse) && ![4, 64].contains(&a.bits()))?;
    let product = Product::take(d, Origin::Wgmma, [sums, a, b, sums], depth)?;
    let metadata = is_sparse.then(|| Metadata::decode(d, 3, &product)).transpose()?;

    // Then come scale-d, the signs of floats, and the transposes of 16-bit floats in memory.
    let scale_at = if is_sparse { 5 } else { 3 };
    let scale = d.source(d.operand(scale_at)?, 1)?;
    let options = (scale_at + 1..d.operands().len()).map(|index| d.immediate(index, 32));
    let options: Vec<_> = options
        .map(|it| it.map(|bits| bits as i32).ok_or(Unsupported))
        .collect::<Result<_, _>>()?;
    let a_in_registers = matches!(d.operand(1)?, Operand::Vector(_));
    let (scales, transposes) = match (a, a.bits(), a_in_registers, &options[..]) {
        (Element::Integer { .. }, _, _, []) => ([1, 1], [0, 0]),
        (Element::Integer { .. }, ..) => return Err(Unsupported),
        (_, 8 | 32, _, &[a, b]) => ([a, b], [0, 0]),
        (_, 16, true, &[a, b, transpose_b]) => ([a, b], [0, transpose_b]),
        (_, 16, false, &[a, b, transpose_a, transpose_b]) => ([a, b], [transpose_a, transpose_b]),
        _ => return Err(Unsupported),
    };
    ensure(scales.iter().all(|scale| [1, -1].contains(scale)))?;
    ensure(transposes.iter().all(|transpose| [0, 1].contains(transpose)))?;
    let signs = scales.map(|scale| u32::from(scale < 0) << (a.bits() - 1));

    require_warpgroup(d);
    let left = Fragment::factor(a, ROWS, depth);
    let left = if a_in_registers {
        Matrix::from_fragment(d, d.operand(1)?, left, Order::Along)?
    } else {
        let warp = d.provided(Special::Warp);
        load(d, d.operand(1)?, warp, left, transposes[0] == 1, Order::Along)?
    };
    let right = Fragment::factor(b, n, k);
    let right = load(d, d.operand(2)?, Slot::ZERO, right, transposes[1] == 1, Order::Across)?;
    let sums = Fragment::sums(sums, ROWS, n);
    let sources = [left, right, Matrix::from_fragment(d, d.operand(0)?, sums, Order::Along)?];
    let result = Matrix::to_fragment(d, d.operand(0)?, sums, Order::Along)?;
    Multiply { product, sources, result, metadata, signs, accumulates: Some(scale.low) }.add_op(d);
    d.whole_warp();
    Ok(())
}

fn require_warpgroup(d: &mut Decoder) {
    d.effect(|warp, block, mask| {
        if (warp.index / 4 + 1) * 128 <= block.common.launch.threads() {
            return Ok(());
        }
        let what = "runs `wgmma` in a warpgroup that has fewer than 128 threads";
        Err(block.fail(warp, mask, Kind::UndefinedBehavior, what))
    });
}

/// Adds the loads of a factor in shared memory, to be read in `order`. Each of the four warps has
/// lines of its own, unless `warp` is zero.
fn load(
    d: &mut Decoder,
    descriptor: &Operand,
    warp: Slot,
    Fragment { bits, lines, length, .. }: Fragment,
    is_transposed: bool,
    order: Order,
) -> Result<Matrix, Unsupported> {
    let (height, width) = if is_transposed { (length, lines) } else { (lines, length) };
    let across = width * bits / 8 / PIECE as usize;
    let staging = Staging::new(d, height * across, PIECE as usize);
    let locate = move |piece: usize, [descriptor, warp]: [u64; 2]| {
        let (row, piece) = ((piece / across) as u64, (piece % across) as u64);
        let (row, piece) = match is_transposed {
            true => (row, piece + warp % 4 * across as u64),
            false => (row + warp % 4 * lines as u64, piece),
        };
        Descriptor(descriptor).address(row, piece, is_transposed)
    };
    let inputs = [d.source(descriptor, 64)?, warp];
    staging.access_each(d, Direction::LoadUntilWait, Some(Space::Shared), inputs, locate);

    let places = staging.places(bits);
    let table = if is_transposed == (order == Order::Across) {
        Gather::spread(bits, places)
    } else {
        Gather::spread(bits, (0..places.len()).map(|at| places[at % height * width + at / height]))
    };
    Ok(Matrix { rows: staging.rows, table, inverse: None })
}
