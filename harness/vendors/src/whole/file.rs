//! One of the user's files, made ready for a compiler.

use super::{Compiler, twins};
use crate::compile::offline::run;
use crate::compile::{DEPFILE, STANDARD_OPTION, SYSTEM_FOLDERS, UNIT, headers};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpdiff_cxx::sources::{self, Staged};
use warpdiff_cxx::{depfile, lexer, machine, renames};
use warpdiff_hal::{CompilerReads, Fault, Module, Side, Sources, Unit};

/// What a file is compiled as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    /// CUDA or HIP.
    Gpu,
    Cxx,
    C,
}

impl Language {
    /// A `.cpp` file counts as CUDA or HIP if it has such code, as hipcc's users expect.
    fn of(sources: &Sources) -> Self {
        let words = ["__global__", "__device__", "<<<", "hipLaunchKernelGGL"];
        let has_gpu_code = || {
            let has =
                |text: &str, words: &[&str]| lexer::flat(text).any(|it| words.contains(&&*it.text));
            // Our renames of the narrow floats are device code.
            let anywhere = ["<<<", "hipLaunchKernelGGL", "<cuda_bf16.h>", "<cuda_fp8.h>"];
            has(&sources.main().text, &words)
                || sources.files.iter().any(|it| has(&it.text, &anywhere))
        };
        match sources.main().path.extension().and_then(|kind| kind.to_str()) {
            Some("c") => Self::C,
            Some("cpp" | "cc" | "cxx" | "c++" | "C") if !has_gpu_code() => Self::Cxx,
            _ => Self::Gpu,
        }
    }
}

/// A file whose text and headers are in its unit's scratch folder.
pub(crate) struct File<'a> {
    pub unit: &'a Unit<'a>,
    pub language: Language,
    /// The folders and macros.
    pub options: Vec<String>,
    has_entry: bool,
    compiler: &'a Compiler,
    staged: Staged,
}

impl File<'_> {
    /// What it is compiled to, in its scratch folder.
    pub const OBJECT: &'static str = "unit.o";

    /// Options for the host's compiler. A finding names the line of a call by its return address,
    /// which a tail call would lose. A section for each function lets the linker drop unused ones.
    pub fn host_options(&self) -> [&'static str; 5] {
        // Only a program's own debug information says what types its kernels are given.
        let debug = if self.has_entry { "-g1" } else { "-g2" };
        [debug, "-fno-optimize-sibling-calls", "-fPIC", "-ffunction-sections", "-fdata-sections"]
    }

    /// The option for the language's standard, unless a flag gives one.
    pub fn standard(&self) -> Option<String> {
        let is_given = self.unit.build.flags.iter().any(|flag| is_standard(flag));
        (self.language != Language::C && !is_given).then(|| STANDARD_OPTION.to_owned())
    }

    /// Runs a compiler on it, with options that say what to write to `product`.
    pub fn run(
        &self,
        mut command: Command,
        options: &[String],
        product: &str,
    ) -> Result<(), Fault> {
        // A project's flags are for its C++.
        let suits = |flag: &&String| {
            self.language != Language::C || !(is_standard(flag) && flag.contains("++"))
        };
        command.current_dir(self.unit.scratch).args(&self.options).args(self.standard());
        command.args(options.iter().filter(suits)).args(["-o", product, UNIT]);
        let ran = run(&mut command)
            .map_err(|error| machine::fault(format!("run {}", self.compiler.name()), error))?;
        ran.map(drop)
            .map_err(|log| self.compiler.refusal(self.unit, &self.staged.restore_paths(&log)))
    }
}

fn is_standard(flag: &str) -> bool {
    flag.trim_start_matches('-').starts_with("std=") || flag.trim_start_matches('-') == "std"
}

impl Compiler {
    /// Compiles a file, with an entry after it, to its object.
    pub(super) fn compile(&self, unit: &Unit, entry: Option<&str>) -> Result<Module, Fault> {
        let Unit { build, sources, scratch, .. } = *unit;
        let language = if entry.is_some() { Language::Gpu } else { Language::of(sources) };
        let staged = sources::stage(sources, scratch, |file| file.text.clone())?;
        let path = &sources.main().path;
        let (main, include) = match sources::is_on_disk(sources, &build.defines) {
            true => (path, &sources.include),
            false => (&staged.main, &staged.include),
        };

        let mut folders = self.driver.include();
        folders.extend(SYSTEM_FOLDERS.map(PathBuf::from));
        let twins = twins::Twins::of(unit, entry, self.side, &folders);
        let (mut ours, preludes) = self.driver.headers(unit, language);
        ours.extend(twins.headers());
        let forwards = Vec::from_iter(twins.forwards.iter().map(|(name, text)| (*name, &**text)));
        let (first, last) = (scratch.join("include"), scratch.join(twins::ABSENT_FOLDER));
        headers::write(&first, &[&ours, &forwards])
            .and_then(|()| headers::write(&last, &[twins::ABSENT]))
            .map_err(|error| machine::fault(format!("write to {}", scratch.display()), error))?;

        let mut options =
            Vec::from_iter(include.iter().chain([&first]).map(|it| format!("-I{}", it.display())));
        let mut text = String::new();
        for (name, value) in &build.defines {
            // nvcc reads its own headers before the file, but splits an option at commas, and hipcc
            // hands one to a shell.
            match format!("{name}{value}")
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it))
            {
                true => options.push(format!("-D{name}={value}")),
                false => _ = writeln!(text, "#define {name} {value}"),
            }
        }
        for header in preludes.into_iter().chain(twins.prelude(language)) {
            _ = writeln!(text, "#include <{header}>");
        }
        _ = write!(
            text,
            "{}#include \"{}\"\n{}\n",
            twins.macros,
            main.display(),
            entry.unwrap_or_default()
        );
        fs::write(scratch.join(UNIT), text)
            .map_err(|error| machine::fault(format!("write to {}", scratch.display()), error))?;

        let mut module = self.driver.compile(&File {
            unit,
            language,
            options,
            has_entry: entry.is_some(),
            compiler: self,
            staged,
        })?;
        if self.side == Side::Hip && build.compat {
            let all = renames::used(sources).into_iter().chain(twins.renames);
            module.renames = all.map(|rename| rename.to_string()).collect();
        }
        let files = depfile::read(&scratch.join(DEPFILE), scratch).ok();
        // A relative path is one of the scratch folder's.
        let files = files.map(|all| all.into_iter().filter(|it| Path::is_absolute(it)).collect());
        Ok(Module { reads: CompilerReads { files, folders }, ..module })
    }
}
