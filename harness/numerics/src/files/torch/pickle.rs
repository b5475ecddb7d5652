//! Python's pickles, protocols 1 to 5, as plain data.
//!
//! A pickle is a program for a stack machine, which can import any name and call it. This machine
//! only notes the names and the calls. The opcodes are those of Python's `pickletools`.

use crate::files::{FormatError, read_up_to};
use crate::limits::HEADER_BYTES;
use std::collections::HashMap;
use std::io::Read;
use std::ops::Index;

/// Each may make an object, so this bounds the memory. A tensor takes about 30.
const MAX_OPCODES: usize = 5_000_000;
/// Bytes in a module's name, a global's, or a number that is written as text.
const MAX_LINE: usize = 1000;

/// An object's place in its pickle. Objects may be shared, and may contain themselves.
pub(super) type Id = usize;

#[derive(Debug)]
pub(super) enum Object {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    /// A list or a tuple.
    Sequence(Vec<Id>),
    /// Keys and values, in turn.
    Dict(Vec<Id>),
    /// What Python would import: `module.name`.
    Global(String),
    /// A reference to something outside the pickle.
    Persistent(Id),
    Call(Box<Call>),
    /// Something whose contents are not kept: bytes, a set, a very long integer.
    Other,
}

/// The result of a call that is never made.
#[derive(Debug)]
pub(super) struct Call {
    pub function: Id,
    pub arguments: Id,
    /// The keys and values that are then set in it, in turn.
    pub items: Vec<Id>,
    /// The attributes that it is then given.
    pub state: Option<Id>,
}

/// The objects of one or more pickles.
#[derive(Default)]
pub(super) struct Pickle {
    pub objects: Vec<Object>,
    /// The bytes that have been read.
    pub len: u64,
    opcodes: usize,
}

impl Index<Id> for Pickle {
    type Output = Object;

    fn index(&self, id: Id) -> &Object {
        &self.objects[id]
    }
}

impl Pickle {
    /// Reads one more pickle, and gives its value. After an error, the objects before it remain.
    pub fn read(&mut self, input: &mut dyn Read) -> Result<Id, FormatError> {
        let (stack, marks, memo) = Default::default();
        let mut machine = Machine { pickle: self, input, stack, marks, memo };
        loop {
            match machine.array()? {
                [b'.'] => return machine.pop(),
                [opcode] => machine.step(opcode)?,
            }
        }
    }

    pub fn sequence(&self, id: Id) -> Option<&[Id]> {
        if let Object::Sequence(items) = &self[id] { Some(items) } else { None }
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Object::Text(text) = &self[id] { Some(text) } else { None }
    }

    pub fn global(&self, id: Id) -> Option<&str> {
        if let Object::Global(name) = &self[id] { Some(name) } else { None }
    }

    pub fn count(&self, id: Id) -> Option<usize> {
        if let Object::Int(number) = self[id] { number.try_into().ok() } else { None }
    }
}

pub(super) fn damaged(why: &str) -> FormatError {
    FormatError(format!("the pickle is damaged: {why}"))
}

