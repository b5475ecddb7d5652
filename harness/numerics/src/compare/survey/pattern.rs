//! What the positions of the errors have in common, where that is no coincidence.

use super::LANES;
use super::spread::{FEW_ROWS, Span, Spread};
use crate::tensor::coordinates;
use serde::{Deserialize, Serialize};

/// A region is a pattern if scattered errors would all fall in it with a chance under `e^-this`.
const SURPRISE: f64 = 12.0;

/// In fewer elements than this, any errors have some pattern.
const LEAST_ELEMENTS: usize = 16;

/// A region that holds every error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// Its class.
    pub kind: PatternKind,
    /// The region, to follow "only in": `lanes 32 to 63 of every 64`.
    pub text: String,
}

/// The class of a [`Pattern`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PatternKind {
    /// The same places in each group of 2, 4 … 64 elements.
    Lanes,
    /// The end of the tensor, or of each row.
    Tail,
    /// A few rows, or a run of them.
    Rows,
    /// A run of columns.
    Columns,
    /// A run of indices along some other axis, or of a vector.
    Indices,
    /// One that a later version added.
    #[serde(other)]
    Other,
}

pub(super) fn find(spread: &Spread) -> Vec<Pattern> {
    let elements: usize = spread.shape.iter().product();
    if spread.count == 0 || spread.count == elements as u64 || elements < LEAST_ELEMENTS {
        return Vec::new();
    }
    let finder = Finder { spread, elements, columns: spread.columns() };
    let across = spread.spans[spread.spans.len() - 1];
    let lanes = lanes(&spread.column_lanes, across, spread.count);
    // A span that leaves out no more than the lanes do says nothing more.
    let is_by_lanes = lanes.is_some()
        && across.first < LANES
        && finder.columns - across.last <= LANES
        && across.len() > LANES;
    if finder.columns == elements {
        return lanes.into_iter().chain(finder.stretch().filter(|_| !is_by_lanes)).collect();
    }
    let columns = finder.columns(across).filter(|_| !is_by_lanes);
    // A tail that starts inside a row has no simple rows or columns.
    let is_ragged =
        spread.flat.first > finder.columns && spread.flat.first % finder.columns > across.first;
    let tail = finder.stretch().filter(|found| found.kind == PatternKind::Tail);
    if tail.is_some() && is_ragged && lanes.is_none() && columns.is_none() {
        return Vec::from_iter(tail);
    }
    let lanes = match lanes {
        Some(found) => Some(Pattern { text: found.text + " columns", ..found }),
        None if columns.is_some() => None,
        None => self::lanes(&spread.flat_lanes, spread.flat, spread.count),
    };
    lanes.into_iter().chain(finder.rows()).chain(columns).collect()
}

struct Finder<'a> {
    spread: &'a Spread,
    elements: usize,
    columns: usize,
}

impl Finder<'_> {
    /// Whether it is telling that every error lies in `part` of `whole` equal slices.
    fn is_telling(&self, part: usize, whole: usize) -> bool {
        let count = self.spread.count;
        let filled = count > 1 && count == (self.elements / whole * part) as u64;
        part < whole && (filled || is_surprising(count, part, whole))
    }

    /// A run of flat indices.
    fn stretch(&self) -> Option<Pattern> {
        let Spread { flat, count, .. } = *self.spread;
        let tail = self.elements - flat.first;
        if count == 1 && tail == 1 {
            return Some(pattern(PatternKind::Tail, "the tail: the last element".into()));
        }
        self.is_telling(flat.len(), self.elements).then(|| {
            if reaches_end(flat, self.elements, count) {
                let text = format!("the tail: the last {tail} elements, from index {}", flat.first);
                pattern(PatternKind::Tail, text)
            } else {
                pattern(PatternKind::Indices, run("element", "elements", flat))
            }
        })
    }

    fn columns(&self, span: Span) -> Option<Pattern> {
        self.is_telling(span.len(), self.columns).then(|| {
            let text = run("column", "columns", span);
            if span.last + 1 == self.columns {
                pattern(PatternKind::Tail, format!("the tail of a row: {text}"))
            } else {
                pattern(PatternKind::Columns, text)
            }
        })
    }

    fn rows(&self) -> Vec<Pattern> {
        let Spread { shape, rows, spans, .. } = self.spread;
        let down = &shape[..shape.len() - 1];
        if rows.len() <= FEW_ROWS && self.is_telling(rows.len(), self.elements / self.columns) {
            let name = |&row: &usize| match coordinates(down, row)[..] {
                [row] => row.to_string(),
                ref many => format!("{many:?}"),
            };
            let names = rows.iter().map(name).collect::<Vec<_>>().join(", ");
            let noun = if rows.len() == 1 { "row" } else { "rows" };
            return vec![pattern(PatternKind::Rows, format!("{noun} {names}"))];
        }
        let narrow = spans.iter().zip(down).enumerate();
        let narrow = narrow.filter(|(_, (span, length))| self.is_telling(span.len(), **length));
        let describe = |(axis, (&span, _))| match down.len() {
            1 => pattern(PatternKind::Rows, run("row", "rows", span)),
            _ => {
                let text = format!("{} of axis {axis}", run("index", "indices", span));
                pattern(PatternKind::Indices, text)
            }
        };
        narrow.map(describe).collect()
    }
}

/// One run of lanes in the shortest period of those that are marked.
fn lanes(marked: &[u8; LANES], span: Span, count: u64) -> Option<Pattern> {
    let marked = marked.map(|lane| lane != 0);
    let mut periods = (1..=LANES.ilog2()).map(|power| 1 << power);
    let period = periods.find(|&period| marked[period..] == marked[..LANES - period])?;
    let first = marked[..period].iter().position(|&marked| marked)?;
    let last = marked[..period].iter().rposition(|&marked| marked)?;
    let lanes = Span { first, last };
    // Any short stretch has few lanes, but the upper half of a wave is worth saying even once.
    let repeats = span.len() > period || (period, first, last) == (LANES, LANES / 2, LANES - 1);
    (repeats && is_surprising(count, lanes.len(), period)).then(|| {
        pattern(PatternKind::Lanes, format!("{} of every {period}", run("lane", "lanes", lanes)))
    })
}

/// The first error places the region, so it is no evidence.
fn is_surprising(count: u64, part: usize, whole: usize) -> bool {
    (count - 1) as f64 * (whole as f64 / part as f64).ln() > SURPRISE
}

/// Whether the gap after the last error is like those between the errors.
fn reaches_end(span: Span, length: usize, count: u64) -> bool {
    let gaps = (span.len() as u64 - count) as f64 / count as f64;
    (length - 1 - span.last) as f64 <= 4.0 * gaps
}

fn run(one: &str, many: &str, Span { first, last }: Span) -> String {
    if first == last { format!("{one} {first}") } else { format!("{many} {first} to {last}") }
}

fn pattern(kind: PatternKind, text: String) -> Pattern {
    Pattern { kind, text }
}
