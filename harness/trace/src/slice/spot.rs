//! A value's place in the log, and finding the same bits among what a step read.

use crate::graph::Value;
use std::collections::BTreeSet;
use warpdiff_hal::trace::{Log, Operand, Operation, Row, RowId, RowKind, Source};
use warpdiff_numerics::Dtype;

/// The most steps in a rounding that is made of integer instructions.
const ROUNDING_STEPS: usize = 48;
/// An `f32` that ends in fewer zeros than this is not taken for one that was cut short.
const LEAST_ZEROS: u8 = 4;
/// One that ends in more than TF32 does, and in fewer than `bf16`, has those by chance.
const TF32_ZEROS: u8 = 13;

/// Some bits of a row, and the value that they are taken for. Of an `f64` they are the high word,
/// and of a 64-bit integer the low.
#[derive(Clone, Copy)]
pub struct Spot {
    pub row: RowId,
    pub lane: usize,
    pub shift: u8,
    pub value: Value,
}

fn field(word: u32, shift: u8, bits: u8) -> u32 {
    word >> shift & u32::MAX >> (32 - bits)
}

impl Spot {
    /// The value of this type that starts at `shift`. It has no more than 32 bits.
    pub fn at(log: &Log, row: RowId, lane: usize, shift: u8, dtype: Dtype) -> Self {
        let bits = field(log.word(row, lane), shift, 8 * dtype.size() as u8).into();
        Self { row, lane, shift, value: Value { dtype, bits } }
    }

    /// An operand's value before its modifiers, and whether those flip its sign.
    pub fn of_operand(log: &Log, operand: &Operand, lane: usize) -> (Self, bool) {
        let Operand { rows: [low, high], shift, dtype, .. } = *operand;
        let spot = if dtype.size() == 8 {
            let bits = u64::from(log.word(high, lane)) << 32 | u64::from(log.word(low, lane));
            let row = if dtype.is_float() { high } else { low };
            Self { row, lane, shift: 0, value: Value { dtype, bits } }
        } else {
            Self::at(log, low, lane, shift, dtype)
        };
        let is_negative = spot.value.bits & spot.value.sign_bit() != 0;
        (spot, operand.is_negated ^ (operand.is_absolute && is_negative))
    }

    /// The same value at a byte of the log's words, if its bits are there.
    pub fn at_byte(log: &Log, byte: u32, value: Value) -> Option<Self> {
        let row = log.rows.partition_point(|row| row.first_word <= byte / 4) - 1;
        let lane = (byte / 4 - log.rows[row].first_word) as usize;
        let spot = Self { row: row as RowId, lane, shift: 8 * (byte % 4) as u8, value };
        let bits = if value.dtype == Dtype::F64 { value.bits >> 32 } else { value.bits } as u32;
        (spot.shift + spot.width() <= 32 && spot.bits(log) == bits).then_some(spot)
    }

    pub fn width(self) -> u8 {
        8 * self.value.dtype.size().min(4) as u8
    }

    pub fn bits(self, log: &Log) -> u32 {
        field(log.word(self.row, self.lane), self.shift, self.width())
    }

    pub fn row(self, log: &Log) -> &Row {
        &log.rows[self.row as usize]
    }

    /// Where its first byte came from, if its row says.
    pub fn source(self, log: &Log) -> Option<Source> {
        let row = self.row(log);
        let width = usize::from(row.width);
        let at = row.first_word as usize + width + 2 * (self.lane % width);
        let source = row.has_sources.then(|| log.words[at + usize::from(self.shift / 16)])?;
        Some(match source.into() {
            Source::Logged(byte) => Source::Logged(byte + u32::from(self.shift / 8 % 2)),
            other => other,
        })
    }

    /// The `bf16` that an `f32` was widened from, if it may have been.
    pub fn as_bf16(self, log: &Log) -> Option<Self> {
        (self.value.dtype == Dtype::F32 && self.value.bits & 0xffff == 0)
            .then(|| Self::at(log, self.row, self.lane, 16, Dtype::Bf16))
    }

    /// Its two halves, as bits.
    pub fn halves(self, log: &Log) -> [Self; 2] {
        let (dtype, bits) = if self.width() == 32 { (Dtype::U16, 16) } else { (Dtype::U8, 8) };
        [0, bits].map(|offset| Self::at(log, self.row, self.lane, self.shift + offset, dtype))
    }

    /// The rows that its step read in its lane: first those that it loaded, and last those that it
    /// only replaced.
    pub fn inputs(self, log: &Log) -> Vec<&Operand> {
        let row = |operand: &Operand| &log.rows[operand.rows[0] as usize];
        let is_loaded = |operand: &Operand| row(operand).kind == RowKind::Loaded;
        let is_uniform = self.row(log).width == 1;
        let mut inputs = Vec::from_iter(log.operands_of(self.row(log).step));
        inputs.retain(|it| {
            !is_loaded(it) || is_uniform || row(it).written.lanes >> self.lane & 1 == 1
        });
        // A step that stores may load again afterwards.
        inputs.retain(|operand| operand.rows[0] < self.row);
        inputs.sort_by_key(|operand| (!is_loaded(operand), operand.is_replaced));
        inputs
    }

