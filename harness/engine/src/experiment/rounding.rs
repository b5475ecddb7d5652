//! Telling a result that is rounded another way from a wrong one, without the spec's tolerance.

use super::{CaseOutputs, Experiments, Gap, Margin, Outputs, RunConfig};
use warpdiff_hal::{Fault, Rounding};

impl Experiments<'_> {
    /// How far a `cpu` backend's outputs move when every operation rounds down, or up. No order
    /// of rounding to nearest is as bad. It is empty where the arithmetic is exact.
    pub fn rounding_bracket(&self, cpu: &RunConfig) -> Result<Margin, Fault> {
        let nearest = self.run(cpu)?;
        let mut margin = Margin::default();
        for rounding in [Rounding::Down, Rounding::Up] {
            let directed = self.run(&cpu.with_trial(|trial| trial.rounding = rounding))?;
            margin = margin.or(&Margin::between(&nearest, &directed).finite());
        }
        Ok(margin)
    }

    /// How far the outputs move when the library's functions are off by `ulp` either way.
    pub fn library_margin(&self, config: &RunConfig, ulp: i8) -> Result<Margin, Fault> {
        let (shared, mut margin) = (self.shared_library(config), Margin::default());
        for nudge in [ulp, -ulp] {
            let nudged = self.run(&shared.overriding(|floats| floats.nudge = nudge))?;
            margin = margin.or(&Margin::between(&self.run(&shared)?, &nudged).finite());
        }
        Ok(margin)
    }

    /// With every library function that the source names taken from the shared library.
    pub fn shared_library<'b>(&self, config: &RunConfig<'b>) -> RunConfig<'b> {
        config.overriding(|floats| floats.math = self.functions(config))
    }

    /// Whether two `cpu` backends differ by no more than rounding: on the cases' own inputs, and
    /// on exactly summable ones, where a sum leaves no room for any difference.
    pub fn only_rounding(&self, a: &RunConfig, b: &RunConfig) -> Result<bool, Fault> {
        let (left, right) = (self.run(a)?, self.run(b)?);
        let differing = Margin::between(&left, &right);
        let [exact_a, exact_b] = [a, b].map(RunConfig::summable);
        let exact = self.gap(&exact_a, &exact_b);
        // A kernel may refuse inputs outside its domain, and then the cases' own must decide.
        let exact = self.note("the same, on exactly summable inputs", exact);
        let mut margin = self.rounding_margin(a, b)?;
        if exact.is_some_and(|gap| gap.is_none_in_value()) {
            margin = margin.or(&Margin::last_digits(&left));
        } else if exact.is_some() {
            // Coarse inputs have ties, which may move an index that the cases' own leave alone.
            let only = |config| self.run(config).map(|outputs| select(&outputs, &differing));
            let margin = self.rounding_margin(&exact_a, &exact_b)?;
            let beyond = Gap::between(&only(&exact_a)?, &only(&exact_b)?, &margin);
            self.note("the same, beyond what rounding can do", Ok(beyond));
            if !beyond.is_none() {
                return Ok(false);
            }
        }
        let beyond = Gap::between(&left, &right, &margin);
        self.note("on the cases' inputs, beyond what rounding can do", Ok(beyond));
        Ok(beyond.is_none())
    }

    /// How far rounding alone could move the outputs: judged by rounding every operation down and
    /// then up, and by how far the more accurate of the two is from the oracle.
    fn rounding_margin(&self, a: &RunConfig, b: &RunConfig) -> Result<Margin, Fault> {
        let bracket = self.rounding_bracket(a)?.or(&self.rounding_bracket(b)?).times(2.0);
        let mut margin = bracket.or(&self.noise);
        if let Some(Ok(truth)) = self.truth(a) {
            let error = |config| self.run(config).map(|got| self.error(&truth, &got));
            // Capped at the last digits, or two results that are both wrong would excuse each
            // other.
            let near = error(a)?.and(&error(b)?).times(8.0);
            margin = margin.or(&near.and(&Margin::last_digits(&self.run(a)?)));
        }
        Ok(margin)
    }

    /// How far outputs are from the truth, once that is rounded.
    pub fn error(&self, truth: &[CaseOutputs], got: &[CaseOutputs]) -> Margin {
        Margin::between(&rounded(truth, got), got).finite()
    }
}

/// The truth in the dtypes of `like`.
pub fn rounded(truth: &[CaseOutputs], like: &[CaseOutputs]) -> Outputs {
    let cases = truth.iter().zip(like).map(|(truth, like)| {
        let typed =
            truth.iter().filter_map(|(name, tensor)| Some((name, tensor, like.get(name)?.dtype)));
        typed.map(|(name, tensor, dtype)| (name.clone(), tensor.view().convert(dtype))).collect()
    });
    cases.collect()
}

fn select(outputs: &[CaseOutputs], buffers: &Margin) -> Outputs {
    let mut outputs = outputs.to_vec();
    for case in &mut outputs {
        case.retain(|name, _| buffers.buffers().any(|buffer| buffer == name));
    }
    outputs
}
