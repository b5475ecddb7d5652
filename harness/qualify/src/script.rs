//! Checks that are a few runs of a kernel, each with a known outcome.

use crate::{Subject, public};
use rayon::prelude::*;
use std::path::Path;
use std::sync::Arc;
use warpdiff_hal::{Build, Fault, Kind, Module, Place, SourceFile, Sources};
use warpdiff_numerics::Dtype;
use warpdiff_results::qualification::{Check, Stage, Verdict};
use warpdiff_suite::{Arg, Launch};
use warpdiff_worker::{Compiler, DirectBuffer, DirectOutcome, DirectRun, Stopped};

/// A source that is built into warpdiff.
pub(crate) struct Unit {
    build: Build,
    sources: Sources,
}

pub(crate) fn unit(
    name: &str,
    text: String,
    kernels: &[&str],
    symbols: &[&str],
    flags: &[&str],
) -> Unit {
    let strings = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
    let path = Path::new("/warpdiff").join(name);
    let build = Build {
        source: path.clone(),
        flags: strings(flags),
        compat: true,
        kernels: strings(kernels),
        symbols: strings(symbols),
        ..Build::default()
    };
    Unit { build, sources: Sources { files: vec![SourceFile { path, text }], include: Vec::new() } }
}

impl Unit {
    /// Its module, or why the compiler refuses it.
    pub fn compile(&self, compiler: &Compiler) -> Result<Result<Arc<Module>, Fault>, Stopped> {
        match compiler.compile(&self.build, self.sources.clone()) {
            Err(Stopped::Fault(fault)) if fault.kind != Kind::Unavailable => Ok(Err(fault)),
            module => Ok(Ok(Arc::new(module?))),
        }
    }
}

pub(crate) fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub(crate) fn buffer(index: usize) -> Arg {
    Arg::Buffer { index, offset: 0 }
}

pub(crate) fn scalar(dtype: Dtype, bits: u64) -> Arg {
    Arg::Scalar { dtype, bits }
}

pub(crate) fn launch(kernel: &str, grid: [u64; 3], block: [u64; 3], args: Vec<Arg>) -> Launch {
    let place = Place { file: "doctor --qualify".into(), line: 1 };
    Launch { kernel: kernel.to_owned(), grid, block, shared: 0, args, place, call: None }
}

/// One block of `kernel(unsigned* y, unsigned n)`.
pub(crate) fn one_block(kernel: &str, threads: u64, n: u64) -> Launch {
    launch(kernel, [1; 3], [threads, 1, 1], vec![buffer(0), scalar(Dtype::U32, n)])
}

/// What a run should come to.
pub(crate) enum Expect {
    /// These words in each buffer.
    Words(Vec<Vec<u32>>),
    Printed(&'static str),
    /// A refusal, after which the process can go on.
    Refusal,
    Fault(Kind),
}

/// A run, and what it should come to.
pub(crate) struct Step {
    pub run: DirectRun,
    pub expect: Expect,
}

impl Step {
    /// Launches on one buffer.
    pub fn new(launches: Vec<Launch>, before: &[u32], expect: Expect) -> Self {
        let buffers = vec![DirectBuffer { symbol: None, bytes: bytes(before) }];
        Self { run: DirectRun { buffers, launches, ignores_limits: false }, expect }
    }

    /// One launch, which must turn a buffer of zeros into these words.
    pub fn writes(launch: Launch, after: Vec<u32>) -> Self {
        Self::new(vec![launch], &vec![0; after.len()], Expect::Words(vec![after]))
    }

    /// How an outcome departs from the expected one.
    fn departure(&self, outcome: Result<DirectOutcome, Fault>) -> Option<String> {
        match (&self.expect, outcome) {
            (Expect::Words(buffers), Ok(left)) => buffers.iter().zip(left.buffers).find_map(|(want, got)| {
                let got = words(&got);
                let wrong = Vec::from_iter((0..want.len()).filter(|&at| got[at] != want[at]));
                let (&at, count, all) = (wrong.first()?, wrong.len(), want.len());
                let (got, want) = (got[at], want[at]);
                Some(format!("{count} of {all} words are wrong: word {at} is {got:#x}, and should be {want:#x}"))
            }),
            (Expect::Printed(text), Ok(left)) => {
                (!left.printed.contains(text)).then(|| format!("it did not print {text:?}"))
            }
            (Expect::Refusal, Ok(_)) => Some("the launch was not refused".to_owned()),
            (Expect::Fault(_), Ok(_)) => Some("no fault was reported".to_owned()),
            (Expect::Refusal, Err(fault)) if fault.kind == Kind::Resource && !fault.fatal => None,
            (Expect::Fault(kind), Err(fault)) if fault.kind == *kind => None,
            (Expect::Fault(kind), Err(fault)) => {
                Some(format!("it was reported as {}, and not as {kind}: {}", fault.kind, public::fault(&fault)))
            }
            (_, Err(fault)) => Some(public::fault(&fault)),
        }
    }
}

/// A check's name, and its steps.
pub(crate) type Script = (&'static str, Vec<Step>);

/// Runs the scripts that are wanted, each with the source that it is listed under.
pub(crate) fn check(
    subject: &Subject,
    stage: Stage,
    mut units: Vec<(Unit, Vec<Script>)>,
) -> Result<Vec<Check>, Stopped> {
    units.retain_mut(|(_, scripts)| {
        scripts.retain(|(name, _)| subject.wants(stage, name));
        !scripts.is_empty()
    });
    let compile = |(unit, _): &(Unit, _)| unit.compile(subject.device.compiler());
    let modules: Vec<_> = units.par_iter().map(compile).collect::<Result<_, _>>()?;
    let mut checks = Vec::new();
    for ((_, scripts), module) in units.into_iter().zip(modules) {
        for (name, steps) in scripts {
            let (verdict, message) = match &module {
                Err(fault) => (Verdict::NotCompiled, Some(public::fault(fault))),
                Ok(module) => {
                    let runs = Vec::from_iter(steps.iter().map(|step| Arc::new(step.run.clone())));
                    let outcomes = subject.device.run_directly(module, &runs)?;
                    let mut both = steps.iter().zip(outcomes).enumerate();
                    let departure = both.find_map(|(at, (step, outcome))| {
                        let departure = step.departure(outcome)?;
                        Some(format!("run {} of {}: {departure}", at + 1, steps.len()))
                    });
                    (if departure.is_none() { Verdict::Pass } else { Verdict::Fail }, departure)
                }
            };
            checks.push(Check::new(stage, name, verdict, message));
        }
    }
    Ok(checks)
}
