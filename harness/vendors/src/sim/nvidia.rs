//! ptxsim as a simulator.

use super::Simulator;
use std::path::{Path, PathBuf};
use warpdiff_hal::{Architecture, Fault, Module, Place};
use warpdiff_ptxsim::Executable;
use warpdiff_simt::{Completion, Launch, Memory, place_sites};

/// What a place names where the PTX is in no file of its own.
const UNNAMED: &str = "<PTX>";

pub(super) fn load(
    module: &Module,
    arch: Architecture,
    address: u64,
) -> Result<Box<dyn Simulator>, Fault> {
    let code = Executable::load_at(&module.image, module.ptxas, arch, address)?;
    Ok(Box::new(Ptx { code, file: module.ptx_file.clone().unwrap_or(UNNAMED.into()) }))
}

struct Ptx {
    code: Executable,
    file: PathBuf,
}

impl Simulator for Ptx {
    fn map(&self, memory: &mut Memory) -> Result<(), Fault> {
        self.code.map(memory)
    }

    fn variable(&self, lowered: &str) -> Option<u64> {
        self.code.variable(lowered)
    }

    fn relocate(&mut self, lowered: &str, address: u64) {
        self.code.relocate(lowered, address);
    }

    fn launch(
        &self,
        lowered: &str,
        launch: &Launch,
        arguments: &[Vec<u8>],
        memory: &Memory,
    ) -> Option<Completion> {
        let completion = self.code.launch(lowered, launch, arguments, memory)?;
        place_sites(memory, &|site| self.places(site));
        Some(completion)
    }

    /// PTX that names no source is its own.
    fn places(&self, site: u32) -> Vec<Place> {
        if self.code.module().files.is_empty() {
            return vec![Place { file: self.file.clone(), line: self.code.line(site) }];
        }
        let mut places = self.code.places(site);
        places.retain(|place| !is_in_a_toolkit(&place.file));
        places
    }

    fn approximations(&self) -> Vec<String> {
        self.code.approximations()
    }
}

/// Whether a file is NVIDIA's. A module may have been built on another machine, so the
/// usual folders count even where they are not here.
fn is_in_a_toolkit(file: &Path) -> bool {
    let usual = ["-linux/include/", "/include/cccl/", "/cuda/include/"];
    let name = file.to_string_lossy();
    usual.iter().any(|folder| name.contains(folder))
        || file.ancestors().skip(1).any(|folder| folder.join("cuda_fp16.hpp").is_file())
}
