//! Where in the user's source a call or an access came from.
//!
//! Addresses are tied to their files at once, while the process lives. Line tables are read only
//! when a place is asked for.

use memmap2::Mmap;
use object::{Object, ObjectSegment};
use std::collections::HashMap;
use std::fmt;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use warpdiff_hal::{Fault, Kind, Place};
use warpdiff_image::lines::LineTable;

/// How many stacks are remembered. A recursive program can have any number.
const MOST_STACKS: usize = 1 << 16;

/// The host's stack at a call. It is cheap to keep, and outlives the process.
#[derive(Clone, Default)]
pub struct Caller(Arc<Stack>);

#[derive(Default)]
struct Stack {
    /// The innermost first, each as an offset in its file.
    frames: Vec<(Arc<Binary>, u64)>,
    place: OnceLock<Option<Place>>,
}

impl Caller {
    /// The innermost line that is the user's own, if the code has a line table.
    pub fn place(&self) -> Option<Place> {
        let find = || self.0.frames.iter().find_map(|(binary, offset)| binary.place(*offset));
        self.0.place.get_or_init(find).clone()
    }

    /// The program or library that has the innermost instruction.
    pub(crate) fn binary(&self) -> Option<&Path> {
        self.0.frames.first().map(|(binary, _)| &*binary.path)
    }

    /// A fault at that line.
    pub fn fault(&self, kind: Kind, what: impl fmt::Display) -> Fault {
        Fault::located(kind, Vec::from_iter(self.place()), what)
    }
}

impl From<Place> for Caller {
    fn from(place: Place) -> Self {
        Self(Arc::new(Stack { frames: Vec::new(), place: OnceLock::from(Some(place)) }))
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Caller").field(&self.place()).finish()
    }
}

/// A program or library.
struct Binary {
    path: PathBuf,
    /// Borrows from `bytes`, and so comes before it, to be dropped first.
    lines: OnceLock<Option<Mutex<LineTable<'static>>>>,
    bytes: Option<Mmap>,
}

impl Binary {
    fn open(path: &Path) -> Self {
        // SAFETY: the process has this file mapped as its code, so it is not being changed.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) }).ok();
        Self { path: path.to_owned(), lines: OnceLock::new(), bytes }
    }

    fn place(&self, offset: u64) -> Option<Place> {
        let bytes = self.bytes.as_deref()?;
        // SAFETY: the mapping does not move, and outlives the table, which never leaves `self`.
        let lasting = unsafe { &*std::ptr::from_ref(bytes) };
        let lines = self.lines.get_or_init(|| LineTable::read(lasting).ok().map(Mutex::new));
        let address = warpdiff_image::elf::parse(bytes).ok()?.segments().find_map(|segment| {
            let (start, size) = segment.file_range();
            (start..start + size).contains(&offset).then(|| segment.address() + (offset - start))
        })?;
        let lines = lines.as_ref()?.lock().ok()?;
        let frames = lines.frames(address).ok()?;
        let mut own = frames.iter().filter(|frame| is_users(frame.file));
        own.find_map(|frame| Some(Place { file: frame.file.into(), line: frame.line? }))
    }
}

/// Whether a file is none of a vendor's, the system's, a compiler's or warpdiff's.
fn is_users(file: &str) -> bool {
    const LIBRARIES: [&str; 12] = [
        "c++/",
        "cccl/",
        "crt/",
        "cub/",
        "cuda/",
        "cuda_runtime.h",
        "hip/",
        "hipcub/",
        "rocprim/",
        "thrust/",
        "warpdiff/",
        "bits/",
    ];
    let is_library = |(at, mark): (usize, &str)| {
        LIBRARIES.iter().any(|library| file[at + mark.len()..].starts_with(library))
    };
    let name = file.rsplit('/').next().unwrap_or(file);
    let is_made =
        name.starts_with(['<']) || name.starts_with("tmpxft_") || name.ends_with(".stub.c");
    let is_system = file.starts_with("/usr/include/") || name.ends_with(".rs");
    !(is_made || is_system || file.match_indices("/include/").any(is_library))
}

/// Makes the callers of one process.
pub(crate) struct Callers {
    process: u32,
    /// Its code: the addresses, their file if they have one, and the offset in that.
    code: Vec<(Range<u64>, Option<Arc<Binary>>, u64)>,
    /// By the device, inode and path.
    binaries: HashMap<String, Arc<Binary>>,
    stacks: HashMap<Vec<u64>, Caller>,
}

impl Callers {
    pub fn new(process: u32) -> Self {
        Self { process, code: Vec::new(), binaries: HashMap::new(), stacks: HashMap::new() }
    }

    /// To be called when an address may have come to mean other code.
    pub fn forget(&mut self) {
        self.code.clear();
        self.stacks.clear();
    }

    /// The caller with these addresses, which end at a 0.
    pub fn at(&mut self, addresses: &[u64]) -> Caller {
        let addresses = addresses.split(|&address| address == 0).next().unwrap_or_default();
        if let Some(known) = self.stacks.get(addresses) {
            return known.clone();
        }
        if !addresses.iter().all(|at| self.code.iter().any(|(code, ..)| code.contains(at))) {
            self.read_maps();
        }
        let frame = |at: &u64| {
            let (code, binary, offset) = self.code.iter().find(|(code, ..)| code.contains(at))?;
            Some((binary.clone()?, offset + (at - code.start)))
        };
        let frames = addresses.iter().filter_map(frame).collect();
        let caller = Caller(Arc::new(Stack { frames, place: OnceLock::new() }));
        if self.stacks.len() < MOST_STACKS {
            self.stacks.insert(addresses.to_vec(), caller.clone());
        }
        caller
    }

    fn read_maps(&mut self) {
        let maps = fs::read(format!("/proc/{}/maps", self.process)).unwrap_or_default();
        let mut before = std::mem::take(&mut self.binaries);
        let code = |line: &str| {
            let [range, rights, offset, file] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let hex = |text| u64::from_str_radix(text, 16).ok();
            let (start, end) = range.split_once('-').filter(|_| rights.contains('x'))?;
            let binary = file.find('/').map(|path| {
                let open = || {
                    before
                        .remove(file)
                        .unwrap_or_else(|| Arc::new(Binary::open(file[path..].as_ref())))
                };
                self.binaries.entry(file.to_owned()).or_insert_with(open).clone()
            });
            Some((hex(start)?..hex(end)?, binary, hex(offset)?))
        };
        self.code = String::from_utf8_lossy(&maps).lines().filter_map(code).collect();
    }
}
