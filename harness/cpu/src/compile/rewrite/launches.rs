//! The first rewriting of a source whose host code is under test: `<<<>>>`, kernels and variables.
//!
//! As in the vendors' compilers, the source is built twice. In both passes a launch is a call. In
//! the host's a kernel's body hands its arguments to the runtime, and in the device's it is marked,
//! so that the build can find every instance of it.

use super::operands;
use super::outline::{self, Declaration, Signature};
use super::tokens::{Space, Tokens};
use crate::host_compiler::CompilerFamily;
use std::ops::Range;

/// Comes before the body that a kernel has in the host's pass.
pub(super) const STUB: &str = "\n# 1 \"<stub>\"\n";

/// Words after which a name or a parenthesis starts a new expression.
const STATEMENTS: &[&str] = &["do", "else", "return"];

/// Words of a parameter that are neither its type's name nor its own.
const QUALIFIERS: &[&str] = &[
    "__restrict",
    "__restrict__",
    "class",
    "const",
    "enum",
    "register",
    "struct",
    "typename",
    "union",
    "volatile",
];

/// The text for the host's pass or the device's. Every token keeps its line's number.
pub(in crate::compile) fn rewrite(text: &str, pass: Space, compiler: CompilerFamily) -> String {
    let mut tokens = Tokens::scan(text);
    for at in 0..tokens.len() {
        if tokens.text(at) == "<<<" {
            launch(&mut tokens, at);
        }
    }
    // Nothing in the device's library refers to its kernels, nor always to its variables.
    let kept = if pass == Space::Device { "used, retain" } else { "used" };
    let apart = if compiler == CompilerFamily::Gcc { "noipa" } else { "noinline" };
    for declaration in outline::of(&tokens) {
        let Declaration { range, head, function, .. } = &declaration;
        let start = past_attributes(&tokens, *head);
        match function {
            // An explicit instantiation has its template's attributes.
            _ if tokens.text(start + usize::from(tokens.text(start) == "extern")) == "template" => {
            }
            Some(signature) if tokens.is_kernel(range.start..signature.name.start + 1) => {
                tokens.open(start, &format!("__attribute__(({kept}, {apart})) "));
                kernel(&mut tokens, signature, pass);
            }
            None if is_device_variable(&tokens, &declaration) => {
                tokens.open(start, &format!("__attribute__(({kept})) "));
            }
            _ => {}
        }
    }
    tokens.render()
}

/// Where a GNU attribute may stand: after `extern "C"` and any `[[…]]`.
fn past_attributes(tokens: &Tokens, mut at: usize) -> usize {
    if tokens.text(at) == "extern" && tokens.text(at + 1).starts_with('"') {
        at += 2;
    }
    while tokens.text(at) == "[" {
        at = tokens.skip(at);
    }
    at
}

fn is_device_variable(tokens: &Tokens, declaration: &Declaration) -> bool {
    let Declaration { range, head, is_member, .. } = declaration;
    let name_end = tokens.find(*head, &["=", "{", "[", ";"]);
    let is_other = tokens.any(*head..name_end, &["__shared__", "constexpr", "typedef", "using"]);
    !is_member && !is_other && tokens.specifies(range.start..name_end, Space::Device)
}

/// `kernel<<<shape>>>(args)` becomes `(configure(shape) ? (void)0 : kernel(args))`. What is no whole
/// launch is left for the compiler to refuse.
fn launch(tokens: &mut Tokens, open: usize) {
    let is_end = |&at: &usize| (0..4).map(|next| tokens.text(at + next)).eq([">", ">", ">", "("]);
    let end = tokens.outermost(open..tokens.find(open, &[";"])).find(is_end);
    let Some((start, close)) = start_of_kernel(tokens, open).zip(end) else { return };
    let kernel = tokens.join(start..open);
    tokens.remove(start..open);
    tokens.replace(open, "(::warpdiff::configure(");
    tokens.remove(close..close + 3);
    tokens.replace(close, &format!(") ? (void)0 : {kernel}"));
    tokens.close(tokens.partner(close + 3), ")");
}

/// The first token of the name or expression that ends before `end`.
fn start_of_kernel(tokens: &Tokens, end: usize) -> Option<usize> {
    let is_name = |at: usize| tokens.is_word(at) && !STATEMENTS.contains(&tokens.text(at));
    let mut at = end;
    loop {
        let last = at.checked_sub(1)?;
        match tokens.text(last) {
            ">" => at = opening_angle(tokens, last)?,
            "]" => at = tokens.partner(last).min(last),
            ")" => {
                at = tokens.partner(last).min(last);
                if !is_name(at.wrapping_sub(1)) && tokens.previous(at) != ">" {
                    return Some(at);
                }
            }
            _ if is_name(last) => {
                at = last - usize::from(tokens.previous(last) == "template");
                if !matches!(tokens.previous(at), "::" | "." | "->") {
                    return Some(at);
                }
                at -= 1;
                let goes_on = is_name(at.wrapping_sub(1)) || tokens.previous(at) == ">";
                if tokens.text(at) == "::" && !goes_on {
                    return Some(at);
                }
            }
            _ => return None,
        }
    }
}

