//! Ways in which a GPU or its driver could be wrong, for `doctor --qualify` to find.

use super::machine::simulator_of;
use object::{Object, ObjectSection};
use warpdiff_amdsim::Disassembler;
use warpdiff_hal::{Architecture, Family};
use warpdiff_image::embedded;
use warpdiff_runtime::{Call, Host};
use warpdiff_vendors::sim::AmdDisassembler;

/// Where an ELF file has the low byte of its flags, which names the architecture.
const MACHINE: usize = 48;
/// Which of `hipModuleLaunchKernel`'s arguments are the size of shared memory and the list of pointers.
const SHARED: usize = 7;
const POINTERS: usize = 9;

/// What `HIP_STANDIN_DEFECT` asks for.
#[derive(PartialEq)]
pub enum Defect {
    /// `flip:MNEMONIC:BIT`: one of the 6 lowest bits of that instruction's result is wrong.
    Flip { mnemonic: String, bit: u32 },
    /// `short-shared`: a block gets only half of its dynamic shared memory.
    ShortShared,
    /// `lost-arguments`: a kernel gets zeros for its arguments after the sixth, and so may fault.
    LostArguments,
    /// `silent-access`: an illegal address ends its kernel, and is not reported.
    SilentAccess,
}

impl Defect {
    pub fn named(text: &str) -> Self {
        match text.split(':').collect::<Vec<_>>()[..] {
            ["flip", mnemonic, bit] => {
                Self::Flip { mnemonic: mnemonic.to_owned(), bit: bit.parse().unwrap() }
            }
            ["short-shared"] => Self::ShortShared,
            ["lost-arguments"] => Self::LostArguments,
            ["silent-access"] => Self::SilentAccess,
            _ => panic!("there is no defect `{text}`"),
        }
    }
}

/// Changes a call on its way to the runtime. A module also becomes one for the GPU's simulator.
pub fn tamper(defect: Option<&Defect>, arch: Architecture, call: &mut Call, host: &mut dyn Host) {
    let (simulator, words) = (simulator_of(arch), &mut call.words);
    match (call.name, defect) {
        ("hipModuleLaunchKernel", Some(Defect::ShortShared))
            if words[SHARED] <= arch.shared_limit =>
        {
            words[SHARED] /= 2
        }
        ("hipModuleLaunchKernel", Some(Defect::LostArguments)) if words[POINTERS] != 0 => {
            let (first_six, zeros) = (host.bytes(words[POINTERS], 6 * 8).unwrap(), put(host, &[0]));
            words[POINTERS] = put(host, &[first_six, zeros.to_le_bytes().repeat(500)].concat());
        }
        ("hipModuleLoadData", _) => {
            let length =
                embedded::length(&mut |at, size| host.bytes(words[1] + at as u64, size).ok());
            let mut file = host.bytes(words[1], length.unwrap().unwrap()).unwrap();
            if simulator != arch {
                file[MACHINE] = simulator.simulated_machine.unwrap();
                let name = arch.name.as_bytes();
                while let Some(at) = file.windows(name.len()).position(|text| text == name) {
                    file[at..][..name.len()].copy_from_slice(simulator.name.as_bytes());
                }
            }
            if let Some(Defect::Flip { mnemonic, bit }) = defect {
                miswire(&mut file, simulator, mnemonic, *bit);
            }
            words[1] = put(host, &file);
        }
        _ => {}
    }
}

/// The address of new pages of the worker's that start with these bytes.
fn put(host: &mut dyn Host, bytes: &[u8]) -> u64 {
    let (address, _) = host.map(bytes.len() as u64).unwrap();
    host.write(address, bytes).unwrap();
    address
}

/// Makes an instruction wrong wherever an `s_nop` follows it, as one does in each probe. A `v_xor_b32`
/// on its result takes that place.
fn miswire(file: &mut [u8], arch: Architecture, mnemonic: &str, bit: u32) {
    let disassembler = AmdDisassembler::open(arch).expect("one comes with each compiler");
    let elf = warpdiff_image::elf::parse(file).expect("it is a code object");
    let code = elf.section_by_name(".text").and_then(|section| section.file_range());
    let (start, size) = code.expect("it has code");
    let (mut code, mut result) = (&mut file[start as usize..][..size as usize], None::<u32>);
    while let Some((text, size)) = disassembler.instruction(code) {
        let (name, operands) = text.trim().split_once(' ').unwrap_or_default();
        if let Some(register) = result.filter(|_| name == "s_nop") {
            // VOP2: the opcode, the destination, the second source, and an inline constant as the first.
            let xor: u32 = if matches!(arch.family, Family::Rdna(_)) { 0x1d } else { 0x15 };
            let word = xor << 25 | register << 17 | register << 9 | (128 + 2u32.pow(bit));
            code[..4].copy_from_slice(&word.to_le_bytes());
        }
        let is_it = name.trim_end_matches("_e32").trim_end_matches("_e64") == mnemonic;
        let first = operands.trim_start_matches(['v', '[']).split([',', ':']).next();
        result = first.filter(|_| is_it).map(|number| number.parse::<u32>().expect("a VGPR"));
        code = &mut code[size..];
    }
}