    /// Where its step found the same bits, and whether the whole word came with them.
    pub fn copied(self, log: &Log) -> Option<(Self, bool)> {
        let (row, word) = (self.row(log), log.word(self.row, self.lane));
        let is_whole = |found: &Self| {
            row.written.bits == 32
                && found.shift == self.shift
                && log.word(found.row, found.lane) == word
        };
        if let Some(Source::Logged(byte)) = self.source(log)
            && let Some(found) = Self::at_byte(log, byte, self.value)
        {
            return Some((found, is_whole(&found)));
        }
        let (inputs, bits) = (self.inputs(log), self.bits(log));
        let in_lane = |lane: usize| {
            let spots = inputs.iter().flat_map(|operand| {
                let shifts = (0..32).step_by(self.width().into());
                shifts.map(move |shift| Self { row: operand.rows[0], lane, shift, ..self })
            });
            let same = spots.filter(|spot| {
                let Row { kind, written, .. } = spot.row(log);
                let is_there = written.lanes >> lane & 1 == 1 && spot.shift < written.bits;
                spot.bits(log) == bits && (*kind != RowKind::Loaded || is_there)
            });
            same.min_by_key(|spot| !is_whole(spot))
        };
        // A scalar may come from any lane, and some loads and moves cross lanes without saying how.
        let loads =
            inputs.first().is_some_and(|it| log.rows[it.rows[0] as usize].kind == RowKind::Loaded);
        let lanes = if row.width == 1 || row.has_sources || loads { 0..64 } else { 0..0 };
        let found = [self.lane].into_iter().chain(lanes).find_map(in_lane)?;
        Some((found, is_whole(&found)))
    }

    /// Where its step found a float of the opposite sign.
    pub fn negated(self, log: &Log) -> Option<Self> {
        let (value, bits) = (self.value.times(true), self.bits(log) ^ 1 << (self.width() - 1));
        let inputs = self.inputs(log).into_iter().filter(|operand| !operand.is_replaced);
        let mut spots = inputs.map(|operand| Self { row: operand.rows[0], value, ..self });
        // A sign's mask is no source of a zero.
        spots.find(|spot| value.dtype.is_float() && value.number() != 0.0 && spot.bits(log) == bits)
    }

    /// The `f32` that integer instructions have rounded to this value, whether it has the other
    /// sign, and the bits of mantissa that are left. AMD's headers round to `bf16` and FP8 that way,
    /// and people to TF32.
    pub fn unrounded(self, log: &Log) -> Option<(Self, bool, u8)> {
        let (dtype, number) = (self.value.dtype, self.value.number());
        let dropped = match (dtype, self.value.bits.trailing_zeros() as u8) {
            (Dtype::F32, TF32_ZEROS..) => TF32_ZEROS,
            (Dtype::F32, zeros @ LEAST_ZEROS..) => zeros,
            _ if dtype.is_float() && dtype.size() < 4 => 0,
            _ => return None,
        };
        let unit = dtype.ulp_at(number) * 2f64.powi(dropped.into());
        let (mut open, mut found) = (BTreeSet::from([self.row]), None);
        // From the latest row to the earliest, so that the last to be found is where it began.
        for _ in 0..ROUNDING_STEPS {
            let Some(row) = open.pop_last() else { break };
            let here = Self::at(log, row, self.lane, 0, Dtype::F32);
            let (kind, near) = (here.row(log).kind, here.value.number());
            let is_new = found.is_none_or(|found: Self| found.value != here.value);
            let is_near = (near.abs() - number.abs()).abs() < unit && near.is_normal();
            if row != self.row && kind != RowKind::Constant && is_near && is_new {
                found = Some(here);
            }
            let operation = || log.steps[here.row(log).step as usize].operation;
            if kind == RowKind::Result && operation() == Operation::Other {
                let inputs = here.inputs(log).into_iter().filter(|operand| !operand.is_replaced);
                let inputs = Vec::from_iter(inputs.map(|operand| operand.rows[0]));
                let copied =
                    inputs.iter().find(|&&from| log.word(from, self.lane) == here.bits(log));
                open.extend(copied.map_or(&inputs[..], std::slice::from_ref));
            }
        }
        let found = found.filter(|_| number != 0.0)?;
        let is_negated = (found.value.number() < 0.0) != (number < 0.0);
        Some((found, is_negated, self.value.mantissa() - dropped))
    }
}
