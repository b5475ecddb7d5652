//! Linking the objects with the project's libraries and a GPU runtime.

use super::{Compiler, Output, Request};
use crate::compile::offline::run;
use crate::search::library_folders;
use std::fs;
use std::path::{Path, PathBuf};
use warpdiff_cxx::renames::host::{LIBRARIES, towards};
use warpdiff_cxx::{diagnostics, machine};
use warpdiff_hal::{CompilerReads, Fault, Kind, Module, Side, Unit};

const PRODUCT: &str = "linked";

/// A linker script of the runtime's libraries. A compiler's driver takes it for a library, and so
/// keeps it in its place after the objects.
const RUNTIME_SCRIPT: &str = "runtime.so";

const EXPORTS: (&str, &str) = ("exports.map", "{ global: warpdiff_*; local: *; };\n");

/// How the names of the vendors' libraries begin.
const VENDORS: [&str; 9] = ["cub", "cud", "cuf", "curand", "cus", "nv", "nccl", "hip", "roc"];

/// How many of the symbols that nothing defines a summary names.
const MOST_NAMED: usize = 5;

pub(super) fn nothing_to_build() -> Fault {
    Fault::new(Kind::Spec, "there is no file to build")
}

/// Whether a file is for the linker.
pub(super) fn takes(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    [".o", ".a", ".so"].iter().any(|end| name.ends_with(end)) || name.contains(".so.")
}

/// The flags that only the linker gets.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Libraries {
    /// From `-L`.
    folders: Vec<PathBuf>,
    /// Each `-lNAME` and each file, in order.
    inputs: Vec<String>,
    /// From `-Wl,` and `-Xlinker`.
    options: Vec<String>,
}

/// The compiler's flags, and the linker's. The other vendor's libraries become this one's.
pub(super) fn split(flags: &[String], side: Side, compat: bool) -> (Vec<String>, Libraries) {
    let (mut others, mut found) = (Vec::new(), Libraries::default());
    let absolute = |path: &str| std::path::absolute(path).unwrap_or_else(|_| path.into());
    let twin = |name: &str| {
        let mut pairs = LIBRARIES.iter().map(|library| towards(side, library.names));
        let found = pairs.find(|&(from, _)| from == name && (compat || side == Side::Cuda));
        found.map_or(name, |(_, to)| to).to_owned()
    };
    let mut flags = flags.iter();
    while let Some(flag) = flags.next() {
        let mut value = |joined: &str| match joined {
            "" => flags.next().cloned().unwrap_or_default(),
            joined => joined.to_owned(),
        };
        let is_nvccs = ["-lineinfo", "-link", "-lib", "-ldir", "-lto", "-ltoir"].contains(&&**flag);
        if let Some(name) = flag.strip_prefix("-l").filter(|_| !is_nvccs) {
            found.inputs.push(format!("-l{}", twin(&value(name))));
        } else if let Some(folder) = flag.strip_prefix("-L") {
            found.folders.push(absolute(&value(folder)));
        } else if let Some(list) = flag.strip_prefix("-Wl,").or(flag.strip_prefix("-Xlinker")) {
            found.options.extend(value(list.trim_start_matches('=')).split(',').map(str::to_owned));
        } else if !flag.starts_with('-') && takes(flag.as_ref()) {
            found.inputs.push(absolute(flag).to_string_lossy().into_owned());
        } else {
            others.push(flag.clone());
        }
    }
    (others, found)
}

impl Compiler {
    /// The vendor's libraries that a program gets without naming them: what follows `-l`, and each
    /// one's file. An install of runtimes alone has only these versioned names.
    fn own_libraries(&self) -> Vec<(&'static str, String)> {
        let major = self.runtime_major();
        let names: &[_] = match self.side {
            Side::Cuda => &[("cudart", major), ("cuda", 1), ("nvrtc", major)],
            Side::Hip => &[("amdhip64", major), ("hiprtc", major)],
        };
        names.iter().map(|&(name, major)| (name, format!("lib{name}.so.{major}"))).collect()
    }

