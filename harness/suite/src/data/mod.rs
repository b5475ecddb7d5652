//! The input generator.
//!
//! **Frozen.** A golden holds recipes and not inputs, so any change to the bytes that a recipe
//! gives makes goldens stale; a new format may only add kinds of recipe. It uses integer arithmetic
//! and the operations that IEEE 754 defines exactly, and so gives the same bytes on every platform.

mod buffer;
mod edits;
mod formula;
mod masks;
mod math;
mod sampler;
pub(crate) mod stream;
mod structure;

use crate::error::{Span, SpanError};
use crate::expr::{Expr, Scope, Value};
use crate::{Planted, Recipe};
pub(crate) use buffer::BufferSpec;
pub(crate) use formula::formula;
pub use formula::{Formula, Rewrite};
pub(crate) use masks::RUN_UNIT;
use multiversion::multiversion;
use rayon::prelude::*;
pub use sampler::Law;
pub(crate) use sampler::Sampler;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use stream::Stream;
pub(crate) use structure::Order;
use warpdiff_hal::shown_path;
use warpdiff_numerics::memory::{self, Storage};
use warpdiff_numerics::{Dtype, Tensor, files};

/// Elements that are made at a time: few enough to stay in the first-level cache.
const BATCH: usize = 256;
/// Elements that are worth a thread.
const TASK: usize = 1 << 16;

/// A buffer's `data`, as the spec gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Data {
    Uniform([Expr; 2]),
    Normal([Expr; 2]),
    LogUniform([Expr; 2]),
    Int([Expr; 2]),
    Bits,
    Fill(Expr),
    File(PathBuf, Span),
    Permutation(Span),
    /// The last offset.
    Offsets(Expr),
}

impl Data {
    /// Whether another seed gives other values.
    pub fn is_random(&self) -> bool {
        !matches!(self, Self::Fill(_) | Self::File(..))
    }

    /// Whether any element may take another value, as edits and planted values need.
    pub fn is_editable(&self) -> bool {
        self.is_random() && !matches!(self, Self::Permutation(_) | Self::Offsets(_))
    }
}

/// What the buffer `name` holds at the start of a case.
pub(crate) fn generate(
    name: &str,
    spec: &BufferSpec,
    recipe: &Recipe,
    scope: &Scope,
) -> Result<Tensor, SpanError> {
    let shape = spec.shape(scope)?;
    if let Some(tensor) = given(name, spec, &shape, recipe)? {
        return Ok(tensor);
    }
    let mut tensor = match &spec.data {
        Some(Data::File(path, span)) => match &spec.carried {
            Some(bytes) => load(&bytes.0, path, *span, spec.dtype, &shape)?,
            None => load(&read(path, *span)?, path, *span, spec.dtype, &shape)?,
        },
        _ => unfilled(spec, shape)?,
    };
    // An empty buffer's bounds may be empty too, as `[0, "n - 1"]` is.
    if let Some(data) = spec.data.as_ref().filter(|_| !tensor.bytes.is_empty())
        && let Some(sampler) = Sampler::new(data, spec.dtype, scope)?
    {
        let stream = Stream::new(recipe.seed, name, &tensor.shape);
        fill(&mut tensor.bytes, &stream, &sampler);
        for edit in recipe.edits.iter().filter(|edit| edit.buffer == name && data.is_random()) {
            edits::apply(&edit.change, recipe.seed, &sampler, &mut tensor);
        }
    } else if !matches!(spec.data, Some(Data::File(..))) {
        memory::fill(&mut tensor.bytes, [0; 8]);
    }
    for plant in recipe.planted.iter().filter(|plant| plant.buffer == name) {
        edits::plant(plant, &mut tensor);
    }
    if tensor.bytes.is_empty() {
        return Ok(tensor);
    }
    let stream = |shape: &[usize]| Stream::new(recipe.seed, name, shape);
    match (&spec.data, spec.sorted) {
        (Some(Data::Permutation(span)), _) => {
            let stream = stream(&tensor.shape);
            structure::permutation(&mut tensor, &stream, *span)?;
        }
        (Some(Data::Offsets(total)), _) => {
            let (stream, last) = (stream(&tensor.shape), total.count(scope, "`offsets`", 0)?);
            structure::offsets(&mut tensor, &stream, last, total.span)?;
        }
        (_, Some(order)) => structure::sort(&mut tensor, order),
        (_, None) => {}
    }
    Ok(tensor)
}

