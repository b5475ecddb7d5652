//! `wmma.load`, `wmma.store` and `wmma.mma`.
//!
//! PTX leaves the fragments' layouts open, but kernels index them. ptxas makes a `wmma` of two of
//! `mma`'s tiles side by side, and `m8n32` of the transposed product, so the layouts are theirs.

use super::element::Element;
use super::fragment::{Fragment, Order};
use super::gather::{Gather, RowList};
use super::multiply::{Matrix, Multiply};
use super::product::{Origin, Product};
use super::staging::{Direction, Staging};
use super::{Shape, ensure, take_row_major};
use crate::decode::{Decoded, Decoder, Unsupported};
use warpdiff_image::ptx::{Operand, Space};

pub fn decode(d: &mut Decoder) -> Decoded {
    let shape = Shape::take(d)?;
    if d.take("mma") {
        return multiply(d, shape);
    }
    let (direction, role) = if d.take("store") {
        d.require("d")?;
        (Direction::Store, Role::Sums)
    } else {
        d.require("load")?;
        let role = match d.take_any(&["a", "b", "c"]).ok_or(Unsupported)? {
            "a" => Role::A,
            "b" => Role::B,
            _ => Role::Sums,
        };
        (Direction::Load, role)
    };
    let part = Part::new(shape, role, Element::take(d)?)?;
    transfer(d, part, direction)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    A,
    B,
    Sums,
}

/// One matrix of a product.
struct Part {
    role: Role,
    element: Element,
    fragment: Fragment,
    /// The order in which it is row-major.
    by_rows: Order,
}

impl Part {
    fn new(shape: Shape, role: Role, element: Element) -> Result<Self, Unsupported> {
        let Shape { m, n, k } = shape;
        let factors: &[Element] = match (m, n, k) {
            (16, 16, 16) | (8, 32, 16) | (32, 8, 16) => {
                &[Element::F16, Element::BF16, Element::Integer { bits: 8, signed: true }]
            }
            (16, 16, 8) => &[Element::Tf32],
            (8, 8, 4) => &[Element::F64],
            (8, 8, 32) => &[Element::Integer { bits: 4, signed: true }],
            (8, 8, 128) => &[Element::B1],
            _ => &[],
        };
        let sums = [Element::F32, Element::F64, Element::S32];
        ensure(factors.iter().any(|&factor| match role {
            Role::Sums => Element::go_together(factor, factor, element),
            _ => sums.iter().any(|&sums| Element::go_together(factor, element, sums)),
        }))?;

        let (fragment, by_rows) = match role {
            Role::A => (Fragment::factor(element, m, k), Order::Along),
            Role::B if n > m => (Fragment::factor(element, n, k), Order::Across),
            Role::B => (Fragment { band: 8, ..Fragment::factor(element, n, k) }, Order::Across),
            Role::Sums if n > m => (Fragment::sums(element, n, m), Order::Across),
            Role::Sums => (Fragment::sums(element, m, n), Order::Along),
        };
        Ok(Self { role, element, fragment, by_rows })
    }

    /// An f16 factor has 8 registers, as on Volta. Those that it does not need repeat the first.
    fn rows(&self) -> usize {
        let is_padded = self.role != Role::Sums && self.element == Element::F16;
        if is_padded { 8 } else { self.fragment.rows() }
    }

    fn source(&self, d: &mut Decoder, operand: &Operand) -> Result<Matrix, Unsupported> {
        let mut rows = RowList::sources(d, operand, self.fragment.bits, self.rows())?;
        rows.0.truncate(self.fragment.rows());
        let table = Gather::spread(self.fragment.bits, self.fragment.places(self.by_rows));
        Ok(Matrix { rows, table, inverse: None })
    }

    /// How wide the GPU's accesses are: `ldmatrix`'s where that serves, else a run, a pair of
    /// 16-bit elements for `movmatrix`, or one element.
    fn access_bytes(&self, order: Order, space: Option<Space>) -> usize {
        let Fragment { bits, run, .. } = self.fragment;
        let suits_ldmatrix = bits == 16 || bits < 16 && order == Order::Along;
        match order {
            _ if self.role != Role::Sums && space == Some(Space::Shared) && suits_ldmatrix => 16,
            Order::Along => run * bits / 8,
            Order::Across if bits == 16 => 4,
            Order::Across => bits / 8,
        }
    }
}

fn multiply(d: &mut Decoder, shape: Shape) -> Decoded {
    // They say how the fragments were loaded, which leaves no trace in them.
    take_row_major(d)?;
    take_row_major(d)?;
    let types = match [Element::take(d)?, Element::take(d)?] {
        [result, addend @ (Element::F16 | Element::F32)] => {
            [result, Element::F16, Element::F16, addend]
        }
        [result, a] => [result, a, Element::take(d)?, Element::take(d)?],
    };
    let product = Product::take(d, Origin::Wmma, types, shape.k)?;
    let [to, a, b, c] = d.exactly()?;
    let sources = [
        Part::new(shape, Role::A, product.a)?.source(d, a)?,
        Part::new(shape, Role::B, product.b)?.source(d, b)?,
        Part::new(shape, Role::Sums, product.c)?.source(d, c)?,
    ];
    let result = Part::new(shape, Role::Sums, product.d)?;
    let result = Matrix::to_fragment(d, to, result.fragment, result.by_rows)?;
    Multiply::new(product, sources, result).add_op(d);
    Ok(())
}

fn transfer(d: &mut Decoder, part: Part, direction: Direction) -> Decoded {
    let fragment @ Fragment { bits, lines, length, .. } = part.fragment;
    let is_along = take_row_major(d)? == (part.by_rows == Order::Along);
    let (order, width) = if is_along { (Order::Along, length) } else { (Order::Across, lines) };
    ensure(is_along || bits >= 8)?;
    let space = d.take_with(|text| match text {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        _ => None,
    });
    let (first, second, stride) = match d.operands() {
        [first, second] => (first, second, d.constant(width as u64)),
        [first, second, stride] => (first, second, d.source(stride, 32)?),
        _ => return Err(Unsupported),
    };
    let address = d.address(if direction == Direction::Load { second } else { first })?;
    let space = space.or(address.space);

    let piece_bytes = part.access_bytes(order, space);
    let across = width * bits / 8 / piece_bytes;
    let staging = Staging::new(d, lines * length / width * across, piece_bytes);
    let locate = move |piece: usize, [base, stride]: [u64; 2]| {
        let line_bytes = i64::from(stride as i32) * bits as i64 / 8;
        let offset = (piece / across) as i64 * line_bytes + (piece % across * piece_bytes) as i64;
        base.wrapping_add_signed(offset.wrapping_add(address.offset))
    };
    let (inputs, places) = ([address.base, stride], fragment.places(order));
    if direction == Direction::Load {
        let to = RowList::destinations(d, first, bits, part.rows())?;
        staging.access_each(d, direction, space, inputs, locate);
        Gather::moving(bits, places, staging.places(bits)).add_op(d, staging.rows, to);
    } else {
        let from = RowList::sources(d, second, bits, part.rows())?;
        Gather::moving(bits, staging.places(bits), places).add_op(d, from, staging.rows.clone());
        staging.access_each(d, direction, space, inputs, locate);
    }
    // Which lane has which piece is not the kernel's business, so it can't race within the warp.
    d.whole_warp();
    Ok(())
}
