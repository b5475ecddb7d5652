//! How far apart two sets of outputs are, whatever the spec's tolerances say.

use super::CaseOutputs;
use indexmap::IndexMap;
use warpdiff_numerics::{Dtype, Tensor};
use warpdiff_results::Experiment;

/// The differences between two sets of outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gap {
    pub elements: u64,
    /// Those that differ by more than the margin. Any NaN equals any other.
    pub differing: u64,
    /// Of those, the ones with a NaN or an infinity.
    pub non_finite: u64,
    /// NaNs whose bits differ, which no standard fixes.
    pub payloads: u64,
    pub max_ulp: f64,
    /// Of the finite floats that differ: their count, in how many the second is greater, and in how
    /// many it is greater in magnitude.
    floats: [u64; 3],
}

/// For some buffers, a distance that is to count as none, in ULP of the buffer's largest value.
#[derive(Clone, Debug, Default)]
pub struct Margin(IndexMap<String, f64>);

/// Each buffer that both sides have with one shape, in each case.
pub fn pairs<'a>(
    a: &'a [CaseOutputs],
    b: &'a [CaseOutputs],
) -> impl Iterator<Item = (&'a str, &'a Tensor, &'a Tensor)> {
    a.iter().zip(b).flat_map(|(a, b)| {
        a.iter().filter_map(|(name, a)| {
            b.get(name).filter(|b| b.shape == a.shape).map(|b| (&**name, a, b))
        })
    })
}

/// The largest finite magnitude, short of masks such as `-FLT_MAX`.
pub fn largest(tensor: &Tensor) -> f64 {
    let sizes = tensor.view().to_f64().into_iter().map(f64::abs);
    sizes.filter(|&size| size < tensor.dtype.max_value()).fold(0.0, f64::max)
}

/// One ULP of the largest value, in the coarser dtype.
fn unit(a: &Tensor, b: &Tensor) -> f64 {
    let size = largest(a).max(largest(b));
    let dtypes = [a.dtype, b.dtype].into_iter().filter(|dtype| dtype.is_float());
    dtypes.map(|dtype| dtype.ulp_at(size)).reduce(f64::max).unwrap_or(1.0)
}

/// The values that differ, with their distance in ULP where both are finite.
fn differences<'a>(
    a: &'a Tensor,
    b: &'a Tensor,
) -> impl Iterator<Item = (f64, f64, Option<f64>)> + 'a {
    let (a, b) = (a.view(), b.view());
    let same = a.dtype == b.dtype;
    (0..if same && a.bytes == b.bytes { 0 } else { a.len() }).filter_map(move |at| {
        let (left, right) = (a.bits(at), b.bits(at));
        let (x, y) = (a.dtype.decode(left), b.dtype.decode(right));
        if same {
            (left != right).then(|| (x, y, a.dtype.ulp_distance(left, right).map(|n| n as f64)))
        } else {
            let steps = (x - y).abs() / a.dtype.ulp_at(x).max(b.dtype.ulp_at(y));
            (x != y).then(|| (x, y, steps.is_finite().then_some(steps)))
        }
    })
}

/// The distance in `unit`s. Integers are too wide for `f64`, so theirs is the count of steps.
fn distance(dtype: Dtype, (x, y, steps): (f64, f64, Option<f64>), unit: f64) -> f64 {
    match steps {
        None => f64::INFINITY,
        Some(_) if dtype.is_float() => (x - y).abs() / unit,
        Some(steps) => steps,
    }
}

impl Gap {
    pub fn between(a: &[CaseOutputs], b: &[CaseOutputs], margin: &Margin) -> Self {
        Self::by_buffer(a, b, margin).into_values().fold(Self::default(), Self::plus)
    }

