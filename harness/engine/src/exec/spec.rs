//! The specs that `exec` writes for itself, and never to a file: one through which a program gets the
//! project's settings, and one for a launch that is saved as a case.

use super::Exec;
use crate::Context;
use std::path::{Path, PathBuf};
use toml::{Table, Value, toml};
use warpdiff_hal::{Fault, Kind, Side};
use warpdiff_suite::Test;

/// How the name of such a spec ends.
pub const SUFFIX: &str = ".launch.toml";

/// A spec with the command line's settings, for one of the program's files.
pub fn settings(plan: &Exec, source: &Path) -> Table {
    let include = Vec::from_iter(plan.include.iter().map(|folder| text(folder)));
    let mut spec = toml! { source = (text(source)) include = include };
    for (side, flags) in [(Side::Cuda, &plan.cuda_flags), (Side::Hip, &plan.hip_flags)] {
        let flags = [&plan.flags[..], flags].concat();
        spec.insert(side.name().into(), toml! { flags = flags }.into());
    }
    spec
}

/// The least that makes a spec of those settings. Its launch is never run.
pub fn for_building(plan: &Exec, source: &Path) -> Table {
    let mut spec = settings(plan, source);
    spec.extend(toml! {
        buffers = { y = { role = "out", dtype = "u8", shape = [1] } }
        launch = [{ kernel = "main", grid = [1], block = [1], args = ["y"] }]
    });
    spec
}

/// Reads a spec as if it lay in `folder`, with `-D` applied.
pub fn read(context: &Context, name: &str, folder: &Path, spec: &Table) -> Result<Test, Fault> {
    let path = folder.join(format!("{name}{SUFFIX}"));
    // The spec is ours, so an error's place in it would mean nothing to the user.
    let mut test = context.project.test_from(&path, &spec.to_string(), name).map_err(|error| {
        error.help.into_iter().fold(Fault::new(Kind::Spec, error.message), Fault::help)
    })?;
    context.options.defines.iter().for_each(|(name, value)| test.define(name, value));
    Ok(test)
}

pub fn text(path: &Path) -> Value {
    path.to_string_lossy().into_owned().into()
}

/// The folder that the command line's paths start from.
pub fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}
