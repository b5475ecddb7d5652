//! The causes of drift, and what is said of each.

use crate::experiment::{Experiments, RunConfig};
use std::collections::{BTreeMap, BTreeSet};
use warpdiff_cxx::arithmetic::FloatMode;
use warpdiff_hal::{Place, Side};
use warpdiff_results::{Finding, Origin};

/// Why bits differ. The names are part of the JSON report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    WarpSize,
    DifferentCode,
    Precision,
    SummationOrder,
    FmaContraction,
    FlushToZero,
    FastMath,
    MathLibrary,
    MatrixRounding,
    Nondeterminism,
    RoundingBias,
    Unknown,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::WarpSize => "warp-size",
            Self::DifferentCode => "different-code",
            Self::Precision => "precision",
            Self::MatrixRounding => "matrix-rounding",
            Self::SummationOrder => "summation-order",
            Self::FmaContraction => "fma-contraction",
            Self::FlushToZero => "flush-to-zero",
            Self::FastMath => "fast-math",
            Self::MathLibrary => "math-library",
            Self::Nondeterminism => "nondeterminism",
            Self::RoundingBias => "rounding-bias",
            Self::Unknown => "unknown",
        }
    }

    /// Whether it is a matter of rounding alone, for which a tolerance may allow.
    pub fn is_harmless(self) -> bool {
        use Cause::{FmaContraction, MathLibrary, MatrixRounding, Nondeterminism, SummationOrder};
        matches!(
            self,
            SummationOrder | FmaContraction | MathLibrary | MatrixRounding | Nondeterminism
        )
    }

    fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::WarpSize => {
                "count lanes and waves with warpSize, keep a ballot in 64 bits, and give a shuffle \
                 that means 32 lanes a width of 32"
            }
            Self::DifferentCode => "use the same function, formula and constants on both sides",
            Self::SummationOrder => {
                "add in the same order on both sides, such as in groups of 32 lanes"
            }
            Self::FmaContraction => {
                "build with --fmad=false and -ffp-contract=off, and write fmaf() where fusing is \
                 meant"
            }
            Self::MathLibrary => {
                "compute in double and round, or use one implementation of your own on both sides"
            }
            Self::Nondeterminism => {
                "replace float atomics with a second pass that adds in a fixed order, or look for \
                 a race; where the order is meant to be free, set deterministic = false"
            }
            Self::RoundingBias => {
                "look for a conversion that truncates in one side's branch, such as a shift in \
                 place of __float2bfloat16_rn"
            }
            Self::Precision => "keep the value in the same type on both sides",
            Self::MatrixRounding => "for equal bits, multiply and add with fmaf() in one order",
            Self::FlushToZero | Self::FastMath | Self::Unknown => return None,
        })
    }
}

/// How one of the two compared builds does its floating-point arithmetic.
pub struct Arithmetic {
    pub name: String,
    pub side: Side,
    pub mode: FloatMode,
}

impl Arithmetic {
    pub fn of(experiments: &Experiments, config: &RunConfig) -> Self {
        Self {
            name: config.name(),
            side: config.backend.target().side,
            mode: experiments.mode(config),
        }
    }
}

/// The causes that were found, and what else was learned.
#[derive(Default)]
pub struct Findings {
    causes: BTreeMap<Cause, Finding>,
    /// The second and later lines of those causes.
    further: Vec<(Cause, Finding)>,
    notes: Vec<Finding>,
}

impl Findings {
    /// Adds a cause, unless it is known already.
    pub fn cause(&mut self, cause: Cause, text: impl Into<String>) {
        self.with_remedy(cause, text.into(), cause.remedy().map(str::to_owned));
    }

    fn with_remedy(&mut self, cause: Cause, text: String, remedy: Option<String>) {
        let finding = Finding { subject: cause.name().into(), text, remedy, ..Finding::default() };
        self.causes.entry(cause).or_insert(finding);
    }

    pub fn has(&self, cause: Cause) -> bool {
        self.causes.contains_key(&cause)
    }

    /// Whether a cause is known, and its line is not.
    pub fn is_unplaced(&self, cause: Cause) -> bool {
        self.causes.get(&cause).is_some_and(|finding| finding.place.is_none())
    }

    /// Gives a known cause a more particular remedy.
    pub fn advise(&mut self, cause: Cause, remedy: &str) {
        self.causes.entry(cause).and_modify(|finding| finding.remedy = Some(remedy.into()));
    }

    /// Takes back a cause that better evidence has ruled out.
    pub fn retract(&mut self, cause: Cause) {
        self.causes.remove(&cause);
    }

