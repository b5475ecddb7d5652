//! A module, loaded into this process.

use super::abi::{KernelEntry, Origins, SanitizerHooks, SetFlush};
use super::patches::Patcher;
use super::sanitize::{HOOKS, LineIndex};
use crate::layout::{AddressMap, HostImage, ORIGINS, PlacedKernel, PlacedVariable, SharedMemory};
use std::error::Error;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use warpdiff_hal::{Fault, Kernel, Symbol};

/// A kernel of a loaded module.
pub(super) struct LoadedKernel {
    pub described: Kernel,
    pub entry: KernelEntry,
    /// See [`PlacedKernel::function`].
    pub function: usize,
    pub shared: SharedMemory,
    pub refusal: Option<Fault>,
}

/// A loaded module.
pub(super) struct LoadedModule {
    pub kernels: Vec<LoadedKernel>,
    pub map: AddressMap,
    /// See [`HostImage::takes_turns`].
    pub takes_turns: bool,
    patcher: Patcher,
    sites: OnceLock<LineIndex>,
    /// The module's table of hooks, from the data origin.
    hooks: isize,
    /// Those that a buffer can stand for, from the data origin.
    variables: Vec<PlacedVariable>,
    /// The writable data as it was loaded, by offset from the data origin.
    pristine: Vec<(isize, Vec<u8>)>,
    origins: unsafe extern "C" fn() -> Origins,
    set_flush: Option<SetFlush>,
    /// Keeps the pointers above valid.
    _code: libloading::Library,
}

/// Gives the OS thread its usual floating-point mode back when dropped.
pub(super) struct FloatModeGuard<'a>(&'a LoadedModule);

impl Drop for FloatModeGuard<'_> {
    fn drop(&mut self) {
        self.0.flush(false);
    }
}

impl LoadedModule {
    pub fn load(image: &[u8], symbols: &[Symbol]) -> Result<Self, Fault> {
        Self::link(HostImage::from_bytes(image)?, symbols).map_err(|error| {
            let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
            warpdiff_cxx::machine::fault("load the compiled module", format!("{error}{cause}"))
        })
    }

    fn link(image: HostImage, symbols: &[Symbol]) -> Result<Self, Box<dyn Error>> {
        let code = open(&image.shared_object)?;
        // SAFETY: `warpdiff/entry.h` gives these functions these types, and the image's ranges
        // are the library's own sections.
        unsafe {
            let origins: unsafe extern "C" fn() -> Origins = *code.get(ORIGINS)?;
            let data = origins().data;
            let base = data.wrapping_offset(image.map.extent.start);
            let mut kernels = Vec::new();
            for PlacedKernel { described, entry, function, shared, refusal } in image.kernels {
                let entry = std::mem::transmute::<*mut u8, KernelEntry>(base.add(entry as usize));
                let function = base.add(function as usize).expose_provenance();
                kernels.push(LoadedKernel { described, entry, function, shared, refusal });
            }
            let mut variables = Vec::new();
            for symbol in symbols {
                let address: unsafe extern "C" fn() -> isize = *code.get(&symbol.lowered)?;
                let offset = address() - data as isize;
                variables.push(PlacedVariable {
                    name: symbol.name.clone(),
                    lowered: symbol.lowered.clone(),
                    offset,
                    size: symbol.size,
                });
            }
            let copy = |range: &std::ops::Range<isize>| {
                let bytes = std::slice::from_raw_parts(data.offset(range.start), range.len());
                (range.start, bytes.to_vec())
            };
            let pristine = image.data.iter().map(copy).collect();
            let set_flush = image.flush.then_some(*code.get("warpdiff_set_flush")?);
            let hooks: *mut u8 = *code.get("warpdiff_hooks")?;
            Ok(Self {
                kernels,
                takes_turns: image.takes_turns,
                patcher: Patcher::new(base, &image.patches),
                map: image.map,
                sites: OnceLock::new(),
                hooks: hooks.offset_from(data),
                variables,
                pristine,
                origins,
                set_flush,
                _code: code,
            })
        }
    }

    fn origins(&self) -> Origins {
        // SAFETY: the library is loaded, and the function only takes two addresses.
        unsafe { (self.origins)() }
    }

    /// Where the other variables are counted from.
    pub fn data_origin(&self) -> *mut u8 {
        self.origins().data
    }

    pub fn sites(&self) -> &LineIndex {
        let base = || self.data_origin().wrapping_offset(self.map.extent.start).addr();
        self.sites.get_or_init(|| LineIndex::new(base(), &self.map.lines))
    }

    /// Where this OS thread's `__shared__` variables are counted from.
    pub fn thread_local_origin(&self) -> *mut u8 {
        self.origins().thread_local
    }

    /// Readies this OS thread to run blocks, and gives it the module's floating-point mode for a while.
    pub fn enter(&self) -> FloatModeGuard<'_> {
        self.patcher.enter(self.thread_local_origin());
        self.flush(true);
        FloatModeGuard(self)
    }

    fn flush(&self, on: bool) {
        if let Some(set_flush) = self.set_flush {
            // SAFETY: the library is loaded, and the scheduler does no floating-point arithmetic.
            unsafe { set_flush(on) }
        }
    }

    /// Puts every variable back as it was loaded.
    pub fn reset(&mut self) {
        let data = self.origins().data;
        for (offset, bytes) in &self.pristine {
            // SAFETY: the bytes came from there, and `&mut self` means that no kernel runs.
            unsafe { data.offset(*offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
        }
    }

    /// Makes the module call the sanitizers, until the next [`LoadedModule::reset`].
    pub fn install_hooks(&mut self) -> Result<(), Fault> {
        // SAFETY: `runtime.cpp` gives the table this type, and no kernel runs.
        let restored = unsafe {
            self.data_origin().offset(self.hooks).cast::<SanitizerHooks>().write(HOOKS);
            self.patcher.set(false)
        };
        restored.map_err(|error| warpdiff_cxx::machine::fault("turn the sanitizers on", error))
    }

    /// Makes the module faster, if the system allows it, until the hooks are next installed.
    pub fn patch(&mut self) {
        // SAFETY: `&mut self` means that no kernel runs.
        _ = unsafe { self.patcher.set(true) };
    }

    /// The bytes of the variable that the spec calls `name`.
    pub fn variable(&mut self, name: &str) -> Option<&mut [u8]> {
        let variable = self.variables.iter().find(|variable| variable.name == name)?;
        // SAFETY: the module gave this address and size, and `&mut self` means that no kernel runs.
        Some(unsafe {
            let start = self.origins().data.offset(variable.offset);
            std::slice::from_raw_parts_mut(start, variable.size)
        })
    }
}

/// Loads a shared library from memory, since temporary folders are often mounted `noexec`.
fn open(bytes: &[u8]) -> Result<libloading::Library, Box<dyn Error>> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"warpdiff-module".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error().into());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(bytes)?;
    // `dlopen` returns the library that it already has for a path, and descriptor numbers are
    // reused. So each load gets a path of its own: its serial number in binary, spelled with
    // `./` for 0 and `../fd/` for 1, both of which stay in the same folder.
    static LOADED: AtomicU64 = AtomicU64::new(0);
    let serial = format!("{:b}", LOADED.fetch_add(1, Ordering::Relaxed));
    let detour = serial.replace('0', "./").replace('1', "../fd/");
    let path = format!("/proc/self/fd/{detour}{}", file.as_raw_fd());
    // SAFETY: running the user's code is the purpose, and a worker process contains its faults.
    Ok(unsafe { libloading::Library::new(path) }?)
}
