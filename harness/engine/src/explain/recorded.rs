//! Why a build differs from a golden, which can't be rebuilt.

use super::cause::{Arithmetic, Cause, Findings};
use super::changes::Changes;
use super::lines::Lines;
use super::{launches, live};
use crate::experiment::{Experiments, Gap, Margin, Outputs, RunConfig};
use indexmap::IndexSet;
use std::collections::BTreeSet;
use warpdiff_cxx::arithmetic::FloatMode;
use warpdiff_hal::{Architecture, Side};
use warpdiff_suite::golden::Provenance;
use warpdiff_worker::{Backend, BackendName, BackendSelector, Platform};

/// How far a vendor's library is from the shared one, in ULP. CUDA documents up to 4 for most.
const LIBRARY_ULP: i8 = 4;

/// A golden's outputs, and how they were made.
pub struct Recorded<'a> {
    pub outputs: &'a Outputs,
    pub provenance: &'a Provenance,
}

impl Recorded<'_> {
    pub fn explain(&self, experiments: &Experiments, config: &RunConfig, findings: &mut Findings) {
        let Provenance { arch, flags, .. } = self.provenance;
        let side = Side::of_arch(arch).unwrap_or(Side::Hip);
        let golden = Arithmetic { name: "the golden".into(), side, mode: FloatMode::of(flags) };
        let arithmetics = [golden, Arithmetic::of(experiments, config)];
        if let Some(causes) = self.by_flags(experiments, config, &arithmetics[0].mode) {
            for &cause in &causes {
                findings.of_build(cause, &arithmetics, &BTreeSet::new());
            }
            let stand_in = self.stand_in(experiments, side).filter(|(_, gap)| gap.is_none());
            let Some((backend, _)) = stand_in else { return };
            let sides = [self.as_recorded(&backend), config.clone()];
            let lines = Lines::open(experiments, &sides, Lines::names(&arithmetics), findings);
            lines.inspect(|lines| lines.of_changes(&Changes::removing(&causes), findings));
            return;
        }

        let Some((backend, gap)) = self.stand_in(experiments, side) else {
            findings.note("note", "nothing here can stand in for the device that made the golden");
            return self.infer(experiments, config, &arithmetics, findings);
        };
        let sides = [self.as_recorded(&backend), config.clone()];
        if experiments.gap(&sides[0], config).is_ok_and(|gap| !gap.is_none()) {
            live::explain(experiments, &sides, &arithmetics, findings);
        }
        if gap.is_none() {
            launches::first_to_diverge(experiments, &sides, findings);
        } else {
            self.infer(experiments, &sides[0], &arithmetics, findings);
        }
    }

    fn gap(&self, experiments: &Experiments, what: String, config: &RunConfig) -> Option<Gap> {
        experiments.note(
            what,
            experiments.run(config).map(|got| Gap::between(self.outputs, &got, &experiments.noise)),
        )
    }

    /// The fewest changes to this side's flags alone that give the golden, if any do.
    fn by_flags(
        &self,
        experiments: &Experiments,
        config: &RunConfig,
        recorded: &FloatMode,
    ) -> Option<Vec<Cause>> {
        experiments.has_source(config).then_some(())?;
        let mode = experiments.mode(config);
        let fuse = if mode.contracts { "contraction off" } else { "contraction on" };
        let flush = if mode.flushes { "no flushing" } else { "flushing" };
        let changes = [
            (mode.contracts || recorded.contracts, Cause::FmaContraction, fuse),
            (mode.flushes != recorded.flushes, Cause::FlushToZero, flush),
            (!mode.fast.is_empty(), Cause::FastMath, "no fast math"),
        ];
        let changes = Vec::from_iter(changes.into_iter().filter(|change| change.0));
        let mut subsets = Vec::from_iter(1..1u32 << changes.len());
        subsets.sort_by_key(|subset| subset.count_ones());
        subsets.into_iter().find_map(|subset| {
            let chosen = (0..).zip(&changes).filter(|(bit, _)| subset >> bit & 1 == 1);
            let (causes, words): (Vec<_>, Vec<_>) =
                chosen.map(|(_, change)| (change.1, change.2)).unzip();
            let changed = config.overriding(|floats| {
                floats.contraction =
                    Some(mode.contracts != causes.contains(&Cause::FmaContraction));
                floats.flush = Some(mode.flushes != causes.contains(&Cause::FlushToZero));
                floats.strict = causes.contains(&Cause::FastMath);
            });
            let gap = self.gap(
                experiments,
                format!("{} with {}", config.name(), words.join(", ")),
                &changed,
            );
            gap?.is_none().then_some(causes)
        })
    }

    fn as_recorded<'b>(&self, backend: &'b Backend) -> RunConfig<'b> {
        RunConfig::of(backend)
            .overriding(|floats| floats.flags = Some(self.provenance.flags.clone()))
    }

    /// The backend on this machine that is most like the one that recorded the golden and can run
    /// the test, with its gap to the golden.
    fn stand_in(&self, experiments: &Experiments, side: Side) -> Option<(Backend, Gap)> {
        let Provenance { backend, arch, .. } = self.provenance;
        let recorder: BackendName = backend.parse().unwrap_or_default();
        let simulated = format!("sim:{arch}").parse::<BackendName>().ok();
        let named = [Some(&recorder), simulated.as_ref()].into_iter().flatten();
        let named = named.filter_map(|name| match &name.selector {
            BackendSelector::Platform(platform) => Some(platform.clone()),
            _ => None,
        });
        let narrow = side == Side::Hip && Architecture::lanes_of(arch) == 32;
        let others = match side {
            Side::Cuda => Platform::stand_ins().to_vec(),
            Side::Hip => vec![if narrow { Platform::NarrowCpu } else { Platform::Cpu(side) }],
        };
        let platforms = IndexSet::<Platform>::from_iter(named.chain(others));
        platforms.into_iter().find_map(|platform| {
            let backend = experiments.open(&platform, recorder.variant.as_deref()).ok()?;
            let what = format!("{} with the golden's flags, to stand in for it", backend.name());
            let gap = self.gap(experiments, what, &self.as_recorded(&backend))?;
            Some((backend, gap))
        })
    }

    /// Names what could have moved `config`'s outputs as far as the golden is from them.
    fn infer(
        &self,
        experiments: &Experiments,
        config: &RunConfig,
        arithmetics: &[Arithmetic; 2],
        findings: &mut Findings,
    ) {
        let Ok(got) = experiments.run(config) else { return };
        if !experiments.has_source(config) {
            let text = format!(
                "{} does not give the golden's bits. Those are from {}, which may have made other code",
                config.name(),
                self.provenance.compiler
            );
            return findings.cause(Cause::Unknown, text);
        }
        let within = |what: &str, margin: Option<Margin>| {
            margin.filter(|margin| !margin.is_empty()).is_some_and(|margin| {
                let beyond = Gap::between(self.outputs, &got, &margin.or(&experiments.noise));
                experiments.note(format!("  beyond what {what} can do"), Ok(beyond));
                beyond.is_none()
            })
        };
        // A harmless cause must also move about as many elements as differ.
        let gaps = Gap::by_buffer(self.outputs, &got, &experiments.noise);
        let reaches = |a: &RunConfig, b: &RunConfig| {
            let (a, b) = (experiments.run(a).ok()?, experiments.run(b).ok()?);
            let moved = Gap::by_buffer(&a, &b, &Margin::default());
            Gap::is_as_wide(&moved, &gaps).then(|| Margin::between(&a, &b))
        };
        let library = || {
            let shared = experiments.shared_library(config);
            let nudged = |ulp| shared.overriding(|floats| floats.nudge = ulp);
            reaches(&nudged(-LIBRARY_ULP), &nudged(LIBRARY_ULP))?;
            experiments.library_margin(config, LIBRARY_ULP).ok().map(|margin| margin.times(2.0))
        };
        let fused = || {
            let unfused = config.overriding(|floats| floats.contraction = Some(false));
            Some(reaches(config, &unfused)?.finite().times(4.0))
        };
        let fast = || Some(Margin::half_digits(&got));
        let (mode, functions) = (&arithmetics[0].mode, experiments.functions(config));
        let cause = if !mode.fast.is_empty() && within("fast math", fast()) {
            Cause::FastMath
        } else if !functions.is_empty() && within("another math library", library()) {
            Cause::MathLibrary
        } else if mode.contracts && within("contraction", fused()) {
            Cause::FmaContraction
        } else if let Some(way) = Gap::between(self.outputs, &got, &experiments.noise).bias() {
            let text = format!("{} is about 1 ULP {way} than the golden", config.name());
            return findings.cause(Cause::RoundingBias, text);
        } else {
            let text = "no experiment here gives the golden's bits, or accounts for their distance";
            return findings.cause(Cause::Unknown, text);
        };
        findings.of_build(cause, arithmetics, &functions);
        let text = format!(
            "no build here gives the golden's bits, so its share of {} is inferred from the size \
             of the gap. A live --reference proves it",
            cause.name()
        );
        findings.note("note", text);
    }
}
