//! hipcc as a toolchain.

use super::SEARCH;
use super::hiprtc::{self, COMPAT, HEADERS};
use crate::offline::{Program, Vendor};
use crate::rtc::{Compilation, Frontend, Headers, headers};
use crate::{Fault, Module, Unit};

pub(super) const HIPCC: Vendor = Vendor {
    name: "hipcc",
    variable: "WARPDIFF_HIPCC",
    search: &SEARCH,
    version_after: "HIP version: ",
    compile,
};

const PRELUDE: Headers = headers!("hip": "warpdiff/hipcc.h"; empty:);

/// Flags that would give something other than one linked code object.
const LEFT_OUT: [&str; 4] = ["-c", "-fgpu-rdc", "-shared", "--hip-link"];

fn compile(program: &Program, unit: &Unit, arch: &str) -> Result<Module, Fault> {
    let (mut options, warnings) = hiprtc::options(arch, unit.build);
    options.retain(|flag| !LEFT_OUT.contains(&flag.as_str()));
    options.push("--genco".to_owned());
    // The empty ones stand for what is built into hiprtc, and here would hide the install's own.
    let ours: Vec<_> = HEADERS.iter().copied().filter(|(_, text)| !text.is_empty()).collect();
    let compat = unit.build.compat;
    let compilation = Compilation {
        frontend: Frontend::Program(program),
        title: format!("{} for {arch}", program.title),
        headers: if compat { &[&ours, COMPAT, PRELUDE] } else { &[] },
        preludes: if compat {
            &["warpdiff/hipcc.h", "warpdiff/compat.h"]
        } else {
            &["hip/hip_runtime.h"]
        },
        include: &[],
        options,
    };
    hiprtc::finish(compilation, unit, warnings)
}
