//! Saving one launch as a case, with the memory that it found as its inputs.
//!
//! The kernel comes from the program's source where it can, since `explain` must compile it anew,
//! and else from the module that the program ran. A case is saved only once it is seen to fail.

use super::culprit::{self, Counterparts};
use super::observed::{Observed, Runs};
use super::{Exec, spec};
use crate::Context;
use crate::comparator::{Comparator, CompiledTest};
use crate::saved::{self, SavedOutputs};
use crate::tolerance_table::tolerance_table;
use std::path::{Path, PathBuf};
use toml::{Table, Value, toml};
use warpdiff_hal::{Class, Kind, Parameter};
use warpdiff_numerics::{Dtype, Scale, TensorView, Tolerance};
use warpdiff_results::TestResult;
use warpdiff_runtime::record::{Contents, Launch};
use warpdiff_suite::{Recipe, Test};
use warpdiff_worker::{Backend, Stopped};

/// The most memory that a case may hold, so that it can be attached to a bug report.
const MOST_BYTES: u64 = 64 << 20;

/// A launch, and where it ran.
#[derive(Clone, Copy)]
pub struct Ran<'a> {
    pub backend: &'a Backend,
    pub run: &'a Observed,
    pub launch: &'a Launch,
}

/// A buffer of the case.
struct Held<'a> {
    name: String,
    pair: Counterparts<'a>,
    dtype: Dtype,
    size: u64,
    role: &'static str,
    symbol: Option<String>,
    bytes: Option<Vec<u8>>,
}

struct Draft<'a> {
    context: &'a Context,
    plan: &'a Exec,
    name: &'a str,
    /// The reference's, or else the same as the other; and the one that went wrong.
    sides: [Ran<'a>; 2],
    buffers: Vec<Held<'a>>,
}

/// Where a case's kernel comes from.
enum Code<'a> {
    Source(&'a Path),
    /// A file for each side.
    Modules([PathBuf; 2]),
}

/// Saves the case, and points the result at it. An error is why it was not saved.
pub fn save(
    (context, plan): (&Context, &Exec),
    want: Option<Ran>,
    got: Ran,
    result: &mut TestResult,
) -> Result<(), String> {
    let sides = [want.unwrap_or(got), got];
    let name = result.test.clone();
    let draft = Draft { context, plan, name: &name, buffers: buffers(plan, sides)?, sides };
    let inputs = draft.buffers.iter().filter_map(|held| Some((held, held.bytes.as_ref()?)));
    let inputs = Vec::from_iter(
        inputs.map(|(held, bytes)| (held, [bytes.len() / held.dtype.size()], bytes)),
    );
    let inputs = inputs
        .iter()
        .map(|(held, shape, bytes)| (&*held.name, TensorView { dtype: held.dtype, shape, bytes }));
    let recipe = Recipe::of_inputs(&Vec::from_iter(inputs)).map_err(|error| error.to_string())?;

    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let module = |side: usize| {
        let Ran { run, launch, .. } = sides[side];
        let image = &run.record.images[run.record.kernels[launch.kernel].image?];
        let file = folder.path().join(["reference.fatbin", "program.fatbin"][side]);
        std::fs::write(&file, image).ok().map(|()| file)
    };
    // The file with the launch is the likeliest to have the kernel.
    let mut sources = Vec::from_iter(&plan.sources);
    let launched_in = got.launch.place.as_ref().and_then(|place| place.file.file_name());
    sources.sort_by_key(|source| source.file_name() != launched_in);
    let modules = module(0).zip(module(1)).map(|files| Code::Modules(files.into()));
    let mut why = "its module was not kept".to_owned();
    for code in sources.into_iter().map(|source| Code::Source(source)).chain(modules) {
        match draft.try_with(&code, &recipe, result) {
            Ok(true) => return Ok(()),
            Ok(false) => why = "it does not fail on its own".into(),
            Err(Stopped::Fault(fault)) => why = fault.summary,
            Err(Stopped::Interrupted) => return Ok(()),
        }
    }
    Err(why)
}

