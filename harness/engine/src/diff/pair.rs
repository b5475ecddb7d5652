//! Comparing the two tensors that have one name.

use super::Diff;
use super::samples::{self, Samples};
use super::tensor_set::at;
use warpdiff_hal::Kind;
use warpdiff_numerics::files::{Description, Form, Pieces, Stored};
use warpdiff_numerics::{Comparison, Dtype, Piecewise, Sample, TensorView, Tolerance};
use warpdiff_results::{BufferResult, DiffPart, Status, TestResult};

/// Elements that are read at a time in search of a scale.
const SEARCHED: usize = 1 << 20;

/// What a file or folder has under a name: nothing, a tensor, or why that is unreadable.
pub type Lookup = Option<Result<Stored, String>>;

/// The result for one pair of tensors. The caller fills in its name.
pub fn judge(
    plan: &Diff,
    (name, samples): (&str, &Samples),
    want: Lookup,
    got: Lookup,
) -> TestResult {
    let outcome = match (want, got) {
        (Some(Err(why)), _) | (_, Some(Err(why))) => Err(why),
        (None, _) => Ok(unlike(format!("it is missing from {}", plan.want.display()))),
        (_, None) => Ok(unlike(format!("it is missing from {}", plan.got.display()))),
        (Some(Ok(want)), Some(Ok(got))) => {
            let samples = [&want, &got].map(|stored| samples.get(name, stored));
            compare(plan, samples, want, got)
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
    samples: [Option<&Sample>; 2],
    mut want: Stored,
    mut got: Stored,
) -> Result<TestResult, String> {
    name_dtypes(plan, &mut want.description, &mut got.description);
    let (wanted, found) = (&want.description, &got.description);
    let flavours = are_flavours(wanted.dtype, found.dtype);
    let names = [wanted, found].map(Description::dtype_name);
    if names[0] != names[1] && !flavours {
        return Ok(unlike(format!("expected the dtype {}, got {}", names[0], names[1])));
    }
    if let Some(sample) = samples[0].or(samples[1]) {
        let shapes = [(samples[0], wanted), (samples[1], found)]
            .map(|(sample, stored)| sample.map_or(&stored.shape, |sample| &sample.shape));
        if shapes[0] != shapes[1] {
            return Ok(unlike(format!("expected the shape {:?}, got {:?}", shapes[0], shapes[1])));
        }
        let name = format!("{}{:?}", names[1], sample.shape);
        let sides = ((&want, samples[0]), (&got, samples[1]));
        return samples::compare(&name, sample, sides, &plan.tolerance);
    }
    if wanted.shape != found.shape {
        let [wanted, found] = [wanted, found].map(own_shape);
        return Ok(unlike(format!("expected the shape {wanted:?}, got {found:?}")));
    }

    let opaque = matches!(found.form, Form::Opaque(_));
    let unnamed = found.form == Form::Raw && !found.dtype.is_float();
    let bitwise = plan.tolerance.bitwise || opaque || unnamed;
    let tolerance = Tolerance { bitwise, ..plan.tolerance.clone() };
    let (comparison, contents) = in_pieces(&want, &got, &tolerance)?;
    let warnings = [
        lack_of_numbers(contents),
        flavours.then(|| format!("{} and {} were compared by value", names[0], names[1])),
        opaque.then(|| format!("{} was compared as bytes", names[1])),
        unnamed.then(|| {
            "raw bytes were compared bit for bit\nhelp: if they are FP8, name the flavour with \
             --dtype"
                .to_owned()
        }),
    ];
    let name = format!("{}{:?}", names[1], own_shape(found));
    Ok(compared(name, found.dtype, &tolerance, comparison, warnings))
}

/// Whether these are the two vendors' forms of one FP8 type, which are compared by value.
pub(super) fn are_flavours(want: Dtype, got: Dtype) -> bool {
    want != got && want.is_fp8() && want.exponent_and_mantissa() == got.exponent_and_mantissa()
}

/// The result for a pair that could be compared.
pub(super) fn compared(
    name: String,
    dtype: Dtype,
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
        },
        warnings: warnings.into_iter().flatten().collect(),
        buffers: vec![BufferResult {
            name,
            dtype,
            tolerance: tolerance.describe(dtype),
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
) -> Result<(Comparison, [Content; 2]), String> {
    let read_want = |each: &mut dyn FnMut(&[u8])| -> Result<(), String> {
        let mut reader = Reader::new(want)?;
        while let bytes @ [_, ..] = reader.read(SEARCHED)? {
            each(bytes);
        }
        Ok(())
    };
    let dtypes = [want, got].map(|side| side.description.dtype);
    let mut comparison = Piecewise::new(dtypes, &want.description.shape, tolerance, read_want)?;
    let length = comparison.piece_len();
    let (want, got) = rayon::join(|| Reader::new(want), || Reader::new(got));
    let (mut want, mut got) = (want?, got?);
    let mut contents = [Content::Empty; 2];
    loop {
        let pieces = rayon::join(|| want.read(length), || got.read(length));
        match (pieces.0?, pieces.1?) {
            ([], []) => return Ok((comparison.finish(), contents)),
            (want, got) => {
                comparison.add(want, got).map_err(|error| error.to_string())?;
                contents[0].add(dtypes[0], want);
                contents[1].add(dtypes[1], got);
            }
        }
    }
}

/// [`Pieces`] whose errors name their file.
struct Reader<'a> {
    stored: &'a Stored,
    pieces: Pieces<'a>,
}

impl<'a> Reader<'a> {
    fn new(stored: &'a Stored) -> Result<Self, String> {
        Ok(Self { stored, pieces: stored.pieces().map_err(|error| at(stored.path(), error))? })
    }

    fn read(&mut self, elements: usize) -> Result<&[u8], String> {
        self.pieces.read(elements).map_err(|error| at(self.stored.path(), error))
    }
}