/// The input that the recipe brings with it, if it has this one.
fn given(
    name: &str,
    spec: &BufferSpec,
    shape: &[usize],
    recipe: &Recipe,
) -> Result<Option<Tensor>, SpanError> {
    let Some(given) = &recipe.given else { return Ok(None) };
    let fault = |cause: String| {
        let fault = spec.span.fault(format!("the saved input `{name}` {cause}"));
        fault.help("save it again, and pass the file to `record --from`")
    };
    let tensor = files::read_safetensor(given.file(), name);
    match tensor.map_err(|error| fault(format!("can't be read: {error}")))? {
        Some(Tensor { dtype, shape: saved, .. }) if dtype != spec.dtype || saved != shape => Err(
            fault(format!("is {dtype}{saved:?}, and the buffer is now {}{shape:?}", spec.dtype)),
        ),
        tensor => Ok(tensor),
    }
}

/// Whether a buffer's `data` could give this value.
pub(crate) fn allows(spec: &BufferSpec, value: Planted, scope: &Scope) -> bool {
    let value = match value {
        Planted::Special { special, .. } => return spec.specials.contains(&special),
        Planted::Int(n) => Value::Int(n),
        Planted::Float(x) => Value::Float(x),
    };
    let data = spec.data.as_ref().filter(|data| data.is_random());
    let sampler = data.and_then(|data| Sampler::new(data, spec.dtype, scope).ok()?);
    sampler.is_some_and(|sampler| sampler.can_give(value))
}

/// A tensor whose bytes hold anything at all.
fn unfilled(spec: &BufferSpec, shape: Vec<usize>) -> Result<Tensor, SpanError> {
    let size = shape.iter().product::<usize>() * spec.dtype.size();
    let bytes = Storage::for_overwriting(size).map_err(|_| {
        let fault = spec.span.fault(format!("this machine has no memory for {size} bytes"));
        fault.help("narrow the parameters' ranges")
    })?;
    Ok(Tensor { dtype: spec.dtype, shape, bytes })
}

fn fill(bytes: &mut [u8], stream: &Stream, sampler: &Sampler) {
    let size = sampler.dtype.size();
    in_tasks(bytes, size, &|first, bytes| {
        let mut words = [0; BATCH];
        for (batch, bytes) in bytes.chunks_mut(BATCH * size).enumerate() {
            let words = &mut words[..bytes.len() / size];
            stream.read(first + batch * BATCH, words);
            sampler.sample(words);
            store(size, words, bytes);
        }
    });
}

/// Shares elements of `size` bytes among the cores. `task` gets the index of its first.
fn in_tasks(bytes: &mut [u8], size: usize, task: &(dyn Fn(usize, &mut [u8]) + Sync)) {
    if bytes.len() <= TASK * size {
        return task(0, bytes);
    }
    let tasks = bytes.par_chunks_mut(TASK * size).enumerate();
    tasks.for_each(|(number, bytes)| task(number * TASK, bytes));
}

/// Writes the low `size` bytes of each element.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn store(size: usize, elements: &[u64], bytes: &mut [u8]) {
    #[inline(always)]
    fn of_size<const SIZE: usize>(elements: &[u64], bytes: &mut [u8]) {
        for (bytes, bits) in bytes.as_chunks_mut::<SIZE>().0.iter_mut().zip(elements) {
            bytes.copy_from_slice(&bits.to_le_bytes()[..SIZE]);
        }
    }
    match size {
        1 => of_size::<1>(elements, bytes),
        2 => of_size::<2>(elements, bytes),
        4 => of_size::<4>(elements, bytes),
        _ => of_size::<8>(elements, bytes),
    }
}

/// The bytes of a buffer's file.
pub(crate) fn read(path: &Path, span: Span) -> Result<Vec<u8>, SpanError> {
    std::fs::read(path).map_err(|error| {
        let fault = span.fault(format!("{} can't be read: {error}", shown_path(path)));
        fault.help("write it with numpy.save")
    })
}

fn load(
    bytes: &[u8],
    path: &Path,
    span: Span,
    dtype: Dtype,
    shape: &[usize],
) -> Result<Tensor, SpanError> {
    let fault = |cause: String| span.fault(format!("{} {cause}", shown_path(path)));
    let unreadable =
        |cause| fault(format!("can't be read: {cause}")).help("write it with numpy.save");
    if crate::bytes::is_lfs_pointer(bytes) {
        return Err(fault("is a Git LFS pointer".into()).help("run `git lfs pull`"));
    }
    let tensor = files::read_array_as(bytes, dtype).map_err(|e| unreadable(e.to_string()))?;
    if tensor.dtype != dtype {
        let fault = fault(format!("holds {}, and the buffer is {dtype}", tensor.dtype));
        return Err(fault.help("convert the array before saving it, or change `dtype`"));
    }
    if tensor.shape != shape {
        let fault = fault(format!("has the shape {:?}, and the buffer {shape:?}", tensor.shape));
        return Err(fault.help("a buffer from a file has the file's shape in every case"));
    }
    Ok(tensor)
}