    pub(super) fn link(
        &self,
        request: &Request,
        unit: &Unit,
        objects: &[PathBuf],
        libraries: &Libraries,
    ) -> Result<Module, Fault> {
        // nvcc does not keep an option in its place among the libraries.
        if let Some(option) = libraries.options.iter().find(|it| it.ends_with("-whole-archive")) {
            let fault =
                Fault::new(Kind::Unsupported, format!("the linker can't be given {option}"));
            return Err(fault.help("name the archive's objects in its place"));
        }
        let prefixes = self.driver.prefixes().into_iter().chain(["/usr".into()]);
        let installed = Vec::from_iter(prefixes.flat_map(|prefix| library_folders(&prefix)));
        let find = |file: &str| installed.iter().map(|it| it.join(file)).find(|it| it.is_file());
        let mut runtime = request.runtime.to_vec();
        let (mut inputs, mut folders) = (libraries.inputs.clone(), libraries.folders.clone());
        // HIP has no library for the driver's calls, and the runtime is always a shared one.
        inputs.retain(|it| it != "-lcudart_static" && (self.side == Side::Cuda || it != "-lcuda"));
        for (name, file) in self.own_libraries() {
            if !runtime.iter().any(|given| given.ends_with(&file)) {
                let Some(own) = find(&file) else { continue };
                folders.extend(own.parent().map(Path::to_owned));
                // First, since libamdhip64 has hiprtc's names too, and would leave it unneeded.
                runtime.insert(0, own);
            }
            inputs.retain(|input| input.strip_prefix("-l") != Some(name));
        }
        // A math library of the vendor's is in its install, which the loader may not search.
        let names = inputs.iter().filter_map(|input| input.strip_prefix("-l"));
        let vendors = names.filter(|name| VENDORS.iter().any(|start| name.starts_with(start)));
        let files = Vec::from_iter(vendors.filter_map(|name| find(&format!("lib{name}.so"))));
        folders.extend(files.iter().filter_map(|file| Some(file.parent()?.to_owned())));

        // A library's own needs are the loader's business: the runtime may be a substitute by then.
        let mut options = Vec::from(
            ["--trace", "--enable-new-dtags", "--allow-shlib-undefined"].map(String::from),
        );
        options.extend(folders.iter().map(|folder| format!("-rpath={}", folder.display())));
        let is_library = matches!(request.output, Output::Library { .. });
        if is_library {
            let exports = format!("--version-script={}", EXPORTS.0);
            options.extend(["--no-undefined".into(), "--gc-sections".into(), exports]);
        }
        options.extend_from_slice(&libraries.options);
        let quoted =
            String::from_iter(runtime.iter().map(|file| format!("\"{}\" ", file.display())));
        let script = if runtime.is_empty() {
            "/* none */".to_owned()
        } else {
            format!("INPUT(AS_NEEDED({quoted}))\n")
        };
        fs::write(unit.scratch.join(RUNTIME_SCRIPT), script)
            .and_then(|()| fs::write(unit.scratch.join(EXPORTS.0), EXPORTS.1))
            .map_err(|error| {
                machine::fault(format!("write to {}", unit.scratch.display()), error)
            })?;

        let mut command = self.driver.linker(unit.build, &options);
        command.current_dir(unit.scratch).args(is_library.then_some("-shared"));
        command.args(["-o", PRODUCT]).args(objects).arg(RUNTIME_SCRIPT);
        command.args(folders.iter().map(|folder| format!("-L{}", folder.display()))).args(inputs);
        let ran = run(&mut command)
            .map_err(|error| machine::fault(format!("run {}", self.name()), error))?;
        let log = ran.map_err(|log| self.link_error(unit, &log))?;
        let image = fs::read(unit.scratch.join(PRODUCT))
            .map_err(|error| machine::fault("read what the linker wrote", error))?;
        let traced = log.lines().map(PathBuf::from).filter(|file| file.is_absolute());
        let files = traced.filter(|file| file.is_file() && !file.starts_with(request.scratch));
        let reads = CompilerReads { files: Some(files.collect()), folders: Vec::new() };
        Ok(Module { image, reads, ..Module::default() })
    }

    fn link_error(&self, unit: &Unit, log: &str) -> Fault {
        // `--trace` lists each input on a line by itself.
        let said = Vec::from_iter(log.lines().filter(|line| line.contains(": "))).join("\n");
        let mut fault = self.refusal(unit, &said);
        let file = unit.sources.main().path.display();
        fault.summary = format!("{} can't link {file}:", self.name());
        let undefined = diagnostics::undefined(&said);
        if undefined.is_empty() {
            return fault;
        }
        let names = Vec::from_iter(undefined.iter().take(MOST_NAMED).map(|it| format!("`{it}`")));
        fault.summary += &format!(" nothing defines {}", names.join(", "));
        fault.help("check the declaration's types against the definition's, and name the file or the library (-lNAME) that has it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_linkers_flags_are_set_apart_and_libraries_get_their_twins_names() {
        let flags = "-O2 -lineinfo -lcublas -L /opt/lib -fopenmp -l OpenCL /a/libx.so.1 -Wl,-z,now";
        let flags = Vec::from_iter(flags.split(' ').map(String::from));
        let (rest, found) = split(&flags, Side::Hip, true);
        assert_eq!(rest, ["-O2", "-lineinfo", "-fopenmp"]);
        assert_eq!(found.folders, [Path::new("/opt/lib")]);
        assert_eq!(found.inputs, ["-lhipblas", "-lOpenCL", "/a/libx.so.1"]);
        assert_eq!(found.options, ["-z", "now"]);
        assert_eq!(split(&flags, Side::Hip, false).1.inputs[0], "-lcublas");
    }
}
