//! From the arguments that would rebuild a tensor to where its elements are.

use super::globals::Global;
use super::pickle::{Id, Object, Pickle, damaged};
use crate::Dtype;
use crate::files::source::Source;
use crate::files::strided::Strides;
use crate::files::{Description, Form, FormatError, Stored};
use crate::limits::DECOMPRESSED_BYTES;
use crate::tensor::byte_len;
use std::collections::HashMap;

const MAX_AXES: usize = 64;
/// A storage's key is a number, or an address.
const MAX_KEY: usize = 100;

/// A pickle's reference to a storage.
pub(super) struct Reference<'a> {
    pub key: &'a str,
    elements: (Dtype, Form),
    pub count: usize,
    pub byte_len: usize,
}

impl<'a> Reference<'a> {
    pub fn read(pickle: &'a Pickle, id: Id) -> Result<Self, FormatError> {
        let read = || {
            let Object::Persistent(parts) = pickle[id] else { return None };
            // The device that it was on makes no difference to its bytes.
            let &[tag, class, key, _device, count, ref view @ ..] = pickle.sequence(parts)? else {
                return None;
            };
            // Before PyTorch 0.4, a storage could be a view of another.
            let is_whole = view.first().is_none_or(|&view| matches!(pickle[view], Object::None));
            let is_storage = is_whole && pickle.text(tag)? == "storage";
            let key = pickle.text(key).filter(|key| is_storage && key.len() <= MAX_KEY)?;
            let (elements, count) = (elements(pickle, class)?, pickle.count(count)?);
            Some(Self { key, count, byte_len: count.checked_mul(size(&elements))?, elements })
        };
        read().ok_or_else(|| damaged("a storage is not described as torch.save does it"))
    }
}

fn elements(pickle: &Pickle, id: Id) -> Option<(Dtype, Form)> {
    match Global::named(pickle.global(id)?)? {
        Global::Elements(dtype, form) => Some((dtype, form)),
        _ => None,
    }
}

fn size((dtype, form): &(Dtype, Form)) -> usize {
    dtype.size() * (1 + usize::from(*form == Form::Complex))
}

/// Some of a storage's elements.
pub(super) struct View<'a> {
    storage: Reference<'a>,
    elements: (Dtype, Form),
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
    negated: [bool; 2],
}

impl<'a> View<'a> {
    /// A storage that was saved as itself.
    pub fn whole(storage: Reference<'a>) -> Self {
        let (elements, shape) = (storage.elements.clone(), vec![storage.count]);
        Self { storage, elements, offset: 0, shape, strides: vec![1], negated: [false; 2] }
    }

    /// From the arguments of `_rebuild_tensor`, or of its `_v2` or, `with_dtype`, its `_v3`.
    pub fn read(
        pickle: &'a Pickle,
        arguments: &[Id],
        with_dtype: bool,
    ) -> Result<Self, FormatError> {
        let malformed = || damaged("a tensor is not described as torch.save does it");
        let &[storage, offset, shape, strides, ref rest @ ..] = arguments else {
            return Err(malformed());
        };
        let storage = Reference::read(pickle, storage)?;
        let read = || {
            let axes = |id| -> Option<Vec<usize>> {
                let axes = pickle.sequence(id).filter(|axes| axes.len() <= MAX_AXES)?;
                axes.iter().map(|&axis| pickle.count(axis)).collect()
            };
            let (shape, strides) = (axes(shape)?, axes(strides)?);
            // `requires_grad` and the hooks come first.
            let (elements, flags) = match (with_dtype, rest.get(2..).unwrap_or_default()) {
                (true, [dtype, flags @ ..]) => (elements(pickle, *dtype)?, flags),
                (true, []) => return None,
                (false, flags) => (storage.elements.clone(), flags),
            };
            let (offset, negated) = (pickle.count(offset)?, negated(pickle, flags, &elements)?);
            (shape.len() == strides.len()).then_some(Self {
                storage,
                elements,
                offset,
                shape,
                strides,
                negated,
            })
        };
        read().ok_or_else(malformed)
    }
}

