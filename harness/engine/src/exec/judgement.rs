//! From the comparison of two runs to what a result says.

use super::arrivals::{Compared, Datum, Unequal};
use super::culprit::{Certainty, Culprit};
use super::observed::{Observed, Runs};
use indexmap::IndexMap;
use warpdiff_hal::{Fault, Kind};
use warpdiff_results::BufferResult;
use warpdiff_runtime::record::{Arrival, Launch, Route};

/// The most buffers that a result lists.
const LISTED: usize = 8;
/// The most reasons that it gives for what was not compared.
const REASONS: usize = 4;
/// The most data of unequal amounts that is looked into. Any keeps a result from passing.
const UNEQUAL: usize = 64;
/// How many times the reference's own variation a difference must be, to count.
const BEYOND_NOISE: f64 = 16.0;

/// What comparing two runs came to.
#[derive(Debug, Default)]
pub struct Judgement {
    /// Data that both have, and that differs.
    pub wrong: Option<Fault>,
    /// Data that only the reference has.
    pub missing: Option<Fault>,
    /// Why some data could not be compared.
    pub uncompared: Vec<String>,
    pub warnings: Vec<String>,
    /// The worst of each allocation and type, those that fail first.
    pub buffers: Vec<BufferResult>,
    /// How many bytes were compared.
    pub compared: u64,
}

/// Takes out of a comparison the differences that the reference shows against itself too, in `noise`.
/// Gives the reference's allocations that they came from.
pub fn set_aside_noise(
    reference: &Observed,
    compared: &mut Compared,
    noise: &Compared,
) -> Vec<usize> {
    let allocation = |arrival: usize| reference.record.arrivals[arrival].allocation;
    let differing = noise.differences().map(|datum| (datum.arrivals[0], datum.agreement.error));
    let unequal = noise.unequal.iter().filter_map(|data| Some((data.arrivals[0]?, 1.0)));
    let mut levels = IndexMap::<usize, f64>::new();
    for (arrival, error) in differing.chain(unequal) {
        let level = levels.entry(allocation(arrival)).or_default();
        *level = level.max(error);
    }
    let is_noise = |arrival: usize, error: f64| {
        let level = levels.get(&allocation(arrival));
        error > 0.0 && level.is_some_and(|level| error <= level * BEYOND_NOISE)
    };
    let data =
        compared.data.extract_if(.., |datum| is_noise(datum.arrivals[0], datum.agreement.error));
    let mut noisy = Vec::from_iter(data.map(|datum| allocation(datum.arrivals[0])));
    let unequal = compared
        .unequal
        .extract_if(.., |data| data.arrivals[0].is_some_and(|at| is_noise(at, 1.0)));
    noisy.extend(unequal.filter_map(|data| data.arrivals[0].map(allocation)));
    noisy.sort_unstable();
    noisy.dedup();
    noisy
}

impl Judgement {
    /// `culprit` is the launch behind the first difference, in the run that has it. `noisy` is from
    /// [`set_aside_noise`].
    pub fn new(
        runs: &Runs,
        compared: &Compared,
        culprit: Option<(&Observed, Culprit)>,
        noisy: &[usize],
    ) -> Self {
        let [want, got] = runs.both;
        let mut judgement = Self {
            wrong: compared.differences().next().map(|first| wrong(runs, first, culprit)),
            buffers: buffers(got, compared),
            compared: compared.data.iter().map(|datum| datum.agreement.compared).sum::<u64>()
                + compared.digested,
            ..Self::default()
        };
        let unequal = compared.unequal.iter().take(UNEQUAL);
        unequal.for_each(|unequal| judgement.add_unequal(runs, unequal));
        judgement.uncompared.extend(noisy.iter().take(REASONS).map(|&allocation| {
            format!(
                "the data from {} differs as much between two runs on {} alone\nnote: it may come \
                 from a clock, a random seed or the order of atomics\nhelp: give the program a \
                 fixed seed, allow for the order with a tolerance{}",
                want.describe(allocation),
                want.backend,
                or_ignore(want, allocation)
            )
        }));
        judgement.uncompared.truncate(REASONS);
        if compared.lost > 0 {
            judgement.uncompared.push(format!(
                "{} bytes that reached the host are beyond the 1 GiB that is kept of a run\nhelp: \
                 give the program a smaller problem",
                compared.lost
            ));
        }
        if compared.passed_over > 0 {
            judgement.warnings.push(format!(
                "this and {} wait for the device at different points, so pinned and managed memory \
                 was compared only where both had waited, and at the end",
                want.backend
            ));
        }
        judgement
    }

