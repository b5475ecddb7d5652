//! A pair of elements bit by bit, with the sign, exponent and mantissa apart.

use warpdiff_numerics::{Dtype, Element};

/// One field of both values, in binary digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    pub(crate) want: String,
    pub(crate) got: String,
}

impl Field {
    /// For each digit, whether the two differ in it.
    pub(crate) fn differences(&self) -> impl Iterator<Item = bool> {
        self.want.bytes().zip(self.got.bytes()).map(|(want, got)| want != got)
    }
}

/// An integer has one field. Bits that can't be read, as from an edited report, give none.
pub(crate) fn fields(dtype: Dtype, element: &Element) -> Vec<Field> {
    let parse = |bits: &str| u64::from_str_radix(bits.strip_prefix("0x")?, 16).ok();
    let Some((want, got)) = parse(&element.want_bits).zip(parse(&element.got_bits)) else {
        return Vec::new();
    };
    let mut below = 8 * dtype.size() as u32;
    let widths = match dtype.exponent_and_mantissa() {
        Some((exponent, mantissa)) => {
            vec![("sign", 1), ("exponent", exponent), ("mantissa", mantissa)]
        }
        None => vec![("bits", below)],
    };
    let field = |(name, width): (&'static str, u32)| {
        below -= width;
        let mask = u64::MAX >> (u64::BITS - width);
        let digits = |bits: u64| format!("{:01$b}", (bits >> below) & mask, width as usize);
        Field { name, want: digits(want), got: digits(got) }
    };
    widths.into_iter().map(field).collect()
}
