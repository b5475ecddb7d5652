//! LLVM's own disassembler, through its C interface.

use crate::dlopen::{Library, function_table};
use crate::hip::llvm::{OLDEST, libraries};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::LazyLock;
use warpdiff_amdsim::Disassembler;
use warpdiff_hal::{Architecture, Family};

type Opaque = *mut c_void;

function_table! {
    struct Api {
        fn GetVersion(*mut u32, *mut u32, *mut u32) -> ();
        fn InitializeAMDGPUTargetInfo() -> ();
        fn InitializeAMDGPUTargetMC() -> ();
        fn InitializeAMDGPUDisassembler() -> ();
        fn CreateDisasmCPUFeatures(
            *const c_char, *const c_char, *const c_char, Opaque, c_int, Opaque, Opaque
        ) -> Opaque;
        fn DisasmInstruction(Opaque, *const u8, u64, u64, *mut c_char, usize) -> usize;
        fn DisasmDispose(Opaque) -> ();
    }
}

/// The library is loaded apart from comgr's LLVM, which can be done only a few times in a process.
static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
    let file = libraries().into_iter().next();
    let file = file.ok_or_else(|| format!("there is no libLLVM {OLDEST} or later"))?;
    let api = Library::open_apart(&file).and_then(|library| Api::resolve(&library, "LLVM"));
    let api = api.map_err(|why| format!("{} can't be used: {why}", file.display()))?;
    let mut major = 0;
    // SAFETY: it writes a number through each pointer that is not null.
    unsafe { (api.GetVersion)(&raw mut major, null_mut(), null_mut()) };
    // A wheel's file has no version in its name.
    if major < OLDEST {
        return Err(format!("{} is LLVM {major}, and not {OLDEST} or later", file.display()));
    }
    tracing::debug!(file = %file.display(), "library found");
    // SAFETY: they take nothing, and run once.
    unsafe {
        (api.InitializeAMDGPUTargetInfo)();
        (api.InitializeAMDGPUTargetMC)();
        (api.InitializeAMDGPUDisassembler)();
    }
    Ok(api)
});

/// A disassembler for one architecture.
pub(super) struct Llvm {
    api: Api,
    context: NonNull<c_void>,
}

impl Llvm {
    pub fn open(arch: Architecture) -> Result<Self, String> {
        let (api, triple) = (API.clone()?, c"amdgcn-amd-amdhsa");
        let name = CString::new(arch.name).unwrap_or_default();
        // Without this, LLVM 22 refuses `v_mov_b16` on RDNA 4.
        let features = if matches!(arch.family, Family::Rdna(3..)) { c"+real-true16" } else { c"" };
        // SAFETY: all three are C strings, and the callbacks may be null.
        let context = unsafe {
            (api.CreateDisasmCPUFeatures)(
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                null_mut(),
                0,
                null_mut(),
                null_mut(),
            )
        };
        let context = NonNull::new(context).ok_or_else(|| format!("it does not know {arch}"))?;
        Ok(Self { api, context })
    }
}

impl Disassembler for Llvm {
    fn instruction(&self, code: &[u8]) -> Option<(String, usize)> {
        let mut text = [0u8; 512];
        let (context, length, room) = (self.context.as_ptr(), code.len() as u64, text.len());
        // SAFETY: the context is live, and each buffer comes with its length.
        let size = unsafe {
            (self.api.DisasmInstruction)(
                context,
                code.as_ptr(),
                length,
                0,
                text.as_mut_ptr().cast(),
                room,
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok().filter(|_| size > 0)?;
        Some((text.to_string_lossy().into_owned(), size))
    }
}

impl Drop for Llvm {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { (self.api.DisasmDispose)(self.context.as_ptr()) };
    }
}