struct Machine<'a> {
    pickle: &'a mut Pickle,
    input: &'a mut dyn Read,
    stack: Vec<Id>,
    /// The stack's height at each open mark.
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl Machine<'_> {
    fn step(&mut self, opcode: u8) -> Result<(), FormatError> {
        self.pickle.opcodes += 1;
        if self.pickle.opcodes > MAX_OPCODES {
            return Err(FormatError(format!("its pickle has over {MAX_OPCODES} instructions")));
        }
        match opcode {
            // PROTO
            0x80 => match self.number(1)? {
                ..=5 => {}
                newer => return Err(FormatError(format!("pickle protocol {newer} is not known"))),
            },
            0x95 => _ = self.number(8)?,               // FRAME
            b'(' => self.marks.push(self.stack.len()), // MARK
            b'0' => _ = self.pop()?,                   // POP
            b'1' => _ = self.marked()?,                // POP_MARK
            b'2' => self.stack.push(self.top()?),      // DUP
            // PUT, BINPUT, LONG_BINPUT, MEMOIZE
            b'p' | b'q' | b'r' | 0x94 => {
                let key = self.memo_key(opcode)?;
                self.memo.insert(key, self.top()?);
            }
            // GET, BINGET, LONG_BINGET
            b'g' | b'h' | b'j' => {
                let key = self.memo_key(opcode)?;
                let known = self.memo.get(&key).ok_or_else(|| damaged("a reference has no object"));
                self.stack.push(*known?);
            }
            // APPEND, SETITEM, BUILD; APPENDS, SETITEMS, ADDITEMS
            b'a' | b's' | b'b' | b'e' | b'u' | 0x90 => {
                let added = match opcode {
                    b'a' | b'b' => self.last(1)?,
                    b's' => self.last(2)?,
                    _ => self.marked()?,
                };
                self.extend(opcode, added)?;
            }
            _ => {
                let object = self.object(opcode)?;
                let id = self.add(object);
                self.stack.push(id);
            }
        }
        Ok(())
    }

    /// Does an instruction that makes an object.
    fn object(&mut self, opcode: u8) -> Result<Object, FormatError> {
        Ok(match opcode {
            b'N' => Object::None,
            0x88 | 0x89 => Object::Bool(opcode == 0x88),
            b'K' => Object::Int(self.number(1)?.into()),
            b'M' => Object::Int(self.number(2)?.into()),
            b'J' => Object::Int(i32::from_le_bytes(self.array()?).into()),
            0x8a => long(&self.counted(1)?),
            0x8b => long(&self.counted(4)?),
            // INT, LONG
            b'I' | b'L' => match self.line()?.trim_end_matches('L') {
                "00" => Object::Bool(false),
                "01" => Object::Bool(true),
                digits => digits.parse().map_or(Object::Other, Object::Int),
            },
            b'G' => Object::Float(f64::from_be_bytes(self.array()?)),
            // Python 3's strings, and Python 2's.
            0x8c | b'U' => self.text(1)?,
            b'X' | b'T' => self.text(4)?,
            0x8d => self.text(8)?,
            // Bytes.
            b'C' => self.counted(1).map(|_| Object::Other)?,
            b'B' => self.counted(4).map(|_| Object::Other)?,
            0x8e | 0x96 => self.counted(8).map(|_| Object::Other)?,
            // PyTorch can't load protocol 0. Its values are passed over, to reach its globals.
            b'F' | b'S' | b'V' | b'P' => self.line().map(|_| Object::Other)?,
            b']' | b')' => Object::Sequence(Vec::new()),
            b'l' | b't' => Object::Sequence(self.marked()?),
            0x85..=0x87 => Object::Sequence(self.last(usize::from(opcode - 0x84))?),
            b'}' => Object::Dict(Vec::new()),
            b'd' => Object::Dict(pairs(self.marked()?)?),
            // EMPTY_SET, FROZENSET
            0x8f => Object::Other,
            0x91 => self.marked().map(|_| Object::Other)?,
            b'Q' => Object::Persistent(self.pop()?),
            b'c' => self.global()?,
            // STACK_GLOBAL
            0x93 => {
                let parts = self.last(2)?;
                let part = |id| self.pickle.text(id).filter(|text| text.len() <= MAX_LINE);
                let parts = part(parts[0]).zip(part(parts[1]));
                let (module, name) = parts.ok_or_else(|| damaged("a global has no name"))?;
                let name = format!("{module}.{name}");
                // A few bytes could otherwise make an object of two thousand.
                self.pickle.opcodes += name.len() / 32;
                Object::Global(name)
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 | 0x92 => {
                let parts = self.last(if opcode == 0x92 { 3 } else { 2 })?;
                call(parts[0], parts[1])
            }
            // INST
            b'i' => {
                let class = self.global()?;
                let (class, arguments) = (self.add(class), Object::Sequence(self.marked()?));
                call(class, self.add(arguments))
            }
            // OBJ
            b'o' => match self.marked()?.split_first() {
                Some((&class, rest)) => call(class, self.add(Object::Sequence(rest.to_vec()))),
                None => return Err(damaged("an object has no class")),
            },
            // EXT1, EXT2, EXT4: a global that goes by its number in `copyreg`.
            0x82..=0x84 => {
                let code = self.number(1 << (opcode - 0x82))?;
                Object::Global(format!("copyreg's extension {code}"))
            }
            _ => return Err(damaged(&format!("torch.save writes no opcode {opcode:#04x}"))),
        })
    }

    /// Adds to the object at the top of the stack.
    fn extend(&mut self, opcode: u8, added: Vec<Id>) -> Result<(), FormatError> {
        let top = self.top()?;
        match (opcode, &mut self.pickle.objects[top]) {
            (b'a' | b'e', Object::Sequence(items)) => items.extend(added),
            (b's' | b'u', Object::Dict(items)) => items.extend(pairs(added)?),
            (b's' | b'u', Object::Call(call)) => call.items.extend(pairs(added)?),
            (b'b', Object::Call(call)) if call.state.is_none() => call.state = Some(added[0]),
            (0x90, Object::Other) => {}
            _ => return Err(damaged("something is added to an object that can't hold it")),
        }
        Ok(())
    }

    fn add(&mut self, object: Object) -> Id {
        self.pickle.objects.push(object);
        self.pickle.objects.len() - 1
    }

    /// Where the last `count` objects start, which must be above any mark.
    fn start_of_last(&self, count: usize) -> Result<usize, FormatError> {
        let start = self.stack.len().checked_sub(count);
        let floor = self.marks.last().copied().unwrap_or(0);
        start.filter(|&start| start >= floor).ok_or_else(|| damaged("an object is missing"))
    }

    fn top(&self) -> Result<Id, FormatError> {
        Ok(self.stack[self.start_of_last(1)?])
    }

    fn pop(&mut self) -> Result<Id, FormatError> {
        Ok(self.last(1)?[0])
    }

    fn last(&mut self, count: usize) -> Result<Vec<Id>, FormatError> {
        let start = self.start_of_last(count)?;
        Ok(self.stack.drain(start..).collect())
    }

    fn marked(&mut self) -> Result<Vec<Id>, FormatError> {
        let start = self.marks.pop().ok_or_else(|| damaged("a mark is missing"))?;
        Ok(self.stack.drain(start..).collect())
    }

    fn memo_key(&mut self, opcode: u8) -> Result<u64, FormatError> {
        match opcode {
            b'q' | b'h' => self.number(1),
            b'r' | b'j' => self.number(4),
            b'p' | b'g' => self.line()?.parse().map_err(|_| damaged("a reference has no number")),
            _ => Ok(self.memo.len() as u64),
        }
    }

    fn global(&mut self) -> Result<Object, FormatError> {
        Ok(Object::Global(format!("{}.{}", self.line()?, self.line()?)))
    }

    fn text(&mut self, width: usize) -> Result<Object, FormatError> {
        Ok(Object::Text(String::from_utf8_lossy(&self.counted(width)?).into_owned()))
    }

    fn line(&mut self) -> Result<String, FormatError> {
        let mut line = Vec::new();
        while line.len() <= MAX_LINE {
            match self.array()? {
                [b'\n'] => return Ok(String::from_utf8_lossy(&line).into_owned()),
                [byte] => line.push(byte),
            }
        }
        Err(damaged("a line has no end"))
    }

    /// Bytes that follow their count, which is `width` bytes long.
    fn counted(&mut self, width: usize) -> Result<Vec<u8>, FormatError> {
        let len = self.number(width)?;
        self.advance(len)?;
        let bytes = read_up_to(&mut self.input, len)?;
        if bytes.len() as u64 == len { Ok(bytes) } else { Err(FormatError::truncated_header()) }
    }

    fn number(&mut self, width: usize) -> Result<u64, FormatError> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width]).map(|()| u64::from_le_bytes(bytes))
    }

    fn array<const LEN: usize>(&mut self) -> Result<[u8; LEN], FormatError> {
        let mut bytes = [0; LEN];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), FormatError> {
        self.advance(bytes.len() as u64)?;
        Ok(self.input.read_exact(bytes)?)
    }

    fn advance(&mut self, count: u64) -> Result<(), FormatError> {
        let len = self.pickle.len.saturating_add(count);
        self.pickle.len = len;
        Ok(HEADER_BYTES.check(len, || format!("its pickle has {len} bytes or more"))?)
    }
}

fn call(function: Id, arguments: Id) -> Object {
    Object::Call(Box::new(Call { function, arguments, items: Vec::new(), state: None }))
}

fn pairs(items: Vec<Id>) -> Result<Vec<Id>, FormatError> {
    if items.len().is_multiple_of(2) { Ok(items) } else { Err(damaged("a key has no value")) }
}

/// An integer from its bytes, little-endian and in two's complement.
fn long(bytes: &[u8]) -> Object {
    let mut wide = [if bytes.last().is_some_and(|&last| last >= 0x80) { 0xff } else { 0 }; 16];
    let Some(low) = wide.get_mut(..bytes.len()) else { return Object::Other };
    low.copy_from_slice(bytes);
    Object::Int(i128::from_le_bytes(wide))
}
