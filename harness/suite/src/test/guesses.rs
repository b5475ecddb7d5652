//! The marks that `init` leaves on what it had to guess.

use super::Test;

/// How such a comment starts.
pub const GUESS: &str = "# guess:";

impl Test {
    /// The warning for a spec that still has marks.
    pub fn unchecked_guesses(&self) -> Option<String> {
        let marked = self.source.text.lines().zip(1..).filter(|(line, _)| line.contains(GUESS));
        let lines = Vec::from_iter(marked.map(|(_, number): (_, u32)| number.to_string()));
        let noun = match lines.len() {
            0 => return None,
            1 => "line",
            _ => "lines",
        };
        Some(format!(
            "the spec has guesses of `init`'s, on {noun} {}\nhelp: compare each with your code, and \
             remove its `{GUESS}` comment",
            lines.join(", ")
        ))
    }
}
