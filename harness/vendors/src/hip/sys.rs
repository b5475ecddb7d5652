//! The raw table of the HIP runtime's functions, and the constants that go with it.

use crate::dlopen::function_table;
use std::ffi::{c_char, c_int, c_uint, c_void};

/// `hipError_t`.
pub(super) type Status = c_uint;
/// A module, function, stream or event, or an address on the device.
pub(super) type Handle = *mut c_void;

function_table! {
    /// Each name follows `hip`.
    struct Functions {
        fn Init(c_uint) -> Status;
        fn RuntimeGetVersion(*mut c_int) -> Status;
        fn GetErrorName(Status) -> *const c_char;
        fn GetErrorString(Status) -> *const c_char;
        fn GetDeviceCount(*mut c_int) -> Status;
        fn SetDevice(c_int) -> Status;
        fn DeviceGetAttribute(*mut c_int, Attribute, c_int) -> Status;
        // The unsuffixed symbol fills the struct of ROCm 5.
        fn GetDevicePropertiesR0600(*mut Properties, c_int) -> Status;
        fn DeviceSynchronize() -> Status;
        fn Malloc(*mut Handle, usize) -> Status;
        fn Free(Handle) -> Status;
        fn MemcpyHtoD(Handle, *mut c_void, usize) -> Status;
        fn MemcpyDtoH(*mut c_void, Handle, usize) -> Status;
        fn ModuleLoadData(*mut Handle, *const c_void) -> Status;
        fn ModuleUnload(Handle) -> Status;
        fn ModuleGetFunction(*mut Handle, Handle, *const c_char) -> Status;
        fn ModuleGetGlobal(*mut Handle, *mut usize, Handle, *const c_char) -> Status;
        fn StreamCreateWithFlags(*mut Handle, c_uint) -> Status;
        fn EventCreate(*mut Handle) -> Status;
        fn EventDestroy(Handle) -> Status;
        fn EventRecord(Handle, Handle) -> Status;
        fn EventElapsedTime(*mut f32, Handle, Handle) -> Status;
        // The function, grid, block, shared bytes, stream, `kernelParams` and `extra`.
        fn ModuleLaunchKernel(
            Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint,
            Handle, *mut *mut c_void, *mut *mut c_void
        ) -> Status;
    }
}

/// The values of `hipDeviceAttribute_t` that are asked for.
#[repr(u32)]
#[derive(Clone, Copy, Debug)]
pub(crate) enum Attribute {
    MaxBlockDimX = 26,
    MaxBlockDimY = 27,
    MaxBlockDimZ = 28,
    MaxGridDimX = 29,
    MaxGridDimY = 30,
    MaxGridDimZ = 31,
    MaxThreadsPerBlock = 56,
    MaxSharedMemoryPerBlock = 74,
    WarpSize = 87,
}

/// `hipDeviceProp_tR0600`, of which only the two names are read. Its suffix fixes its layout.
#[repr(C, align(8))]
pub(crate) struct Properties {
    pub name: [u8; 256],
    _between: [u8; 904],
    pub gcn_arch_name: [u8; 256],
    _rest: [u8; 56],
}

const _: () = assert!(size_of::<Properties>() == 1472);
const _: () = assert!(std::mem::offset_of!(Properties, gcn_arch_name) == 1160);

impl Properties {
    pub const ZERO: Self =
        Self { name: [0; _], _between: [0; _], gcn_arch_name: [0; _], _rest: [0; _] };
}

/// Only types are taken from hip-sys, so the library that it links stays out of the test.
#[cfg(all(test, feature = "check-hip-sys"))]
mod tests {
    use super::*;
    use crate::gpu::status;
    use hip_sys::hiprt::{self, hipDeviceAttribute_t, hipError_t};

    /// The type that a closure gives, with hip-sys's names for C's types turned into ours.
    fn signature<Input, Output>(_: impl FnOnce(Input) -> Output) -> String {
        let paths = regex::Regex::new(r"\w+::").unwrap();
        let mut text = paths.replace_all(std::any::type_name::<Output>(), "").into_owned();
        for (theirs, ours) in [
            ("hipError_t", "u32"),
            ("hipDeviceAttribute_t", "Attribute"),
            ("hipDeviceProp_t", "Properties"),
            ("ihipModule_t", "c_void"),
            ("ihipModuleSymbol_t", "c_void"),
            ("ihipEvent_t", "c_void"),
            ("ihipStream_t", "c_void"),
        ] {
            text = text.replace(theirs, ours);
        }
        text
    }

