//! A snapshot of a source file and the headers that it can reach.
//!
//! Compilers see the snapshot in place of the user's files, so the cache's key has exactly the text
//! that was compiled. What else they may read is the business of [`inputs`](crate::inputs).

use crate::renames::HIPCUB_HEADER;
use crate::{lexer, machine};
use indexmap::IndexMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use warpdiff_hal::{Fault, Kind, SourceFile, Sources};

/// A snapshot, written out for a compiler.
pub struct Staged {
    /// The source file.
    pub main: PathBuf,
    /// The folders for `-I`.
    pub include: Vec<PathBuf>,
    root: PathBuf,
}

/// Reads `source` and every header that it names, in its own folder or in `include`.
pub fn gather(
    source: &Path,
    include: &[PathBuf],
    defines: &IndexMap<String, String>,
) -> Result<Sources, Fault> {
    if warpdiff_hal::is_prebuilt(source) {
        return snapshot_of_module(normalize(source));
    }
    let include: Vec<_> = include.iter().map(|folder| normalize(folder)).collect();
    let defined: Vec<_> = defines
        .values()
        .filter_map(|value| value.strip_prefix(['"', '<'])?.strip_suffix(['"', '>']))
        .collect();
    // The second path is the one to open: past a symbolic link, `..` is not the normalised parent.
    let mut found = IndexMap::from([(normalize(source), source.to_owned())]);
    let mut files = Vec::new();
    while let Some((path, opened)) =
        found.get_index(files.len()).map(|(path, opened)| (path.clone(), opened.clone()))
    {
        let bytes = fs::read(&opened).map_err(|error| {
            Fault::new(Kind::Spec, format!("can't read {}: {error}", path.display()))
        })?;
        let text = decode(&bytes);
        // On the HIP side, a header of CUB's leads to hipCUB's.
        let with_rename = |name| {
            [name].into_iter().chain(str::starts_with(name, "cub/").then_some(HIPCUB_HEADER))
        };
        for name in header_names(&text).flat_map(with_rename).chain(defined.iter().copied()) {
            let beside = path.parent().zip(opened.parent());
            for (folder, opened) in
                beside.into_iter().chain(include.iter().map(|folder| (&**folder, &**folder)))
            {
                if opened.join(name).is_file() {
                    found.entry(normalize(&folder.join(name))).or_insert_with(|| opened.join(name));
                }
            }
        }
        files.push(SourceFile { path, text });
    }
    Ok(Sources { files, include })
}

/// Whether the project's own files are still the snapshot. A compiler that lists what it reads
/// then gets those, so that an `#include` that no scan can follow works as in the project's build.
pub fn is_on_disk(sources: &Sources, defines: &IndexMap<String, String>) -> bool {
    gather(&sources.main().path, &sources.include, defines).as_ref() == Ok(sources)
}

/// The headers that `#include` and `__has_include` name, and the macros that an `#include` may use.
///
/// A header too many is harmless, so conditions are not evaluated. Directives in comments count
/// too: goldens hold the snapshot's digest, which would change if their headers were left out.
pub fn header_names(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices(['#', '_']).map(|(at, _)| &text[at..]);
    let starts = starts.filter(|rest| rest.starts_with('#') || rest.starts_with("__has_include"));
    starts.filter_map(|rest| {
        let mut tokens = lexer::flat(rest);
        let name = match [&*tokens.next()?.text, &*tokens.next()?.text] {
            ["#", "include" | "include_next"] | ["__has_include", "("] => tokens.next()?,
            ["#", "define"] => tokens.next().filter(lexer::Token::is_word).and(tokens.next())?,
            _ => return None,
        };
        let inside = rest[name.bytes.start..].strip_prefix(['"', '<'])?.lines().next()?;
        Some(inside.split_once(['"', '>'])?.0)
    })
}

/// Where a file's `#include` of `name` could lead.
pub(crate) fn places(sources: &Sources, file: &SourceFile, name: &str) -> Vec<PathBuf> {
    let folders =
        file.path.parent().into_iter().chain(sources.include.iter().map(PathBuf::as_path));
    folders.map(|folder| normalize(&folder.join(name))).collect()
}

