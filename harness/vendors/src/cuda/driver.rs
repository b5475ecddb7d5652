//! Owning types over cudarc's thin driver calls.

use crate::dlopen::Library;
use crate::gpu::{DeviceRange, Driver, DriverError};
use crate::search::{SearchPath, variable};
use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUfunction_attribute};
use cudarc::driver::{CudaContext, CudaEvent, result, sys};
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use warpdiff_hal::arena::PageLock;
use warpdiff_hal::{DeviceInfo, Limits, PackedLaunch, Side};

/// The driver's library comes with the kernel module, not with a toolkit. These are where
/// container runtimes, WSL and NixOS put it without always telling the loader.
const SEARCH: SearchPath = SearchPath {
    variables: &[],
    installs: &["/usr/local/nvidia", "/usr/lib/wsl", "/run/opengl-driver"],
    wheels: &[],
    parts: &[],
};

/// The variable that gives the path of a library to use in place of NVIDIA's.
pub(super) const DRIVER: &str = "WARPDIFF_CUDA_DRIVER";

static MAJOR_VERSION: OnceLock<u32> = OnceLock::new();

/// The library that the user has named as the driver.
pub(super) fn substitute() -> Option<PathBuf> {
    std::path::absolute(variable(DRIVER)?).ok()
}

/// cudarc asks the loader for `libcuda.so` before any other name. This has a worker's loader find
/// the substitute under that name, through a link in `scratch`.
pub fn redirect(worker: &mut Command, scratch: &Path) {
    let Some(library) = substitute() else { return };
    let folder = scratch.join("driver");
    // An earlier worker's link will do, and `load` notices if there is none.
    _ = std::fs::create_dir(&folder);
    _ = std::os::unix::fs::symlink(library, folder.join("libcuda.so"));
    let mut path = folder.into_os_string();
    path.extend(variable("LD_LIBRARY_PATH").iter().flat_map(|old| [":".as_ref(), old.as_os_str()]));
    worker.env("LD_LIBRARY_PATH", path);
}

/// Loads the substitute, and makes sure that cudarc will call no other library.
fn load_substitute(file: &Path) -> Result<(), String> {
    let entry = |file: &Path| {
        // SAFETY: the address is only compared.
        unsafe { Library::open(file)?.function::<*const c_void>("cuInit") }
    };
    let own = entry(file).map_err(|why| format!("{}: {why}", file.display()))?;
    let same = entry(Path::new("libcuda.so")) == Ok(own);
    same.then_some(()).ok_or_else(|| "the loader prefers another libcuda.so".to_owned())
}

/// Loads the driver. Nothing else here may be called before, since cudarc panics without it.
pub(super) fn load() -> Result<(), String> {
    if let Some(file) = substitute() {
        return load_substitute(&file);
    }
    // cudarc loads by name alone, which finds a library that is loaded already.
    SEARCH.load(&["libcuda.so.1"], |_| Ok(()))?;
    // SAFETY: it only tries to load the library.
    let present = unsafe { sys::is_culib_present() };
    present.then_some(()).ok_or_else(|| "libcuda.so.1 is not NVIDIA's driver".to_owned())
}

/// Starts the driver, and counts its GPUs.
pub(super) fn count() -> Result<u32, DriverError> {
    result::init()?;
    Ok(result::device::get_count()? as u32)
}

/// The newest CUDA that the driver runs, once a GPU is open.
pub(super) fn major_version() -> Option<u32> {
    MAJOR_VERSION.get().copied()
}

impl From<result::DriverError> for DriverError {
    fn from(error: result::DriverError) -> Self {
        let text = |text: Result<&CStr, _>| Some(text.ok()?.to_string_lossy().into_owned());
        Self::new(error.0 as u32, text(error.error_name()), text(error.error_string()))
    }
}

/// A GPU's primary context.
pub(super) struct Cuda {
    context: Arc<CudaContext>,
    /// The most shared memory that a kernel can opt in to.
    shared: i32,
    /// A substitute for NVIDIA's driver is spared the calls that only add speed.
    is_substitute: bool,
}

impl Cuda {
    pub fn open(ordinal: u32) -> Result<(Self, DeviceInfo), DriverError> {
        use Attribute::*;
        let context = CudaContext::new(ordinal as usize)?;
        let get = |attribute| context.attribute(attribute).map(|value| value as u64);
        let three = |[x, y, z]: [Attribute; 3]| Ok::<_, DriverError>([get(x)?, get(y)?, get(z)?]);
        let limits = Limits {
            threads: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            block: three([
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
            ])?,
            grid: three([
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
                CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
            ])?,
            extent: None,
            shared: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        };
        let mut version = 0;
        // SAFETY: it writes one int.
        unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
        _ = MAJOR_VERSION.set(version as u32 / 1000);
        let (major, minor) = context.compute_capability()?;
        let info = DeviceInfo {
            name: crate::gpu::through(context.name()?, substitute()),
            side: Side::Cuda,
            arch: format!("sm_{major}{minor}"),
            driver: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
            warp_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)? as u32,
            emulated: false,
            limits,
        };
        Ok((
            Self {
                shared: info.limits.shared as i32,
                context,
                is_substitute: substitute().is_some(),
            },
            info,
        ))
    }

    /// Calls go to the thread's current context, and a process may have several GPUs open.
    fn bind(&self) -> Result<(), DriverError> {
        Ok(self.context.bind_to_thread()?)
    }
}

pub(super) struct Memory {
    span: DeviceRange,
    context: Arc<CudaContext>,
}