    /// The gap in each buffer, over all the cases.
    pub fn by_buffer(
        a: &[CaseOutputs],
        b: &[CaseOutputs],
        margin: &Margin,
    ) -> IndexMap<String, Self> {
        let mut gaps = IndexMap::<String, Self>::new();
        for (name, a, b) in pairs(a, b) {
            let gap = gaps.entry(name.to_owned()).or_default();
            gap.elements += a.view().len() as u64;
            let margin = margin.0.get(name).map(|&margin| (margin, unit(a, b)));
            // A run of equal elements is one rounding over again, and no evidence of a lean.
            let mut last = None;
            for difference @ (x, y, steps) in differences(a, b) {
                if x.is_nan() && y.is_nan() {
                    gap.payloads += 1;
                } else if margin
                    .is_none_or(|(allowed, unit)| distance(a.dtype, difference, unit) > allowed)
                {
                    gap.differing += 1;
                    gap.non_finite += u64::from(steps.is_none());
                    gap.max_ulp = gap.max_ulp.max(steps.unwrap_or(0.0));
                    let is_new = last.replace((x, y)) != Some((x, y));
                    if is_new && a.dtype.is_float() && steps.is_some_and(|steps| steps > 0.0) {
                        let counts = [true, y > x, y.abs() > x.abs()].map(u64::from);
                        gap.floats = [0, 1, 2].map(|at| gap.floats[at] + counts[at]);
                    }
                }
            }
        }
        gaps
    }

    /// Whether a change that made the gaps `moved` reaches about as many elements of each buffer as
    /// `gaps` has. In a 16-bit output any difference is about 1 ULP, so only counts tell causes apart.
    pub fn is_as_wide(moved: &IndexMap<String, Self>, gaps: &IndexMap<String, Self>) -> bool {
        let reach = |name| moved.get(name).map_or(0, |moved: &Self| 4 * moved.differing);
        gaps.iter().all(|(name, gap)| gap.differing <= reach(name))
    }

    pub fn is_none(&self) -> bool {
        self.differing == 0
    }

    /// Whether nothing differs but the signs of zeros. Coarse inputs make many zeros, and AMD's
    /// compiler drops the sign of one in a product that goes straight to 16 bits.
    pub fn is_none_in_value(&self) -> bool {
        self.max_ulp == 0.0 && self.non_finite == 0
    }

    /// The two gaps together.
    pub fn plus(self, other: Self) -> Self {
        Self {
            elements: self.elements + other.elements,
            differing: self.differing + other.differing,
            non_finite: self.non_finite + other.non_finite,
            payloads: self.payloads + other.payloads,
            max_ulp: self.max_ulp.max(other.max_ulp),
            floats: [0, 1, 2].map(|at| self.floats[at] + other.floats[at]),
        }
    }

    /// Whether this is wider than `other` by more than chance would make it.
    pub fn exceeds(&self, other: &Self) -> bool {
        let more = |new: u64, old: u64| new as f64 > old as f64 + 4.0 * (old as f64).sqrt();
        more(self.differing, other.differing) || more(self.non_finite, other.non_finite)
    }

    /// Where the second side lies from the first, if that is nearly always one way.
    pub fn lean(&self) -> Option<&'static str> {
        let [all, above, outside] = self.floats;
        let ways = [
            (all - outside, "nearer zero"),
            (outside, "further from zero"),
            (all - above, "lower"),
            (above, "higher"),
        ];
        // Fewer than eight could lean by chance. Eight random errors all fall one way once in 128
        // times.
        let leaning = ways.into_iter().find(|&(count, _)| all >= 8 && count * 20 >= all * 19);
        leaning.map(|(_, way)| way)
    }

    /// As [`Self::lean`], where a last rounding made another way could be all that differs.
    pub fn bias(&self) -> Option<&'static str> {
        self.lean().filter(|_| self.max_ulp <= 2.0 && self.non_finite == 0)
    }

    pub fn experiment(&self, change: impl Into<String>) -> Experiment {
        let Self { elements, differing, max_ulp, .. } = *self;
        Experiment { change: change.into(), elements, differing, max_ulp, failed: None }
    }
}

impl Margin {
    /// The greatest distance in each buffer that differs.
    pub fn between(a: &[CaseOutputs], b: &[CaseOutputs]) -> Self {
        let mut margin = Self::default();
        for (name, a, b) in pairs(a, b).filter(|(_, a, b)| a != b) {
            let unit = unit(a, b);
            let real = differences(a, b).filter(|(x, y, _)| !(x.is_nan() && y.is_nan()));
            if let Some(widest) =
                real.map(|difference| distance(a.dtype, difference, unit)).reduce(f64::max)
            {
                margin.raise(name, widest);
            }
        }
        margin
    }