    /// Gives a known cause its line, unless it has one.
    pub fn place(&mut self, cause: Cause, place: Place) {
        self.causes.entry(cause).and_modify(|finding| _ = finding.place.get_or_insert(place));
    }

    /// Adds a line of a cause. `text` says what happens there, and serves unless more is known.
    pub fn locate(&mut self, cause: Cause, place: Option<Place>, origin: Origin, text: String) {
        self.cause(cause, &text);
        let (subject, origin) = (cause.name().into(), Some(origin));
        match self.causes.get_mut(&cause) {
            Some(first) if first.origin.is_none() => {
                (first.place, first.origin) = (place.or(first.place.take()), origin);
            }
            Some(first) if first.place == place => {}
            _ => self.further.push((cause, Finding { subject, text, remedy: None, place, origin })),
        }
    }

    pub fn note(&mut self, subject: &str, text: impl Into<String>) {
        self.notes.push(Finding {
            subject: subject.into(),
            text: text.into(),
            ..Finding::default()
        });
    }

    /// Adds a cause that lies in how the two sides are built.
    pub fn of_build(
        &mut self,
        cause: Cause,
        arithmetics: &[Arithmetic; 2],
        functions: &BTreeSet<String>,
    ) {
        // If only one of the two builds has a property: that build, and then the other.
        let split = |does: fn(&FloatMode) -> bool| match arithmetics {
            [a, b] | [b, a] if does(&a.mode) && !does(&b.mode) => Some((a, b)),
            _ => None,
        };
        match (cause, split(|mode| mode.contracts), split(|mode| mode.flushes)) {
            (Cause::FmaContraction, Some((one, other)), _) => self.cause(
                cause,
                format!("{} fuses multiply-adds, and {} does not", one.name, other.name),
            ),
            (Cause::FmaContraction, None, _) => {
                self.cause(cause, "both compilers may fuse multiply-adds, and choose differently")
            }
            (Cause::FlushToZero, _, split) => {
                let flags = arithmetics.iter().filter(|arithmetic| arithmetic.mode.flushes).map(
                    |arithmetic| {
                        format!(
                            "{} with {}",
                            arithmetic.name,
                            FloatMode::flush_flag(arithmetic.side, false)
                        )
                    },
                );
                let text = split.map_or(
                    "both sides flush subnormals to zero, in different operations".into(),
                    |(one, other)| {
                        format!(
                            "{} flushes subnormals to zero, and {} keeps them",
                            one.name, other.name
                        )
                    },
                );
                let remedy = format!("build {}", Vec::from_iter(flags).join(", and "));
                self.with_remedy(cause, text, Some(remedy));
            }
            (Cause::FastMath, ..) => {
                let fast = arithmetics.iter().filter(|arithmetic| !arithmetic.mode.fast.is_empty());
                let flags = fast.map(|arithmetic| {
                    format!("{} on {}", arithmetic.mode.fast.join(" "), arithmetic.name)
                });
                let flags = Vec::from_iter(flags).join(" and ");
                let text = "fast math lets a compiler approximate functions, reorder arithmetic \
                            and, on the HIP side, assume that there is no NaN or infinity";
                self.with_remedy(cause, text.into(), Some(format!("drop {flags}")));
            }
            _ => {
                let names = Vec::from_iter(functions.iter().map(String::as_str)).join(", ");
                self.cause(cause, format!("the two sides' libraries round {names} differently"));
            }
        }
    }

    /// The causes so far that a tolerance must not hide.
    pub fn harmful(&self) -> impl Iterator<Item = Cause> {
        self.causes.keys().copied().filter(|cause| !cause.is_harmless())
    }

    /// Adds a `calibrate` command to each remedy, unless a cause must be mended first.
    pub fn offer(&mut self, calibrate: &str) {
        if self.harmful().next().is_some() {
            return;
        }
        for (cause, finding) in &mut self.causes {
            let link = if *cause == Cause::Nondeterminism { " and" } else { "; or allow for it:" };
            if let Some(remedy) = &mut finding.remedy {
                *remedy += &format!("{link} use the tolerance that `{calibrate}` proposes");
            }
        }
    }

    /// The causes' names, and everything that is said.
    pub fn finish(self) -> (Vec<String>, Vec<Finding>) {
        let names = self.causes.keys().map(|cause| cause.name().to_owned()).collect();
        let mut found = Vec::from_iter(self.causes.into_iter().chain(self.further));
        found.sort_by_key(|(cause, _)| *cause);
        (names, found.into_iter().map(|(_, finding)| finding).chain(self.notes).collect())
    }
}
