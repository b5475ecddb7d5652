//! A spec's `tolerance`, as a Python function's keywords.

use serde::Deserialize;
use serde_json::Value;
use warpdiff_numerics::{Outliers, Scale, Tolerance};

/// Deserialises to a tolerance whose figures are checked. A keyword that was not given is null.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Keywords")]
pub struct GivenTolerance(pub Tolerance);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keywords {
    ulp: Option<Value>,
    scale: Option<Value>,
    outliers: Option<Value>,
    atol: Option<Value>,
    rtol: Option<Value>,
    subnormals: Option<Value>,
    bitwise: bool,
}

impl TryFrom<Keywords> for GivenTolerance {
    type Error = String;

    fn try_from(given: Keywords) -> Result<Self, String> {
        let optional = |name, value: Option<Value>| value.map(|it| bound(name, &it)).transpose();
        let tolerance = Tolerance {
            ulp: optional("ulp", given.ulp)?,
            scale: given.scale.as_ref().map(scale).transpose()?,
            outliers: given.outliers.as_ref().map(outliers).transpose()?,
            atol: optional("atol", given.atol)?,
            rtol: optional("rtol", given.rtol)?,
            may_flush: match given.subnormals {
                None => false,
                Some(rule) if rule == "may-flush" => true,
                Some(rule) => return Err(format!("`subnormals` is {rule}, not \"may-flush\"")),
            },
            bitwise: false,
        };
        if given.bitwise && tolerance != Tolerance::default() {
            return Err("`bitwise` takes no other tolerance".into());
        }
        Ok(Self(Tolerance { bitwise: given.bitwise, ..tolerance }))
    }
}

fn bound(name: &str, value: &Value) -> Result<f64, String> {
    let number = value.as_f64().filter(|&number| number >= 0.0);
    number.ok_or_else(|| format!("`{name}` is {value}, and must be a number, 0 or more"))
}

fn scale(value: &Value) -> Result<Scale, String> {
    match (value.as_str(), bound("scale", value)) {
        (Some("row"), _) => Ok(Scale::Row),
        (Some("buffer"), _) => Ok(Scale::Buffer),
        (_, Ok(magnitude)) => Ok(Scale::Value(magnitude)),
        _ => Err(format!("`scale` is {value}, and must be \"row\", \"buffer\" or a magnitude")),
    }
}

fn outliers(value: &Value) -> Result<Outliers, String> {
    let has_both = value.as_object().is_some_and(|keys| keys.len() == 2);
    match (bound("fraction", &value["fraction"]), bound("ulp", &value["ulp"])) {
        (Ok(fraction @ ..=1.0), Ok(ulp)) if has_both => Ok(Outliers { fraction, ulp }),
        _ => Err(format!("`outliers` is {value}, and must have a `fraction` up to 1 and a `ulp`")),
    }
}
