//! Inline assembly and vendor builtins.
//!
//! Each becomes a call that leaves a mark in the object file. So it is reported only if a kernel
//! can reach it, and a header's unused helpers do no harm.

use super::tokens::Tokens;
use crate::compile::headers::AMD_BUILTINS;
use std::collections::HashSet;
use std::sync::LazyLock;
use warpdiff_cxx::lexer;
use warpdiff_hal::{Place, Side};

/// The words of the header that emulates some of AMD's builtins.
static EMULATED: LazyLock<HashSet<String>> =
    LazyLock::new(|| lexer::flat(AMD_BUILTINS).map(|token| token.text.into_owned()).collect());

/// How the names of builtins and of the functions for special hardware begin.
const PREFIXES: &[&str] = &[
    "__builtin_amdgcn_",
    "__builtin_nvvm_",
    "__nvvm_",
    "__ocml_",
    "__ockl_",
    "__hip_ds_",
    "__hip_move_dpp",
    "__cvta_",
    "__pipeline_",
    "__mbarrier_",
    "__cluster_",
    "__hmma_",
    "__imma_",
];

/// Functions, types and namespaces for tensor cores, textures, clusters and asynchronous copies,
/// the 16-bit types that not every host's compiler has, and variables that host code shares.
const NAMES: &[&str] = &[
    "wmma",
    "rocwmma",
    "tex1D",
    "tex1Dfetch",
    "tex2D",
    "tex2DLayered",
    "tex3D",
    "surf1Dread",
    "surf1Dwrite",
    "surf2Dread",
    "surf2Dwrite",
    "surf3Dread",
    "surf3Dwrite",
    "cudaTextureObject_t",
    "cudaSurfaceObject_t",
    "hipTextureObject_t",
    "hipSurfaceObject_t",
    "block_tile_memory",
    "this_cluster",
    "__cluster_dims__",
    "memcpy_async",
    "_Float16",
    "__bf16",
    "__fp16",
    "__managed__",
];

/// A use of something that only a GPU's compiler can build.
#[derive(Debug)]
pub(in crate::compile) struct Foreign {
    pub name: String,
    pub place: Place,
}

/// The function that stands for the `index`th foreign thing.
pub(super) fn mark(index: usize) -> String {
    format!("::warpdiff::unsupported<{index}>")
}

pub(super) fn rewrite(tokens: &mut Tokens, side: Side) -> Vec<Foreign> {
    let mut found = Vec::new();
    for at in 0..tokens.len() {
        let word = tokens.text(at);
        let name = if matches!(word, "asm" | "__asm" | "__asm__") {
            let Some(name) = assembly(tokens, at, &mark(found.len())) else { continue };
            name
        } else if PREFIXES.iter().any(|prefix| word.starts_with(prefix)) {
            if side == Side::Hip && EMULATED.contains(word) {
                continue;
            }
            if tokens.text(at + 1) == "(" && !is_declared_here(tokens, at) {
                tokens.replace(at, &mark(found.len()));
            }
            format!("`{word}`")
        } else if NAMES.contains(&word) {
            // The user may have a name like these. If not, the compiler stops at this line.
            format!("`{word}`")
        } else {
            continue;
        };
        found.push(Foreign { name, place: tokens.place(at) });
    }
    found
}

fn is_declared_here(tokens: &Tokens, at: usize) -> bool {
    tokens.is_word(at.wrapping_sub(1)) && !matches!(tokens.previous(at), "return" | "else" | "do")
}

/// Replaces an `asm` statement, and names it unless it is portable.
fn assembly(tokens: &mut Tokens, at: usize, mark: &str) -> Option<String> {
    let open = (at + 1..tokens.len()).find(|&at| !tokens.is_word(at))?;
    let close = tokens.partner(open);
    let is_string = |at: &usize| tokens.text(*at).starts_with('"');
    let strings = (open + 1..close).take_while(is_string);
    let code: String = strings.map(|at| tokens.text(at).trim_matches('"')).collect();
    let code = code.replace("\\n", " ").replace("\\t", " ");
    if code.trim().is_empty() && !tokens.text(open + 1).starts_with('R') {
        // A barrier to the optimiser. Its operands name the GPU's registers; memory does as well.
        let constraints: Vec<_> = (open..close).filter(is_string).collect();
        for at in constraints {
            if tokens.text(at + 1) == "(" {
                let output = tokens.text(at).contains(['+', '=']);
                tokens.replace(at, if output { "\"+m\"" } else { "\"g\"" });
            }
        }
        return None;
    }
    tokens.remove(at..close + 1);
    tokens.replace(at, &format!("{mark}()"));
    let mut words = code.split([' ', ';', '{', '}']);
    Some(
        match words.find(|word| word.starts_with(char::is_alphabetic) && word.contains(['.', '_']))
        {
            Some(instruction) => format!("inline assembly (`{instruction}`)"),
            None => "inline assembly".to_owned(),
        },
    )
}
