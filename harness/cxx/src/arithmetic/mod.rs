//! Changes to a build that take away one of the ways in which two vendors' arithmetic differs.

mod float_mode;
pub mod lines;
mod math;
mod rewrite;

pub use float_mode::FloatMode;
pub use math::math_functions;
pub use rewrite::Rewrite;

use std::collections::BTreeSet;
use warpdiff_hal::{Build, Place, Side, Sources};

/// How a build's floating point is to differ from the spec's. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatOverrides {
    /// Flags to start from, in place of the spec's.
    pub flags: Option<Vec<String>>,
    /// Whether multiply-adds are to be fused.
    pub contraction: Option<bool>,
    /// Whether subnormals are to be flushed.
    pub flush: Option<bool>,
    /// Whether the fast-math flags are dropped.
    pub strict: bool,
    /// The functions that come from one shared library, in place of the vendor's.
    pub math: BTreeSet<String>,
    /// The lines on which they do, if not all.
    pub math_lines: Vec<Place>,
    /// How many ULP each result of that library is moved, up or down by a hash of its bits.
    pub nudge: i8,
    /// Changes to the source, which are made before any other.
    pub rewrites: Vec<Rewrite>,
}

impl FloatOverrides {
    /// The same changes, spelled so that two sets of overrides that give one build are equal.
    pub fn settled(&self, side: Side, flags: &[String]) -> Self {
        let mut flags = self.flags.as_deref().unwrap_or(flags).to_vec();
        if self.strict {
            flags = float_mode::without_fast_math(&flags);
        }
        if let Some(fuse) = self.contraction {
            float_mode::set_contraction(&mut flags, side, fuse);
        }
        if let Some(flush) = self.flush {
            float_mode::set_flush(&mut flags, side, flush);
        }
        // Leave out the functions that fast math approximates: sharing them would hide that
        // the flag is the cause.
        let fast = FloatMode::of(&flags).approximates_functions();
        let kept = |name: &&String| !(fast && math::has_fast_form(name));
        let math: BTreeSet<_> = self.math.iter().filter(kept).cloned().collect();
        let nudge = if math.is_empty() { 0 } else { self.nudge };
        let (math_lines, rewrites) = (self.math_lines.clone(), self.rewrites.clone());
        Self { flags: Some(flags), math, math_lines, nudge, rewrites, ..Self::default() }
    }

    /// Makes the changes in a build and its sources.
    pub fn apply(&self, side: Side, build: &mut Build, sources: &mut Sources) {
        let settled = self.settled(side, &build.flags);
        build.flags = settled.flags.clone().unwrap_or_default();
        Rewrite::apply_all(&settled.rewrites, build, sources);
        if !settled.math.is_empty() {
            math::share(&settled, build, sources);
        }
    }
}
