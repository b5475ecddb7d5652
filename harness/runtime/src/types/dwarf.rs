//! Types from a program's debugging information. The host's pass has a stub for each kernel, with
//! the kernel's parameters, and a shadow of each of the device's variables.

use super::{Field, Layout, Pointee, Types, names};
use addr2line::gimli::{self, AttributeValue, EndianSlice, LittleEndian, UnitOffset};
use object::{Object, ObjectSection};
use std::cell::Cell;
use warpdiff_image::variable_name;
use warpdiff_numerics::Dtype;

/// What both compilers put in the name of a kernel's stub.
const STUB: &str = "__device_stub_";
/// The most types that are followed within one, which also ends a damaged file's cycles.
const STEPS: u32 = 4096;
/// How deep types may nest.
const DEPTH: u32 = 64;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

/// A field, and the type that it points to if it is a pointer.
type Leaf = (Field, Option<UnitOffset>);

/// The types of these kernels and of these variables, which are given with their sizes. A file
/// that can't be read gives none.
pub(super) fn types(file: &[u8], kernels: &[&str], variables: &[(&str, u64)]) -> Types {
    let mut types = Types { kernels: vec![Vec::new(); kernels.len()], ..Types::default() };
    let Ok(elf) = object::File::parse(file) else { return types };
    let section = |id: gimli::SectionId| {
        let bytes = elf.section_by_name(id.name()).map_or(Ok(&[][..]), |found| found.data());
        bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
    };
    let Ok(dwarf) = gimli::Dwarf::load(section) else { return types };
    let wanted = Wanted {
        kernels: kernels.iter().map(|&lowered| (lowered, names::demangled(lowered))).collect(),
        variables: variables
            .iter()
            .map(|&(name, size)| (name, variable_name(name), size))
            .collect(),
    };
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        if let Ok(unit) = dwarf.unit(header) {
            Reader { unit: unit.unit_ref(&dwarf), steps: Cell::new(0) }.search(&wanted, &mut types);
        }
    }
    types
}

