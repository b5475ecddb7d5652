//! The port scan: where CUDA source relies on a rename, and where no rename turns it into HIP.

mod conditions;
mod lanes;

pub use lanes::{LaneEdit, names_architecture};

use crate::lexer::{self, LineCounter, Token, TokenKind};
use conditions::Conditions;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;
use warpdiff_hal::{Build, Place, Sources};

/// Something of CUDA's that has to be ported by hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CudaFeature {
    /// An `asm` statement in PTX.
    InlinePtx,
    /// A texture or a surface.
    Texture,
    /// A launch from device code.
    DynamicParallelism,
    /// `wmma`, or the PTX for tensor cores.
    TensorCore,
}

/// One use of a [`CudaFeature`].
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureUse {
    /// What is used.
    pub feature: CudaFeature,
    /// The name or instruction that shows it.
    pub text: String,
    /// Where that is.
    pub place: Place,
}

/// Whole names and headers that show a feature wherever they stand.
static NAMES: LazyLock<[(Regex, CudaFeature); 3]> = LazyLock::new(|| {
    let textures = r"(?:tex|surf)(?:[123]D|Cubemap)\w*|cuda(?:Texture|Surface)Object_t";
    let tensor_cores = r"mma\.h|wmma|(?:load|store)_matrix_sync|b?mma_sync|__hmma_\w+";
    let nested = r"cuda(?:LaunchDevice|GetParameterBuffer)\w*|cuda_device_runtime_api\.h";
    [
        (textures, CudaFeature::Texture),
        (tensor_cores, CudaFeature::TensorCore),
        (nested, CudaFeature::DynamicParallelism),
    ]
    .map(|(names, feature)| {
        (Regex::new(&format!("(?-u)^(?:{names})$")).expect("a fixed pattern"), feature)
    })
});

/// Whether a header is of one of NVIDIA's libraries that no ROCm has, under that name or a rename.
pub fn is_cuda_only(header: &str) -> bool {
    let starts = [
        "cuda/",
        "nv/",
        "cute/",
        "cutlass/",
        "cuda_",
        "curand",
        "cuComplex",
        "cooperative_groups/",
    ];
    header == "mma.h" || starts.iter().any(|start| header.starts_with(start))
}

/// The tokens of a build that a HIP compiler may see.
pub struct PortScan<'a>(Vec<Located<'a>>);

struct Located<'a> {
    token: Token<'a>,
    file: &'a Path,
    line: u32,
}

impl Located<'_> {
    /// The token's text, or a header's name without its brackets.
    fn name(&self) -> &str {
        let header = self.token.contents().filter(|_| self.token.kind == TokenKind::HeaderName);
        header.unwrap_or(&self.token.text)
    }

    fn place(&self) -> Place {
        Place { file: self.file.to_owned(), line: self.line }
    }
}

impl<'a> PortScan<'a> {
    /// Reads the source file and the headers that it includes, but for the branches for CUDA alone.
    pub fn of(sources: &'a Sources, build: &Build) -> Self {
        let mut tokens = Vec::<Located>::new();
        // In a snapshot, a header comes after the first file that names it.
        for (index, file) in sources.files.iter().enumerate() {
            let includes_it = |seen: &Located| {
                seen.token.kind == TokenKind::HeaderName
                    && Path::new(seen.name()).file_name() == file.path.file_name()
            };
            if index > 0 && !tokens.iter().any(includes_it) {
                continue;
            }
            let (mut conditions, mut lines) =
                (Conditions::new(build), LineCounter::new(&file.text));
            for token in lexer::scan(&file.text) {
                let is_directive = token.is_directive();
                let parts =
                    if is_directive { lexer::directive(&file.text, &token) } else { vec![token] };
                let is_condition = is_directive && conditions.follow(&parts);
                if !is_condition && conditions.is_live() {
                    tokens.extend(parts.into_iter().map(|token| Located {
                        line: lines.line(token.bytes.start),
                        file: &file.path,
                        token,
                    }));
                }
            }
        }
        Self(tokens)
    }

    /// Where a name or a header is first used.
    pub fn first_use(&self, name: &str) -> Option<Place> {
        self.0.iter().find(|token| token.name() == name).map(Located::place)
    }

    /// The lines that need hand work, each once for each feature.
    pub fn cuda_features(&self) -> Vec<FeatureUse> {
        let mut found = Vec::<FeatureUse>::new();
        // Whether a device function's head has been seen, and how many braces deep its body is.
        let (mut device, mut depth) = (false, 0u32);
        for (at, token) in self.0.iter().enumerate() {
            match token.name() {
                "__global__" | "__device__" => device = true,
                "{" if device => depth += 1,
                end @ ("}" | ";") => {
                    depth = depth.saturating_sub((end == "}").into());
                    device &= depth > 0;
                }
                _ => {}
            }
            let finding = match token.name() {
                "<<<" if depth > 0 => Some((CudaFeature::DynamicParallelism, "<<<...>>>")),
                "asm" | "__asm" | "__asm__" => assembly(&self.0[at..]),
                name => (NAMES.iter().find(|(names, _)| names.is_match(name)))
                    .map(|&(_, feature)| (feature, name)),
            };
            let Some((feature, text)) = finding else { continue };
            let (text, place) = (text.to_owned(), token.place());
            if !found.iter().any(|known| (known.feature, &known.place) == (feature, &place)) {
                found.push(FeatureUse { feature, text, place });
            }
        }
        found
    }
}

/// The first instruction of the `asm` statement that starts here, unless it has none or is AMD's.
fn assembly<'a>(statement: &'a [Located]) -> Option<(CudaFeature, &'a str)> {
    let tokens = statement.iter().map(|located| &located.token);
    let tokens = tokens.take_while(|token| token.text != ";");
    let strings: Vec<_> = tokens.filter_map(Token::contents).collect();
    if strings.first() == Some(&"") {
        return None;
    }
    let lines = strings.iter().flat_map(|text| text.split([';', '{', '"', '\n']));
    let lines = lines.flat_map(|text| text.split("\\n")).flat_map(|text| text.split("\\t"));
    let mut first_words = lines.filter_map(|line| line.split_whitespace().next());
    let name = first_words.find(|word| word.starts_with(char::is_alphabetic)).unwrap_or("asm");
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if is(&["v_", "s_", "ds_", "global_", "buffer_", "flat_"]) {
        None
    } else if is(&["mma.", "wmma.", "wgmma.", "ldmatrix.", "stmatrix.", "tcgen05."]) {
        Some((CudaFeature::TensorCore, name))
    } else {
        Some((CudaFeature::InlinePtx, name))
    }
}
