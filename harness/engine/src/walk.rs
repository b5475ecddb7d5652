//! Finding the files in a folder that a user named.

use std::io;
use std::path::{Path, PathBuf};

/// All that is below a folder and is no folder, in order. Hidden names are left out, and symbolic
/// links are followed unless they lead back.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let mut files = Vec::new();
    visit(folder, &mut Vec::new(), &mut files)?;
    files.sort();
    Ok(files)
}

fn visit(folder: &Path, above: &mut Vec<PathBuf>, files: &mut Vec<PathBuf>) -> Result<(), String> {
    let unreadable = |error: io::Error| format!("{}: {error}", folder.display());
    let real = folder.canonicalize().map_err(unreadable)?;
    if above.contains(&real) {
        return Ok(());
    }
    above.push(real);
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        match entry.path() {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") => {}
            path if path.is_dir() => visit(&path, above, files)?,
            path => files.push(path),
        }
    }
    above.pop();
    Ok(())
}

/// Whether a file has one of these extensions, in either case.
pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}
