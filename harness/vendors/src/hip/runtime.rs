//! Owning types over the HIP runtime's thin calls.

use super::result::{Function, RawEvent, RawModule, Runtime};
use super::sys::Attribute;
use crate::gpu::{DeviceRange, Driver, DriverError};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use warpdiff_hal::{Architecture, DeviceInfo, Limits, PackedLaunch, Side};

static OPENED: AtomicBool = AtomicBool::new(false);

/// Whether this process has opened an AMD GPU.
pub(super) fn has_opened() -> bool {
    OPENED.load(Ordering::Relaxed)
}

/// One AMD GPU.
#[derive(Clone, Copy)]
pub(super) struct Hip {
    runtime: Runtime,
    ordinal: u32,
}

impl Hip {
    pub fn open(runtime: Runtime, ordinal: u32) -> Result<(Self, DeviceInfo), DriverError> {
        use Attribute::*;
        runtime.select(ordinal)?;
        let get = |attribute| runtime.attribute(ordinal, attribute);
        let [name, arch] = runtime.names(ordinal)?;
        let arch = Architecture::without_features(&arch).to_owned();
        let info = DeviceInfo {
            // The product's name is empty where the system lacks AMD's table of PCI ids.
            name: if name.is_empty() { format!("AMD {arch}") } else { name },
            side: Side::Hip,
            arch,
            driver: format!("HIP {}", runtime.version()?),
            warp_size: get(WarpSize)? as u32,
            emulated: false,
            limits: Limits {
                threads: get(MaxThreadsPerBlock)?,
                block: [get(MaxBlockDimX)?, get(MaxBlockDimY)?, get(MaxBlockDimZ)?],
                grid: [get(MaxGridDimX)?, get(MaxGridDimY)?, get(MaxGridDimZ)?],
                extent: Some(u32::MAX.into()),
                shared: get(MaxSharedMemoryPerBlock)?,
            },
        };
        OPENED.store(true, Ordering::Relaxed);
        Ok((Self { runtime, ordinal }, info))
    }

    /// Calls go to the thread's current device, and a process may have several GPUs open.
    fn bound(&self) -> Result<&Runtime, DriverError> {
        self.runtime.select(self.ordinal).map(|()| &self.runtime)
    }
}

pub(super) struct Memory {
    span: DeviceRange,
    hip: Hip,
}

impl AsRef<DeviceRange> for Memory {
    fn as_ref(&self) -> &DeviceRange {
        &self.span
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        _ = self.hip.bound().and_then(|runtime| runtime.free(self.span));
    }
}

pub(super) struct Module {
    raw: RawModule,
    hip: Hip,
    /// The runtime keeps pointers into the image.
    _image: Box<[u8]>,
}

impl Drop for Module {
    fn drop(&mut self) {
        _ = self.hip.bound().and_then(|runtime| runtime.unload(&mut self.raw));
    }
}

pub(super) struct Event {
    raw: RawEvent,
    hip: Hip,
}

impl Drop for Event {
    fn drop(&mut self) {
        _ = self.hip.bound().and_then(|runtime| runtime.destroy(&mut self.raw));
    }
}

impl Driver for Hip {
    type Memory = Memory;
    type Module = Module;
    type Function = Function;
    type Event = Event;

    const LOAD_ADVICE: &str = "hiprtc and the HIP runtime must come from one ROCm, which supports \
        this GPU; set ROCM_PATH to it";

    fn allocate(&self, size: usize) -> Result<Memory, DriverError> {
        Ok(Memory { span: self.bound()?.allocate(size)?, hip: *self })
    }

    fn upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<(), DriverError> {
        self.bound()?.upload(to, bytes)
    }

    fn download(&self, from: DeviceRange, bytes: &mut [u8]) -> Result<(), DriverError> {
        self.bound()?.download(from, bytes)
    }

    fn load(&self, image: &[u8]) -> Result<Module, DriverError> {
        let image = Box::from(image);
        Ok(Module { raw: self.bound()?.load(&image)?, hip: *self, _image: image })
    }

    /// AMD has no opt-in: every kernel may use all of the shared memory.
    fn function(&self, module: &Module, name: &CStr) -> Result<Function, DriverError> {
        self.bound()?.function(&module.raw, name)
    }

    fn variable(&self, module: &Module, name: &CStr) -> Result<DeviceRange, DriverError> {
        self.bound()?.variable(&module.raw, name)
    }

    fn launch(
        &self,
        function: &Function,
        launch: &PackedLaunch,
        arguments: &mut [Vec<u8>],
    ) -> Result<(), DriverError> {
        self.bound()?.launch(function, launch, arguments)
    }

    fn stream(&self) -> Result<u64, DriverError> {
        self.bound()?.stream()
    }

    fn synchronize(&self) -> Result<(), DriverError> {
        self.bound()?.synchronize()
    }

    fn mark(&self) -> Result<Event, DriverError> {
        let event = Event { raw: self.bound()?.event()?, hip: *self };
        self.runtime.record(&event.raw).map(|()| event)
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<f32, DriverError> {
        self.bound()?.elapsed(&start.raw, &end.raw)
    }
}
