//! Short straight-line programs, as CUDA source and as the host computes them.

use super::operations::{Operation, TYPES, Type};
use super::values::{KINDS, ROUND};
use std::fmt::Write;

/// How many inputs of each type a thread has.
const EACH: usize = 3;

/// Gives random words.
pub type Random<'a> = &'a mut dyn FnMut() -> u64;

/// The type of each of a thread's inputs.
pub fn input_types() -> impl Iterator<Item = Type> {
    TYPES.iter().flat_map(|&it| [it; EACH])
}

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Input(usize),
    Constant(u64),
    Step(usize),
}

pub struct Program<'a> {
    steps: Vec<(&'a Operation, Vec<Operand>)>,
}

impl<'a> Program<'a> {
    /// One operation, on inputs.
    pub fn alone(operation: &'a Operation) -> Self {
        let operands = operation.operands.iter().enumerate().map(|(at, &it)| input(it, at));
        Self { steps: vec![(operation, operands.collect())] }
    }

    /// A chain of operations, each of which takes the one before it. The compiler can then fold
    /// one into the next, as a modifier or as a mixed instruction.
    pub fn drawn(operations: &[&'a Operation], random: Random) -> Self {
        let mut steps: Vec<(&Operation, _)> = Vec::new();
        for count in 0..2 + random() as usize % 5 {
            let last = steps.last().map(|(operation, _)| operation.result);
            let follows = |it: &&Operation| last.is_none_or(|last| it.operands.contains(&last));
            let operation = choose(operations.iter().copied().filter(follows), random).unwrap();
            let places = 0..operation.operands.len();
            let link = choose(places.filter(|&at| Some(operation.operands[at]) == last), random);
            let operands = operation.operands.iter().enumerate().map(|(at, &wanted)| {
                let earlier = (0..count).filter(|&step| steps[step].0.result == wanted);
                match (random() % 8, choose(earlier, random)) {
                    _ if link == Some(at) => Operand::Step(count - 1),
                    (0, Some(step)) => Operand::Step(step),
                    (odds @ (1 | 2), _) if count > 0 => {
                        let kind = if odds == 1 { ROUND } else { random() % KINDS };
                        Operand::Constant(wanted.drawn(kind, [random(), random()]))
                    }
                    _ => input(wanted, random() as usize),
                }
            });
            let operands = operands.collect();
            steps.push((operation, operands));
        }
        Self { steps }
    }

    /// Statements for the body of `programs.cu`'s kernel.
    pub fn source(&self) -> String {
        let mut source = String::new();
        for (step, (operation, operands)) in self.steps.iter().enumerate() {
            let mut text = operation.source.clone();
            for (at, (operand, Type { name, .. })) in
                operands.iter().zip(&operation.operands).enumerate()
            {
                let value = match operand {
                    Operand::Input(slot) => format!("value<{name}>(x[{slot}])"),
                    Operand::Constant(bits) => format!("value<{name}>({bits:#x}ull)"),
                    Operand::Step(step) => format!("v{step}"),
                };
                text = text.replace(["$a", "$b", "$c"][at], &value);
            }
            writeln!(source, "const {} v{step} = {text};", operation.result.name).unwrap();
        }
        let (last, infinity) = (self.steps.len() - 1, self.result().infinity());
        source + &format!("store(y, v{last}, {infinity:#x}ull);\n")
    }

    fn result(&self) -> Type {
        self.steps.last().unwrap().0.result
    }

    /// What a thread with these inputs must store.
    pub fn evaluate(&self, inputs: &[u64]) -> u64 {
        let mut values = Vec::new();
        for (operation, operands) in &self.steps {
            let word = |operand: &Operand| match *operand {
                Operand::Input(slot) => inputs[slot],
                Operand::Constant(bits) => bits,
                Operand::Step(step) => values[step],
            };
            let words: Vec<_> = operands.iter().map(word).collect();
            values.push((operation.host)(&words));
        }
        self.result().canonical(*values.last().unwrap())
    }
}

fn input(wanted: Type, which: usize) -> Operand {
    Operand::Input(input_types().position(|it| it == wanted).unwrap() + which % EACH)
}

fn choose<T>(items: impl Iterator<Item = T> + Clone, random: Random) -> Option<T> {
    let at = (random() as usize).checked_rem(items.clone().count())?;
    items.into_iter().nth(at)
}
