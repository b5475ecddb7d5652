//! How amdsim reads machine code: with the disassembler of the user's ROCm, and with LLVM's own
//! for whatever that one is too old to know.

use super::comgr::Comgr;
use super::llvm::Llvm;
use std::cell::OnceCell;
use warpdiff_amdsim::{Disassembler, Executable};
use warpdiff_hal::{Architecture, Unavailable};
use warpdiff_image::Unreadable;

/// The disassemblers for one architecture.
pub struct AmdDisassembler {
    arch: Architecture,
    comgr: Option<Comgr>,
    /// Loaded when comgr first refuses an instruction.
    llvm: OnceCell<Option<Llvm>>,
}

impl AmdDisassembler {
    /// Either of the two is enough.
    pub fn open(arch: Architecture) -> Result<Self, Unavailable> {
        let why_not_comgr = match Comgr::open(arch) {
            Ok(comgr) => return Ok(Self { arch, comgr: Some(comgr), llvm: OnceCell::new() }),
            Err(why) => why,
        };
        let llvm = Llvm::open(arch).map_err(|why| Unavailable {
            message: format!(
                "the simulator needs a disassembler for {arch}, ROCm's or LLVM's\ncomgr: \
                 {why_not_comgr}\nLLVM: {why}\nhelp: run `warpdiff setup` or `pip install \
                 'warpdiff[amd]'`, or set ROCM_PATH to a ROCm that supports this GPU"
            ),
            hardware_present: false,
        })?;
        Ok(Self { arch, comgr: None, llvm: Some(llvm).into() })
    }

    /// Decodes a code object, for kernels to see at `address`.
    pub fn load(&self, code_object: &[u8], address: u64) -> Result<Executable, Unreadable> {
        Executable::load(code_object, self.arch, address, self)
    }
}

impl Disassembler for AmdDisassembler {
    fn instruction(&self, code: &[u8]) -> Option<(String, usize)> {
        let by_llvm =
            || self.llvm.get_or_init(|| Llvm::open(self.arch).ok()).as_ref()?.instruction(code);
        self.comgr.as_ref().and_then(|comgr| comgr.instruction(code)).or_else(by_llvm)
    }
}
