//! Compiling through the cache.

use super::host;
use crate::cache::Cache;
use crate::cpu::compiler::Compiler;
use crate::sources::Sources;
use crate::{Fault, Module, Toolchain, Unit};
use serde::Serialize;
use std::path::Path;
use warpdiff_numerics::Digest;
use warpdiff_suite::{Build, Host, Kind};

/// The kernels of `build`.
pub fn module(
    toolchain: &dyn Toolchain,
    build: &Build,
    sources: &Sources,
    cache: &Cache,
) -> Result<Module, Fault> {
    let bytes = cached(cache, &("module", toolchain.fingerprint(), build, sources), |scratch| {
        let module = crate::strip::compile(toolchain, &Unit { build, sources, scratch, cache })?;
        rmp_serde::to_vec_named(&module).map_err(internal)
    })?;
    rmp_serde::from_slice(&bytes).map_err(internal)
}

/// A shared library of the spec's host functions.
pub fn host_library(host: &Host, sources: &Sources, cache: &Cache) -> Result<Vec<u8>, Fault> {
    let compiler = Compiler::find().map_err(|why| {
        Fault::new(Kind::Spec, format!("the spec's [host] functions can't be built: {why}"))
    })?;
    cached(cache, &("host", compiler.fingerprint(), host, sources), |scratch| {
        host::compile(&compiler, host, sources, scratch)
    })
}

fn cached(
    cache: &Cache,
    inputs: &impl Serialize,
    make: impl FnOnce(&Path) -> Result<Vec<u8>, Fault>,
) -> Result<Vec<u8>, Fault> {
    let key = rmp_serde::to_vec(&(env!("WARPDIFF_BACKENDS_DIGEST"), inputs)).map_err(internal)?;
    cache.bytes(Digest::of(&key), || {
        let scratch = tempfile::tempdir().map_err(|error| {
            Fault::new(Kind::Compile, format!("can't make a folder to compile in: {error}"))
        })?;
        make(scratch.path())
    })
}

fn internal(error: impl std::fmt::Display) -> Fault {
    Fault::new(Kind::Compile, format!("can't use the compile cache: {error}"))
}
