//! The line at which two builds part, for its template.

use crate::origin::{confirmation, lines, operands, whence};
use crate::text::{Folder, escape};
use serde_json::{Value, json};
use warpdiff_results::{Number, Origin, OriginSide};

fn row(text: &str, operands: [&str; 2], result: Option<&Number>) -> Value {
    let (value, bits) = result.map_or(("", ""), |it| (&it.value, &it.bits));
    let [text, operands, operand_bits, value, bits] =
        [text, operands[0], operands[1], value, bits].map(escape);
    json!({ "text": text, "operands": operands, "operand_bits": operand_bits, "value": value, "bits": bits })
}

fn side(side: &OriginSide) -> Value {
    let mut rows = Vec::from_iter(side.instructions.iter().map(|instruction| {
        let bits = Vec::from_iter(instruction.operands.iter().map(|it| &*it.bits)).join(", ");
        row(&instruction.text, [&operands(instruction), &bits], Some(&instruction.result))
    }));
    if side.skipped > 0 {
        rows.insert(
            rows.len().saturating_sub(1),
            row(&format!("{} more", side.skipped), [""; 2], None),
        );
    }
    rows.push(row(&format!("gives, in {}", side.result.dtype), [""; 2], Some(&side.result)));
    json!({ "backend": escape(&side.backend), "rows": rows })
}

pub(super) fn origin(origin: &Origin, folder: &Folder) -> Value {
    let lines =
        lines(origin, folder).into_iter().map(|(at, text)| json!([escape(&at), escape(&text)]));
    json!({
        "lines": Value::from_iter(lines),
        "whence": escape(&whence(origin)),
        "sides": Value::from_iter(origin.sides.iter().map(side)),
        "confirmed": origin.confirmed_by.as_deref().map(|change| escape(&confirmation(change))),
    })
}
