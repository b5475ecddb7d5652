//! Saving a launch as a test: a spec whose source is the `.py` file, its inputs, and a golden.

use super::Backends;
use super::launch::Launched;
use crate::tolerance_table::tolerance_table;
use crate::{Options, TestSet};
use indexmap::IndexMap;
use serde::Deserialize;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::Value;
use warpdiff_hal::Role;
use warpdiff_hal::arena::Poison;
use warpdiff_numerics::{Digest, Dtype, TensorView, Tolerance, files, memory};
use warpdiff_results::{Problem, Progress, TestResult};
use warpdiff_suite::Arg;
use warpdiff_worker::{Backend, Storage, TritonRun};

/// A spec's first line, for as long as nobody has taken the file over.
const MARK: &str =
    "# Saved by warpdiff.triton, which writes it again unless this line is removed.\n";

/// What a spec needs to compile a launch's kernel again. Paths are relative to `folder`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Saving {
    folder: PathBuf,
    /// The backend that records the golden.
    recorder: String,
    function: String,
    source: String,
    include: Vec<String>,
    /// Each parameter's type or value.
    defines: IndexMap<String, String>,
    flags: Vec<String>,
    has_atomics: bool,
}

/// A test that is ready to be written.
pub struct Draft {
    name: String,
    spec: String,
    /// Each input's name and `.npy` file.
    inputs: Vec<(String, Vec<u8>)>,
}

struct Unheard;

impl Progress for Unheard {
    fn begin(&self, _: usize) {}
    fn started(&self, _: &str, _: &str) {}
    fn finished(&self, _: &TestResult) {}
}

impl Saving {
    /// The test for a launch, unless that did not finish or wrote nothing.
    pub fn draft(&self, backend: &Backend, launched: &Launched) -> Result<Option<Draft>, Problem> {
        let Some(roles) = roles(backend, launched) else { return Ok(None) };
        let TritonRun { launch, storages, .. } = &*launched.run;
        let names = Vec::from_iter(storages.iter().enumerate().map(buffer_name));
        let args = launch.args.iter().map(|arg| argument(arg, &names));
        let args = args.collect::<Option<Vec<_>>>().ok_or_else(|| {
            Problem::usage(format!(
                "the launch of `{}` can't be saved, since a spec has no way to write one of its \
                 arguments",
                self.function
            ))
        })?;
        let views = launched.tensors.iter().map(|(view, _)| (&view.shape, &view.strides));
        let identity = (&self.defines, &self.flags, launch.grid, &args, Vec::from_iter(views));
        let file = Path::new(&self.source).file_name();
        let digest = Digest::of(format!("{file:?}{identity:?}").as_bytes()).to_string();
        let name = format!("{}-{}", self.function, &digest[..8]);

        let mut spec = format!("{MARK}source = {}\n", Value::from(&*self.source));
        if !self.include.is_empty() {
            _ = writeln!(spec, "include = {}", Value::from(self.include.clone()));
        }
        _ = writeln!(spec, "cases = 1\ntimeout = {}", launched.checks.timeout.as_secs_f64());
        if self.has_atomics {
            spec += "deterministic = false\n";
        }
        spec += "\n[defines]\n";
        for (parameter, value) in &self.defines {
            _ = writeln!(spec, "{parameter} = {}", Value::from(&**value));
        }

        spec += "\n[buffers]\n";
        let mut inputs = Vec::new();
        for (at, (storage, role)) in storages.iter().zip(roles).enumerate() {
            let (dtype, shape) = (storage.dtype, shape(launched, at));
            let mut keys = format!("dtype = \"{dtype}\", shape = {shape:?}");
            if role != Role::Out {
                let (file, mut bytes) =
                    (format!("{name}.{}.npy", names[at]), storage.bytes.clone());
                storage.gaps().for_each(|gap| bytes[gap].fill(0));
                _ = write!(keys, ", data = {{ file = \"{file}\" }}");
                let tensor = TensorView { dtype, shape: &shape, bytes: &bytes };
                inputs.push((file, files::write_npy(tensor)));
            }
            if role != Role::In {
                keys += &tolerance(&launched.checks.tolerance);
            }
            _ = writeln!(spec, "{} = {{ role = {}, {keys} }}", names[at], serde_json::json!(role));
        }

        let (kernel, flags) = (Value::from(&*self.function), Value::from(self.flags.clone()));
        _ = write!(
            spec,
            "\n[[launch]]\nkernel = {kernel}\ngrid = {:?}\nblock = [\"{} * warp_size\"]\nargs = {}\n\
             \n[cuda]\nflags = {flags}\n\n[hip]\nflags = {flags}\n\
             \n[[expect]]\nbackend = \"cpu\"\noutcome = \"skip\"\nreason = \"It runs only C++\"\n",
            launch.grid,
            launched.launch.warps,
            Value::from(args),
        );
        for allow in &launched.checks.allows {
            let (kind, at) = (allow.kind, allow.site());
            if at.contains(':') || names.contains(&at) {
                let (at, reason) = (Value::from(at), Value::from(&*allow.reason));
                _ = write!(spec, "\n[[allow]]\nkind = \"{kind}\"\nat = {at}\nreason = {reason}\n");
            }
        }
        Ok(Some(Draft { name, spec, inputs }))
    }

