//! Asking the compiler until it takes the source, with less of it each time.

use super::explain::{self, list};
use super::fate::{Fate, Refusals};
use super::headers::{self, Header};
use super::heads::HostTypes;
use super::includes::{self, Includes, Keep};
use super::outline::Outline;
use super::reach::{Reach, Request};
use super::read::Role;
use super::{edit, parse, tokens};
use indexmap::IndexMap;
use std::cell::Cell;
use warpdiff_hal::{Fault, Kind, Module, Sources, Unit};

/// How often the compiler is asked in one search for what it takes.
pub(super) const MOST_ATTEMPTS: usize = 6;

/// Runs a compiler.
pub(super) type Compile<'c> = &'c dyn Fn(&Unit) -> Result<Module, Fault>;

pub(super) fn attempt(
    build: Compile,
    unit: &Unit,
    folder: &str,
    sources: &Sources,
) -> Result<Module, Fault> {
    let scratch = unit.scratch.join(folder);
    std::fs::create_dir_all(&scratch)
        .map_err(|error| crate::machine::fault("make a folder to compile in", error))?;
    build(&Unit { sources, scratch: &scratch, ..*unit })
}

pub(super) enum Failure {
    /// The compiler's own fault.
    Refused(Fault),
    /// An `#if` depends on a header that is not there.
    Undecided(Fault),
}

impl Failure {
    pub fn into_fault(self) -> Fault {
        let (Self::Refused(fault) | Self::Undecided(fault)) = self;
        fault
    }
}

pub(super) struct Job<'o, 'a> {
    pub build: Compile<'o>,
    pub unit: &'o Unit<'o>,
    pub outline: &'o Outline<'a>,
    pub request: Request<'o>,
    pub attempts: Cell<usize>,
}

impl Job<'_, '_> {
    /// Compiles a source that the compiler has refused as it is, if some of it can be set aside.
    pub fn without_unused(&self, refusal: Fault, takes_host_code: bool) -> Result<Module, Fault> {
        let (outline, reach) = (self.outline, Reach::of(self.outline, self.request));
        let editable = outline
            .declarations
            .iter()
            .enumerate()
            .filter(|(_, it)| !outline.whole.contains(&it.file));
        let (mut has_host_code, mut has_other_kernels) = (false, false);
        for (id, declaration) in editable {
            for part in &declaration.parts {
                let is_variable = part.role == Role::Variable && declaration.class.is_none();
                has_host_code |= part.role == Role::Host || is_variable;
                has_host_code |=
                    part.role == Role::AbsentMacro && tokens::mentions(&part.head, &["{"]);
                has_other_kernels |= part.role == Role::Kernel && reach.fate(id) != Fate::Whole;
            }
        }
        has_host_code |= outline
            .foreign_includes()
            .any(|(.., it)| !matches!(it, Header::Core | Header::Unknown));
        if !has_host_code && !has_other_kernels {
            return Err(refusal);
        }
        let mut module = self.device_code(has_host_code).map_err(Failure::into_fault)?;
        if takes_host_code || !has_host_code {
            let place =
                refusal.places.first().map(|it| format!(" ({}:{})", it.file.display(), it.line));
            module.warnings.push(format!(
                "the compiler refuses code that this test does not use{}, so that was set aside",
                place.unwrap_or_default()
            ));
        }
        Ok(module)
    }

    /// Compiles what the kernels could depend on. PyTorch's numbers are only names unless the
    /// kernels can't do without them, since more code must compile once they are types.
    pub fn device_code(&self, has_host_code: bool) -> Result<Module, Failure> {
        let is_number = |word: &tokens::Token| headers::is_supplied_number(&word.text);
        let is_asked = self.request.kernels.iter().any(|it| tokens::scan(it).iter().any(is_number));
        if !is_asked {
            match self.reachable_code(has_host_code) {
                Err(Failure::Refused(fault))
                    if is_refusal(&fault)
                        && includes::uses_torch_numbers(&Reach::of(self.outline, self.request)) => {
                }
                result => return result,
            }
        }
        let mut host_types = HostTypes::of(self.outline, |_| false);
        host_types.has_torch_numbers = true;
        let request = Request { host_types: &host_types, ..self.request };
        Job { request, attempts: self.attempts.clone(), ..*self }.reachable_code(has_host_code)
    }

