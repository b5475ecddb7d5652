//! `diff`.

use super::with_reports;
use crate::args::ReportFlags;
use clap::{Args, Parser};
use std::path::PathBuf;
use warpdiff_engine::{self as engine, Diff, NamedTolerance};
use warpdiff_numerics::{Dtype, Scale, Tolerance};
use warpdiff_results::Exit;

#[derive(Args)]
pub struct DiffArgs {
    /// The expected tensors: a .npy, .npz, .safetensors or .pt file, a folder of them, or a dump of `exec`
    want: PathBuf,
    /// The tensors under test
    got: PathBuf,
    /// A run that differs from WANT only harmlessly. A tensor then fails if it is well beyond that
    /// noise [repeatable]
    #[arg(long, value_name = "OTHER", conflicts_with = "bitwise")]
    noise: Vec<PathBuf>,
    /// Take only tensors whose name contains this [repeatable]
    #[arg(short, long = "filter", value_name = "TEXT", allow_hyphen_values = true)]
    filters: Vec<String>,
    /// Read raw bytes and unsigned integers of this size as bf16 or an FP8 flavour; in a dump of
    /// `exec`, read data of no known type as this [repeatable]
    #[arg(long = "dtype", value_name = "DTYPE", value_delimiter = ',', value_parser = dtype)]
    dtypes: Vec<Dtype>,
    /// In dumps of `exec`, leave out the data that is allocated or copied there [repeatable]
    #[arg(long = "ignore", value_name = "FILE:LINE")]
    ignored: Vec<String>,
    #[command(flatten)]
    bounds: ToleranceFlags,
    /// Another tolerance for the names that fit a pattern, such as '*.grad:ulp=16,scale=row'. The
    /// last that fits counts [repeatable]
    #[arg(long = "tolerance", value_name = "PATTERN:KEYS", value_parser = named_tolerance)]
    #[arg(help_heading = "Tolerance")]
    tolerances: Vec<NamedTolerance>,
    #[command(flatten)]
    reports: ReportFlags,
}

/// A spec's `tolerance`, as flags.
#[derive(Args)]
#[command(next_help_heading = "Tolerance")]
pub struct ToleranceFlags {
    /// Representable values apart [default: 4 for f32 and f64, 1 for 16-bit floats, else 0]
    #[arg(long, value_name = "N", value_parser = bound, allow_negative_numbers = true)]
    ulp: Option<f64>,
    /// One ULP is at least that of the largest value in the `row` or `buffer`, or of a number
    #[arg(long, value_name = "SCALE", value_parser = scale)]
    scale: Option<Scale>,
    /// NumPy's absolute bound
    #[arg(long, value_name = "X", value_parser = bound, allow_negative_numbers = true)]
    atol: Option<f64>,
    /// NumPy's relative bound
    #[arg(long, value_name = "X", value_parser = bound, allow_negative_numbers = true)]
    rtol: Option<f64>,
    /// Let a zero match a subnormal
    #[arg(long)]
    may_flush: bool,
    /// Compare bits
    #[arg(long, conflicts_with_all = ["ulp", "scale", "atol", "rtol", "may_flush"])]
    bitwise: bool,
}

impl ToleranceFlags {
    pub fn tolerance(&self) -> Tolerance {
        let Self { ulp, scale, atol, rtol, may_flush, bitwise } = *self;
        Tolerance { ulp, scale, outliers: None, atol, rtol, may_flush, bitwise }
    }

    /// The flags as they could have been typed.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let scale = self.scale.map(|scale| match scale {
            Scale::Row => "--scale=row".to_owned(),
            Scale::Buffer => "--scale=buffer".to_owned(),
            Scale::Value(magnitude) => format!("--scale={magnitude:?}"),
        });
        let bounds = [("ulp", self.ulp), ("atol", self.atol), ("rtol", self.rtol)].into_iter();
        let bounds = bounds.filter_map(|(flag, bound)| Some(format!("--{flag}={:?}", bound?)));
        let switches = [("--may-flush", self.may_flush), ("--bitwise", self.bitwise)].into_iter();
        bounds.chain(scale).chain(switches.filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()))
    }
}

impl DiffArgs {
    pub fn execute(self) -> Exit {
        let Self { want, got, noise, filters, dtypes, ignored, bounds, tolerances, reports } = self;
        let (tolerance, label) = (bounds.tolerance(), reports.label.clone());
        let plan =
            Diff { want, got, noise, tolerance, tolerances, dtypes, filters, ignored, label };
        with_reports("diff", &reports, |terminal| engine::diff(&plan, terminal))
    }
}

/// The keys of a `--tolerance`, which are the flags without their dashes.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct ToleranceKeys {
    #[command(flatten)]
    flags: ToleranceFlags,
}

fn named_tolerance(text: &str) -> Result<NamedTolerance, String> {
    const FORM: &str = "it takes a pattern, a colon, and `bitwise` or some of ulp=N, scale=S, \
                        atol=X, rtol=X and may_flush, with commas between";
    let (pattern, keys) = text.rsplit_once(':').filter(|(_, keys)| !keys.is_empty()).ok_or(FORM)?;
    let flags = keys.split(',').map(|key| format!("--{}", key.trim().replace('_', "-")));
    let keys = ToleranceKeys::try_parse_from(flags).map_err(|error| {
        std::error::Error::source(&error).map_or(FORM.to_owned(), ToString::to_string)
    })?;
    NamedTolerance::new(pattern, keys.flags.tolerance())
}

fn bound(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("a bound is a finite number, 0 or more")
}

fn scale(text: &str) -> Result<Scale, &'static str> {
    match (text, bound(text)) {
        ("row", _) => Ok(Scale::Row),
        ("buffer", _) => Ok(Scale::Buffer),
        (_, Ok(magnitude)) if magnitude > 0.0 => Ok(Scale::Value(magnitude)),
        _ => Err("a scale is `row`, `buffer` or a positive number"),
    }
}

fn dtype(text: &str) -> Result<Dtype, &'static str> {
    Dtype::from_name(text).filter(|dtype| dtype.is_float()).ok_or(engine::NAMED_DTYPES)
}
