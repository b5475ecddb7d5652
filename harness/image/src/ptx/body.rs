//! The statements of a function.

use super::lexer::{Cursor, Parsed, Token};
use super::scopes::Scopes;
use super::syntax::{
    Body, Function, Guard, Instruction, Location, Module, Operand, Statement, Variable,
};
use crate::error::Unreadable;
use std::collections::HashMap;

/// A file's number, a line and a column.
type Position = [u64; 3];

impl Module {
    /// Reads one of this module's functions.
    pub fn body(&self, function: &Function) -> Result<Body, Unreadable> {
        let undefined = || Unreadable(format!("the PTX does not define `{}`", function.name));
        let mut cursor =
            Cursor::new(&self.text, function.text.as_ref().ok_or_else(undefined)?.start);
        let mut body = Body::default();
        let mut scopes = Scopes::new(self, cursor.clone(), &mut body);
        let mut declare = |variables: &[Variable]| {
            Vec::from_iter(
                variables.iter().map(|own| scopes.declare((own.clone(), None), &mut body)),
            )
        };
        let (results, parameters) = (declare(&function.results), declare(&function.parameters));
        let body = Body { results, parameters, ..body };
        let mut reader = Reader { scopes, body, location: None, latest: HashMap::new() };
        reader.block(&mut cursor)?;
        Ok(reader.body)
    }
}

struct Reader<'a> {
    scopes: Scopes<'a>,
    body: Body,
    /// That of the instructions to come.
    location: Option<u32>,
    /// The last location that had each position. `inlined_at` refers to one in this way.
    latest: HashMap<Position, u32>,
}

