//! What `check` adds to a report, and how the terminal shows it.

use crate::page::{BAD, BOLD, DIM, Line, NOTICE, PLAIN, Page, widest};
use crate::text::Folder;
use crate::{Report, TestResult, words};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use warpdiff_suite::Place;

/// Room for most kernels' names, so that the figures of all results line up.
const NAME_WIDTH: usize = 20;
/// The most places that the terminal gives for a rename. The JSON has them all.
const PLACES: usize = 3;

/// What one kernel needs on one architecture. A figure is `None` where it is not known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelFigures {
    /// The name in the spec.
    pub name: String,
    /// For each thread; on AMD, the vector registers.
    pub registers: Option<u32>,
    /// For each wave, on AMD.
    pub scalar_registers: Option<u32>,
    /// What each thread stores to memory for want of registers.
    pub spilled_bytes: Option<u64>,
    /// Each thread's stack, spills included.
    pub local_bytes: Option<u64>,
    /// Bytes of `__shared__` variables.
    pub static_shared: u64,
    /// The most bytes of dynamic shared memory that a launch asks for.
    pub dynamic_shared: u64,
    /// The most that a block may have of both together.
    pub shared_limit: Option<u64>,
    /// Lanes in a warp or wave.
    pub warp_size: u32,
    /// The share of a multiprocessor's warps that can be resident, in the launch where it is lowest.
    pub occupancy: Option<f64>,
    /// The threads in a block of that launch.
    pub threads: Option<u64>,
}

/// How far a test's kernels are from compiling for HIP.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Port {
    /// What it takes.
    pub status: PortStatus,
    /// The source file.
    pub source: String,
    /// The kernels that the test takes from it.
    pub kernels: Vec<String>,
    /// Each name to replace, where it first stands.
    pub renames: Vec<Rename>,
    /// Each line that needs more than that.
    pub hand_work: Vec<HandWork>,
}

/// What it takes to compile for HIP, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum PortStatus {
    AsIs,
    Renames,
    #[default]
    HandWork,
}

/// One of CUDA's names, and what takes its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Rename {
    pub from: String,
    pub to: String,
    pub place: Place,
}

/// Something that no rename ports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HandWork {
    /// Its class.
    pub construct: Construct,
    /// The name or instruction; for [`Construct::Other`], the compiler's error.
    pub text: String,
    /// Where it is.
    pub place: Option<Place>,
}

/// The class of a [`HandWork`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Construct {
    InlinePtx,
    Texture,
    DynamicParallelism,
    TensorCore,
    Other,
}

/// How many kernels have each [`PortStatus`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct PortSummary {
    pub kernels: u64,
    pub as_is: u64,
    pub renames: u64,
    pub hand_work: u64,
}

impl Construct {
    fn words(self) -> &'static str {
        match self {
            Self::InlinePtx => "inline PTX",
            Self::Texture => "texture",
            Self::DynamicParallelism => "dynamic parallelism",
            Self::TensorCore => "tensor core",
            Self::Other => "other",
        }
    }
}

impl KernelFigures {
    fn line(&self) -> Line {
        let registers = match (self.registers, self.scalar_registers) {
            (Some(vector), Some(scalar)) => format!("{vector} VGPRs, {scalar} SGPRs"),
            (Some(count), None) => words::count(count.into(), "register"),
            (None, _) => "registers unknown".into(),
        };
        let (spill_style, spills) = match self.spilled_bytes {
            Some(0) => (PLAIN, "no spills".into()),
            Some(spilled) => (NOTICE, format!("spills {}", bytes(spilled))),
            None => (PLAIN, "spills unknown".into()),
        };
        let used = self.static_shared.saturating_add(self.dynamic_shared);
        let limit = self.shared_limit.map(|limit| format!(" of {}", bytes(limit)));
        let shared = format!("shared {}{}", bytes(used), limit.unwrap_or_default());
        let over = self.shared_limit.is_some_and(|limit| used > limit);
        let occupancy = (self.occupancy.zip(self.threads)).map(|(share, threads)| {
            format!("occupancy {:.0}% at {threads} threads", 100.0 * share)
        });
        Line::default()
            .text(format!("{registers:<20} "))
            .styled(spill_style, format!("{spills:<14} "))
            .styled(if over { BAD } else { PLAIN }, format!("{shared:<26} "))
            .text(format!("{} lanes   {}", self.warp_size, occupancy.unwrap_or_default()))
    }
}

/// `48 KiB`, or `65,540 B` where that would hide a difference.
fn bytes(count: u64) -> String {
    match count > 0 && count.is_multiple_of(1024) {
        true => format!("{} KiB", words::grouped(count / 1024)),
        false => format!("{} B", words::grouped(count)),
    }
}

/// A line for each kernel of a result, `indent` columns in.
pub(crate) fn kernels(result: &TestResult, indent: usize) -> Page {
    let mut page = Page::default();
    let figures =
        indent + widest(result.kernels.iter().map(|kernel| &kernel.name)).max(NAME_WIDTH) + 3;
    for kernel in &result.kernels {
        let name = Line::indented(indent).styled(DIM, &kernel.name);
        page.push(name.pad_to(figures).then(kernel.line()));
    }
    page
}

/// The share of kernels with each status, and below each what is left to do.
pub(crate) fn port(report: &Report, folder: &Folder) -> Page {
    let mut page = Page::default();
    let Some(summary) = report.port.filter(|summary| summary.kernels > 0) else { return page };
    let at = |place: &Place| format!("{}:{}", folder.path(&place.file), place.line);
    let ports = || report.results.iter().flat_map(|result| &result.port);
    let mut renames = IndexMap::<String, IndexSet<String>>::new();
    for Rename { from, to, place } in ports().flat_map(|port| &port.renames) {
        renames.entry(format!("{from} -> {to}")).or_default().insert(at(place));
    }
    let renames = renames.into_iter().map(|(rename, places)| {
        let more = places.len().saturating_sub(PLACES);
        let more = if more > 0 { format!("and {more} more") } else { String::new() };
        (rename, words::distinct(places.into_iter().take(PLACES).chain([more])))
    });
    let hand_work: IndexSet<_> = (ports().flat_map(|port| &port.hand_work))
        .map(|it| {
            let place = it.place.as_ref().map(at).unwrap_or_default();
            (format!("{}: {}", it.construct.words(), it.text), place)
        })
        .collect();

    page.blank();
    let title = format!("HIP port of {}", words::count(summary.kernels, "kernel"));
    page.push(Line::default().styled(BOLD, title));
    for (count, status, details) in [
        (summary.as_is, "compile as they stand", Vec::new()),
        (summary.renames, "need only renames", renames.collect()),
        (summary.hand_work, "need hand work", Vec::from_iter(hand_work)),
    ] {
        let share = 100.0 * count as f64 / summary.kernels as f64;
        page.push(Line::default().text(format!("{count:>5} {share:>4.0}%  {status}")));
        let places = 14 + widest(details.iter().map(|(what, _)| what)).min(60);
        for (what, place) in details {
            let line = Line::indented(14).text(what).pad_to(places);
            page.push(line.text("   ").styled(DIM, place));
        }
    }
    page
}
