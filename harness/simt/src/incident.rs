//! What went wrong in a launch, told by instruction, and how that becomes a fault in the source.

use crate::Memory;
use warpdiff_hal::trace::Log;
use warpdiff_hal::{Fault, Kind, Place};

/// Something that a kernel did wrong, or that could not be done for it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Incident {
    /// Its class.
    pub kind: Kind,
    /// What happened, and in which thread.
    pub message: String,
    /// The instructions involved, the chief one first.
    pub sites: Vec<CodeSite>,
    /// The name of the allocation involved.
    pub buffer: Option<String>,
    /// How to mend the kernel, where one way is usual.
    pub help: Option<&'static str>,
    /// Whether it is a race between two threads of one block.
    pub is_race_within_block: bool,
    /// The exception that a GPU would raise, where the kind does not tell.
    pub exception: Option<Exception>,
}

/// An end to a launch that has an error code of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    /// An `assert` failed.
    Assertion,
    /// An address was no multiple of its access's size.
    Misaligned,
}

/// An instruction's part in an incident.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSite {
    /// What was done there: `read`, `written`, `used`.
    pub role: &'static str,
    /// The instruction, then the calls that led to it.
    pub stack: Vec<u32>,
}

/// An address, in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// ``element 7 of 32 in `x` ``.
    pub text: String,
    /// The name of the allocation that it is in or near.
    pub buffer: Option<String>,
}

impl Location {
    /// A byte of a block's shared memory, which has `size`.
    pub fn shared(offset: i64, size: usize) -> Self {
        Self { text: format!("byte {offset} of {size} in shared memory"), buffer: None }
    }

    /// A byte of a thread's local memory, which has `size`.
    pub fn local(offset: i64, size: usize) -> Self {
        Self { text: format!("byte {offset} of {size} in local memory"), buffer: None }
    }
}

impl Incident {
    /// One with no site yet.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let (message, sites) = (message.into(), Vec::new());
        Self {
            kind,
            message,
            sites,
            buffer: None,
            help: None,
            is_race_within_block: false,
            exception: None,
        }
    }

    /// Adds an instruction that is involved.
    pub fn at(mut self, role: &'static str, stack: Vec<u32>) -> Self {
        self.sites.push(CodeSite { role, stack });
        self
    }

    /// The fault in the kernel of this name. `places` gives a site's own line, and then that of
    /// each call that it was inlined through.
    pub fn into_fault(self, kernel: &str, places: &dyn Fn(u32) -> Vec<Place>) -> Fault {
        let help = self.help.or((self.kind == Kind::Unsupported)
            .then_some("this is a limit of the simulator; an [[expect]] can skip the test on it"));
        let locate = |site: &CodeSite| {
            Some((site.role, site.stack.iter().flat_map(|&at| places(at)).find(is_the_users)?))
        };
        let sites: Vec<_> = self.sites.iter().filter_map(locate).collect();
        let mut message = format!("in `{kernel}`, {}", self.message);
        for (role, place) in sites.iter().filter(|_| self.sites.len() > 1) {
            message += &format!("\n{role} at {}:{}", place.file.display(), place.line);
        }
        let mut places: Vec<_> = sites.into_iter().map(|(_, place)| place).collect();
        places.dedup();
        let fault = Fault { buffer: self.buffer, ..Fault::located(self.kind, places, message) };
        help.into_iter().fold(fault, Fault::help)
    }
}

/// Adds a launch's faults to those of a run, which keeps one for each kind, buffer and set of lines.
pub fn add_new(known: &mut Vec<Fault>, found: impl Iterator<Item = Fault>) {
    let within = |a: &Fault, b: &Fault| a.places.iter().all(|place| b.places.contains(place));
    for fault in found {
        let is_same = |old: &Fault| {
            (old.kind, &old.buffer) == (fault.kind, &fault.buffer)
                && within(old, &fault)
                && within(&fault, old)
        };
        if !known.iter().any(is_same) {
            known.push(fault);
        }
    }
}

/// Gives each instruction of the traced launch that has just ended its line of the user's.
pub fn place_sites(memory: &Memory, places: &dyn Fn(u32) -> Vec<Place>) {
    let Some(trace) = &memory.trace else { return };
    let Log { sites, current_sites, .. } = &mut *trace.log();
    for &at in current_sites.values() {
        let site = &mut sites[at as usize];
        site.place = places(site.code).into_iter().find(is_the_users);
    }
}

/// Whether a line is not in a header of a compiler's or of warpdiff's.
fn is_the_users(place: &Place) -> bool {
    let folders = [
        "/comgr-",
        "<warpdiff>/",
        "/include/warpdiff/",
        "/warpdiff-shared-math.h",
        "/include/hip/",
        "/lib/clang/",
        "/include/c++/",
        "/triton/language/",
    ];
    let file = place.file.to_string_lossy();
    place.line != 0 && !folders.iter().any(|folder| file.contains(folder))
}
