//! Finding the host's C++ compiler.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use warpdiff_cxx::{diagnostics, inputs};
use warpdiff_hal::{CompilerReads, Unavailable};

/// The variables that name a compiler, in order of precedence.
const VARIABLES: [&str; 2] = ["WARPDIFF_CXX", "CXX"];
/// What is tried when no variable is set.
const DEFAULTS: [&str; 3] = ["c++", "g++", "clang++"];

/// The two dialects of options and attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompilerFamily {
    Gcc,
    Clang,
}

/// A working g++ or clang++.
#[derive(Clone, Debug)]
pub struct HostCompiler {
    /// The program and its leading arguments, as in `CXX="ccache g++"`.
    words: Vec<String>,
    family: CompilerFamily,
    version: String,
    /// A digest of its predefined macros and of what it says under `-v`: the exact version, the
    /// target, and any options that a wrapper or a file of settings adds.
    identity: String,
    /// Where it looks for headers.
    folders: Vec<PathBuf>,
}

impl HostCompiler {
    /// `WARPDIFF_CXX`, else `CXX`, else the first of `c++`, `g++` and `clang++` that works.
    pub fn find() -> Result<Self, Unavailable> {
        let unavailable = |message| Unavailable { message, hardware_present: false };
        for variable in VARIABLES {
            let value = std::env::var(variable).unwrap_or_default();
            if !value.trim().is_empty() {
                return Self::named(&value).map_err(|why| {
                    unavailable(format!("{variable} names `{value}`, which {why}"))
                });
            }
        }
        DEFAULTS.iter().find_map(|name| Self::named(name).ok()).ok_or_else(|| {
            unavailable(
                "no C++ compiler: install g++ or clang++, or name one in WARPDIFF_CXX".to_owned(),
            )
        })
    }

    /// The compiler that this command line starts, or the end of a sentence on why it is none.
    pub(crate) fn named(line: &str) -> Result<Self, String> {
        let words: Vec<String> = if std::path::Path::new(line).is_file() {
            vec![line.to_owned()]
        } else {
            line.split_whitespace().map(str::to_owned).collect()
        };
        let (program, arguments) = words.split_first().ok_or("is empty")?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .args(["-x", "c++", "-E", "-dM", "-v", "/dev/null"])
            .env("LC_ALL", "C");
        let output = warpdiff_cxx::command::output(command.stdin(Stdio::null()))
            .map_err(|error| format!("can't be started: {error}"))?;
        let macros = String::from_utf8_lossy(&output.stdout);
        let version = |names: [&str; 3]| -> Option<String> {
            let value = |name| {
                let prefix = format!("#define {name} ");
                macros.lines().find_map(|line| line.strip_prefix(&prefix))
            };
            Some(names.map(value).into_iter().collect::<Option<Vec<_>>>()?.join("."))
        };
        let clang = version(["__clang_major__", "__clang_minor__", "__clang_patchlevel__"]);
        let gcc = version(["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"]);
        let (family, version) = match (clang, gcc) {
            (Some(version), _) => (CompilerFamily::Clang, version),
            (None, Some(version)) => (CompilerFamily::Gcc, version),
            (None, None) => return Err("is not a working g++ or clang++".to_owned()),
        };
        // Clang also tells its working folder, which has no say in the code.
        let log = String::from_utf8_lossy(&output.stderr);
        let here = std::env::current_dir().unwrap_or_default();
        let said = log.replace(&format!("-dir={}", here.display()), "");
        let identity = blake3::hash(format!("{macros}{said}").as_bytes()).to_hex().to_string();
        Ok(Self { words, family, version, identity, folders: diagnostics::search_list(&log) })
    }

    /// A command that starts it, with messages in English and no terminal to read.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env("LC_ALL", "C").stdin(Stdio::null());
        command
    }

    /// What a compilation read that listed these files.
    pub fn reads(&self, files: Vec<PathBuf>) -> CompilerReads {
        // A folder from `CPATH` is in its list too, but is the user's.
        let named = inputs::include_variables();
        let own = self.folders.iter().filter(|folder| !named.contains(folder));
        CompilerReads { files: Some(files), folders: own.cloned().collect() }
    }

    /// Which dialect it speaks.
    pub(crate) fn family(&self) -> CompilerFamily {
        self.family
    }

    /// The first number of its version.
    pub(crate) fn major_version(&self) -> u32 {
        self.version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    /// For reports: `g++ 12.2.0`.
    pub fn name(&self) -> String {
        let program = match self.family {
            CompilerFamily::Gcc => "g++",
            CompilerFamily::Clang => "clang++",
        };
        format!("{program} {}", self.version)
    }

    /// Tells apart any two compilers that could build different code.
    pub fn fingerprint(&self) -> String {
        format!("{:?} {}", self.words, self.identity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_is_missing_or_no_compiler_is_refused() {
        assert!(
            HostCompiler::named("no-such-compiler").unwrap_err().starts_with("can't be started")
        );
        assert_eq!(HostCompiler::named("true").unwrap_err(), "is not a working g++ or clang++");
    }
}
