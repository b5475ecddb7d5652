//! Compiling through the cache.

use super::host;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use warpdiff_cpu::HostCompiler;
use warpdiff_cxx::inputs::{self, Compiled, Inputs, State};
use warpdiff_cxx::machine;
use warpdiff_hal::{Build, Cache, Fault, Kind, Module, Sources, Toolchain, Unit};
use warpdiff_numerics::Digest;
use warpdiff_suite::Host;

/// The kernels of `build`.
pub fn module(
    toolchain: &dyn Toolchain,
    build: &Build,
    sources: &Sources,
    cache: &Cache,
) -> Result<Module, Fault> {
    // Triton has a cache of its own, which knows what else a kernel uses.
    if build.is_triton() {
        return toolchain.compile(&Unit { build, sources, scratch: scratch()?.path(), cache });
    }
    cached(cache, &("module", toolchain.fingerprint(), build, sources), |scratch| {
        let unit = Unit { build, sources, scratch, cache };
        if build.is_prebuilt() {
            return Ok((toolchain.compile(&unit)?, Inputs::default()));
        }
        let mut module = warpdiff_cxx::strip::compile(toolchain, &unit)?;
        let reads = &std::mem::take(&mut module.reads);
        let compiled = Compiled { sources, defines: &build.defines, flags: &build.flags, reads };
        Ok((module, Inputs::find(&compiled)))
    })
}

/// A shared library of the spec's host functions.
pub fn host_library(host: &Host, sources: &Sources, cache: &Cache) -> Result<Vec<u8>, Fault> {
    let compiler = HostCompiler::find().map_err(|why| {
        Fault::new(Kind::Spec, format!("the spec's [host] functions can't be built: {why}"))
    })?;
    let library = cached(cache, &("host", compiler.fingerprint(), host, sources), |scratch| {
        let (library, reads) = host::compile(&compiler, host, sources, scratch)?;
        let compiled = Compiled { sources, defines: &host.defines, flags: &[], reads: &reads };
        Ok((ByteBuf::from(library), Inputs::find(&compiled)))
    });
    library.map(ByteBuf::into_vec)
}

/// What a compilation made, and what else than its key that came from.
#[derive(Serialize, Deserialize)]
struct Entry<T> {
    product: T,
    paths: Vec<PathBuf>,
    states: Vec<State>,
    incomplete: bool,
}

/// What `make` makes in an empty folder, or made before from the same key and the same inputs.
pub(super) fn cached<T: Serialize + DeserializeOwned>(
    cache: &Cache,
    key: &impl Serialize,
    make: impl Fn(&Path) -> Result<(T, Inputs), Fault>,
) -> Result<T, Fault> {
    let make_entry = || {
        let scratch = scratch()?;
        let start = SystemTime::now();
        let (product, Inputs { paths, incomplete }) = make(scratch.path())?;
        Ok::<_, Fault>(Entry {
            product,
            states: inputs::states(&paths, Some(start)),
            paths,
            incomplete,
        })
    };
    // The inputs are known only after compiling. So an entry lists them, and if they have changed
    // since, their present states lead on to another entry.
    let mut history = Vec::new();
    loop {
        let whole_key = (env!("WARPDIFF_COMPILE_DIGEST"), inputs::variables(), key, &history);
        let digest = Digest::of(&rmp_serde::to_vec(&whole_key).map_err(unusable)?);
        let mut made = None;
        let stored = cache.bytes(digest, || {
            // An entry that can't be stored, as with a path that is not UTF-8, costs only time.
            rmp_serde::to_vec_named(made.insert(make_entry()?)).map_err(unusable)
        });
        if let Some(entry) = made {
            return Ok(entry.product);
        }
        let entry: Entry<T> = rmp_serde::from_slice(&stored?).map_err(unusable)?;
        let now = inputs::states(&entry.paths, None);
        if now == entry.states {
            return Ok(if entry.incomplete { make_entry()? } else { entry }.product);
        }
        history.push(now);
    }
}

fn scratch() -> Result<tempfile::TempDir, Fault> {
    tempfile::tempdir().map_err(|error| machine::fault("make a folder to compile in", error))
}

fn unusable(error: impl std::fmt::Display) -> Fault {
    machine::fault("use the compile cache", error)
}
