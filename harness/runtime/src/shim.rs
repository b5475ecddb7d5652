//! Building the shim, whose source is in `shim/`, with the host's C++ compiler.

use crate::{Api, Library};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};
use warpdiff_cpu::HostCompiler;
use warpdiff_hal::{Cache, Fault, Kind, Side};
use warpdiff_numerics::Digest;

macro_rules! sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../shim/", $name)))),*] };
}

const SOURCES: &[(&str, &str)] = sources!(
    "shim.h",
    "link.cpp",
    "pages.cpp",
    "vendor.cpp",
    "clock.cpp",
    "audit.cpp",
    "keeper.cpp"
);

/// The library that does the work of all those with a vendor's name.
pub(crate) const CORE: &str = "libwarpdiff-shim.so";
/// Has the loader take the shim for a vendor's library.
pub(crate) const AUDIT: &str = "libwarpdiff-audit.so";
/// The program that runs the user's.
pub(crate) const KEEPER: &str = "warpdiff-keeper";
/// The subfolder of the libraries with a vendor's name.
pub(crate) const EMULATED: &str = "emulated";

/// The library that is put before a vendor's own, to watch its calls.
pub(crate) fn watcher(side: Side) -> String {
    format!("libwarpdiff-watch-{}.so", side.name())
}

/// The folder in the cache that holds the shim.
#[derive(Clone, Debug)]
pub struct Shim {
    pub(crate) folder: PathBuf,
}

impl Shim {
    /// Builds it, unless the cache has it.
    pub fn build(cache: &Cache) -> Result<Self, Fault> {
        if !cfg!(target_arch = "x86_64") {
            return Err(Fault::new(Kind::Unsupported, "host code can be tested only on x86-64"));
        }
        let compiler =
            HostCompiler::find().map_err(|why| Fault::new(Kind::Compile, why.message))?;
        let plan = Plan::new();
        let key = Digest::of(format!("{} {plan:?}", compiler.fingerprint()).as_bytes());
        let build = || cache.folder(key, |folder| plan.carry_out(&compiler, folder));
        let folder = build().and_then(|folder| {
            if plan.commands.iter().all(|(output, _)| folder.join(output).is_file()) {
                return Ok(folder);
            }
            cache.discard_folder(key);
            build()
        });
        let failed = |error| {
            let cache = cache.root().display();
            Fault::new(Kind::Compile, format!("can't build the runtime's shim in {cache}: {error}"))
        };
        Ok(Self { folder: folder.and_then(std::path::absolute).map_err(failed)? })
    }

    /// What to link against in place of a side's runtime of this major version: for CUDA, the driver too.
    pub fn libraries(&self, side: Side, major: u32) -> Vec<PathBuf> {
        let is_wanted = |library: &Library| {
            library.api.side() == side && (library.major == major || library.api == Api::CudaDriver)
        };
        Library::all().filter(is_wanted).map(|library| self.path(library)).collect()
    }

    pub(crate) fn path(&self, library: Library) -> PathBuf {
        self.folder.join(EMULATED).join(library.soname())
    }
}

/// The files to write, and then each output with the compiler's arguments for it.
#[derive(Debug)]
struct Plan {
    files: Vec<(String, String)>,
    commands: Vec<(String, String)>,
}

impl Plan {
    fn new() -> Self {
        let cxx = "-std=c++17 -fPIC -fvisibility=hidden -fno-exceptions -fno-threadsafe-statics \
                   -fasynchronous-unwind-tables -U_FORTIFY_SOURCE -pthread -Wl,--as-needed";
        let mut files =
            Vec::from_iter(SOURCES.iter().map(|&(name, text)| (name.into(), text.into())));
        // One unit, so that the C library's headers are read once.
        let parts =
            ["link", "pages", "vendor", "clock"].map(|part| format!("#include \"{part}.cpp\"\n"));
        files.push(("core.cpp".into(), parts.concat()));
        let mut commands = vec![
            (
                CORE.into(),
                format!("{cxx} -shared core.cpp -ldl -Wl,-z,now,-z,nodelete,-soname,{CORE}"),
            ),
            (AUDIT.into(), format!("{cxx} -shared audit.cpp")),
            (KEEPER.into(), format!("{cxx} keeper.cpp")),
        ];
        for library in Library::all() {
            let name = library.soname();
            let versions = library.symbol_versions().into_iter().map(|name| name + " {};\n");
            files.push((format!("{name}.map"), versions.collect()));
            files.push((format!("{name}.s"), exports(&[library.api], Some(library.major))));
            let linker = format!("-soname,{name},--version-script,{name}.map,-rpath,$ORIGIN/..");
            let arguments = format!("-shared -nostdlib {name}.s {CORE} -Wl,{linker}");
            commands.push((format!("{EMULATED}/{name}"), arguments));
        }
        for side in [Side::Cuda, Side::Hip] {
            let apis = Vec::from_iter(Api::ALL.into_iter().filter(|api| api.side() == side));
            let name = watcher(side);
            files.push((format!("{name}.s"), exports(&apis, None)));
            let arguments = format!("-shared -nostdlib {name}.s {CORE} -Wl,-rpath,$ORIGIN");
            commands.push((name, arguments));
        }
        Self { files, commands }
    }

    fn carry_out(&self, compiler: &HostCompiler, folder: &Path) -> io::Result<()> {
        fs::create_dir(folder.join(EMULATED))?;
        self.files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        for (output, arguments) in &self.commands {
            let mut command = compiler.command();
            command.current_dir(folder).args(arguments.split(' ')).args(["-o", output]);
            let said = warpdiff_cxx::command::output(&mut command)?;
            if !said.status.success() {
                return Err(io::Error::other(String::from_utf8_lossy(&said.stderr)));
            }
        }
        // For `dlopen` of a name without a version. These are the releases that `setup` installs.
        for (api, major) in Api::ALL.into_iter().zip([13, 1, 6]) {
            let link = folder.join(EMULATED).join(api.file());
            std::os::unix::fs::symlink(Library { api, major }.soname(), link)?;
        }
        Ok(())
    }
}

/// The assembly of a library that stands in for one `major` version, or that watches any.
fn exports(apis: &[Api], major: Option<u32>) -> String {
    let mut text = include_str!("../shim/exports.s").to_owned();
    for &api in apis {
        let mut last = "";
        for (index, row) in api.rows().iter().enumerate() {
            let is_first = std::mem::replace(&mut last, row.name) != row.name;
            if is_first && (major.is_some() || row.can_be_forwarded()) {
                let id = (api as usize) << 24 | (major.unwrap_or(0) as usize) << 16 | index;
                _ = writeln!(text, "  export {}, {id}", row.name);
            }
        }
    }
    text
}
