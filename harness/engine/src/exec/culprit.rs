//! Finding the first launch that went wrong.
//!
//! Intermediate buffers may differ by design. So the search does not start from the first that
//! differs. It starts from the wrong data that reached the host, goes to the launch that wrote it,
//! and goes on back for as long as a launch was given inputs that are wrong enough to explain it.

use super::elements::Elements;
use super::observed::{Observed, Runs};
use super::values::{self, Data, Rules};
use std::collections::HashSet;
use warpdiff_runtime::record::{Buffer, Contents, Ended, Launch, View};

/// How much a launch may magnify an error in its inputs, and not be blamed for it.
const MAGNIFIED: f64 = 256.0;

/// The first launch that went wrong.
#[derive(Clone, Copy, Debug)]
pub struct Culprit<'a> {
    /// The reference's launch, if it has one in that place.
    pub want: Option<&'a Launch>,
    /// The launch under test.
    pub got: &'a Launch,
    pub certainty: Certainty<'a>,
}

/// What is known of a [`Culprit`]'s inputs.
#[derive(Clone, Copy, Debug)]
pub enum Certainty<'a> {
    /// They agree.
    SameInputs,
    /// This allocation differs already, and no launch made it so.
    OtherInput(usize),
    /// This earlier launch left one that has another size on the reference.
    UnlikeInput(&'a Launch),
    /// They were not recorded.
    Untraced,
}

/// A buffer of each launch. One that has no counterpart is alone.
pub type Counterparts<'a> = [Option<&'a Buffer>; 2];

/// An allocation of each run, when so many launches had run.
type Moment = [(usize, u64); 2];

struct Search<'a, 'b> {
    runs: &'b Runs<'a>,
    rules: &'b Rules,
    launches: [Vec<&'a Launch>; 2],
    /// Whether the two ran the same kernels in the same order.
    are_in_step: bool,
}

/// The launch behind an arrival of each run, which differ by `error`. `None` if no launch is.
pub fn behind<'a>(
    runs: &Runs<'a>,
    rules: &Rules,
    arrivals: [usize; 2],
    error: f64,
) -> Option<Culprit<'a>> {
    let launches = runs.both.map(|run| {
        Vec::from_iter(run.record.launches.iter().filter(|launch| launch.ended != Ended::Refused))
    });
    // A template may be given the wave's size.
    let names = [0, 1].map(|side| {
        let name = |kernel: &warpdiff_runtime::record::Kernel| {
            warpdiff_image::readable(&kernel.lowered).split('<').next().map(str::to_owned)
        };
        Vec::from_iter(runs.both[side].record.kernels.iter().map(name))
    });
    let order = |side: usize| {
        launches[side].iter().map(|launch| &names[side][launch.kernel]).collect::<Vec<_>>()
    };
    let are_in_step = order(0) == order(1);
    let moment = [0, 1].map(|side| {
        let arrival = &runs.both[side].record.arrivals[arrivals[side]];
        (arrival.allocation, arrival.launches_before)
    });
    Search { runs, rules, launches, are_in_step }.from(moment, error)
}

