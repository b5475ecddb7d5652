//! Where a HIP source may take a number of lanes for granted. Only an experiment can tell that it does.

use super::{Located, PortScan};
use crate::arithmetic::Rewrite;
use crate::lexer::{self, TokenKind};
use warpdiff_hal::{Build, Place, Sources};

/// The constants that stand for 32 lanes and for 64: the count, and the mask of a lane's number.
const COUNTS: [[u64; 2]; 2] = [[32, 64], [31, 63]];
/// Likewise after a shift.
const SHIFTS: [u64; 2] = [5, 6];
/// Likewise at the start of a loop over a tree of shuffles.
const FIRST_STEPS: [u64; 2] = [16, 32];

/// A change that would fit one line, or one of the spec's macros, to another width.
#[derive(Clone, Debug, PartialEq)]
pub struct LaneEdit {
    /// The line, unless it is a macro of the spec.
    pub place: Option<Place>,
    /// The change.
    pub rewrites: Vec<Rewrite>,
}

/// Whether a source has branches for some of AMD's architectures, which the host can't follow.
pub fn names_architecture(sources: &Sources) -> bool {
    let mut tokens = sources.files.iter().flat_map(|file| lexer::flat(&file.text));
    tokens.any(|token| token.text.starts_with("__gfx") || token.text.starts_with("__GFX"))
}

/// What a constant for the other width becomes at `lanes`.
fn refitted(pairs: &[[u64; 2]], text: &str, lanes: u32) -> Option<String> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let (value, to) = (integer(text)?, usize::from(lanes == 64));
    let pair = pairs.iter().find(|pair| pair[1 - to] == value)?;
    Some(format!("{}{}", pair[to], &text[digits.len()..]))
}

fn integer(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// A call of a shuffle that is on one line.
struct Shuffle<'s, 'a> {
    /// The arguments after the value: a lane or an offset, and perhaps a width.
    lane_arguments: Vec<&'s [Located<'a>]>,
    /// Its closing parenthesis.
    end: &'s Located<'a>,
}

impl<'s, 'a> Shuffle<'s, 'a> {
    fn all(line: &'s [Located<'a>]) -> impl Iterator<Item = Self> {
        (0..line.len()).filter_map(|at| Self::starting(&line[at..]))
    }

    fn starting(tokens: &'s [Located<'a>]) -> Option<Self> {
        let [name, open, rest @ ..] = tokens else { return None };
        if !name.name().starts_with("__shfl") || open.name() != "(" {
            return None;
        }
        let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0u32);
        for (at, token) in rest.iter().enumerate() {
            match (token.name(), depth) {
                (",", 0) => arguments.push(&rest[std::mem::replace(&mut start, at + 1)..at]),
                (")", 0) => {
                    arguments.push(&rest[start..at]);
                    let before = if name.name().ends_with("_sync") { 2 } else { 1 };
                    return Some(Self {
                        lane_arguments: arguments.get(before..)?.into(),
                        end: token,
                    });
                }
                ("(" | "[" | "{", _) => depth += 1,
                (")" | "]" | "}", _) => depth = depth.checked_sub(1)?,
                _ => {}
            }
        }
        None
    }

    /// Whether a constant among its arguments is meant for the other width.
    fn misfits(&self, lanes: u32) -> bool {
        let constant = |argument: &&[Located]| match argument {
            [only] => integer(only.name()),
            _ => None,
        };
        match (lanes, &Vec::from_iter(self.lane_arguments.iter().map(constant))[..]) {
            (32, [Some(32..), ..] | [_, Some(64)]) => true,
            (_, given) => lanes == 64 && matches!(given, [Some(16 | 31)]),
        }
    }
}

impl PortScan<'_> {
    fn lines(&self) -> impl Iterator<Item = &[Located<'_>]> {
        self.0.chunk_by(|a, b| (a.file, a.line) == (b.file, b.line))
    }

    /// Whether anything in the source could depend on the width.
    pub fn uses_lanes(&self) -> bool {
        let parts = ["warpSize", "WAVEFRONT", "__shfl", "ballot", "lane", "permute", "_dpp"];
        self.0.iter().any(|token| parts.iter().any(|part| token.name().contains(part)))
    }

    /// The changes that might each mend the source at `lanes`, the likeliest first: macros, the
    /// constants of other lines, and then a width of 32 for the shuffles that have none.
    pub fn lane_edits(&self, build: &Build, lanes: u32) -> Vec<LaneEdit> {
        let macros = build.defines.iter().filter_map(|(name, value)| {
            let (name, value) = (name.clone(), refitted(&COUNTS, value, lanes)?);
            Some(LaneEdit { place: None, rewrites: vec![Rewrite::Macro { name, value }] })
        });
        let mut lines = Vec::from_iter(self.lines());
        lines.sort_by_key(|line| !matches!(line[0].name(), "define" | "constexpr"));
        let widths = lines.iter().filter(|_| lanes == 64).map(|line| (line, widths_of_32(line)));
        let edits = lines.iter().map(|line| (line, constants(line, lanes))).chain(widths);
        let edits = edits.filter(|(_, rewrites)| !rewrites.is_empty());
        let edits =
            edits.map(|(line, rewrites)| LaneEdit { place: Some(line[0].place()), rewrites });
        macros.chain(edits).collect()
    }

    /// The first shuffle whose constants are for the other width, or else the ballot, where that
    /// is the only thing that crosses lanes.
    pub fn lane_misfit(&self, lanes: u32) -> Option<Place> {
        let shuffle = self.lines().find(|line| Shuffle::all(line).any(|call| call.misfits(lanes)));
        let is_ballot = |token: &Located| token.name().starts_with("__ballot");
        let crosses = |token: &Located| is_ballot(token) || token.name().starts_with("__shfl");
        let crossing = Vec::from_iter(self.lines().filter(|line| line.iter().any(crosses)));
        let ballot =
            crossing.first().filter(|line| crossing.len() == 1 && line.iter().any(is_ballot));
        shuffle.or(ballot.copied()).map(|line| line[0].place())
    }
}

