//! Setting aside what a call of a host function does not need, for a file that can't be built
//! whole: it includes PyTorch's or cuBLAS's headers, say, and this machine lacks them.
//!
//! All that the call could reach by name stays as it is. Names are followed without their scopes,
//! so some of that is not needed either. If the compiler refuses it, it loses its body or keeps
//! only its name, and a real use of it is then an error of the compiler's or the linker's.

use super::explain::{self, list};
use super::fate::{Fate, Judge, Refusals, Stage, deduces_result};
use super::headers::{self, Header};
use super::heads::HostTypes;
use super::includes::{Includes, Keep};
use super::outline::Outline;
use super::parse::Sort;
use super::reach::{Reach, Request};
use super::read::{Part, Role};
use super::search::{Compile, MOST_ATTEMPTS, attempt, is_refusal};
use super::tokens::{self, Token, mentions, text};
use super::{edit, macros_of};
use indexmap::{IndexMap, IndexSet};
use warpdiff_hal::{Fault, Module, Unit};

/// How many of the functions that were set aside a warning names.
const MOST_NAMED: usize = 6;

/// What `build` makes of the source, whole if it can, and otherwise of what `entry` needs.
///
/// `entry` is the C++ that `build` appends. `build` must refuse a symbol that nothing defines.
pub fn for_call(
    unit: &Unit,
    entry: &str,
    build: &dyn Fn(&Unit) -> Result<Module, Fault>,
) -> Result<Module, Fault> {
    match attempt(build, unit, "whole", unit.sources) {
        Err(refusal) if is_refusal(&refusal) => needed_by(unit, entry, refusal, build),
        result => result,
    }
}

/// The second half of [`for_call`], for a source that `build` has refused whole.
pub fn needed_by(
    unit: &Unit,
    entry: &str,
    refusal: Fault,
    build: Compile,
) -> Result<Module, Fault> {
    let (defined, undefined) = macros_of(unit.build);
    let outline = Outline::of(unit.sources, &defined);
    let mut host_types = HostTypes::default();
    host_types.has_torch_numbers = true;
    let (mut refusals, mut first) = (Refusals::default(), None);
    for count in 0..MOST_ATTEMPTS {
        let request = Request {
            kernels: &[],
            symbols: &[],
            undefined: &undefined,
            entry: Some(entry),
            is_program: true,
            host_types: &host_types,
            refusals: &refusals,
            until: Stage::Spare,
        };
        let reach = Reach::of(&outline, request);
        let includes = Includes::of(&reach, &Keep::default());
        let sources = edit::strip(&reach, &includes);
        let fault = match attempt(build, unit, &format!("needed-{count}"), &sources) {
            Ok(mut module) => {
                module.warnings.push(what_went(&reach, &refusal));
                module.warnings.extend(unknown_headers(&includes, &module));
                module.warnings.extend(includes.supplied_numbers());
                return Ok(module);
            }
            Err(fault) if is_refusal(&fault) => fault,
            Err(fault) => return Err(fault),
        };
        if let Some(guard) = explain::failed_guards(&fault, &includes).first() {
            return Err(explain::undecided(guard, &reach));
        }
        let refused = refused(&fault, &outline);
        let is_hopeless = refused.keys().any(|&id| is_called_by(entry, id, &outline));
        // Later errors are about what was taken away, and the first are those to mend.
        first.get_or_insert_with(|| annotate(fault, &refusal, &reach, &includes));
        if is_hopeless || !explain::count(&mut refusals, &refused) {
            break;
        }
    }
    Err(first.unwrap_or(refusal))
}

/// The innermost declarations that have an error, which is surely their own.
fn refused(fault: &Fault, outline: &Outline) -> IndexMap<usize, bool> {
    let lines = fault.errors().filter_map(|error| outline.line(error.place.as_ref()?));
    let on_line = |(file, line): (usize, std::ops::Range<usize>)| {
        outline.overlapping(file, &line).map(move |id| {
            let has_line = |&member: &usize| {
                let bytes = &outline.declarations[member].bytes;
                bytes.start < line.end && line.start < bytes.end
            };
            outline.declarations[id].members.clone().find(has_line).unwrap_or(id)
        })
    };
    lines.flat_map(on_line).map(|id| (id, true)).collect()
}

/// Whether a declaration is the only definition of a function that the entry names.
fn is_called_by(entry: &str, id: usize, outline: &Outline) -> bool {
    outline.declarations[id].parts.iter().any(|part| {
        let others = outline.declaring(part.name()).filter(|&(other, _)| other != id);
        part.role == Role::Host
            && mentions(&tokens::scan(entry), &[part.name()])
            && !others.into_iter().any(|(_, other)| mentions(&other.head, &["{"]))
    })
}

fn missing_header(refusal: &Fault) -> Option<&String> {
    refusal.errors().find_map(|error| error.missing_header.as_ref())
}

fn annotate(fault: Fault, refusal: &Fault, reach: &Reach, includes: &Includes) -> Fault {
    let Some(first) = missing_header(refusal) else { return fault };
    let is_torchs = |word: &str| match word.split_once("::") {
        Some((scope, name)) => {
            ["at", "c10", "torch"].contains(&scope) && !headers::is_supplied_number(name)
        }
        None => word.starts_with("TORCH_"),
    };
    if reach.words.iter().any(is_torchs) {
        let help = "a function that uses more of PyTorch than Half and BFloat16 needs its headers \
                    in `include`; without them, a [[launch]] can test its kernel";
        return fault.help(help);
    }
    let headers = list(IndexSet::<_>::from_iter(includes.absent.iter().chain([first])));
    let fault = fault.note(format!("of {headers}, any that the compiler lacks were left out"));
    fault.help("if the function needs one, add its folder to `include`")
}

