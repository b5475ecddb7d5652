//! Setting host code aside, so that the run-time compilers and the cpu backends take a project's
//! files as they are.
//!
//! No compiler reads the whole file first, so what each declaration is remains a guess. The edits
//! are chosen so that a wrong one is an error of the compiler's or the linker's, and never another
//! program:
//!
//! - A declaration goes only if no code that stays could find it: [`words`] has none of its names.
//!   Operators, constructors and whatever else needs no name always stay.
//! - Host code that could be found keeps its declaration, and loses its body ([`fate`]). A type
//!   that only the host has is replaced there by one that no call can get past ([`heads`]).
//! - An `#if` fails if a header that was left out could change it ([`conditions`]).
//!
//! The files are cut into declarations ([`split`]), tree-sitter reads each ([`read`]), [`reach`]
//! follows the names, and [`edit`] rewrites the text. More stays than the kernels need. Where the
//! compiler refuses some of that, it loses its body too, and the compiler is asked again
//! ([`search`]).
//!
//! A build of host code sets aside by the same rules, but keeps what its function needs ([`call`]).

mod call;
mod conditions;
pub(crate) mod directives;
mod edit;
mod explain;
mod fate;
mod halves;
pub(crate) mod headers;
mod heads;
mod includes;
mod launchers;
mod launches;
pub(crate) mod macros;
mod outline;
mod parse;
mod reach;
pub(crate) mod read;
mod search;
mod signature;
pub(crate) mod split;
pub(crate) mod tokens;
mod words;

pub use call::{for_call, needed_by};
pub(crate) use edit::STAND_INS;
pub use launchers::Launcher;
pub use launches::{Launch, Words};
pub(crate) use signature::scalar_size;
pub use signature::{Heading, Kernels, Signature, Type, Variable};

use explain::list;
use fate::{Refusals, Stage};
use heads::HostTypes;
use includes::{Includes, Keep};
use indexmap::IndexSet;
use outline::Outline;
use reach::{Reach, Request};
use search::{Failure, Job, attempt, is_refusal};
use std::cell::Cell;
use warpdiff_hal::{Build, Fault, Kind, Module, Sources, Toolchain, Unit};

/// Compiles the unit, with its host code set aside if the toolchain needs that.
pub fn compile(toolchain: &dyn Toolchain, unit: &Unit) -> Result<Module, Fault> {
    let build = &|unit: &Unit| toolchain.compile(unit);
    let whole = || attempt(build, unit, "whole", unit.sources);
    // These take host code themselves, and should see what they see in production.
    let takes_host_code =
        matches!(unit.build.compiler.as_deref(), Some("nvcc" | "hipcc" | "clang"));
    // The other compilers let a kernel call a function without `__device__`. Only in a program
    // for nvcc or hipcc is such a function sure to be the host's.
    let is_program = is_program(unit.sources);
    let as_it_is = (takes_host_code || !is_program).then(whole);
    let asks_for_headers = unit.sources.files.iter().any(|it| it.text.contains("__has_include"));
    let as_it_is = match as_it_is {
        Some(Ok(module)) if !asks_for_headers => return Ok(module),
        Some(Err(fault)) if !is_refusal(&fault) => return Err(fault),
        other => other,
    };

    let (defined, undefined) = macros_of(unit.build);
    let outline = Outline::of(unit.sources, &defined);
    let (host_types, refusals) = (HostTypes::of(&outline, |_| false), Refusals::default());
    let request = Request {
        kernels: &unit.build.kernels,
        symbols: &unit.build.symbols,
        undefined: &undefined,
        entry: None,
        is_program: is_program || takes_host_code,
        host_types: &host_types,
        refusals: &refusals,
        until: Stage::Spare,
    };
    let job = Job { build, unit, outline: &outline, request, attempts: Cell::new(0) };
    let mut module = match as_it_is {
        Some(Ok(module)) => module,
        Some(Err(refusal)) => job.without_unused(refusal, takes_host_code)?,
        None => match job.device_code(true) {
            Err(Failure::Refused(fault)) if fault.kind == Kind::Compile => {
                whole().map_err(|_| fault)?
            }
            result => result.map_err(Failure::into_fault)?,
        },
    };
    if asks_for_headers {
        let reach = Reach::of(&outline, request);
        let questions = conditions::questions(&reach);
        let headers: IndexSet<_> =
            questions.iter().flat_map(|it| includes::unanswered(&reach, it)).collect();
        module.warnings.extend((!headers.is_empty()).then(|| {
            format!(
                "the kernel depends on whether there is {}, which no `include` folder has",
                list(&headers)
            )
        }));
    }
    Ok(module)
}

/// A program as [`compile`] first hands it to the compiler, in a build that defines no macros.
pub fn first_attempt(sources: &Sources, kernels: &[String]) -> Sources {
    let outline = Outline::of(sources, &[]);
    let request = Request {
        kernels,
        symbols: &[],
        undefined: &[],
        entry: None,
        is_program: true,
        host_types: &HostTypes::of(&outline, |_| false),
        refusals: &Refusals::default(),
        until: Stage::Spare,
    };
    let reach = Reach::of(&outline, request);
    edit::strip(&reach, &Includes::of(&reach, &Keep::default()))
}

/// Whether the sources launch a kernel, or have a `main`.
fn is_program(sources: &Sources) -> bool {
    sources.files.iter().any(|file| {
        let all = tokens::scan(&file.text);
        let is_main = |words: &[tokens::Token]| words[0].text == "int" && words[1].text == "main";
        tokens::mentions(&all, read::LAUNCHES) || all.windows(2).any(is_main)
    })
}

/// The macros that the build defines, each as it would follow `#define`, and those it undefines.
pub(crate) fn macros_of(build: &Build) -> (Vec<String>, Vec<String>) {
    let given = |option: &'static str| {
        let flags = build.flags.iter().enumerate();
        flags.filter_map(move |(at, flag)| match flag.strip_prefix(option)? {
            "" => build.flags.get(at + 1).map(String::as_str),
            joined => Some(joined),
        })
    };
    let listed = build.defines.iter().map(|(name, value)| format!("{name} {value}"));
    let defined = listed.chain(given("-D").map(|flag| flag.replacen('=', " ", 1)));
    (defined.collect(), given("-U").map(str::to_owned).collect())
}
