//! A test, and what it compiles on each target.

mod architectures;
mod buffers;
mod calls;
mod guesses;

pub use guesses::GUESS;

use crate::data::BufferSpec;
use crate::error::{Source, Span, SpanError, quoted};
use crate::launch::LaunchSpec;
use crate::params::{Space, in_case};
use crate::target::{COMPILERS, Layer, preprocessor, side_of_compiler};
use crate::{Allow, Expect, Host, Params, SpecError, Target};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;
use warpdiff_hal::{Build, shown_path};

/// The most bytes of a called library that is the `source`. It travels to each worker and saved case.
const LARGEST_LIBRARY: u64 = 256 << 20;

/// One test: a spec, with one combination of its matrix and the project's defaults applied.
/// Paths in it are absolute. It travels to workers as MessagePack, and into saved cases as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    /// Its name in reports and in the golden folder.
    pub name: String,
    /// The spec.
    pub path: PathBuf,
    /// What the spec says that it tests.
    pub description: Option<String>,
    /// How long one case may take.
    pub timeout: Duration,
    /// Whether a repeat must give the same bits.
    pub deterministic: bool,
    /// Its host functions.
    pub host: Option<Host>,
    /// The sanitizers' findings that it silences.
    pub allows: Vec<Allow>,
    pub(crate) expects: Vec<Expect>,
    pub(crate) cases: usize,
    pub(crate) space: Space,
    pub(crate) buffers: IndexMap<String, BufferSpec>,
    /// From the weakest to the strongest.
    pub(crate) layers: Vec<Layer>,
    pub(crate) source: Source,
}

impl Test {
    /// Fails for a variant that neither the spec nor the project has.
    pub fn build(&self, target: &Target) -> Result<Build, SpecError> {
        let chosen = self.compiler_of_variant(target)?;
        let layers = self.layers_on(target);
        if let Some(why) = layers.clone().find_map(|layer| layer.broken.as_ref()) {
            let help = "`compile_commands` needs the project's build to be configured on this \
                        machine, with this source in it";
            return Err(SpecError::new(why.clone()).with_help(help));
        }
        let compiler = layers.clone().rev().find_map(|layer| layer.compiler_for(Some(target.side)));
        let source = layers.clone().rev().find_map(|layer| layer.source.clone());
        let source = source.ok_or_else(|| self.lacks("`source`", target))?;
        let (include, defines) = preprocessor(layers.clone());
        let (compiler, calls) = (chosen.or(compiler).cloned(), self.calls(target)?);
        if calls.is_empty() && compiler.as_deref() == Some(Build::HOST_COMPILER) {
            let error = SpecError::new("the host's compiler builds no kernel for a [[launch]]");
            return Err(error.with_help("use a [[call]], or name another `compiler`"));
        }
        if !calls.is_empty() && source.metadata().is_ok_and(|file| file.len() > LARGEST_LIBRARY) {
            let (file, most) = (shown_path(&source), LARGEST_LIBRARY >> 20);
            return Err(SpecError::new(format!("{file} is over the limit of {most} MiB")).with_help(
                "make `source` a file that includes its header, and list the library in `libraries`",
            ));
        }
        // The tables before the one that asks for the host's compiler are for a GPU's.
        let for_host = |layer: &Layer| layer.compiler.as_deref() == Some(Build::HOST_COMPILER);
        let is_for_host = compiler.as_deref() == Some(Build::HOST_COMPILER);
        let own = layers.clone().skip_while(|layer| is_for_host && !for_host(layer));
        let launches = self.launches_on(target)?.iter().filter(|launch| launch.call.is_none());
        let kernels: IndexSet<_> = launches.map(|launch| &launch.kernel).collect();
        Ok(Build {
            marks: None,
            source,
            include,
            defines,
            flags: own.clone().flat_map(|layer| layer.flags.clone()).collect(),
            compiler,
            calls,
            libraries: own.flat_map(|layer| layer.libraries.clone()).collect(),
            compat: layers.rev().find_map(|layer| layer.compat).unwrap_or(true),
            kernels: kernels.into_iter().cloned().collect(),
            symbols: self.buffers.values().filter_map(|buffer| buffer.symbol.clone()).collect(),
        })
    }

