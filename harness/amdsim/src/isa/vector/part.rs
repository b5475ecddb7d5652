//! Running a vector operation: fetching its sources, and writing its results to the active lanes.

use super::alu::{Alu, LaneType, RoundingUse, USUAL_MODE, WaveInputs, WaveOutputs};
use super::dpp::Dpp;
use super::operand::{Destination, Input, VectorSource, Words, flushes, subnormal_bits};
use super::output::OutputModifiers;
use super::trace::Meaning;
use super::{rounding, trace};
use crate::lanes::{BitField, ZERO, blend, compress};
use crate::state::Stop;
use crate::state::Workgroup;
use crate::state::mode::{FP16_OVFL, ROUNDING};
use crate::state::wave::{EXEC, TaintOrigin, Undefined, Wave};
use multiversion::multiversion;
use warpdiff_hal::Kind;
use warpdiff_simt::Use;

#[repr(align(64))]
pub struct VectorTemporaries {
    sources: [Words; 4],
    results: [WaveOutputs; 2],
    /// The undefined bits of the results.
    undefined: [WaveOutputs; 2],
}

impl VectorTemporaries {
    pub const NEW: Self =
        Self { sources: [[ZERO; 2]; 4], results: [[ZERO; 3]; 2], undefined: [[ZERO; 3]; 2] };
}

/// One operation with its operands.
pub struct Part {
    pub alu: Alu,
    pub sources: Vec<VectorSource>,
    pub to: Option<Destination>,
    /// The scalar registers that get the mask of its lanes' flags, such as a carry or a comparison.
    pub flags: [Option<usize>; 2],
    pub output: OutputModifiers,
    pub dpp: Option<Box<Dpp>>,
    pub meaning: Meaning,
}

/// Which lanes of a computed part are to be written, and where any undefined bits came from.
#[derive(Clone, Copy, Default)]
struct Computed {
    lanes: u64,
    origin: Option<TaintOrigin>,
}

/// An instruction's one or two operations.
pub struct Parts {
    parts: Vec<Part>,
    /// Whether all they do is read whole lanes and write whole registers.
    plain: bool,
    /// The bits of `MODE` that can change their results.
    heeded: u32,
}

impl Parts {
    pub fn new(parts: Vec<Part>) -> Option<Self> {
        let whole = |part: &Part| part.to.as_ref().is_none_or(|to| to.field == BitField::WORD);
        let is_plain = |part: &Part| {
            let is_unmodified = part.dpp.is_none() && part.output == OutputModifiers::default();
            whole(part) && is_unmodified && part.alu.taken_as_clear == 0
        };
        let plain = parts.iter().all(is_plain);
        let heeded = parts.iter().fold(0, |bits, part| bits | part.heeded());
        (parts.len() <= 2).then_some(Self { parts, plain, heeded })
    }

    #[inline]
    pub fn run(
        &self,
        wave: &mut Wave,
        group: &mut Workgroup,
        temporaries: &mut VectorTemporaries,
    ) -> Result<(), Stop> {
        if group.block.recorder.is_some() {
            return run_traced(&self.parts, wave, group, temporaries);
        }
        if self.plain && !wave.tainted && (wave.mode ^ USUAL_MODE) & self.heeded == 0 {
            run_plain(&self.parts, wave, temporaries);
            return Ok(());
        }
        run_fully(&self.parts, wave, group, temporaries)
    }
}

/// The fast path: the same as [`run_fully`] for plain parts, in the usual float mode, with no
/// undefined bits in the wave.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn run_plain(parts: &[Part], wave: &mut Wave, temporaries: &mut VectorTemporaries) {
    let exec = wave.exec();
    for (part, results) in parts.iter().zip(&mut temporaries.results) {
        let mut inputs: WaveInputs = [[&ZERO; 2]; 4];
        for ((source, room), input) in
            part.sources.iter().zip(&mut temporaries.sources).zip(&mut inputs)
        {
            *input = source.fetch(wave, None, false, room);
        }
        (part.alu.wave_loop)(&inputs, results, if exec >> 32 == 0 { 32 } else { 64 });
    }
    for (part, results) in parts.iter().zip(&temporaries.results) {
        if let Some(to) = &part.to {
            blend(&mut wave.vectors[to.register], &results[0], exec);
            if part.alu.value.is_some_and(LaneType::is_wide) {
                blend(&mut wave.vectors[to.register + 1], &results[1], exec);
            }
        }
        if part.alu.flag {
            let flags = compress(&results[2]) & exec;
            for &index in part.flags.iter().flatten() {
                wave.set_scalar(index, wave.lanes == 64, flags);
            }
        }
    }
}

#[cold]
fn run_traced(
    parts: &[Part],
    wave: &mut Wave,
    group: &mut Workgroup,
    temporaries: &mut VectorTemporaries,
) -> Result<(), Stop> {
    let Some(recorder) = group.block.recorder() else {
        return run_fully(parts, wave, group, temporaries);
    };
    let begun = parts.iter().flat_map(|part| part.begin(wave, recorder)).collect();
    run_fully(parts, wave, group, temporaries)?;
    group.block.recorder().into_iter().for_each(|recorder| trace::finish(&begun, wave, recorder));
    Ok(())
}