    #[test]
    fn every_function_has_the_signature_that_hip_sys_gives_it() {
        macro_rules! check {
            ($($ours:ident = $theirs:ident($($hole:tt)*);)*) => {
                // Names every field, so a new function can't go unchecked.
                let _ = |Functions { $($ours: _),* }| ();
                $(assert_eq!(
                    signature(|table: Functions| table.$ours),
                    signature(|()| hiprt::$theirs as unsafe extern "C" fn($($hole)*) -> _),
                    stringify!($theirs)
                );)*
            };
        }
        check! {
            Init = hipInit(_);
            RuntimeGetVersion = hipRuntimeGetVersion(_);
            GetErrorName = hipGetErrorName(_);
            GetErrorString = hipGetErrorString(_);
            GetDeviceCount = hipGetDeviceCount(_);
            SetDevice = hipSetDevice(_);
            DeviceGetAttribute = hipDeviceGetAttribute(_, _, _);
            GetDevicePropertiesR0600 = hipGetDeviceProperties(_, _);
            DeviceSynchronize = hipDeviceSynchronize();
            Malloc = hipMalloc(_, _);
            Free = hipFree(_);
            MemcpyHtoD = hipMemcpyHtoD(_, _, _);
            MemcpyDtoH = hipMemcpyDtoH(_, _, _);
            ModuleLoadData = hipModuleLoadData(_, _);
            ModuleUnload = hipModuleUnload(_);
            ModuleGetFunction = hipModuleGetFunction(_, _, _);
            ModuleGetGlobal = hipModuleGetGlobal(_, _, _, _);
            StreamCreateWithFlags = hipStreamCreateWithFlags(_, _);
            EventCreate = hipEventCreate(_);
            EventDestroy = hipEventDestroy(_);
            EventRecord = hipEventRecord(_, _);
            EventElapsedTime = hipEventElapsedTime(_, _, _);
            ModuleLaunchKernel = hipModuleLaunchKernel(_, _, _, _, _, _, _, _, _, _, _);
        }
    }

    #[test]
    fn every_constant_has_the_value_that_hip_sys_gives_it() {
        use hipDeviceAttribute_t::*;
        use hipError_t::*;
        for (ours, theirs) in [
            (Attribute::MaxBlockDimX, hipDeviceAttributeMaxBlockDimX),
            (Attribute::MaxBlockDimY, hipDeviceAttributeMaxBlockDimY),
            (Attribute::MaxBlockDimZ, hipDeviceAttributeMaxBlockDimZ),
            (Attribute::MaxGridDimX, hipDeviceAttributeMaxGridDimX),
            (Attribute::MaxGridDimY, hipDeviceAttributeMaxGridDimY),
            (Attribute::MaxGridDimZ, hipDeviceAttributeMaxGridDimZ),
            (Attribute::MaxThreadsPerBlock, hipDeviceAttributeMaxThreadsPerBlock),
            (Attribute::MaxSharedMemoryPerBlock, hipDeviceAttributeMaxSharedMemoryPerBlock),
            (Attribute::WarpSize, hipDeviceAttributeWarpSize),
        ] {
            assert_eq!(ours as u32, theirs as u32, "{theirs:?}");
        }
        for (ours, theirs) in [
            (status::INVALID_VALUE, hipErrorInvalidValue),
            (status::OUT_OF_MEMORY, hipErrorOutOfMemory),
            (status::INVALID_CONFIGURATION, hipErrorInvalidConfiguration),
            (status::NO_DEVICE, hipErrorNoDevice),
            (status::ILLEGAL_ADDRESS, hipErrorIllegalAddress),
            (status::OUT_OF_RESOURCES, hipErrorLaunchOutOfResources),
            (status::LAUNCH_TIMEOUT, hipErrorLaunchTimeOut),
            (status::LAUNCH_FAILURE, hipErrorLaunchFailure),
        ] {
            assert_eq!(ours, theirs as u32, "{theirs:?}");
        }
        assert_eq!(size_of::<hipError_t>(), size_of::<Status>());
        assert_eq!(size_of::<hipDeviceAttribute_t>(), size_of::<Attribute>());
    }
}
