//! The library of a module's entries, loaded into the worker for good.

use libloading::os::unix::{Library as Handle, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, c_void};
use std::path::Path;
use warpdiff_cxx::calls::entry_name;
use warpdiff_cxx::machine;
use warpdiff_hal::{Fault, Kind, Module, SharedLibrary, shown_path};

/// `wd_frame`, in `entry.h`.
#[repr(C)]
struct Frame {
    args: *const *mut c_void,
    library: *mut c_void,
    result: i64,
    thrown: [u8; 512],
}

type Entry = unsafe extern "C" fn(*mut Frame);

/// The loader's handles of the entries, and of the library that has the functions. They may be one.
#[derive(Clone, Copy)]
pub(super) struct Library {
    entries: usize,
    functions: usize,
}

/// What one argument is.
pub(super) enum Value {
    Bytes(Vec<u8>),
    /// The address of a copy of these in the host's memory.
    PointerTo(Vec<u8>),
}

/// How a function came back.
pub(super) enum Returned {
    /// 0 if it returns no whole number.
    Value(i64),
    Exception(String),
}

/// A call that any thread can make.
pub(super) struct Invocation {
    entry: Entry,
    library: usize,
    values: Vec<Value>,
}

/// Bytes that suit a type of any alignment that is in use.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Aligned([u8; 128]);

impl Library {
    /// Runs the initialisers of the module's `image`, and of the user's `library` if it has one.
    pub fn load(image: &[u8], library: Option<&SharedLibrary>) -> Result<Self, Fault> {
        let theirs = library.map(|SharedLibrary { path, bytes }| {
            // Only in its own folder can it find the libraries beside it.
            let is_here = std::fs::read(path).is_ok_and(|found| found == *bytes);
            let opened = if is_here { open(path) } else { open_copy(bytes)? };
            opened.map_err(|why| refusal(&shown_path(path), &why))
        });
        let theirs = theirs.transpose()?;
        let entries = open_copy(image)?.map_err(|why| refusal(&"the called functions", &why))?;
        Ok(Self { entries, functions: theirs.unwrap_or(entries) })
    }

    /// The address of a function that the functions' library exports, or one that it needs does.
    pub fn find(&self, name: &str) -> Option<usize> {
        find(self.functions, name)
    }

    pub fn invocation(&self, index: usize, values: Vec<Value>) -> Result<Invocation, Fault> {
        let missing = || Fault::new(Kind::Compile, "the library lacks the entry of a [[call]]");
        let address = find(self.entries, &entry_name(index)).ok_or_else(missing)?;
        // SAFETY: `calls::entries` and `calls::library_entries` give that name this type.
        let entry = unsafe { std::mem::transmute::<usize, Entry>(address) };
        Ok(Invocation { entry, library: self.functions, values })
    }
}

/// The file that has a module's functions.
pub(super) fn functions_file(module: &Module) -> &[u8] {
    module.library.as_ref().map_or(&module.image, |library| &library.bytes)
}

impl Invocation {
    pub fn run(self) -> Returned {
        let mut storage: Vec<Vec<Aligned>> = Vec::new();
        let mut store = |bytes: &[u8]| {
            let mut blocks = vec![Aligned([0; 128]); bytes.len() / 128 + 1];
            for (block, part) in blocks.iter_mut().zip(bytes.chunks(128)) {
                block.0[..part.len()].copy_from_slice(part);
            }
            let address = blocks.as_mut_ptr().cast::<c_void>();
            storage.push(blocks);
            address
        };
        let args = Vec::from_iter(self.values.iter().map(|value| match value {
            Value::Bytes(bytes) => store(bytes),
            Value::PointerTo(bytes) => {
                let address = store(bytes) as usize;
                store(&address.to_ne_bytes())
            }
        }));
        let library = self.library as *mut c_void;
        let mut frame = Frame { args: args.as_ptr(), library, result: 0, thrown: [0; _] };
        let worker = std::process::id();
        // SAFETY: there is an argument of the right type for each parameter, as the build checked.
        // What the user's function does with them can at worst end the worker.
        unsafe { (self.entry)(&mut frame) };
        if std::process::id() != worker {
            // SAFETY: no pointers. A forked child that has returned must not go on as a worker.
            unsafe { libc::_exit(0) };
        }
        match CStr::from_bytes_until_nul(&frame.thrown).unwrap_or_default().to_string_lossy() {
            text if text.is_empty() => Returned::Value(frame.result),
            text => Returned::Exception(text.into_owned()),
        }
    }
}

/// The inner error is the loader's.
fn open_copy(bytes: &[u8]) -> Result<Result<usize, String>, Fault> {
    let unable = |error| machine::fault("write the library of the called functions", error);
    // It stays, for its line tables, until the workers' folder is removed.
    let file =
        tempfile::Builder::new().suffix(".so").disable_cleanup(true).tempfile().map_err(unable)?;
    std::fs::write(file.path(), bytes).map_err(unable)?;
    Ok(open(file.path()))
}

/// Binds every symbol at once, so that a missing one is named, and is no crash.
fn open(path: &Path) -> Result<usize, String> {
    // SAFETY: this runs the user's initialisers, which is what a worker is for.
    let handle = unsafe { Handle::open(Some(path), RTLD_NOW | RTLD_LOCAL) };
    handle.map(|handle| handle.into_raw() as usize).map_err(|error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    })
}

fn find(handle: usize, name: &str) -> Option<usize> {
    let name = std::ffi::CString::new(name).ok()?;
    // SAFETY: the handle is the loader's, and is never closed.
    let address = unsafe { libc::dlsym(handle as *mut c_void, name.as_ptr()) };
    (!address.is_null()).then_some(address as usize)
}

fn refusal(what: &dyn std::fmt::Display, why: &str) -> Fault {
    Fault::new(Kind::Compile, format!("can't load {what}: {why}"))
        .help("each library that it needs must be found through its RUNPATH or LD_LIBRARY_PATH")
}
