//! The spec's `[host]` functions: building them, and calling them on tensors.

use super::checks;
use crate::protocol::Stage;
use indexmap::IndexMap;
use std::ffi::c_void;
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;
use warpdiff_cpu::HostCompiler;
use warpdiff_cxx::calls::number_type;
use warpdiff_cxx::{depfile, diagnostics, machine, sources};
use warpdiff_hal::arena::{Arena, Poison};
use warpdiff_hal::{Buffer, CompilerReads, Fault, Kind, Sources};
use warpdiff_numerics::{Dtype, Tensor};
use warpdiff_suite::{Host, HostCall, HostParameter, Number, Params};

/// What [`compile`] wraps each function in: it takes a pointer for each argument.
type Entry = unsafe extern "C" fn(*const *mut c_void);

/// The dtype in which a host function sees a buffer.
pub fn seen_as(dtype: Dtype) -> Dtype {
    if dtype.is_float() { Dtype::F64 } else { dtype }
}

fn entry_name(stage: Stage) -> String {
    format!("warpdiff_{stage:?}")
}

/// The call is typed, so the C++ compiler checks the spec's `args` against the function, and
/// blames the spec's line.
fn entries(host: &Host) -> String {
    let mut text = String::new();
    for (stage, call) in [
        (Stage::Setup, &host.setup),
        (Stage::Oracle, &host.oracle),
        (Stage::Normalize, &host.normalize),
    ] {
        let Some(call) = call else { continue };
        let argument = |(at, parameter): (usize, &HostParameter)| match parameter {
            HostParameter::Buffer { dtype, .. } => {
                format!("({}*)warpdiff_args[{at}]", number_type(seen_as(*dtype)))
            }
            HostParameter::Scalar(dtype) => {
                format!("*({}*)warpdiff_args[{at}]", number_type(*dtype))
            }
            HostParameter::Result { dtype, .. } => {
                format!("({}*)warpdiff_args[{at}]", number_type(*dtype))
            }
        };
        let arguments: Vec<_> = call.parameters.iter().enumerate().map(argument).collect();
        let _ = write!(
            text,
            "\n{}extern \"C\" void {}(void* const* warpdiff_args) {{ {}({}); }}",
            sources::line_directive(call.place.line, &call.place.file),
            entry_name(stage),
            call.function,
            arguments.join(", "),
        );
    }
    text
}

/// Builds the functions into a shared library.
pub fn compile(
    compiler: &HostCompiler,
    host: &Host,
    sources: &Sources,
    scratch: &Path,
) -> Result<(Vec<u8>, CompilerReads), Fault> {
    let (what, entries) = ("the [host] functions", &entries(host));
    Compilation { what, sources, entries, defines: &host.defines, flags: &[] }
        .run(compiler, scratch)
}

/// Plain C++, to be built into a shared library.
pub struct Compilation<'a> {
    /// For messages, in the plural.
    pub what: &'a str,
    pub sources: &'a Sources,
    /// The text that follows the source.
    pub entries: &'a str,
    pub defines: &'a IndexMap<String, String>,
    /// They come last, so they may name libraries, and prevail over ours.
    pub flags: &'a [String],
}

impl Compilation<'_> {
    pub fn run(
        &self,
        compiler: &HostCompiler,
        scratch: &Path,
    ) -> Result<(Vec<u8>, CompilerReads), Fault> {
        let Self { what, sources, entries, defines, flags } = *self;
        let staged = sources::stage(sources, scratch, |file| {
            if file == sources.main() { file.text.clone() + entries } else { file.text.clone() }
        })?;
        let (library, rule) = (scratch.join("host.so"), scratch.join("host.d"));
        let mut command = compiler.command();
        // Without contraction, `setup` gives the same inputs on every machine.
        command.args([
            "-std=c++17",
            "-O1",
            "-ffp-contract=off",
            "-fno-strict-aliasing",
            "-shared",
            "-fPIC",
            "-Wl,--no-undefined",
            "-Wl,-Bsymbolic-functions",
            "-include",
            "stdint.h",
        ]);
        for folder in &staged.include {
            command.arg("-I").arg(folder);
        }
        command.args(defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        command.args(["-x", "c++"]).arg(&staged.main).args(["-x", "none", "-o"]).arg(&library);
        command.args(["-MD", "-MT", "host", "-MF"]).arg(&rule).args(flags);
        let unable = |error| machine::fault(format!("build {what}"), error);
        let output = warpdiff_cxx::command::output(&mut command).map_err(unable)?;
        if !output.status.success() {
            let log = staged.restore_paths(String::from_utf8_lossy(&output.stderr).trim_end());
            let refusal = Fault::new(Kind::Compile, format!("{what} do not compile:"));
            let fault = Fault { diagnostics: diagnostics::parse(log.lines()), ..refusal };
            return Err(machine::blame(fault, &log, scratch));
        }
        let files = depfile::read(&rule, scratch).map_err(unable)?;
        Ok((std::fs::read(library).map_err(unable)?, compiler.reads(files)))
    }
}

