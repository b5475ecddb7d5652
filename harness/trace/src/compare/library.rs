//! Telling the inside of a math library's function from the user's own arithmetic.
//!
//! Such a function is inlined, and has the line of its call. Its two versions may fuse, order and
//! round in any way, and all that is one difference.

use super::side::{Side, Support, key};
use super::{Found, Kind, Pair, Walk};
use crate::graph::Op;
use std::collections::{BTreeSet, HashSet};
use warpdiff_hal::Place;

/// The most nodes of a line that are looked at.
const MOST_IN_LINE: usize = 96;
/// Two versions of a function differ in at least so many constants.
const LIBRARY_CONSTANTS: usize = 4;

/// A call's line, and the inputs that its argument depends on.
pub type Call<'a> = (Option<&'a Place>, Support);

/// Whether the two values' own lines hold two versions of a function, such as each vendor's `sinf`.
/// The search ends at values that both sides have, unless it `goes_through` them.
pub fn is_library(sides: &[Side; 2], pair: Pair, goes_through: bool) -> bool {
    let [a, b] = [0, 1].map(|nth| {
        let (side, place) = (&sides[nth], sides[nth].graph.place(pair[nth].node));
        let (mut open, mut seen, mut constants) =
            (BTreeSet::from([pair[nth].node]), 0, HashSet::new());
        while let Some(node) = open.pop_last().filter(|_| seen < MOST_IN_LINE) {
            seen += 1;
            for edge in side.node(node).operands.iter().filter(|_| side.node(node).op != Op::Matrix)
            {
                let operand = side.node(edge.node);
                if operand.op == Op::Constant && side.node(node).op.is_sum() {
                    constants.insert(key(side.number(*edge).abs() as f32 as f64));
                } else if side.graph.place(edge.node) == place
                    && (goes_through || !side.is_shared(edge.node, &sides[1 - nth]))
                {
                    open.insert(edge.node);
                }
            }
        }
        constants
    });
    a.symmetric_difference(&b).count() >= LIBRARY_CONSTANTS
}

impl<'a> Walk<'a> {
    fn call(&self, nth: usize, pair: Pair) -> Call<'a> {
        let side = &self.sides[nth];
        (side.graph.place(pair[nth].node), side.support(pair[nth].node))
    }

    /// Notes two values that come of a function's instruction, if that is within a library's.
    pub(super) fn note_call(&mut self, pair: Pair) {
        if is_library(self.sides, pair, true) {
            for nth in 0..2 {
                self.calls.entry(self.call(nth, pair)).or_insert(pair);
            }
        }
    }

    /// The same difference as that of a whole call, if it is within one.
    pub(super) fn of_call(&self, found: Found) -> Found {
        let call = (0..2).find_map(|nth| self.calls.get(&self.call(nth, found.pair)));
        match (found.kind, call) {
            (Kind::Precision { .. } | Kind::Flush { .. } | Kind::Approximation, _) | (_, None) => {
                found
            }
            (_, Some(&pair)) if pair == found.pair => found,
            (_, Some(&pair)) => {
                let whole = Found::new(Kind::Formula { calls_function: true }, pair);
                Found { inputs_agree: found.inputs_agree, ..whole }
            }
        }
    }
}
