//! The lines at which two builds part, and what to call each.

use super::tracer::{Parting, Traced};
use crate::explain::cause::Cause;
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::mem::discriminant;
use warpdiff_hal::Place;
use warpdiff_numerics::Dtype;
use warpdiff_trace::{Divergence, Kind};

/// The bits of mantissa in TF32 and in xf32.
const TF32: u8 = 10;

/// The partings of one kind at one line, by the one that shows them best.
#[derive(Clone)]
pub struct Suspect {
    pub parting: Parting,
    count: usize,
    /// The greatest distance in any of them.
    pub ulp: f64,
    /// The greatest distance in any output that they are behind, as a share of its largest value.
    pub reach: f64,
    /// Whether all have the same two values.
    pub is_steady: bool,
}

/// The suspects of a trace: first those that start from equal values, and then the more frequent.
pub fn suspects(traced: &Traced) -> Vec<Suspect> {
    let mut groups = IndexMap::<_, Vec<&Parting>>::new();
    for parting @ Parting { divergence, .. } in &traced.partings {
        groups
            .entry((discriminant(&divergence.kind), divergence.place()))
            .or_default()
            .push(parting);
    }
    let suspects = groups.into_values().filter_map(|partings| {
        // A value that was cut short may end in more zeros by chance.
        let rank = |parting: &&&Parting| match parting.divergence {
            Divergence {
                kind: Kind::Precision { kept, .. } | Kind::Rounding { kept },
                inputs_agree,
                ..
            } => (kept, inputs_agree),
            Divergence { inputs_agree, .. } => (0, inputs_agree),
        };
        let parting = (*partings.iter().rev().max_by_key(rank)?).clone();
        let ulp = partings.iter().map(|it| it.divergence.ulp).fold(0.0, f64::max);
        let reach = partings.iter().map(|it| it.distance).fold(0.0, f64::max);
        let values =
            |it: &Parting| it.divergence.sides.each_ref().map(|side| side.result.number().abs());
        let is_steady = partings.iter().all(|it| values(it) == values(&parting));
        Some(Suspect { parting, count: partings.len(), ulp, reach, is_steady })
    });
    let mut suspects = Vec::from_iter(suspects);
    suspects
        .sort_by_key(|it| (!it.divergence().inputs_agree, it.place().is_none(), Reverse(it.count)));
    suspects
}

/// `bf16`, or `10 bits of mantissa`.
fn format(mantissa: u8, divergence: &Divergence, side: usize) -> String {
    let steps = &divergence.sides[side].steps;
    let dtypes = steps.iter().map(|step| step.result.dtype).chain([Dtype::F32, Dtype::F64]);
    let mut named = dtypes.filter(|dtype| {
        dtype.exponent_and_mantissa().is_some_and(|it| it.1 == u32::from(mantissa))
    });
    match (named.next(), mantissa, cut_format(divergence, side)) {
        (Some(dtype), ..) => dtype.to_string(),
        (None, TF32, Some(name)) => format!("{name}, which has 10 bits of mantissa"),
        (None, TF32, None) => "10 bits of mantissa, as TF32 and xf32 do".into(),
        (None, u8::MAX, _) => "an integer".into(),
        (None, ..) => format!("{mantissa} bits of mantissa"),
    }
}

/// The vendor's name for `f32` with a short mantissa, if a side's instructions have it.
fn cut_format(divergence: &Divergence, side: usize) -> Option<&'static str> {
    let has =
        |name| divergence.sides[side].steps.iter().any(|step| step.instruction.contains(name));
    [("tf32", "TF32"), ("xf32", "xf32")].into_iter().find(|(name, _)| has(*name)).map(|it| it.1)
}

impl Suspect {
    pub fn divergence(&self) -> &Divergence {
        &self.parting.divergence
    }

    pub fn place(&self) -> Option<&Place> {
        self.divergence().place()
    }

    /// The lines of one side's instructions.
    pub fn places_on(&self, side: usize) -> Vec<Place> {
        let steps = self.divergence().sides[side].steps.iter();
        let mut places = Vec::from_iter(steps.filter_map(|step| step.place.clone()));
        places.dedup();
        places
    }

    /// Whether it has any line in common with another.
    pub fn touches(&self, other: &Self) -> bool {
        let places = |it: &Self| [0, 1].map(|side| it.places_on(side)).concat();
        places(self).iter().any(|at| places(other).contains(at))
    }