/// The host functions, loaded.
pub struct HostLibrary(libloading::Library);

/// What a host function left behind.
pub struct Returned {
    /// Each buffer that it was given, by its index, as the function saw it.
    pub buffers: Vec<(usize, Tensor)>,
    /// The scalars that it wrote.
    pub scalars: Params,
}

impl HostLibrary {
    pub fn load(image: &[u8]) -> Result<Self, Fault> {
        let failed = |why: &dyn std::fmt::Display| machine::fault("load the [host] functions", why);
        let mut file = tempfile::NamedTempFile::new().map_err(|error| failed(&error))?;
        file.write_all(image).map_err(|error| failed(&error))?;
        // SAFETY: this runs the user's initialisers, which is what a worker is for.
        unsafe { libloading::Library::new(file.path()) }.map(Self).map_err(|error| failed(&error))
    }

    /// Calls a function on copies of `contents`, between guard bands. A buffer without contents
    /// is poisoned. `scalars` are the bits of its scalar arguments.
    pub fn call(
        &self,
        stage: Stage,
        call: &HostCall,
        buffers: &[Buffer],
        contents: &[Option<&Tensor>],
        scalars: &[u64],
    ) -> Result<Returned, Fault> {
        let index = |parameter: &HostParameter| match parameter {
            HostParameter::Buffer { index, .. } => Some(*index),
            _ => None,
        };
        let given: indexmap::IndexSet<usize> = call.parameters.iter().filter_map(index).collect();
        let widened: Vec<_> = given
            .iter()
            .map(|&index| Buffer { dtype: seen_as(buffers[index].dtype), ..buffers[index].clone() })
            .collect();
        let mut arena = Arena::new(&widened)?;
        let data: Vec<_> = given
            .iter()
            .map(|&index| contents[index].map(|tensor| cast(tensor, seen_as(tensor.dtype))))
            .collect();
        arena.reset(
            &data.iter().map(|tensor| Some(&*tensor.as_ref()?.bytes)).collect::<Vec<_>>(),
            Poison::Nan,
        );
        drop(data);

        let mut scalars = scalars.iter().copied();
        let initial = |parameter: &HostParameter| {
            matches!(parameter, HostParameter::Scalar(_))
                .then(|| scalars.next())
                .flatten()
                .unwrap_or(0)
        };
        let mut words: Vec<u64> = call.parameters.iter().map(initial).collect();
        let starts: Vec<_> = arena.regions().iter().map(|region| region.bytes.start).collect();
        let base = arena.bytes_mut().as_mut_ptr();
        let pointer = |(parameter, word): (&HostParameter, &mut u64)| match index(parameter)
            .and_then(|index| given.get_index_of(&index))
        {
            Some(region) => base.wrapping_add(starts[region]).cast(),
            None => std::ptr::from_mut(word).cast(),
        };
        let pointers: Vec<*mut c_void> =
            call.parameters.iter().zip(&mut words).map(pointer).collect();
        // SAFETY: `entries` defined this symbol with this type, for these parameters. What the
        // user's function does with them can at worst end the worker.
        unsafe {
            let entry = self
                .0
                .get::<Entry>(entry_name(stage).as_bytes())
                .map_err(|error| Fault::new(Kind::Compile, error.to_string()))?;
            entry(pointers.as_ptr());
        }

        if let Some(overrun) = checks::guard_bands(&arena, Poison::Nan).next() {
            return Err(Fault::new(Kind::Spec, format!("in {stage} {}: {overrun}", call.function))
                .at(call.place.clone()));
        }
        let written = |(parameter, &bits): (&HostParameter, &u64)| match parameter {
            HostParameter::Result { name, dtype } => Some((name.clone(), number(*dtype, bits))),
            _ => None,
        };
        Ok(Returned {
            buffers: given
                .iter()
                .enumerate()
                .map(|(region, &index)| (index, arena.view(region).to_tensor()))
                .collect(),
            scalars: call.parameters.iter().zip(&words).filter_map(written).collect(),
        })
    }
}

/// The tensor in `dtype`. One that has it already keeps its bits, poison included.
pub fn cast(tensor: &Tensor, dtype: Dtype) -> Tensor {
    if tensor.dtype == dtype { tensor.clone() } else { tensor.view().convert(dtype) }
}

fn number(dtype: Dtype, bits: u64) -> Number {
    match dtype {
        _ if dtype.is_float() => Number::Float(dtype.decode(bits)),
        Dtype::I64 | Dtype::U64 => Number::Int(bits as i64),
        _ => Number::Int(dtype.decode(bits) as i64),
    }
}
