//! From Fortran's order, in which the first axis varies fastest, to C's.

use crate::tensor::coordinates;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt as _;

/// The fewest elements that are read or written at a time, where the shape allows.
pub(super) const RUN: usize = 1024;

/// Reorders elements of `size` bytes. There must be some, and an axis.
pub(super) fn to_row_major(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let (&columns, down) = shape.split_last().expect("there is an axis");
    let rows = data.len() / size / columns;
    let mut bytes = Vec::with_capacity(data.len());
    for row in 0..rows {
        let first = fortran_index(down, &coordinates(down, row));
        for element in data[first * size..].chunks(rows * size) {
            bytes.extend_from_slice(&element[..size]);
        }
    }
    bytes
}

fn fortran_index(shape: &[usize], at: &[usize]) -> usize {
    shape.iter().zip(at).rfold(0, |index, (axis, at)| index * axis + at)
}

/// Reorders the elements that begin at `offset` in one file into another, a tile at a time. A tile
/// reaches `run` elements along both orders, so that neither file is visited in crumbs.
pub(super) fn between_files(
    (from, offset): (&File, u64),
    to: &File,
    shape: &[usize],
    size: usize,
    run: usize,
) -> io::Result<()> {
    let backwards = |axes: &[usize]| axes.iter().rev().copied().collect::<Vec<_>>();
    let (front, back) = (reach(shape, run), backwards(&reach(&backwards(shape), run)));
    let tile: Vec<_> = front.iter().zip(back).map(|(&front, back)| front.max(back)).collect();
    let tiles: Vec<_> = shape.iter().zip(&tile).map(|(axis, &tile)| axis.div_ceil(tile)).collect();

    for index in 0..tiles.iter().product() {
        let mut origin = coordinates(&tiles, index);
        origin.iter_mut().zip(&tile).for_each(|(origin, tile)| *origin *= tile);
        let extent: Vec<_> =
            (0..shape.len()).map(|axis| tile[axis].min(shape[axis] - origin[axis])).collect();

        let mut data = vec![0; extent.iter().product::<usize>() * size];
        let (length, starts) = runs(shape, &origin, &extent);
        for (run, start) in data.chunks_mut(length * size).zip(starts) {
            from.read_exact_at(run, offset + (start * size) as u64)?;
        }
        let data = to_row_major(&data, &extent, size);
        let (length, starts) = runs(&backwards(shape), &backwards(&origin), &backwards(&extent));
        for (run, start) in data.chunks(length * size).zip(starts) {
            to.write_all_at(run, (start * size) as u64)?;
        }
    }
    Ok(())
}

/// The least box that holds so many neighbours in Fortran's order.
fn reach(shape: &[usize], mut elements: usize) -> Vec<usize> {
    let extent = |&axis: &usize| {
        let extent = axis.min(elements);
        elements = elements.div_ceil(axis);
        extent
    };
    shape.iter().map(extent).collect()
}

/// A box in Fortran's order, as runs of neighbours: their length, and where each starts.
fn runs(shape: &[usize], origin: &[usize], extent: &[usize]) -> (usize, Vec<usize>) {
    let whole = shape.iter().zip(extent).take_while(|(axis, extent)| axis == extent).count();
    let joined = shape.len().min(whole + 1);
    let mut starts = vec![fortran_index(shape, origin)];
    let mut stride: usize = shape[..joined].iter().product();
    for axis in joined..shape.len() {
        let shifted = |step: usize| starts.iter().map(move |start| start + step * stride);
        starts = (0..extent[axis]).flat_map(shifted).collect();
        stride *= shape[axis];
    }
    (extent[..joined].iter().product(), starts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn tiles_put_each_element_in_its_place(
            shape in prop::collection::vec(1..9usize, 1..5),
            run in 1..20usize,
        ) {
            // Each element holds its own row-major index.
            let elements: usize = shape.iter().product();
            let index = |at: usize| shape.iter().fold((at, 0), |(rest, index), axis| {
                (rest / axis, index * axis + rest % axis)
            }).1;
            let data: Vec<_> = (0..elements).flat_map(|at| (index(at) as u16).to_le_bytes()).collect();
            let [from, to] = [(); 2].map(|()| tempfile::tempfile().unwrap());
            from.write_all_at(&data, 3).unwrap();
            between_files((&from, 3), &to, &shape, 2, run).unwrap();

            let mut found = vec![0; data.len()];
            to.read_exact_at(&mut found, 0).unwrap();
            let want: Vec<_> = (0..elements as u16).flat_map(u16::to_le_bytes).collect();
            prop_assert_eq!(found, want);
        }
    }
}
