//! Describing a vector operation for the log of a traced run.

use super::alu::LaneType;
use super::fp8::fp8_dtype;
use super::operand::{Input, VectorSource};
use super::part::Part;
use crate::isa::trace::Register;
use crate::lanes::routed;
use crate::state::wave::{Scalar, Wave};
use warpdiff_hal::Architecture;
use warpdiff_hal::trace::{Function, Operand, Operation, Written};
use warpdiff_numerics::Dtype;
use warpdiff_simt::{Recorder, tag};

/// What an operation does with its sources.
#[derive(Clone, Copy)]
pub enum Meaning {
    Other,
    /// On all its sources in order, of which one may be negated.
    Plain(Operation, Option<usize>),
    /// The last step of a division, whose sources are the quotient, the divisor and the dividend.
    Quotient,
    /// The products of two pairs of this type, added to the third source.
    Dot(Dtype),
    /// From one type to another, of one value or of two.
    Convert {
        from: Dtype,
        to: Dtype,
        count: u8,
    },
}

impl Meaning {
    /// From a mnemonic without its `v_`, `dual_` or `pk_`.
    pub fn of(name: &str, arch: Architecture) -> Self {
        let words = Vec::from_iter(name.split('_'));
        let dtype = |word: &str| match word {
            "fp8" | "bf8" => Some(fp8_dtype(word, arch.fp8?)),
            _ => Dtype::from_name(word),
        };
        let types = Vec::from_iter(words.iter().filter_map(|word| dtype(word)));
        let Some(&last) = types.last().filter(|_| types.iter().any(|it| it.is_float())) else {
            return Self::Other;
        };
        let plain = |operation| Self::Plain(operation, None);
        match (words[0], &types[..]) {
            ("cvt", &[to, from]) if !name.contains("norm") && words[1] != "off" => {
                Self::Convert { from, to, count: if words[1].starts_with("pk") { 2 } else { 1 } }
            }
            ("add", _) => plain(Operation::Add),
            ("sub", _) => Self::Plain(Operation::Add, Some(1)),
            ("subrev", _) => Self::Plain(Operation::Add, Some(0)),
            ("mul", _) => plain(Operation::Multiply),
            ("fma" | "fmac" | "fmaak" | "fmamk" | "mad" | "mac" | "madak" | "madmk", _) => {
                plain(Operation::MultiplyAdd)
            }
            ("div", _) if words[1] == "fixup" => Self::Quotient,
            ("rcp", _) => plain(Operation::Divide),
            ("sqrt", _) => plain(Operation::Function(Function::Sqrt)),
            ("rsq", _) => plain(Operation::Function(Function::Rsqrt)),
            ("exp", _) => plain(Operation::Function(Function::Exp2)),
            ("log", _) => plain(Operation::Function(Function::Log2)),
            ("floor" | "ceil" | "trunc" | "rndne", _) => {
                plain(Operation::Function(Function::Integral))
            }
            ("dot2" | "dot2c" | "dot2acc", [Dtype::F32, _]) => Self::Dot(last),
            _ => Self::Other,
        }
    }
}

/// A step, and what it writes from the register of this index on.
pub type Begun = Vec<(u32, usize, Written)>;

fn dtype_of(kind: LaneType) -> Dtype {
    match kind {
        LaneType::F16 => Dtype::F16,
        LaneType::F32 => Dtype::F32,
        LaneType::F64 => Dtype::F64,
        LaneType::B64 | LaneType::I64 => Dtype::U64,
        _ => Dtype::U32,
    }
}

fn operand(source: &VectorSource, wave: &Wave, recorder: &mut Recorder) -> Operand {
    let rows = [0, 1].map(|word| match source.input {
        _ if word == 1 && !source.kind.is_wide() => 0,
        Input::Vector(at) => Register::Vector(at + word).read(wave, recorder),
        Input::Scalar(Scalar::Register { index, wide }) if wide || word == 0 => {
            Register::Scalar(index + word).read(wave, recorder)
        }
        Input::Scalar(scalar) => recorder.constant(&[(wave.scalar(scalar) >> (32 * word)) as u32]),
        Input::Table(table) => recorder.constant(table),
    });
    let (shift, is_absolute, is_negated) = (source.field.shift as u8, source.abs, source.neg);
    Operand { shift, is_absolute, is_negated, ..Operand::new(rows, dtype_of(source.kind)) }
}

