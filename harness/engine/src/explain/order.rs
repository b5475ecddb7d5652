//! Whether two builds that are close differ in the order of their additions alone.
//!
//! That they agree on coarse inputs is not enough: so do two builds of which one keeps a value in
//! fewer bits. Order matters only where an addition rounds, only as much as rounding does, and on
//! both sides.

use crate::experiment::{Experiments, Gap, Margin, Outputs, RunConfig, pairs, rounded};
use std::rc::Rc;
use warpdiff_hal::{Fault, Rounding, Side};
use warpdiff_numerics::Dtype;
use warpdiff_worker::{Backend, Platform};

/// Bits in the inputs of further experiments. On some of them f32 is exact, and a narrower type not.
const FINER_BITS: [u8; 4] = [6, 9, 13, 18];
/// Of the elements that differ, this share may round and yet not move.
const BY_CHANCE: f64 = 0.125;
/// So few elements are no evidence, whatever their share.
const FEW: u64 = 4;

/// One side's outputs with every operation rounded down, and then up.
type Bracket = [Rc<Outputs>; 2];

/// Whether experiments show that order is what sets the two apart.
pub fn accounts_for(experiments: &Experiments, sides: &[RunConfig; 2]) -> bool {
    if experiments.gap(&sides[0], &sides[1]).is_ok_and(|gap| gap.is_none()) {
        return true;
    }
    let rounding = by_rounding(experiments, sides).unwrap_or_else(|fault| {
        experiments.note("both on the host, rounding down and then up", Err(fault));
        None
    });
    rounding.unwrap_or_else(|| by_shuffling(experiments, sides).unwrap_or(false))
}

/// Whether the two give the same bits on inputs whose sums are exact.
pub fn agree_on_summable(experiments: &Experiments, [a, b]: &[RunConfig; 2]) -> bool {
    experiments.gap(&a.summable(), &b.summable()).is_ok_and(|gap| gap.is_none_in_value())
}

/// Whether both sides miss the oracle about as often as they differ, so that neither keeps more bits.
pub fn err_alike(experiments: &Experiments, sides: &[RunConfig; 2]) -> bool {
    let Some(Ok(truth)) = experiments.truth(&sides[0]) else { return false };
    let [Ok(a), Ok(b)] = sides.each_ref().map(|side| experiments.run(side)) else { return false };
    let gaps = Gap::by_buffer(&a, &b, &experiments.noise);
    let errors = [&a, &b].map(|got| experiments.error(&truth, got));
    let misses = |got| Gap::by_buffer(&rounded(&truth, got), got, &Margin::default());
    let lesser = errors[0].clone().and(&errors[1]).times(8.0).or(&experiments.noise);
    [&a, &b].into_iter().all(|got| Gap::is_as_wide(&misses(got), &gaps))
        && Gap::between(&a, &b, &lesser).is_none()
}

/// Judges by what the host's rounding mode does to each side. `None` if the sides differ where that
/// does nothing: it does not reach a conversion to 16 bits, so both might be adding in those.
fn by_rounding(experiments: &Experiments, sides: &[RunConfig; 2]) -> Result<Option<bool>, Fault> {
    let hosts = [host(experiments, &sides[0])?, host(experiments, &sides[1])?];
    let hosts = [0, 1].map(|at| RunConfig { backend: &hosts[at], ..sides[at].clone() });
    let bracket = |host: &RunConfig, bits| {
        let run = |rounding| {
            experiments.run(
                &host.with_trial(|trial| (trial.rounding, trial.input_bits) = (rounding, bits)),
            )
        };
        Ok::<Bracket, Fault>([run(Rounding::Down)?, run(Rounding::Up)?])
    };
    // For each buffer: the differences that are where nothing rounds, and their share of all.
    let unrounded_gaps = |bits: Option<u8>| {
        let run =
            |side: &RunConfig| experiments.run(&side.with_trial(|trial| trial.input_bits = bits));
        let (a, b) = (run(&sides[0])?, run(&sides[1])?);
        let brackets = [bracket(&hosts[0], bits)?, bracket(&hosts[1], bits)?];
        let all = Gap::by_buffer(&a, &b, &experiments.noise);
        let [a, b] = [&a, &b].map(|outputs| unrounded(outputs, &brackets));
        let left = Gap::by_buffer(&a, &b, &experiments.noise).into_iter();
        Ok::<_, Fault>(Vec::from_iter(left.map(|(name, gap)| {
            let share = gap.differing as f64 / all[&name].differing.max(1) as f64;
            (name, gap, share)
        })))
    };
    let gaps = unrounded_gaps(None)?;
    let left = gaps.iter().fold(Gap::default(), |sum, &(_, gap, _)| sum.plus(gap));
    experiments.note("where the rounding mode changes nothing", Ok(left));
    if gaps.iter().any(|&(_, _, share)| share > 0.5) {
        return Ok(None);
    }
    let [a, b] = [bracket(&hosts[0], None)?, bracket(&hosts[1], None)?];
    for bits in [None].into_iter().chain(FINER_BITS.map(Some)) {
        // A kernel may refuse the coarser inputs, which then say nothing.
        for (name, gap, share) in unrounded_gaps(bits).unwrap_or_default() {
            let is_telling = gap.differing >= FEW && share > BY_CHANCE;
            if is_telling && is_monotonic(&a, &name) && is_monotonic(&b, &name) {
                if let Some(bits) = bits {
                    experiments.note(format!("the same, on inputs of {bits} bits"), Ok(gap));
                }
                return Ok(Some(false));
            }
        }
    }
    if rounds_once_beside(&a, &b) || rounds_once_beside(&b, &a) {
        return Ok(Some(false));
    }
    let margin =
        experiments.rounding_bracket(&hosts[0])?.or(&experiments.rounding_bracket(&hosts[1])?);
    let (a, b) = (experiments.run(&sides[0])?, experiments.run(&sides[1])?);
    let beyond = Gap::between(&a, &b, &margin.times(2.0).or(&experiments.noise));
    experiments.note("beyond what the rounding mode can do", Ok(beyond));
    Ok(Some(beyond.is_none()))
}

