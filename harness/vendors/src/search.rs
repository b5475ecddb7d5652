//! Finding a vendor's libraries and programs on this machine.

use crate::dlopen::{Library, OpenError};
use crate::installed::{self, Part};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What tells one build of a file from another without reading it.
pub(crate) fn stamp(file: &Path) -> String {
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let facts = fs::metadata(&real).ok().map(|facts| (facts.len(), facts.modified().ok()));
    format!("{} {facts:?}", real.display())
}

/// The first file of this name on `PATH`. An absolute path stands for itself.
pub fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    path_folders().into_iter().map(|folder| folder.join(&name)).find(|file| file.is_file())
}

pub(crate) fn path_folders() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// Where one vendor's libraries may be.
pub(crate) struct SearchPath {
    /// Variables that name an install. They come first, and a library there that fails is final.
    pub variables: &'static [&'static str],
    /// The usual installs. A trailing `*` stands for any version.
    pub installs: &'static [&'static str],
    /// Folders below Python's `site-packages` where wheels put the libraries.
    pub wheels: &'static [&'static str],
    /// What `warpdiff setup` installs of this vendor's. It comes after all of the user's own.
    pub parts: &'static [Part],
}

impl SearchPath {
    /// What `accept` makes of the first library, under any of `names`, that it takes. Places are
    /// tried in order, and within each place the names. The error says what was tried.
    pub fn load<T>(
        &self,
        names: &[&str],
        accept: impl Fn(&Library) -> Result<T, String>,
    ) -> Result<T, String> {
        let attempt = |file: &Path, opened: Result<Library, OpenError>| {
            (opened.map_err(String::from).and_then(|library| accept(&library)))
                .inspect(|_| tracing::debug!(file = %file.display(), "library found"))
                .map_err(|why| format!("{} can't be used: {why}", file.display()))
                .inspect_err(|why| tracing::debug!("{why}"))
        };
        let named: Vec<_> = self.variables.iter().filter_map(|name| variable(name)).collect();
        let in_named = named.iter().flat_map(|prefix| library_folders(prefix));
        let mut files = in_named.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        if let Some(file) = files.find(|file| file.is_file()) {
            return attempt(&file, Library::open(&file));
        }

        let mut refusal = None;
        let within = |folders: Vec<PathBuf>| {
            let files = folders
                .into_iter()
                .flat_map(|folder| names.iter().map(move |name| folder.join(name)));
            files.filter(|file| file.is_file())
        };
        let on_loader_path = names.iter().map(PathBuf::from);
        for file in within(self.environment_folders())
            .chain(on_loader_path)
            .chain(within(self.fallback_folders()))
        {
            let opened = Library::open(&file);
            if opened.as_ref().is_err_and(|error| error.is_absent) {
                continue;
            }
            match attempt(&file, opened) {
                Ok(loaded) => return Ok(loaded),
                Err(why) => refusal = refusal.or(Some(why)),
            }
        }
        Err(refusal.unwrap_or_else(|| self.not_found(names)))
    }

    /// The program that `setting` names, or else the first called `name` in an install that a
    /// variable names, on `PATH`, in one of the usual installs, or from `warpdiff setup`.
    pub fn program(&self, setting: &str, name: &str) -> Result<PathBuf, String> {
        if let Some(named) = variable(setting) {
            let found = std::path::absolute(&named).ok().filter(|file| file.is_file());
            return found
                .ok_or_else(|| format!("{setting} is {}, which is no file", named.display()));
        }
        let named = self.variables.iter().filter_map(|name| Some(variable(name)?.join("bin")));
        let usual = self.usual_installs().chain(self.set_up()).map(|install| install.join("bin"));
        let mut files = named.chain(path_folders()).chain(usual).map(|folder| folder.join(name));
        let found =
            files.find(|file| file.is_file()).and_then(|file| std::path::absolute(file).ok());
        found.ok_or_else(|| {
            let places = [self.variables, &["PATH"], self.installs].concat();
            format!("it is in none of {}", places.join(", "))
        })
    }

    /// The folders of whole installs, in order: those that a variable names, the active conda
    /// environment, the usual ones, and those from `warpdiff setup`.
    pub fn prefixes(&self) -> Vec<PathBuf> {
        let named =
            self.variables.iter().chain(&["CONDA_PREFIX"]).filter_map(|name| variable(name));
        named.chain(self.usual_installs()).chain(self.set_up()).collect()
    }

    fn set_up(&self) -> impl Iterator<Item = PathBuf> {
        let prefixes = installed::prefixes_to_search();
        self.parts.iter().filter_map(move |part| part.find(&prefixes))
    }

