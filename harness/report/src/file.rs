//! Putting a report where it was asked for.

use crate::page::STDOUT_IS_TAKEN;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write as _};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

/// A report could not be written.
#[derive(Debug, thiserror::Error)]
#[error("can't write {}: {cause}", path.display())]
pub struct WriteError {
    /// The path that was asked for.
    pub path: PathBuf,
    /// What stopped it.
    pub cause: io::Error,
}

/// Saves what a writer rendered. Its failure, too, is reported against the path.
pub(crate) fn save(path: &Path, contents: io::Result<String>) -> Result<(), WriteError> {
    contents
        .and_then(|contents| put(path, contents.as_bytes()))
        .map_err(|cause| WriteError { path: path.to_owned(), cause })
}

/// Whether a report for this path goes to our stdout: it is `-`, or leads there.
pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path != Path::new("/dev/null") && same(path, io::stdout()).is_some()
}

/// Whether a second report for this path would follow the first, rather than replace it.
pub fn is_stream(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    is_special || is_stdout(path) || same(path, io::stderr()).is_some()
}

/// Puts `bytes` in the room that a file's old contents had. Failing that, empties or removes it.
pub(crate) fn overwrite(path: &Path, bytes: &[u8]) {
    if path.is_file() && !is_stream(path) {
        let emptied = fs::write(path, bytes).or_else(|_| fs::write(path, ""));
        // Nothing more can be done, and the failure to write has been reported.
        let _ = emptied.or_else(|_| fs::remove_file(path));
    }
}

/// Removes a file that has been emptied, unless the path is a link or a stream.
pub(crate) fn remove(path: &Path) {
    if !is_stream(path) && fs::symlink_metadata(path).is_ok_and(|file| file.is_file()) {
        // Where that is not allowed, it stays empty.
        let _ = fs::remove_file(path);
    }
}

/// If a report for this path goes to stdout, what the terminal shows goes to stderr from now on.
pub fn make_way_for(path: &Path) {
    STDOUT_IS_TAKEN.fetch_or(is_stdout(path), Ordering::Relaxed);
}

fn put(path: &Path, bytes: &[u8]) -> io::Result<()> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    if is_stdout(path) {
        return File::from(io::stdout().as_fd().try_clone_to_owned()?).write_all(bytes);
    }
    match fs::symlink_metadata(path) {
        Ok(old) if old.is_file() => match replace(path, bytes, Some(old.permissions())) {
            // The file may be writable though its folder is not, or be mounted into a container.
            Err(e) if matches!(e.kind(), PermissionDenied | ReadOnlyFilesystem | ResourceBusy) => {
                write_through(path, bytes)
            }
            outcome => outcome,
        },
        Ok(_) => write_through(path, bytes),
        Err(e) if e.kind() == ErrorKind::NotFound => replace(path, bytes, None),
        Err(e) => Err(e),
    }
}

/// A reader sees the old file or the new one, never part of one.
fn replace(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // A temporary file is private by default. This mode leaves it to the umask, as for any file.
    let mut temporary = tempfile::Builder::new()
        .prefix(".warpdiff-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    let file = temporary.as_file_mut();
    file.write_all(bytes)?;
    if let Some(permissions) = permissions {
        // Some file systems have no modes, and the report matters more.
        let _ = file.set_permissions(permissions);
    }
    file.sync_all()?;
    temporary.persist(path).map(drop).map_err(|failed| failed.error)
}

fn write_through(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match same(path, io::stderr()) {
        Some(mut stream) => stream.write_all(bytes),
        None => fs::write(path, bytes),
    }
}

/// One of our streams, if the path leads there. Opening `/dev/stdout` afresh would empty the log
/// that it is redirected to, and fails if it is a socket.
fn same(path: &Path, stream: impl AsFd) -> Option<File> {
    let stream = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    let (own, target) = (stream.metadata().ok()?, fs::metadata(path).ok()?);
    ((own.dev(), own.ino()) == (target.dev(), target.ino())).then_some(stream)
}
