//! The symbols and initializers of a source that is built with its host code.

use super::{ObjectFile, Reachable, ReadResult, plain_name};
use crate::compile::gaps::{self, SectionHeader};
use crate::layout::Shadow;
use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, FileHeader};
use object::{NativeEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

/// `SHF_EXCLUDE`.
const EXCLUDED: u64 = 1 << 31;

impl<'a> ObjectFile<'a> {
    /// The functions and variables that it defines.
    fn definitions(&self) -> impl Iterator<Item = (&'a str, object::Symbol<'a, '_>)> {
        let defined = self.0.symbols().filter(|symbol| symbol.is_definition() && symbol.size() > 0);
        defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol)))
    }

    /// All that the linker has kept in a library.
    pub fn everything(&self) -> Reachable<'a> {
        Reachable {
            names: self.definitions().map(|(name, _)| name).collect(),
            ..Reachable::default()
        }
    }

    /// Where a library has each of its functions and variables.
    pub fn shadows(&self) -> Vec<Shadow> {
        let shadow = |(name, symbol): (&str, object::Symbol)| Shadow {
            lowered: name.to_owned(),
            bytes: symbol.address()..symbol.address() + symbol.size(),
        };
        self.definitions().map(shadow).collect()
    }

    /// An object file's functions that refer to names with this beginning, and those names.
    pub fn referring_to(&self, prefix: &str) -> ReadResult<Vec<(&'a str, Vec<&'a str>)>> {
        let (marks, others): (Vec<_>, Vec<_>) =
            self.definitions().partition(|(name, _)| name.starts_with(prefix));
        let marks: HashMap<_, _> =
            marks.into_iter().map(|(name, symbol)| (symbol.section_index(), name)).collect();
        let mut found = Vec::new();
        for (name, function) in others.iter().filter(|(_, it)| it.kind() == SymbolKind::Text) {
            let targets = self.targets(function.section_index().ok_or("no section")?)?.into_iter();
            let named = Vec::from_iter(targets.filter_map(|to| marks.get(&Some(to)).copied()));
            found.extend((!named.is_empty()).then_some((*name, named)));
        }
        Ok(found)
    }

    /// A variable of a library that an initializer in this object file would have set.
    pub fn initialized_at_load(&self, linked: &ObjectFile) -> ReadResult<Option<&'a str>> {
        let mut touched = HashSet::new();
        for list in self.0.sections().filter(|section| section.name().is_ok_and(runs_at_load)) {
            let mut functions = self.targets(list.index())?;
            while let Some(function) = functions.pop() {
                for target in self.targets(function)?.into_iter().filter(|&to| touched.insert(to)) {
                    let name = self.0.section_by_index(target)?.name()?;
                    let is_part = ["__static_initialization", "__cxx_global_var_init"];
                    functions
                        .extend(is_part.iter().any(|part| name.contains(part)).then_some(target));
                }
            }
        }
        let kept = linked.everything().names;
        let is_set = |(name, symbol): &(&str, object::Symbol)| {
            let section = self.section_of(symbol).filter(|it| touched.contains(&it.index()));
            kept.contains(name) && section.is_some_and(|it| it.name().is_ok_and(gaps::holds_global))
        };
        Ok(self.definitions().find(is_set).map(|(name, _)| plain_name(name)))
    }
}

/// Whether a section lists functions that run when a library is loaded.
fn runs_at_load(section: &str) -> bool {
    section.starts_with(".init_array")
}

/// Marks those sections of an object file as ones that the linker must drop.
pub fn drop_initializers(object: &mut [u8]) -> ReadResult<()> {
    let file = ElfFile64::<NativeEndian>::parse(&*object)?;
    let table = FileHeader64::e_shoff(file.elf_header(), file.endian()) as usize;
    let lists = file.sections().filter(|section| section.name().is_ok_and(runs_at_load));
    for index in Vec::from_iter(lists.map(|section| section.index().0)) {
        let at = table + index * size_of::<SectionHeader>() + offset_of!(SectionHeader, sh_flags);
        object[at..at + 8].copy_from_slice(&EXCLUDED.to_ne_bytes());
    }
    Ok(())
}
