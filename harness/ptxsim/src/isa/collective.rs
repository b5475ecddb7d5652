//! What the lanes of a warp do together: shuffles, votes, matches and reductions.

use crate::decode::{Decoded, Decoder, Unsupported};
use crate::meaning::Meaning;
use crate::op::{Flow, Meeting};
use crate::registers::{Lanes, Row, Slot, ballot, each_lane, lanes_of};
use crate::state::undefined::{Cause, Origin, Taint};
use crate::state::{Use, Warp};
use warpdiff_image::ptx::{Operand, Type};

const MET: [Slot; 2] = [Row::OFFERED, Slot { low: Row::MEMBERS, high: Row::ZERO }];

pub fn decode(d: &mut Decoder) -> Decoded {
    if d.opcode() == "activemask" {
        d.require("b32")?;
        let [result] = d.exactly()?;
        let result = d.destination(result)?;
        let doubt = d.approximation("activemask after a branch");
        d.effect(move |warp, _, mask| {
            // After a `break` or a `return` in a branch, a GPU may join lanes later than it could.
            if warp.has_rejoined {
                doubt.mark();
            }
            warp.set_row(result.low, &[mask; 32], None, mask);
            Ok(())
        });
        return Ok(());
    }
    d.require("sync")?;
    match d.opcode() {
        "bar" if d.take("warp") => meet(d, &d.exactly::<1>()?[0], None),
        "shfl" => shuffle(d),
        "vote" => vote(d),
        "match" => matches(d),
        "redux" => reduce(d),
        "elect" => elect(d),
        _ => Err(Unsupported),
    }
}

fn meet(d: &mut Decoder, members: &Operand, offer: Option<Slot>) -> Decoded {
    let members = d.source(members, 32)?.low;
    // `vote.ballot.sync` is `vote.sync.ballot`.
    let mut modifiers = d.instruction.modifiers.clone();
    modifiers.sort();
    let kind = Some(modifiers.join(".") + d.opcode());
    d.flow(Flow::Meet(Meeting { members, offer, kind }), &[members]);
    Ok(())
}

/// The rows of `d|p`, or of `d` alone.
fn results(d: &mut Decoder, operand: &Operand) -> Result<[Slot; 2], Unsupported> {
    match operand {
        Operand::Pair(value, flag) => Ok([d.destination(value)?, d.destination(flag)?]),
        _ => Ok([d.destination(operand)?, Slot::SINK]),
    }
}

/// Adds the op that gives each lane a value and a flag, from the lanes that it met and their offers.
fn finish(
    d: &mut Decoder,
    result: &Operand,
    outcome: impl Fn(usize, u32, &[u64; 32]) -> (u32, bool) + Send + Sync + 'static,
) -> Decoded {
    let [value, flag] = results(d, result)?;
    d.compute(&MET, &[value, flag], move |registers, mask| {
        let (offered, mut values, mut flags) =
            (registers.read_wide(Row::OFFERED), [0; 32], [0; 32]);
        for lane in lanes_of(mask) {
            let (value, flag) = outcome(lane, registers[Row::MEMBERS][lane], &offered);
            (values[lane], flags[lane]) = (value, flag.into());
        }
        registers.write(value.low, &values, mask);
        registers.write(flag.low, &flags, mask);
    });
    Ok(())
}

fn vote(d: &mut Decoder) -> Decoded {
    let outcome: fn(u32, u32) -> u32 =
        match (d.take_any(&["all", "any", "uni", "ballot"]), d.take_type()?) {
            (Some("all"), Type::Pred) => |ayes, members| (ayes == members).into(),
            (Some("any"), Type::Pred) => |ayes, _| (ayes != 0).into(),
            (Some("uni"), Type::Pred) => |ayes, members| (ayes == 0 || ayes == members).into(),
            (Some("ballot"), Type::B32) => |ayes, _| ayes,
            _ => return Err(Unsupported),
        };
    let [result, predicate, members] = d.exactly()?;
    let (result, predicate) = (d.destination(result)?, d.source(predicate, 1)?);
    meet(d, members, Some(predicate))?;
    d.compute(&MET, &[result], move |registers, mask| {
        let (ayes, members) = (registers.ballot(Row::OFFERED.low), registers[Row::MEMBERS]);
        registers.write(result.low, &members.map(|members| outcome(ayes & members, members)), mask);
    });
    Ok(())
}

fn matches(d: &mut Decoder) -> Decoded {
    let all = d.take_any(&["any", "all"]).ok_or(Unsupported)? == "all";
    let ([result, value, members], bits) = (d.exactly()?, d.take_type()?.bits());
    let value = d.source(value, bits)?;
    meet(d, members, Some(value))?;
    finish(d, result, move |lane, members, offered| {
        let same = members & ballot(&each_lane(|other| (offered[other] == offered[lane]).into()));
        (if all && same != members { 0 } else { same }, same == members)
    })
}

