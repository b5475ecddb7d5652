//! Comparing two arrays that are in memory, as `diff` does those in files.

use super::pair::{Content, are_flavours, compared, lack_of_numbers, other_dtype, unlike};
use warpdiff_numerics::{TensorView, Tolerance, compare_and_survey, compare_to_truth};
use warpdiff_results::TestResult;

/// An array of another program's.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    /// With the shape that its owner gives it.
    pub tensor: TensorView<'a>,
    /// Whether each element is two of the dtype: a real and an imaginary part.
    pub complex: bool,
}

impl Array<'_> {
    fn dtype_name(&self) -> String {
        match self.complex {
            true => format!("complex{}", 16 * self.tensor.dtype.size()),
            false => self.tensor.dtype.to_string(),
        }
    }
}

/// The result for a pair of arrays. If `is_truth`, `want` is exact, and may have a wider dtype.
/// The caller fills in the result's name.
pub fn compare_arrays(
    want: Array,
    got: Array,
    tolerance: &Tolerance,
    is_truth: bool,
) -> Result<TestResult, String> {
    let (wanted, found) = (want.tensor, got.tensor);
    let names = [want.dtype_name(), got.dtype_name()];
    let flavours = are_flavours(wanted.dtype, found.dtype);
    let is_wider = is_truth
        && want.complex == got.complex
        && wanted.dtype.is_float()
        && found.dtype.is_float()
        && wanted.dtype.size() > found.dtype.size();
    if names[0] != names[1] && !flavours && !is_wider {
        return Ok(unlike(other_dtype(&names)));
    }
    if wanted.shape != found.shape {
        return Ok(unlike(format!("expected the shape {:?}, got {:?}", wanted.shape, found.shape)));
    }

    let name = format!("{}{:?}", names[1], found.shape);
    let shape = &Vec::from_iter(found.shape.iter().copied().chain(got.complex.then_some(2)));
    let [wanted, found] = [wanted, found].map(|tensor| TensorView { shape, ..tensor });
    let compare = if is_wider { compare_to_truth } else { compare_and_survey };
    let comparison = compare(wanted, found, tolerance).map_err(|error| error.to_string())?;
    let contents = [wanted, found].map(|tensor| {
        let mut content = Content::Empty;
        content.add(tensor.dtype, tensor.bytes);
        content
    });
    let warnings = [
        lack_of_numbers(contents),
        flavours.then(|| format!("{} and {} were compared by value", names[0], names[1])),
        found.is_empty().then(|| "both are empty, so only their shapes and dtypes agree".into()),
    ];
    Ok(compared(name, [found.dtype; 2], tolerance, comparison, warnings))
}