impl<'a> Search<'a, '_> {
    fn from(&self, start: Moment, error: f64) -> Option<Culprit<'a>> {
        let Some(last) = self.wrong_writers(start) else {
            return self.earliest(start[1].1, error);
        };
        let (mut pending, mut seen) = (vec![(last, error)], HashSet::new());
        let mut roots = Vec::new();
        while let Some(([want, got], error)) = pending.pop() {
            if !seen.insert(got.number) {
                continue;
            }
            let root = |certainty| Culprit { want: Some(want), got, certainty };
            if want.buffers.is_none() || got.buffers.is_none() {
                roots.push(self.earliest(got.number, error).unwrap_or(root(Certainty::Untraced)));
                continue;
            }
            let (mut certainty, waiting) = (Certainty::SameInputs, pending.len());
            for pair in counterparts(self.runs, [want, got]) {
                let found = self.error([want, got], pair, |buffer| &buffer.before);
                match (pair, found) {
                    ([Some(wanted), Some(given)], Some(found)) if found * MAGNIFIED >= error => {
                        let moment =
                            [(wanted.allocation, want.number), (given.allocation, got.number)];
                        match self.wrong_writers(moment) {
                            Some(writers) => pending.push((writers, found)),
                            None => certainty = Certainty::OtherInput(given.allocation),
                        }
                    }
                    ([_, Some(given)], None) => {
                        let writer =
                            self.before(1, got.number).find(|it| changes(it, given.allocation));
                        certainty = writer.map_or(certainty, Certainty::UnlikeInput);
                    }
                    _ => {}
                }
            }
            if pending.len() == waiting {
                // The input may be a copy of what an earlier launch left.
                let is_unexplained = matches!(certainty, Certainty::OtherInput(_));
                let earlier = is_unexplained.then(|| self.earliest(got.number, error)).flatten();
                roots.push(earlier.unwrap_or(root(certainty)));
            }
        }
        roots.into_iter().min_by_key(|root| root.got.number)
    }

    /// The launches that last wrote the two allocations, unless they left them alike.
    fn wrong_writers(&self, moment: Moment) -> Option<[&'a Launch; 2]> {
        let [(wanted, _), (given, before)] = moment;
        let last = |side: usize| {
            let (allocation, before) = moment[side];
            let reaches = |it: &&Launch| it.pointers.iter().any(|to| to.allocation == allocation);
            let writer = self.before(side, before).find(|launch| changes(launch, allocation));
            writer.or_else(|| self.before(side, before).find(reaches))
        };
        // A launch that wrongly leaves a buffer as it was is known by its counterpart.
        let in_step =
            self.before(0, before).zip(self.before(1, before)).filter(|_| self.are_in_step);
        let mut in_step =
            in_step.filter(|(want, got)| changes(want, wanted) || changes(got, given));
        let (want, got) = in_step.next().or_else(|| last(0).zip(last(1)))?;
        let buffer = |launch: &'a Launch, allocation| {
            launch.buffers.iter().flatten().find(|buffer| buffer.allocation == allocation)
        };
        let error = self.error([want, got], [buffer(want, wanted), buffer(got, given)], left);
        (error != Some(0.0)).then_some([want, got])
    }

    /// The first launch before the one of this number that made a buffer about as wrong as `error`.
    fn earliest(&self, before: u64, error: f64) -> Option<Culprit<'a>> {
        let pairs = self.launches[0].iter().zip(&self.launches[1]).filter(|_| self.are_in_step);
        let mut pairs = pairs.take_while(|(_, got)| got.number < before);
        let (want, got) = pairs.find(|&(&want, &got)| {
            let both = counterparts(self.runs, [want, got]);
            let is_wrong = |pair: &Counterparts<'a>, state: fn(&Buffer) -> &Contents| {
                self.error([want, got], *pair, state)
                    .is_some_and(|found| found * MAGNIFIED >= error)
            };
            both.iter().any(|pair| is_wrong(pair, left))
                && !both.iter().any(|pair| is_wrong(pair, |buffer| &buffer.before))
        })?;
        Some(Culprit { want: Some(want), got, certainty: Certainty::SameInputs })
    }

    /// One side's launches before the one of this number, the latest first.
    fn before(&self, side: usize, number: u64) -> impl Iterator<Item = &'a Launch> {
        let launches = &self.launches[side];
        launches[..launches.partition_point(|launch| launch.number < number)].iter().rev().copied()
    }

    /// How far apart a state of two buffers is, if they have one size.
    fn error(
        &self,
        launches: [&Launch; 2],
        pair: Counterparts,
        state: fn(&Buffer) -> &Contents,
    ) -> Option<f64> {
        let buffers = [pair[0]?, pair[1]?];
        let [want, got] = buffers.map(state);
        if want.len != got.len || want == got {
            return (want == got).then_some(0.0);
        }
        let data = |side: usize| {
            let (mut data, contents) = (Data::default(), state(buffers[side]));
            let allocation = buffers[side].allocation;
            let views = views(launches[side], allocation);
            data.extend(self.runs.both[side], (allocation, 0, &views), contents, 0..contents.len)?;
            Some(data)
        };
        let both = data(0).zip(data(1));
        Some(both.map_or(1.0, |both| values::agreement(self.runs, self.rules, both.into()).error))
    }
}

/// What a launch left in a buffer.
pub fn left(buffer: &Buffer) -> &Contents {
    buffer.after.as_ref().unwrap_or(&buffer.before)
}

/// Whether a launch changed an allocation; or, if it was not traced, could have.
fn changes(launch: &Launch, allocation: usize) -> bool {
    match &launch.buffers {
        Some(all) => all.iter().any(|it| it.allocation == allocation && it.after.is_some()),
        None => launch.pointers.iter().any(|pointer| pointer.allocation == allocation),
    }
}

fn views(launch: &Launch, allocation: usize) -> Vec<View> {
    let pointers = launch.pointers.iter().filter(|pointer| pointer.allocation == allocation);
    let view = |to: &warpdiff_runtime::record::Pointer| View {
        offset: to.offset,
        kernel: launch.kernel,
        parameter: to.parameter,
        at: to.at,
    };
    pointers.map(view).collect()
}

/// What a launch takes a buffer to hold.
pub fn elements(run: &Observed, launch: &Launch, buffer: &Buffer) -> Elements {
    let (mut elements, views) = (Elements::default(), views(launch, buffer.allocation));
    elements.extend(run, buffer.allocation, &views, 0..buffer.before.len);
    elements
}

/// Pairs two launches' buffers: those that the same argument points into, and then twins.
pub fn counterparts<'a>(runs: &Runs, [want, got]: [&'a Launch; 2]) -> Vec<Counterparts<'a>> {
    let mut unpaired = Vec::from_iter(want.buffers.iter().flatten());
    let mut pairs = Vec::from_iter(got.buffers.iter().flatten().map(|buffer| [None, Some(buffer)]));
    let share_an_argument = |[wanted, given]: [usize; 2]| {
        let places = |launch: &Launch, allocation| {
            Vec::from_iter(views(launch, allocation).iter().map(|view| (view.parameter, view.at)))
        };
        let (wanted, given) = (places(want, wanted), places(got, given));
        want.args.len() == got.args.len() && wanted.iter().any(|place| given.contains(place))
    };
    let are_twins = |allocations| runs.are_twins(allocations);
    for belong in [&share_an_argument as &dyn Fn([usize; 2]) -> bool, &are_twins] {
        for pair in &mut pairs {
            let [None, Some(given)] = *pair else { continue };
            let at = unpaired.iter().position(|it| belong([it.allocation, given.allocation]));
            pair[0] = at.map(|at| unpaired.remove(at));
        }
    }
    pairs.extend(unpaired.into_iter().map(|buffer| [Some(buffer), None]));
    pairs
}
