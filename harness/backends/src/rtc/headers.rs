//! The headers that the run-time compilers are given, since neither has a standard library.

use std::path::Path;
use std::{fs, io};

/// Headers as (name, text).
pub(crate) type Headers = &'static [Header];
/// One of [`Headers`].
pub(crate) type Header = (&'static str, &'static str);

/// The named files of a folder of `include/`, as [`Headers`], then empty ones for the names whose
/// contents every kernel has anyway.
macro_rules! headers {
    ($folder:literal: $($name:literal),*; empty: $($empty:literal),*) => {
        &[
            $(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/include/", $folder, "/", $name))),)*
            $(($empty, ""),)*
        ]
    };
}
pub(crate) use headers;

/// What both compilers get.
pub(super) const STANDARD: Headers = headers!("rtc":
    "warpdiff/prelude.h", "warpdiff/signature.h",
    "algorithm", "array", "assert.h", "cassert", "cmath", "cstdlib", "cstring", "limits", "type_traits",
    "utility";
    empty: "cfloat", "cinttypes", "climits", "cstddef", "cstdint", "cstdio", "float.h", "inttypes.h",
    "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"
);

/// What nvcc and hipcc get instead, since they have the host's standard library.
pub(super) const OFFLINE: Headers =
    headers!("rtc": "warpdiff/address.h", "warpdiff/signature.h"; empty:);

/// HIP's headers in terms of CUDA's, for hipified source on the CUDA side.
pub(crate) const HIP_NAMES: Headers = headers!("cuda":
    "hip/hip_bf16.h", "hip/hip_bfloat16.h", "hip/hip_cooperative_groups.h", "hip/hip_fp16.h",
    "hip/hip_fp8.h", "hip/hip_math_constants.h", "hip/hip_runtime.h";
    empty:
);

/// Writes the headers into `folder`. Logs and line tables call each `<warpdiff>/NAME`.
pub(super) fn write(folder: &Path, sets: &[&[Header]]) -> io::Result<()> {
    for (name, text) in sets.iter().copied().flatten() {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, format!("#line 1 \"<warpdiff>/{name}\"\n{text}"))?;
    }
    Ok(())
}
