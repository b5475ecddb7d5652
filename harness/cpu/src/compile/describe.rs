//! Reading back from a built library what its kernels need.

use super::elf::ObjectFile;
use super::rewrite::Rewritten;
use super::{HostBuild, diagnostics, entries, instrument, lines, machine_fault, patches};
use crate::layout::{HostImage, PlacedKernel};
use std::error::Error;
use warpdiff_hal::{Architecture, Class, Fault, Kernel, Kind, Module, Parameter, Place, Symbol};

/// What one rewriting of the source was built into.
pub(super) struct Built {
    pub module: Module,
    /// The lines at which it converts a floating-point value to an integer as the host does.
    pub conversions: Vec<Place>,
}

/// A kernel, and the names of its parts in the library.
pub(super) struct Entry {
    pub name: String,
    /// The function from which all its code is reached.
    pub function: String,
    /// The function that runs its threads.
    pub run: String,
    /// The words that describe its parameters.
    pub description: String,
}

impl Entry {
    /// That of one of the spec's kernels.
    fn exported((index, name): (usize, &String)) -> Self {
        let (name, function) = (name.clone(), entries::kernel(index));
        Self { name, run: function.clone(), description: entries::description(&function), function }
    }
}

impl HostBuild<'_> {
    pub(super) fn describe(
        &self,
        object: &[u8],
        shared_object: &[u8],
        source: &Rewritten,
    ) -> Result<Built, Fault> {
        let (compiled, linked) = (
            ObjectFile::parse(object).map_err(machine_fault)?,
            ObjectFile::parse(shared_object).map_err(machine_fault)?,
        );
        let wanted = match self.called {
            Some(_) => self.marked_kernels(&compiled, &linked)?,
            None => self.unit.build.kernels.iter().enumerate().map(Entry::exported).collect(),
        };
        let place = |entry| self.place(entry, &compiled, &linked, source).map_err(machine_fault);
        let placed: Vec<_> = wanted.into_iter().map(place).collect::<Result<_, _>>()?;
        let refusal = placed.iter().find_map(|kernel| kernel.refusal.clone());
        refusal.filter(|_| self.called.is_none()).map_or(Ok(()), Err)?;
        let kernels = placed.iter().map(|kernel| kernel.described.clone()).collect();
        let mut symbols = Vec::new();
        for (index, name) in self.unit.build.symbols.iter().enumerate() {
            let lowered = entries::symbol(index);
            let words = compiled.words(&entries::description(&lowered)).map_err(machine_fault)?;
            let size = words.last().map_or(0, |&size| size as usize);
            symbols.push(Symbol { name: name.clone(), lowered, size });
        }
        let data = linked.data().map_err(machine_fault)?;
        let lines = lines::read(shared_object, &source.files).map_err(machine_fault)?;
        let is_check = |function: &str| function == instrument::CONVERSION_CHECK;
        let conversions = lines::at(&lines, &linked.references(&compiled, is_check));
        let map = linked.map(&compiled, lines).map_err(machine_fault)?;
        let flush = self.flags.flush();
        let image = HostImage {
            shared_object: shared_object.to_vec(),
            kernels: placed,
            data,
            flush,
            takes_turns: !linked.addresses(|function| function == instrument::TAKE_TURN).is_empty(),
            patches: patches::find(&linked, &compiled),
            map,
        };
        let (image, warnings) = (image.to_bytes(), source.warnings.clone());
        Ok(Built {
            module: Module { image, kernels, symbols, warnings, ..Module::default() },
            conversions,
        })
    }

    fn place(
        &self,
        Entry { name, function, run, description }: Entry,
        compiled: &ObjectFile,
        linked: &ObjectFile,
        source: &Rewritten,
    ) -> Result<PlacedKernel, Box<dyn Error>> {
        let (arch, reach) = (Architecture::default_for(self.side), compiled.reach(&function)?);
        let shared = linked.shared(&reach)?;
        let static_shared = shared.variables.iter().map(|variable| variable.size as u64).sum();
        let foreign = source.foreign_at(&reach.marks("unsupported"));
        let refusal = if !foreign.is_empty() {
            Some(diagnostics::unsupported(self.side, &foreign))
        } else if static_shared > arch.static_shared_limit {
            let message = format!(
                "`{name}` has {static_shared} bytes of static shared memory, and {} allows {}",
                arch, arch.static_shared_limit
            );
            Some(Fault::new(Kind::Resource, message))
        } else {
            None
        };
        let (entry, address) = (linked.address(&run)?, linked.address(&function)?);
        let described = Kernel {
            name,
            lowered: function,
            // The first word only keeps the array from being empty.
            parameters: compiled.words(&description)?.into_iter().skip(1).map(parameter).collect(),
            static_shared,
            max_threads: reach.marks("bound").into_iter().filter(|&bound| bound > 0).min(),
            usage: None,
        };
        Ok(PlacedKernel { described, entry, function: address, shared, refusal })
    }
}

/// Unpacks a word that `warpdiff/entry.h` packed.
fn parameter(word: u64) -> Parameter {
    let class = [Class::Pointer, Class::Integer, Class::Float, Class::Other][word as usize % 4];
    Parameter { size: word as usize / 4, class }
}
