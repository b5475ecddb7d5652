//! CDNA 4's conversions to and from FP8, FP6 and FP4 with a scale: `v_cvt_scalef32_…`.
//!
//! Only the exponent of the scale counts. Widening multiplies by it, and narrowing divides. One
//! instruction converts up to 32 elements in each lane, so these are no [`super::part::Part`]s.

use super::cdna4::next_random;
use super::fp8;
use crate::isa::assembly::{Assembly, Operand, OperandKind};
use crate::isa::{Op, op};
use crate::lanes::{Lanes, ZERO, get_bits, put_bits, set_bits};
use crate::state::mode::{FP16_OVFL, ROUNDING, SUBNORMALS};
use crate::state::wave::{Scalar, TaintOrigin, Wave};
use std::ops::Range;
use warpdiff_hal::Kind;
use warpdiff_numerics::matrix::amd::Format;
use warpdiff_numerics::{Dtype, binade};

const PREFIX: &str = "v_cvt_scalef32_";
const F32: Format = Format::Float(Dtype::F32);

struct Conversion {
    from: Format,
    to: Format,
    /// Elements in each lane.
    count: usize,
    /// One, or two that give alternate elements.
    sources: Vec<Operand>,
    /// The random bits, if the rounding is stochastic.
    seed: Option<Operand>,
    scale: Operand,
    destination: Range<usize>,
    /// The first bit of the source, and of the destination, where it is a part of a register.
    first_bits: [usize; 2],
}

/// A copy of an operand's registers.
struct Value {
    words: Vec<Lanes>,
    undefined: Vec<Lanes>,
    origin: Option<TaintOrigin>,
}

pub fn has(name: &str) -> bool {
    name.starts_with(PREFIX)
}

fn format(name: &str) -> Option<Format> {
    Some(match name {
        "f32" => F32,
        "f16" => Format::Float(Dtype::F16),
        "bf16" => Format::Float(Dtype::Bf16),
        "fp8" => Format::Float(Dtype::F8E4M3),
        "bf8" => Format::Float(Dtype::F8E5M2),
        "fp6" => Format::E2M3,
        "bf6" => Format::E3M2,
        "fp4" => Format::E2M1,
        _ => return None,
    })
}

pub fn decode(text: &mut Assembly) -> Option<Op> {
    let conversion = Conversion::decode(text)?;
    op(move |wave, group, _| {
        if wave.mode & (ROUNDING | SUBNORMALS) != SUBNORMALS {
            let why = "a scaled conversion is implemented only for rounding to nearest with \
                       subnormals kept";
            return Err(group.fail(wave, Kind::Unsupported, why));
        }
        conversion.run(wave);
        Ok(())
    })
}

impl Conversion {
    fn decode(text: &mut Assembly) -> Option<Self> {
        let words: Vec<_> = text.name.strip_prefix(PREFIX)?.split('_').collect();
        let unrounded = words.strip_prefix(&["sr"]);
        let (count, to, from) = match *unrounded.unwrap_or(&words) {
            [to, from] => (1, format(to)?, format(from)?),
            ["pk", to, from] => (2, format(to)?, format(from)?),
            ["pk32" | "2xpk16", to, from] => (32, format(to)?, format(from)?),
            _ => return None,
        };
        let mut operands = text.operands.clone();
        let scale = operands.pop()?;
        let seed = if unrounded.is_some() { Some(operands.pop()?) } else { None };
        let (destination, sources) = operands.split_first()?;
        let [read, written] = [from, to].map(|format| count * format.bits() as usize);
        let registers = read.div_ceil(32).checked_div(sources.len()).filter(|&each| each > 0)?;
        // The manual does not say how a constant or a sign would apply to packed elements.
        let is_float_constant = |operand: &Operand| matches!(operand.value, OperandKind::Float(_));
        let is_known = |operand: &Operand| {
            let is_plain = *operand == Operand::of(operand.value, operand.count)
                && !is_float_constant(operand);
            let is_one_float = count == sources.len()
                && (from == F32 || from.bits() == 16 && !is_float_constant(operand));
            operand.count == registers
                && (registers == 1 || operand.vector().is_some())
                && (is_plain || is_one_float && !operand.sext && !operand.high)
        };
        let fits = sources.len() <= 2 && destination.count == written.div_ceil(32);
        if !fits || !sources.iter().all(is_known) || seed.is_some_and(|seed| seed.abs || seed.neg) {
            return None;
        }

        // The bits of `op_sel` that choose a byte or a half, the lowest first. The destination's
        // half is printed after the last source.
        let choosers = |bits, of_byte: [usize; 2], of_half| match bits {
            8 => of_byte.to_vec(),
            16 => vec![of_half],
            _ => Vec::new(),
        };
        let of_source = choosers(read, [0, 1], 0);
        let of_destination = choosers(written, [2, 3], (text.operands.len() - 1).min(3));
        let op_sel = text.known_bits("op_sel", &[&of_source[..], &of_destination].concat());
        let index =
            |bits: &[usize]| bits.iter().rfold(0, |at, &bit| 2 * at + usize::from(op_sel[bit]));
        let first = destination.vector()?;
        Some(Self {
            from,
            to,
            count,
            sources: sources.to_vec(),
            seed,
            scale,
            destination: first..first + destination.count,
            first_bits: [read * index(&of_source), written * index(&of_destination)],
        })
    }