/// The warning that says why the file was not built whole, and what the build lacks.
fn what_went(reach: &Reach, refusal: &Fault) -> String {
    let why = match (missing_header(refusal), refusal.places.first()) {
        (Some(header), _) => format!("the compiler has no `{header}`"),
        (None, Some(place)) => format!("{}:{} does not compile", place.file.display(), place.line),
        (None, None) => "the whole file does not build".to_owned(),
    };
    let gone =
        reach.outline.outer().iter().enumerate().filter(|&(id, _)| reach.fate(id) < Fate::Whole);
    let defined = gone.flat_map(|(_, declaration)| &declaration.parts).filter(|part| {
        part.role == Role::Variable || (part.is_function() && mentions(&part.head, &["{"]))
    });
    // A variable's initialiser would have run, so the variables come first.
    let (variables, functions): (Vec<_>, Vec<_>) = defined.partition(|part| !part.is_function());
    let names = variables.into_iter().chain(functions).filter_map(|part| part.names.last());
    let names = IndexSet::<_>::from_iter(names);
    let shown = list(names.iter().copied().take(MOST_NAMED));
    match names.len().saturating_sub(MOST_NAMED) {
        _ if names.is_empty() => format!("{why}, so the build went without it"),
        0 => format!("{why}, so what this test does not use was set aside: {shown}"),
        more => {
            format!("{why}, so what this test does not use was set aside: {shown} and {more} more")
        }
    }
}

/// The warning for headers that may be the project's own, and that the compiler did not read.
fn unknown_headers(includes: &Includes, module: &Module) -> Option<String> {
    let is_read = |name: &str| module.reads.files.iter().flatten().any(|file| file.ends_with(name));
    let is_unknown = |name: &&String| Header::of(name, false) == Header::Unknown && !is_read(name);
    let absent = list(includes.absent.iter().filter(is_unknown));
    (!absent.is_empty())
        .then(|| format!("compiled without {absent}, which no `include` folder has"))
}

impl<'a> Judge<'_, '_, 'a> {
    /// The fate of a declaration in a build that has host code.
    pub fn with_host_code(&self, part: &Part<'a>) -> Fate {
        let is_variable = part.sort == Some(Sort::Variable)
            || (part.role == Role::Host && self.is_variable_in_disguise(part));
        match part.role {
            Role::Directive if text(&part.head, 2) == "std" => Fate::Whole,
            Role::Unknown
            | Role::Instantiation
            | Role::AbsentMacro
            | Role::Assertion
            | Role::Directive => self.of(part),
            _ if part.is_specialisation
                && self.names.needs_framework(&part.head)
                && self.names.is_for_absent_class(part) =>
            {
                Fate::Gone
            }
            _ if part.is_function() && !is_variable => self.any_function(part),
            _ if self.is_member() => Fate::Whole,
            _ if !self.is_findable(part) => match self.runs_at_start(is_variable) {
                true => Fate::Whole,
                false => Fate::Gone,
            },
            _ if self.refusals() == 0 => Fate::Whole,
            _ if part.is_specialisation => Fate::Declared,
            _ if part.is_qualified || part.names.is_empty() => Fate::Whole,
            _ => Fate::Reserved,
        }
    }

    /// Whether a declaration that nothing names has a variable whose initialiser may have effects.
    fn runs_at_start(&self, is_variable: bool) -> bool {
        let outline = self.reach.outline;
        let all = outline.files[self.declaration.file].within(&self.declaration.bytes);
        // `struct { … } start;` and `struct { inline static int start = …; };` have one too.
        let has_own = mentions(all, &["{"])
            && !mentions(&all[..1], &["typedef", "using", "enum"])
            && text(all, all.len().wrapping_sub(2)) != "}";
        let is_inline_variable = |statement: &[Token]| {
            let Some(at) = statement.iter().rposition(|it| it.text == "inline") else {
                return false;
            };
            let next = statement[at..].iter().find(|it| matches!(&*it.text, "=" | "(" | "{"));
            next.is_none_or(|it| it.text != "(")
        };
        let is_class = |token: &Token| outline.is_class(&token.text);
        let has_effects = |run: &&[Token]| {
            mentions(run, &["(", "++", "--", "+=", "new"])
                || run.iter().any(is_class)
                || run.iter().filter(|it| it.text == "=").count() > 1
        };
        (is_variable || has_own || all.split(|it| it.text == ";").any(is_inline_variable))
            && self.refusals() == 0
            && !self.names.needs_framework(all)
            && outline.macros.closure(all).iter().any(has_effects)
    }

    fn any_function(&self, part: &Part<'a>) -> Fate {
        let runs_at_start = mentions(&part.head, &["constructor", "__constructor__"]);
        if !self.is_member() && !self.is_findable(part) && !runs_at_start {
            return if self.is_spare(part) { Fate::Declared } else { Fate::Gone };
        }
        // Without a body, these would only make the compiler choose another template.
        let needs_body = runs_at_start
            || deduces_result(&part.head)
            || self.reach.outline.macros.may_spell(&part.head, &["constexpr", "consteval", "weak"]);
        if needs_body || (self.refusals() == 0 && !self.names.needs_framework(&part.head)) {
            Fate::Whole
        } else if part.is_qualified && !part.is_specialisation && !self.is_member() {
            // Its class or namespace has declared it.
            Fate::Gone
        } else {
            Fate::Declared
        }
    }
}
