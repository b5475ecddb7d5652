//! Reading facts about kernels from the compiler's output.

mod called;

pub(super) use called::drop_initializers;

use super::gaps;
use crate::layout::{AddressMap, LineMap, PlacedVariable, SharedMemory};
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, RelocationTarget, SectionIndex,
    SectionKind, SymbolKind,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::error::Error;
use std::ops::Range;

/// `__shared__` variables become thread-local ones with this alignment, by which they are told from
/// other thread-local variables. It also leaves a gap before the first.
pub(super) const SHARED_ALIGNMENT: u64 = 4096;

/// The thread-local variables that are the runtime's or the compiler's.
const BUILTINS: &[&str] = &[
    "threadIdx",
    "blockIdx",
    "blockDim",
    "gridDim",
    "_ZN8warpdiff",
    "warpdiff_",
    "_ZGV",
    "__tls_guard",
];

type ReadResult<T> = Result<T, Box<dyn Error>>;

/// An object file with a section for each function and variable, or the library linked from it.
pub(super) struct ObjectFile<'a>(object::File<'a>);

/// What a function can reach.
#[derive(Default)]
pub(super) struct Reachable<'a> {
    /// Every symbol's name.
    names: BTreeSet<&'a str>,
    /// The names of the `__shared__` variables.
    shared: BTreeSet<&'a str>,
    /// The names of the references that stand for `extern __shared__` arrays.
    dynamic: BTreeSet<&'a str>,
}

impl Reachable<'_> {
    /// The numbers `N` for which it reaches `warpdiff::MARK<N>`. See `warpdiff/language.h`.
    pub fn marks(&self, mark: &str) -> Vec<u64> {
        let prefix = format!("_ZN8warpdiff{}{mark}ILm", mark.len());
        let number = |name: &&str| name.strip_prefix(&prefix)?.split('E').next()?.parse().ok();
        self.names.iter().filter_map(number).collect()
    }
}