impl Reader<'_> {
    fn block(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        if let Some(label) = self.scopes.enter(cursor.offset) {
            return Err(cursor.error(format!("this block has the label `{label}` twice")));
        }
        cursor.expect(b'{')?;
        while !cursor.eat(b'}') {
            self.statement(cursor)?;
        }
        self.scopes.leave();
        Ok(())
    }

    fn statement(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        match cursor.token {
            Token::Mark(b'{') => cursor.nested(|cursor| self.block(cursor))?,
            Token::Mark(b';') | Token::Dotted("extern") => _ = cursor.advance(),
            Token::Dotted(_) if cursor.at_declaration() => {
                for declared in cursor.declaration()? {
                    self.scopes.declare(declared, &mut self.body);
                }
            }
            // LLVM counts each line of inline assembly as a further line of source. Triton's loads
            // and stores are such assembly, and come from one line.
            Token::Dotted("loc") if cursor.is_in_assembly => {
                cursor.advance();
                cursor.location()?;
            }
            Token::Dotted("loc") => {
                cursor.advance();
                let (position, call) = cursor.location()?;
                let known = |call| self.latest.get(&call).copied();
                let call = call.map(|call| (call, known(call)));
                let call =
                    call.map(|(call, known)| known.unwrap_or_else(|| self.locate(call, None)));
                self.location = Some(self.locate(position, call));
            }
            Token::Dotted("pragma") => {
                if cursor.second() == Token::Quoted("nounroll") {
                    self.body.no_unroll.push(self.body.statements.len());
                }
                cursor.skip_past(b';')?;
            }
            Token::Name(_) if cursor.second() == Token::Mark(b':') => self.labelled(cursor)?,
            _ => {
                let instruction = self.instruction(cursor)?;
                self.body.statements.push(Statement::Instruction(instruction));
            }
        }
        Ok(())
    }

    fn locate(&mut self, position: Position, inlined_at: Option<u32>) -> u32 {
        let (index, [file, line, _]) = (self.body.locations.len() as u32, position);
        self.body.locations.push(Location { file: file as u32, line: line as u32, inlined_at });
        self.latest.insert(position, index);
        index
    }

    fn labelled(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let label = self.label(cursor)?;
        cursor.expect(b':')?;
        match cursor.token {
            Token::Dotted("callprototype" | "calltargets") => cursor.skip_past(b';')?,
            Token::Dotted("branchtargets") => {
                cursor.advance();
                let targets = cursor.list(b';', |cursor| self.label(cursor))?;
                self.body.branch_tables.insert(label, targets);
            }
            _ => self.body.statements.push(Statement::Label(label)),
        }
        Ok(())
    }

    fn label(&mut self, cursor: &mut Cursor) -> Parsed<u32> {
        let name = cursor.name()?;
        match self.scopes.find(name, &mut self.body) {
            Some(Operand::Label(label)) => Ok(label),
            _ => Err(cursor.error(format!("`{name}` is not a label"))),
        }
    }

    fn instruction(&mut self, cursor: &mut Cursor) -> Parsed<Instruction> {
        let (offset, mut guard) = (cursor.offset as u32, None);
        if cursor.eat(b'@') {
            let negated = cursor.eat(b'!');
            let Operand::Register(register) = self.named(cursor)? else {
                return Err(cursor.error("a guard must be a register".into()));
            };
            guard = Some(Guard { register, negated });
        }
        let opcode = cursor.name()?.to_owned();
        let modifiers = std::iter::from_fn(|| cursor.dotted().map(str::to_owned)).collect();
        let operands = cursor.list(b';', |cursor| {
            let first = self.operand(cursor)?;
            if !cursor.eat(b'|') {
                return Ok(first);
            }
            Ok(Operand::Pair(first.into(), self.operand(cursor)?.into()))
        })?;
        Ok(Instruction { guard, opcode, modifiers, operands, offset, location: self.location })
    }

    fn operand(&mut self, cursor: &mut Cursor) -> Parsed<Operand> {
        // `(1, 2)` starts like a constant, but is a call's list. `(1)` is taken as the constant.
        if cursor.at_constant() && (!cursor.at(b'(') || cursor.clone().constant().is_ok()) {
            return cursor.constant().map(Operand::Constant);
        }
        let Token::Mark(mark) = cursor.token else { return self.named(cursor) };
        if !b"{([!-".contains(&mark) {
            return Err(cursor.expected("an operand"));
        }
        cursor.advance();
        Ok(match mark {
            b'{' => Operand::Vector(cursor.list(b'}', |cursor| self.operand(cursor))?),
            b'(' => Operand::List(cursor.list(b')', |cursor| self.operand(cursor))?),
            b'!' => Operand::Not(self.named(cursor)?.into()),
            b'-' => Operand::Negated(self.named(cursor)?.into()),
            _ => {
                let base = cursor.nested(|cursor| self.operand(cursor))?;
                let bytes = cursor.displacement()?;
                if cursor.eat(b',') {
                    let mut parts = cursor.list(b']', |cursor| self.operand(cursor))?;
                    parts.insert(0, base);
                    return Ok(Operand::Coordinates(parts));
                }
                cursor.expect(b']')?;
                match base {
                    Operand::Variable(variable, bytes) => {
                        Operand::Address(Operand::Variable(variable, 0).into(), bytes)
                    }
                    _ => Operand::Address(base.into(), bytes),
                }
            }
        })
    }

    /// A name, with its selector or displacement.
    fn named(&mut self, cursor: &mut Cursor) -> Parsed<Operand> {
        let name = cursor.name()?;
        let (found, selector) = (self.scopes.find(name, &mut self.body), cursor.dotted());
        Ok(match (found, selector) {
            (Some(Operand::Variable(variable, _)), None) => {
                Operand::Variable(variable, cursor.displacement()?)
            }
            (Some(found), None) => found,
            (Some(Operand::Register(register)), Some(part)) => Operand::Part(register, part.into()),
            (Some(Operand::Vector(elements)), Some(part)) if part.len() == 1 => {
                let element = "xyzw".find(part).or("rgba".find(part));
                let element = element.and_then(|index| elements.get(index).cloned());
                element.ok_or_else(|| cursor.error(format!("`{name}` has no element `{part}`")))?
            }
            (None, None) if name == "_" => Operand::Sink,
            (None, None) if name.starts_with('%') => Operand::Special(name.to_owned()),
            (None, Some(part)) if name.starts_with('%') => {
                Operand::Special(format!("{name}.{part}"))
            }
            (None, _) => return Err(cursor.error(format!("`{name}` is not declared"))),
            (_, Some(part)) => return Err(cursor.error(format!("`{name}` has no `.{part}`"))),
        })
    }
}

impl Cursor<'_> {
    /// What follows `.loc`: a position, and that of the call it was inlined through.
    pub(super) fn location(&mut self) -> Parsed<(Position, Option<Position>)> {
        let (position, mut call) = ([self.count()?, self.count()?, self.count()?], None);
        while self.eat(b',') {
            if self.name()? == "inlined_at" {
                call = Some([self.count()?, self.count()?, self.count()?]);
            } else {
                self.advance();
                self.displacement()?;
            }
        }
        Ok((position, call))
    }
}
