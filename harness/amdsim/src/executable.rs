//! A code object that is loaded and decoded.

use crate::isa::{DecodedCode, Disassembler};
use warpdiff_hal::{Architecture, Fault, Nudge, Place};
use warpdiff_image::Unreadable;
use warpdiff_image::lines::LineTable;
use warpdiff_image::loader::{EntryPoint, LoadedObject};
use warpdiff_simt::{Buffer, Memory};

/// A code object that is ready to run.
pub struct Executable {
    /// With the number of lanes that the code was built for.
    pub(crate) arch: Architecture,
    pub(crate) code: DecodedCode,
    object: LoadedObject,
    /// Where kernels see the object's first byte.
    address: u64,
    /// Kept for its line table, which is read only if something goes wrong.
    file: Box<[u8]>,
}

impl Executable {
    /// Loads a code object for `arch`. Kernels see it at `address`, a multiple of 4,096.
    pub fn load(
        file: &[u8],
        mut arch: Architecture,
        address: u64,
        disassembler: &dyn Disassembler,
    ) -> Result<Self, Unreadable> {
        let object = LoadedObject::new(file, arch, address)?;
        // RDNA runs waves of 64 lanes too. Functions are shared, so all the code is read one way.
        let is_wide = |kernel: &EntryPoint| kernel.metadata.wave_size == 64;
        if !object.kernels.is_empty() && object.kernels.iter().all(is_wide) {
            arch.lanes = 64;
        }
        let (bytes, start) = (&object.bytes[object.code.clone()], object.code.start as u64);
        let code = DecodedCode::new(bytes, address + start, arch, disassembler);
        Ok(Self { arch, code, object, address, file: file.into() })
    }

    /// Where kernels see its first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its kernels, its variables, and its memory as it is before any launch.
    pub fn object(&self) -> &LoadedObject {
        &self.object
    }

    /// Adds the executable's own memory to `memory`, with each variable as a separate allocation so
    /// that an overrun is seen.
    pub fn map(&self, memory: &mut Memory) -> Result<(), Fault> {
        let constants = ("the module's constants", 0..self.object.undivided, true);
        let variables = self.object.variables.iter();
        let variables = variables.map(|variable| (&*variable.name, variable.bytes.clone(), false));
        let mut end = 0;
        for (name, range, read_only) in [constants].into_iter().chain(variables) {
            // A constant, or an alias of an earlier variable, is mapped already.
            if range.start < end || range.is_empty() {
                continue;
            }
            end = range.end;
            let (address, size) = (self.address + range.start as u64, range.len());
            memory.allocate_at(
                address,
                Buffer { name, size, element: 1, read_only, tracked: false },
            )?;
            memory.write(address, &self.object.bytes[range])?;
        }
        Ok(())
    }

    /// The line of the instruction at this word of the code, then that of each call that it was
    /// inlined through. Empty for a code object that has no line table, or a damaged one.
    pub fn places(&self, site: u32) -> Vec<Place> {
        self.line_table()(site)
    }

    /// [`Self::places`], for many sites.
    pub fn line_table(&self) -> impl Fn(u32) -> Vec<Place> {
        let table = LineTable::read(&self.file).ok();
        move |site| {
            let address = self.object.code.start as u64 + 4 * u64::from(site);
            let frames = table.iter().flat_map(|table| table.frames(address)).flatten();
            frames
                .filter_map(|frame| Some(Place { file: frame.file.into(), line: frame.line? }))
                .collect()
        }
    }

    /// The mnemonics, of those run so far, whose bits may differ from the hardware's.
    pub fn approximations(&self) -> Vec<String> {
        self.code.approximations.used()
    }

    /// Says how the launches from now on are to move those instructions' results.
    pub fn nudge(&self, nudge: Option<Nudge>) {
        self.code.approximations.nudge(nudge);
    }

    /// The instructions in the code that would end a launch as unsupported.
    pub fn unsupported(&self) -> &[String] {
        &self.code.unsupported
    }
}
