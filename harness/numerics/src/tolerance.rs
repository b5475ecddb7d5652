//! How far apart two results may be.

use crate::Dtype;
use serde::{Deserialize, Serialize};

/// How far apart two results may be. The default is the dtype's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    /// Representable values apart, if stated.
    pub ulp: Option<f64>,
    /// One ULP is at least the ULP of this magnitude.
    pub scale: Option<Scale>,
    /// A share of the elements that may be further out.
    pub outliers: Option<Outliers>,
    /// NumPy's absolute bound.
    pub atol: Option<f64>,
    /// NumPy's relative bound.
    pub rtol: Option<f64>,
    /// Whether a zero matches a subnormal.
    pub may_flush: bool,
    /// Compare bits, and ignore everything above.
    pub bitwise: bool,
}

/// The magnitude whose ULP is the least unit of error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// The largest expected magnitude in the last axis.
    Row,
    /// The largest expected magnitude in the buffer.
    Buffer,
    /// This magnitude.
    Value(f64),
}

/// A share of the elements that may be further out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Outliers {
    pub fraction: f64,
    pub ulp: f64,
}

impl Tolerance {
    /// The bound in ULP: the stated one, else the dtype's default. `None` where `atol` or `rtol`
    /// replaces the default.
    pub fn ulp_bound(&self, dtype: Dtype) -> Option<f64> {
        let default = match dtype {
            Dtype::F64 | Dtype::F32 => 4.0,
            Dtype::F16 | Dtype::Bf16 => 1.0,
            _ => 0.0,
        };
        self.ulp.or((self.atol.is_none() && self.rtol.is_none()).then_some(default))
    }

    /// The bound in words, to follow "over": `16 ULP of the row's largest`.
    pub fn describe(&self, dtype: Dtype) -> String {
        if self.bitwise {
            return "a bitwise match".to_owned();
        }
        let unit = match self.scale.filter(|_| dtype.is_float()) {
            None => "ULP".to_owned(),
            Some(Scale::Row) => "ULP of the row's largest".to_owned(),
            Some(Scale::Buffer) => "ULP of the buffer's largest".to_owned(),
            Some(Scale::Value(magnitude)) => format!("ULP of {}", number(magnitude)),
        };
        let ulp = self.ulp_bound(dtype).map(|ulp| format!("{} {unit}", number(ulp)));
        let atol = self.atol.map(|atol| format!("atol {}", number(atol)));
        let rtol = self.rtol.map(|rtol| format!("rtol {}", number(rtol)));
        let bounds = joined([ulp, joined([atol, rtol], " + ")], " and ").unwrap_or_default();

        let outliers = self.outliers.map(|Outliers { fraction, ulp }| {
            // Through f32, so that 0.07 is 7% and not 7.000000000000001%.
            format!("{}% may reach {} ULP", (fraction * 100.0) as f32, number(ulp))
        });
        let flush = (self.may_flush && dtype.is_float()).then(|| "subnormals may flush".to_owned());
        match joined([outliers, flush], "; ") {
            Some(exceptions) => format!("{bounds} ({exceptions})"),
            None => bounds,
        }
    }
}

fn joined(parts: [Option<String>; 2], separator: &str) -> Option<String> {
    parts.into_iter().flatten().reduce(|first, second| first + separator + &second)
}

/// `16`, `0.5` or `1e-5`.
fn number(value: f64) -> String {
    format!("{value:?}").trim_end_matches(".0").to_owned()
}
