//! Rewriting preprocessed GPU source into C++ for the host. No line moves.

mod attributes;
mod casts;
mod conversions;
mod declarations;
mod flow;
mod foreign;
mod functions;
pub(super) mod launches;
mod operands;
mod outline;
mod overloads;
mod tokens;

use crate::host_compiler::CompilerFamily;
pub(super) use foreign::Foreign;
use std::path::PathBuf;
pub(super) use tokens::Space;
use tokens::Tokens;
use warpdiff_cxx::headers::stand_in_warning;
use warpdiff_hal::{Place, Side};

/// Preprocessed source, and what it is built for.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub side: Side,
    pub compiler: CompilerFamily,
    /// The kernels and variables that are wanted of it, as the spec names them.
    pub entries: [&'a [String]; 2],
}

/// Source that the host's compiler can take.
pub(super) struct Rewritten {
    pub text: String,
    /// What only a GPU's compiler could take. The `n`th is now `warpdiff::unsupported<n>`.
    pub foreign: Vec<Foreign>,
    /// The attributes that the entries may depend on, and whose meaning the host can't give.
    pub ignored: Vec<Foreign>,
    /// Whether results depend on knowing which lanes run together.
    pub tracks_lanes: bool,
    /// The user's files, as the text names them.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Rewritten {
    /// The foreign things that have these numbers.
    pub fn foreign_at(&self, marks: &[u64]) -> Vec<&Foreign> {
        let numbered = (0..).zip(&self.foreign);
        numbered.filter(|(index, _)| marks.contains(index)).map(|(_, foreign)| foreign).collect()
    }
}

impl Source<'_> {
    /// Changes only what would not compile, or would compile to another program.
    pub fn least(self) -> Rewritten {
        self.finish(Tokens::scan(self.text), Space::Device, false)
    }

    /// The same for the host's pass of a library.
    pub fn for_the_host(self) -> Rewritten {
        self.finish(Tokens::scan(self.text), Space::Host, false)
    }

    /// Also makes casts saturate, polling loops yield and divergent lanes reconverge. `conversions`
    /// are the lines at which an earlier build still left a conversion to the host.
    pub fn all(self, conversions: &[Place]) -> Rewritten {
        let mut tokens = Tokens::scan(self.text);
        casts::rewrite(&mut tokens);
        conversions::rewrite(&mut tokens, conversions);
        let tracks_lanes = flow::rewrite(&mut tokens, self.side);
        self.finish(tokens, Space::Device, tracks_lanes)
    }

    fn finish(self, mut tokens: Tokens, pass: Space, tracks_lanes: bool) -> Rewritten {
        let outline = outline::of(&tokens);
        declarations::rewrite(&mut tokens);
        let mut ignored = attributes::rewrite(&mut tokens, self.side, self.compiler);
        if !ignored.is_empty() {
            let reached = outline::reached(&tokens, &outline, &self.entries.concat());
            ignored.retain(|(at, _)| reached.iter().any(|range| range.contains(at)));
        }
        let mut foreign = foreign::rewrite(&mut tokens, self.side);
        match (self.side, pass) {
            (Side::Cuda, _) => {}
            (Side::Hip, Space::Device) => overloads::rewrite(&mut tokens, &outline, &mut foreign),
            (Side::Hip, Space::Host) => {
                overloads::for_the_host(&mut tokens, &outline, &mut foreign)
            }
        }
        let mut warnings = Vec::from_iter(self.stand_ins(&tokens));
        if tokens.has_float_pragma && self.side == Side::Hip {
            warnings.push("floating-point pragmas may have no effect on the cpu backends".into());
        }
        Rewritten {
            text: tokens.render(),
            foreign,
            ignored: ignored.into_iter().map(|(_, attribute)| attribute).collect(),
            tracks_lanes,
            files: tokens.files(),
            warnings,
        }
    }

    /// Says which of our narrow floats the HIP side uses. The CUDA side's are held to what an NVIDIA
    /// GPU did, and no AMD GPU has done that for these.
    fn stand_ins(self, tokens: &Tokens) -> Option<String> {
        let is_vendors = |word: &&str| ["__", "nv_", "hip_"].iter().any(|it| word.starts_with(it));
        let words = || (0..tokens.len()).map(|at| tokens.text(at)).filter(is_vendors);
        let types = [("bfloat16", "bf16"), ("_fp8", "FP8")].into_iter();
        let used = types.filter(|(part, _)| words().any(|word| word.contains(part)));
        stand_in_warning(self.side, used.map(|(_, name)| name)).filter(|_| self.side == Side::Hip)
    }
}

/// Rewrites any text in every way, for the fuzzer. Says whether its lines stayed where they were.
pub(crate) fn keeps_lines(text: &str) -> bool {
    let tokens = Tokens::scan(text);
    let everywhere: Vec<_> = (0..tokens.len()).map(|at| tokens.place(at)).collect();
    let entries = [&["kernel".to_owned()][..], &[]];
    let source = Source { text, side: Side::Hip, compiler: CompilerFamily::Gcc, entries };
    let [host, device] =
        [Space::Host, Space::Device].map(|pass| launches::rewrite(text, pass, source.compiler));
    let lines = |text: &str| text.matches('\n').count();
    let stubs =
        host.matches(launches::STUB).count().saturating_sub(text.matches(launches::STUB).count());
    let all = [device, source.all(&everywhere).text, source.for_the_host().text];
    // A stub has four lines of its own, and the last puts the numbers right.
    all.iter().all(|other| lines(other) == lines(text)) && lines(&host) == lines(text) + 4 * stubs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const PIECES: &str = "( ) { } [ ] [[ ]] < > ; , : :: = += ? && * & -> ... \n 0 T x kernel int \
        typedef using template struct namespace operator return if for do else case auto decltype \
        static_cast <<< >>>( __global__ __host__ __device__ __shared__ extern __attribute__(( )) ext_vector_type(4) \
        vector_size(8) launch_bounds odd __shfl asm f(int){ make_int2(";

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_tokens_are_rewritten_and_no_line_moves(
            pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split(' '))), 0..40),
        ) {
            let text = pieces.join(" ");
            prop_assert!(super::keeps_lines(&text));
            let in_a_body = format!("typedef int T; void kernel() {{ {text}; }}");
            prop_assert!(super::keeps_lines(&in_a_body));
        }
    }
}
