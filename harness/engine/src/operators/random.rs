//! Comparing the outputs of a random operator.

use super::View;
use super::noise::in_pieces;
use super::output::Judged;

/// The fewest random values whose mean and spread say anything.
const FEWEST_DRAWS: usize = 256;
/// How many standard errors apart two distributions' moments may be.
const STANDARD_ERRORS: f64 = 7.0;

/// Compares the means of the values, and of their squared deviations.
pub(super) fn by_distribution(recorded: View, replayed: View) -> Judged {
    let few =
        Judged { uncompared: Some("it is random, and drew too few values"), ..Judged::default() };
    if recorded.len() < FEWEST_DRAWS {
        return few;
    }
    let count = recorded.len() as f64;
    let mean = |tensor: View, of: &(dyn Fn(f64) -> f64 + Sync)| {
        let sums = in_pieces(tensor, |values, _| values.into_iter().map(of).sum::<f64>());
        sums.iter().sum::<f64>() / count
    };
    let centre = mean(recorded, &|x| x);
    for (power, moment) in [(1, "mean"), (2, "variance")] {
        let [there, here] = [recorded, replayed].map(|tensor| {
            let value = mean(tensor, &|x| (x - centre).powi(power));
            (value, mean(tensor, &|x| ((x - centre).powi(power) - value).powi(2)) / count)
        });
        let limit = STANDARD_ERRORS * (there.1 + here.1).sqrt();
        if (here.0 - there.0).abs() > limit || here.0.is_finite() != there.0.is_finite() {
            let [there, here] = [there.0, here.0].map(|x| if power == 1 { x + centre } else { x });
            return Judged::wrong(format!("the {moment} was {there:.4e}, and here is {here:.4e}"));
        }
    }
    let why = "it is random, so only the mean and variance of its draws were compared";
    Judged { warning: Some(why.into()), ratio: Some(1.0), ..Judged::default() }
}
