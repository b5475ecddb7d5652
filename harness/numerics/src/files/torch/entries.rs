//! The tensors and numbers in a pickle's value, each named by the keys that lead to it.

use super::globals::Global;
use super::pickle::{Call, Id, Object, Pickle, damaged};
use super::tensor::{Reference, Storages, View};
use crate::Dtype;
use crate::files::source::Source;
use crate::files::{Contents, Description, Form, FormatError, Named, Stored};
use crate::limits::HEADER_BYTES;
use std::collections::HashMap;

const MAX_DEPTH: usize = 100;
/// Objects that are shared count each time: sixty lists can hold 2^60 values.
const MAX_VALUES: usize = 1_000_000;
const MAX_KEY_PARTS: usize = 16;

/// What the object `root` holds.
pub(super) fn contents(
    file: &Source,
    pickle: &Pickle,
    root: Id,
    storages: Storages,
) -> Result<Contents, FormatError> {
    let found = Named { in_order: true, ..Named::default() };
    let mut walk = Walk { file, pickle, storages, found, values: 0, name_bytes: 0 };
    walk.visit(root, Place { name: None, depth: 0, is_attribute: false })?;
    let Named { mut tensors, in_order, others } = walk.found;

    let is_keyed = |id| match &pickle[id] {
        Object::Dict(_) => true,
        Object::Call(call) => !call.items.is_empty(),
        _ => false,
    };
    if matches!(&tensors[..], [(name, _)] if name.is_empty())
        && others.is_empty()
        && !is_keyed(root)
    {
        return tensors.remove(0).1.map(Contents::Array);
    }
    let mut uses = HashMap::<String, usize>::new();
    tensors.iter().for_each(|(name, _)| *uses.entry(name.clone()).or_default() += 1);
    for (name, stored) in &mut tensors {
        if uses[name] > 1 {
            *stored = Err(FormatError(
                "two entries have this name, once their keys are joined with dots\n\
                 help: rename one of the keys"
                    .to_owned(),
            ));
        }
    }
    Ok(Contents::Named(Named { tensors, in_order, others }))
}

/// Where in the file's value an object is.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The value itself has none.
    name: Option<&'a str>,
    depth: usize,
    /// Only tensors are taken from attributes. The rest is bookkeeping, such as the versions of
    /// modules that a state dict has.
    is_attribute: bool,
}

struct Walk<'a> {
    file: &'a Source,
    pickle: &'a Pickle,
    storages: Storages,
    found: Named,
    values: usize,
    name_bytes: u64,
}

/// An error here is the whole file's. An entry's own is kept under its name.
type Walked = Result<(), FormatError>;