fn reduce(d: &mut Decoder) -> Decoded {
    let operation = d.take_any(&["add", "min", "max", "and", "or", "xor"]);
    let combine: fn(u32, u32) -> u32 = match (operation.ok_or(Unsupported)?, d.take_type()?) {
        ("add", Type::U32 | Type::S32) => u32::wrapping_add,
        ("min", Type::U32) => u32::min,
        ("max", Type::U32) => u32::max,
        ("min", Type::S32) => |a, b| (a as i32).min(b as i32) as u32,
        ("max", Type::S32) => |a, b| (a as i32).max(b as i32) as u32,
        ("and", Type::B32) => |a, b| a & b,
        ("or", Type::B32) => |a, b| a | b,
        ("xor", Type::B32) => |a, b| a ^ b,
        _ => return Err(Unsupported),
    };
    let [result, value, members] = d.exactly()?;
    let value = d.source(value, 32)?;
    meet(d, members, Some(value))?;
    finish(d, result, move |_, members, offered| {
        (lanes_of(members).map(|lane| offered[lane] as u32).reduce(combine).unwrap_or(0), false)
    })
}

/// The manual only promises the same lane each time. The GPU takes the lowest.
fn elect(d: &mut Decoder) -> Decoded {
    let [result, members] = d.exactly()?;
    meet(d, members, Some(Slot::ZERO))?;
    finish(d, result, |lane, members, _| {
        (members.trailing_zeros(), members.trailing_zeros() as usize == lane)
    })
}

#[derive(Clone, Copy)]
enum Route {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Route {
    /// The lane that a lane reads, if that is within its segment.
    fn source(self, lane: u32, b: u32, c: u32) -> Option<u32> {
        let (b, clamp, segment) = (b & 31, c & 31, c >> 8 & 31);
        let bound = lane & segment | clamp & !segment;
        let source = match self {
            Self::Up => return lane.checked_sub(b).filter(|&source| source >= bound),
            Self::Down => lane + b,
            Self::Butterfly => lane ^ b,
            Self::Index => lane & segment | b & !segment,
        };
        (source <= bound).then_some(source)
    }
}

fn shuffle(d: &mut Decoder) -> Decoded {
    let route = d.take_with(|mode| match mode {
        "up" => Some(Route::Up),
        "down" => Some(Route::Down),
        "bfly" => Some(Route::Butterfly),
        "idx" => Some(Route::Index),
        _ => None,
    });
    let (route, [result, a, b, c, members]) = (route.ok_or(Unsupported)?, d.exactly()?);
    d.require("b32")?;
    let [value, flag] = results(d, result)?;
    let (a, b, c) = (d.source(a, 32)?, d.source(b, 32)?.low, d.source(c, 32)?.low);
    meet(d, members, Some(a))?;
    d.effect_on([&[Row::OFFERED.low], &[value.low, flag.low]], move |warp, block, mask| {
        block.require_defined(warp, &[b, c], mask, Use::Address);
        let (b, c) = (&warp.registers[b], &warp.registers[c]);
        let sources = each_lane(|lane| route.source(lane as u32, b[lane], c[lane]));
        let routes = each_lane(|lane| sources[lane].unwrap_or(lane as u32));
        exchange(warp, value.low, &routes, mask, block.poison(), block.sanitizes());
        warp.set_row(flag.low, &sources.map(|source| source.is_some().into()), None, mask);
        Ok(())
    });
    d.mean(Meaning::Shuffle);
    Ok(())
}

/// Gives each lane the offer of the lane that it names. One that it did not meet gives poison.
fn exchange(warp: &mut Warp, to: Row, routes: &Lanes, mask: u32, poison: u32, sanitizes: bool) {
    let (offered, members) = (&warp.registers[Row::OFFERED.low], &warp.registers[Row::MEMBERS]);
    let met = |lane: usize| members[lane] >> (routes[lane] % 32) & 1 == 1;
    let source = |lane: usize| routes[lane] as usize % 32;
    let values = each_lane(|lane| if met(lane) { offered[source(lane)] } else { poison });
    let absent = mask & ballot(&each_lane(|lane| (sanitizes && !met(lane)).into()));
    let known = warp.undefined.get(Row::OFFERED.low, u32::MAX);
    let taint = (absent != 0 || known.is_some()).then(|| {
        let mut taint = Taint::default();
        for lane in lanes_of(mask) {
            (taint.bits[lane], taint.origins[lane]) = match known {
                _ if !met(lane) => (u32::MAX, Origin { site: warp.site, cause: Cause::AbsentLane }),
                Some(known) => (known.bits[source(lane)], known.origins[source(lane)]),
                None => continue,
            };
        }
        taint
    });
    warp.set_row(to, &values, taint.as_ref(), mask);
}
