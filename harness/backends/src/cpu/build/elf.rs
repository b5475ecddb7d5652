//! Reading facts about kernels from the compiler's output.

use crate::cpu::image::SharedVariable;
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex, SectionKind, SymbolKind,
};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::error::Error;
use std::ops::Range;

/// What sets `__shared__` variables apart from other thread-local ones. It also leaves gaps
/// between them, so that a small overrun does not land in a neighbour.
pub(super) const SHARED_ALIGNMENT: u64 = 1024;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// An object file with a section for each function and variable, or the library linked from it.
pub(super) struct Elf<'a>(object::File<'a>);

/// What a function can reach.
pub(super) struct Reach<'a> {
    /// Every symbol's name.
    names: BTreeSet<&'a str>,
    /// The names of the `__shared__` variables.
    pub shared: BTreeSet<&'a str>,
}

impl Reach<'_> {
    /// The numbers `N` for which it reaches `warpdiff::MARK<N>`. See `warpdiff/language.h`.
    pub fn marks(&self, mark: &str) -> Vec<u64> {
        let prefix = format!("_ZN8warpdiff{}{mark}ILm", mark.len());
        let number = |name: &&str| name.strip_prefix(&prefix)?.split('E').next()?.parse().ok();
        self.names.iter().filter_map(number).collect()
    }
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self(object::File::parse(bytes)?))
    }

    fn symbol(&self, name: &str) -> Result<object::Symbol<'a, '_>> {
        Ok(self.0.symbol_by_name(name).ok_or_else(|| format!("it has no `{name}`"))?)
    }

    /// The contents of a constant array of 64-bit words in an object file.
    pub fn words(&self, name: &str) -> Result<Vec<u64>> {
        let symbol = self.symbol(name)?;
        let section = self.0.section_by_index(symbol.section_index().ok_or("no section")?)?;
        let bytes = section.data_range(symbol.address(), symbol.size())?.ok_or("no data")?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
    }

    /// Follows an object file's relocations from a function.
    pub fn reach(&self, function: &str) -> Result<Reach<'a>> {
        let mut pending: Vec<SectionIndex> =
            self.symbol(function)?.section_index().into_iter().collect();
        let mut sections: HashSet<_> = pending.iter().copied().collect();
        while let Some(index) = pending.pop() {
            for (_, relocation) in self.0.section_by_index(index)?.relocations() {
                if let RelocationTarget::Symbol(symbol) = relocation.target() {
                    let target = self.0.symbol_by_index(symbol)?.section_index();
                    pending.extend(target.filter(|&target| sections.insert(target)));
                }
            }
        }
        let mut reach = Reach { names: BTreeSet::new(), shared: BTreeSet::new() };
        for symbol in self.0.symbols() {
            let Some(index) = symbol.section_index().filter(|index| sections.contains(index))
            else {
                continue;
            };
            reach.names.insert(symbol.name()?);
            let aligned = self.0.section_by_index(index)?.align() >= SHARED_ALIGNMENT;
            if symbol.kind() == SymbolKind::Tls && symbol.size() > 0 && aligned {
                reach.shared.insert(symbol.name()?);
            }
        }
        Ok(reach)
    }

    /// Where a library has these thread-local variables.
    pub fn locate(&self, names: &BTreeSet<&str>) -> Result<Vec<SharedVariable>> {
        let origin = self.symbol("warpdiff_thread_local_origin")?.address() as isize;
        let symbols: HashMap<_, _> =
            self.0.symbols().filter_map(|symbol| Some((symbol.name().ok()?, symbol))).collect();
        let locate = |name| {
            let symbol = symbols.get(name).ok_or_else(|| format!("it has no `{name}`"))?;
            let offset = symbol.address() as isize - origin;
            Ok(SharedVariable { offset, size: symbol.size() as usize })
        };
        names.iter().map(locate).collect()
    }

    /// Where a library has its variables.
    pub fn data(&self) -> Result<Vec<Range<isize>>> {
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