    fn reachable_code(&self, has_host_code: bool) -> Result<Module, Failure> {
        // Without host code, no header can be for the host alone.
        let keep = |libraries| Keep { unknown: !has_host_code, libraries, ..Keep::default() };
        let failure = match self.search(keep(true), Refusals::default()) {
            Err(Failure::Refused(fault)) if is_refusal(&fault) => Failure::Refused(fault),
            result => return result,
        };
        let reach = Reach::of(self.outline, self.request);
        // The library's names may be in a branch that is not taken.
        let absent = |libraries| Includes::of(&reach, &keep(libraries)).absent;
        let bare = (absent(true) != absent(false)).then(|| (keep(false), Refusals::default()));
        // A compiler stops after some errors, so a large header may never be done with.
        let mut classes = Refusals::default();
        for (id, declaration) in self.outline.outer().iter().enumerate() {
            let is_class =
                declaration.parts.iter().any(|part| part.sort == Some(parse::Sort::Class));
            if is_class && reach.fate(id) == Fate::Whole && !reach.is_firm(id) {
                classes.add(id, false);
            }
        }
        let fewer = (!classes.is_empty()).then(|| (keep(true), classes));
        let without_users = bare.is_some().then(|| (keep(false), self.users_of_libraries()));
        let mut others = bare.into_iter().chain(without_users).chain(fewer);
        others.find_map(|(keep, refusals)| self.search(keep, refusals).ok()).ok_or(failure)
    }

    /// The device functions that use a library. Names are followed without their scopes, so one may
    /// only share its name with what the kernels call. If it is called after all, nothing links.
    fn users_of_libraries(&self) -> Refusals {
        let (outline, mut users) = (self.outline, Refusals::default());
        users.lacks_libraries = true;
        for (id, declaration) in outline.declarations.iter().enumerate() {
            let own = outline.files[declaration.file].within(&declaration.bytes);
            let is_library = |word: &tokens::Token| {
                word.is_word() && Header::declaring(&word.text).next().is_some()
            };
            if declaration.parts.iter().any(|part| part.role == Role::Device)
                && outline.macros.closure(own).into_iter().flatten().any(is_library)
            {
                users.add(id, false);
            }
        }
        users
    }

    /// Compiles, and again with less as long as the compiler refuses code that may not be needed.
    fn search(&self, mut keep: Keep, mut refusals: Refusals) -> Result<Module, Failure> {
        let (outline, first) = (self.outline, self.attempts.get());
        let mut refused = IndexMap::new();
        // The last sources, and why they failed.
        let mut last: Option<(Sources, Failure)> = None;
        loop {
            let mut host_types = HostTypes::of(outline, |id| refusals.count(id) > 0);
            host_types.lacks_libraries = refusals.lacks_libraries;
            host_types.has_torch_numbers = self.request.host_types.has_torch_numbers;
            let reach = Reach::of(
                outline,
                Request { host_types: &host_types, refusals: &refusals, ..self.request },
            );
            let includes = Includes::of(&reach, &keep);
            let sources = edit::strip(&reach, &includes);
            if let Some((same, failure)) = last.take_if(|(known, _)| *known == sources) {
                if !explain::count(&mut refusals, &refused) {
                    return Err(failure);
                }
                last = Some((same, failure));
                continue;
            }
            let count = self.attempts.replace(self.attempts.get() + 1);
            let fault = match attempt(self.build, self.unit, &format!("device-{count}"), &sources) {
                Ok(mut module) => {
                    module.warnings.extend((!includes.absent.is_empty()).then(|| {
                        format!(
                            "compiled without {}, which no `include` folder has",
                            list(&includes.absent)
                        )
                    }));
                    module.warnings.extend(includes.supplied_numbers());
                    return Ok(module);
                }
                Err(fault) if is_refusal(&fault) => fault,
                Err(fault) => return Err(Failure::Refused(fault)),
            };

            refused = explain::refused(&fault, &reach);
            let guards = explain::failed_guards(&fault, &includes);
            let lacks_header = fault.errors().any(|error| error.missing_header.is_some());
            let failure = match (last, guards.first()) {
                (_, Some(guard)) => {
                    // The compiler may have the headers after all.
                    keep.needed.extend(guards.iter().flat_map(|it| it.headers.values()));
                    refused.clear();
                    Failure::Undecided(explain::undecided(guard, &reach))
                }
                (Some((_, undecided @ Failure::Undecided(_))), _) if lacks_header => {
                    return Err(undecided);
                }
                // The code that was refused is needed, so its error is the one to mend.
                (Some((_, earlier @ Failure::Refused(_))), _)
                    if explain::is_unplaced(&fault)
                        && explain::suspects(&fault, &reach).is_empty() =>
                {
                    return Err(earlier);
                }
                _ if explain::is_unplaced(&fault) => {
                    return Err(Failure::Refused(explain::annotate(fault, &reach, &includes)));
                }
                _ => Failure::Refused(explain::annotate(fault, &reach, &includes)),
            };
            if count + 1 - first == MOST_ATTEMPTS {
                return Err(failure);
            }
            explain::count(&mut refusals, &refused);
            last = Some((sources, failure));
        }
    }
}

pub(super) fn is_refusal(fault: &Fault) -> bool {
    matches!(fault.kind, Kind::Compile | Kind::Unsupported)
}
