//! Comparing the two tensors that have one name.

use super::samples::{self, Samples};
use super::{Diff, Entry, reader};
use warpdiff_hal::Kind;
use warpdiff_numerics::files::{Description, Form, Stored};
use warpdiff_numerics::statistics::Likeness;
use warpdiff_numerics::{Comparison, Dtype, Piecewise, TensorView, Tolerance};
use warpdiff_results::{BufferResult, DiffPart, Status, TestResult};

/// What a file or folder has under a name: nothing, a tensor, or why that is unreadable.
pub type Lookup = Option<Result<Stored, String>>;

/// The result for one pair of tensors. The caller fills in its name.
pub fn judge(plan: &Diff, tolerance: &Tolerance, entry: &Entry, samples: &Samples) -> TestResult {
    let outcome = match (entry.want.clone(), entry.got.clone()) {
        (Some(Err(why)), _) | (_, Some(Err(why))) => Err(why),
        (None, _) => Ok(unlike(format!("it is missing from {}", plan.want.display()))),
        (_, None) => Ok(unlike(format!("it is missing from {}", plan.got.display()))),
        (Some(Ok(want)), Some(Ok(got))) => {
            compare(plan, tolerance, (&entry.name, samples), want, got)
        }
    };
    outcome.unwrap_or_else(|why| TestResult {
        status: Status::Error,
        message: Some(why),
        ..TestResult::default()
    })
}

pub(super) fn unlike(why: String) -> TestResult {
    let kind = Some(Kind::Mismatch);
    TestResult { status: Status::Fail, kind, message: Some(why), ..TestResult::default() }
}

fn compare(
    plan: &Diff,
    tolerance: &Tolerance,
    (name, known): (&str, &Samples),
    mut want: Stored,
    mut got: Stored,
) -> Result<TestResult, String> {
    let aligned = align(plan, &mut want.description, &mut got.description);
    let (wanted, found) = (&want.description, &got.description);
    let names = [wanted, found].map(Description::dtype_name);
    // Other dtypes have no bits in common, and a golden's are those of its spec.
    let must_be_alike = tolerance.bitwise || known.is_golden(&want) || known.is_golden(&got);
    if names[0] != names[1] && !are_flavours(wanted.dtype, found.dtype) && must_be_alike {
        return Ok(unlike(other_dtype(&names)));
    }
    let samples = [&want, &got].map(|stored| known.get(name, stored));
    if let Some(sample) = samples[0].or(samples[1]) {
        let shapes = [(samples[0], wanted), (samples[1], found)]
            .map(|(sample, stored)| sample.map_or(&stored.shape, |sample| &sample.shape));
        if shapes[0] != shapes[1] {
            return Ok(unlike(format!("expected the shape {:?}, got {:?}", shapes[0], shapes[1])));
        }
        let name = format!("{}{:?}", names[1], sample.shape);
        let sides = ((&want, samples[0]), (&got, samples[1]));
        return samples::compare(&name, sample, sides, tolerance);
    }
    if let Err(why) = aligned {
        return Ok(unlike(why));
    }

    let opaque = matches!(found.form, Form::Opaque(_));
    let unnamed = found.form == Form::Raw && !found.dtype.is_float();
    let bitwise = tolerance.bitwise || opaque || unnamed;
    let tolerance = Tolerance { bitwise, ..tolerance.clone() };
    let (comparison, contents, likeness) = in_pieces(&want, &got, &tolerance)?;
    let warnings = [
        lack_of_numbers(contents),
        (names[0] != names[1])
            .then(|| format!("{} and {} were compared by value", names[0], names[1])),
        opaque.then(|| format!("{} was compared as bytes", names[1])),
        unnamed.then(|| {
            "raw bytes were compared bit for bit\nhelp: if they are FP8, name the flavour with \
             --dtype"
                .to_owned()
        }),
    ];
    let name = format!("{}{:?}", names[1], own_shape(found));
    let mut result = compared(name, [wanted.dtype, found.dtype], &tolerance, comparison, warnings);
    if !opaque && !unnamed {
        result.diff.relative_l2 = likeness.relative_l2();
        (result.diff.cosine, result.diff.slope) = (likeness.cosine(), likeness.slope());
    }
    Ok(result)
}