    /// Whether it is at one of another's lines.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.place() == other.place()
            || (0..2).all(|side| {
                self.places_on(side).iter().any(|at| other.places_on(side).contains(at))
            })
    }

    /// The side and the line to name instead, given the `branches` of the `#if` that is behind it. A
    /// compiler folds a conversion, a clamp or a scale into an instruction of another line.
    pub fn line_in(&self, cause: Cause, branches: [Option<Place>; 2]) -> Option<(usize, Place)> {
        let &Divergence { kind, blamed, has_own_line, .. } = self.divergence();
        let branch = |nth: usize| Some((nth, branches[nth].clone()?));
        let (place, is_folded) =
            (self.place()?, matches!(kind, Kind::Choice | Kind::Formula { .. }));
        match cause {
            Cause::Precision => {
                branch(blamed).filter(|(_, at)| at.file == place.file && at.line > place.line)
            }
            Cause::DifferentCode if is_folded && !has_own_line => {
                branch(blamed).or(branch(1 - blamed))
            }
            Cause::DifferentCode if kind == Kind::Choice => branch(1 - blamed).or(branch(blamed)),
            _ => None,
        }
    }

    /// Its cause, where the instructions leave no doubt of that.
    pub fn cause(&self) -> Option<Cause> {
        Some(match self.divergence().kind {
            Kind::Rounding { kept: TF32 }
                if self.divergence().sides[0].result.dtype == Dtype::F32 =>
            {
                Cause::Precision
            }
            Kind::Precision { .. } | Kind::Compensation => Cause::Precision,
            Kind::Rounding { .. } => Cause::RoundingBias,
            Kind::Flush { .. } => Cause::FlushToZero,
            Kind::Fusion => Cause::FmaContraction,
            Kind::Order => Cause::SummationOrder,
            Kind::Matrix => Cause::MatrixRounding,
            Kind::Approximation => Cause::MathLibrary,
            Kind::Constant | Kind::Element | Kind::Choice | Kind::Terms | Kind::Formula { .. } => {
                return None;
            }
        })
    }

    /// Whether a matrix unit cuts the factors of `f32` short there.
    pub fn cuts_factors(&self) -> bool {
        (0..2).any(|side| cut_format(self.divergence(), side).is_some())
    }

    /// What happens there, between the sides of these names.
    pub fn text(&self, cause: Cause, names: [&str; 2]) -> String {
        let divergence @ &Divergence { kind, blamed, .. } = self.divergence();
        let (one, other) = (names[blamed], names[1 - blamed]);
        match kind {
            Kind::Precision { kept, wider } => {
                let (short, long) =
                    (format(kept, divergence, blamed), format(wider, divergence, 1 - blamed));
                format!("{one} keeps a value in {short}, and {other} keeps it in {long}")
            }
            Kind::Compensation => {
                format!("{one} carries a sum's rounding errors along, and {other} does not")
            }
            Kind::Rounding { kept } => {
                let [ours, theirs] =
                    [blamed, 1 - blamed].map(|side| format(kept, divergence, side));
                let to =
                    if ours == theirs { ours } else { format!("{ours} ({other} to {theirs})") };
                format!("{one} rounds a value to {to}, but not to the nearest as {other} does")
            }
            Kind::Flush { is_matrix: true } => format!(
                "the matrix unit of {one} flushes subnormals to zero, and {other} keeps them"
            ),
            Kind::Flush { .. } => {
                format!("{one} flushes subnormals to zero, and {other} keeps them")
            }
            Kind::Fusion => format!("{one} fuses a multiply-add, and {other} does not"),
            Kind::Order => "the two builds add the same terms in different orders".into(),
            Kind::Matrix => {
                let cuts = (0..2).filter_map(|side| {
                    Some(format!("{} on {}", cut_format(divergence, side)?, names[side]))
                });
                let cuts = Some(Vec::from_iter(cuts).join(" and ")).filter(|cuts| !cuts.is_empty());
                let cuts = cuts.map_or(String::new(), |cuts| format!(". The factors are {cuts}"));
                format!(
                    "the two builds add the same products, but a matrix unit groups and rounds them in its own way{cuts}"
                )
            }
            Kind::Approximation if cause == Cause::DifferentCode => {
                "the two builds take different approximations of a function".into()
            }
            Kind::Approximation => {
                "the two sides' instructions approximate a function differently".into()
            }
            Kind::Constant => {
                let [a, b] = divergence
                    .sides
                    .each_ref()
                    .map(|side| side.result.dtype.format(side.result.bits));
                format!("{} has the constant {a} where {} has {b}", names[0], names[1])
            }
            Kind::Element => "the two builds read different elements".into(),
            Kind::Choice => format!("{one} works out a value where {other} takes a constant"),
            Kind::Terms => format!("{one} adds terms that {other} does not"),
            Kind::Formula { .. } if cause == Cause::MathLibrary => {
                "the two sides' compilers work out a function or a quotient in different ways"
                    .into()
            }
            Kind::Formula { .. } => "the two builds compute a value by different formulas".into(),
        }
    }
}