    fn not_found(&self, names: &[&str]) -> String {
        let mut places: Vec<_> = (self.variables.iter())
            .map(|name| match variable(name) {
                Some(value) => format!("{name} ({})", value.display()),
                None => format!("{name} (not set)"),
            })
            .collect();
        if !self.wheels.is_empty() {
            places.push("conda and pip environments".to_owned());
        }
        places.extend(self.installs.iter().map(|&install| install.to_owned()));
        format!("no {} in {} or the loader's path", names.join(" or "), places.join(", "))
    }

    /// The active conda or Python environment, which a user expects to win over the system.
    fn environment_folders(&self) -> Vec<PathBuf> {
        let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
        prefixes
            .flat_map(|prefix| [library_folders(&prefix), self.wheel_folders(&prefix)].concat())
            .collect()
    }

    fn usual_installs(&self) -> impl Iterator<Item = PathBuf> {
        self.installs.iter().map(Path::new).flat_map(|install| {
            let stem = install.file_name().and_then(|name| name.to_str()?.strip_suffix('*'));
            match install.parent().zip(stem) {
                Some((parent, stem)) => entries(parent, stem),
                None => vec![install.to_owned()],
            }
        })
    }

    fn fallback_folders(&self) -> Vec<PathBuf> {
        let installs = self.usual_installs().flat_map(|install| library_folders(&install));
        let wheels = python_prefixes().into_iter().flat_map(|prefix| self.wheel_folders(&prefix));
        installs
            .chain(wheels)
            .chain(self.set_up().flat_map(|part| library_folders(&part)))
            .collect()
    }

    fn wheel_folders(&self, prefix: &Path) -> Vec<PathBuf> {
        sites(prefix)
            .flat_map(|site| self.wheels.iter().map(move |wheel| site.join(wheel)))
            .collect()
    }
}

/// Where pip may have installed packages: beside this program, beside each Python on `PATH`, for
/// the user, and for the system.
fn python_prefixes() -> Vec<PathBuf> {
    let own = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let on_path = path_folders().into_iter().filter(|folder| folder.join("python3").is_file());
    (own.into_iter().chain(on_path))
        .filter_map(|folder| Some(folder.parent()?.to_owned()))
        .chain(variable("HOME").map(|home| home.join(".local")))
        .chain(["/usr/local".into()])
        .collect()
}

fn sites(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let pythons = entries(&prefix.join("lib"), "python3").into_iter();
    pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)))
}

/// Each copy of a file that a wheel puts below `site-packages`, the active environment's first.
pub(crate) fn in_wheels(file: &str) -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable);
    let sites = active.chain(python_prefixes()).flat_map(|prefix| sites(&prefix));
    sites.map(|site| site.join(file)).filter(|file| file.is_file()).collect()
}

/// The path in an environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn library_folders(prefix: &Path) -> Vec<PathBuf> {
    let arch = env::consts::ARCH;
    ["lib64", "lib", &format!("targets/{arch}-linux/lib"), &format!("lib/{arch}-linux-gnu"), ""]
        .map(|folder| prefix.join(folder))
        .into()
}

/// The entries of `folder` whose names start with `stem`, the highest version first.
pub(crate) fn entries(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = names
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with(stem))
        .collect();
    names.sort_by_cached_key(|name| std::cmp::Reverse((numbers(name), name.clone())));
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// The runs of digits in `text`.
pub(crate) fn numbers(text: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installs_are_tried_from_the_highest_version_down() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["cuda-9.2", "cuda-12.10", "cuda-12.9", "other"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        let expected = ["cuda-12.10", "cuda-12.9", "cuda-9.2"].map(|name| folder.path().join(name));
        assert_eq!(entries(folder.path(), "cuda-"), expected);
    }

    const NOWHERE: SearchPath = SearchPath {
        variables: &["WARPDIFF_NO_SUCH_PATH"],
        installs: &["/opt/none-*"],
        wheels: &[],
        parts: &[],
    };

    #[test]
    fn a_missing_library_says_where_it_was_looked_for() {
        assert_eq!(
            NOWHERE.load(&["libnone.so.2", "libnone.so"], |_| Ok(())).unwrap_err(),
            "no libnone.so.2 or libnone.so in WARPDIFF_NO_SUCH_PATH (not set), /opt/none-* \
             or the loader's path"
        );
    }

    #[test]
    fn a_library_that_lacks_a_function_is_named_with_it() {
        // SAFETY: there is no such function, so no pointer of this type is made.
        let accept = |library: &Library| unsafe { library.function::<fn()>("noneInit") };
        let why = NOWHERE.load(&["libc.so.6"], accept).unwrap_err();
        assert!(why.starts_with("libc.so.6 can't be used: it has no noneInit"), "{why}");
    }
}
