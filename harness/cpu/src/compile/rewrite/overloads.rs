//! Functions that are the host's alone.
//!
//! HIP lets a `__host__` function overload a `__device__` one, even with the same parameters, and a
//! kernel never calls it. Plain C++ would refuse the pair, or might choose the host's. So the host's
//! is removed where that can break nothing, and otherwise marked, to be reported if a kernel
//! reaches it. NVIDIA's compilers allow no such overloads.

use super::foreign::{self, Foreign};
use super::operands;
use super::outline::{Declaration, Signature};
use super::tokens::{Space, Tokens};
use std::collections::{HashMap, HashSet};

/// The names that HIP overloads for the device.
const OVERLOADED: &str = "abs ceil cos exp exp2 fabs floor fma fmax fmin isinf isnan log log2 max min \
    pow round rsqrt sin sqrt tanh trunc";

/// A function's declaration.
struct Overload<'a> {
    declaration: &'a Declaration,
    signature: &'a Signature,
    /// `None` where it has no specifier, which means the host.
    space: Option<Space>,
}

pub(super) fn rewrite(tokens: &mut Tokens, outline: &[Declaration], found: &mut Vec<Foreign>) {
    let functions: Vec<_> = outline.iter().filter_map(|one| Overload::of(tokens, one)).collect();
    let (device, host): (Vec<_>, Vec<_>) =
        functions.iter().partition(|function| function.space == Some(Space::Device));
    let free = device.iter().filter(|function| !function.declaration.is_member);
    let mut contested: HashSet<_> = free.map(|function| function.signature.word(tokens)).collect();
    contested.extend(OVERLOADED.split(' '));
    contested.remove("operator");
    let mut rivals = HashMap::<_, Vec<_>>::new();
    for function in device {
        rivals.entry(function.key(tokens)).or_default().push(function);
    }
    let defined = host.iter().filter(|function| function.signature.body.is_some());
    let defined: HashSet<_> = defined.map(|function| function.signature.word(tokens)).collect();
    for function in host {
        let rivals = rivals.get(&function.key(tokens)).map_or(&[][..], Vec::as_slice);
        let Overload { declaration, signature, space } = *function;
        // A function of another namespace may be a rival too. A specialisation is its template's.
        let is_contested = !declaration.is_member
            && contested.contains(signature.word(tokens))
            && tokens.text(declaration.range.start + 2) != ">"
            && signature.name.len() == 1;
        if rivals.is_empty() && space.is_none() && !is_contested {
            continue;
        }
        let has = |words: &[&str]| {
            let mut parts = tokens.outermost(declaration.head..declaration.range.end);
            parts.any(|at| words.contains(&tokens.text(at)))
        };
        // Without a specifier, these serve both sides unless the device has its own.
        let is_constant = has(&["constexpr", "consteval"]);
        let is_implicit = space.is_none() && has(&["="]);
        let mut twins = rivals.iter().filter(|rival| rival.shape(tokens) == function.shape(tokens));
        // The definition of a `__device__` function need not repeat its specifier.
        let may_define = |twin: &&&Overload| {
            space.is_none() && signature.body.is_some() && twin.signature.body.is_none()
        };
        let is_undefined = signature.body.is_none() && !defined.contains(signature.word(tokens));
        if twins.clone().any(|twin| !may_define(&twin))
            || !rivals.is_empty() && is_undefined && !is_implicit
        {
            tokens.remove(declaration.range.clone());
        } else if twins.next().is_none() || space.is_some() {
            let name = format!("the host's `{}`", tokens.join(signature.name.clone()).trim());
            if let Some(body) = signature.body.filter(|_| !is_constant) {
                tokens.close(body, &format!(" {}();", foreign::mark(found.len())));
            } else if rivals.is_empty() {
                continue;
            }
            // Twins whose types are spelled differently stop the compiler, at either of them.
            let others = rivals.iter().map(|rival| rival.signature.name.start);
            for at in [signature.name.start].into_iter().chain(others) {
                found.push(Foreign { name: name.clone(), place: tokens.place(at) });
            }
        }
    }
}

/// The same for the host's pass, in which it is the device's function that must not be chosen.
pub(super) fn for_the_host(tokens: &mut Tokens, outline: &[Declaration], found: &mut Vec<Foreign>) {
    let functions = outline.iter().filter_map(|one| Overload::of(tokens, one));
    let (device, host): (Vec<_>, Vec<_>) = functions.partition(|function| {
        let head = function.declaration.range.start..function.signature.name.start + 1;
        function.space == Some(Space::Device) && !tokens.specifies(head, Space::Host)
    });
    let mut rivals = HashMap::<_, Vec<_>>::new();
    for function in &host {
        rivals.entry(function.key(tokens)).or_default().push(function);
    }
    for function in &device {
        let Overload { declaration, signature, .. } = *function;
        let Some(rivals) = rivals.get(&function.key(tokens)) else { continue };
        if tokens.is_kernel(declaration.range.start..signature.name.start + 1) {
            continue;
        }
        if rivals.iter().any(|rival| rival.shape(tokens) == function.shape(tokens)) {
            // Unless the rival is this one's own definition, which need not repeat the specifier.
            if signature.body.is_some() {
                tokens.remove(declaration.range.clone());
            }
        } else if let Some(body) = signature.body {
            if tokens.any(declaration.head..body, &["constexpr", "consteval"]) {
                continue;
            }
            tokens.close(body, &format!(" {}();", foreign::mark(found.len())));
            let name = tokens.join(signature.name.clone());
            let name = format!("the host's call of the device's `{}`", name.trim());
            found.push(Foreign { name, place: tokens.place(signature.name.start) });
        }
    }
}

impl<'a> Overload<'a> {
    fn of(tokens: &Tokens, declaration: &'a Declaration) -> Option<Self> {
        let signature = declaration.function.as_ref()?;
        let space = tokens.space(declaration.range.start..signature.name.start + 1);
        Some(Self { declaration, signature, space })
    }

    /// Equal for the functions that overload each other.
    fn key(&self, tokens: &Tokens) -> (&'a str, String) {
        (&self.declaration.scope, self.signature.name.clone().map(|at| tokens.text(at)).collect())
    }

    /// What tells overloads apart, as it is spelled: the template's head, the parameters without
    /// their names and defaults, and a member's qualifiers.
    fn shape<'t>(&self, tokens: &Tokens<'t>) -> Vec<&'t str> {
        let open = self.signature.name.end;
        let mut shape = Vec::from_iter(self.declaration.range.start..self.declaration.head);
        for parameter in operands::list(tokens, open) {
            let end = tokens.find(parameter.start, &["="]).min(parameter.end);
            let last = end.saturating_sub(1);
            let follows_type = (parameter.start..last)
                .any(|at| !matches!(tokens.text(at), "const" | "volatile" | "struct" | "typename"));
            let is_name = follows_type
                && tokens.is_word(last)
                && tokens.previous(last) != "::"
                && !tokens.is_fundamental(last);
            shape.extend(parameter.start..if is_name { last } else { end });
            shape.push(open);
        }
        let qualifies = |&at: &usize| matches!(tokens.text(at), "const" | "volatile" | "&" | "&&");
        shape.extend((tokens.skip(open)..).take_while(qualifies));
        let words = shape.into_iter().map(|at| tokens.text(at));
        words.map(|word| if word == "class" { "typename" } else { word }).collect()
    }
}
