//! Where a module's variables, and each function's own, are kept.

use super::reach::Reached;
use super::shared::SharedLayout;
use crate::decode::{Address, RESERVED_REGISTER, Rows, function_address};
use crate::op::Passed;
use crate::registers::{Row, Slot};
use crate::state::addresses::PARAMETERS;
use std::collections::BTreeSet;
use std::ops::Range;
use warpdiff_image::Unreadable;
use warpdiff_image::ptx::{Body, Initial, Module, Operand, Space, Type, Variable, VariableRef};

/// Bytes between two variables in global memory, so that an overrun of one misses the next.
const GAP: u64 = 4096;

/// The most that a module's variables may take.
const GLOBAL_LIMIT: u64 = 16 << 30;

/// The address of each of a module's variables that is in global or constant memory.
pub struct Globals(pub Vec<Option<u64>>);

impl Globals {
    pub fn of(module: &Module, base: u64) -> Result<Self, Unreadable> {
        let mut end = base;
        let addresses = module.variables.iter().map(|variable| {
            let is_data =
                !matches!(variable.element, Type::Texture | Type::Sampler | Type::Surface);
            if !matches!(variable.space, Space::Global | Space::Const)
                || variable.is_extern
                || !is_data
            {
                return Ok(None);
            }
            let start = (end + GAP).next_multiple_of(variable.align.max(256));
            end = start.saturating_add(variable.size());
            let too_large = || Unreadable::because("its variables take more than 16 GiB");
            (end - base <= GLOBAL_LIMIT).then_some(Some(start)).ok_or_else(too_large)
        });
        addresses.collect::<Result<_, _>>().map(Self)
    }

    /// A variable's bytes before any launch.
    pub fn initial(&self, module: &Module, variable: &Variable) -> Result<Vec<u8>, Unreadable> {
        let (size, mut bytes) = (variable.element.bytes() as usize, Vec::new());
        bytes.resize(variable.size() as usize, 0);
        for (index, initial) in &variable.initial {
            let value = match initial {
                Initial::Constant(constant) => constant.bits(variable.element.bits()),
                Initial::Address { name, offset, mask, .. } => {
                    let address = match module.named(name) {
                        Some(&Operand::Function(index)) => Some(function_address(index)),
                        Some(&Operand::Variable(VariableRef::Module(index), _)) => {
                            self.0[index as usize]
                        }
                        _ => None,
                    };
                    let unknown =
                        || Unreadable(format!("`{name}` has no address in global memory"));
                    let address = address.ok_or_else(unknown)?.wrapping_add_signed(*offset);
                    (address & mask).unbounded_shr(mask.trailing_zeros())
                }
            };
            let element = &mut bytes[*index as usize * size..][..size];
            element.copy_from_slice(&u128::from(value).to_le_bytes()[..size]);
        }
        Ok(bytes)
    }
}

type Addresses = Vec<Option<Address>>;

fn fixed(space: Space, address: u64) -> Address {
    Address { base: Slot::ZERO, offset: address as i64, space: Some(space) }
}

/// A kernel's shared memory, the addresses of the module's variables, and those of each function's
/// shared ones.
pub fn place(
    module: &Module,
    globals: &Globals,
    reached: &[Reached],
) -> Result<(SharedLayout, Addresses, Vec<Addresses>), Unreadable> {
    let (mut named, mut uses_reserved) = (BTreeSet::new(), false);
    let instructions = reached.iter().flat_map(|found| found.body.instructions());
    for operand in instructions.flat_map(|instruction| &instruction.operands) {
        operand.for_each_leaf(&mut |leaf| {
            uses_reserved |= matches!(leaf, Operand::Special(name) if name == RESERVED_REGISTER);
            if let &Operand::Variable(VariableRef::Module(index), _) = leaf {
                named.insert(index as usize);
            }
        });
    }
    let of_module = module.variables.iter().zip(&globals.0);
    let mut of_module: Addresses =
        of_module.map(|(variable, address)| Some(fixed(variable.space, (*address)?))).collect();
    let mut own =
        Vec::from_iter(reached.iter().map(|found| vec![None; found.body.variables.len()]));

    let used = module.variables.iter().zip(&mut of_module).enumerate();
    let used = used.filter(|(index, _)| named.contains(index)).map(|(_, pair)| pair);
    let declared = reached.iter().flat_map(|found| &found.body.variables);
    let all = used.chain(declared.zip(own.iter_mut().flatten()));
    let (variables, slots): (Vec<_>, Vec<_>) =
        all.filter(|(variable, _)| variable.space == Space::Shared).unzip();
    let too_large = || Unreadable::because("its shared variables take more than 16 MiB");
    let (layout, addresses) = SharedLayout::of(&variables).ok_or_else(too_large)?;
    for (slot, address) in slots.into_iter().zip(addresses) {
        *slot = Some(fixed(Space::Shared, address.into()));
    }
    Ok((SharedLayout { uses_reserved, ..layout }, of_module, own))
}