impl<'a> ObjectFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> ReadResult<Self> {
        Ok(Self(object::File::parse(bytes)?))
    }

    fn symbol(&self, name: &str) -> ReadResult<object::Symbol<'a, '_>> {
        Ok(self.0.symbol_by_name(name).ok_or_else(|| format!("it has no `{name}`"))?)
    }

    /// Where a library has a function.
    pub fn address(&self, name: &str) -> ReadResult<u64> {
        Ok(self.symbol(name)?.address())
    }

    /// The contents of a constant array of 64-bit words in an object file.
    pub fn words(&self, name: &str) -> ReadResult<Vec<u64>> {
        let symbol = self.symbol(name)?;
        let section = self.0.section_by_index(symbol.section_index().ok_or("no section")?)?;
        let bytes = section.data_range(symbol.address(), symbol.size())?.ok_or("no data")?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
    }

    /// Follows an object file's relocations from a function.
    pub fn reach(&self, function: &str) -> ReadResult<Reachable<'a>> {
        let mut pending: Vec<SectionIndex> =
            self.symbol(function)?.section_index().into_iter().collect();
        let mut sections: HashSet<_> = pending.iter().copied().collect();
        while let Some(index) = pending.pop() {
            let targets = self.targets(index)?.into_iter();
            pending.extend(targets.filter(|&target| sections.insert(target)));
        }
        let mut reach = Reachable::default();
        for symbol in self.0.symbols() {
            if !symbol.section_index().is_some_and(|index| sections.contains(&index)) {
                continue;
            }
            let name = symbol.name()?;
            reach.names.insert(name);
            if self.is_shared(&symbol) {
                reach.shared.insert(name);
            } else if is_thread_local(&symbol)
                && !BUILTINS.iter().any(|prefix| name.starts_with(prefix))
            {
                reach.dynamic.insert(name);
            }
        }
        Ok(reach)
    }

    /// The sections that one of an object file refers to.
    fn targets(&self, section: SectionIndex) -> ReadResult<Vec<SectionIndex>> {
        let mut targets = Vec::new();
        for (_, relocation) in self.0.section_by_index(section)?.relocations() {
            if let RelocationTarget::Symbol(symbol) = relocation.target() {
                targets.extend(self.0.symbol_by_index(symbol)?.section_index());
            }
        }
        Ok(targets)
    }

    /// Where a library that was linked from `compiled` refers to any of some symbols, counted from
    /// its start.
    pub fn references(&self, compiled: &ObjectFile, is_target: impl Fn(&str) -> bool) -> Vec<u64> {
        let targets = compiled.0.symbols().filter(|symbol| symbol.name().is_ok_and(&is_target));
        let targets: Vec<_> =
            targets.map(|target| RelocationTarget::Symbol(target.index())).collect();
        if targets.is_empty() {
            return Vec::new();
        }
        let kept: HashMap<_, _> = (self.0.symbols())
            .filter_map(|symbol| Some((symbol.name().ok()?, symbol.address())))
            .collect();
        let mut references = Vec::new();
        for function in compiled.0.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let start = function.name().ok().and_then(|name| kept.get(name));
            let Some((start, section)) = start.zip(compiled.section_of(&function)) else {
                continue;
            };
            for (offset, relocation) in section.relocations() {
                if targets.contains(&relocation.target()) {
                    let inside = offset.checked_sub(function.address());
                    references
                        .extend(inside.filter(|&at| at < function.size()).map(|at| start + at));
                }
            }
        }
        references
    }

    /// The addresses of the symbols of some names. A thread-local one's is its offset in its block.
    pub fn addresses(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<u64> {
        let wanted = self.0.symbols().filter(|symbol| symbol.name().is_ok_and(&is_wanted));
        wanted.map(|symbol| symbol.address()).collect()
    }

    /// A library's code, and its address.
    pub fn code(&self) -> Option<(&'a [u8], u64)> {
        let text = self.0.section_by_name(".text")?;
        Some((text.data().ok()?, text.address()))
    }

    fn section_of(&self, symbol: &object::Symbol) -> Option<object::Section<'a, '_>> {
        self.0.section_by_index(symbol.section_index()?).ok()
    }

    /// Whether a symbol of an object file is a `__shared__` variable.
    fn is_shared(&self, symbol: &object::Symbol) -> bool {
        is_thread_local(symbol)
            && self.section_of(symbol).is_some_and(|section| section.align() >= SHARED_ALIGNMENT)
    }

    /// Where a library has those of these variables that the linker kept, counted from `origin`.
    fn locate(&self, names: &BTreeSet<&str>, origin: &str) -> ReadResult<Vec<PlacedVariable>> {
        let origin = self.symbol(origin)?.address() as isize;
        let symbols: HashMap<_, _> =
            self.0.symbols().filter_map(|symbol| Some((symbol.name().ok()?, symbol))).collect();
        let locate = |name: &&str| {
            let symbol = symbols.get(name)?;
            let offset = symbol.address() as isize - origin;
            Some(PlacedVariable {
                name: plain_name(name).to_owned(),
                lowered: (*name).to_owned(),
                offset,
                size: symbol.size() as usize,
            })
        };
        Ok(names.iter().filter_map(locate).collect())
    }

    /// Where a library has the shared memory that a kernel can reach.
    pub fn shared(&self, reach: &Reachable) -> ReadResult<SharedMemory> {
        Ok(SharedMemory {
            variables: self.locate(&reach.shared, "warpdiff_thread_local_origin")?,
            dynamic: reach.dynamic.first().map(|name| plain_name(name).to_owned()),
        })
    }

    /// The layout of a library that was linked from `compiled`.
    pub fn map(&self, compiled: &ObjectFile, lines: LineMap) -> ReadResult<AddressMap> {
        let names = |wanted: &dyn Fn(&object::Symbol) -> bool| -> BTreeSet<_> {
            compiled.0.symbols().filter(wanted).filter_map(|symbol| symbol.name().ok()).collect()
        };
        let shared = names(&|symbol| compiled.is_shared(symbol));
        let globals = names(&|symbol| {
            let section = compiled.section_of(symbol);
            symbol.kind() == SymbolKind::Data
                && section.is_some_and(|section| section.name().is_ok_and(gaps::holds_global))
                && symbol
                    .name()
                    .is_ok_and(|name| !BUILTINS.iter().any(|prefix| name.starts_with(prefix)))
        });
        let builtins = self.0.symbols().filter(is_thread_local);
        let builtins = builtins.filter_map(|symbol| symbol.name().ok());
        let builtins = builtins.filter(|name| !shared.contains(name)).collect();
        let builtins = self.locate(&builtins, "warpdiff_thread_local_origin")?;
        let allocator = |name: &str| name.ends_with("alloc") || name.starts_with("_Zn");
        let origin = self.symbol("warpdiff_data_origin")?.address() as isize;
        let end = self.0.segments().map(|segment| segment.address() + segment.size()).max();
        Ok(AddressMap {
            extent: -origin..end.unwrap_or(0) as isize - origin,
            globals: self.locate(&globals, "warpdiff_data_origin")?,
            builtins: builtins
                .iter()
                .map(|variable| variable.offset..variable.offset + variable.size as isize)
                .collect(),
            allocates: (self.0.dynamic_symbols())
                .any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(allocator)),
            lines,
        })
    }

    /// Where a library has its variables.
    pub fn data(&self) -> ReadResult<Vec<Range<isize>>> {
        let origin = self.symbol("warpdiff_data_origin")?.address() as isize;
        let variables = self.0.sections().filter(|section| {
            section.name() == Ok(".data") || section.kind() == SectionKind::UninitializedData
        });
        // Some linkers pad the read-only part with an empty section.
        let variables = variables.filter(|section| section.name() != Ok(".relro_padding"));
        let range = |section: object::Section| {
            let start = section.address() as isize - origin;
            start..start + section.size() as isize
        };
        Ok(variables.map(range).collect())
    }
}

