//! Host code that is linked in such a way that the shim can't serve it, and how to mend that.

use crate::{Api, Call, Library};
use object::read::elf::Dyn;
use object::{Object, ObjectSection, ObjectSymbol};
use std::path::Path;
use warpdiff_hal::{Fault, Kind, Side, shown_path};

const REBUILD: &str = "link it with `nvcc -cudart shared`, or in CMake set CMAKE_CUDA_RUNTIME_LIBRARY to \
                       Shared and link CUDA::cudart, not CUDA::cudart_static";

/// Checks what a program or library asks of the loader. What is no ELF file, such as a script, passes.
pub fn check_file(path: &Path, bytes: &[u8]) -> Result<(), Fault> {
    let Ok(elf) = warpdiff_image::elf::parse(bytes) else { return Ok(()) };
    let refuse = |what: &str| Fault::new(Kind::Unsupported, format!("{} {what}", shown_path(path)));
    let mut imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
    let has_kernels =
        elf.section_by_name(".nvFatBinSegment").is_some_and(|kernels| kernels.size() > 0);
    if has_kernels && !imports.any(|symbol| symbol.name() == Ok("__cudaRegisterFatBinary")) {
        return Err(
            refuse("has a static CUDA runtime, whose calls warpdiff can't see").help(REBUILD)
        );
    }
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let Ok(Some((entries, link))) = sections.dynamic(endian, bytes) else { return Ok(()) };
    let Ok(strings) = sections.strings(endian, bytes, link) else { return Ok(()) };
    for entry in entries.iter().filter(|entry| entry.tag(endian) == object::elf::DT_NEEDED) {
        let name = String::from_utf8_lossy(entry.string(endian, strings).unwrap_or_default());
        let Some(api) =
            Api::ALL.into_iter().find(|api| name.starts_with(&format!("{}.", api.file())))
        else {
            continue;
        };
        let known = Vec::from_iter(api.libraries().map(Library::soname));
        if !known.iter().any(|known| *known == name) {
            return Err(refuse(&format!("needs {name}"))
                .help(format!("rebuild it for {}", known.join(" or "))));
        }
    }
    Ok(())
}

/// Checks a call that is to be served by an emulated GPU of this side.
pub(crate) fn check_call(call: &Call, side: Side) -> Result<(), Fault> {
    let binary = || call.caller.binary().map_or("the host code".to_owned(), shown_path);
    if call.library.api.side() != side {
        let (name, side) = (call.library.soname(), side.name().to_uppercase());
        let what = format!("{} is built for {name}, and this backend runs {side}", binary());
        return Err(Fault::new(Kind::Unsupported, what));
    }
    // NVRTC asks too, for the driver's cache, and does without.
    let file = call.caller.binary().and_then(|path| path.file_name()).unwrap_or_default();
    let is_nvrtc = file.as_encoded_bytes().starts_with(b"libnvrtc");
    // A static runtime gets all else through these, and then uses tables that are not documented.
    if !is_nvrtc
        && ["cuGetProcAddress", "cuGetExportTable"].iter().any(|name| call.name.starts_with(name))
    {
        let what = format!("{} called `{}`, as a static CUDA runtime does", binary(), call.name);
        let fault = call.fault(Kind::Unsupported, what).help(REBUILD);
        return Err(
            fault.note("NVIDIA's own libraries, such as cuBLAS, have one, and need a real GPU")
        );
    }
    Ok(())
}
