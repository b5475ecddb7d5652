//! The table against the vendors' own libraries and headers, as far as they are installed.

use super::*;
use crate::serve::wire::STACK_WORDS;
use object::{Object, ObjectSymbol};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use warpdiff_cpu::HostCompiler;
use warpdiff_vendors::installed::{self, Part};

/// A file of a part that `setup` installs. Without it the test says that it is skipped.
fn installed(part: Part, file: &str) -> Option<PathBuf> {
    let found = part.find(&installed::prefixes_to_search()).map(|folder| folder.join(file));
    if found.is_none() {
        let why = format!("`warpdiff setup` has not installed {}", part.name());
        assert!(std::env::var("WARPDIFF_REQUIRE_TOOLCHAINS").as_deref() != Ok("1"), "{why}");
        writeln!(std::io::stderr(), "skipped a check of the table of exports: {why}").unwrap();
    }
    found
}

fn row(library: Library, name: &str) -> &'static Row {
    let first = library.api.rows().iter().position(|row| row.name == name);
    first.and_then(|first| library.row(first)).unwrap_or_else(|| panic!("{name} has no row"))
}

/// Compiles C from stdin, and gives what the compiler printed.
fn compile(text: &str, include: &Path, action: &[&str]) -> String {
    let mut command = HostCompiler::find().unwrap().command();
    command.args(["-x", "c", "-w", "-D__HIP_PLATFORM_AMD__", "-", "-I"]).arg(include).args(action);
    let mut compiler = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    compiler.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    assert!(output.status.success(), "the table differs from {}", include.display());
    String::from_utf8(output.stdout).unwrap()
}

/// Has the compiler check the size of each parameter of each function that a header declares.
fn check_header(library: Library, include: &Path, header: &str, prefix: &str) {
    let mut text = compile(&format!("#include <{header}>"), include, &["-E", "-P"]);
    let declaration =
        regex::Regex::new(&format!(r"\b({prefix}[A-Z]\w*)\s*\(([^(){{}};]*)\)\s*;")).unwrap();
    let mut checks = Vec::new();
    for (_, [name, parameters]) in declaration.captures_iter(&text).map(|found| found.extract()) {
        let sizes = Vec::from_iter(row(library, name).sizes.split_whitespace());
        let parameters = parameters.split(',').map(str::trim);
        let parameters = Vec::from_iter(parameters.filter(|text| !["", "void"].contains(text)));
        // It returns a struct, whose address comes before the arguments.
        if name.ends_with("CreateChannelDesc") {
            continue;
        }
        assert_eq!(sizes.len(), parameters.len(), "{name}");
        for (size, parameter) in sizes.into_iter().zip(parameters) {
            let is_float = ["float ", "double "].iter().any(|kind| parameter.starts_with(kind));
            match parameter {
                _ if parameter.contains(['*', '[']) => assert_eq!(size, "8", "{name}"),
                _ if is_float => assert_eq!(size, "f", "{name}"),
                _ => checks.push(format!(
                    "_Static_assert(sizeof(struct {{ {parameter}; }}) == {size}, \"{name}\");"
                )),
            }
        }
    }
    assert!(checks.len() > 200, "only {} parameters were found in {header}", checks.len());
    text.extend(checks);
    compile(&text, include, &["-fsyntax-only"]);
}

#[test]
fn each_function_of_the_vendors_headers_has_a_row_with_its_parameters() {
    if let Some(include) = installed(Part::Nvcc, "targets/x86_64-linux/include") {
        check_header(
            Library { api: Api::CudaRuntime, major: 13 },
            &include,
            "cuda_runtime_api.h",
            "cuda",
        );
        check_header(Library { api: Api::CudaDriver, major: 1 }, &include, "cuda.h", "cu");
    }
    let debian = Some(PathBuf::from("/usr/include")).filter(|_| Path::new(DEBIAN).exists());
    for (major, include) in [(6, installed(Part::Clang, "include")), (5, debian)] {
        let Some(include) = include else { continue };
        check_header(
            Library { api: Api::HipRuntime, major },
            &include,
            "hip/hip_runtime_api.h",
            "hip",
        );
    }
}

const DEBIAN: &str = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";

#[test]
fn each_symbol_and_version_of_the_vendors_libraries_is_exported() {
    for (api, major, file) in [
        (Api::CudaRuntime, 13, installed(Part::Cuda, "lib/libcudart.so.13")),
        (Api::HipRuntime, 6, installed(Part::Rocm, "lib/libamdhip64.so.6")),
        (Api::HipRuntime, 5, Some(PathBuf::from(DEBIAN)).filter(|file| file.exists())),
    ] {
        let Some(bytes) = file.map(|file| std::fs::read(file).unwrap()) else { continue };
        let (library, elf) = (Library { api, major }, warpdiff_image::elf::parse(&bytes).unwrap());
        for symbol in elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
            let name = symbol.name().unwrap();
            match symbol.section() {
                object::SymbolSection::Absolute => {
                    assert!(library.symbol_versions().contains(&name.into()), "{name}")
                }
                _ => assert_eq!(row(library, name).name, name),
            }
        }
    }
}

#[test]
fn every_call_fits_in_an_event_and_every_symbol_has_a_row_in_each_release() {
    for library in Library::all() {
        for (index, first) in library.api.rows().iter().enumerate() {
            let row = library.row(index).unwrap();
            assert_eq!(row.name, first.name);
            let words = row.words(&[u64::MAX; REGISTERS], &[u64::MAX; STACK_WORDS]);
            assert!(!words.contains(&0), "{} has too many arguments", row.name);
        }
    }
}

#[test]
fn a_function_that_changed_has_each_releases_parameters() {
    let words = |major| {
        let library = Library { api: Api::CudaRuntime, major };
        row(library, "cudaMemPrefetchAsync").words(&[1, 2, 5 << 32 | 3, 6 << 32 | 4, 7, 8], &[])
    };
    assert_eq!(words(12), [1, 2, 3, 6 << 32 | 4]);
    assert_eq!(words(13), [1, 2, 5 << 32 | 3, 4, 7]);
}
