//! From a program's tensors to the memory that a kernel gets, and back.
//!
//! Tensors that share a byte share a storage, so that they alias as they do in the program. Any
//! other has one to itself, even where it interleaves with another, as the columns of one matrix
//! do. So an access that strays from one into the next is out of bounds.

use serde::Deserialize;
use std::ops::Range;
use warpdiff_hal::arena::Poison;
use warpdiff_numerics::{Dtype, TensorView, memory};
use warpdiff_worker::Storage;

/// A tensor keeps its address modulo this, which is all that Triton specialises on.
const ALIGNMENT: u64 = 16;

/// Where a tensor's elements are in its own program.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    /// The kernel's name for it.
    pub name: String,
    /// That of its elements.
    pub dtype: Dtype,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// In bytes.
    pub strides: Vec<i64>,
    /// That of its first element.
    pub address: u64,
}

impl View {
    /// It, with these elements in row-major order.
    pub(super) fn tensor<'a>(&'a self, bytes: &'a [u8]) -> TensorView<'a> {
        TensorView { dtype: self.dtype, shape: &self.shape, bytes }
    }

    /// Refuses a description that the other methods can't follow.
    fn check(&self, bytes: &[u8]) -> Result<(), String> {
        let axes = self.shape.iter().zip(&self.strides);
        let reach =
            axes.map(|(&length, &stride)| length.saturating_sub(1) as i128 * stride as i128);
        let [low, high] = reach.fold([self.address as i128; 2], |[low, high], reach| {
            [low.saturating_add(reach.min(0)), high.saturating_add(reach.max(0))]
        });
        let is_sound = self.shape.len() == self.strides.len()
            && self.tensor(bytes).check().is_ok()
            && (bytes.is_empty() || low >= 0 && high < 1 << 62);
        is_sound.then_some(()).ok_or_else(|| format!("`{}` has an impossible layout", self.name))
    }

    /// Its bytes in row-major order, in runs that are as long as they can be.
    fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        let mut axes = Vec::from_iter(axes.filter(|&(length, _)| length != 1));
        let (address, mut run) = (self.address, self.dtype.size() as u64);
        let is_empty = self.shape.contains(&0);
        while let Some((length, _)) = axes.pop_if(|(_, stride)| !is_empty && *stride == run as i64)
        {
            run *= length as u64;
        }
        let count = if is_empty { 0 } else { axes.iter().map(|&(length, _)| length).product() };
        (0..count).map(move |mut index: usize| {
            let mut start = address;
            for &(length, stride) in axes.iter().rev() {
                start = start.wrapping_add_signed((index % length) as i64 * stride);
                index /= length;
            }
            start..start + run
        })
    }
}

/// The same bytes, in ascending order and with no two runs that touch.
fn merged(runs: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    runs
}

fn share_a_byte(one: &[Range<u64>], other: &[Range<u64>]) -> bool {
    one.iter().any(|run| {
        let next = other.get(other.partition_point(|before| before.end <= run.start));
        next.is_some_and(|next| next.start < run.end)
    })
}

/// Where a view lies in the kernel's memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Home {
    /// The index of its storage.
    pub storage: usize,
    /// The program's address of that storage's first byte.
    pub start: u64,
}

impl Home {
    /// The view's elements, from the bytes of its storage.
    pub fn gather(self, view: &View, storage: &[u8]) -> Vec<u8> {
        let mut elements = Vec::new();
        view.runs().for_each(|run| elements.extend_from_slice(&storage[self.within(run)]));
        elements
    }

    fn within(self, run: Range<u64>) -> Range<usize> {
        (run.start - self.start) as usize..(run.end - self.start) as usize
    }
}