/// Writes the files below `scratch`, laid out as the user has them, each as `rewrite` gives
/// it. A `#line` directive makes diagnostics and line tables name the user's file.
pub fn stage(
    sources: &Sources,
    scratch: &Path,
    rewrite: impl Fn(&SourceFile) -> String,
) -> Result<Staged, Fault> {
    let root = scratch.join("staged");
    let mirror = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    let write = || -> std::io::Result<()> {
        for folder in &sources.include {
            fs::create_dir_all(mirror(folder))?;
        }
        for file in &sources.files {
            let path = mirror(&file.path);
            fs::create_dir_all(path.parent().unwrap_or(&root))?;
            fs::write(path, format!("{}{}\n", line_directive(1, &file.path), rewrite(file)))?;
        }
        Ok(())
    };
    write().map_err(|error| {
        machine::fault(format!("copy the sources to {}", scratch.display()), error)
    })?;
    Ok(Staged {
        main: mirror(&sources.main().path),
        include: sources.include.iter().map(|folder| mirror(folder)).collect(),
        root,
    })
}

/// A module's file as a snapshot. Its text has one character for each byte.
fn snapshot_of_module(path: PathBuf) -> Result<Sources, Fault> {
    let bytes = std::fs::read(&path).map_err(|error| {
        let message = format!("can't read {}: {error}", path.display());
        Fault::new(Kind::Spec, message).help("build it first")
    })?;
    let text = bytes.into_iter().map(char::from).collect();
    Ok(Sources { files: vec![SourceFile { path, text }], include: Vec::new() })
}

/// The bytes of the module that a snapshot was taken of.
pub fn bytes_of_module(sources: &Sources) -> Vec<u8> {
    sources.main().text.chars().map(|byte| byte as u8).collect()
}

impl Staged {
    /// A compiler's log, with any path into the staged copy turned into the user's.
    pub fn restore_paths(&self, log: &str) -> String {
        log.replace(&*self.root.to_string_lossy(), "")
    }
}

/// The line that tells a compiler where the next one came from.
pub fn line_directive(line: u32, file: &Path) -> String {
    let name =
        file.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line {line} \"{name}\"\n")
}

/// UTF-8, or UTF-16 behind its mark. Other bytes, such as a comment's in Latin-1, become U+FFFD.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n")
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        folder
    }

    fn gather(folder: &Path) -> Sources {
        let defines = IndexMap::from([("TUNING".to_owned(), "\"tuning.h\"".to_owned())]);
        super::gather(&folder.join("src/k.cu"), &[folder.join("src/../inc")], &defines).unwrap()
    }

    #[test]
    fn headers_are_found_through_folders_macros_and_cycles() {
        let folder = tree(&[
            (
                "src/k.cu",
                "#include <a.h>\n#include <stdio.h>\n#define B \"b.h\"\n#include B\n#include TUNING",
            ),
            ("src/b.h", ""),
            ("src/tuning.h", ""),
            ("src/unused.h", ""),
            ("inc/a.h", " # include \"../deep/c.h\""),
            ("deep/c.h", "#include <a.h>"),
        ]);
        let sources = gather(folder.path());
        let names: Vec<_> = sources
            .files
            .iter()
            .map(|file| file.path.strip_prefix(folder.path()).unwrap())
            .collect();
        assert_eq!(
            names,
            ["src/k.cu", "inc/a.h", "src/b.h", "src/tuning.h", "deep/c.h"].map(Path::new)
        );
    }

    #[test]
    fn the_digest_follows_the_text_and_not_the_place_or_line_ends() {
        let digest = |header| {
            gather(tree(&[("src/k.cu", "#include <a.h>"), ("inc/a.h", header)]).path()).digest()
        };
        assert_eq!(digest("int a;\n"), digest("\u{feff}int a;\r\n"));
        assert_ne!(digest("int a;\n"), digest("int b;\n"));
    }

    #[test]
    fn each_encoding_gives_the_same_text() {
        let saved: [&[u8]; 5] = [
            "\u{e9};\n".as_bytes(),
            b"\xc3\xa9;\r",
            b"\xef\xbb\xbf\xc3\xa9;\r\n",
            b"\xff\xfe\xe9\0;\0\r\0\n\0",
            b"\xfe\xff\0\xe9\0;\0\n",
        ];
        assert_eq!(saved.map(decode), ["\u{e9};\n"; 5]);
        assert_eq!(decode(b"// caf\xe9\r\nint a;"), "// caf\u{fffd}\nint a;");
    }
}