    /// Writes the test and records its golden. Gives the spec's path, and the result if it recorded.
    pub fn write(
        &self,
        backends: &mut Backends,
        draft: &Draft,
    ) -> Result<(PathBuf, Option<TestResult>), Problem> {
        let path = self.folder.join(format!("{}.kernel.toml", draft.name));
        let selection = TestSet { paths: vec![path.clone()], ..TestSet::default() };
        let context = backends.context(Options { selection, ..Options::default() })?;
        let old = context.entries().ok().and_then(|mut entries| entries.pop());
        let golden = old.and_then(|entry| context.store.index(&entry.name).ok());
        // A GPU's golden, and the inputs that it is for, are worth more than a simulator's.
        let is_emulated = backends.open(&self.recorder)?.device().emulated;
        if is_emulated && golden.is_some_and(|golden| !golden.recorded.emulated)
            || std::fs::read(&path).is_ok_and(|old| !old.starts_with(MARK.trim_end().as_bytes()))
        {
            return Ok((path, None));
        }
        let write = || {
            std::fs::create_dir_all(&self.folder)?;
            for (file, bytes) in &draft.inputs {
                std::fs::write(self.folder.join(file), bytes)?;
            }
            std::fs::write(&path, &draft.spec)
        };
        write().map_err(|why| Problem::usage(format!("can't save {}: {why}", path.display())))?;
        let mut report =
            crate::record(&context, &[Backends::parse(&self.recorder)?], true, &Unheard);
        match (report.results.pop(), report.problems.pop()) {
            (None, Some(problem)) => Err(problem),
            (result, _) => Ok((path, result)),
        }
    }
}

/// What the kernel does with each storage, unless it writes none.
///
/// The launch is made again with each one poisoned. A change alone would not tell: a fresh output
/// may hold the right values already, from a tensor that had its memory before. Integers that stay
/// unchanged are not tried, since they are often indices or counts.
fn roles(backend: &Backend, launched: &Launched) -> Option<Vec<Role>> {
    let (run, changed) = (&launched.run, launched.outcome.changed.as_ref()?);
    let role = |(at, storage): (usize, &Storage)| {
        let seen = if changed[at].is_some() { Role::Inout } else { Role::In };
        if storage.bytes.is_empty() || seen == Role::In && !storage.dtype.is_float() {
            return seen;
        }
        let mut trial = TritonRun { sanitize: false, ..TritonRun::clone(run) };
        memory::fill(&mut trial.storages[at].bytes, Poison::Nan.word(storage.dtype));
        let trial = Arc::new(trial);
        let outcome = backend.run_triton(&trial, launched.checks.timeout);
        let Some(again) = outcome.ok().and_then(|outcome| outcome.changed) else { return seen };
        let ends_alike = (0..changed.len()).all(|at| {
            let first = changed[at].as_deref().unwrap_or(&run.storages[at].bytes);
            first == again[at].as_deref().unwrap_or(&trial.storages[at].bytes)
        });
        match again[at] {
            Some(_) if ends_alike => Role::Out,
            Some(_) => Role::Inout,
            None => seen,
        }
    };
    let roles = Vec::from_iter(run.storages.iter().enumerate().map(role));
    roles.iter().any(|role| role.is_output()).then_some(roles)
}

/// That of a row-major tensor which fills the storage, and else one row.
fn shape(launched: &Launched, at: usize) -> Vec<usize> {
    let storage = &launched.run.storages[at];
    let mut views = launched.tensors.iter().zip(&launched.homes);
    let filling = views.find(|((view, elements), home)| {
        home.storage == at
            && view.dtype == storage.dtype
            && view.strides.is_sorted_by(|outer, inner| outer >= inner)
            && *elements == storage.bytes
    });
    filling.map_or_else(|| storage.buffer().shape, |((view, _), _)| view.shape.clone())
}

fn buffer_name((at, storage): (usize, &Storage)) -> String {
    let is_plain = storage.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_plain && !storage.name.starts_with("null") {
        true => storage.name.clone(),
        false => format!("buffer_{at}"),
    }
}

fn argument(arg: &Arg, buffers: &[String]) -> Option<String> {
    Some(match *arg {
        Arg::Buffer { index, offset: 0 } => buffers[index].clone(),
        Arg::Buffer { index, offset } => format!("{} + {offset}", buffers[index]),
        Arg::Null => "null".into(),
        Arg::Scalar { dtype, bits } if dtype.is_float() => {
            format!("{dtype}({:?})", Some(dtype.decode(bits)).filter(|value| value.is_finite())?)
        }
        Arg::Scalar { dtype: Dtype::Bool, bits } => format!("bool({bits})"),
        Arg::Scalar { dtype, bits } => format!("{dtype}({})", dtype.format(bits)),
        Arg::Struct(_) => return None,
    })
}

/// A buffer's key, after a comma, unless the tolerance is the default.
fn tolerance(tolerance: &Tolerance) -> String {
    let keys = tolerance_table(tolerance);
    if keys.is_empty() { String::new() } else { format!(", tolerance = {}", Value::from(keys)) }
}