impl AsRef<DeviceRange> for Memory {
    fn as_ref(&self) -> &DeviceRange {
        &self.span
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this owns the allocation, and every run waits for its launches.
        _ = (self.context.bind_to_thread())
            .and_then(|()| unsafe { result::free_sync(self.span.address) });
    }
}

/// Host memory that is registered with the driver.
struct Registered {
    address: usize,
    context: Arc<CudaContext>,
}

impl Drop for Registered {
    fn drop(&mut self) {
        // SAFETY: this owns the registration, and every run waits for its copies.
        _ = (self.context.bind_to_thread())
            .map(|()| unsafe { sys::cuMemHostUnregister(self.address as *mut c_void) });
    }
}

pub(super) struct Module {
    handle: sys::CUmodule,
    context: Arc<CudaContext>,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this owns the module, and every run waits for its launches.
        _ = (self.context.bind_to_thread())
            .and_then(|()| unsafe { result::module::unload(self.handle) });
    }
}

impl Driver for Cuda {
    type Memory = Memory;
    type Module = Module;
    type Function = sys::CUfunction;
    type Event = CudaEvent;

    const LOAD_ADVICE: &str = "the compiler's version must not be above the CUDA version that \
        nvidia-smi shows; point CUDA_PATH at an older toolkit, or update the driver";

    fn allocate(&self, size: usize) -> Result<Memory, DriverError> {
        self.bind()?;
        // SAFETY: the memory is only ever reached through the driver.
        let address = unsafe { result::malloc_sync(size) }?;
        Ok(Memory { span: DeviceRange { address, size }, context: self.context.clone() })
    }

    unsafe fn lock_pages(&self, pages: &mut [u8]) -> Option<PageLock> {
        self.bind().ok().filter(|()| !self.is_substitute)?;
        let start = pages.as_mut_ptr().cast();
        // SAFETY: the caller keeps the pages mapped for as long as they are registered.
        unsafe { sys::cuMemHostRegister_v2(start, pages.len(), 0) }.result().ok()?;
        Some(Box::new(Registered { address: start as usize, context: self.context.clone() }))
    }

    fn upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<(), DriverError> {
        self.bind()?;
        // SAFETY: the copy stays within both sides, and has read `bytes` when it returns.
        Ok(unsafe { result::memcpy_htod_sync(to.address, &bytes[..bytes.len().min(to.size)]) }?)
    }

    unsafe fn queue_upload(&self, to: DeviceRange, bytes: &[u8]) -> Result<(), DriverError> {
        if self.is_substitute {
            return self.upload(to, bytes);
        }
        self.bind()?;
        let bytes = &bytes[..bytes.len().min(to.size)];
        // SAFETY: the copy stays within both sides, and the caller keeps `bytes` until it is done.
        Ok(unsafe { result::memcpy_htod_async(to.address, bytes, result::stream::null()) }?)
    }

    fn download(&self, from: DeviceRange, bytes: &mut [u8]) -> Result<(), DriverError> {
        self.bind()?;
        let size = bytes.len().min(from.size);
        // SAFETY: the copy stays within both sides, and is complete when it returns.
        Ok(unsafe { result::memcpy_dtoh_sync(&mut bytes[..size], from.address) }?)
    }

    fn load(&self, image: &[u8]) -> Result<Module, DriverError> {
        self.bind()?;
        // SAFETY: the image is a whole cubin, or PTX that ends in a NUL, which the driver copies.
        let handle = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
        Ok(Module { handle, context: self.context.clone() })
    }

    fn function(&self, module: &Module, name: &CStr) -> Result<sys::CUfunction, DriverError> {
        use CUfunction_attribute::*;
        use result::function::{get_function_attribute, set_function_attribute};
        // SAFETY: the module is loaded, and so is the function that comes from it.
        unsafe {
            let function = result::module::get_function(module.handle, name.to_owned())?;
            let fixed = get_function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let rest = self.shared - fixed;
            set_function_attribute(
                function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                rest,
            )?;
            Ok(function)
        }
    }

    fn variable(&self, module: &Module, name: &CStr) -> Result<DeviceRange, DriverError> {
        // SAFETY: the module is loaded.
        let (address, size) =
            unsafe { result::module::get_global(module.handle, name.to_owned()) }?;
        Ok(DeviceRange { address, size })
    }

    fn launch(
        &self,
        function: &sys::CUfunction,
        launch: &PackedLaunch,
        arguments: &mut [Vec<u8>],
    ) -> Result<(), DriverError> {
        let mut pointers: Vec<_> =
            arguments.iter_mut().map(|bytes| bytes.as_mut_ptr().cast()).collect();
        let (grid, block, stream) =
            (launch.grid.into(), launch.block.into(), result::stream::null());
        // SAFETY: there is an argument of the right size for each parameter, which the call
        // copies. The kernel reaches device memory alone.
        unsafe {
            result::launch_kernel(*function, grid, block, launch.shared, stream, &mut pointers)
        }?;
        Ok(())
    }

    fn stream(&self) -> Result<u64, DriverError> {
        self.bind()?;
        Ok(result::stream::create(result::stream::StreamKind::NonBlocking)? as u64)
    }

    fn synchronize(&self) -> Result<(), DriverError> {
        Ok(result::ctx::synchronize()?)
    }

    fn mark(&self) -> Result<CudaEvent, DriverError> {
        let timing = Some(sys::CUevent_flags::CU_EVENT_DEFAULT);
        Ok(self.context.default_stream().record_event(timing)?)
    }

    fn elapsed(&self, start: &CudaEvent, end: &CudaEvent) -> Result<f32, DriverError> {
        Ok(start.elapsed_ms(end)?)
    }
}