impl Part {
    /// Logs the steps that it is about to take.
    pub fn begin(&self, wave: &Wave, recorder: &mut Recorder) -> Begun {
        let (Some(to), Some(kind)) = (&self.to, self.alu.value) else { return Begun::new() };
        let sources = self.sources.iter().filter(|source| source.kind != LaneType::Mask);
        let mut operands = Vec::from_iter(sources.map(|source| operand(source, wave, recorder)));
        let mut lanes = wave.exec();
        if let (Some(dpp), Some(first)) = (&self.dpp, operands.first_mut())
            && let Input::Vector(at) = self.sources[0].input
        {
            let routes;
            (routes, lanes) = dpp.apply(lanes);
            let tags = routed(&std::array::from_fn(|lane| tag(0, lane)), &routes);
            for word in 0..=usize::from(self.sources[0].kind.is_wide()) {
                let moved = routed(&wave.vectors[at + word], &routes);
                first.rows[word] = recorder.moved(first.rows[word], &moved, &tags);
            }
        }
        // A partial write keeps the rest of the register, which has to be in the log.
        Register::Vector(to.register).read(wave, recorder);

        let (shift, register) = (to.field.shift as u8, to.register);
        let mut written = Written::value(lanes, shift, dtype_of(kind));
        let operation = match if self.output.scales() { Meaning::Other } else { self.meaning } {
            Meaning::Other => {
                let words = operands.iter().flat_map(|operand| operand.rows);
                operands = words.filter(|&row| row != 0).map(Operand::bits).collect();
                let step = recorder.step(Operation::Other, &operands);
                let written = Written { shift, bits: to.field.bits as u8, ..Written::bits(lanes) };
                let words = 0..=usize::from(kind.is_wide());
                return words.map(|word| (step, register + word, written)).collect();
            }
            Meaning::Plain(operation, negated) => {
                negated.inspect(|&at| operands[at].is_negated ^= true);
                operation
            }
            Meaning::Quotient => {
                operands = vec![operands[2], operands[1]];
                Operation::Divide
            }
            Meaning::Dot(dtype) => {
                let half = |at: usize, shift| Operand { shift, dtype, ..operands[at] };
                operands = vec![half(0, 0), half(1, 0), half(0, 16), half(1, 16), operands[2]];
                Operation::MultiplyAdd
            }
            Meaning::Convert { from, to, count: 2 } => {
                let [from_bits, to_bits] = [from, to].map(|dtype| 8 * dtype.size() as u8);
                let mut convert = |nth: u8| {
                    let operand = match operands[..] {
                        [both] => Operand { shift: both.shift + nth * from_bits, ..both },
                        _ => operands[usize::from(nth)],
                    };
                    let step =
                        recorder.step(Operation::Convert, &[Operand { dtype: from, ..operand }]);
                    let at = shift + nth * to_bits;
                    (step, register + usize::from(at / 32), Written::value(lanes, at % 32, to))
                };
                return vec![convert(0), convert(1)];
            }
            Meaning::Convert { from, to, .. } => {
                operands = vec![Operand { dtype: from, ..operands[0] }];
                written = Written::value(lanes, shift, to);
                Operation::Convert
            }
        };
        let step = recorder.step(operation, &operands);
        let high = (step, register + 1, Written { is_high: true, ..written });
        [(step, register, written)].into_iter().chain(kind.is_wide().then_some(high)).collect()
    }
}

/// Logs the results of steps that have been taken.
pub fn finish(begun: &Begun, wave: &Wave, recorder: &mut Recorder) {
    for &(step, register, written) in begun {
        Register::Vector(register).write(wave, recorder, step, written);
    }
}
