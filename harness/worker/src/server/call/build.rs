//! Building the library of a spec's calls, through the compile cache.

use super::prebuilt;
use crate::Platform;
use crate::server::compile::cached;
use crate::server::host;
use std::path::Path;
use warpdiff_cpu::HostCompiler;
use warpdiff_cxx::inputs::{Compiled, Inputs};
use warpdiff_cxx::{calls, sources};
use warpdiff_hal::{
    Architecture, Argument, Build, Cache, Call, Diagnostic, Fault, Kind, Module, SharedLibrary,
    Side, SourceFile, Sources, Toolchain, Unit,
};
use warpdiff_image::functions::{self, Function};
use warpdiff_image::prebuilt::{COMPILER, unbundle};
use warpdiff_runtime::{Shim, linkage};
use warpdiff_vendors::whole;

/// A worker's open toolchain.
pub struct Tools<'a> {
    pub platform: &'a Platform,
    pub arch: &'a str,
    pub toolchain: &'a dyn Toolchain,
    pub cache: &'a Cache,
}

/// Whether a build's functions could run with no device: no compiler of GPU code is asked for.
pub fn is_plain(build: &Build) -> bool {
    build.is_prebuilt() || build.compiler.as_deref() == Some(Build::HOST_COMPILER)
}

impl Tools<'_> {
    /// The module of a build that has calls.
    pub fn module(&self, build: &Build, sources: &Sources) -> Result<Module, Fault> {
        if build.is_prebuilt() {
            return self.for_library(build, sources);
        }
        let entries = calls::entries(&build.calls);
        let flags = [&build.flags[..], &calls::link_options(build)].concat();
        let linked = Build { flags, ..build.clone() };
        let module = match self.platform {
            _ if is_plain(build) => {
                self.check_needs_no_device(build)?;
                self.by_host(&linked, sources, &entries)
            }
            Platform::Cuda(_) => self.by_vendor(Side::Cuda, &linked, sources, &entries),
            Platform::Hip(_) => self.by_vendor(Side::Hip, &linked, sources, &entries),
            Platform::Sim(gpu) => self.by_vendor(gpu.side(), &linked, sources, &entries),
            Platform::Cpu(side) => {
                self.for_cpu(*side, Architecture::default_for(*side).lanes, build, sources)
            }
            Platform::NarrowCpu => self.for_cpu(Side::Hip, 32, build, sources),
            Platform::Oracle => Err(Fault::new(Kind::Unsupported, "the oracle calls no function")),
        };
        let module = module.map_err(|fault| name_the_call(fault, &build.calls))?;
        let all = functions::all(&module.image)?;
        let declarations = Vec::from_iter(all.iter().filter_map(Function::declaration));
        let fitted =
            (0..).zip(&build.calls).map(|(at, call)| calls::recorded(at, call, &declarations));
        Ok(Module { calls: fitted.collect::<Result<_, _>>()?, ..module })
    }

    fn by_vendor(
        &self,
        side: Side,
        build: &Build,
        sources: &Sources,
        entry: &str,
    ) -> Result<Module, Fault> {
        let (cache, simulated) = (self.cache, self.platform.is_emulator());
        let target = whole::Target { side, arch: self.arch, simulated };
        let compiler = whole::Compiler::find(target, build.compiler.as_deref())?;
        let runtime = &match simulated {
            true => Shim::build(cache)?.libraries(side, compiler.runtime_major()),
            false => Vec::new(),
        };
        let fingerprint = format!("{} {simulated}", compiler.fingerprint());
        self.cached(&fingerprint, build, sources, |scratch| {
            let (sources, output) =
                (std::slice::from_ref(sources), whole::Output::Library { entry });
            compiler.build(&whole::Request { build, sources, output, runtime, scratch, cache })
        })
    }

    fn for_cpu(
        &self,
        side: Side,
        lanes: u32,
        build: &Build,
        sources: &Sources,
    ) -> Result<Module, Fault> {
        let runtime = Shim::build(self.cache)?.libraries(side, warpdiff_cpu::runtime_major(side));
        self.cached(&self.toolchain.fingerprint(), build, sources, |scratch| {
            let unit = Unit { build, sources, scratch, cache: self.cache };
            warpdiff_cpu::build_library(side, lanes, &unit, &runtime)
        })
    }

    fn by_host(&self, build: &Build, sources: &Sources, entries: &str) -> Result<Module, Fault> {
        let compiler = HostCompiler::find()?;
        self.cached(&compiler.fingerprint(), build, sources, |scratch| {
            let job = host::Compilation {
                what: "the called functions",
                sources,
                entries,
                defines: &build.defines,
                flags: &build.flags,
            };
            let (image, reads) = job.run(&compiler, scratch)?;
            Ok(Module { image, reads, compiler: Some(compiler.name()), ..Module::default() })
        })
    }

    /// Entries alone, which look their functions up in the user's library.
    fn for_library(&self, build: &Build, sources: &Sources) -> Result<Module, Fault> {
        let path = sources.main().path.clone();
        let library = SharedLibrary { path, bytes: sources::bytes_of_module(sources) };
        let (functions, mut warnings) = prebuilt::resolve(&library, &build.calls)?;
        let has_kernels = unbundle(&library.bytes).is_ok();
        if self.platform.runs_natively() {
            if has_kernels || build.calls.iter().any(needs_device) {
                return Err(build.needs_source("the cpu backends need"));
            }
        } else if self.platform.is_emulator() {
            linkage::check_file(&library.path, &library.bytes)?;
            Shim::build(self.cache)?;
        } else if linkage::check_file(&library.path, &library.bytes).is_err()
            && !functions::all(&library.bytes)?
                .iter()
                .any(|it| it.lowered.ends_with("GetLastError"))
        {
            warnings.push(
                "the library hides its runtime, so a refused launch shows only in the outputs\n\
                 help: link it with `-cudart shared`, or don't strip it"
                    .to_owned(),
            );
        }
        if !(build.flags.is_empty() && build.defines.is_empty() && build.libraries.is_empty()) {
            warnings.push(
                "flags, defines and libraries have no effect on a library that is built already"
                    .into(),
            );
        }
        let text = calls::library_entries(&functions);
        let file = SourceFile { path: "/warpdiff/entries.cpp".into(), text };
        let entries = Sources { files: vec![file], include: Vec::new() };
        let flags = Build { flags: vec!["-ldl".to_owned()], ..Build::default() };
        Ok(Module {
            calls: functions.into_iter().map(|(call, ..)| call).collect(),
            library: Some(library),
            warnings,
            compiler: Some(COMPILER.to_owned()),
            ..self.by_host(&flags, &entries, "")?
        })
    }

    /// A report would otherwise credit the backend's GPU with what the host did.
    fn check_needs_no_device(&self, build: &Build) -> Result<(), Fault> {
        if let Some(call) = build.calls.iter().find(|call| needs_device(call)) {
            let why =
                format!("`{}` is plain C++, and is given device memory or a stream", call.function);
            return Err(Fault::located(Kind::Spec, vec![call.place.clone()], why)
                .help("with compiler = \"host\", pass each buffer as \"host(x)\""));
        }
        if !self.platform.runs_natively() {
            let why = format!("with compiler = \"host\" nothing would run on {}", self.arch);
            return Err(Fault::new(Kind::Unsupported, why).help("use the cpu backend"));
        }
        Ok(())
    }

    fn cached(
        &self,
        fingerprint: &str,
        build: &Build,
        sources: &Sources,
        make: impl Fn(&Path) -> Result<Module, Fault>,
    ) -> Result<Module, Fault> {
        cached(self.cache, &("calls", fingerprint, build, sources), |scratch| {
            let mut module = make(scratch)?;
            let reads = &std::mem::take(&mut module.reads);
            let compiled =
                Compiled { sources, defines: &build.defines, flags: &build.flags, reads };
            let mut inputs = Inputs::find(&compiled);
            // An archive's code is copied in. A shared library is loaded afresh for each run.
            let archives =
                build.libraries.iter().filter(|file| file.extension() == Some("a".as_ref()));
            inputs.paths.extend(archives.cloned());
            Ok((module, inputs))
        })
    }
}

fn needs_device(call: &Call) -> bool {
    let is_the_devices = |it: &Argument| matches!(it, Argument::Pointers { on_host: false, .. });
    call.buffers().any(|(_, on_host)| !on_host)
        || call.values().any(|value| *value == Argument::Stream)
        || call.arguments.iter().any(is_the_devices)
}

/// Says what the spec passes, where the compiler has refused an entry.
fn name_the_call(mut fault: Fault, all: &[Call]) -> Fault {
    let is_about = |said: &Diagnostic, call: &Call| said.place.as_ref() == Some(&call.place);
    let is_refused = |call: &&Call| fault.errors().any(|error| is_about(error, call));
    let Some(call) = all.iter().find(is_refused) else { return fault };
    // The line that it quotes there is the entry, which the user never wrote.
    let quoting = fault.diagnostics.iter_mut().filter(|said| is_about(said, call));
    quoting.for_each(|said| said.lines.truncate(1));
    let given = calls::describe(&call.arguments);
    fault.note(format!("`{}` is called with ({given})", call.function)).help(
        "`function` must be a host function, with all its template arguments, and `args` must have \
         one for each parameter",
    )
}