/// The `<` that matches this `>`.
fn opening_angle(tokens: &Tokens, close: usize) -> Option<usize> {
    let (mut at, mut depth) = (close, 1);
    while depth > 0 {
        at = at.checked_sub(1)?;
        match tokens.text(at) {
            ";" | "(" | "{" | "[" => return None,
            ">" => depth += 1,
            "<" if tokens.is_word(at.wrapping_sub(1)) => depth -= 1,
            _ => at = tokens.partner(at).min(at),
        }
    }
    Some(at)
}

fn kernel(tokens: &mut Tokens, signature: &Signature, pass: Space) {
    let Some(body) = signature.body else { return };
    let parameters = parameters(tokens, signature.name.end).into_iter().enumerate();
    let names = Vec::from_iter(parameters.map(|(index, range)| name(tokens, range, index)));
    let names = names.join(", ");
    if pass == Space::Device {
        let types = format!("decltype(::warpdiff::parameters({names}))");
        return tokens.close(body, &format!(" {types}::mark_kernel();"));
    }
    tokens.remove(body + 1..tokens.partner(body));
    // Under a line of no file, so that the runtime takes the launch's line for its caller's.
    let marker = tokens.line_marker(body);
    tokens.close(body, &format!("{STUB}::warpdiff::launch({names});\n{marker}\n"));
}

/// The parameters after this parenthesis, without their default values.
fn parameters(tokens: &Tokens, open: usize) -> Vec<Range<usize>> {
    let (mut found, mut start, close) = (Vec::new(), open + 1, tokens.partner(open));
    while start < close && (tokens.text(start), start + 1) != ("void", close) {
        let mut end = start;
        while end < close && !matches!(tokens.text(end), "," | "=") {
            let angle = tokens.closing_angle(end).filter(|_| tokens.text(end) == "<");
            end = tokens.skip(angle.unwrap_or(end));
        }
        found.push(start..end);
        start = if tokens.text(end) == "=" { operands::end(tokens, end + 1, &[]) } else { end } + 1;
    }
    found
}

/// A parameter as an argument. One that has no name is given one.
fn name(
    tokens: &mut Tokens,
    Range { start: mut at, mut end }: Range<usize>,
    index: usize,
) -> String {
    let (mut has_type, mut pack) = (false, "");
    while at < end {
        match tokens.text(at) {
            "[" if tokens.text(at + 1) != "[" => end = at,
            "__attribute__" | "alignas" => at = tokens.skip(at + 1),
            "decltype" => (has_type, at) = (true, tokens.skip(at + 1)),
            // `(*name)[4]`
            "(" => (at, end) = (at + 1, tokens.partner(at)),
            "<" => at = tokens.closing_angle(at).unwrap_or(at) + 1,
            "..." => (pack, at) = ("...", at + 1),
            word if tokens.is_word(at) && !QUALIFIERS.contains(&word) => {
                let is_type = tokens.is_fundamental(at)
                    || matches!(tokens.previous(at), "::" | "template")
                    || tokens.text(at + 1) == "::";
                if has_type && !is_type {
                    return format!("{word}{pack}");
                }
                (has_type, at) = (true, at + 1);
            }
            _ => at = tokens.skip(at),
        }
    }
    let name = format!("__parameter{index}");
    tokens.open(end, &format!(" {name}"));
    name + pack
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> String {
        let text = rewrite(text, Space::Host, CompilerFamily::Gcc);
        text.replace("__attribute__((used, noipa))", "")
            .replace("::warpdiff::", "")
            .replace(' ', "")
    }

    #[test]
    fn a_launch_takes_its_whole_kernel_and_no_more() {
        for (before, kernel) in [
            ("", "k"),
            ("if (n) ", "::ops::k<A<int>, (N > 2)>"),
            ("else ", "(table[n].k)"),
            ("if (n) ", "(*k)"),
            ("case 1: ", "self->kernels[0]"),
            ("return ", "Outer<T>::template k<4>"),
            ("; ", "choose<T>(n)"),
        ] {
            let launch = format!("void f() {{ {before}{kernel}<<<n >> 5, size<T<4>>>>>(x); }}");
            let want = format!(
                "void f() {{ {before}(configure(n >> 5, size<T<4>>) ? (void)0 : {kernel}(x)); }}"
            );
            assert_eq!(host(&launch), want.replace(' ', ""));
        }
    }

    #[test]
    fn each_parameter_is_passed_on_by_its_name() {
        for (parameters, names) in [
            ("void", ""),
            (
                "const float* __restrict__ x, unsigned int n = min(1, 2), long long",
                "x,n,__parameter2",
            ),
            ("Pair<int, float> p, const Tag, typename T::template U<2> u", "p,__parameter1,u"),
            ("float (*rows)[4], float all[], int[], decltype(0) z", "rows,all,__parameter2,z"),
            ("[[maybe_unused]] ::ops::Shape s, Args... args", "s,args..."),
        ] {
            let text = host(&format!("__global__ void k({parameters}) {{ work(); }}"));
            assert!(
                text.contains(&format!("\nlaunch({names});\n")) && !text.contains("work"),
                "{text}"
            );
        }
    }
}
