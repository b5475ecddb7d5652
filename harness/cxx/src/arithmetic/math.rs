//! Putting one shared math library in the place of each vendor's.
//!
//! The calls are renamed in the user's files. A macro would be simpler, but it would also rename
//! them in the compilers' own headers.

use super::FloatOverrides;
use crate::lexer::{self, LineCounter, Token};
use crate::sources::line_directive;
use std::collections::BTreeSet;
use std::fmt::Write;
use warpdiff_hal::{Build, SourceFile, Sources};

const HEADER: &str = "warpdiff-shared-math.h";
const FUNCTIONS: &str = include_str!("../../include/shared-math/functions.h");
const WRAPPERS: &str = include_str!("../../include/shared-math/wrappers.h");

/// The library's functions of one double. Each also serves `NAMEf` and `__NAMEf`.
const UNARY: &str = "exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin acos \
    atan sinh cosh tanh asinh acosh atanh erf erfc normcdf cbrt rcbrt rsqrt lgamma tgamma";
const BINARY: &str = "pow atan2 hypot rhypot";
const PAIRS: &str = "sincos sincospi";
/// Those that also serve `hNAME` and `h2NAME`.
const HALF: &str = "exp exp2 exp10 log log2 log10 sin cos tanh rsqrt root rcp";
/// Those that fast math replaces with an intrinsic.
const FAST: &str = "sin cos tan sincos log log2 log10 exp exp2 exp10 pow tanh";

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// The macro of `wrappers.h` that declares a vendor's name, and the function behind it.
fn wrapper(name: &str) -> Option<(String, &str)> {
    let shape = |function: &str| {
        let shapes = [(UNARY, "UNARY"), (BINARY, "BINARY"), (PAIRS, "PAIR")];
        shapes.into_iter().find(|(list, _)| has(list, function)).map(|(_, shape)| shape)
    };
    let (shape, function) = match name {
        "__fdividef" | "fdividef" => ("BINARY", "quotient"),
        "__fsqrt_rn" => ("UNARY", "root"),
        "__frsqrt_rn" => ("UNARY", "rsqrt"),
        "hsqrt" => return Some(("HALF".into(), "root")),
        "h2sqrt" => return Some(("HALF2".into(), "root")),
        _ => {
            if let Some(shape) = shape(name) {
                return Some((shape.into(), name));
            }
            for (prefix, shape) in [("h2", "HALF2"), ("h", "HALF")] {
                if let Some(function) =
                    name.strip_prefix(prefix).filter(|function| has(HALF, function))
                {
                    return Some((shape.into(), function));
                }
            }
            let function = name.strip_prefix("__").unwrap_or(name).strip_suffix('f')?;
            (shape(function)?, function)
        }
    };
    Some((format!("{shape}_FLOAT"), function))
}

pub(super) fn has_fast_form(name: &str) -> bool {
    !name.starts_with(['_', 'h']) && wrapper(name).is_some_and(|(_, function)| has(FAST, function))
}

/// The names in a build that the shared library has. Only an experiment can tell which matter.
pub fn math_functions(build: &Build, sources: &Sources) -> BTreeSet<String> {
    let texts = sources.files.iter().map(|file| &file.text).chain(build.defines.values());
    let words = texts.flat_map(|text| lexer::flat(text)).filter(Token::is_word);
    words.filter(|word| wrapper(&word.text).is_some()).map(|word| word.text.into_owned()).collect()
}

/// Makes the sources call the shared library for these functions.
pub(super) fn share(overrides: &FloatOverrides, build: &mut Build, sources: &mut Sources) {
    let FloatOverrides { math: names, math_lines: lines, nudge, .. } = overrides;
    for SourceFile { path, text } in &mut sources.files {
        let is_chosen = |line| lines.iter().any(|at| at.file == *path && at.line == line);
        *text = renamed(text, names, |line| lines.is_empty() || is_chosen(line));
    }
    for text in build.defines.values_mut() {
        *text = renamed(text, names, |_| lines.is_empty());
    }
    let mut text = format!("#define WARPDIFF_NUDGE {nudge}\n{FUNCTIONS}{WRAPPERS}");
    for (name, (shape, function)) in names.iter().filter_map(|name| Some((name, wrapper(name)?))) {
        _ = writeln!(text, "WARPDIFF_SHARED_{shape}(warpdiff_shared_{name}, {function})");
        _ = writeln!(text, "namespace std {{ using ::warpdiff_shared_{name}; }}");
    }
    let main = &mut sources.files[0];
    main.text.insert_str(0, &format!("#include \"{HEADER}\"\n{}", line_directive(1, &main.path)));
    let path = main.path.with_file_name(HEADER);
    sources.files.push(SourceFile { path, text });
}

fn renamed(text: &str, names: &BTreeSet<String>, is_chosen: impl Fn(u32) -> bool) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    let words = lexer::flat(text).filter(|token| token.is_word() && names.contains(&*token.text));
    let mut lines = LineCounter::new(text);
    for word in words.filter(|word| is_chosen(lines.line(word.bytes.start))) {
        result.extend([&text[copied..word.bytes.start], "warpdiff_shared_"]);
        copied = word.bytes.start;
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_of_code_are_renamed() {
        let names = BTreeSet::from(["exp".to_owned()]);
        let text = "#include <exp.h>\nstd::exp(expf(x)); // exp\nputs(\"exp\"); '\"'; exp(1); \"\"";
        let want = text.replace("exp(", "warpdiff_shared_exp(");
        assert_eq!(renamed(text, &names, |_| true), want);
    }

    #[test]
    fn each_spelling_finds_its_function() {
        for (name, shape, function) in [
            ("erf", "UNARY", "erf"),
            ("erff", "UNARY_FLOAT", "erf"),
            ("__powf", "BINARY_FLOAT", "pow"),
            ("hypot", "BINARY", "hypot"),
            ("h2exp2", "HALF2", "exp2"),
            ("sincosf", "PAIR_FLOAT", "sincos"),
        ] {
            assert_eq!(wrapper(name), Some((shape.to_owned(), function)));
        }
        // These are correctly rounded on both sides.
        assert_eq!(["sqrtf", "fmaf", "fmodf"].map(wrapper), [None, None, None]);
    }
}
