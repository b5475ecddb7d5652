//! `fuzz`.

use super::reported;
use crate::args::{CheckFlags, CoverageFlag, FailureFlags, TestFlags, seconds};
use clap::Args;
use std::num::NonZeroU64;
use std::time::Duration;
use warpdiff_engine::{self as engine, Fuzz};
use warpdiff_results::Exit;
use warpdiff_worker::BackendName;

#[derive(Args)]
pub struct FuzzArgs {
    /// The backend whose outputs are expected, or `oracle` for the spec's own
    #[arg(short, long, value_name = "BACKEND", default_value = "cpu", value_parser = reference)]
    reference: BackendName,
    /// The most cases for each test [default: 200, or no limit with --time]
    #[arg(long, value_name = "N")]
    cases: Option<NonZeroU64>,
    /// Stop drawing cases after this many seconds, which the tests share
    #[arg(long, value_name = "S", value_parser = seconds)]
    time: Option<Duration>,
    /// Decides the cases [default: a new one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Compare bits, whatever the tolerances
    #[arg(long)]
    bitwise: bool,
    #[command(flatten)]
    testing: TestFlags,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    failures: FailureFlags,
    #[command(flatten)]
    coverage: CoverageFlag,
}

impl FuzzArgs {
    pub fn execute(mut self) -> Exit {
        self.coverage.add_to(&mut self.testing.reports.files);
        let Self { reference, cases, time, seed, bitwise, testing, checks, failures, .. } = self;
        let (backends, cases) = (testing.backends.clone(), cases.map(u64::from));
        let plan = Fuzz { reference, backends, cases, time, seed, bitwise };
        let options = failures.apply(checks.apply(testing.options()));
        reported("fuzz", options, &testing.reports, |context, terminal| {
            engine::fuzz(context, &plan, terminal)
        })
    }
}

fn reference(text: &str) -> Result<BackendName, Box<dyn std::error::Error + Send + Sync>> {
    match text {
        "golden" => Err("no golden has fresh cases; `warpdiff run` compares with those".into()),
        name => Ok(BackendName::reference(name)?),
    }
}