    fn add_unequal(&mut self, runs: &Runs, unequal: &Unequal) {
        let Unequal { arrivals, bytes: [wanted, found], starts_alike } = *unequal;
        let side = usize::from(arrivals[1].is_some());
        let (run, reference) = (runs.both[side], &runs.both[0].backend);
        let arrival = &run.record.arrivals[arrivals[side].unwrap_or_default()];
        let memory = run.describe(arrival.allocation);
        let is_in_both = (0..runs.both[1 - side].record.allocations.len()).any(|other| {
            runs.identity(side, arrival.allocation)
                .is_some_and(|it| runs.identity(1 - side, other) == Some(it))
        });
        let is_left_alone = arrival.route != Route::Copy && is_in_both && wanted.min(found) == 0;
        let what = match is_left_alone {
            true if found == 0 => format!("no launch changed {memory}, and one did on {reference}"),
            true => format!("a launch changed {memory}, and none did on {reference}"),
            false => {
                format!("{found} bytes reached the host from {memory}, and {wanted} on {reference}")
            }
        };
        let help = format!(
            "if the two differ by design, make them alike{}",
            or_ignore(run, arrival.allocation)
        );
        if is_left_alone || starts_alike && found < wanted {
            let fault = Fault::located(Kind::Mismatch, Vec::from_iter(arrival.place.clone()), what);
            let fault = last_writer(run, arrival).into_iter().fold(fault, Fault::note);
            self.missing.get_or_insert(fault.help(help));
        } else {
            self.uncompared.push(format!("{what}\nhelp: {help}"));
        }
    }
}

/// `launch 2 of 3, <<<1, 128>>>`.
pub fn launch_title(run: &Observed, launch: &Launch) -> String {
    format!(
        "launch {} of {}, {}",
        launch.number + 1,
        run.record.launch_count.max(launch.number + 1),
        shape(launch)
    )
}

fn shape(launch: &Launch) -> String {
    let extent = |extent: [u32; 3]| match extent {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    };
    let shared = if launch.shared > 0 { format!(", {}", launch.shared) } else { String::new() };
    format!("<<<{}, {}{shared}>>>", extent(launch.grid), extent(launch.block))
}

/// `` `total` at main.cu:24 ``.
pub fn launch_name(run: &Observed, launch: &Launch) -> String {
    let at = launch.place.as_ref().map(|place| format!(" at {place}"));
    format!("`{}`{}", run.kernel_name(launch), at.unwrap_or_default())
}

fn wrong(runs: &Runs, datum: &Datum, culprit: Option<(&Observed, Culprit)>) -> Fault {
    let ([want, got], agreement) = (runs.both, &datum.agreement);
    let (arrival, reference) = (&got.record.arrivals[datum.arrivals[1]], &want.backend);
    let memory = got.describe(arrival.allocation);
    let at = arrival.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default();
    let (kind, what) = match agreement.unwritten {
        0 => (
            Kind::Mismatch,
            format!(
                "the data that reached the host{at}, from {memory}, differs from that on {reference}"
            ),
        ),
        bytes => (
            Kind::Unwritten,
            format!(
                "{bytes} bytes that reached the host{at}, from {memory}, were never written, and were on {reference}"
            ),
        ),
    };
    let mut fault = match culprit {
        Some((run, culprit)) => blame(run, culprit, kind, reference).note(what),
        None => {
            let fault = Fault::new(kind, what);
            let fault = arrival.place.iter().cloned().fold(fault, Fault::at);
            last_writer(got, arrival).into_iter().fold(fault, Fault::note)
        }
    };
    if agreement.has_unknown_difference {
        fault = fault.note("nothing says what type that data has, so its bits were compared").help(
            "if it is floating-point, name the type with --dtype, or build the program with -g",
        );
    } else if agreement.error < 1e-3 {
        fault = fault.help(
            "the error is small beside the largest value: if it is only rounding, allow for it \
             with --ulp and --scale buffer, or with --rtol and --atol",
        );
    }
    fault
}

