//! A suspect as the report has it.

use super::suspect::Suspect;
use std::fs;
use warpdiff_hal::Place;
use warpdiff_results::{Instruction, Number, Origin, OriginSide};
use warpdiff_trace::{Executed, Value};

/// The most characters that are kept of a line or of an instruction.
const LONGEST: usize = 200;
/// A module may name any file as its source. A larger one than this is none.
const LARGEST_SOURCE: u64 = 16 << 20;

fn cut(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// With only the ends of each long list of registers, such as a matrix instruction has.
fn abridged(instruction: &str) -> String {
    let pieces = instruction.split_inclusive(['{', '}']).map(|piece| {
        match Vec::from_iter(piece.trim_end_matches('}').split(',').map(str::trim))[..] {
            [first, _, _, _, .., last] if piece.ends_with('}') => format!("{first}, ..., {last}}}"),
            _ => piece.to_owned(),
        }
    });
    pieces.collect()
}

/// The text of a line, if its file is on this machine.
pub fn source_line(place: &Place) -> Option<String> {
    fs::metadata(&place.file).ok().filter(|file| file.is_file() && file.len() <= LARGEST_SOURCE)?;
    let text = warpdiff_cxx::sources::decode(&fs::read(&place.file).ok()?);
    Some(cut(text.lines().nth((place.line as usize).checked_sub(1)?)?.trim()))
}

fn number(Value { dtype, bits }: Value) -> Number {
    Number { dtype, value: dtype.format(bits), bits: dtype.format_bits(bits) }
}

fn instruction(step: &Executed) -> Instruction {
    Instruction {
        text: cut(&abridged(&step.instruction)),
        operands: step.operands.iter().copied().map(number).collect(),
        more_operands: step.more,
        result: number(step.result),
    }
}

/// `simulators` are the names of those that ran the two sides.
pub fn origin(suspect: &Suspect, simulators: [String; 2], confirmed_by: Option<String>) -> Origin {
    let divergence = suspect.divergence();
    let sides = divergence.sides.iter().zip(simulators).map(|(side, backend)| OriginSide {
        backend,
        place: side.place().cloned(),
        source: side.place().and_then(source_line),
        instructions: side.steps.iter().map(instruction).collect(),
        skipped: side.skipped,
        result: number(side.result),
    });
    Origin {
        element: suspect.parting.element.clone(),
        params: suspect.parting.params.clone(),
        inputs_agree: divergence.inputs_agree,
        sides: sides.collect(),
        confirmed_by,
    }
}
