//! `setup`: installs the compilers that the simulators need, with the user's own conda installer.
//!
//! Each part is a conda environment in a folder of the prefix. It is marked complete only after
//! every file of every package has been seen there, and nothing uses a part without that mark. A
//! part's folder is never removed, so a user's files in it are safe.

mod folder;
mod headers;
mod installer;
mod pins;
mod prefix;

use folder::{Folder, Survey};
use installer::Installer;
use std::io;
use std::path::{Path, PathBuf};
use warpdiff_results::{Installation, InstalledPart, Problem, SetupProgress};
use warpdiff_vendors::installed::{self, Part};

/// What `setup` is asked for.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Where to install, if not where the last `setup` did.
    pub prefix: Option<PathBuf>,
    /// The parts to install. Empty for all.
    pub only: Vec<Part>,
}

/// Installs or repairs each part that needs it, and records the prefix.
pub fn setup(request: &Setup, progress: &dyn SetupProgress) -> Result<Installation, Problem> {
    let prefix = prefix::choose(request.prefix.as_deref())?;
    let is_wanted = |part: &Part| request.only.is_empty() || request.only.contains(part);
    let folders = Part::ALL.into_iter().filter(is_wanted).map(|part| Folder::new(&prefix, part));
    let folders = Vec::from_iter(folders);
    for folder in &folders {
        folder.refuse_if_foreign()?;
    }

    let mut changed = Vec::new();
    let outcome = provide_all(&prefix, &folders, progress, &mut changed);
    // What did get installed is of use even if a later part failed.
    let recorded = match folders.iter().any(Folder::is_marked) {
        true => prefix::record(&prefix),
        false => Ok(()),
    };
    outcome.and(recorded)?;

    let parts = folders.iter().map(|folder| InstalledPart {
        name: folder.part.name().to_owned(),
        folder: folder.path.clone(),
        packages: pins::packages(folder.part).into_iter().map(str::to_owned).collect(),
        changed: changed.contains(&folder.part),
    });
    Ok(Installation { parts: parts.collect(), warnings: warnings(&prefix, &folders), prefix })
}

fn provide_all(
    prefix: &Path,
    folders: &[Folder],
    progress: &dyn SetupProgress,
    changed: &mut Vec<Part>,
) -> Result<(), Problem> {
    // With nothing to do there is no lock to take, so a read-only prefix serves.
    if folders.iter().all(Folder::is_ready) {
        return Ok(());
    }
    let installer = Installer::start(prefix, progress)?;
    for (index, folder) in folders.iter().enumerate() {
        let before = folder.survey();
        if let Some(flaw) = before.flaw() {
            let (name, contents) = (folder.part.name(), pins::contents(folder.part));
            let task = match before.is_empty() {
                true => format!("installing {name}: {contents}"),
                false => format!("repairing {name}: {flaw}"),
            };
            progress.step(&format!("[{}/{}] {task}", index + 1, folders.len()));
            provide(&installer, folder, &before)?;
            changed.push(folder.part);
        }
        folder.mark()?;
    }
    Ok(())
}

fn provide(installer: &Installer, folder: &Folder, survey: &Survey) -> Result<(), Problem> {
    installer.program()?;
    let earlier = folder.begin(survey)?;
    let untouched = folder.survey();
    let install = || {
        if survey.needs_packages() {
            installer.install(&folder.path, &survey.packages_to_ask_for(folder.part))?;
        }
        if survey.needs_headers() { headers::install(installer, &folder.path) } else { Ok(()) }
    };
    if let Err(problem) = install() {
        // With no network, say, an older or slightly damaged install goes on working as it did.
        if folder.survey() == untouched {
            folder.restore(earlier)?;
        }
        return Err(problem);
    }
    match folder.survey().flaw() {
        None => Ok(()),
        Some(flaw) => Err(Problem::usage(format!(
            "{} is not complete after the install: {flaw}\n\
             help: check that the disk has room, then run `warpdiff setup` again",
            folder.path.display()
        ))),
    }
}

fn warnings(prefix: &Path, folders: &[Folder]) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(named) = installed::named().filter(|named| named != prefix) {
        let (variable, named) = (installed::VARIABLE, named.display());
        warnings.push(format!("this install is not used while {variable} is {named}"));
    }
    let needs_host = folders.iter().any(|folder| matches!(folder.part, Part::Nvcc | Part::Clang));
    if needs_host && warpdiff_vendors::on_path("g++").is_none() {
        warnings
            .push("nvcc and clang need g++ and its headers, and there is no g++ on PATH".into());
    }
    warnings
}

/// A line for each part: where it is, or what is wrong with it and what to do.
pub(crate) fn describe() -> String {
    let prefixes = installed::prefixes_to_search();
    let describe = |part: Part| {
        let name = part.name();
        let folders = Vec::from_iter(prefixes.iter().map(|prefix| Folder::new(prefix, part)));
        let marked = folders.iter().find(|folder| folder.is_marked());
        let Some(folder) = marked.or_else(|| folders.iter().find(|folder| folder.is_begun()))
        else {
            return format!("{name} is not installed");
        };
        let place = folder.path.display();
        match folder.survey().flaw() {
            None if folder.is_marked() => format!("{name} is in {place}"),
            flaw => format!(
                "{name} in {place} is not complete: {}\nhelp: `{}` repairs it",
                flaw.as_deref().unwrap_or("its install was interrupted"),
                folder.repair_command()
            ),
        }
    };
    Part::ALL.map(describe).join("\n")
}

/// The problem of a failed write, such as to a full or read-only disk.
fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Problem {
    move |error| {
        Problem::usage(format!(
            "can't write to {}: {error}\nhelp: `warpdiff setup PREFIX` installs in another folder",
            path.display()
        ))
    }
}