/// Each lowered name, with what it is in the source.
struct Wanted<'a> {
    kernels: Vec<(&'a str, Option<String>)>,
    variables: Vec<(&'a str, String, u64)>,
}

struct Reader<'a, 'b> {
    unit: gimli::UnitRef<'b, Bytes<'a>>,
    steps: Cell<u32>,
}

impl<'a> Reader<'a, '_> {
    fn search(&self, wanted: &Wanted, types: &mut Types) {
        let mut entries = self.unit.entries();
        // The depth of the function that the search is in, whose variables are not the device's.
        let mut function = None;
        while let Ok(Some(entry)) = entries.next_dfs() {
            function.take_if(|depth| entry.depth() <= *depth);
            let name = self.text(entry, gimli::DW_AT_name);
            let lowered = self.text(entry, gimli::DW_AT_linkage_name).or(name);
            if entry.tag() == gimli::DW_TAG_subprogram {
                function.get_or_insert(entry.depth());
                let Some(at) = lowered.and_then(|lowered| wanted.kernel(lowered, name)) else {
                    continue;
                };
                if types.kernels[at].is_empty() {
                    types.kernels[at] = self.pointees(entry);
                }
            } else if entry.tag() == gimli::DW_TAG_variable && function.is_none() {
                let is_it = |found: &&(&str, String, u64)| match lowered == name {
                    true => name == Some(&found.1),
                    false => lowered == Some(found.0),
                };
                for (lowered, _, size) in wanted.variables.iter().filter(is_it) {
                    let layout = type_of(entry).and_then(|offset| self.layout(offset));
                    let layout = layout.filter(|layout| size.is_multiple_of(layout.size));
                    types.variables.extend(layout.map(|layout| (lowered.to_string(), layout)));
                }
            }
        }
    }

    fn pointees(&self, function: &Entry<'a>) -> Vec<Pointee> {
        let mut parameters = Vec::new();
        for child in self.children(function) {
            match child.tag() {
                gimli::DW_TAG_formal_parameter => parameters.push(child),
                gimli::DW_TAG_GNU_formal_parameter_pack => parameters.extend(self.children(&child)),
                _ => {}
            }
        }
        let mut pointees = Vec::new();
        for (parameter, entry) in parameters.iter().enumerate() {
            self.steps.set(STEPS);
            let leaves = type_of(entry).and_then(|offset| self.leaves(offset, DEPTH));
            for (field, target) in leaves.into_iter().flat_map(|(_, leaves)| leaves) {
                let Some(layout) = target.and_then(|target| self.layout(target)) else { continue };
                pointees.push(Pointee { parameter, at: field.offset as usize, layout });
            }
        }
        pointees
    }

    /// Of a type, or of its elements if it is an array.
    fn layout(&self, mut offset: UnitOffset) -> Option<Layout> {
        for _ in 0..DEPTH {
            let entry = self.unit.entry(offset).ok()?;
            if !is_alias(&entry) && entry.tag() != gimli::DW_TAG_array_type {
                break;
            }
            offset = type_of(&entry)?;
        }
        self.steps.set(STEPS);
        let (size, mut leaves) = self.leaves(offset, DEPTH)?;
        leaves.sort_by_key(|(field, _)| field.offset);
        let mut fields = Vec::<Field>::new();
        for (field, _) in leaves {
            match fields.last_mut() {
                Some(last)
                    if (last.dtype, last.offset + last.len) == (field.dtype, field.offset) =>
                {
                    last.len += field.len;
                }
                _ => fields.push(field),
            }
        }
        Some(Layout { size, fields }).filter(Layout::is_sound)
    }

    /// A type's size and fields.
    fn leaves(&self, offset: UnitOffset, depth: u32) -> Option<(u64, Vec<Leaf>)> {
        self.steps.set(self.steps.get().checked_sub(1)?);
        let (entry, depth) = (self.unit.entry(offset).ok()?, depth.checked_sub(1)?);
        let whole =
            |len, dtype, target| Some((len, vec![(Field { offset: 0, len, dtype }, target)]));
        match entry.tag() {
            _ if is_alias(&entry) => return self.leaves(type_of(&entry)?, depth),
            gimli::DW_TAG_pointer_type => return whole(8, None, type_of(&entry)),
            gimli::DW_TAG_array_type => return self.array(&entry, depth),
            _ => {}
        }
        let size = number(&entry, gimli::DW_AT_byte_size)?;
        let named = self.text(&entry, gimli::DW_AT_name).and_then(names::dtype);
        match entry.tag() {
            gimli::DW_TAG_base_type => whole(size, named.or_else(|| integer(&entry, size)), None),
            // A struct of the user's may be called `int2` too, so only those that hide their
            // numbers' type go by their names.
            _ if matches!(named, Some(Dtype::F16 | Dtype::Bf16)) => whole(size, named, None),
            gimli::DW_TAG_union_type => {
                let members = self.members(&entry, depth).unwrap_or_default();
                let mut dtypes = members.iter().map(|(field, _)| field.dtype);
                let first = dtypes.next().flatten();
                whole(size, first.filter(|_| dtypes.all(|dtype| dtype == first)), None)
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type => {
                let members = self.members(&entry, depth);
                members.map(|members| (size, members)).or_else(|| whole(size, None, None))
            }
            _ => whole(size, None, None),
        }
    }

    /// `None` if any of them can't be told.
    fn members(&self, entry: &Entry<'a>, depth: u32) -> Option<Vec<Leaf>> {
        let mut leaves = Vec::new();
        for member in self.children(entry) {
            let holds_data = [gimli::DW_TAG_member, gimli::DW_TAG_inheritance];
            if !holds_data.contains(&member.tag()) || member.has_attr(gimli::DW_AT_declaration) {
                continue;
            }
            if member.has_attr(gimli::DW_AT_bit_size) {
                return None;
            }
            let start = match member.has_attr(gimli::DW_AT_data_member_location) {
                true => number(&member, gimli::DW_AT_data_member_location)?,
                false => 0,
            };
            leaves.extend(moved(&self.leaves(type_of(&member)?, depth)?.1, start));
        }
        Some(leaves)
    }

    fn array(&self, entry: &Entry<'a>, depth: u32) -> Option<(u64, Vec<Leaf>)> {
        let (size, leaves) = self.leaves(type_of(entry)?, depth)?;
        let mut count = 1u64;
        for axis in self.children(entry) {
            let last = || Some(number(&axis, gimli::DW_AT_upper_bound)? + 1);
            count = count.checked_mul(number(&axis, gimli::DW_AT_count).or_else(last)?)?;
        }
        let len = size.checked_mul(count).filter(|&len| len < 1 << 40)?;
        if let [(field, None)] = leaves[..]
            && field.len == size
        {
            return Some((len, vec![(Field { len, ..field }, None)]));
        }
        let steps = u32::try_from(count.checked_mul(leaves.len().max(1) as u64)?).ok()?;
        self.steps.set(self.steps.get().checked_sub(steps)?);
        Some((len, (0..count).flat_map(|index| moved(&leaves, index * size)).collect()))
    }

    fn children(&self, entry: &Entry<'a>) -> Vec<Entry<'a>> {
        let mut children = Vec::new();
        let Ok(mut tree) = self.unit.entries_tree(Some(entry.offset())) else { return children };
        let Ok(mut nodes) = tree.root().map(|root| root.children()) else { return children };
        while let Ok(Some(node)) = nodes.next() {
            children.push(node.entry().clone());
        }
        children
    }

    fn text(&self, entry: &Entry<'a>, attribute: gimli::DwAt) -> Option<&'a str> {
        self.unit.attr_string(entry.attr_value(attribute)?).ok()?.to_string().ok()
    }
}

impl Wanted<'_> {
    /// The kernel whose stub has these names. nvcc's has the kernel's own, or that after [`STUB`].
    /// clang's is the kernel's with [`STUB`] and one more `_` in it.
    fn kernel(&self, lowered: &str, name: Option<&str>) -> Option<usize> {
        let after_stub = name.and_then(|name| name.strip_prefix(STUB));
        let own_name = lowered.contains(STUB).then(|| {
            let signature = names::demangled(lowered).unwrap_or_else(|| lowered.to_owned());
            signature.replacen(&format!("{STUB}_"), "", 1)
        });
        self.kernels.iter().position(|(kernel, signature)| {
            [Some(lowered), after_stub].contains(&Some(kernel))
                || own_name.as_deref() == Some(signature.as_deref().unwrap_or(kernel))
        })
    }
}

fn moved(leaves: &[Leaf], by: u64) -> impl Iterator<Item = Leaf> {
    leaves
        .iter()
        .map(move |&(field, target)| (Field { offset: field.offset + by, ..field }, target))
}

fn is_alias(entry: &Entry) -> bool {
    use gimli::{DW_TAG_const_type, DW_TAG_restrict_type, DW_TAG_typedef, DW_TAG_volatile_type};
    [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type]
        .contains(&entry.tag())
}

fn type_of(entry: &Entry) -> Option<UnitOffset> {
    match entry.attr_value(gimli::DW_AT_type)? {
        AttributeValue::UnitRef(offset) => Some(offset),
        _ => None,
    }
}

/// A size, offset or count that a type could have.
fn number(entry: &Entry, attribute: gimli::DwAt) -> Option<u64> {
    entry.attr(attribute)?.udata_value().filter(|&number| number < 1 << 40)
}

/// g++ has names of its own for these, such as `long unsigned int`.
fn integer(entry: &Entry, size: u64) -> Option<Dtype> {
    let dtypes = match entry.attr_value(gimli::DW_AT_encoding)? {
        AttributeValue::Encoding(gimli::DW_ATE_signed) => [Dtype::I16, Dtype::I32, Dtype::I64],
        AttributeValue::Encoding(gimli::DW_ATE_unsigned) => [Dtype::U16, Dtype::U32, Dtype::U64],
        _ => return None,
    };
    dtypes.into_iter().find(|dtype| dtype.size() as u64 == size)
}