/// A function's part of its thread's local memory.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Holds its address while the function runs.
    pub row: Row,
    pub size: u64,
    pub align: u64,
}

/// Where a function's own variables are.
pub struct Own {
    pub addresses: Addresses,
    pub frame: Frame,
    /// For a kernel, where each parameter is among them all.
    pub parameters: Vec<Range<usize>>,
}

impl Own {
    pub fn of(
        body: &Body,
        is_kernel: bool,
        shared: &[Option<Address>],
        rows: &mut Rows,
    ) -> Result<Self, Unreadable> {
        let mut frame = Frame { row: rows.fresh(), size: 0, align: 16 };
        let (mut addresses, mut parameters) = (shared.to_vec(), Vec::<Range<usize>>::new());
        let within = |row, space, offset: u64| Address {
            base: Slot { low: row, high: Row::ZERO },
            ..fixed(space, offset)
        };
        for (index, variable) in body.variables.iter().enumerate() {
            let named = Operand::Variable(VariableRef::Own(index as u32), 0);
            let is_formal = body.parameters.contains(&named) || body.results.contains(&named);
            let end = |start: u64| {
                let end = start.checked_add(variable.size()).filter(|&end| end < 1 << 28);
                end.ok_or_else(|| Unreadable(format!("`{}` is too large", variable.name)))
            };
            addresses[index] = Some(match variable.space {
                Space::Param if is_formal && is_kernel => {
                    let start = parameters.last().map_or(0, |last| last.end as u64);
                    let start = start.next_multiple_of(variable.align);
                    parameters.push(start as usize..end(start)? as usize);
                    fixed(Space::Param, u64::from(PARAMETERS) + start)
                }
                // It is in the caller's frame.
                Space::Param if is_formal => within(rows.fresh(), Space::Param, 0),
                space @ (Space::Param | Space::Local) => {
                    let start = frame.size.next_multiple_of(variable.align);
                    (frame.size, frame.align) = (end(start)?, frame.align.max(variable.align));
                    within(frame.row, space, start)
                }
                _ => continue,
            });
        }
        Ok(Self { addresses, frame, parameters })
    }

    /// The rows of parameters or of results, with `narrow` as the high row of one that has none.
    pub fn passed(
        &self,
        formals: &[Operand],
        registers: &[Vec<Row>],
        narrow: Row,
    ) -> Result<Vec<Passed>, Unreadable> {
        let passed = |formal: &Operand| match *formal {
            Operand::Register(register) => match registers[register as usize][..] {
                [low] => Some(Passed { slot: Slot { low, high: narrow }, in_memory: false }),
                [low, high] => Some(Passed { slot: Slot { low, high }, in_memory: false }),
                _ => None,
            },
            Operand::Variable(VariableRef::Own(index), _) => {
                let address = self.addresses[index as usize]?;
                let slot = Slot { low: address.base.low, high: Row::SINK };
                (address.space == Some(Space::Param)).then_some(Passed { slot, in_memory: true })
            }
            _ => None,
        };
        let unknown =
            || Unreadable::because("a function has a kind of parameter that is not implemented");
        formals.iter().map(passed).collect::<Option<_>>().ok_or_else(unknown)
    }
}
