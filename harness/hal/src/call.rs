//! A host function under test: a spec's `[[call]]`, as far as it is the same in every case.

use crate::Place;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use warpdiff_numerics::Dtype;

/// A function, and the types of the arguments that it is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Its C or C++ name.
    pub function: String,
    /// In order. Parameters after them keep their default values.
    pub arguments: Vec<Argument>,
    /// What it must return.
    pub success: Success,
    /// Where the spec gives it.
    pub place: Place,
}

/// Which value a function returns when it has done its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Success {
    /// 0 if it returns an enumeration, as the vendors' statuses are, and otherwise any.
    ByType,
    /// Whatever it returns.
    Any,
    /// This one alone.
    Value(i64),
    /// A `bool` of this value.
    Truth(bool),
}

/// The type of one argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    /// A pointer into a buffer.
    Buffer {
        /// The buffer's name in the spec.
        name: String,
        /// What the parameter must point to, or `None` for anything.
        dtype: Option<Dtype>,
        /// Whether the buffer is in the host's memory.
        on_host: bool,
    },
    /// A null pointer.
    Null,
    /// A stream of warpdiff's own.
    Stream,
    /// A number.
    Scalar(Dtype),
    /// A pointer to a number in the host's memory.
    HostScalar(Dtype),
    /// A struct by value, in C layout.
    Struct(Vec<Argument>),
    /// A pointer to an array of pointers.
    Pointers {
        /// The types of its elements.
        targets: Vec<Argument>,
        /// Whether the array itself is in the host's memory.
        on_host: bool,
    },
}

impl Argument {
    /// The bytes of its value.
    pub fn size(&self) -> usize {
        match self {
            Self::Scalar(dtype) => dtype.size(),
            Self::Struct(_) => {
                let end = self.members().last().map_or(0, |(at, member)| at + member.size());
                end.next_multiple_of(self.alignment())
            }
            _ => 8,
        }
    }

    fn alignment(&self) -> usize {
        match self {
            Self::Struct(members) => members.iter().map(Self::alignment).max().unwrap_or(1),
            _ => self.size(),
        }
    }

    /// A struct's members, each with its offset.
    fn members(&self) -> Vec<(usize, &Self)> {
        let Self::Struct(members) = self else { return Vec::new() };
        let mut end = 0usize;
        let placed = members.iter().map(|member| {
            let at = end.next_multiple_of(member.alignment());
            end = at + member.size();
            (at, member)
        });
        placed.collect()
    }

    /// The values in it that are no structs, each with its offset.
    pub fn fields(&self) -> Vec<(usize, &Self)> {
        let Self::Struct(_) = self else { return vec![(0, self)] };
        let nested = self.members().into_iter().flat_map(|(start, member)| {
            member.fields().into_iter().map(move |(at, field)| (start + at, field))
        });
        nested.collect()
    }
}

impl Call {
    /// Its arguments, with each struct and array of pointers replaced by what it holds.
    pub fn values(&self) -> impl Iterator<Item = &Argument> {
        let fields = self.arguments.iter().flat_map(Argument::fields);
        fields.flat_map(|(_, field)| match field {
            Argument::Pointers { targets, .. } => targets,
            _ => std::slice::from_ref(field),
        })
    }

    /// The name of each buffer that it is given, and whether that is in the host's memory.
    pub fn buffers(&self) -> impl Iterator<Item = (&str, bool)> {
        self.values().filter_map(|value| match value {
            Argument::Buffer { name, on_host, .. } => Some((name.as_str(), *on_host)),
            _ => None,
        })
    }
}

/// A shared library from the user's own build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SharedLibrary {
    /// Where the user has it. It may find the libraries that it needs from there.
    pub path: PathBuf,
    /// What it held when the test was prepared.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;

    #[test]
    fn a_struct_is_laid_out_as_c_does() {
        #[repr(C)]
        struct Inner(f64, u8);
        #[repr(C)]
        struct Outer(u16, Inner, u8, *const u8, f32);

        use Argument::{Scalar, Stream, Struct};
        let inner = Struct(vec![Scalar(Dtype::F64), Scalar(Dtype::U8)]);
        let outer =
            Struct(vec![Scalar(Dtype::U16), inner, Scalar(Dtype::U8), Stream, Scalar(Dtype::F32)]);
        let want = [
            offset_of!(Outer, 0),
            offset_of!(Outer, 1.0),
            offset_of!(Outer, 1.1),
            offset_of!(Outer, 2),
            offset_of!(Outer, 3),
            offset_of!(Outer, 4),
        ];
        assert_eq!(Vec::from_iter(outer.fields().into_iter().map(|(at, _)| at)), want);
        assert_eq!(outer.size(), size_of::<Outer>());
    }
}