impl Walk<'_> {
    fn visit(&mut self, id: Id, place: Place) -> Walked {
        let (pickle, place) = (self.pickle, self.enter(place)?);
        match &pickle[id] {
            Object::Sequence(items) => {
                for (index, &item) in items.iter().enumerate() {
                    self.child(&index.to_string(), item, place)?;
                }
            }
            Object::Dict(items) => self.items(items, place)?,
            Object::Call(call) => self.result(call, place)?,
            Object::Persistent(_) => {
                self.tensor(Reference::read(pickle, id).map(View::whole), place);
            }
            &Object::Bool(flag) => self.number(Dtype::Bool, Form::Plain, &[flag.into()], place),
            Object::Float(x) => self.number(Dtype::F64, Form::Plain, &x.to_le_bytes(), place),
            &Object::Int(n) if (i64::MIN.into()..=u64::MAX.into()).contains(&n) => {
                let dtype = if n > i64::MAX.into() { Dtype::U64 } else { Dtype::I64 };
                self.number(dtype, Form::Plain, &n.to_le_bytes()[..8], place);
            }
            Object::Int(_) | Object::None | Object::Text(_) | Object::Global(_) | Object::Other => {
                self.other(place);
            }
        }
        Ok(())
    }

    /// Goes one level down, within the limits.
    fn enter<'p>(&mut self, place: Place<'p>) -> Result<Place<'p>, FormatError> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(FormatError(format!("it holds over {MAX_VALUES} values")));
        }
        if place.depth > MAX_DEPTH {
            return Err(FormatError(format!("it nests over {MAX_DEPTH} deep, or contains itself")));
        }
        self.name_bytes += place.name.map_or(0, str::len) as u64;
        let bytes = self.name_bytes;
        HEADER_BYTES.check(bytes, || format!("the names in it take {bytes} bytes or more"))?;
        Ok(Place { depth: place.depth + 1, ..place })
    }

    fn child(&mut self, key: &str, value: Id, place: Place) -> Walked {
        let name = place.name.map_or_else(|| key.to_owned(), |outer| format!("{outer}.{key}"));
        self.visit(value, Place { name: Some(&name), ..place })
    }

    fn items(&mut self, items: &[Id], place: Place) -> Walked {
        for &[key, value] in items.as_chunks().0 {
            let Some(key) = key_text(self.pickle, key) else {
                let why = "a dict has a key that is no string, number or tuple of them\n\
                           help: key it by name, as state_dict() does";
                self.add(place, Err(FormatError(why.to_owned())));
                break;
            };
            self.child(&key, value, place)?;
        }
        Ok(())
    }

    /// The value that a call would have given.
    fn result(&mut self, call: &Call, place: Place) -> Walked {
        let Call { function, arguments, ref items, state } = *call;
        self.call(function, arguments, place)?;
        self.items(items, place)?;
        self.attributes(state, place)
    }

    fn attributes(&mut self, state: Option<Id>, place: Place) -> Walked {
        state.map_or(Ok(()), |state| self.visit(state, Place { is_attribute: true, ..place }))
    }

    fn call(&mut self, function: Id, arguments: Id, place: Place) -> Walked {
        let pickle = self.pickle;
        let malformed = || damaged("it has a call that torch.save never writes");
        let global = pickle.global(function).and_then(Global::named);
        match global.zip(pickle.sequence(arguments)).ok_or_else(malformed)? {
            (Global::Tensor, all) => self.tensor(View::read(pickle, all, false), place),
            (Global::TensorWithDtype, all) => self.tensor(View::read(pickle, all, true), place),
            (Global::Parameter, &[data, ref rest @ ..]) => {
                self.visit(data, place)?;
                // `requires_grad` and the hooks come first.
                self.attributes(rest.get(2).copied(), place)?;
            }
            (Global::WithAttributes, &[function, _class, arguments, state]) => {
                let inner = self.enter(place)?;
                self.call(function, arguments, inner)?;
                self.attributes(Some(state), place)?;
            }
            (Global::Dict, []) | (Global::DefaultDict, [] | [_]) => {}
            (Global::Dict, &[items]) => match pickle.sequence(items) {
                // Python 2 writes an OrderedDict as a list of pairs.
                Some(pairs) => {
                    for &pair in pairs {
                        let pair = pickle.sequence(pair).filter(|pair| pair.len() == 2);
                        let inner = self.enter(place)?;
                        self.items(pair.ok_or_else(malformed)?, inner)?;
                    }
                }
                None => self.visit(items, place)?,
            },
            (Global::Size, &[axes]) => self.visit(axes, place)?,
            (Global::Complex, &[real, imaginary]) => match (&pickle[real], &pickle[imaginary]) {
                (Object::Float(real), Object::Float(imaginary)) => {
                    let parts = [real, imaginary].map(|part| part.to_le_bytes());
                    self.number(Dtype::F64, Form::Complex, parts.as_flattened(), place);
                }
                _ => return Err(malformed()),
            },
            (Global::Unsupported(what, instead), _) => {
                let why = format!("it is {what}, and those are not read\nhelp: save its {instead}");
                self.add(place, Err(FormatError(why)));
            }
            (Global::Other, _) => self.other(place),
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn tensor(&mut self, view: Result<View, FormatError>, place: Place) {
        let stored = view.and_then(|view| self.storages.locate(view));
        self.add(place, stored);
    }

    /// A number of Python's is a tensor with no axes.
    fn number(&mut self, dtype: Dtype, form: Form, bytes: &[u8], place: Place) {
        if !place.is_attribute {
            let description = Description::new(dtype, Vec::new(), form);
            let source = Source::in_memory(self.file.path.clone(), bytes);
            self.add(place, Ok(Stored { description, source, header_len: 0, strides: None }));
        }
    }

    fn add(&mut self, place: Place, stored: Result<Stored, FormatError>) {
        self.found.tensors.push((place.name.unwrap_or_default().to_owned(), stored));
    }

    fn other(&mut self, place: Place) {
        if !place.is_attribute {
            self.found.others.push(place.name.unwrap_or_default().to_owned());
        }
    }
}

/// A key as part of a name: `weight`, `0`, `(3, attn)`.
fn key_text(pickle: &Pickle, key: Id) -> Option<String> {
    let plain = |id| match &pickle[id] {
        Object::Text(text) => Some(text.clone()),
        Object::Int(number) => Some(number.to_string()),
        Object::Float(number) => Some(format!("{number:?}")),
        Object::Bool(flag) => Some(if *flag { "True" } else { "False" }.to_owned()),
        Object::None => Some("None".to_owned()),
        _ => None,
    };
    match pickle.sequence(key) {
        Some(parts) if parts.len() <= MAX_KEY_PARTS => {
            let parts: Option<Vec<_>> = parts.iter().map(|&part| plain(part)).collect();
            Some(format!("({})", parts?.join(", ")))
        }
        _ => plain(key),
    }
}