    /// The same distance for each floating-point buffer, from its dtype.
    pub fn for_floats(outputs: &[CaseOutputs], ulp: impl Fn(Dtype) -> f64) -> Self {
        let floats = outputs.iter().flatten().filter(|(_, tensor)| tensor.dtype.is_float());
        Self(floats.map(|(name, tensor)| (name.clone(), ulp(tensor.dtype))).collect())
    }

    /// The last third of a float's digits: more than reordering moves, and less than faults do.
    pub fn last_digits(outputs: &[CaseOutputs]) -> Self {
        Self::for_floats(outputs, |dtype| dtype.ulp_at(1.0).recip().cbrt())
    }

    /// The last half: what the hardware's approximations lose at their worst.
    pub fn half_digits(outputs: &[CaseOutputs]) -> Self {
        Self::for_floats(outputs, |dtype| dtype.ulp_at(1.0).recip().sqrt())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn buffers(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn raise(&mut self, name: &str, ulp: f64) {
        let known = self.0.entry(name.to_owned()).or_default();
        *known = known.max(ulp);
    }

    /// The greater of each.
    pub fn or(mut self, other: &Self) -> Self {
        other.0.iter().for_each(|(name, &ulp)| self.raise(name, ulp));
        self
    }

    /// The lesser of each.
    pub fn and(mut self, other: &Self) -> Self {
        self.0.retain(|name, ulp| other.0.get(name).map(|other| *ulp = ulp.min(*other)).is_some());
        self
    }

    /// Scales each distance, and raises it to at least one ULP of the buffer's largest value.
    pub fn times(mut self, factor: f64) -> Self {
        self.0.values_mut().for_each(|ulp| *ulp = (*ulp * factor).max(1.0));
        self
    }

    /// Without the buffers in which a NaN or an infinity came or went.
    pub fn finite(mut self) -> Self {
        self.0.retain(|_, ulp| ulp.is_finite());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs(values: &[f64]) -> Vec<CaseOutputs> {
        vec![[("y".to_owned(), Tensor::from_f64(Dtype::F32, vec![values.len()], values))].into()]
    }

    const ULP: f64 = f32::EPSILON as f64;

    #[test]
    fn a_zeros_sign_counts_and_a_nans_does_not() {
        let mut other = outputs(&[-0.0, f64::NAN, 1.0 + 3.0 * ULP, f64::INFINITY]);
        other[0][0].bytes[4] ^= 1;
        let gap = Gap::between(&outputs(&[0.0, f64::NAN, 1.0, 1.0]), &other, &Margin::default());
        assert_eq!((gap.differing, gap.payloads, gap.non_finite, gap.max_ulp), (3, 1, 1, 3.0));
    }

    #[test]
    fn a_margin_is_in_ulp_of_the_buffers_largest() {
        let (a, b) = (outputs(&[1.0, 0.001]), outputs(&[1.0, 0.001 + 3.5 * ULP]));
        let within = |ulp| Gap::between(&a, &b, &Margin::for_floats(&a, |_| ulp)).is_none();
        assert_eq!((within(3.0), within(4.0)), (false, true));
    }

    #[test]
    fn a_bias_is_small_and_one_sided() {
        let bias = |moved: fn(usize) -> f64| {
            let signed = |n: usize, x: f64| if n.is_multiple_of(2) { x } else { -x };
            let a: Vec<_> = (0..20).map(|n| signed(n, 1.5)).collect();
            let b: Vec<_> = (0..20).map(|n| signed(n, 1.5 + moved(n) * ULP)).collect();
            Gap::between(&outputs(&a), &outputs(&b), &Margin::default()).bias()
        };
        assert_eq!(bias(|_| -1.0), Some("nearer zero"));
        assert_eq!(bias(|n| if n % 2 == 0 { 1.0 } else { -1.0 }), Some("higher"));
        assert_eq!(bias(|n| if n % 4 < 2 { 1.0 } else { -1.0 }), None);
        assert_eq!(bias(|_| -9.0), None);
    }
}