fn buffers<'a>(plan: &Exec, sides: [Ran<'a>; 2]) -> Result<Vec<Held<'a>>, String> {
    let too_large = || "its memory is too large to keep".to_owned();
    if sides.iter().any(|side| side.launch.buffers.is_none()) {
        return Err("it was not traced".into());
    }
    let runs = Runs::new(sides[0].run, sides[1].run);
    let pairs = culprit::counterparts(&runs, sides.map(|side| side.launch));
    let size =
        |pair: &Counterparts| pair.iter().flatten().map(|it| it.before.len).max().unwrap_or(0);
    if pairs.iter().map(size).sum::<u64>() > MOST_BYTES {
        return Err(too_large());
    }
    let is_fresh = |of: &Contents| matches!(&of.unwritten[..], [all] if *all == (0..of.len));
    let mut all = Vec::new();
    for pair in pairs {
        let present = || [1, 0].into_iter().filter_map(|side| Some((sides[side], pair[side]?)));
        let Some((Ran { run, .. }, buffer)) = present().next() else { continue };
        let pointers = || {
            present().flat_map(|(side, it)| {
                side.launch.pointers.iter().filter(|to| to.allocation == it.allocation)
            })
        };
        let symbol = run.record.allocations[buffer.allocation].symbol.clone();
        let name = match (pointers().next(), &symbol) {
            (_, Some(_)) => format!("variable{}", all.len()),
            (Some(to), _) if to.at == 0 && pair[1].is_some() => format!("arg{}", to.parameter + 1),
            (Some(_), _) => format!("buffer{}", all.len()),
            (None, None) => {
                return Err("it reaches memory through pointers that lie in memory".into());
            }
        };
        let dtype = present().find_map(|(side, it)| {
            culprit::elements(side.run, side.launch, it).dtype(plan.rules.dtype)
        });
        let size = size(&pair);
        let fits = |dtype: &Dtype| {
            pointers().map(|to| to.offset).chain([size]).all(|at| at % dtype.size() as u64 == 0)
        };
        let is_alike = matches!(pair, [Some(want), Some(got)] if want.before.len == got.before.len);
        let is_changed = present().any(|(_, it)| it.after.is_some());
        let is_written = pair[0].is_some_and(|it| culprit::left(it).unwritten.is_empty());
        let role = match (is_alike && is_changed, is_fresh(&buffer.before)) {
            (true, true) if is_written && symbol.is_none() => "out",
            (true, _) => "inout",
            (false, false) if !is_changed => "in",
            (false, _) => "scratch",
        };
        let has_data = role != "out" && !(role == "scratch" && is_fresh(&buffer.before));
        let mut bytes = has_data
            .then(|| run.record.store.bytes(&buffer.before).ok_or_else(too_large))
            .transpose()?;
        bytes.iter_mut().for_each(|bytes| bytes.resize(size as usize, 0));
        all.push(Held {
            name,
            pair,
            dtype: dtype.filter(fits).unwrap_or(Dtype::U8),
            size,
            role,
            symbol,
            bytes,
        });
    }
    // A spec must have an output, and a launch that was refused has changed nothing.
    if !all.iter().any(|held| held.role.ends_with("out")) {
        let held = all.iter_mut().find(|held| held.bytes.is_some()).ok_or("it is given no data")?;
        held.role = "inout";
    }
    Ok(all)
}

