//! What an AMD code object says of its kernels, in a toolchain's terms.

use crate::rtc::image;
use crate::{Class, Fault, Kernel, Parameter, Usage};
use warpdiff_amdsim::metadata::{self, Argument, KernelMetadata};

/// What a kernel without `__launch_bounds__` is compiled for.
const DEFAULT_MAX_THREADS: u64 = 1024;

/// Every kernel of a code object.
pub fn kernels(code_object: &[u8]) -> Result<Vec<KernelMetadata>, Fault> {
    metadata::kernels(code_object).map_err(image::unreadable)
}

/// What a code object was compiled for: `gfx942`, `gfx90a:xnack-`.
pub(crate) fn target(code_object: &[u8]) -> Result<String, Fault> {
    metadata::target(code_object).map_err(image::unreadable)
}

/// The kernel under its lowered name. Of its parameters' types, only pointers are told apart.
pub(crate) fn kernel(metadata: &KernelMetadata) -> Kernel {
    let parameter = |argument: &Argument| Parameter {
        size: argument.size,
        class: if argument.kind == "global_buffer" { Class::Pointer } else { Class::Other },
    };
    Kernel {
        name: metadata.name.clone(),
        lowered: metadata.name.clone(),
        parameters: metadata.parameters().map(parameter).collect(),
        static_shared: metadata.static_shared,
        max_threads: Some(metadata.max_threads).filter(|&most| most != DEFAULT_MAX_THREADS),
        usage: Some(Usage {
            registers: metadata.vgprs,
            scalar_registers: Some(metadata.sgprs),
            spilled_bytes: Some(4 * u64::from(metadata.vgpr_spills)),
            local_bytes: metadata.scratch,
            lanes: metadata.wave_size,
        }),
    }
}