fn blame(run: &Observed, culprit: Culprit, kind: Kind, reference: &str) -> Fault {
    let Culprit { want, got, certainty } = culprit;
    let (name, title) = (run.kernel_name(got), launch_title(run, got));
    let what = match certainty {
        Certainty::Untraced => {
            format!("`{name}` is the last launch that could write the wrong data ({title})")
        }
        _ => format!("`{name}` is the first launch that went wrong ({title})"),
    };
    let fault = Fault::located(kind, Vec::from_iter(got.place.clone()), what);
    let notes = want.into_iter().flat_map(|want| differences([want, got], reference));
    let fault = notes.fold(fault, Fault::note);
    match certainty {
        Certainty::SameInputs => fault,
        Certainty::OtherInput(allocation) => fault.note(format!(
            "{} differed before it ran, and no launch made it so: look at what the host puts there",
            run.describe(allocation)
        )),
        Certainty::UnlikeInput(earlier) => fault.note(format!(
            "it reads what {} left, which has another size on {reference}, so that may be to blame",
            launch_name(run, earlier)
        )),
        Certainty::Untraced => fault.note("the launches up to it were too many or too large to trace, so an earlier one may be to blame"),
    }
}

/// What the host did otherwise for the reference's launch, which may be by design.
fn differences([want, got]: [&Launch; 2], reference: &str) -> impl Iterator<Item = String> {
    let is_other = |at: &usize| {
        let has_pointer = |launch: &Launch| launch.pointers.iter().any(|to| to.parameter == *at);
        want.args.get(*at) != got.args.get(*at) && !has_pointer(want) && !has_pointer(got)
    };
    let others = (0..got.args.len()).filter(is_other).map(|at| format!("argument {}", at + 1));
    let others = Vec::from_iter(others).join(" or ");
    let args = (!others.is_empty())
        .then(|| format!("the host does not give it the same {others} as on {reference}"));
    let shape =
        (shape(want) != shape(got)).then(|| format!("on {reference} it is {}", shape(want)));
    shape.into_iter().chain(args)
}

fn last_writer(run: &Observed, arrival: &Arrival) -> Option<String> {
    let earlier =
        run.record.launches.iter().rev().filter(|launch| launch.number < arrival.launches_before);
    let mut given = earlier
        .filter(|launch| launch.pointers.iter().any(|to| to.allocation == arrival.allocation));
    Some(format!(
        "on {}, the last launch that was given that memory is {}",
        run.backend,
        launch_name(run, given.next()?)
    ))
}

fn or_ignore(run: &Observed, allocation: usize) -> String {
    let flag = run.name(allocation).map(|name| warpdiff_results::shell_line(["--ignore", &name]));
    flag.map(|flag| format!(", or leave the data out with {flag}")).unwrap_or_default()
}

fn buffers(got: &Observed, compared: &Compared) -> Vec<BufferResult> {
    let mut worst = IndexMap::<_, &BufferResult>::new();
    for datum in &compared.data {
        let allocation = got.record.arrivals[datum.arrivals[1]].allocation;
        for part in &datum.agreement.parts {
            let known = worst.entry((allocation, &part.name)).or_insert(part);
            let (old, new) = (&known.comparison, &part.comparison);
            if old.passed() && (!new.passed() || new.max_ulp > old.max_ulp) {
                *known = part;
            }
        }
    }
    worst.sort_by(|_, a, _, b| {
        let [a, b] = [a, b].map(|part| &part.comparison);
        let by_error =
            if a.passed() { b.max_ulp.total_cmp(&a.max_ulp) } else { std::cmp::Ordering::Equal };
        a.passed().cmp(&b.passed()).then(by_error)
    });
    let name = |((allocation, dtype), part): ((usize, _), &BufferResult)| BufferResult {
        name: format!(
            "{dtype} from {}",
            got.name(allocation).unwrap_or_else(|| got.describe(allocation))
        ),
        ..part.clone()
    };
    worst.into_iter().take(LISTED).map(name).collect()
}
