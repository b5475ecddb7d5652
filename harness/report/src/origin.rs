//! How the line at which two builds part is shown.

use crate::page::{BOLD, DIM, Line, Page, widest};
use crate::text::Folder;
use crate::words;
use warpdiff_hal::Place;
use warpdiff_results::{Finding, Instruction, Number, Origin, OriginSide};

pub(crate) fn place(place: &Place, folder: &Folder) -> String {
    format!("{}:{}", folder.path(&place.file), place.line)
}

/// `behind y[17], with n=100`.
pub(crate) fn whence(origin: &Origin) -> String {
    let case = Some(words::params(&origin.params)).filter(|params| !params.is_empty());
    let case = case.map_or(String::new(), |params| format!(" of the case {params}"));
    let inputs =
        if origin.inputs_agree { "from equal inputs" } else { "from inputs that differ already" };
    format!("behind {}{case}, {inputs}", origin.element)
}

/// `1.5, 0.25, 3`.
pub(crate) fn operands(instruction: &Instruction) -> String {
    let values = instruction.operands.iter().map(|operand| operand.value.clone());
    let more =
        (instruction.more_operands > 0).then(|| format!("and {} more", instruction.more_operands));
    Vec::from_iter(values.chain(more)).join(", ")
}

/// The line with its text, or each side's if they differ.
pub(crate) fn lines(origin: &Origin, folder: &Folder) -> Vec<(String, String)> {
    let mut sides = Vec::from_iter(origin.sides.iter().filter(|side| side.place.is_some()));
    sides.dedup_by_key(|side| &side.place);
    let line = |side: &&OriginSide| {
        let on = if sides.len() > 1 { format!(" on {}", side.backend) } else { String::new() };
        Some((place(side.place.as_ref()?, folder) + &on, side.source.clone().unwrap_or_default()))
    };
    sides.iter().filter_map(line).collect()
}

/// A finding's line and instructions, `indent` columns in.
pub(crate) fn page(finding: &Finding, folder: &Folder, indent: usize) -> Page {
    let (mut page, margin) = (Page::default(), || Line::indented(indent));
    let Some(origin) = &finding.origin else {
        let at = finding
            .place
            .iter()
            .map(|at| margin().styled(DIM, "at ").styled(BOLD, place(at, folder)));
        at.for_each(|line| page.push(line));
        return page;
    };
    for (at, source) in lines(origin, folder) {
        page.push(margin().styled(DIM, "at ").styled(BOLD, at).text("   ").text(source));
    }
    page.push(margin().styled(DIM, whence(origin)));
    let texts = indent + 4 + widest(origin.sides.iter().map(|side| &side.backend));
    let all = origin.sides.iter().flat_map(|side| &side.instructions);
    let values =
        texts + widest(all.map(|instruction| &instruction.text)).min(WIDEST_INSTRUCTION) + 3;
    for side in &origin.sides {
        let mut name = Some(&side.backend);
        let mut start =
            || Line::indented(indent + 2).text(name.take().map_or("", |it| it)).pad_to(texts);
        for (at, instruction) in side.instructions.iter().enumerate() {
            if side.skipped > 0 && at + 1 == side.instructions.len() {
                page.push(start().styled(DIM, format!("{} more", side.skipped)));
            }
            let values_line = |line: Line| {
                let arrow = if instruction.operands.is_empty() { "" } else { " -> " };
                line.pad_to(values)
                    .styled(DIM, format!("{}{arrow}", operands(instruction)))
                    .text(&instruction.result.value)
            };
            if widest([&instruction.text]) > WIDEST_INSTRUCTION {
                page.push(start().text(&instruction.text));
                page.push(values_line(start()));
            } else {
                page.push(values_line(start().text(&instruction.text)));
            }
        }
        let Number { dtype, value, bits } = &side.result;
        page.push(
            start()
                .styled(DIM, "gives ")
                .styled(BOLD, value)
                .text(format!("  {bits}  "))
                .styled(DIM, dtype.name()),
        );
    }
    if let Some(change) = &origin.confirmed_by {
        page.hang(margin().styled(DIM, "confirmed: "), &confirmation(change));
    }
    page
}

pub(crate) fn confirmation(change: &str) -> String {
    format!("with {change}, this part of the drift is gone")
}

/// A longer instruction has its values on the next line.
const WIDEST_INSTRUCTION: usize = 48;
