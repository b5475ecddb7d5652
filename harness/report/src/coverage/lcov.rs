//! LCOV's tracefile, which `genhtml` and the coverage services read.

use crate::text::escape;
use std::fmt::Write as _;
use std::io;
use warpdiff_results::{Coverage, CoveredFile};

/// A record for each file on each backend. Every backend's lists all the lines, so records merge by
/// adding their counts.
pub(crate) fn render(coverage: &Coverage) -> io::Result<String> {
    let mut text = String::new();
    for (backend, side) in &coverage.backends {
        // A test's name may have only letters, digits and underscores.
        let name = backend.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for (path, file) in &coverage.files {
            let path = escape(&std::path::absolute(path)?.to_string_lossy());
            _ = writeln!(text, "TN:{}_{name}\nSF:{path}", side.name());
            branches(&mut text, file, backend);
            for (number, line) in &file.lines {
                _ = writeln!(text, "DA:{number},{}", line.cases(backend));
            }
            let hit = file.lines.values().filter(|line| line.cases(backend) > 0).count();
            _ = writeln!(text, "LF:{}\nLH:{hit}\nend_of_record", file.lines.len());
        }
    }
    Ok(text)
}

/// Statements that share a line are its branches, so that `if (rare) x = 0;` can't pass for covered.
fn branches(text: &mut String, file: &CoveredFile, backend: &str) {
    let (mut found, mut hit) = (0, 0);
    for (number, line) in file.lines.iter().filter(|(_, line)| line.0.len() > 1) {
        for (index, cases) in line.statements(backend).enumerate() {
            let taken = if line.cases(backend) > 0 { cases.to_string() } else { "-".into() };
            _ = writeln!(text, "BRDA:{number},0,{index},{taken}");
            (found, hit) = (found + 1, hit + u32::from(cases > 0));
        }
    }
    if found > 0 {
        _ = writeln!(text, "BRF:{found}\nBRH:{hit}");
    }
}
