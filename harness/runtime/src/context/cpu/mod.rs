//! A context over the `cpu` emulator. Kernels run natively, so its addresses are this process's own.

mod mapping;

use super::{Buffer, Completion, Contents, Context, Launch, ModuleId, SharedWords};
use mapping::Mapping;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use warpdiff_cpu::{DeviceCode, Launched};
use warpdiff_cxx::machine;
use warpdiff_hal::{
    Architecture, DeviceInfo, Fault, Kernel, Kind, PackedArg, PackedLaunch, Place, RunOptions,
};
use warpdiff_numerics::Dtype;

/// The called library's own device code. There can be no other.
const MODULE: ModuleId = ModuleId(0);
/// How many freed allocations keep their addresses from being used again.
const QUARANTINE: usize = 1024;

/// A context for the library in `image`, which [`warpdiff_cpu::build_library`] made for this device.
pub fn cpu(device: &DeviceInfo, image: &[u8]) -> Result<Box<dyn Context>, Fault> {
    Ok(Box::new(Cpu {
        code: DeviceCode::load(image, device)?,
        info: device.clone(),
        options: RunOptions::default(),
        allocations: BTreeMap::new(),
        shared: BTreeMap::new(),
        freed: VecDeque::new(),
    }))
}

struct Cpu {
    code: DeviceCode,
    info: DeviceInfo,
    options: RunOptions,
    /// Each one's name and pages, by its address.
    allocations: BTreeMap<u64, (String, Mapping)>,
    /// The host's memory that kernels may use. Its words, if any, are never protected.
    shared: BTreeMap<u64, (usize, Option<SharedWords>)>,
    freed: VecDeque<Mapping>,
}

fn unable(error: std::io::Error) -> Fault {
    machine::fault("protect an allocation's pages", error)
}

impl Cpu {
    /// Lends out bytes of an allocation, of shared memory or of a variable. Their shadow must have
    /// been used first, which checks the bounds.
    fn with_bytes<T>(
        &mut self,
        address: u64,
        size: usize,
        action: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, Fault> {
        let allocation = self.allocations.range(..=address).next_back();
        let mapping =
            allocation.map(|(_, (_, pages))| pages).filter(|it| it.span().contains(&address));
        let alias = self.shared.range(..=address).next_back().and_then(|(start, (size, words))| {
            let words = (**words.as_ref().filter(|_| address - start < *size as u64)?).as_ref();
            Some(words.as_ptr().cast::<u8>().cast_mut().wrapping_add((address - start) as usize))
        });
        let start = alias.unwrap_or(std::ptr::with_exposed_provenance_mut(address as usize));
        mapping.map_or(Ok(()), Mapping::open).map_err(unable)?;
        // SAFETY: the bytes are within something that kernels may use, it is open, and no kernel runs.
        let result = action(unsafe { std::slice::from_raw_parts_mut(start, size) });
        mapping.map_or(Ok(()), Mapping::close).map_err(unable)?;
        Ok(result)
    }

    fn run(&mut self, launch: &Launch, footprint: bool) -> Result<Completion, Fault> {
        let Launch { grid, block, shared, ref kernel, ref arguments, .. } = *launch;
        let missing = || Fault::new(Kind::Compile, format!("there is no kernel `{}`", kernel.name));
        let (index, _) = self.code.kernel(&kernel.lowered).ok_or_else(missing)??;
        let argument = |bytes: &Vec<u8>| PackedArg { bytes: bytes.clone(), pointers: Vec::new() };
        let args = arguments.iter().map(argument).collect();
        let packed = PackedLaunch { kernel: index, grid, block, shared, args };

        self.allocations.values().try_for_each(|(_, pages)| pages.open()).map_err(unable)?;
        // SAFETY: the runtime read the arguments by the kernel's parameters, and all is open.
        let launched = unsafe { self.code.launch(&packed, &self.options, footprint) };
        let Launched { failure, mut findings, warnings, printed, footprint } = launched;
        for (name, pages) in self.allocations.values_mut() {
            // The sanitizers have said where, if they were looking.
            if let Some(offset) = pages.take_overrun().filter(|_| !self.options.sanitize) {
                let what = format!(
                    "`{}` writes byte {offset} of `{name}`, which is out of bounds",
                    kernel.name
                );
                findings.push(Fault::new(Kind::OutOfBounds, what).in_buffer(name));
            }
            pages.close().map_err(unable)?;
        }
        Ok(Completion { failure, findings, warnings, printed, footprint, ..Completion::default() })
    }
}

impl Context for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn architecture(&self) -> Architecture {
        let mut architecture = Architecture::default_for(self.info.side);
        architecture.lanes = self.info.warp_size;
        architecture
    }

