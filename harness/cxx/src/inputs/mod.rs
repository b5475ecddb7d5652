//! What a compilation depends on besides its snapshot and its flags, for the compile cache.
//!
//! A compiler's own list of the files that it read is not enough. NVRTC gives none, and no list has
//! the places where a header was looked for in vain, which matter as soon as one appears there. So
//! [`Inputs::find`] adds every place where an `#include` could lead, whatever its `#if` says.

mod options;
mod state;
#[cfg(test)]
mod tests;

pub use options::{include_variables, variables};
pub use state::{State, states};

use crate::lexer::{self, TokenKind};
use crate::sources;
use indexmap::{IndexMap, IndexSet};
use options::Named;
use std::fs;
use std::path::{Path, PathBuf};
use warpdiff_hal::{CompilerReads, Sources};

/// Words by which a source takes in the time, or a file that is not a header.
const UNTRACEABLE: [&str; 6] =
    ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_embed", "incbin", ".include"];

/// What must stay as it is for a compilation to give the same again.
#[derive(Debug, Default)]
pub struct Inputs {
    /// Files and folders, present or not. A relative path is from the current folder.
    pub paths: Vec<PathBuf>,
    /// Whether something else has a say too, so that the result must not be used again.
    pub incomplete: bool,
}

/// What was compiled.
pub struct Compiled<'a> {
    /// The source and its headers.
    pub sources: &'a Sources,
    /// The macros that the spec defines.
    pub defines: &'a IndexMap<String, String>,
    /// The spec's flags.
    pub flags: &'a [String],
    /// What the toolchain knows of its compiler's reading.
    pub reads: &'a CompilerReads,
}

impl Inputs {
    /// Those of a compilation in this process's environment.
    pub fn find(compiled: &Compiled) -> Self {
        Self::with_variables(compiled, &variables())
    }

    fn with_variables(compiled: &Compiled, variables: &[(String, String)]) -> Self {
        let Compiled { sources, reads, .. } = compiled;
        let named = Named::by(compiled.flags, variables);
        let mut search = Search {
            own_folders: [&named.folders[..], &sources.include, &[PathBuf::new()]].concat(),
            compiled,
            seen: sources.files.iter().map(|file| file.path.clone()).collect(),
            pending: Vec::new(),
            looked_at: IndexSet::new(),
            has_followed_list: false,
            paths: named.paths.iter().chain(reads.files.iter().flatten()).cloned().collect(),
            incomplete: false,
        };
        // An option may name a header as `#include` does, and a macro's value may be one.
        let quoted = compiled
            .defines
            .values()
            .chain(&named.words)
            .map(|word| word.trim_matches(['"', '<', '>']));
        for name in quoted.filter(|name| name.contains('.')) {
            search.look_for(name, None);
        }
        for file in &sources.files {
            search.read(&file.path, &file.text, Owner::User);
        }
        while let Some((path, owner)) = search.pending.pop() {
            let text = fs::read(&path).unwrap_or_default();
            search.read(&path, &sources::decode(&text), owner);
        }
        Self { paths: Vec::from_iter(search.paths), incomplete: search.incomplete }
    }
}

/// The folders of headers that these flags and the environment name.
pub fn named_folders(flags: &[String]) -> Vec<PathBuf> {
    Named::by(flags, &variables()).folders
}

/// Whose a header is.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    User,
    Toolchain,
}

/// A walk through the headers that a compilation could have read.
struct Search<'a> {
    compiled: &'a Compiled<'a>,
    /// The folders that the user has named, and the current one.
    own_folders: Vec<PathBuf>,
    /// The files that have been read or are pending, by the real paths of their folders.
    seen: IndexSet<PathBuf>,
    pending: Vec<(PathBuf, Owner)>,
    looked_at: IndexSet<PathBuf>,
    has_followed_list: bool,
    paths: IndexSet<PathBuf>,
    incomplete: bool,
}

impl<'a> Search<'a> {
    fn read(&mut self, path: &Path, text: &str, owner: Owner) {
        let beside = path.parent().map(|folder| (folder, owner));
        for name in sources::header_names(text) {
            self.look_for(name, beside);
        }
        if owner == Owner::Toolchain {
            return;
        }
        for token in lexer::scan(text) {
            self.incomplete |= UNTRACEABLE.iter().any(|word| token.text.contains(word));
            let directive =
                if token.is_directive() { lexer::directive(text, &token) } else { continue };
            match directive.first().map(|name| &*name.text) {
                Some("embed" | "import") => self.incomplete = true,
                Some("include" | "include_next")
                    if !directive.iter().any(|part| part.kind == TokenKind::HeaderName) =>
                {
                    self.follow_computed_include(beside)
                }
                // Libraries wrap `__has_include` in macros of their own.
                Some("if" | "elif") => {
                    let arguments = token.text.split('(').skip(1);
                    let names = arguments.filter_map(|rest| {
                        rest.trim_start().strip_prefix(['<', '"'])?.split_once(['>', '"'])
                    });
                    names.for_each(|(name, _)| self.look_for(name, beside));
                }
                _ => {}
            }
        }
    }

    /// An `#include` whose name macros make may be that of any file that the compiler lists.
    fn follow_computed_include(&mut self, beside: Option<(&Path, Owner)>) {
        let reads: &'a CompilerReads = self.compiled.reads;
        let Some(files) = &reads.files else { return self.incomplete = true };
        self.paths.extend(beside.map(|(folder, _)| folder.to_owned()));
        if std::mem::replace(&mut self.has_followed_list, true) {
            return;
        }
        for folder in [&self.own_folders[..], &reads.folders].concat() {
            let names = files.iter().filter_map(|file| file.strip_prefix(&folder).ok()?.to_str());
            names.for_each(|name| self.look_for(name, None));
        }
    }

    fn look_for(&mut self, name: &str, beside: Option<(&Path, Owner)>) {
        let reads = self.compiled.reads;
        let own = self.own_folders.iter().map(|folder| (&**folder, Owner::User));
        let toolchains = reads.folders.iter().map(|folder| (&**folder, Owner::Toolchain));
        // A flag may name a folder of the toolchain's too, which is then met as that first.
        for (folder, owner) in beside.into_iter().chain(toolchains).chain(own) {
            let path = folder.join(name);
            // A folder of that name is no header, and its entries are of no account.
            if !self.looked_at.insert(path.clone()) || path.is_dir() {
                continue;
            }
            self.paths.insert(path.clone());
            let is_new = path.is_file() && self.seen.insert(in_real_folder(&path));
            // The compiler's list covers what its own headers include.
            if is_new && (owner == Owner::User || reads.files.is_none()) {
                self.pending.push((path, owner));
            }
        }
    }
}

/// A file's path without `..` or links in its folder, which is where its own includes start.
fn in_real_folder(file: &Path) -> PathBuf {
    let folder = file.parent().and_then(|folder| fs::canonicalize(folder).ok());
    folder.zip(file.file_name()).map_or_else(|| file.to_owned(), |(folder, name)| folder.join(name))
}