fn constants(line: &[Located], lanes: u32) -> Vec<Rewrite> {
    let is_loop = line.iter().any(|token| token.name() == "for");
    let rewrites = line.windows(2).filter_map(|pair| {
        let [before, number] = pair else { return None };
        let pairs: &[_] = match before.name() {
            _ if number.token.kind != TokenKind::Number => return None,
            // The length of an array is no count of lanes, or does no harm as one.
            "[" => return None,
            "=" if is_loop => &[FIRST_STEPS],
            ">" | "<<" => &[SHIFTS, COUNTS[0]],
            _ => &COUNTS,
        };
        let text = refitted(pairs, number.name(), lanes)?;
        Some(Rewrite::Text { file: number.file.into(), bytes: number.token.bytes.clone(), text })
    });
    rewrites.collect()
}

fn widths_of_32(line: &[Located]) -> Vec<Rewrite> {
    let open = Shuffle::all(line).filter(|call| call.lane_arguments.len() == 1);
    let rewrites = open.map(|Shuffle { end, .. }| {
        let bytes = end.token.bytes.start..end.token.bytes.start;
        Rewrite::Text { file: end.file.into(), bytes, text: ", 32".into() }
    });
    rewrites.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use warpdiff_hal::SourceFile;

    fn sources(text: &str) -> Sources {
        Sources {
            files: vec![SourceFile { path: "/k.cu".into(), text: text.into() }],
            include: vec![],
        }
    }

    /// The source after each of its edits.
    fn edited(text: &str, lanes: u32) -> Vec<String> {
        let (plain, build) = (sources(text), Build::default());
        let edits = PortScan::of(&plain, &build).lane_edits(&build, lanes).into_iter();
        let texts = edits.map(|edit| {
            let mut sources = plain.clone();
            Rewrite::apply_all(&edit.rewrites, &mut build.clone(), &mut sources);
            sources.files.remove(0).text
        });
        texts.collect()
    }

    #[test]
    fn each_constant_for_the_other_width_is_refitted() {
        assert_eq!(
            edited("a = t % 64u + (t >> 6) + (t & 0x3f), b[64];", 32),
            ["a = t % 32u + (t >> 5) + (t & 31), b[64];"]
        );
        assert_eq!(
            edited("for (o = 16; o; o /= 2) s += __shfl_xor(f(s, 1), o);", 64),
            [
                "for (o = 32; o; o /= 2) s += __shfl_xor(f(s, 1), o);",
                "for (o = 16; o; o /= 2) s += __shfl_xor(f(s, 1), o, 32);"
            ]
        );
        assert_eq!(edited("#ifdef __CUDA_ARCH__\n#define W 64\n#endif\n64.f; \"64\"", 32), [""; 0]);
    }

    #[test]
    fn a_misfit_is_a_shuffle_beyond_the_wave_or_a_lone_ballot() {
        let line = |text: &str, lanes| {
            PortScan::of(&sources(text), &Build::default()).lane_misfit(lanes).map(|at| at.line)
        };
        let shuffles = "__shfl_xor(v, 16, 32);\n__shfl_xor(v, 32);\n__shfl_xor_sync(m, v, 16);";
        assert_eq!([32, 64].map(|lanes| line(shuffles, lanes)), [Some(2), Some(3)]);
        assert_eq!(line("f();\n__ballot(p);", 32), Some(2));
        assert_eq!(line("__shfl(v, 0);\n__ballot(p);", 32), None);
    }

    #[test]
    fn any_order_of_tokens_is_scanned_and_edited() {
        let words =
            ["__shfl", "__shfl_sync", "(", ")", "]", ",", "64", "16", "for", "=", "\n", "é"];
        let mut state = 1u64;
        for _ in 0..2000 {
            let text = Vec::from_iter((0..12).map(|_| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
                words[(state >> 33) as usize % words.len()]
            }));
            let text = text.join(" ");
            for edited in [32, 64].into_iter().flat_map(|lanes| edited(&text, lanes)) {
                assert!(edited != text && edited.lines().count() == text.lines().count(), "{text}");
            }
        }
    }
}
