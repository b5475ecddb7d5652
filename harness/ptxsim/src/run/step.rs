//! Running one warp until it needs something from outside itself.

use super::meet::Split;
use super::paths::{Path, Paths, State};
use super::trace;
use crate::decode::Special;
use crate::link::Program;
use crate::op::{Action, Flow, Op, Outputs};
use crate::registers::{ALL, Aligned, lanes_of};
use crate::state::{Block, Stop, Use, Warp};
use multiversion::multiversion;
use warpdiff_hal::Kind;

/// Rounds of loops after which a warp lets the others run, whatever it does.
const TURN: u32 = 1 << 14;

/// Rounds of loops that poll, after which lanes rest even though what they see changes.
const POLLS: u32 = 256;

/// A warp, and where in the program its lanes are.
pub struct Runner<'a> {
    pub program: &'a Program,
    pub warp: Warp,
    pub paths: Paths,
    pub split: Option<Split>,
    /// [`Warp::polled`] at the end of the last round that polled.
    last_polled: Option<u64>,
    polls: u32,
    rounds: u32,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program, warp: Warp) -> Self {
        Self {
            program,
            warp,
            paths: Paths::default(),
            split: None,
            last_polled: None,
            polls: 0,
            rounds: 0,
        }
    }

    /// Puts the live lanes at the kernel's start.
    pub fn restart(&mut self) {
        self.paths.clear();
        self.paths.add(self.program.kernel.entry, self.warp.live, State::Ready);
        (self.split, self.last_polled, self.polls) = (None, None, 0);
    }

    /// Runs until no lane is ready, or the warp's turn is over.
    pub fn take_turn(&mut self, block: &mut Block) -> Result<(), Stop> {
        self.rounds = 0;
        while self.rounds < TURN {
            self.warp.has_rejoined |= std::mem::take(&mut self.paths.have_joined);
            match self.paths.next() {
                Some(path) => follow(self, block, path)?,
                // Lanes that have ended since no longer hold up a meeting.
                None if self.release_meetings(block)? => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Runs an op that does not decide where lanes go.
    #[inline(always)]
    pub fn execute(
        &mut self,
        block: &mut Block,
        op: &Op,
        outputs: &mut Outputs,
        mask: u32,
    ) -> Result<(), Stop> {
        if block.common.recorder.is_none() {
            return run(&mut self.warp, block, op, outputs, mask);
        }
        trace::execute((op, mask), &mut self.warp, block, &mut |warp, block| {
            run(warp, block, op, outputs, mask)
        })
    }

    /// Sends the lanes of `mask` on from the op `at`. Gives their next op if they all go on at once.
    fn steer(
        &mut self,
        block: &mut Block,
        flow: &Flow,
        at: u32,
        mask: u32,
    ) -> Result<Option<u32>, Stop> {
        match flow {
            &Flow::Branch(target) => return Ok(Some(target)),
            &Flow::Repeat(target) => return Ok(self.repeat(target, mask)),
            Flow::Table(index, targets) => {
                for lane in lanes_of(mask) {
                    let Some(&target) = targets.get(self.warp.registers[*index][lane] as usize)
                    else {
                        let what = "branches through a table, with an index beyond its end";
                        return Err(block.fail(
                            &self.warp,
                            1 << lane,
                            Kind::UndefinedBehavior,
                            what,
                        ));
                    };
                    self.paths.add(target, 1 << lane, State::Ready);
                }
            }
            Flow::Call(call) => self.call(block, call, at, mask)?,
            &Flow::Return(callee) => self.return_from(callee, mask),
            Flow::Exit => self.warp.live &= !mask,
            Flow::Meet(meeting) => return self.meet(block, meeting, at, mask),
            Flow::Barrier(_) => self.paths.add(at, mask, State::AtBarrier),
        }
        Ok(None)
    }

    fn repeat(&mut self, target: u32, mask: u32) -> Option<u32> {
        self.rounds += 1;
        if let Some(&clock) = self.program.specials.get(&Special::Clock) {
            let ticks = self.warp.registers[clock][0].wrapping_add(1);
            *self.warp.registers.row_mut(clock) = [ticks; 32];
        }
        let mut state = State::Ready;
        if let polled @ Some(_) = self.warp.polled.take() {
            self.polls += 1;
            if std::mem::replace(&mut self.last_polled, polled) == polled || self.polls == POLLS {
                (state, self.polls) = (State::Resting, 0);
            }
        }
        if state == State::Ready && self.rounds < TURN {
            return Some(target);
        }
        self.paths.add(target, mask, state);
        None
    }
}

#[inline(always)]
fn run(
    warp: &mut Warp,
    block: &mut Block,
    op: &Op,
    outputs: &mut Outputs,
    mask: u32,
) -> Result<(), Stop> {
    match &op.action {
        Action::Effect(effect) => {
            warp.site = op.site;
            return effect(warp, block, mask);
        }
        _ if warp.undefined.is_tracking() => compute_with_undefined(warp, op, mask),
        Action::Lanewise(lanewise) => lanewise.run(&mut warp.registers, outputs, mask),
        Action::Compute(compute) => compute(&mut warp.registers, mask),
        Action::Flow(_) => {}
    }
    Ok(())
}

/// Runs a path until it stops, or is no longer the one that is furthest behind.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt"))]
fn follow(runner: &mut Runner, block: &mut Block, path: Path) -> Result<(), Stop> {
    let (ops, mut outputs) = (&runner.program.ops[..], Aligned([[0; 32]; 3]));
    let (Path { mut at, lanes, .. }, others) = (path, runner.paths.first_ready());
    while at < others {
        let (op, mut mask) = (&ops[at as usize], lanes);
        if let Some((predicate, negated)) = op.guard {
            runner.warp.site = op.site;
            block.require_defined(&runner.warp, &[predicate], lanes, Use::Branch);
            mask &= runner.warp.registers.ballot(predicate) ^ if negated { ALL } else { 0 };
            if mask == 0 {
                at += 1;
                continue;
            }
        }
        let counted = u64::from(op.counts) * u64::from(mask.count_ones());
        let Action::Flow(flow) = &op.action else {
            if let Err(stop) = runner.execute(block, op, &mut outputs.0, mask) {
                runner.paths.add(at, lanes, State::Ready);
                return Err(stop);
            }
            block.common.lane_instructions += counted;
            at += 1;
            continue;
        };
        block.common.lane_instructions += counted;
        runner.warp.site = op.site;
        block.require_defined(&runner.warp, &op.reads, mask, Use::Branch);
        match runner.steer(block, flow, at, mask)? {
            Some(next) if mask == lanes => at = next,
            next => {
                runner.paths.add(at + 1, lanes & !mask, State::Ready);
                next.inspect(|&next| runner.paths.add(next, mask, State::Ready));
                return Ok(());
            }
        }
    }
    runner.paths.add(at, lanes, State::Ready);
    Ok(())
}

/// Runs an op that only sets registers, in a warp that has had undefined bits.
#[inline(never)]
fn compute_with_undefined(warp: &mut Warp, op: &Op, mask: u32) {
    let (Warp { registers, undefined, .. }, mut outputs) = (warp, [[0; 32]; 3]);
    let read_lanes = if matches!(op.action, Action::Lanewise(_)) { mask } else { ALL };
    let mut taints = Vec::new();
    if op.reads.iter().any(|&row| undefined.lanes(row) & read_lanes != 0) && !op.writes.is_empty() {
        taints =
            undefined.affected(registers, [&op.reads, &op.writes], mask, |registers| {
                match &op.action {
                    Action::Lanewise(lanewise) => {
                        lanewise.evaluate(registers, &mut outputs);
                        lanewise.commit(registers, &outputs, mask);
                    }
                    Action::Compute(compute) => compute(registers, mask),
                    _ => {}
                }
            });
    }
    match &op.action {
        Action::Lanewise(lanewise) => lanewise.run(registers, &mut outputs, mask),
        Action::Compute(compute) => compute(registers, mask),
        _ => {}
    }
    for (index, &row) in op.writes.iter().enumerate() {
        undefined.set(row, taints.get(index), mask);
    }
}