/// Which of the even and the odd elements are stored with the opposite sign. PyTorch conjugates
/// and negates a view by setting a flag.
fn negated(pickle: &Pickle, flags: &[Id], (dtype, form): &(Dtype, Form)) -> Option<[bool; 2]> {
    let flags = match Vec::from_iter(flags.iter().take(2).map(|&flags| &pickle[flags]))[..] {
        [] | [Object::None] => &[][..],
        [Object::Dict(flags)] if flags.len() <= 4 => flags,
        _ => return None,
    };
    let has_negatives =
        !(*dtype == Dtype::Bool || dtype.is_fp8() || matches!(form, Form::Opaque(_)));
    let (mut conj, mut neg) = (false, false);
    // As in PyTorch, a flag is set by being there.
    for &[flag, _] in flags.as_chunks().0 {
        match pickle.text(flag)? {
            "conj" if *form == Form::Complex => conj = true,
            "neg" if has_negatives => neg = true,
            _ => return None,
        }
    }
    Some([neg, neg != conj])
}

/// A file's storages.
pub(super) struct Storages {
    /// The bytes of each, and their length.
    by_key: HashMap<String, Result<(Source, u64), FormatError>>,
    big_endian: bool,
    /// The bytes in all of them, and in all the tensors so far.
    held: u64,
    viewed: u64,
}

impl Storages {
    pub fn new(
        by_key: HashMap<String, Result<(Source, u64), FormatError>>,
        big_endian: bool,
    ) -> Self {
        let held = by_key.values().flatten().map(|(source, len)| source.stored_len(*len));
        Self { held: held.fold(0, u64::saturating_add), by_key, big_endian, viewed: 0 }
    }

    pub fn locate(&mut self, view: View) -> Result<Stored, FormatError> {
        let View { storage, elements, offset, shape, strides, negated } = view;
        let (key, size) = (storage.key, size(&elements));
        let missing = || FormatError(format!("the file is damaged: it has no storage {key:?}"));
        let (source, len) = self.by_key.get(key).ok_or_else(missing)?.clone()?;
        if len != storage.byte_len as u64 {
            return Err(FormatError(format!(
                "the file is damaged: storage {key:?} should have {} bytes, and has {len}",
                storage.byte_len
            )));
        }
        let described = Description::new(elements.0, shape.clone(), elements.1);
        let description = Description { big_endian: self.big_endian, negated, ..described };
        let bytes = byte_len(description.dtype, &description.shape)
            .ok_or_else(|| damaged(&format!("the shape {shape:?} is impossibly large")))?;
        if bytes == 0 {
            return Ok(Stored { description, source, header_len: 0, strides: None });
        }

        let place = Strides::new(&shape, &strides, size).zip(offset.checked_mul(size));
        let fits = |(strides, start): &(Strides, usize)| {
            start.checked_add(strides.span).is_some_and(|end| end <= storage.byte_len)
        };
        let (strides, start) =
            place.filter(fits).ok_or_else(|| damaged("a view reaches outside its storage"))?;
        let (source, header_len) = source.part(start as u64, strides.span as u64);
        let decompressed = if source.is_deflated() { start + strides.span } else { 0 };
        self.count(bytes.max(decompressed) as u64)?;
        let strides = (!strides.is_contiguous()).then_some(strides);
        Ok(Stored { description, source, header_len, strides })
    }

    /// A few bytes can describe a view of any size, and give it any number of names.
    fn count(&mut self, bytes: u64) -> Result<(), FormatError> {
        let viewed = self.viewed.saturating_add(bytes);
        let extra = viewed.saturating_sub(self.held);
        let what = || format!("with this tensor, the file expands by {extra} bytes");
        DECOMPRESSED_BYTES.check(extra, what)?;
        self.viewed = viewed;
        Ok(())
    }
}
