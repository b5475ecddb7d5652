//! Operands: the special values, and random ones where rounding is hard.

use super::operations::Type;

/// How many kinds of value [`Type::drawn`] has.
pub const KINDS: u64 = 8;
/// The kind of those that a programmer writes, such as 0.5 or 3.
pub const ROUND: u64 = 0;

impl Type {
    /// A value of this kind, from two random words.
    pub fn drawn(self, kind: u64, [pick, bits]: [u64; 2]) -> u64 {
        let (is_negative, pick) = (pick & 1 == 1, pick >> 1);
        if self.fraction == 0 {
            return self.whole(kind, is_negative, pick, bits) & u64::MAX >> (64 - self.width);
        }
        let (ones, top) = ((1 << self.fraction) - 1, self.top_exponent());
        let (bias, precision) = (top / 2, u64::from(self.fraction));
        let near_one = |below: u64, span: u64| (bias + pick % span).saturating_sub(below);
        let (exponent, fraction) = match kind {
            ROUND => (near_one(1, 4), (bits % 3 / 2) << (precision - 1)),
            // Zeros, subnormals, 1 and its neighbours, the largest values, infinities and NaNs.
            1 => (
                [0, 0, 1, bias - 1, bias, top - 1, top][pick as usize % 7],
                [0, 0, 1, ones][bits as usize % 4],
            ),
            2 => (pick % (top + 1), bits),
            3 => (near_one(2, 4), bits),
            // Results that underflow, and that overflow.
            4 => (if pick.is_multiple_of(3) { near_one(2, 4) } else { pick / 3 % precision }, bits),
            5 => (if pick.is_multiple_of(3) { near_one(2, 4) } else { top - 1 - pick % 4 }, bits),
            // From under the least half to over the largest integer.
            6 => (near_one(27, 94), bits),
            // Short, so that results tie.
            _ => (near_one(8, 32), bits << (precision / 2)),
        };
        u64::from(is_negative) << (self.width - 1)
            | exponent.min(top) << self.fraction
            | fraction & ones
    }

    fn whole(self, kind: u64, is_negative: bool, pick: u64, bits: u64) -> u64 {
        let shift = pick % u64::from(self.width);
        let magnitude = match kind {
            ROUND => bits % 70,
            1 => (1 << shift) + bits % 3 - 1,
            2 | 3 => bits,
            // Halfway between two floats, or two doubles.
            4 => (bits >> 39 | 1 << 24 | 1) << shift,
            5 => (bits >> 10 | 1 << 53 | 1) << (shift % 11),
            _ => bits >> (64 - self.width) >> shift,
        };
        if is_negative { magnitude.wrapping_neg() } else { magnitude }
    }

    fn top_exponent(self) -> u64 {
        (1 << (self.width - 1 - self.fraction)) - 1
    }

    /// The greatest magnitude that is no NaN, as the kernel's `store` takes it.
    pub fn infinity(self) -> u64 {
        if self.fraction == 0 { u64::MAX } else { self.top_exponent() << self.fraction }
    }

    /// The same bits, but the same for every NaN.
    pub fn canonical(self, bits: u64) -> u64 {
        if bits & u64::MAX >> (65 - self.width) > self.infinity() { u64::MAX } else { bits }
    }
}
