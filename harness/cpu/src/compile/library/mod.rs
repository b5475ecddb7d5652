//! Building the library of a `[[call]]`: the source's host code, with its device code appended.
//!
//! The source is compiled twice, as the vendors' compilers do it, and the host's pass has none of
//! the device's macros. A kernel or a variable has the same mangled name in both.

mod api;
mod device;

pub use api::runtime_major;

use super::elf::ObjectFile;
use super::headers::HeaderFolder;
use super::rewrite::Space;
use super::{HostBuild, HostToolchain, diagnostics, machine_fault};
use crate::layout::{CalledImage, Shadow};
use std::fs;
use std::path::PathBuf;
use warpdiff_cxx::calls;
use warpdiff_hal::{Fault, Module, Side, Unit};

/// The folder of the API's headers and the entries. As a system folder, it is not rewritten.
pub(super) const GENERATED: &str = "generated/include/warpdiff";
const ENTRIES: &str = "warpdiff-entries.h";

/// The macros that only the device's pass has.
const DEVICE_MACROS: [&str; 10] = [
    "__CUDA_ARCH__",
    "__HIP_DEVICE_COMPILE__",
    "__GFX9__",
    "__gfx942__",
    "__builtin_trap",
    // What --use_fast_math renames.
    "expf",
    "exp10f",
    "logf",
    "log10f",
    "powf",
];

/// What a build has that makes it a library.
#[derive(Clone, Copy)]
pub(crate) struct Called<'a> {
    /// C++ that follows the source, and defines what the library exports.
    pub entries: &'a str,
    /// The files of the runtime that it calls.
    pub runtime: &'a [PathBuf],
}

impl HostToolchain {
    pub(crate) fn library(&self, unit: &Unit, called: Called) -> Result<Module, Fault> {
        let build = self.prepare(unit, Some(called))?;
        let texts = unit.sources.files.iter().map(|file| &*file.text);
        let (renames, macros) = match self.side == Side::Cuda || unit.build.compat {
            true => api::renames(texts, self.side),
            false => Default::default(),
        };
        let write = |name: &str, text: &str| fs::write(build.path(GENERATED).join(name), text);
        fs::create_dir_all(build.path(GENERATED)).map_err(machine_fault)?;
        for (name, text) in api::headers(self.side) {
            write(name, &text).map_err(machine_fault)?;
        }
        write("warpdiff-renames.h", &macros).map_err(machine_fault)?;
        let entry_macros = api::renames([called.entries], self.side).1;
        write(ENTRIES, &format!("{entry_macros}{}\n", called.entries)).map_err(machine_fault)?;

        let (host, shadows) = build.host_pass(called)?;
        let device = build.run()?;
        let mut module = build.finish(Module { warnings: device.warnings, ..Module::default() })?;
        module.renames.extend(renames.iter().map(ToString::to_string));
        module.image = CalledImage { device: device.image, shadows }.append_to(host);
        Ok(module)
    }
}

impl HostBuild<'_> {
    /// The translation unit of one pass.
    pub(super) fn library_unit(&self, main: &str, pass: Space) -> String {
        // A managed variable would have to be one object in both passes.
        let mut absent = vec!["__CUDACC_RTC__", "__HIPCC_RTC__", "__managed__", "__constant__"];
        absent.extend(DEVICE_MACROS.into_iter().filter(|_| pass == Space::Host));
        let mut text = String::from_iter(absent.iter().map(|name| format!("#undef {name}\n")));
        text += "#define __constant__ __device__\n";
        text += if self.side == Side::Cuda { "#define __NVCC__ 1\n" } else { "" };
        let (api, folder) = (api::MAIN, self.path(GENERATED));
        text += &format!("#include <{api}>\n#include <warpdiff-renames.h>\n#include \"{main}\"\n");
        // The host's pass checks the entries, so they must not be a system header there.
        text += &match pass {
            Space::Host => format!(
                "#pragma GCC visibility push(default)\n#include \"{}\"\n#pragma GCC visibility pop\n",
                folder.join(ENTRIES).display()
            ),
            Space::Device => format!("#include <{ENTRIES}>\n"),
        };
        text
    }

    /// The host's library, and the functions and variables in it.
    fn host_pass(&self, called: Called) -> Result<(Vec<u8>, Vec<Shadow>), Fault> {
        let headers = HeaderFolder::write(&self.path("host-include"), self.side, self.cuda_names());
        let headers = headers.map_err(machine_fault)?;
        let text = self.preprocess(&headers, Space::Host)?;
        let source = self.source(&text).for_the_host();
        let [file, library] = ["host.cpp", "host.so"].map(|name| self.path(name));
        fs::write(&file, &source.text).map_err(machine_fault)?;

        let mut command = self.command(&headers, Space::Host);
        command.arg("-include").arg(headers.prelude()).arg(&file);
        command.args(["-shared", "-Wl,--gc-sections,-z,defs,-Bsymbolic,--as-needed", "-pthread"]);
        command.args(calls::link_options(self.unit.build));
        self.step(command.args(called.runtime).arg("-o").arg(&library), &source.foreign)?;

        let library = fs::read(library).map_err(machine_fault)?;
        let linked = ObjectFile::parse(&library).map_err(machine_fault)?;
        let reached = source.foreign_at(&linked.everything().marks("unsupported"));
        if !reached.is_empty() {
            return Err(diagnostics::unsupported(self.side, &reached));
        }
        let shadows = linked.shadows();
        Ok((library, shadows))
    }
}
