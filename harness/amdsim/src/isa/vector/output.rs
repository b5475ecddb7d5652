//! What the mode and the output modifiers do to a float result that has been rounded.
//!
//! The order and the edge cases are those that AMD's rocjitsu records for gfx1100 and gfx1201
//! (`output_modifier.h`). They agree with the manuals, which say less.

use super::alu::{Alu, LaneType, WaveInputs};
use super::float::Float;
use super::operand::{Words, flush, flushes};
use super::rounding;
use crate::isa::Decoder;
use crate::isa::assembly::Assembly;
use crate::state::mode::{DX10_CLAMP, FP16_OVFL, IEEE};
use half::f16;

/// An instruction's output modifiers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct OutputModifiers {
    /// The power of two in `mul:2`, `mul:4` or `div:2`.
    power: i32,
    /// Whether that applies in every mode. Before RDNA 4, it does only where `IEEE` is clear and
    /// the result's subnormals are flushed.
    in_every_mode: bool,
    /// Whether the result is clamped to [0, 1].
    clamp: bool,
}

impl OutputModifiers {
    pub fn clamping(clamp: bool) -> Self {
        Self { clamp, ..Self::default() }
    }

    /// Whether the result is multiplied by a power of two.
    pub fn scales(&self) -> bool {
        self.power != 0
    }

    /// Takes `mul` or `div`. The manuals say that a result which is not a float ignores them.
    pub fn take_scale(&mut self, text: &mut Assembly, result: Option<LaneType>, decoder: &Decoder) {
        // RDNA's manuals say the same of a pair of f16s, and CDNA's say nothing.
        if result == Some(LaneType::F16x2) && !decoder.is_rdna() {
            return;
        }
        let named = [("mul", "2", 1), ("mul", "4", 2), ("div", "2", -1)];
        let power = named.iter().find_map(|&(name, by, power)| {
            text.take_as(name, |value| (value == by).then_some(power))
        });
        if let (Some(power), true) = (power, result.is_some_and(LaneType::is_one_float)) {
            (self.power, self.in_every_mode) = (power, super::has_fixed_ieee_mode(decoder));
        }
    }

    /// Turns an operation's results in the default mode into those of this mode, and modifies them.
    pub fn finish(self, alu: &Alu, mode: u32, inputs: &WaveInputs, results: &mut Words) {
        let Some(kind) = alu.value.filter(|kind| kind.is_float()) else { return };
        let flushed = flushes(mode, kind)[1];
        rounding::adjust(alu, mode, flushed, inputs, results);
        if flushed {
            flush(results, kind);
        }
        if mode & FP16_OVFL != 0 && !alu.has_variant(FP16_OVFL) {
            saturate(alu, inputs, results);
        }
        match kind {
            _ if self == Self::default() => {}
            LaneType::F16 => self.modify::<f16>(mode, results),
            LaneType::F32 => self.modify::<f32>(mode, results),
            _ => self.modify::<f64>(mode, results),
        }
    }

    fn modify<F: Float>(self, mode: u32, [low, high]: &mut Words) {
        let is_honoured = self.in_every_mode || mode & IEEE == 0 && flushes(mode, F::TYPE)[1];
        for (low, high) in low.iter_mut().zip(high) {
            let mut value = F::from_words(*low, *high);
            if self.power != 0 && is_honoured {
                value = scale(value, self.power, mode);
            }
            if self.clamp {
                value = clamp(value, mode);
            }
            (*low, *high) = (value.to_word() as u32, (value.to_word() >> 32) as u32);
        }
    }
}

/// A zero or a subnormal becomes +0, and a normal value that becomes subnormal keeps only its sign.
fn scale<F: Float>(value: F, power: i32, mode: u32) -> F {
    let scaled = value.scaled(power);
    match () {
        () if value.magnitude() >= F::INFINITY => value,
        () if value.exponent() == 0 => F::with_bits(0),
        () if value.exponent() + power == 0 => F::with_bits(value.to_word() & F::SIGN),
        () if scaled.magnitude() == F::INFINITY => rounding::overflow(scaled, mode),
        () => scaled,
    }
}

fn clamp<F: Float>(value: F, mode: u32) -> F {
    match (value.is_nan(), value.to_word() & F::SIGN != 0) {
        (true, _) if mode & DX10_CLAMP == 0 => value,
        (false, false) => F::with_bits(value.to_word().min((F::BIAS as u64) << F::MANTISSA)),
        _ => F::with_bits(0),
    }
}

/// Makes each f16 that has overflowed the largest finite one. A true infinity stays: one that comes
/// from an infinite source, or from a function's pole at zero.
#[cold]
fn saturate(alu: &Alu, inputs: &WaveInputs, [results, _]: &mut Words) {
    let is_true = |at: usize, lane: usize| {
        let (word, has_pole) = (inputs[at][0][lane], alu.sources.len() == 1);
        let is_infinite = |half: u32| half & 0x7fff == 0x7c00;
        match alu.sources[at] {
            LaneType::F16 => is_infinite(word) || has_pole && word & 0x7fff == 0,
            LaneType::F16x2 => is_infinite(word) || is_infinite(word >> 16),
            LaneType::F32 => f32::from_bits(word).is_infinite(),
            _ => false,
        }
    };
    // Each half of a pair is converted from the source of its number.
    let halves = match alu.value {
        Some(LaneType::F16) => vec![(0, 0..alu.sources.len())],
        Some(LaneType::F16x2) => vec![(0, 0..1), (16, 1..2)],
        _ => return,
    };
    for (shift, sources) in halves {
        for (lane, word) in results.iter_mut().enumerate() {
            if *word >> shift & 0x7fff == 0x7c00 && !sources.clone().any(|at| is_true(at, lane)) {
                *word -= 1 << shift;
            }
        }
    }
}
