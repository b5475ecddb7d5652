//! Planting a spec's `specials` in a recorded set.

use crate::data::stream::{keyed, word};
use crate::{Origin, Plant, Planted, Recipe, SpecError, Test};

/// A buffer this large gets a second copy in its last element, which a kernel's tail code handles.
const ROOMY: usize = 64;

/// Plants each special in both signs. A NaN hides whatever else is wrong in its row, so they are
/// few, and go into half of the cases at most: drawn ones first, and never a pinned one.
pub(super) fn plant(test: &Test, cases: &mut Vec<(Origin, Recipe)>) -> Result<(), SpecError> {
    let open = cases.iter().take_while(|(origin, _)| *origin != Origin::Pinned).count();
    // The last drawn case stays plain.
    let mut order: Vec<usize> = (0..open.saturating_sub(1)).rev().collect();
    for (name, buffer) in test.buffers.iter().filter(|(_, buffer)| !buffer.specials.is_empty()) {
        let shapes = cases.iter().map(|(_, recipe)| test.shape(buffer, recipe));
        let mut shapes = shapes.collect::<Result<Vec<_>, _>>()?;
        let sizes: Vec<usize> = shapes.iter().map(|shape| shape.iter().product()).collect();
        let Some(largest) = (0..cases.len())
            .filter(|&case| sizes[case] > 0)
            .max_by_key(|&case| (cases[case].0 != Origin::Pinned, sizes[case]))
        else {
            continue;
        };
        let signs = |special| [false, true].map(|negative| Planted::Special { special, negative });
        let values: Vec<Planted> = buffer.specials.iter().copied().flat_map(signs).collect();
        let mut hosts: Vec<usize> = order.iter().copied().filter(|&case| sizes[case] > 0).collect();
        hosts.sort_by_key(|&case| sizes[case] < 4);
        hosts.truncate(values.len().max(open / 4).min(open / 2));

        for turn in 0..values.len().max(hosts.len()) {
            let value = values[turn % values.len()];
            let has_room = |&case: &usize| {
                let planted = cases[case].1.planted.iter().filter(|plant| plant.buffer == *name);
                planted.count() < shapes[case].iter().product::<usize>().div_ceil(2)
            };
            let next = hosts.iter().copied().cycle().skip(turn).take(hosts.len()).find(has_room);
            let case = next.unwrap_or_else(|| {
                let model = &cases[largest].1;
                let seed = word(model.seed, cases.len() as u64);
                let origin = if open > 0 { Origin::Drawn } else { Origin::Pinned };
                cases.push((origin, Recipe::new(model.params.clone(), seed)));
                shapes.push(shapes[largest].clone());
                hosts.push(cases.len() - 1);
                order.push(cases.len() - 1);
                cases.len() - 1
            });
            put(&mut cases[case].1, name, &shapes[case], value, turn % 2 == 1);
        }
    }
    Ok(())
}

pub(super) fn put(
    recipe: &mut Recipe,
    buffer: &str,
    shape: &[usize],
    value: Planted,
    also_last: bool,
) {
    let size: usize = shape.iter().product();
    let drawn = word(keyed(!recipe.seed, buffer), recipe.planted.len() as u64) % size as u64;
    let last = (also_last && size >= ROOMY).then_some(size - 1);
    for start in std::iter::once(drawn as usize).chain(last) {
        let free =
            (start..size).chain(0..start).map(|index| coordinates(index, shape)).find(|at| {
                !recipe.planted.iter().any(|plant| plant.buffer == buffer && plant.at == *at)
            });
        recipe.planted.extend(free.map(|at| Plant { buffer: buffer.into(), at, value }));
    }
}

pub(super) fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut at = vec![0; shape.len()];
    for (at, length) in at.iter_mut().zip(shape).rev() {
        (*at, index) = (index % length, index / length);
    }
    at
}
