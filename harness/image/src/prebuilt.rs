//! Modules that are compiled already: PTX, cubins, AMD code objects, and the files that hold them.

use crate::container::{self, Format, Image};
use crate::error::Unreadable;
use crate::{code_object, cubin, elf, names, ptx};
use indexmap::IndexSet;
use warpdiff_hal::{
    Architecture, Build, Fault, Kernel, Kind, Module, PtxasOptions, Symbol, Unit, sm_number,
    sm_runs_on,
};

/// What reports give as the compiler.
pub const COMPILER: &str = "prebuilt";

/// The code object in what hipcc wrote for one architecture.
pub fn unbundle(bytes: &[u8]) -> Result<Vec<u8>, Unreadable> {
    container::images(bytes)?
        .first()
        .ok_or(Unreadable::because("it holds no code for a GPU"))?
        .bytes()
}

/// Whether every image in a file can be read. For the fuzz target.
pub fn is_module(file: &[u8]) -> bool {
    let readable =
        |image: &Image| image.bytes().is_ok_and(|bytes| Contents::of(image.format, &bytes).is_ok());
    container::images(file).is_ok_and(|images| images.iter().all(readable))
}

/// The unit's module, as far as it is for `arch`.
pub fn load(unit: &Unit, arch: &str) -> Result<Module, Fault> {
    let mut module = select(unit, arch, |_| true)?;
    if !module.image.starts_with(b"\x7fELF") {
        // The driver takes PTX as a C string.
        module.image.push(0);
    }
    Ok(module)
}

/// The PTX in the unit's module, for a simulator of `arch`.
pub fn load_ptx(unit: &Unit, arch: &str) -> Result<Module, Fault> {
    // What a GPU would run. Where that is an error, so is this.
    let on_gpu = select(unit, arch, |_| true)?.compiler.unwrap_or_default();
    let advice = flag_for_ptx(arch);
    let mut module = select(unit, arch, |image| image.format == Format::Ptx).map_err(|_| {
        let why = format!(
            "{} has these kernels only as machine code, and sim:{arch} runs PTX",
            unit.sources.main().path.display()
        );
        Fault::new(Kind::Unsupported, why)
            .help(format!("name the source or its .ptx, or have nvcc keep the PTX: {advice}"))
    })?;
    let file = &unit.sources.main().path;
    let is_text = file.extension().is_some_and(|found| found.eq_ignore_ascii_case("ptx"));
    module.ptx_file = is_text.then(|| file.clone());
    module.warnings.extend(other_code(module.compiler.as_deref().unwrap_or_default(), &on_gpu));
    Ok(module)
}

/// The flags with which nvcc keeps both the machine code and the PTX for `arch`.
pub(super) fn flag_for_ptx(arch: &str) -> String {
    let number = arch.trim_start_matches("sm_");
    format!(
        "-gencode arch=compute_{number},code=[{arch},compute_{number}], and no -rdc=true, whose linked code has no PTX"
    )
}

/// A warning, if the images with these titles were built for different architectures.
pub(super) fn other_code(simulated: &str, on_gpu: &str) -> Option<String> {
    (on_gpu.rsplit(' ').next() != simulated.rsplit(' ').next()).then(|| {
        format!(
            "this ran the {simulated}, and a GPU would run the {on_gpu}, which may be other \
             code\nhelp: have nvcc keep the PTX of that build too"
        )
    })
}

/// The images that can run on `arch`, the best first.
pub(super) fn fitting<'a>(images: &'a [Image], arch: &str) -> Vec<&'a Image> {
    let mut fitting = Vec::from_iter(images.iter().filter(|image| fit(image, arch).is_some()));
    fitting.sort_by_key(|image| std::cmp::Reverse(fit(image, arch)));
    fitting
}

/// The fault for a file, called `shown`, none of whose images can run on `arch`.
pub(super) fn no_code(shown: impl std::fmt::Display, images: &[Image], arch: &str) -> Fault {
    let held = Vec::from_iter(images.iter().map(Image::title).collect::<IndexSet<_>>());
    let held = if held.is_empty() { "none for any GPU".to_owned() } else { held.join(", ") };
    Fault::new(Kind::Unsupported, format!("{shown} has no code for {arch}: it holds {held}"))
}