#[inline(never)]
fn run_fully(
    parts: &[Part],
    wave: &mut Wave,
    group: &mut Workgroup,
    temporaries: &mut VectorTemporaries,
) -> Result<(), Stop> {
    let mut computed = [Computed::default(); 2];
    for (at, part) in parts.iter().enumerate() {
        part.check_rounding(wave, group)?;
        computed[at] = part.compute(
            wave,
            &mut temporaries.sources,
            &mut temporaries.results[at],
            &mut temporaries.undefined[at],
        );
    }
    for (at, part) in parts.iter().enumerate() {
        part.write(
            wave,
            group,
            computed[at],
            &mut temporaries.results[at],
            &mut temporaries.undefined[at],
        );
    }
    Ok(())
}

impl Part {
    /// One more than the highest vector register that it uses.
    pub fn registers(&self) -> usize {
        let end = |index: usize, kind: LaneType| index + 1 + usize::from(kind.is_wide());
        let sources = self.sources.iter().filter_map(|source| match source.input {
            Input::Vector(index) => Some(end(index, source.kind)),
            _ => None,
        });
        let to = self.to.as_ref().zip(self.alu.value).map(|(to, kind)| end(to.register, kind));
        sources.chain(to).max().unwrap_or(0)
    }

    /// Computes it for scalar sources, and gives the value or else the flag, with any undefined bits.
    pub fn first_lane(
        &self,
        wave: &Wave,
        group: &Workgroup,
        temporaries: &mut VectorTemporaries,
    ) -> Result<(u32, Option<Undefined<u64>>), Stop> {
        self.check_rounding(wave, group)?;
        let VectorTemporaries { sources, results: [results, _], undefined: [undefined, _] } =
            temporaries;
        let origin = self.compute(wave, sources, results, undefined).origin;
        let (word, mask) = match self.alu.value {
            Some(kind) => (0, if kind.is_narrow() { 0xffff } else { !0 }),
            None => (2, 1),
        };
        let bits = u64::from(undefined[word][0] & mask);
        let undefined = origin.filter(|_| bits != 0).map(|origin| Undefined { bits, origin });
        Ok((results[word][0] & mask, undefined))
    }

    #[inline]
    fn check_rounding(&self, wave: &Wave, group: &Workgroup) -> Result<(), Stop> {
        if wave.mode & ROUNDING != 0 && !rounding::is_implemented(&self.alu, wave.mode) {
            let why = "directed rounding is implemented only for +, -, *, fma, ldexp and \
                       conversions to one float";
            return Err(group.fail(wave, Kind::Unsupported, why));
        }
        Ok(())
    }

    /// The bits of `MODE` that can change its results.
    fn heeded(&self) -> u32 {
        let Alu { value, rounding, variant, taken_as_set, .. } = &self.alu;
        let sources = self.sources.iter().map(|source| subnormal_bits(source.kind)[0]);
        let others = [
            value.map_or(0, |kind| subnormal_bits(kind)[1]),
            if *rounding == RoundingUse::Ignored { 0 } else { ROUNDING },
            if matches!(value, Some(LaneType::F16 | LaneType::F16x2)) { FP16_OVFL } else { 0 },
            variant.as_ref().map_or(0, |(bit, _)| *bit),
        ];
        sources.chain(others).fold(0, |all, bits| all | bits) & !taken_as_set
    }

    fn compute(
        &self,
        wave: &Wave,
        room: &mut [Words; 4],
        results: &mut WaveOutputs,
        undefined: &mut WaveOutputs,
    ) -> Computed {
        let exec = wave.exec();
        let moved = self.dpp.as_ref().map(|dpp| dpp.apply(exec));
        let (routes, lanes) =
            moved.as_ref().map_or((None, exec), |(routes, lanes)| (Some(routes), *lanes));
        let mode = self.alu.mode(wave.mode);
        let mut inputs: WaveInputs = [[&ZERO; 2]; 4];
        for (at, (source, room)) in self.sources.iter().zip(room).enumerate() {
            let flushed = flushes(mode, source.kind)[0];
            inputs[at] = source.fetch(wave, routes.filter(|_| at == 0), flushed, room);
        }
        self.alu.loop_in(mode)(&inputs, results, if exec >> 32 == 0 { 32 } else { 64 });

        let mut origin = None;
        if wave.tainted {
            origin = self.sources.iter().find_map(|source| source.origin(wave));
            if origin.is_some() {
                *undefined = self.undefined_results(wave, routes, &inputs, results);
            }
        }
        let [value @ .., _] = results;
        self.output.finish(&self.alu, mode, &inputs, value);
        Computed { lanes, origin }
    }

    fn write(
        &self,
        wave: &mut Wave,
        group: &mut Workgroup,
        Computed { lanes, origin }: Computed,
        results: &mut WaveOutputs,
        undefined: &mut WaveOutputs,
    ) {
        if let Some(to) = &self.to {
            let mut origin = origin;
            if to.field != BitField::WORD {
                to.place(&mut results[0], &wave.vectors[to.register]);
                let old = wave.undefined_vector(to.register);
                if origin.is_none() && old.is_some() {
                    (undefined[0], origin) = (ZERO, old.map(|old| old.origin));
                }
                if origin.is_some() {
                    to.place(&mut undefined[0], old.map_or(&ZERO, |old| &old.bits));
                }
            }
            for word in 0..=usize::from(self.alu.value.is_some_and(LaneType::is_wide)) {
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
