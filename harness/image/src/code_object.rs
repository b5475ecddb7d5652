//! What an AMD code object says of its kernels, in the MessagePack of its `AMDGPU` note.

use crate::elf::Elf;
use crate::error::Unreadable;
use object::LittleEndian;
use object::read::elf::SectionHeader;
use serde::Deserialize;
use warpdiff_hal::{Architecture, Class, Kernel, Parameter, Usage};

/// `NT_AMDGPU_METADATA`.
const METADATA: u32 = 32;
/// Where an ELF header has `EI_ABIVERSION`, which is 2 for version 4 of code objects.
const ABI_VERSION: usize = 8;

/// What a kernel without `__launch_bounds__` is compiled for.
const DEFAULT_MAX_THREADS: u64 = 1024;

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
}

/// One kernel of a code object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct KernelMetadata {
    /// Its lowered name.
    #[serde(rename = ".name")]
    pub name: String,
    /// Its parameters, then the hidden arguments that the runtime fills.
    #[serde(rename = ".args", default)]
    pub arguments: Vec<Argument>,
    /// Bytes of static shared memory (LDS).
    #[serde(rename = ".group_segment_fixed_size")]
    pub static_shared: u64,
    /// Bytes of scratch memory for each thread.
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch: u64,
    /// The most threads that a block may have.
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_threads: u64,
    /// Lanes in a wave.
    #[serde(rename = ".wavefront_size")]
    pub wave_size: u32,
    /// Scalar registers.
    #[serde(rename = ".sgpr_count")]
    pub sgprs: u32,
    /// Vector registers.
    #[serde(rename = ".vgpr_count")]
    pub vgprs: u32,
    /// Spills of vector registers.
    #[serde(rename = ".vgpr_spill_count", default)]
    pub vgpr_spills: u32,
}

/// One entry of a kernel's argument segment.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Argument {
    /// Where it starts in the segment.
    #[serde(rename = ".offset")]
    pub offset: usize,
    /// Its size in bytes.
    #[serde(rename = ".size")]
    pub size: usize,
    /// `global_buffer`, `by_value`, `hidden_block_count_x` and so on.
    #[serde(rename = ".value_kind")]
    pub kind: String,
}

impl KernelMetadata {
    /// The arguments that the source declares.
    pub fn parameters(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"))
    }

    /// The kernel under its lowered name. Of its parameters' types, only pointers are told apart.
    pub fn to_kernel(&self) -> Kernel {
        let parameter = |argument: &Argument| Parameter {
            size: argument.size,
            class: if argument.kind == "global_buffer" { Class::Pointer } else { Class::Other },
        };
        Kernel {
            name: self.name.clone(),
            lowered: self.name.clone(),
            parameters: self.parameters().map(parameter).collect(),
            static_shared: self.static_shared,
            max_threads: Some(self.max_threads).filter(|&most| most != DEFAULT_MAX_THREADS),
            usage: Some(Usage {
                registers: self.vgprs,
                scalar_registers: Some(self.sgprs),
                spilled_bytes: Some(4 * u64::from(self.vgpr_spills)),
                local_bytes: self.scratch,
                lanes: self.wave_size,
            }),
        }
    }
}

/// Every kernel of a code object.
pub fn kernels(code_object: &[u8]) -> Result<Vec<KernelMetadata>, Unreadable> {
    Ok(notes(code_object)?.into_iter().flat_map(|note| note.kernels).collect())
}

/// What a code object was compiled for: `gfx942`, `gfx90a:xnack-`.
pub fn target(code_object: &[u8]) -> Result<String, Unreadable> {
    let triple = notes(code_object)?.into_iter().find_map(|note| note.target);
    let arch = triple.and_then(|triple| Some(triple[triple.find("gfx")?..].to_owned()));
    let unnamed = || Unreadable::because("it names no architecture, as version 4 and later do");
    arch.or_else(|| target_in_header(code_object)).ok_or_else(unnamed)
}

/// The same from the ELF header, for a simulated architecture. A kernel that is written in assembly
/// has notes of its author's, which need not name one.
fn target_in_header(code_object: &[u8]) -> Option<String> {
    let flags = Elf::parse(code_object).ok()?.elf_header().e_flags.get(LittleEndian).0;
    let arch = Architecture::all().find(|arch| arch.simulated_machine == Some(flags as u8))?;
    let features = [("sramecc", 10), ("xnack", 8)].map(|(name, shift)| match flags >> shift & 3 {
        2 => format!(":{name}-"),
        3 => format!(":{name}+"),
        _ => String::new(),
    });
    // Before version 4, those bits had other meanings.
    (code_object[ABI_VERSION] >= 2).then(|| format!("{arch}{}", features.concat()))
}

fn notes(code_object: &[u8]) -> Result<Vec<Note>, Unreadable> {
    let elf = Elf::parse(code_object).map_err(Unreadable::because)?;
    let mut found = Vec::new();
    for section in elf.elf_section_table().iter() {
        let notes = section.notes(LittleEndian, code_object).map_err(Unreadable::because)?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(Unreadable::because)?;
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == METADATA {
                found.push(rmp_serde::from_slice(note.desc()).map_err(Unreadable::because)?);
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_names_the_architecture_where_the_notes_do_not() {
        let mut file = include_bytes!("../../../fuzz/seeds/code_object/gfx942.hsaco").to_vec();
        let key = file.windows(13).position(|bytes| bytes == b"amdhsa.target").unwrap();
        file[key] = b'x';
        // The flags are those of LLVM's AMDGPUUsage.
        for (version, flags, want) in [
            (3, 0x54c_u32, Some("gfx942")),
            (2, 0xb4f, Some("gfx950:sramecc-:xnack+")),
            (1, 0x54c, None),
            (3, 0x5ff, None),
        ] {
            file[ABI_VERSION] = version;
            file[48..52].copy_from_slice(&flags.to_le_bytes());
            assert_eq!(target(&file).ok().as_deref(), want);
        }
    }
}
