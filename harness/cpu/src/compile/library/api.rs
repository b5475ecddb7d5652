//! The runtime API's declarations, in one side's words.

use std::collections::HashSet;
use warpdiff_cxx::lexer;
use warpdiff_cxx::renames::{self, Rename};
use warpdiff_hal::Side;

const HEADERS: [(&str, &str); 2] = [
    ("host_api.h", include_str!("../../../include/warpdiff/host_api.h")),
    ("host_wrappers.h", include_str!("../../../include/warpdiff/host_wrappers.h")),
];

/// The one of them that includes the other.
pub(super) const MAIN: &str = HEADERS[1].0;

/// The N of the `libcudart.so.N` or `libamdhip64.so.N` that a called library must be linked with.
pub fn runtime_major(side: Side) -> u32 {
    if side == Side::Hip { 6 } else { 13 }
}

/// Each header's name and text.
pub(super) fn headers(side: Side) -> [(&'static str, String); 2] {
    let (attribute, prefix) = match side {
        Side::Cuda => ("cudaDevAttr", "cuda"),
        Side::Hip => ("hipDeviceAttribute", "hip"),
    };
    HEADERS
        .map(|(name, text)| (name, text.replace("gpuAttribute", attribute).replace("gpu", prefix)))
}

/// The other vendor's names in these texts, and the macros that make them this side's.
pub(super) fn renames<'t>(
    texts: impl IntoIterator<Item = &'t str>,
    side: Side,
) -> (Vec<Rename>, String) {
    let headers = headers(side);
    let words = headers.iter().flat_map(|(_, text)| lexer::flat(text));
    let declared: HashSet<_> = words.map(|word| word.text).collect();
    renames::host::macros(texts, side, &|name| declared.contains(name))
}