fn is_thread_local(symbol: &object::Symbol) -> bool {
    symbol.kind() == SymbolKind::Tls && symbol.size() > 0
}

/// A variable's name in the source, which ends its mangled name as a length and then the letters.
fn plain_name(mangled: &str) -> &str {
    if !mangled.starts_with("_Z") {
        return mangled;
    }
    // After it may come the end of a namespace, or a number that tells apart locals of one name.
    let unnumbered = mangled.trim_end_matches(|last: char| last.is_ascii_digit()).strip_suffix('_');
    let stems = [Some(mangled), unnumbered, mangled.strip_suffix('E')];
    // A local's name follows the `E` that ends its function's.
    let candidates = ["E", ""].into_iter().flat_map(|lead| {
        stems.into_iter().flatten().flat_map(move |stem| {
            (1..stem.len()).filter_map(move |length| {
                let (rest, name) = stem.split_at_checked(stem.len() - length)?;
                let starts_well = !name.starts_with(|first: char| first.is_ascii_digit());
                (starts_well && rest.ends_with(&format!("{lead}{length}"))).then_some(name)
            })
        })
    });
    { candidates }.next().unwrap_or(mangled)
}

#[cfg(test)]
mod tests {
    use super::plain_name;

    #[test]
    fn a_mangled_variable_is_known_by_its_name_in_the_source() {
        // As `c++filt` reads them.
        for (mangled, name) in [
            ("tile", "tile"),
            ("_ZL4tile", "tile"),
            ("_ZN2ns4tileE", "tile"),
            ("_ZZ9block_sumE7partial", "partial"),
            ("_ZZ7rotatedILi1EEjjE5buf1x", "buf1x"),
            ("_ZZ6kernelPfE4slot_0", "slot"),
            ("_ZZ6kernelPfE6slot_0", "slot_0"),
            ("_ZZ6kernelPfE12shared_CACHE", "shared_CACHE"),
        ] {
            assert_eq!(plain_name(mangled), name);
        }
    }
}
