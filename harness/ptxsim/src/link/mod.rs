//! From a kernel and the functions that it calls to one list of ops.

mod allocate;
mod order;
mod reach;
mod shared;
mod storage;

pub use shared::SharedLayout;
pub use storage::{Frame, Globals};

use crate::decode::{Context, Names, Rows, Special, function_address};
use crate::op::{Action, Flow, Op, Passed};
use crate::registers::{Aligned, Row};
use indexmap::IndexMap;
use order::{Graph, Stretch};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use warpdiff_hal::{Architecture, Kind, PtxasOptions};
use warpdiff_image::Unreadable;
use warpdiff_image::ptx::{Body, Instruction, Location, Module, Statement, Type};
use warpdiff_simt::Approximations;

/// A kernel that is ready to run.
pub struct Program {
    /// A function's come before its callers', so that lanes in a call are the furthest behind.
    pub ops: Vec<Op>,
    pub kernel: Function,
    /// The device functions, by their addresses.
    pub callees: IndexMap<u64, Function>,
    /// How many rows of registers a warp has.
    pub rows: u32,
    pub constants: Arc<[Aligned]>,
    pub specials: IndexMap<Special, Row>,
    pub shared: SharedLayout,
    /// Where each of the kernel's parameters is among them all.
    pub parameters: Vec<Range<usize>>,
    /// The instructions that would end a launch as unsupported.
    pub unsupported: Vec<String>,
}

pub struct Function {
    /// Its first op.
    pub entry: u32,
    pub frame: Frame,
    pub parameters: Vec<Passed>,
    pub results: Vec<Passed>,
    /// The rows that a call must save. Only a recursive function has any.
    pub saved: Range<u32>,
}

/// What all of a module's kernels are linked with.
pub struct Linker<'a> {
    pub module: &'a Module,
    pub globals: &'a Globals,
    pub architecture: Architecture,
    pub ptxas: PtxasOptions,
    pub approximations: &'a mut Approximations,
    /// The source of each site that has been linked, innermost first.
    pub lines: &'a mut HashMap<u32, Vec<Location>>,
}

impl Linker<'_> {
    pub fn link(&mut self, kernel: u32) -> Result<Program, Unreadable> {
        let mut reached = reach::reach(self.module, kernel)?;
        for found in &mut reached {
            let function = &self.module.functions[found.function as usize];
            crate::ptxas::rewrite(self.module, function, &mut found.body, self.ptxas);
        }
        let (shared, variables, own_shared) = storage::place(self.module, self.globals, &reached)?;
        let (mut rows, mut ops, mut unsupported) = (Rows::default(), Vec::new(), Vec::new());
        let (mut callees, mut parameters) = (IndexMap::new(), Vec::new());
        for (index, (found, own_shared)) in reached.iter().zip(own_shared).enumerate() {
            let (body, is_kernel) = (&found.body, found.function == kernel);
            let (graph, first_row) = (Graph::of(body), rows.count());
            let registers = allocate::allocate(body, &graph, &mut rows);
            let storage = storage::Own::of(body, is_kernel, &own_shared, &mut rows)?;
            let function = Function {
                entry: ops.len() as u32,
                frame: storage.frame,
                parameters: storage.passed(&body.parameters, &registers, Row::SINK)?,
                results: storage.passed(&body.results, &registers, Row::ZERO)?,
                saved: first_row..if found.is_recursive { rows.count() } else { first_row },
            };
            callees.insert(function_address(found.function), function);
            parameters = storage.parameters;
            let names = Names {
                registers,
                predicates: body.registers.iter().map(|it| it.declared == Type::Pred).collect(),
                unread: allocate::unread(body),
                own: storage.addresses,
                callee: (!is_kernel).then_some(index as u32),
                locations: body.locations.clone(),
                labels: graph.labels.iter().map(Option::is_some).collect(),
                branch_tables: body.branch_tables.clone(),
            };
            let mut context = Context {
                module: self.module,
                architecture: self.architecture,
                ptxas: self.ptxas,
                variables: &variables,
                names: &names,
                rows: &mut rows,
                approximations: self.approximations,
            };
            lay_out(body, &graph, names.callee, &mut ops, |instruction| {
                let caller = |&at: &u32| body.locations[at as usize].inlined_at;
                let chain = std::iter::successors(instruction.location, caller).take(256);
                let chain = chain.map(|at| body.locations[at as usize]);
                self.lines.insert(instruction.offset, chain.collect());
                context.decode(instruction, crate::isa::FAMILIES).unwrap_or_else(|| {
                    let name = crate::isa::unsupported_name(self.module, instruction);
                    unsupported.push(name.clone());
                    vec![refusal(instruction, &name, &names)]
                })
            });
        }
        for (key, op) in (0..).zip(&mut ops) {
            op.described.iter_mut().for_each(|described| described.key = key);
        }
        let (_, kernel) = callees.pop().expect("the kernel is reached, and last");
        let (count, constants, specials) = (rows.count(), rows.constants(), rows.specials);
        Ok(Program {
            ops,
            kernel,
            callees,
            rows: count,
            constants,
            specials,
            shared,
            parameters,
            unsupported,
        })
    }
}

/// The op that ends a launch if a lane reaches an instruction that is not implemented.
fn refusal(instruction: &Instruction, name: &str, names: &Names) -> Op {
    let message = format!("{name} is not implemented in the simulator");
    let action = Action::Effect(Box::new(move |warp, block, mask| {
        Err(block.fail(warp, mask, Kind::Unsupported, &message))
    }));
    Op { guard: names.guard(instruction), ..Op::bare(action, instruction.offset) }
}

/// Adds a function's ops in the graph's order, with their labels resolved.
fn lay_out(
    body: &Body,
    graph: &Graph,
    callee: Option<u32>,
    ops: &mut Vec<Op>,
    mut decode: impl FnMut(&Instruction) -> Vec<Op>,
) {
    let (first, mut starts, mut targets) = (ops.len(), HashMap::new(), Vec::new());
    let mut target = |stretch: Stretch| {
        targets.push(stretch);
        targets.len() as u32 - 1
    };
    for (place, &stretch) in graph.order.iter().enumerate() {
        starts.insert(stretch, ops.len() as u32);
        let ending = match stretch {
            Stretch::Latch(header) => Some(Flow::Repeat(target(Stretch::Block(header)))),
            Stretch::Block(block) if block + 1 == graph.blocks.len() => {
                Some(callee.map_or(Flow::Exit, Flow::Return))
            }
            Stretch::Block(block) => {
                let start = ops.len();
                for statement in &body.statements[graph.blocks[block].clone()] {
                    if let Statement::Instruction(instruction) = statement {
                        ops.extend(decode(instruction));
                    }
                }
                for label in ops[start..].iter_mut().flat_map(Op::targets) {
                    let to = graph.labels[*label as usize].expect("the decoder checks each label");
                    *label = target(graph.follow(block, to));
                }
                let next = graph.follow(block, block + 1);
                let jumps = graph.falls_through[block] && graph.order.get(place + 1) != Some(&next);
                jumps.then(|| Flow::Branch(target(next)))
            }
        };
        let site = ops.last().map_or(0, |op| op.site);
        ops.extend(ending.map(|flow| Op::bare(Action::Flow(flow), site)));
    }
    for target in ops[first..].iter_mut().flat_map(Op::targets) {
        *target = starts[&targets[*target as usize]];
    }
}
