//! CUB's headers and namespace, renamed to hipCUB's as hipify does.

use regex::Regex;
use std::sync::LazyLock;
use warpdiff_cxx::headers::{Header, Headers};
use warpdiff_cxx::renames::HIPCUB_HEADER;
use warpdiff_hal::Sources;

const HIPCUB: &str = "#include <hipcub/hipcub.hpp>\n#ifndef cub\nnamespace cub = hipcub;\n#endif\n";

/// CUB's usual headers.
pub(crate) const HEADERS: Headers = &[
    ("cub/cub.cuh", HIPCUB),
    ("cub/block/block_exchange.cuh", HIPCUB),
    ("cub/block/block_load.cuh", HIPCUB),
    ("cub/block/block_radix_sort.cuh", HIPCUB),
    ("cub/block/block_reduce.cuh", HIPCUB),
    ("cub/block/block_scan.cuh", HIPCUB),
    ("cub/block/block_store.cuh", HIPCUB),
    ("cub/warp/warp_reduce.cuh", HIPCUB),
    ("cub/warp/warp_scan.cuh", HIPCUB),
];

/// Also for a source that includes hipCUB itself and leaves `cub::` to hipify, as PyTorch's
/// extensions do. It is a macro, since code that is set aside may leave a `namespace cub` behind.
pub(super) const NAMESPACE: Header = ("warpdiff/cub.h", "#define cub hipcub\n");

/// Whether the sources include CUB or hipCUB, and do not rename one to the other themselves.
pub(super) fn needs_namespace(sources: &Sources) -> bool {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r#"#\s*include\s*[<"](hip)?cub/"#, r"namespace\s+(hip)?cub\s*=|#\s*define\s+(hip)?cub\s"]
            .map(|pattern| Regex::new(pattern).expect("a fixed pattern"))
    });
    let has = |pattern: &Regex| sources.files.iter().any(|file| pattern.is_match(&file.text));
    has(&PATTERNS[0]) && !has(&PATTERNS[1])
}

/// Whether an `include` folder has hipCUB. hiprtc can take only that one, with its host code set aside.
pub(super) fn is_given(sources: &Sources) -> bool {
    sources.files.iter().any(|file| file.path.ends_with(HIPCUB_HEADER))
}
