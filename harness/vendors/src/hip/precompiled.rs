//! HIP's headers, precompiled. Reading them is three quarters of clang's work on a small kernel.
//!
//! They are compiled without a spec's macros and folders, so that tests can share them. A build
//! gets them only if none of those could have changed them.

use super::hipcc::PRELUDE;
use crate::compile::offline::OfflineProgram;
use crate::compile::{Listing, STANDARD_OPTION};
use crate::search::entries;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};
use warpdiff_cxx::{depfile, inputs};
use warpdiff_hal::{Fault, Kind, Unit};
use warpdiff_numerics::Digest;

const SOURCE: &str = "prelude.h";
const PRODUCT: &str = "prelude.pch";
const DEPFILE: &str = "prelude.d";
/// What the headers were like.
const STATE: &str = "prelude.state";
/// Every word in them, one a line.
const WORDS: &str = "prelude.words";

/// How the flags begin that name no file.
const PLAIN_FLAGS: [&str; 8] = ["-O", "-f", "-m", "-g", "-W", "-D", "-U", "-std="];

pub(super) struct Precompiled {
    key: Digest,
    folder: PathBuf,
}

impl Precompiled {
    /// The headers as `program` compiles them with `options`, unless they would not do for the unit.
    pub fn get(
        program: &OfflineProgram,
        fingerprint: &str,
        options: &[String],
        unit: &Unit,
    ) -> Option<Self> {
        let is_plain = |flag: &String| {
            PLAIN_FLAGS.iter().any(|start| flag.starts_with(start)) && !flag.contains(['/', ','])
        };
        if !unit.build.flags.iter().all(is_plain) {
            return None;
        }
        // A precompiled header remembers where its source was, and a cache can be moved.
        let root = std::path::absolute(unit.cache.root()).ok()?;
        let key = format!("{fingerprint} {options:?} {:?} {root:?}", inputs::variables());
        let key = Digest::of(key.as_bytes());
        let folder =
            unit.cache.folder(key, |folder| fill(&std::path::absolute(folder)?, program, options));
        let found = Self { key, folder: folder.and_then(std::path::absolute).ok()? };
        let headers = headers(&found.folder).unwrap_or_default();
        if fs::read_to_string(found.folder.join(STATE)).ok() != Some(state(&headers)) {
            found.discard(unit);
            return None;
        }
        (!found.has_a_macro_of(unit) && !could_be_hidden(&headers, unit)).then_some(found)
    }

    /// What `compile` gives with the options for the headers, if there are any and they are sound.
    pub fn or_without<T>(
        headers: Option<Self>,
        unit: &Unit,
        compile: impl Fn(&[String]) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Some(headers) = headers else { return compile(&[]) };
        match compile(&headers.options()) {
            // An error that is about no line may come from damaged headers.
            Err(fault @ Fault { kind: Kind::Compile, .. })
                if fault.errors().all(|error| error.place.is_none()) =>
            {
                compile(&[]).inspect(|_| headers.discard(unit))
            }
            result => result,
        }
    }

    fn options(&self) -> [String; 4] {
        let file = self.folder.join(PRODUCT).to_string_lossy().into_owned();
        ["-Xclang".into(), "-include-pch".into(), "-Xclang".into(), file]
    }

    /// Has the next build make them again.
    fn discard(&self, unit: &Unit) {
        unit.cache.discard_folder(self.key);
    }

    fn has_a_macro_of(&self, unit: &Unit) -> bool {
        let names: HashSet<_> =
            unit.build.defines.keys().filter_map(|name| name.split('(').next()).collect();
        let words = fs::read_to_string(self.folder.join(WORDS)).ok();
        // The line that ends the list shows that all of it is there.
        let words = words.filter(|words| words.ends_with("\n\n"));
        words.is_none_or(|words| words.lines().any(|word| names.contains(word)))
    }
}

fn fill(folder: &Path, program: &OfflineProgram, options: &[String]) -> io::Result<()> {
    let source = folder.join(SOURCE);
    fs::write(&source, PRELUDE[0].1)?;
    let mut command = program.command();
    command.current_dir(folder).arg(STANDARD_OPTION).args(options);
    command.args(Listing::ClangFrontend.options(DEPFILE));
    command.args(["-w", "-S", "-Xclang", "-emit-pch", "-o", PRODUCT]).arg(source);
    if !warpdiff_cxx::command::output(&mut command)?.status.success() {
        return Err(io::Error::other("HIP's headers can't be precompiled"));
    }
    let headers = headers(folder)?;
    let texts: Vec<_> = headers.iter().map(fs::read).collect::<Result<_, _>>()?;
    let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'_';
    let words = texts.iter().flat_map(|text| text.split(is_gap)).filter(|word| !word.is_empty());
    let words = Vec::from_iter(BTreeSet::from_iter(words)).join(&b'\n');
    fs::write(folder.join(WORDS), [&words[..], b"\n\n"].concat())?;
    fs::write(folder.join(STATE), state(&headers))
}

fn headers(folder: &Path) -> io::Result<Vec<PathBuf>> {
    depfile::read(&folder.join(DEPFILE), folder)
}

fn state(headers: &[PathBuf]) -> String {
    format!("{:?}", inputs::states(&[headers, &inputs::include_variables()].concat(), None))
}

/// Whether an `include` folder has a file or a folder that is named like a part of a header's path.
fn could_be_hidden(headers: &[PathBuf], unit: &Unit) -> bool {
    let parts: HashSet<&OsStr> = headers.iter().flatten().collect();
    let on_disk = Vec::from_iter(unit.build.include.iter().flat_map(|folder| entries(folder, "")));
    let in_snapshot = unit.sources.include.iter().flat_map(|folder| {
        unit.sources
            .files
            .iter()
            .filter_map(move |file| file.path.strip_prefix(folder).ok()?.iter().next())
    });
    on_disk
        .iter()
        .filter_map(|entry| entry.file_name())
        .chain(in_snapshot)
        .any(|name| parts.contains(name))
}
