//! Running a vector operation: fetching its sources, and writing its results to the active lanes.

use super::alu::{Alu, Inputs, Outputs, Rounding, Type};
use super::dpp::Dpp;
use super::rounding;
use crate::Kind;
use crate::isa::Stop;
use crate::isa::lanes::{Field, Lanes, Routes, ZERO, compress, expand, routed};
use crate::run::group::Group;
use crate::run::report::Use;
use crate::run::wave::{EXEC, Origin, Scalar, Undefined, Wave};
use half::f16;

/// Bits of the `MODE` register.
const ROUNDING: u32 = 0xf;
const SUBNORMALS: u32 = 0xf0;
const DX10_CLAMP: u32 = 0x100;

/// An operand's low and high words.
type Words = [Lanes; 2];

#[repr(align(64))]
pub struct Pad {
    sources: [Words; 4],
    results: [Outputs; 2],
    /// The undefined bits of the results.
    undefined: [Outputs; 2],
}

impl Pad {
    pub const NEW: Self =
        Self { sources: [[ZERO; 2]; 4], results: [[ZERO; 3]; 2], undefined: [[ZERO; 3]; 2] };
}

#[derive(Clone, Copy)]
pub enum Input {
    Vector(usize),
    Scalar(Scalar),
    Table(&'static Lanes),
}

/// An operand, and what is done to it on its way in, in this order.
pub struct Source {
    pub input: Input,
    pub kind: Type,
    pub field: Field,
    pub signed: bool,
    pub abs: bool,
    pub neg: bool,
    /// Whether this f16 is passed on as an f32.
    pub widened: bool,
}

/// What becomes of the bits of a destination that the result does not fill.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Zero,
    Sign,
    Kept,
}

pub struct Destination {
    pub register: usize,
    pub field: Field,
    pub rest: Rest,
}

impl Destination {
    pub fn whole(register: usize) -> Self {
        Self { register, field: Field::WORD, rest: Rest::Zero }
    }

    /// Turns results into whole registers.
    fn place(&self, results: &mut Lanes, old: &Lanes) {
        let field = self.field;
        let pairs = results.iter_mut().zip(old);
        match self.rest {
            Rest::Zero => pairs.for_each(|(new, _)| *new = field.insert(0, *new)),
            Rest::Kept => pairs.for_each(|(new, old)| *new = field.insert(*old, *new)),
            Rest::Sign => {
                let low = Field { shift: 0, ..field };
                pairs.for_each(|(new, _)| *new = low.extract(*new, true) << field.shift);
            }
        }
    }
}

/// One operation with its operands.
pub struct Part {
    pub alu: Alu,
    pub sources: Vec<Source>,
    pub to: Option<Destination>,
    /// The lane masks that take its flags.
    pub flags: [Option<usize>; 2],
    pub clamp: bool,
    pub dpp: Option<Box<Dpp>>,
}

/// Whether the mode flushes this type's subnormals: on the way in, and on the way out.
fn flushes(mode: u32, kind: Type) -> [bool; 2] {
    let kept = match kind {
        Type::F32 => mode >> 4,
        Type::F16 | Type::F64 => mode >> 6,
        _ => 3,
    };
    [kept & 1 == 0, kept & 2 == 0]
}

fn flush([low, high]: &mut Words, kind: Type) {
    let (sign, exponent) = match kind {
        Type::F16 => (0x8000, 0x7c00),
        Type::F32 => (1 << 31, 0x7f80_0000),
        _ => (1 << 31, 0x7ff0_0000),
    };
    if kind.is_wide() {
        low.iter_mut().zip(&*high).for_each(|(low, high)| *low *= u32::from(high & exponent != 0));
    }
    for word in if kind.is_wide() { high } else { low } {
        *word &= if *word & exponent == 0 { sign } else { !0 };
    }
}

fn clamp([low, high]: &mut Words, kind: Type, nan_to_zero: bool) {
    let (sign, one, infinity) = match kind {
        Type::F16 => (1 << 15, 0x3c00, 0x7c00),
        Type::F32 => (1 << 31, 0x3f80_0000, 0x7f80_0000),
        _ => (1 << 63, 1f64.to_bits(), f64::INFINITY.to_bits()),
    };
    for (low, high) in low.iter_mut().zip(high) {
        let bits = u64::from(*low) | if kind.is_wide() { u64::from(*high) << 32 } else { 0 };
        let clamped = match (bits & !sign > infinity, bits & sign != 0) {
            (true, _) if !nan_to_zero => bits,
            (false, false) => bits.min(one),
            _ => 0,
        };
        (*low, *high) = (clamped as u32, (clamped >> 32) as u32);
    }
}

impl Source {
    pub fn new(input: Input, kind: Type) -> Self {
        Self {
            input,
            kind,
            field: Field::WORD,
            signed: false,
            abs: false,
            neg: false,
            widened: false,
        }
    }

    fn broadcast(&self, value: u64, [low, high]: &mut Words) {
        if self.kind == Type::Mask {
            return expand(low, value);
        }
        low.fill(value as u32);
        if self.kind.is_wide() {
            high.fill((value >> 32) as u32);
        }
    }

