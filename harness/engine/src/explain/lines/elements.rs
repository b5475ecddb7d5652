//! Which of the elements that differ to follow back.

use crate::experiment::{CaseOutputs, Outputs, largest, pairs};
use std::collections::HashMap;
use std::slice::from_ref;
use warpdiff_numerics::Tensor;
use warpdiff_trace::{Element, Value};

/// How many of a buffer's elements are taken for each reason.
const EACH: usize = 5;
/// The most elements of one case.
const MOST: usize = 48;

#[derive(Clone)]
pub struct Pick {
    pub element: Element,
    /// `y[3, 17]`.
    pub label: String,
    /// How far apart the sides are there, as a share of the buffer's largest value in any case.
    pub distance: f64,
}

impl Pick {
    /// What a side has there.
    pub fn value(&self, outputs: &CaseOutputs) -> Option<Value> {
        let view = outputs.get(&self.element.buffer)?.view();
        let bits = (self.element.index < view.len()).then(|| view.bits(self.element.index))?;
        Some(Value { dtype: view.dtype, bits })
    }
}

/// The elements of the case that differs most, and of the first that has many which differ. Each
/// case's worst come first.
pub fn pick(a: &Outputs, b: &Outputs) -> Vec<(usize, Vec<Pick>)> {
    let scale =
        |name: &str| a.iter().filter_map(|case| case.get(name)).map(largest).fold(0.0, f64::max);
    let scales = HashMap::<_, _>::from_iter(
        a.iter().take(1).flatten().map(|(name, _)| (&**name, scale(name))),
    );
    let cases = a.iter().zip(b).map(|(a, b)| {
        let buffers = pairs(from_ref(a), from_ref(b));
        let picks =
            buffers.flat_map(|pair| of_buffer(pair, scales.get(pair.0).copied().unwrap_or(1.0)));
        let mut picks = Vec::from_iter(picks);
        picks.sort_by(|a, b| b.distance.total_cmp(&a.distance));
        picks.truncate(MOST);
        picks
    });
    let mut cases = Vec::from_iter(cases.enumerate().filter(|(_, picks)| !picks.is_empty()));
    let worst = cases.iter().rev().max_by(|a, b| a.1[0].distance.total_cmp(&b.1[0].distance));
    let ample = cases.iter().rev().max_by_key(|(_, picks)| picks.len().min(EACH));
    let chosen = [ample, worst].map(|case| case.map(|case| case.0));
    cases.retain(|(case, _)| chosen.contains(&Some(*case)));
    cases
}

/// Some that are not finite, the furthest apart, the furthest for their own size, and some from all over.
fn of_buffer((name, a, b): (&str, &Tensor, &Tensor), scale: f64) -> Vec<Pick> {
    let (xs, ys) = (a.view().to_f64(), b.view().to_f64());
    let differs = |&at: &usize| xs[at] != ys[at] && !(xs[at].is_nan() && ys[at].is_nan());
    let distance = |at: usize| {
        Some((xs[at] - ys[at]).abs()).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY)
    };
    let (mut finite, others): (Vec<_>, Vec<_>) =
        (0..xs.len()).filter(differs).partition(|&at| distance(at).is_finite());
    let spread = Vec::from_iter(finite.iter().copied().step_by(finite.len().div_ceil(EACH).max(1)));
    let mut greatest = |measure: &dyn Fn(usize) -> f64| {
        if finite.len() > EACH {
            finite.select_nth_unstable_by(EACH, |&a, &b| {
                measure(b).total_cmp(&measure(a)).then(a.cmp(&b))
            });
        }
        Vec::from_iter(finite.iter().copied().take(EACH))
    };
    let relative = |at: usize| distance(at) / xs[at].abs().max(ys[at].abs());
    let mut all =
        [greatest(&distance), greatest(&relative), spread, others.into_iter().take(EACH).collect()]
            .concat();
    all.sort_unstable();
    all.dedup();
    let pick = |index: usize| {
        let strides = (0..a.shape.len()).map(|axis| a.shape[axis + 1..].iter().product::<usize>());
        let position =
            Vec::from_iter(strides.zip(&a.shape).map(|(stride, size)| index / stride % size));
        Pick {
            element: Element { buffer: name.to_owned(), index },
            label: format!("{name}{position:?}"),
            distance: distance(index) / scale.max(f64::MIN_POSITIVE),
        }
    };
    all.into_iter().map(pick).collect()
}