impl Draft<'_> {
    /// Whether the case fails with this code, and so was saved.
    fn try_with(
        &self,
        code: &Code,
        recipe: &Recipe,
        result: &mut TestResult,
    ) -> Result<bool, Stopped> {
        // Only the compiled kernel can say which of its parameters are floats.
        let outline = self.test(code, [&[], &[]])?;
        let parameters = |side: usize| {
            let prepared = self.sides[side].backend.prepare(&outline, false)?;
            Ok::<_, Stopped>(prepared.module().kernels[0].parameters.clone())
        };
        let test = self.test(code, [&parameters(0)?, &parameters(1)?])?;
        let comparator = Comparator::new(self.context, &test, self.plan.rules.tolerance.bitwise);
        let [want, got] = self.sides.map(|side| side.backend);
        let (reference, subject) =
            (CompiledTest::new(want, &test)?, CompiledTest::new(got, &test)?);
        let (cases, is_alone) = (std::slice::from_ref(recipe), want.is(got));
        let mut expected =
            if is_alone { Vec::new() } else { comparator.run_reference(&reference, cases)?.1 };
        let found = comparator.run_against(&subject, cases, &expected)?;
        let is_value = |kind| matches!(kind, Kind::Mismatch | Kind::Unwritten);
        let is_the_same = |&kind: &Kind| {
            result.kind.is_some_and(|own| own == kind || is_value(own) && is_value(kind))
        };
        let Some(kind) = found.first().and_then(|case| case.kind()).filter(is_the_same) else {
            return Ok(false);
        };
        let outputs = expected
            .pop()
            .flatten()
            .and_then(|outputs| SavedOutputs::new(reference.provenance(), outputs));
        saved::save(&comparator, result, (recipe.clone(), kind), &want.name(), outputs);
        Ok(true)
    }

    fn test(&self, code: &Code, parameters: [&[Parameter]; 2]) -> Result<Test, Stopped> {
        let (mut spec, folder) = match code {
            Code::Source(source) => (spec::settings(self.plan, source), spec::here()),
            Code::Modules([_, file]) => {
                (toml! { source = (spec::text(file)) }, file.with_file_name(""))
            }
        };
        let name = |lowered: &str| match code {
            Code::Source(_) => warpdiff_image::readable(lowered),
            Code::Modules(_) => lowered.to_owned(),
        };
        let buffer = |held: &Held| {
            let length = (held.size / held.dtype.size() as u64) as i64;
            let mut buffer =
                toml! { role = (held.role) dtype = (held.dtype.name()) shape = [length] };
            buffer.extend(held.bytes.iter().flat_map(|_| toml! { data = { fill = 0 } }));
            buffer.extend(held.symbol.iter().map(|symbol| ("symbol".into(), name(symbol).into())));
            if held.dtype.is_float() && held.role.ends_with("out") {
                buffer.insert("tolerance".into(), tolerance(&self.plan.rules.tolerance).into());
            }
            (held.name.clone(), buffer.into())
        };
        spec.insert("buffers".into(), Table::from_iter(self.buffers.iter().map(buffer)).into());
        spec.insert("timeout".into(), self.plan.timeout.as_secs_f64().into());
        let launch = |side: usize| {
            let Ran { run, launch, .. } = self.sides[side];
            let args =
                (0..launch.args.len()).map(|at| self.arg(side, at, parameters[side].get(at)));
            Value::from(vec![toml! {
                kernel = (name(&run.record.kernels[launch.kernel].lowered))
                grid = (launch.grid.to_vec())
                block = (launch.block.to_vec())
                shared = (launch.shared.to_string())
                args = (Vec::from_iter(args))
            }])
        };
        spec.insert("launch".into(), launch(1));
        let [want, got] = self.sides.map(|side| side.backend.target());
        if want.arch != got.arch {
            let mut own = toml! { launch = (launch(0)) };
            if let Code::Modules([file, _]) = code {
                own.insert("source".into(), spec::text(file));
            }
            let arch = warpdiff_hal::Architecture::without_features(&want.arch).to_owned();
            let side = spec.entry(want.side.name()).or_insert(Table::new().into()).as_table_mut();
            side.into_iter().zip([own]).for_each(|(side, own)| match want.side == got.side {
                true => _ = side.insert(arch.clone(), own.into()),
                false => side.extend(own),
            });
        }
        Ok(spec::read(self.context, self.name, &folder, &spec)?)
    }

    /// An argument as a spec writes it. What is not a pointer or a float is whole numbers.
    fn arg(&self, side: usize, index: usize, parameter: Option<&Parameter>) -> Value {
        let launch = self.sides[side].launch;
        let bytes = &launch.args[index][..];
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |n, &byte| n << 8 | u64::from(byte));
        let pointer = |at: usize| {
            let to = launch.pointers.iter().find(|to| (to.parameter, to.at) == (index, at))?;
            let is_it =
                |held: &&Held| held.pair[side].is_some_and(|it| it.allocation == to.allocation);
            let held = self.buffers.iter().find(is_it)?;
            Some(format!("{} + {}", held.name, to.offset / held.dtype.size() as u64))
        };
        let (mut fields, mut at) = (Vec::new(), 0);
        let step =
            [8, 4, 2].into_iter().find(|&step| bytes.len().is_multiple_of(step)).unwrap_or(1);
        while let Some(field) = bytes.get(at..at + step) {
            let float = |dtype: Dtype| {
                format!("{dtype}({})", format!("{:?}", dtype.decode(number(field))).to_lowercase())
            };
            fields.push(pointer(at).unwrap_or_else(|| {
                match (parameter.map(|it| it.class), step) {
                    (Some(Class::Float), 4) => float(Dtype::F32),
                    (Some(Class::Float), 8) => float(Dtype::F64),
                    (Some(Class::Pointer), _) if number(field) == 0 => "null".into(),
                    _ => format!("u{}({})", 8 * step, number(field)),
                }
            }));
            at += step;
        }
        if fields.len() == 1 { fields.remove(0).into() } else { fields.into() }
    }
}

/// A program's data has no rows, and the saved case says for itself whether it is bitwise.
fn tolerance(tolerance: &Tolerance) -> Table {
    let scale =
        tolerance.scale.map(|scale| if scale == Scale::Row { Scale::Buffer } else { scale });
    tolerance_table(&Tolerance { scale, bitwise: false, ..*tolerance })
}
