//! The headers that the run-time compilers are given, since neither has a standard library.

use std::path::Path;
use std::{fs, io};
use warpdiff_cxx::embed_headers;
use warpdiff_cxx::headers::Headers;

/// What both compilers get.
pub(super) const STANDARD: Headers = embed_headers!("rtc":
    "warpdiff/prelude.h", "warpdiff/signature.h",
    "algorithm", "array", "assert.h", "cassert", "cmath", "cstdlib", "cstring", "functional",
    "iterator", "limits", "type_traits", "utility";
    empty: "cfloat", "cinttypes", "climits", "cstddef", "cstdint", "cstdio", "float.h", "inttypes.h",
    "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"
);

/// What nvcc and hipcc get instead, since they have the host's standard library.
pub(super) const OFFLINE: Headers =
    embed_headers!("rtc": "warpdiff/address.h", "warpdiff/signature.h"; empty:);

/// Writes the headers into `folder`. Logs and line tables call each `<warpdiff>/NAME`.
pub(crate) fn write(folder: &Path, sets: &[&[(&str, &str)]]) -> io::Result<()> {
    for (name, text) in sets.iter().copied().flatten() {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(path, format!("#line 1 \"<warpdiff>/{name}\"\n{text}"))?;
    }
    Ok(())
}
