//! A tolerance as the specs that warpdiff writes have it.

use toml::{Table, Value, toml};
use warpdiff_numerics::{Outliers, Scale, Tolerance};

/// A buffer's `tolerance`, which is empty for the default. A spec can't ask for the same bits, and
/// 0 ULP is the nearest.
pub(crate) fn tolerance_table(tolerance: &Tolerance) -> Table {
    let Tolerance { ulp, scale, outliers, atol, rtol, may_flush, bitwise } = *tolerance;
    let scale = scale.map(|scale| match scale {
        Scale::Row => Value::from("row"),
        Scale::Buffer => "buffer".into(),
        Scale::Value(magnitude) => magnitude.into(),
    });
    let outliers = outliers.map(|Outliers { fraction, ulp }| {
        Value::from(toml! {
            fraction = fraction
            ulp = ulp
        })
    });
    let keys = [
        ("ulp", if bitwise { Some(0.0) } else { ulp }.map(Value::from)),
        ("scale", scale),
        ("outliers", outliers),
        ("atol", atol.map(Value::from)),
        ("rtol", rtol.map(Value::from)),
        ("subnormals", may_flush.then(|| "may-flush".into())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_is_written_as_a_spec_spells_it() {
        let tolerance = Tolerance {
            ulp: Some(8.0),
            scale: Some(Scale::Row),
            outliers: Some(Outliers { fraction: 0.25, ulp: 64.0 }),
            atol: Some(0.5),
            may_flush: true,
            ..Tolerance::default()
        };
        assert_eq!(
            Value::from(tolerance_table(&tolerance)).to_string(),
            "{ ulp = 8.0, scale = \"row\", outliers = { fraction = 0.25, ulp = 64.0 }, atol = 0.5, \
             subnormals = \"may-flush\" }"
        );
        assert!(tolerance_table(&Tolerance::default()).is_empty());
    }
}
