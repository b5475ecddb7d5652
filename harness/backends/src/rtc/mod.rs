//! What NVRTC and hiprtc have in common: their calls, the headers that they lack, how C++ names
//! become kernels and variables, and how their logs become faults.

mod api;
mod headers;
pub(crate) mod image;
mod log;

pub(crate) use api::{Api, Output};
pub(crate) use headers::{Headers, headers};

use crate::{Fault, Kernel, Module, Symbol, Unit, Usage};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use warpdiff_numerics::Digest;
use warpdiff_suite::Kind;

/// The file that the compiler is handed, which includes the user's.
const UNIT: &str = "warpdiff-unit.cu";

/// Raise it when a change to the code would give another module for the same unit and headers.
const REVISION: u32 = 1;

/// How one vendor compiles one unit.
pub(crate) struct Compilation<'a> {
    pub api: &'a Api,
    /// The compiler and the architecture, for messages.
    pub title: String,
    /// The value of a spec's `compiler` that means this one.
    pub compiler: &'a str,
    /// Our headers, besides the standard ones.
    pub headers: &'a [Headers],
    /// Those of them that every source gets without asking.
    pub preludes: &'a [&'a str],
    /// The vendor's headers, which are searched last.
    pub include: &'a [PathBuf],
    /// The vendor's options, and the spec's flags.
    pub options: Vec<String>,
}

/// What the image says of a kernel.
pub(crate) struct Resources {
    pub static_shared: u64,
    pub max_threads: Option<u64>,
    pub usage: Option<Usage>,
}

/// A digest of what we add to a compilation, for a toolchain's fingerprint.
pub(crate) fn additions(headers: &[Headers]) -> Digest {
    let all = headers.iter().copied().chain([headers::STANDARD]).flatten();
    let mut text = format!("{} {REVISION}", env!("CARGO_PKG_VERSION"));
    text.extend(all.flat_map(|&(name, text)| ["\0", name, "\0", text]));
    Digest::of(text.as_bytes())
}

impl Compilation<'_> {
    /// Compiles the unit. `resources` looks a kernel up in the image by its lowered name, and
    /// gives `None` for a name that is not a kernel's.
    pub fn run(
        self,
        unit: &Unit,
        resources: impl Fn(&Output, &str) -> Result<Option<Resources>, Fault>,
    ) -> Result<Module, Fault> {
        let build = unit.build;
        if let Some(other) = build.compiler.as_ref().filter(|&name| name != self.compiler) {
            let message = format!(
                "compiler = \"{other}\" is not supported: this backend compiles with {}",
                self.compiler
            );
            return Err(Fault::new(Kind::Unsupported, message));
        }
        let staged = unit.sources.stage(unit.scratch, |file| file.text.clone())?;
        let ours = unit.scratch.join("include");
        headers::write(&ours, &[&[headers::STANDARD], self.headers].concat()).map_err(|error| {
            Fault::new(Kind::Compile, format!("can't write to {}: {error}", ours.display()))
        })?;

        let folders = staged.include.iter().chain([&ours]).chain(self.include);
        let mut options: Vec<_> = folders.map(|folder| format!("-I{}", folder.display())).collect();
        options.extend(build.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
        if !self.options.iter().any(|flag| flag.trim_start_matches('-').starts_with("std")) {
            options.push("-std=c++17".to_owned());
        }
        options.extend_from_slice(&self.options);
        let addresses = build.symbols.iter().map(|name| format!("&{name}"));
        let expressions: Vec<_> = build.kernels.iter().cloned().chain(addresses).collect();

        let output = (self.api)
            .compile(UNIT, &self.source(unit, &staged.main), &options, &expressions)
            .map_err(|log| log::explain(&self.title, unit, &staged.restore_paths(&log)))?;

        let elf = image::parse(&output.image)?;
        let kernels = build.kernels.iter().enumerate().map(|(index, name)| {
            let not_one = || log::bad_name(unit, index, "it is not a __global__ function");
            let lowered = output.lowered[index].clone().ok_or_else(not_one)?;
            let Resources { static_shared, max_threads, usage } =
                resources(&output, &lowered)?.ok_or_else(not_one)?;
            let parameters = image::signature(&elf, index)
                .ok_or_else(|| image::unreadable(format!("it has no signature for `{name}`")))?;
            Ok(Kernel {
                name: name.clone(),
                lowered,
                parameters,
                static_shared,
                max_threads,
                usage,
            })
        });
        let symbols = (build.kernels.len()..).zip(&build.symbols).map(|(index, name)| {
            let not_one = || log::bad_name(unit, index, "it is not in the compiled module");
            let lowered = (output.lowered[index].clone())
                .or_else(|| image::static_variable(&elf, index))
                .ok_or_else(not_one)?;
            let size = image::variable_size(&elf, &lowered).ok_or_else(not_one)?;
            Ok(Symbol { name: name.clone(), lowered, size })
        });
        Ok(Module {
            kernels: kernels.collect::<Result<_, Fault>>()?,
            symbols: symbols.collect::<Result<_, Fault>>()?,
            image: output.image,
            ..Module::default()
        })
    }

    /// The preludes, the user's file, and a line for each name that the spec uses.
    fn source(&self, unit: &Unit, main: &Path) -> String {
        let mut source = String::new();
        for header in ["warpdiff/prelude.h", "warpdiff/signature.h"].iter().chain(self.preludes) {
            _ = writeln!(source, "#include <{header}>");
        }
        _ = writeln!(source, "#include \"{}\"", main.display());
        let kernels = unit.build.kernels.iter().map(|name| ("WARPDIFF_KERNEL", name));
        let symbols = unit.build.symbols.iter().map(|name| ("WARPDIFF_SYMBOL", name));
        for (index, (declare, name)) in kernels.chain(symbols).enumerate() {
            _ = writeln!(source, "#line 1 \"{}\"\n{declare}({index}, {name})", name_marker(index));
        }
        _ = writeln!(source, "#line 1 \"{UNIT}\"");
        source
    }
}

/// The file that a log blames for an error in this name of the spec.
fn name_marker(index: usize) -> String {
    format!("<name {index}>")
}