    /// The compiler that the target's variant names, unless that is one of the spec's own variants.
    fn compiler_of_variant<'a>(&self, target: &'a Target) -> Result<Option<&'a String>, SpecError> {
        let (known, variant) = (self.variants(), target.variant.as_ref());
        let Some(variant) = variant.filter(|name| !known.contains(name.as_str())) else {
            return Ok(None);
        };
        let own = COMPILERS.iter().filter(|(_, side)| *side == target.side);
        let usable = quoted(known.into_iter().chain(own.map(|&(name, _)| name)));
        match side_of_compiler(variant) {
            Some(side) if side == target.side => Ok(Some(variant)),
            Some(_) => {
                Err(SpecError::new(format!("{variant} does not compile for {}", target.arch))
                    .with_help(format!("the variants here are {usable}")))
            }
            None => Err(SpecError::new(format!("{} has no variant `{variant}`", self.name))
                .with_help(format!(
                    "add [variant.{variant}] to the spec or to warpdiff.toml, or use {usable}"
                ))),
        }
    }

    /// Whether its source is Python on every target.
    pub fn is_triton(&self) -> bool {
        self.layers
            .iter()
            .flat_map(|layer| &layer.source)
            .all(|file| file.extension() == Some("py".as_ref()))
    }

    /// The first `[[expect]]` that applies.
    pub fn expectation(&self, target: &Target) -> Option<&Expect> {
        self.expects.iter().find(|expect| expect.applies(target))
    }

    /// Defines a macro on every target and for the host functions, over whatever the spec says.
    pub fn define(&mut self, name: &str, value: &str) {
        let defines_it = |flag: &str| {
            flag.strip_prefix("-D").is_some_and(|rest| rest.trim().split('=').next() == Some(name))
        };
        for layer in &mut self.layers {
            layer.flags.retain(|flag| !defines_it(flag));
        }
        let defines = IndexMap::from([(name.to_owned(), value.to_owned())]);
        if let Some(host) = &mut self.host {
            host.defines.extend(defines.clone());
        }
        self.layers.push(Layer { defines, ..Layer::default() });
    }

    /// Whether the spec could give this case: its parameters, and the values that it plants.
    pub fn admits(&self, recipe: &crate::Recipe) -> bool {
        let scope = self.space.scope(&recipe.params, []);
        let listed = |plant: &crate::Plant| {
            let buffer = self.buffers.get(&plant.buffer);
            buffer.is_some_and(|buffer| crate::data::allows(buffer, plant.value, &scope))
        };
        recipe.params.len() == self.space.params.len()
            && matches!(self.space.objection(&recipe.params), Ok(None))
            && recipe.planted.iter().all(listed)
    }

    /// The names of the variants that the spec and the project have.
    pub fn variants(&self) -> IndexSet<&str> {
        self.layers.iter().filter_map(|layer| layer.selector.variant.as_deref()).collect()
    }

    pub(crate) fn layers_on<'a>(
        &'a self,
        target: &Target,
    ) -> impl DoubleEndedIterator<Item = &'a Layer> + Clone {
        self.layers.iter().filter(move |layer| layer.selector.matches(target))
    }

    pub(crate) fn launches_on(&self, target: &Target) -> Result<&[LaunchSpec], SpecError> {
        let launches = self.layers_on(target).rev().find_map(|layer| layer.launches.as_deref());
        launches.ok_or_else(|| self.lacks("[[launch]] or [[call]]", target))
    }

    /// The error for a fault that arose with these parameters.
    pub(crate) fn error(&self, fault: SpanError, params: &Params) -> SpecError {
        self.source.error(in_case(fault, params))
    }

    fn lacks(&self, what: &str, target: &Target) -> SpecError {
        let fault = Span::default().fault(format!("the spec has no {what} for {}", target.arch));
        let help = format!("add one at the top level, or under [{}]", target.side.name());
        self.source.error(fault.help(help))
    }
}
