//! What the data in a record is. The types of a kernel's parameters say so: they are read from the
//! program's debugging information where it has some, and else from the kernel's lowered name.

mod dwarf;
mod names;

use crate::record::Record;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use warpdiff_numerics::Dtype;

/// What is known of the types in a [`Record`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Types {
    /// For each of its kernels, the pointers whose types are known.
    pub kernels: Vec<Vec<Pointee>>,
    /// Its modules' variables, by their lowered names.
    pub variables: BTreeMap<String, Layout>,
}

/// What a pointer in a kernel's parameters points to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointee {
    /// Which parameter holds the pointer.
    pub parameter: usize,
    /// Where in the parameter's bytes.
    pub at: usize,
    /// The type.
    pub layout: Layout,
}

/// A type, as the numbers in it. Bytes that no field covers are padding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// In bytes.
    pub size: u64,
    /// In order.
    pub fields: Vec<Field>,
}

/// Numbers of one type that lie together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Where they start.
    pub offset: u64,
    /// Their bytes.
    pub len: u64,
    /// `None` for a pointer, a union or anything else that is not known to be numbers.
    pub dtype: Option<Dtype>,
}

impl Types {
    /// `program` is the ELF file that was run, or empty.
    pub fn of(record: &Record, program: &[u8]) -> Self {
        let kernels = Vec::from_iter(record.kernels.iter().map(|kernel| &*kernel.lowered));
        let variables = record.allocations.iter();
        let variables = variables.filter_map(|found| Some((found.symbol.as_deref()?, found.size)));
        let mut types = dwarf::types(program, &kernels, &Vec::from_iter(variables));
        for (pointees, lowered) in types.kernels.iter_mut().zip(kernels) {
            if pointees.is_empty() {
                *pointees = names::pointees(lowered);
            }
        }
        types
    }

    /// Adds those of a record that was appended to this one's.
    pub fn append(&mut self, later: Self) {
        self.kernels.extend(later.kernels);
        self.variables.extend(later.variables);
    }

    /// What the pointer at `at` in a kernel's parameter points to.
    pub fn pointee(&self, kernel: usize, parameter: usize, at: usize) -> Option<&Layout> {
        let mut pointees = self.kernels.get(kernel)?.iter();
        let found = pointees.find(|found| (found.parameter, found.at) == (parameter, at));
        found.map(|found| &found.layout)
    }

    /// Whether each layout's fields lie in order within it. One from a file may not.
    pub fn is_sound(&self) -> bool {
        let pointees = self.kernels.iter().flatten().map(|pointee| &pointee.layout);
        pointees.chain(self.variables.values()).all(Layout::is_sound)
    }
}

impl Layout {
    /// One number.
    pub fn of(dtype: Dtype) -> Self {
        let size = dtype.size() as u64;
        Self { size, fields: vec![Field { offset: 0, len: size, dtype: Some(dtype) }] }
    }

    /// The one field, if the type is all of that.
    pub fn uniform(&self) -> Option<Field> {
        self.fields.first().copied().filter(|first| first.len == self.size)
    }

    fn is_sound(&self) -> bool {
        let ends = |field: &Field| [field.offset, field.offset.saturating_add(field.len)];
        (1..1 << 48).contains(&self.size)
            && !self.fields.is_empty()
            && self.fields.iter().flat_map(ends).chain([self.size]).is_sorted()
    }
}

/// Whether any type can be read from a file, or from a lowered name. For the fuzz target.
pub fn has_types(bytes: &[u8]) -> bool {
    let found = dwarf::types(bytes, &["kernel"], &[("variable", 4)]);
    assert!(found.is_sound());
    !found.kernels[0].is_empty() || !names::pointees(&String::from_utf8_lossy(bytes)).is_empty()
}
