//! The figures by which a tensor is held to the noise. Each shows a kind of fault.

use warpdiff_numerics::coordinates;
use warpdiff_numerics::statistics::{Deviation, Extreme, Lines};

/// What part of a tensor a figure is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Row,
    Column,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// The size of the errors.
    Spread(Part),
    /// A factor. Noise averages out of it, so it shows a fault far smaller than any one error.
    Gain(Part),
    /// An offset, which noise also averages out of.
    Shift(Part),
    /// The worst element.
    Peak,
}

use Figure::{Gain, Peak, Shift, Spread};
use Part::{Column, Row, Whole};

impl Part {
    pub fn of(self, deviation: &Deviation) -> &Lines {
        match self {
            Whole => &deviation.whole,
            Row => &deviation.rows,
            Column => &deviation.columns,
        }
    }
}

impl Figure {
    pub const ALL: [Self; 10] = [
        Spread(Whole),
        Gain(Whole),
        Shift(Whole),
        Spread(Row),
        Gain(Row),
        Shift(Row),
        Spread(Column),
        Gain(Column),
        Shift(Column),
        Peak,
    ];

    pub fn of(self, deviation: &Deviation) -> Extreme {
        match self {
            Spread(part) => part.of(deviation).spread,
            Gain(part) => part.of(deviation).gain,
            Shift(part) => part.of(deviation).shift,
            Peak => deviation.peak,
        }
    }

    /// The score that a noise run shows for it. One step gives just one draw of the whole tensor's
    /// gain or shift, so each row and column counts as another. Many steps give enough of the gain.
    pub fn in_noise(self, noise: &Deviation, has_many_steps: bool) -> f64 {
        let of_any_part = |figure: fn(Part) -> Self| {
            [Whole, Row, Column]
                .map(|part| figure(part).of(noise).score)
                .into_iter()
                .fold(0.0, f64::max)
        };
        match self {
            Gain(Whole) if !has_many_steps => of_any_part(Gain),
            Shift(Whole) => of_any_part(Shift),
            _ => self.of(noise).score,
        }
    }

    /// Its score for independent errors of size 1, and how many times the noise's score fails.
    pub fn usual_and_factor(self) -> (f64, f64) {
        match self {
            Spread(Whole) => (1.0, 2.0),
            Gain(Whole) | Shift(Whole) => (3.0, 3.0),
            Spread(_) => (1.5, 3.0),
            Gain(_) | Shift(_) => (3.0, 4.0),
            Peak => (4.0, 3.0),
        }
    }

    /// The score that rounding may give with no noise, in roundings. A row or a column may share
    /// one rounded factor, such as a norm. A whole tensor gets under half of what truncation gives.
    pub fn systematic(self, deviation: &Deviation) -> f64 {
        match self {
            Gain(Whole) => deviation.whole.gain_weight() / 4.0,
            Shift(Whole) => deviation.whole.shift_weight() / 8.0,
            Gain(part) => part.of(deviation).gain_weight() * 2.0,
            Shift(part) => part.of(deviation).shift_weight(),
            Spread(_) | Peak => 0.0,
        }
    }

    /// Its name in a report.
    pub fn name(self) -> String {
        let (part, what) = match self {
            Spread(part) => (part, "spread"),
            Gain(part) => (part, "gain"),
            Shift(part) => (part, "shift"),
            Peak => return "element".into(),
        };
        format!("{}{what}", ["", "row-", "column-"][part as usize])
    }

    /// What it found in a tensor of this shape: `row 7 is 2.0% too large`.
    pub fn describe(self, deviation: &Deviation, shape: &[usize]) -> String {
        let Extreme { value, at, .. } = self.of(deviation);
        let size = match 100.0 * value.abs() {
            percent @ 0.1..1e4 => format!("{percent:.2}%"),
            percent => format!("{percent:.1e}%"),
        };
        let subject = |part| match part {
            Whole => "it".to_owned(),
            Row => {
                let last = shape.iter().rposition(|&axis| axis > 1).unwrap_or_default();
                match &coordinates(&shape[..last], at)[..] {
                    [row] => format!("row {row}"),
                    row => format!("row {row:?}"),
                }
            }
            Column => format!("column {at}"),
        };
        let way = |more, less| if value > 0.0 { more } else { less };
        match self {
            Spread(part) => format!("{} has errors of {size}", subject(part)),
            Gain(part) => format!("{} is {size} too {}", subject(part), way("large", "small")),
            Shift(part) => format!("{} is shifted {} by {size}", subject(part), way("up", "down")),
            Peak => format!("element {:?} is out by {size}", coordinates(shape, at)),
        }
    }
}