/// The best of the unit's `usable` images that has all that the build names.
fn select(unit: &Unit, arch: &str, usable: fn(&Image) -> bool) -> Result<Module, Fault> {
    let (build, file) = (unit.build, unit.sources.main());
    let shown = file.path.display();
    let unreadable = |why: Unreadable| Fault::new(Kind::Spec, format!("can't use {shown}: {why}"));
    let bytes: Vec<_> = file.text.chars().map(|byte| byte as u8).collect();
    let images = container::images(&bytes).map_err(unreadable)?;
    let mut fitting = fitting(&images, arch);
    fitting.retain(|image| usable(image));
    if fitting.is_empty() {
        return Err(no_code(shown, &images, arch).help(format!(
            "build it for {arch} too, or name another `source` under [cuda] or [hip]"
        )));
    }

    // A library has an image for each of its source files.
    let mut all = Contents::default();
    for image in fitting {
        let bytes = image.bytes().map_err(unreadable)?;
        let contents = Contents::of(image.format, &bytes).map_err(unreadable)?;
        if let Ok((kernels, symbols)) = contents.select(build) {
            let inert = !(build.flags.is_empty() && build.defines.is_empty());
            let warning = "flags and defines have no effect on a module that is compiled already";
            return Ok(Module {
                image: bytes,
                kernels,
                symbols,
                warnings: Vec::from_iter(inert.then(|| warning.to_owned())),
                compiler: Some(format!("{COMPILER} {}", image.title())),
                ptxas: PtxasOptions::parse(&image.ptxas_options),
                ..Module::default()
            });
        }
        all.kernels.extend(contents.kernels);
        all.variables.extend(contents.variables);
    }
    let split = || {
        Fault::new(Kind::Compile, "the spec's kernels and symbols are not all in one of its images")
    };
    Err(all.select(build).err().unwrap_or_else(split).within(shown))
}

/// How well an image suits an architecture, if it can run there: machine code before PTX, the
/// newest of each, and an AMD GPU's own code before generic code.
fn fit(image: &Image, arch: &str) -> Option<(bool, u32)> {
    if image.format == Format::CodeObject {
        let bare = Architecture::without_features(&image.arch);
        let generic = Architecture::named(arch).and_then(Architecture::generic_target);
        let fits = bare == arch || generic.is_some_and(|(name, _)| name == bare);
        // GPUs run with XNACK off unless they are told otherwise.
        return fits.then_some((!image.arch.contains("xnack+"), (bare == arch).into()));
    }
    let (built, wanted) = (sm_number(&image.arch)?, sm_number(arch)?);
    let machine_code = image.format == Format::Cubin;
    // The driver compiles PTX for any later GPU, unless a suffix ties it to its own or its family.
    let is_portable = !machine_code && !image.arch.ends_with(['a', 'f']);
    let fits = sm_runs_on(&image.arch, arch) || (is_portable && built <= wanted);
    fits.then_some((machine_code, built))
}

/// All that an image defines, under its lowered names.
#[derive(Default)]
pub(super) struct Contents {
    pub kernels: Vec<Kernel>,
    pub variables: Vec<Symbol>,
}

impl Contents {
    pub fn of(format: Format, bytes: &[u8]) -> Result<Self, Unreadable> {
        let (kernels, variables) = match format {
            Format::Ptx => {
                let module = ptx::Module::parse(bytes)?;
                (module.kernels(), module.symbols(&[ptx::Space::Const, ptx::Space::Global]))
            }
            Format::Cubin => (cubin::kernels(bytes)?, elf::all_variables(bytes)?),
            Format::CodeObject => {
                let kernels = code_object::kernels(bytes)?;
                (
                    kernels.iter().map(code_object::KernelMetadata::to_kernel).collect(),
                    elf::all_variables(bytes)?,
                )
            }
        };
        Ok(Self { kernels, variables })
    }

    /// What the build names, under those names.
    fn select(&self, build: &Build) -> Result<(Vec<Kernel>, Vec<Symbol>), Fault> {
        let kernels = build.kernels.iter().map(|name| {
            let found = names::find("kernel", name, &self.kernels, |kernel| &kernel.lowered)?;
            Ok(Kernel { name: name.clone(), ..found.clone() })
        });
        let symbols = build.symbols.iter().map(|name| {
            let found = names::find("variable", name, &self.variables, |symbol| &symbol.lowered)?;
            Ok(Symbol { name: name.clone(), ..found.clone() })
        });
        Ok((kernels.collect::<Result<_, Fault>>()?, symbols.collect::<Result<_, Fault>>()?))
    }
}
