//! The exported functions, as `hip_runtime_api.h` declares them. A pointer that the runtime writes
//! through is an `Option<&mut T>`, which C passes alike.

#![allow(non_snake_case)]

use crate::arguments::{self, Pointers};
use crate::gpu::{Handle, MOST_THREADS, QueuedLaunch};
use crate::module::file_at;
use crate::process::serve;
use crate::status::{Result, Status};
use std::ffi::{CStr, c_char};
use warpdiff_hal::Family;

/// A launch waits for a queue this long, so a fault can come to light in a later launch too.
const QUEUE: usize = 16;

/// `hipDeviceProp_tR0600`, which starts with the product's name, and where it has `gcnArchName`.
type Properties = [u8; 1472];
const ARCH_NAME: usize = 1160;

/// Exports each function, served with the process's lock held.
macro_rules! export {
    ($(fn $name:ident($process:tt $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> u32 {
            serve(stringify!($name), |$process| $body)
        }
    )*};
}

fn give<T>(place: Option<&mut T>, value: T) -> Result {
    place.map(|place| *place = value).ok_or(Status::INVALID_VALUE)
}

/// No stream is ever made, so any but the null one is a wrong handle.
fn null_stream(stream: Handle) -> Result {
    Status::INVALID_HANDLE.unless(stream == 0)
}

/// # Safety
/// `name` must be null or a C string.
unsafe fn text<'a>(name: *const c_char) -> Result<&'a str> {
    Status::INVALID_VALUE.unless(!name.is_null())?;
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(name) }.to_str().or(Err(Status::NOT_FOUND))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorName(code: u32) -> *const c_char {
    Status::of(code).name.as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetErrorString(code: u32) -> *const c_char {
    Status::of(code).description.as_ptr()
}

export! {
    fn hipStreamCreateWithFlags(_, stream: Option<&mut Handle>, _flags: u32) {
        give(stream, 0)
    }

    fn hipInit(process, flags: u32) {
        Status::INVALID_VALUE.unless(flags == 0)?;
        process.current().map(drop)
    }

    fn hipRuntimeGetVersion(process, version: Option<&mut i32>) {
        give(version, if process.rocm < 7 { 60_342_134 } else { 70_051_831 })
    }

    fn hipGetDeviceCount(process, count: Option<&mut i32>) {
        give(count, process.gpus.len() as i32)?;
        process.current().map(drop)
    }

    fn hipSetDevice(process, ordinal: i32) {
        process.select(ordinal)
    }

    fn hipDeviceGetAttribute(process, value: Option<&mut i32>, attribute: u32, ordinal: i32) {
        let arch = process.numbered(ordinal)?.arch;
        give(value, match attribute {
            // MaxBlockDimX to Z, and MaxThreadsPerBlock.
            26..=28 | 56 => MOST_THREADS as i32,
            // MaxGridDimX, and then Y and Z.
            29 => i32::MAX,
            30 | 31 => 1 << 16,
            // MaxSharedMemoryPerBlock.
            74 => arch.shared_limit as i32,
            // WarpSize.
            87 => arch.lanes as i32,
            _ => return Err(Status::INVALID_VALUE),
        })
    }

    fn hipGetDevicePropertiesR0600(process, properties: Option<&mut Properties>, ordinal: i32) {
        let (arch, mut all): (_, Properties) = (process.numbered(ordinal)?.arch, [0; _]);
        let features = if matches!(arch.family, Family::Cdna(_)) { ":sramecc+:xnack-" } else { "" };
        let names = [(0, format!("Stand-in {arch}")), (ARCH_NAME, format!("{arch}{features}"))];
        for (at, name) in names {
            all[at..][..name.len()].copy_from_slice(name.as_bytes());
        }
        give(properties, all)
    }

    fn hipDeviceSynchronize(process) {
        process.idle().map(drop)
    }

    fn hipMalloc(process, address: Option<&mut Handle>, size: usize) {
        give(address, if size == 0 { 0 } else { process.current()?.allocate(size)? })
    }

    fn hipFree(process, address: Handle) {
        if address == 0 { Ok(()) } else { process.idle()?.free(address) }
    }

    fn hipMemcpyHtoD(process, to: Handle, from: *const u8, size: usize) {
        let to = process.idle()?.bytes(to, size)?;
        Status::INVALID_VALUE.unless(!from.is_null())?;
        // SAFETY: the caller has `size` bytes there.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), size) };
        Ok(())
    }

    fn hipMemcpyDtoH(process, to: *mut u8, from: Handle, size: usize) {
        let from = process.idle()?.bytes(from, size)?;
        Status::INVALID_VALUE.unless(!to.is_null())?;
        // SAFETY: the caller has room for `size` bytes there.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), size) };
        Ok(())
    }

    fn hipModuleLoadData(process, module: Option<&mut Handle>, image: *const u8) {
        // SAFETY: the caller gives a whole file.
        give(module, process.current()?.load(unsafe { file_at(image) }?)?)
    }

    fn hipModuleUnload(process, module: Handle) {
        process.current()?.unload(module)
    }

    fn hipModuleGetFunction(
        process, function: Option<&mut Handle>, module: Handle, name: *const c_char
    ) {
        // SAFETY: the caller gives a C string.
        give(function, process.current()?.function(module, unsafe { text(name) }?)?)
    }

    fn hipModuleGetGlobal(
        process, address: Option<&mut Handle>, size: Option<&mut usize>, module: Handle,
        name: *const c_char
    ) {
        // SAFETY: the caller gives a C string.
        let found = process.current()?.variable(module, unsafe { text(name) }?)?;
        give(address, found.0).or(give(size, found.1))
    }

    fn hipModuleLaunchKernel(
        process, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        shared: u32, stream: Handle, list: Pointers, extra: Pointers
    ) {
        null_stream(stream)?;
        let is_full = process.current()?.queued() >= QUEUE;
        let gpu = if is_full { process.idle() } else { process.current() }?;
        // SAFETY: the caller lays them out as the header says.
        let arguments = unsafe { arguments::read(gpu.kernel(function)?.parameters(), list, extra) }?;
        gpu.launch(QueuedLaunch { function, grid: [gx, gy, gz], block: [bx, by, bz], shared, arguments })
    }

    fn hipEventCreate(process, event: Option<&mut Handle>) {
        give(event, process.current()?.event())
    }

    fn hipEventDestroy(process, event: Handle) {
        process.current()?.destroy(event)
    }

    fn hipEventRecord(process, event: Handle, stream: Handle) {
        null_stream(stream)?;
        process.current()?.record(event)
    }

    fn hipEventElapsedTime(process, milliseconds: Option<&mut f32>, start: Handle, end: Handle) {
        let gpu = process.current()?;
        give(milliseconds, (gpu.time(end)? - gpu.time(start)?).as_secs_f32() * 1e3)
    }
}