/// Gives raw bytes their dtypes. An error says why the two tensors' values can't be compared.
pub(super) fn align(
    plan: &Diff,
    want: &mut Description,
    got: &mut Description,
) -> Result<(), String> {
    name_dtypes(plan, want, got);
    let names = [&*want, got].map(Description::dtype_name);
    let are_floats = want.dtype.is_float()
        && got.dtype.is_float()
        && (want.form == Form::Complex) == (got.form == Form::Complex);
    if names[0] != names[1] && !are_floats {
        return Err(other_dtype(&names));
    }
    if want.shape != got.shape {
        return Err(format!("expected the shape {:?}, got {:?}", own_shape(want), own_shape(got)));
    }
    Ok(())
}

pub(super) fn other_dtype([want, got]: &[String; 2]) -> String {
    format!("expected the dtype {want}, got {got}")
}

/// Whether these are the two vendors' forms of one FP8 type, which are compared by value.
pub(super) fn are_flavours(want: Dtype, got: Dtype) -> bool {
    want != got && want.is_fp8() && want.exponent_and_mantissa() == got.exponent_and_mantissa()
}

/// The result for a pair that could be compared.
pub(super) fn compared(
    name: String,
    [want, got]: [Dtype; 2],
    tolerance: &Tolerance,
    comparison: Comparison,
    warnings: impl IntoIterator<Item = Option<String>>,
) -> TestResult {
    let passed = comparison.passed();
    TestResult {
        status: if passed { Status::Pass } else { Status::Fail },
        kind: (!passed).then_some(Kind::Mismatch),
        max_ulp: comparison.max_ulp,
        diff: DiffPart {
            elements: Some(comparison.elements),
            mismatches: Some(comparison.mismatches),
            ..DiffPart::default()
        },
        warnings: warnings.into_iter().flatten().collect(),
        buffers: vec![BufferResult {
            name,
            dtype: want.common(got),
            tolerance: tolerance.describe(want.coarser(got)),
            sampled_from: None,
            comparison,
        }],
        ..TestResult::default()
    }
}

/// Gives raw bytes the dtype that the user names, or else the other side's.
fn name_dtypes(plan: &Diff, want: &mut Description, got: &mut Description) {
    for &dtype in &plan.dtypes {
        want.take_as(dtype);
        got.take_as(dtype);
    }
    if want.form == Form::Raw && got.form == Form::Plain {
        want.take_as(got.dtype);
    } else if got.form == Form::Raw && want.form == Form::Plain {
        got.take_as(want.dtype);
    }
}

/// The shape as NumPy gives it.
fn own_shape(description: &Description) -> &[usize] {
    &description.shape[..description.shape.len() - usize::from(description.form == Form::Complex)]
}

/// The most that any element of a tensor has been found to be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Content {
    Empty,
    Nan,
    Infinite,
    Finite,
}

impl Content {
    /// Looks at more elements. The first that is finite settles it.
    pub fn add(&mut self, dtype: Dtype, bytes: &[u8]) {
        let view = TensorView { dtype, shape: &[bytes.len() / dtype.size()], bytes };
        for at in 0..view.len() {
            if *self == Self::Finite {
                return;
            }
            *self = (*self).max(match dtype.decode(view.bits(at)) {
                x if x.is_nan() => Self::Nan,
                x if x.is_infinite() => Self::Infinite,
                _ => Self::Finite,
            });
        }
    }
}

/// A warning, unless both sides have a finite value. Two runs that have both blown up agree.
pub(super) fn lack_of_numbers([want, got]: [Content; 2]) -> Option<String> {
    let what = |content| match content {
        Content::Nan => Some("every value is NaN"),
        Content::Infinite => Some("no value is finite"),
        Content::Empty | Content::Finite => None,
    };
    Some(match (what(want), what(got)) {
        (Some(_), Some(_)) => {
            format!("{} on both sides, so no number was compared", what(want.max(got))?)
        }
        (Some(what), None) => format!("{what} in the expected tensor"),
        (None, Some(what)) => format!("{what} in the tensor under test"),
        (None, None) => return None,
    })
}

fn in_pieces(
    want: &Stored,
    got: &Stored,
    tolerance: &Tolerance,
) -> Result<(Comparison, [Content; 2], Likeness), String> {
    let dtypes = [want, got].map(|side| side.description.dtype);
    let read_want = |each: &mut dyn FnMut(&[u8])| reader::read(want, each);
    let mut comparison = Piecewise::new(dtypes, &want.description.shape, tolerance, read_want)?;
    let (mut contents, mut likeness) = ([Content::Empty; 2], Likeness::default());
    reader::read_both((want, got), comparison.piece_len(), |want, got| {
        contents[0].add(dtypes[0], want);
        contents[1].add(dtypes[1], got);
        likeness.add(dtypes, want, got);
        comparison.add(want, got).map_err(|error| error.to_string())
    })?;
    Ok((comparison.finish(), contents, likeness))
}
