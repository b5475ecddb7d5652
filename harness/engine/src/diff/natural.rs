//! The order in which people count names: `layer2` before `layer10`.

/// Sorts as its name does in natural order. Two names never have one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Natural {
    parts: Vec<Part>,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// Before all else, so that a folder's tensors stay together.
    Slash,
    /// How many digits it has past its leading zeros, and those. It may be any length.
    Number(usize, Vec<u8>),
    Byte(u8),
}

impl Natural {
    pub fn new(name: String) -> Self {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let parts = runs.map(|run| match run[0] {
            b'/' => Part::Slash,
            b'0'..=b'9' => {
                let digits: Vec<_> = run.iter().copied().skip_while(|&d| d == b'0').collect();
                Part::Number(digits.len(), digits)
            }
            byte => Part::Byte(byte),
        });
        Self { parts: parts.collect(), name }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_length_sort_by_value() {
        let names = ["l/z", "l02", "l2", "l2/w", "l2.b", "l10", "l100000000000000000000000", "lm"];
        assert!(names.map(|name| Natural::new(name.into())).is_sorted_by(|a, b| a < b));
    }
}
