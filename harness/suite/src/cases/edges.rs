//! The edges of a space, packed into few cases.

use super::search::{Point, Region, Search};
use crate::Test;
use crate::error::SpanError;
use crate::expr::{ITERATION, Value, WARP_SIZE};
use crate::launch::{LaunchSpec, extent};
use crate::params::Domain;
use indexmap::{IndexMap, IndexSet};

const WAVES: [u64; 2] = [32, 64];
/// How many block sizes get edges, where a launch's block depends on parameters.
const BLOCKS_A_LAUNCH: usize = 8;
/// Repairs to try in finding whether an edge can be had at all, and in fitting it into a case.
const EFFORT: usize = 8;
const PACKING_EFFORT: usize = 2;

/// Parameters, by position, with the indices of their values.
type Fixed = Vec<(usize, u64)>;

/// A value to test a parameter at: the one in a stretch of its domain that is nearest to `best`
/// and that `where` allows.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Edge {
    param: usize,
    best: u64,
    worst: u64,
    /// The values that give the launch the block size that this edge is beside.
    with: Fixed,
}

/// Values that a case must have, and a whole case that has them.
struct Claim {
    fixed: Fixed,
    point: Point,
}

/// Cases that between them hold every edge. The first has the least values.
pub(super) fn cover(test: &Test, search: &mut Search) -> Result<Vec<Point>, SpanError> {
    let domains: Vec<&Domain> = search.space.params.values().collect();
    let mut cases: Vec<Claim> = Vec::new();
    // The small ends go together, and so do the large ones, as far as `where` lets them.
    for large in [false, true] {
        let first = cases.len();
        for (param, domain) in domains.iter().enumerate() {
            let (best, worst) = if large { (domain.last(), 0) } else { (0, domain.last()) };
            if let Some(claim) = settle(&Edge { param, best, worst, with: Vec::new() }, search)? {
                let order = (first..cases.len()).collect();
                place(claim, &mut cases, order, search)?;
            }
        }
    }
    // The rest are dealt at random, lest m = n = k hide a mixed-up stride.
    for edge in inner_edges(test, search) {
        if let Some(claim) = settle(&edge, search)? {
            let start = search.pick(0..=cases.len() as u64) as usize;
            let order = (start..cases.len()).chain(0..start).collect();
            place(claim, &mut cases, order, search)?;
        }
    }
    let points: IndexSet<Point> = cases.into_iter().map(|case| case.point).collect();
    Ok(points.into_iter().collect())
}

/// The sizes of blocks and waves, with the values that give each.
fn sizes(test: &Test, search: &Search) -> IndexSet<(u64, Fixed)> {
    let launches = test.layers.iter().filter_map(|layer| layer.launches.as_ref()).flatten();
    let launches = launches.filter(|launch| launch.call.is_none());
    let blocks = launches.flat_map(|launch| block_sizes(launch, search));
    // A called function chooses its own blocks, most often of these sizes.
    let has_call = test
        .layers
        .iter()
        .flat_map(|layer| layer.launches.iter().flatten())
        .any(|step| step.call.is_some());
    let usual = [128, 256, 1024].into_iter().filter(|_| has_call);
    blocks.chain(WAVES.into_iter().chain(usual).map(|size| (size, Vec::new()))).collect()
}

