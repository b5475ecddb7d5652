//! Thin calls of the HIP runtime that return `Result`, and the handles that they give.

use super::sys::{Attribute, Functions, Handle, Properties, Status};
use crate::dlopen::{Library, c_text};
use crate::gpu::{DeviceRange, DriverError};
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use warpdiff_hal::PackedLaunch;

type Result<T> = std::result::Result<T, DriverError>;

/// A loaded HIP runtime.
#[derive(Clone, Copy)]
pub(super) struct Runtime(Functions);

/// A loaded module, until [`Runtime::unload`] empties it.
pub(super) struct RawModule(Handle);

/// A kernel of a loaded module.
pub(super) struct Function(Handle);

/// An event, until [`Runtime::destroy`] empties it.
pub(super) struct RawEvent(Handle);

impl Runtime {
    pub fn resolve(library: &Library) -> std::result::Result<Self, String> {
        Functions::resolve(library, "hip").map(Self)
    }

    fn check(&self, code: Status) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: both take any status, and give a static string.
        let (name, description) =
            unsafe { (c_text((self.0.GetErrorName)(code)), c_text((self.0.GetErrorString)(code))) };
        Err(DriverError::new(code, name, description))
    }

    /// Starts the runtime, and counts its GPUs.
    pub fn count(&self) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the flags must be zero.
        self.check(unsafe { (self.0.Init)(0) })?;
        // SAFETY: it writes one int.
        self.check(unsafe { (self.0.GetDeviceCount)(&mut count) })?;
        Ok(count as u32)
    }

    /// `6.3.42134`.
    pub fn version(&self) -> Result<String> {
        let mut version = 0;
        // SAFETY: it writes one int.
        self.check(unsafe { (self.0.RuntimeGetVersion)(&mut version) })?;
        Ok(format!("{}.{}.{}", version / 10_000_000, version / 100_000 % 100, version % 100_000))
    }

    /// Makes this the GPU that the thread's calls go to.
    pub fn select(&self, ordinal: u32) -> Result<()> {
        // SAFETY: the runtime checks the ordinal.
        self.check(unsafe { (self.0.SetDevice)(ordinal as c_int) })
    }

    pub fn attribute(&self, ordinal: u32, attribute: Attribute) -> Result<u64> {
        let mut value = 0;
        // SAFETY: it writes one int.
        self.check(unsafe {
            (self.0.DeviceGetAttribute)(&mut value, attribute, ordinal as c_int)
        })?;
        // Some limits of 2^32 - 1 come back as -1.
        Ok(u64::from(value as u32))
    }

    /// The product's name, and the architecture with its feature suffixes.
    pub fn names(&self, ordinal: u32) -> Result<[String; 2]> {
        let mut all = Properties::ZERO;
        // SAFETY: `Properties` has the size and alignment of the struct that it fills.
        self.check(unsafe { (self.0.GetDevicePropertiesR0600)(&mut all, ordinal as c_int) })?;
        Ok([all.name, all.gcn_arch_name].map(|text| {
            CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
        }))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: it takes nothing.
        self.check(unsafe { (self.0.DeviceSynchronize)() })
    }

    pub fn allocate(&self, size: usize) -> Result<DeviceRange> {
        let mut address = null_mut();
        // SAFETY: it writes one pointer.
        self.check(unsafe { (self.0.Malloc)(&mut address, size) })?;
        Ok(DeviceRange { address: address as u64, size })
    }

    pub fn free(&self, span: DeviceRange) -> Result<()> {
        // SAFETY: the runtime refuses an address that it did not allocate.
        self.check(unsafe { (self.0.Free)(span.address as Handle) })
    }

    pub fn upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<()> {
        let (from, size) = (bytes.as_ptr().cast_mut().cast(), bytes.len().min(to.size));
        // SAFETY: the copy stays within both sides, only reads `bytes`, and is done on return.
        self.check(unsafe { (self.0.MemcpyHtoD)(to.address as Handle, from, size) })
    }

    pub fn download(&self, from: DeviceRange, bytes: &mut [u8]) -> Result<()> {
        let (to, size) = (bytes.as_mut_ptr().cast(), bytes.len().min(from.size));
        // SAFETY: the copy stays within both sides, and is done on return.
        self.check(unsafe { (self.0.MemcpyDtoH)(to, from.address as Handle, size) })
    }

    /// The runtime may read `image` for as long as the module is loaded.
    pub fn load(&self, image: &[u8]) -> Result<RawModule> {
        let mut module = null_mut();
        // SAFETY: it writes one handle, and the image is a whole code object from hiprtc.
        self.check(unsafe { (self.0.ModuleLoadData)(&mut module, image.as_ptr().cast()) })?;
        Ok(RawModule(module))
    }

    pub fn unload(&self, module: &mut RawModule) -> Result<()> {
        let handle = std::mem::replace(&mut module.0, null_mut());
        // SAFETY: the handle is a loaded module's, or null, which the runtime refuses.
        self.check(unsafe { (self.0.ModuleUnload)(handle) })
    }

    pub fn function(&self, module: &RawModule, name: &CStr) -> Result<Function> {
        let mut function = null_mut();
        // SAFETY: a loaded module and a C string; it writes one handle.
        self.check(unsafe { (self.0.ModuleGetFunction)(&mut function, module.0, name.as_ptr()) })?;
        Ok(Function(function))
    }

    pub fn variable(&self, module: &RawModule, name: &CStr) -> Result<DeviceRange> {
        let (mut address, mut size) = (null_mut(), 0);
        // SAFETY: a loaded module and a C string; it writes one pointer and one size.
        self.check(unsafe {
            (self.0.ModuleGetGlobal)(&mut address, &mut size, module.0, name.as_ptr())
        })?;
        Ok(DeviceRange { address: address as u64, size })
    }

    pub fn stream(&self) -> Result<u64> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = null_mut();
        // SAFETY: it writes one handle.
        self.check(unsafe { (self.0.StreamCreateWithFlags)(&mut stream, NON_BLOCKING) })?;
        Ok(stream as u64)
    }

    pub fn event(&self) -> Result<RawEvent> {
        let mut event = null_mut();
        // SAFETY: it writes one handle.
        self.check(unsafe { (self.0.EventCreate)(&mut event) })?;
        Ok(RawEvent(event))
    }

    pub fn destroy(&self, event: &mut RawEvent) -> Result<()> {
        let handle = std::mem::replace(&mut event.0, null_mut());
        // SAFETY: the handle is an event's, or null, which the runtime refuses.
        self.check(unsafe { (self.0.EventDestroy)(handle) })
    }

    pub fn record(&self, event: &RawEvent) -> Result<()> {
        // SAFETY: an event, and the null stream.
        self.check(unsafe { (self.0.EventRecord)(event.0, null_mut()) })
    }

    pub fn elapsed(&self, start: &RawEvent, end: &RawEvent) -> Result<f32> {
        let mut milliseconds = 0.0;
        // SAFETY: two events; it writes one float.
        self.check(unsafe { (self.0.EventElapsedTime)(&mut milliseconds, start.0, end.0) })?;
        Ok(milliseconds)
    }

    /// See [`crate::gpu::Driver::launch`].
    pub fn launch(
        &self,
        function: &Function,
        launch: &PackedLaunch,
        arguments: &mut [Vec<u8>],
    ) -> Result<()> {
        let mut pointers: Vec<_> =
            arguments.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();
        let list = if pointers.is_empty() { null_mut() } else { pointers.as_mut_ptr() };
        let PackedLaunch { grid: [gx, gy, gz], block: [bx, by, bz], shared, .. } = *launch;
        let (kernel, stream, extra) = (function.0, null_mut(), null_mut());
        // SAFETY: there is an argument of the right size for each parameter, which the call
        // copies. `extra` must be null beside them.
        self.check(unsafe {
            (self.0.ModuleLaunchKernel)(kernel, gx, gy, gz, bx, by, bz, shared, stream, list, extra)
        })
    }
}