/// The emulator that builds the same branches of the source as `config`, at its width.
fn host(experiments: &Experiments, config: &RunConfig) -> Result<Backend, Fault> {
    let target = config.backend.target();
    let is_narrow = target.side == Side::Hip && target.warp_size == 32;
    let platform = if is_narrow { Platform::NarrowCpu } else { Platform::Cpu(target.side) };
    experiments.open(&platform, target.variant.as_deref())
}

/// The floating-point outputs, with 0 for each element that the rounding mode moves on either side.
fn unrounded(outputs: &Outputs, brackets: &[Bracket; 2]) -> Outputs {
    let mut outputs = outputs.clone();
    for (case, tensors) in outputs.iter_mut().enumerate() {
        tensors.retain(|_, tensor| tensor.dtype.is_float());
        for [down, up] in brackets {
            for (name, down, up) in pairs(&down[case..=case], &up[case..=case]) {
                let Some(tensor) = tensors.get_mut(name) else { continue };
                let ends = down.view().to_f64().into_iter().zip(up.view().to_f64());
                let elements = tensor.bytes.chunks_exact_mut(tensor.dtype.size()).zip(ends);
                elements.filter(|(_, (down, up))| down != up).for_each(|(bytes, _)| bytes.fill(0));
            }
        }
    }
    outputs
}

/// Whether rounding down never gives an output more than rounding up does. Where it can, as after
/// a division by a sum, errors cancel, and whole rows may round and yet not move.
fn is_monotonic([down, up]: &Bracket, name: &str) -> bool {
    pairs(down, up).filter(|pair| pair.0 == name).all(|(_, down, up)| {
        !down.view().to_f64().into_iter().zip(up.view().to_f64()).any(|(down, up)| down > up)
    })
}

/// Whether one side rounds some output just once, as a wider accumulator does, and the other more
/// often. No order of the same additions saves all the roundings but the last.
fn rounds_once_beside(one: &Bracket, other: &Bracket) -> bool {
    let rounded_again = |[down, up]: &Bracket, name: &str| {
        let tensors = pairs(down, up).filter(|pair| pair.0 == name);
        let counts = tensors.map(|(_, down, up)| {
            let (down, up) = (down.view(), up.view());
            let steps = |at| down.dtype.ulp_distance(down.bits(at), up.bits(at));
            (0..down.len()).filter(|&at| steps(at).is_some_and(|steps| steps > 1)).count() as u64
        });
        counts.sum::<u64>()
    };
    // A narrower output hides the roundings before its own.
    let outputs = one[0].first().into_iter().flatten();
    let mut wide = outputs.filter(|(_, tensor)| matches!(tensor.dtype, Dtype::F32 | Dtype::F64));
    wide.any(|(name, _)| rounded_again(one, name) == 0 && rounded_again(other, name) >= 2 * FEW)
}

/// Judges a reduction by giving each side its terms in another order. That must move each about as
/// often and as far as the two differ, though on summable inputs it moves neither.
fn by_shuffling(experiments: &Experiments, sides: &[RunConfig; 2]) -> Result<bool, Fault> {
    let shuffled =
        |side: &RunConfig| experiments.run(&side.with_trial(|trial| trial.shuffled = true));
    let (a, b) = (experiments.run(&sides[0])?, experiments.run(&sides[1])?);
    let gaps = Gap::by_buffer(&a, &b, &experiments.noise);
    for side in sides {
        let exact = experiments.run(&side.summable())?;
        let moved = Gap::by_buffer(&exact, &shuffled(&side.summable())?, &experiments.noise);
        // Inputs that all coarsen to one value would make any kernel look like a reduction.
        let varies = |name: &str| {
            let mut tensors = exact.iter().filter_map(|case| case.get(name).map(|it| it.view()));
            tensors.any(|view| (1..view.len()).any(|at| view.bits(at) != view.bits(0)))
        };
        let is_reduced =
            |name: &String| moved.get(name).is_some_and(Gap::is_none_in_value) && varies(name);
        if !gaps.iter().all(|(name, gap)| gap.is_none() || is_reduced(name)) {
            return Ok(false);
        }
        let (plain, again) = (experiments.run(side)?, shuffled(side)?);
        let what = format!("{} against itself, with each row shuffled", side.name());
        experiments.note(what, Ok(Gap::between(&plain, &again, &Margin::default())));
        let margin = Margin::between(&plain, &again).finite().times(4.0).or(&experiments.noise);
        if !Gap::is_as_wide(&Gap::by_buffer(&plain, &again, &Margin::default()), &gaps)
            || !Gap::between(&a, &b, &margin).is_none()
        {
            return Ok(false);
        }
    }
    Ok(true)
}