    fn runs_in_the_host(&self) -> bool {
        true
    }

    fn configure(&mut self, options: &RunOptions) {
        self.code.forget_freed();
        self.freed.clear();
        self.options = options.clone();
    }

    fn allocate(&mut self, buffer: Buffer) -> Result<u64, Fault> {
        let Buffer { name, size, tracked, .. } = buffer;
        let pages = Mapping::new(size, self.options.poison.word(Dtype::F32)).map_err(|_| {
            Fault::new(Kind::Resource, format!("the {size} bytes of `{name}` do not fit in memory"))
        })?;
        let (address, tracked) = (pages.address(), tracked && self.options.sanitize);
        self.code.watch(address, Buffer { tracked, ..buffer }, pages.span())?;
        self.allocations.insert(address, (name.to_owned(), pages));
        Ok(address)
    }

    fn share(
        &mut self,
        address: u64,
        buffer: Buffer,
        words: Option<SharedWords>,
    ) -> Result<(), Fault> {
        self.code.watch(address, buffer, address..address + buffer.size as u64)?;
        self.shared.insert(address, (buffer.size, words));
        Ok(())
    }

    fn free(&mut self, address: u64) -> Result<(), Fault> {
        self.code.free(address)?;
        self.shared.remove(&address);
        if let Some((_, pages)) = self.allocations.remove(&address) {
            pages.release();
            self.freed.push_front(pages);
            self.freed.truncate(QUARANTINE);
        }
        Ok(())
    }

    fn read(&mut self, address: u64, size: usize) -> Result<Contents, Fault> {
        let undefined = self.code.shadow().undefined(address, size)?;
        Ok(Contents { bytes: self.with_bytes(address, size, |bytes| bytes.to_vec())?, undefined })
    }

    fn write(
        &mut self,
        address: u64,
        Contents { bytes, undefined }: &Contents,
    ) -> Result<(), Fault> {
        let shadow = self.code.shadow();
        shadow.write(address, bytes)?;
        undefined.iter().try_for_each(|bits| shadow.set_undefined(address, bits))?;
        self.with_bytes(address, bytes.len(), |to| to.copy_from_slice(bytes))
    }

    fn load(&mut self, _image: &[u8]) -> Result<ModuleId, Fault> {
        let why =
            "the cpu backends can't run a GPU's compiled code, which the host's code has loaded";
        Err(Fault::new(Kind::Unsupported, why))
    }

    fn unload(&mut self, _module: ModuleId) {}

    fn kernel(&mut self, _module: ModuleId, lowered: &str) -> Result<Option<Kernel>, Fault> {
        Ok(self.code.kernel(lowered).transpose()?.map(|(_, kernel)| kernel.clone()))
    }

    fn variable(&mut self, _module: ModuleId, lowered: &str) -> Option<Range<u64>> {
        self.code.variable(lowered)
    }

    fn unregistered(&mut self, host_address: u64) -> Option<(ModuleId, String)> {
        let mut library = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` follows no pointer but the second, and fills that where it succeeds.
        let start = unsafe {
            let is_found = libc::dladdr(host_address as *const _, library.as_mut_ptr()) != 0;
            is_found.then(|| library.assume_init().dli_fbase as u64)?
        };
        Some((MODULE, self.code.shadowed_at(host_address - start)?.to_owned()))
    }

    fn launch(&mut self, launch: &Launch, footprint: bool) -> Completion {
        self.run(launch, footprint).unwrap_or_else(Completion::from)
    }

    fn place(&self, _module: ModuleId, site: u32) -> Option<Place> {
        self.code.place(site)
    }

    fn approximations(&self) -> Vec<String> {
        Vec::new()
    }
}