    /// Moves bits between lanes and within words, which is the same for values and their shadows.
    fn rearrange(&self, words: &mut Words, routes: Option<&Routes>) {
        if let Some(routes) = routes {
            *words = [routed(&words[0], routes), routed(&words[1], routes)];
        }
        if self.field != Field::WORD {
            let (field, signed) = (self.field, self.signed);
            words[0].iter_mut().for_each(|word| *word = field.extract(*word, signed));
        }
    }

    /// The operand's words: the registers themselves if nothing changes them, and else `room`.
    #[inline(always)]
    fn fetch<'a>(
        &self,
        wave: &'a Wave,
        routes: Option<&Routes>,
        flushed: bool,
        room: &'a mut Words,
    ) -> [&'a Lanes; 2] {
        let changed =
            self.abs | self.neg | flushed | routes.is_some() | (self.field != Field::WORD);
        let high = usize::from(self.kind.is_wide());
        match self.input {
            Input::Vector(at) if !changed => return [&wave.vectors[at], &wave.vectors[at + high]],
            Input::Vector(at) => room[..=high].copy_from_slice(&wave.vectors[at..=at + high]),
            Input::Scalar(operand) => self.broadcast(wave.scalar(operand), room),
            Input::Table(table) => return [table; 2],
        }
        if changed {
            self.modify(room, routes, flushed);
        }
        [&room[0], &room[1]]
    }

    fn modify(&self, words: &mut Words, routes: Option<&Routes>, flushed: bool) {
        self.rearrange(words, routes);
        if self.abs || self.neg {
            let sign = if self.kind.is_narrow() { 1 << 15 } else { 1 << 31 };
            let (cleared, flipped) = (sign * u32::from(self.abs), sign * u32::from(self.neg));
            let signs = &mut words[usize::from(self.kind.is_wide())];
            signs.iter_mut().for_each(|word| *word = *word & !cleared ^ flipped);
        }
        if flushed {
            flush(words, self.kind);
        }
        if self.widened {
            let widen = |word: u32| f16::from_bits(word as u16).to_f32().to_bits();
            words[0].iter_mut().for_each(|word| *word = widen(*word));
        }
    }

    fn origin(&self, wave: &Wave) -> Option<Origin> {
        match self.input {
            Input::Vector(at) => (wave.undefined_vector(at))
                .or(wave.undefined_vector(at + usize::from(self.kind.is_wide())))
                .map(|undefined| undefined.origin),
            Input::Scalar(operand) => wave.undefined_scalar(operand).map(|it| it.origin),
            Input::Table(_) => None,
        }
    }

    /// The undefined bits of what [`Source::fetch`] gives.
    fn shadow(&self, wave: &Wave, routes: Option<&Routes>) -> Words {
        let mut words = [ZERO; 2];
        match self.input {
            Input::Vector(at) => {
                for (word, index) in
                    words.iter_mut().zip(at..=at + usize::from(self.kind.is_wide()))
                {
                    *word = wave.undefined_vector(index).map_or(ZERO, |undefined| undefined.bits);
                }
            }
            Input::Scalar(operand) => {
                self.broadcast(wave.undefined_scalar(operand).map_or(0, |it| it.bits), &mut words);
            }
            Input::Table(_) => {}
        }
        self.rearrange(&mut words, routes);
        if self.kind.is_narrow() {
            words[0].iter_mut().for_each(|word| *word &= 0xffff);
        }
        words
    }
}

/// What computing a part leaves for writing it.
#[derive(Clone, Copy, Default)]
struct Computed {
    lanes: u64,
    origin: Option<Origin>,
}

pub fn run<const N: usize>(
    parts: &[Part; N],
    wave: &mut Wave,
    group: &mut Group,
    pad: &mut Pad,
) -> Result<(), Stop> {
    let mut computed = [Computed::default(); N];
    for (at, part) in parts.iter().enumerate() {
        if wave.mode & ROUNDING != 0 && !rounding::is_implemented(&part.alu, wave.mode) {
            let why = "directed rounding is implemented only for +, -, *, fma and conversions";
            return Err(group.fail(wave, Kind::Unsupported, why));
        }
        computed[at] =
            part.compute(wave, &mut pad.sources, &mut pad.results[at], &mut pad.undefined[at]);
    }
    for (at, part) in parts.iter().enumerate() {
        part.write(wave, group, computed[at], &mut pad.results[at], &mut pad.undefined[at]);
    }
    Ok(())
}

impl Part {
    /// One more than the highest vector register that it uses.
    pub fn registers(&self) -> usize {
        let end = |index: usize, kind: Type| index + 1 + usize::from(kind.is_wide());
        let sources = self.sources.iter().filter_map(|source| match source.input {
            Input::Vector(index) => Some(end(index, source.kind)),
            _ => None,
        });
        let to = self.to.as_ref().zip(self.alu.value).map(|(to, kind)| end(to.register, kind));
        sources.chain(to).max().unwrap_or(0)
    }

