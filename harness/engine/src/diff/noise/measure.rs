//! One tensor's error in the run under test, and in each noise run.

use crate::diff::pair::{self, Lookup};
use crate::diff::reader::{self, PIECE};
use crate::diff::{Diff, Entry, samples::Samples};
use std::path::Path;
use warpdiff_numerics::Dtype;
use warpdiff_numerics::files::Stored;
use warpdiff_numerics::statistics::{Deviation, DeviationSums, Likeness, Profile};

#[derive(Clone, Debug)]
pub struct Measured {
    /// Of WANT and of GOT.
    pub dtypes: [Dtype; 2],
    pub shape: Vec<usize>,
    /// Of WANT.
    pub profile: Profile,
    /// The magnitude above which errors are relative. 1 if WANT is all zeros.
    pub unit: f64,
    pub got: Deviation,
    pub noise: Vec<Deviation>,
    /// The greatest relative L2 error among the noise runs.
    pub noise_l2: Option<f64>,
}

impl Measured {
    pub fn elements(&self) -> u64 {
        self.shape.iter().product::<usize>() as u64
    }

    pub fn is_zero(&self) -> bool {
        self.profile.typical().is_none()
    }

    /// The greatest of a figure among the noise runs.
    pub fn noisiest(&self, figure: impl Fn(&Deviation) -> f64) -> f64 {
        self.noise.iter().map(figure).fold(0.0, f64::max)
    }

    /// The size of the noise.
    pub fn spread(&self) -> f64 {
        self.noisiest(|noise| noise.whole.spread.score)
    }
}

/// `None` if WANT and GOT can't be compared, which fails whatever the noise. An error says why the
/// noise is not known.
pub fn measure(plan: &Diff, samples: &Samples, entry: &Entry) -> Option<Result<Measured, String>> {
    let (mut want, mut got) = (entry.want.clone()?.ok()?, entry.got.clone()?.ok()?);
    let is_sample = |side: &Stored| samples.get(&entry.name, side).is_some();
    if [&want, &got].into_iter().chain(entry.noise.iter().flatten().flatten()).any(is_sample) {
        return Some(Err("a golden has only a sample of it, and --noise needs all".into()));
    }
    pair::align(plan, &mut want.description, &mut got.description).ok()?;
    let noise = entry.noise.iter().zip(&plan.noise);
    let noise = noise.map(|(found, path)| noise_run(plan, &want, found, path));
    Some(noise.collect::<Result<_, _>>().and_then(|noise| against(plan, &want, &got, noise)))
}

fn noise_run(plan: &Diff, want: &Stored, found: &Lookup, path: &Path) -> Result<Stored, String> {
    let why = |why: &str| format!("its noise is not known: in {}, {why}", path.display());
    let mut found = found.clone().ok_or_else(|| why("it is missing"))??;
    pair::align(plan, &mut want.description.clone(), &mut found.description)
        .map_err(|unlike| why(&unlike))?;
    Ok(found)
}

fn against(
    plan: &Diff,
    want: &Stored,
    got: &Stored,
    noise: Vec<Stored>,
) -> Result<Measured, String> {
    let dtypes = [want, got].map(|side| side.description.dtype);
    let shape = want.description.shape.clone();
    let profile = reader::profile(want)?;
    if profile.nans > 0 && profile.nans == shape.iter().product::<usize>() as u64 {
        return Err(format!("its noise is not known: in {}, it is all NaN", plan.want.display()));
    }
    // Among the subnormals, rounding errors shrink no further.
    let least_normal = |dtype: Dtype| dtype.least_positive() / dtype.ulp_at(1.0);
    let least = least_normal(dtypes[0]).max(least_normal(dtypes[1]));
    let unit = profile.typical().map_or(1.0, |typical| typical.max(least));
    let deviation = |other: &Stored, likeness: Option<&mut Likeness>| {
        let (dtypes, mut likeness) = ([dtypes[0], other.description.dtype], likeness);
        let mut sums = DeviationSums::new(dtypes, &shape, unit);
        let read = reader::read_both((want, other), PIECE, |want, other| {
            sums.add(want, other);
            likeness.iter_mut().for_each(|likeness| likeness.add(dtypes, want, other));
            Ok(())
        });
        read.map(|()| sums.finish())
    };

    let (mut deviations, mut noise_l2) = (Vec::new(), None::<f64>);
    for (other, path) in noise.iter().zip(&plan.noise) {
        let mut likeness = Likeness::default();
        let found = deviation(other, Some(&mut likeness))?;
        if found.stray > 0 || !found.whole.spread.score.is_finite() {
            return Err(format!(
                "its noise is not known: {} and {} differ in it by a NaN or an infinity",
                plan.want.display(),
                path.display()
            ));
        }
        noise_l2 = noise_l2.into_iter().chain(likeness.relative_l2()).reduce(f64::max);
        deviations.push(found);
    }
    let got = deviation(got, None)?;
    Ok(Measured { dtypes, shape, profile, unit, got, noise: deviations, noise_l2 })
}
