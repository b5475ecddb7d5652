//! The renames that turn CUDA source into HIP.
//!
//! The headers in `vendors/include/hip/cuda` make them. This module says which ones a source
//! relies on. [`host`] has those of the runtime and the libraries.

pub mod host;

use crate::lexer::{self, TokenKind};
use crate::strip::STAND_INS;
use crate::vendor_headers;
use indexmap::IndexSet;
use regex::Regex;
use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;
use warpdiff_hal::Sources;

/// What takes the place of each of CUB's headers.
pub const HIPCUB_HEADER: &str = "hipcub/hipcub.hpp";

/// A pattern for whole names, and what each becomes.
const NAMES: &[(&str, &str)] = &[
    ("(__(?:shfl(?:_up|_down|_xor)?|ballot|any|all|match_any|match_all))_sync", "$1"),
    ("__reduce_(?:add|min|max|and|or|xor)_sync", "shuffles"),
    ("__syncwarp", "__builtin_amdgcn_wave_barrier"),
    ("(?:__)?nv_(bfloat162?(?:_raw)?)", "__hip_$1"),
    ("(?:__)?nv_(half2?)", "__$1"),
    (r"__nv_((?:fp8(?:x[24])?|cvt|saturation)_\w+)", "__hip_$1"),
    ("__NV_(E4M3|E5M2|SATFINITE|NOSAT)", "__HIP_$1"),
    (r"CUDART_(\w+_F|INF|NAN|PI|L2E|LN2|SQRT_TWO|SQRT_HALF)", "HIP_$1"),
    ("(atomic(?:Add|Sub|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor))_block", "$1"),
    ("__ld(?:ca|cg|cs|lu|cv)", "a load"),
    ("__st(?:cg|cs|wb|wt)", "a store"),
    ("__dp(?:4a|2a_lo|2a_hi)", "integer arithmetic"),
    ("__f(?:add|sub|mul|div|maf|rcp|sqrt)_r[zud]", "rounding in software"),
    ("__trap", "__builtin_trap"),
    ("__nanosleep", "__builtin_amdgcn_s_sleep"),
    ("__grid_constant__", "nothing"),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let whole = |(pattern, _): &(&str, _)| Regex::new(&format!("(?-u)^(?:{pattern})$"));
    NAMES.iter().map(whole).collect::<Result<_, _>>().expect("fixed patterns")
});

/// One of CUDA's names or headers, and what takes its place on HIP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    /// As the source has it.
    pub from: String,
    /// HIP's name, or a few words where HIP has none.
    pub to: String,
}

impl fmt::Display for Rename {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} -> {}", self.from, self.to)
    }
}

/// The renames that these sources use, in order of appearance. Conditions are not evaluated, so a
/// name in a branch for CUDA alone counts too.
pub fn used(sources: &Sources) -> Vec<Rename> {
    let mut names = IndexSet::new();
    let users = sources.files.iter().filter(|file| !file.path.starts_with(STAND_INS));
    for token in users.flat_map(|file| lexer::flat(&file.text)) {
        match token.kind {
            TokenKind::Word => names.extend([token.text]),
            TokenKind::HeaderName => {
                names.extend(token.contents().map(|name| name.to_owned().into()))
            }
            _ => {}
        }
    }
    let renamed = |from: Cow<str>| Some(Rename { to: on_hip(&from)?, from: from.into_owned() });
    names.into_iter().filter_map(renamed).collect()
}

/// What takes the place of a name or a header, if it is renamed.
pub fn on_hip(token: &str) -> Option<String> {
    if token.starts_with("cub/") {
        return Some(HIPCUB_HEADER.to_owned());
    }
    if let Some(header) = vendor_headers::named(token) {
        return header.on_hip.map(str::to_owned);
    }
    let (pattern, (_, hip)) =
        PATTERNS.iter().zip(NAMES).find(|(pattern, _)| pattern.is_match(token))?;
    Some(pattern.replace(token, *hip).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpdiff_hal::SourceFile;

    fn used_by(text: &str) -> Vec<String> {
        let files = vec![SourceFile { path: "/k.cu".into(), text: text.to_owned() }];
        used(&Sources { files, include: Vec::new() }).iter().map(Rename::to_string).collect()
    }

    #[test]
    fn each_rename_is_listed_once_in_order() {
        let text = "#include <cuda_bf16.h>\n#include \"mine.h\"\nnv_bfloat162 f(__nv_fp8_e4m3 x) {\n\
                    __shfl_xor_sync(1'0, __shfl_xor_sync(~0u, x, '\"'), __ballot_sync(1, 1)); }";
        let expected = [
            "cuda_bf16.h -> hip/hip_bf16.h",
            "nv_bfloat162 -> __hip_bfloat162",
            "__nv_fp8_e4m3 -> __hip_fp8_e4m3",
            "__shfl_xor_sync -> __shfl_xor",
            "__ballot_sync -> __ballot",
        ];
        assert_eq!(used_by(text), expected);
    }

    #[test]
    fn comments_strings_and_longer_names_are_not_uses() {
        let text = "// __syncwarp \\\n __ldcs\n/* #include <cuda.h>\n __dp4a */ my__shfl_sync \
                    __shfl_sync2 \"a \\\" __trap\" R\"(\" __any_sync\n)\" __syncthreads __fadd_rn";
        assert_eq!(used_by(text), [""; 0]);
    }
}