    fn compute(
        &self,
        wave: &Wave,
        room: &mut [Words; 4],
        results: &mut Outputs,
        undefined: &mut Outputs,
    ) -> Computed {
        let exec = wave.exec();
        let moved = self.dpp.as_ref().map(|dpp| dpp.apply(exec));
        let (routes, lanes) =
            moved.as_ref().map_or((None, exec), |(routes, lanes)| (Some(routes), *lanes));
        let may_flush = self.alu.flushes && !wave.mode & SUBNORMALS != 0;
        let mut inputs: Inputs = [[&ZERO; 2]; 4];
        for (at, (source, room)) in self.sources.iter().zip(room).enumerate() {
            let flushed = may_flush && flushes(wave.mode, source.kind)[0];
            inputs[at] = source.fetch(wave, routes.filter(|_| at == 0), flushed, room);
        }
        (self.alu.kernel)(&inputs, results, if exec >> 32 == 0 { 32 } else { 64 });

        let mut origin = None;
        if wave.tainted {
            origin = self.sources.iter().find_map(|source| source.origin(wave));
            if origin.is_some() {
                *undefined = self.spread(wave, routes, &inputs, results);
            }
        }
        if let (Some(kind), [value @ .., _]) = (self.alu.value, results) {
            if let (Rounding::Fused(terms), 1..) = (self.alu.rounding, wave.mode & ROUNDING) {
                rounding::redo(&self.alu, terms, wave.mode, &inputs, value);
            }
            if may_flush && flushes(wave.mode, kind)[1] {
                flush(value, kind);
            }
            if self.clamp {
                clamp(value, kind, wave.mode & DX10_CLAMP != 0);
            }
        }
        Computed { lanes, origin }
    }

    /// The results' undefined bits. For an integer operation, they are those that change when the
    /// sources' undefined bits do: so a value that is masked off or not selected does no harm.
    #[cold]
    fn spread(
        &self,
        wave: &Wave,
        routes: Option<&Routes>,
        inputs: &Inputs,
        results: &Outputs,
    ) -> Outputs {
        let shadows = self.sources.iter().enumerate();
        let shadows: Vec<_> =
            shadows.map(|(at, it)| it.shadow(wave, routes.filter(|_| at == 0))).collect();
        if self.alu.opaque {
            let any = |lane: usize| shadows.as_flattened().iter().any(|word| word[lane] != 0);
            return [std::array::from_fn(|lane| if any(lane) { !0 } else { 0 }); 3];
        }
        let tainted = (0..shadows.len()).filter(|&at| shadows[at] != [ZERO; 2]);
        let tainted = tainted.fold(0, |mask, at| mask | 1 << at);
        let mut undefined = [ZERO; 3];
        // Each source's undefined bits are tried as all zeros and as all ones.
        for ones in (0..16).filter(|ones| ones & !tainted == 0) {
            let mut words = inputs.map(|words| words.map(|word| *word));
            for (at, shadow) in shadows.iter().enumerate() {
                for (word, bits) in
                    words[at].as_flattened_mut().iter_mut().zip(shadow.as_flattened())
                {
                    *word = if ones >> at & 1 == 1 { *word | bits } else { *word & !bits };
                }
            }
            let mut probe = *results;
            (self.alu.kernel)(&words.each_ref().map(<[Lanes; 2]>::each_ref), &mut probe, 64);
            let pairs = probe.as_flattened().iter().zip(results.as_flattened());
            for (bits, (probe, result)) in undefined.as_flattened_mut().iter_mut().zip(pairs) {
                *bits |= probe ^ result;
            }
        }
        undefined
    }

    fn write(
        &self,
        wave: &mut Wave,
        group: &mut Group,
        Computed { lanes, origin }: Computed,
        results: &mut Outputs,
        undefined: &mut Outputs,
    ) {
        if let Some(to) = &self.to {
            let mut origin = origin;
            if to.field != Field::WORD {
                to.place(&mut results[0], &wave.vectors[to.register]);
                let old = wave.undefined_vector(to.register);
                if origin.is_none() && old.is_some() {
                    (undefined[0], origin) = (ZERO, old.map(|old| old.origin));
                }
                if origin.is_some() {
                    to.place(&mut undefined[0], old.map_or(&ZERO, |old| &old.bits));
                }
            }
            for word in 0..=usize::from(self.alu.value.is_some_and(Type::is_wide)) {
                let undefined = origin.map(|origin| (&undefined[word], origin));
                wave.set_vector(to.register + word, lanes, &results[word], undefined);
            }
        }
        for &index in self.flags.iter().flatten() {
            let wide = wave.lanes == 64;
            wave.set_scalar(index, wide, compress(&results[2]) & lanes);
            let Some(origin) = origin else { continue };
            match compress(&undefined[2]) & lanes {
                0 => {}
                bits if index == EXEC => {
                    group.undefined(wave, bits.trailing_zeros() as usize, origin, Use::Branch);
                }
                bits => wave.taint_scalar(index, wide, Undefined { bits, origin }),
            }
        }
    }
}