/// The storages for these views and their elements, and each view's place in them. What lies
/// between the elements is poison.
pub(super) fn lay_out(views: &[(&View, &[u8])]) -> Result<(Vec<Storage>, Vec<Home>), String> {
    let mut groups: Vec<(Vec<usize>, Vec<Range<u64>>)> = Vec::new();
    for (index, (view, bytes)) in views.iter().enumerate() {
        view.check(bytes)?;
        let own = merged(view.runs());
        let (mut members, mut runs) = (vec![index], own.clone());
        for (others, theirs) in groups.extract_if(.., |(_, theirs)| share_a_byte(&own, theirs)) {
            members.extend(others);
            runs = merged(runs.into_iter().chain(theirs));
        }
        members.sort_unstable();
        groups.push((members, runs));
    }
    groups.sort_by_key(|(members, _)| members[0]);

    let (mut storages, mut homes) = (Vec::new(), vec![Home::default(); views.len()]);
    for (members, runs) in groups {
        let first = views[members[0]].0;
        let is_alike = |&member: &usize| {
            let view = views[member].0;
            let size = view.dtype.size() as u64;
            view.dtype == first.dtype
                && view.address.is_multiple_of(size)
                && view.strides.iter().all(|stride| stride.unsigned_abs().is_multiple_of(size))
        };
        let dtype = if members.iter().all(is_alike) { first.dtype } else { Dtype::U8 };
        let start = runs.first().map_or(first.address, |run| run.start / ALIGNMENT * ALIGNMENT);
        let home = Home { storage: storages.len(), start };
        let size = runs.last().map_or(0, |run| (run.end - start) as usize);
        let mut bytes = Vec::new();
        let too_large = |_| format!("`{}` spans {size} bytes, which do not fit", first.name);
        bytes.try_reserve_exact(size).map_err(too_large)?;
        bytes.resize(size, 0);
        memory::fill(&mut bytes, Poison::Nan.word(dtype));
        for member in members {
            let (view, mut elements) = views[member];
            for run in view.runs().map(|run| home.within(run)) {
                let piece;
                (piece, elements) = elements.split_at(run.len());
                bytes[run].copy_from_slice(piece);
            }
            homes[member] = home;
        }
        let parts = runs.into_iter().map(|run| home.within(run)).collect();
        storages.push(Storage { name: first.name.clone(), dtype, bytes, parts });
    }
    Ok((storages, homes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(address: u64, shape: &[usize], strides: &[i64]) -> View {
        let (shape, strides) = (shape.into(), strides.into());
        View { name: "x".into(), dtype: Dtype::U8, shape, strides, address }
    }

    #[test]
    fn columns_that_interleave_get_a_storage_each_until_a_row_joins_them() {
        let [left, right] = [64, 66].map(|address| view(address, &[2, 2], &[4, 1]));
        let columns = [(&left, &[1, 2, 5, 6][..]), (&right, &[3, 4, 7, 8])];
        let (storages, _) = lay_out(&columns).unwrap();
        let parts = Vec::from_iter(storages.iter().map(|storage| storage.parts.clone()));
        assert_eq!(parts, [[0..2, 4..6], [2..4, 6..8]]);

        let row = view(68, &[4], &[1]);
        let (storages, _) = lay_out(&[columns[0], columns[1], (&row, &[5, 6, 7, 8])]).unwrap();
        assert_eq!(storages.len(), 1);
        assert_eq!(storages[0].bytes, [1, 2, 3, 4, 5, 6, 7, 8]);
    }

    #[test]
    fn a_transposed_and_reversed_view_is_stored_where_its_strides_say() {
        let turned = view(34, &[3, 2], &[-1, 3]);
        let (storages, homes) = lay_out(&[(&turned, &[3, 6, 2, 5, 1, 4])]).unwrap();
        assert_eq!(storages[0].bytes, [1, 2, 3, 4, 5, 6]);
        assert_eq!(homes[0].gather(&turned, &storages[0].bytes), [3, 6, 2, 5, 1, 4]);
    }

    #[test]
    fn an_impossible_layout_is_refused() {
        for bad in [view(1, &[3], &[-1]), view(8, &[3], &[i64::MAX]), view(8, &[4], &[1])] {
            assert!(lay_out(&[(&bad, &[0; 3])]).is_err(), "{bad:?}");
        }
        assert!(lay_out(&[(&view(8, &[3], &[1 << 59]), &[0; 3])]).is_err());
    }
}
