//! Which of a vendor's compilers a build gets. Every backend that runs a GPU's machine code, real
//! or simulated, compiles through this.

use crate::offline::Offline;
use crate::sources::Sources;
use crate::{Fault, Module, Toolchain, Unit, prebuilt};
use std::path::Path;
use warpdiff_suite::Build;

/// The run-time compiler, unless a build names the offline one or is compiled already.
pub(crate) struct Choice<T> {
    pub arch: String,
    pub run_time: T,
    pub offline: Offline,
}

impl<T: Toolchain> Toolchain for Choice<T> {
    fn name(&self) -> String {
        self.run_time.name()
    }

    fn fingerprint(&self) -> String {
        format!("{} {}", self.run_time.fingerprint(), self.offline.fingerprint())
    }

    fn compile(&self, unit: &Unit) -> Result<Module, Fault> {
        if unit.build.is_prebuilt() {
            prebuilt::load(unit, &self.arch)
        } else if unit.build.compiler.as_deref() == Some(self.offline.name()) {
            self.offline.compile(unit, &self.arch)
        } else {
            let mut module = self.run_time.compile(unit)?;
            for header in pre_included(unit.build) {
                let reached = Sources::gather(header, &unit.build.include, &unit.build.defines);
                let files = reached.into_iter().flat_map(|sources| sources.files);
                module.dependencies.extend(files.map(|file| file.path));
            }
            Ok(module)
        }
    }
}

/// The headers that flags force in. No `#include` names them, so no snapshot has them.
fn pre_included(build: &Build) -> impl Iterator<Item = &Path> {
    build.flags.windows(2).filter(|pair| pair[0] == "-include").map(|pair| Path::new(&pair[1]))
}
