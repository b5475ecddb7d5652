//! `explain`, `calibrate` and `bench`.

use super::reported;
use crate::args::TestFlags;
use clap::Args;
use warpdiff_engine::{self as engine, CaseReference, Options};
use warpdiff_results::Exit;
use warpdiff_worker::BackendName;

#[derive(Args)]
pub struct ExplainArgs {
    /// A backend to compare with, `oracle` or `golden` [default: golden, or a saved case's own]
    #[arg(short, long, value_name = "BACKEND")]
    reference: Option<CaseReference>,
    /// Turn off the emulators' sanitizers; guard bands and poisons stay
    #[arg(long)]
    no_sanitize: bool,
    #[command(flatten)]
    testing: TestFlags,
}

#[derive(Args)]
pub struct CalibrateArgs {
    /// The backend against which the tolerances must hold [default: an emulator of the other side]
    #[arg(short, long, value_name = "BACKEND")]
    reference: Option<BackendName>,
    /// Turn off the emulators' sanitizers; guard bands and poisons stay
    #[arg(long)]
    no_sanitize: bool,
    #[command(flatten)]
    testing: TestFlags,
}

#[derive(Args)]
pub struct BenchArgs {
    /// How many runs are timed, after the warm-up
    #[arg(long, value_name = "N", default_value = "50")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    samples: u32,
    #[command(flatten)]
    testing: TestFlags,
}

impl ExplainArgs {
    pub fn execute(self) -> Exit {
        let Self { reference, no_sanitize, testing } = self;
        let options = Options { no_sanitize, ..testing.options() };
        reported("explain", options, &testing.reports, |context, terminal| {
            engine::explain(context, reference.as_ref(), &testing.backends, terminal)
        })
    }
}

impl CalibrateArgs {
    pub fn execute(self) -> Exit {
        let Self { reference, no_sanitize, testing } = self;
        let options = Options { no_sanitize, ..testing.options() };
        reported("calibrate", options, &testing.reports, |context, terminal| {
            engine::calibrate(context, reference.as_ref(), &testing.backends, terminal)
        })
    }
}

impl BenchArgs {
    pub fn execute(self) -> Exit {
        reported("bench", self.testing.options(), &self.testing.reports, |context, terminal| {
            engine::bench(context, &self.testing.backends, self.samples, terminal)
        })
    }
}