    fn run(&self, wave: &mut Wave) {
        let sources: Vec<_> = self.sources.iter().map(|source| Value::of(source, wave)).collect();
        let (scale, seed) =
            (Value::of(&self.scale, wave), self.seed.map(|seed| Value::of(&seed, wave)));
        let mut result = Value::in_registers(self.destination.clone(), wave);
        let [from_bits, to_bits] = [self.from, self.to].map(|format| format.bits() as usize);
        for lane in set_bits(wave.exec()) {
            let factor = match scale.words[0][lane] >> 23 & 0xff {
                0xff => f64::NAN,
                exponent => 2f64.powi(exponent as i32 - 127),
            };
            let mut random = seed.as_ref().map(|seed| seed.words[0][lane]);
            let spoils_all = scale.undefined[0][lane] >> 23 & 0xff != 0
                || seed.as_ref().is_some_and(|seed| seed.undefined[0][lane] != 0);
            for element in 0..self.count {
                let which = element % sources.len();
                let (source, Operand { abs, neg, .. }) = (&sources[which], self.sources[which]);
                let from = self.first_bits[0] + element / sources.len() * from_bits;
                let to = self.first_bits[1] + element * to_bits;
                let value = self.from.decode(get_bits(&source.words, lane, from, from_bits));
                let value = if abs { value.abs() } else { value };
                let value = if neg { -value } else { value };
                let value = if to_bits > from_bits { value * factor } else { value / factor };
                put_bits(
                    &mut result.words,
                    lane,
                    to,
                    to_bits,
                    self.round(value, random, wave.mode),
                );
                let is_undefined =
                    spoils_all || get_bits(&source.undefined, lane, from, from_bits) != 0;
                put_bits(
                    &mut result.undefined,
                    lane,
                    to,
                    to_bits,
                    if is_undefined { !0 } else { 0 },
                );
                random = random.map(next_random);
            }
        }
        let operands = sources.iter().chain([&scale]).chain(&seed).chain([&result]);
        let origin = operands.filter_map(|operand| operand.origin).next();
        for (word, register) in self.destination.clone().enumerate() {
            let undefined = origin.map(|origin| (&result.undefined[word], origin));
            wave.set_vector(register, wave.exec(), &result.words[word], undefined);
        }
    }

    fn round(&self, value: f64, random: Option<u32>, mode: u32) -> u32 {
        let saturates = mode & FP16_OVFL != 0;
        match self.to {
            Format::Float(dtype) if dtype.is_fp8() => {
                let value = random.map_or(value, |random| fp8::stochastic(dtype, value, random));
                fp8::narrow(dtype, value, saturates).into()
            }
            Format::Float(dtype @ Dtype::F16) if saturates && value.is_finite() => {
                self.to.encode(value.clamp(-dtype.max_value(), dtype.max_value()))
            }
            Format::Float(_) => self.to.encode(value),
            // These have no NaN. In Composable Kernel's tests, gfx950 makes one the largest value.
            small => {
                let largest = small.decode(small.encode(f64::INFINITY));
                let value = value.abs().min(largest).copysign(value);
                small.encode(random.map_or(value, |random| stochastic(small, value, random)))
            }
        }
    }
}

fn stochastic(format: Format, value: f64, random: u32) -> f64 {
    let epsilon = format.decode(format.encode(1.0) + 1) - 1.0;
    fp8::cut_at_random(value, (binade(value) * epsilon).max(format.decode(1)), epsilon, random)
}

impl Value {
    fn of(operand: &Operand, wave: &Wave) -> Self {
        match operand.vector() {
            Some(first) => Self::in_registers(first..first + operand.count, wave),
            None => Self::broadcast(operand.scalar(false).unwrap_or(Scalar::Constant(0)), wave),
        }
    }

    fn in_registers(registers: Range<usize>, wave: &Wave) -> Self {
        let shadows = registers.clone().map(|register| wave.undefined_vector(register));
        Self {
            words: wave.vectors[registers].to_vec(),
            undefined: shadows.clone().map(|shadow| shadow.map_or(ZERO, |own| own.bits)).collect(),
            origin: shadows.flatten().map(|shadow| shadow.origin).next(),
        }
    }

    fn broadcast(scalar: Scalar, wave: &Wave) -> Self {
        let shadow = wave.undefined_scalar(scalar);
        Self {
            words: vec![[wave.scalar(scalar) as u32; 64]],
            undefined: vec![[shadow.map_or(0, |shadow| shadow.bits as u32); 64]],
            origin: shadow.map(|shadow| shadow.origin),
        }
    }
}