/// The sizes at whose multiples a kernel is likely to change course.
pub(super) fn units(test: &Test, search: &Search) -> Vec<u64> {
    let sizes = sizes(test, search).into_iter().map(|(size, _)| size).chain([128, 256]);
    sizes.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Every edge but the ends. Those that fix the most come first, since they are the hardest to place.
fn inner_edges(test: &Test, search: &Search) -> Vec<Edge> {
    let sizes = sizes(test, search);
    let mut edges = IndexSet::new();
    for (param, domain) in search.space.params.values().enumerate() {
        for (size, with) in &sizes {
            let is_own = with.iter().any(|(other, _)| *other == param);
            let with = if is_own { Vec::new() } else { with.clone() };
            let edge = |(best, worst)| Edge { param, best, worst, with: with.clone() };
            edges.extend(around(domain, *size).into_iter().map(edge));
        }
        if let Domain::Values(_) = domain {
            let edge = |index| Edge { param, best: index, worst: index, with: Vec::new() };
            edges.extend((0..=domain.last()).map(edge));
        }
    }
    let mut edges: Vec<Edge> = edges.into_iter().collect();
    edges.sort_by_key(|edge| std::cmp::Reverse(edge.with.len()));
    edges
}

/// The stretches of a range that lie below `size`, at it and above it, each from its nearest index.
pub(super) fn around(domain: &Domain, size: u64) -> Vec<(u64, u64)> {
    let size = i128::from(size);
    let Some(at) = domain.at_most(size) else { return Vec::new() };
    let is_in = Value::from(domain.at(at)) == Value::Int(size);
    if !is_in && at == domain.last() {
        return Vec::new();
    }
    let below = domain.at_most(size - 1).map(|index| (index, 0));
    let above = (at < domain.last()).then(|| (at + 1, domain.last()));
    [below, is_in.then_some((at, at)), above].into_iter().flatten().collect()
}

/// The sizes of a launch's block, along each axis and in all, with the values that give each.
fn block_sizes(launch: &LaunchSpec, search: &Search) -> Vec<(u64, Fixed)> {
    const MAX_SETTINGS: usize = 256;
    let mut settings: Vec<Fixed> = vec![Vec::new()];
    for param in search.space.used_by(&launch.block) {
        let domain = &search.space.params[param];
        let indices: IndexSet<u64> = match domain {
            Domain::Values(_) => (0..=domain.last()).collect(),
            _ => {
                let waves = WAVES.iter().filter_map(|&wave| domain.at_most(wave.into()));
                [domain.last(), 0].into_iter().chain(waves).collect()
            }
        };
        let with = |before: &Fixed, index: u64| [before.as_slice(), &[(param, index)]].concat();
        let next = settings.iter().flat_map(|before| indices.iter().map(|&i| with(before, i)));
        settings = next.take(MAX_SETTINGS).collect();
    }
    let mut blocks = IndexMap::new();
    for (fixed, wave) in settings.iter().flat_map(|fixed| WAVES.map(|wave| (fixed, wave))) {
        let values = fixed.iter().filter_map(|&(param, index)| {
            let (name, domain) = search.space.params.get_index(param)?;
            Some((name.as_str(), domain.at(index).into()))
        });
        let built_in = [(WARP_SIZE, Value::Int(wave.into())), (ITERATION, Value::Int(0))];
        // A block that needs `setup`, or is wrong for these values, has no size to be beside.
        if let Ok(block) = extent(&launch.block, "", &search.space.scope_of(values.chain(built_in)))
        {
            blocks.entry(block).or_insert(fixed);
        }
    }
    let sizes = blocks.into_iter().take(BLOCKS_A_LAUNCH).flat_map(|([x, y, z], fixed)| {
        [x, y, z, x.saturating_mul(y).saturating_mul(z)].map(|size| (size, fixed.clone()))
    });
    sizes.filter(|(size, _)| *size > 1).collect()
}

fn region(fixed: &[(usize, u64)], search: &Search) -> Region {
    let mut region = search.everywhere();
    fixed.iter().for_each(|&(param, index)| region[param] = index..=index);
    region
}

/// Finds the edge's value: its best, or else by bisection the nearest that `where` allows.
fn settle(edge: &Edge, search: &mut Search) -> Result<Option<Claim>, SpanError> {
    let &Edge { param, best, worst, .. } = edge;
    let mut region = region(&edge.with, search);
    let mut within = |distance: u64| {
        region[param] = if worst < best { best - distance..=best } else { best..=best + distance };
        search.draw(&region, EFFORT)
    };
    let mut found = within(0)?;
    if found.is_none() && best != worst {
        found = within(best.abs_diff(worst))?;
    }
    let Some(mut point) = found else { return Ok(None) };
    let mut too_near = 0;
    while let distance = point[param].abs_diff(best)
        && distance - too_near > 1
    {
        let middle = too_near.midpoint(distance);
        match within(middle)? {
            Some(nearer) => point = nearer,
            None => too_near = middle,
        }
        if point[param].abs_diff(best) <= too_near {
            break;
        }
    }
    let fixed = [edge.with.as_slice(), &[(param, point[param])]].concat();
    Ok(Some(Claim { fixed, point }))
}

/// Adds a claim to the first case in `order` that can take it, or else as a case of its own.
fn place(
    claim: Claim,
    cases: &mut Vec<Claim>,
    order: Vec<usize>,
    search: &mut Search,
) -> Result<(), SpanError> {
    if order.iter().any(|&case| claim.fixed.iter().all(|value| cases[case].fixed.contains(value))) {
        return Ok(());
    }
    for index in order {
        let case = &mut cases[index];
        let clashes = |&(param, value): &(usize, u64)| {
            case.fixed.iter().any(|&(other, taken)| other == param && taken != value)
        };
        if claim.fixed.iter().any(clashes) {
            continue;
        }
        let fixed = [case.fixed.as_slice(), &claim.fixed].concat();
        if let Some(point) = search.draw(&region(&fixed, search), PACKING_EFFORT)? {
            *case = Claim { fixed, point };
            return Ok(());
        }
    }
    cases.push(claim);
    Ok(())
}
