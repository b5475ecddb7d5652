//! A workgroup: its LDS, and the scheduling of its waves between barriers.

use super::hostcall::Mailbox;
use super::races::Races;
use super::report::Log;
use super::wave::{Store, Wave};
use super::{Context, shuffled};
use crate::Fault;
use crate::isa::{Pad, Stop};

/// How often in a turn a workgroup may look at what others write, before it is taken to be waiting.
const POLLS: u32 = 128;

/// How far a workgroup got.
pub(super) enum Progress {
    Ended,
    Waiting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    Ended,
}

/// One workgroup's state. It is used again for the next.
pub(crate) struct Group<'a> {
    pub context: &'a Context<'a>,
    /// Its place in the order in which workgroups start.
    pub rank: u64,
    /// Its place in the grid.
    pub index: [u32; 3],
    pub lds: Store,
    /// `None` where no race is looked for.
    pub races: Option<Races>,
    pub mailbox: Mailbox,
    pub log: Log,
    /// `None` before its first turn.
    polls: Option<u32>,
    /// In the order in which they run.
    waves: Vec<(Wave, State)>,
    current: usize,
}

impl<'a> Group<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let Context { module, dispatch, options, .. } = context;
        let count = dispatch.threads.div_ceil(module.arch.lanes()) as u64;
        let wave = |turn| Wave::new(shuffled(turn, count, options.schedule) as usize, context);
        let races = || Races::new(dispatch.shared, module.code.has_narrow_accesses);
        Self {
            context,
            rank: 0,
            index: [0; 3],
            lds: Store::new(dispatch.shared, options.sanitize),
            // The lanes of a wave run in step, so it takes two waves to race.
            races: (options.sanitize && count > 1).then(races),
            mailbox: Mailbox::default(),
            log: Log::default(),
            polls: None,
            waves: (0..count).map(|turn| (wave(turn), State::Running)).collect(),
            current: 0,
        }
    }

    pub(super) fn start(&mut self, rank: u64, index: [u32; 3]) {
        let poison = self.context.options.poison;
        (self.rank, self.index, self.polls, self.current) = (rank, index, None, 0);
        self.lds.reset(poison);
        self.races.iter_mut().for_each(Races::barrier);
        self.mailbox = Mailbox::default();
        for (wave, state) in &mut self.waves {
            wave.reset(poison);
            self.context.dispatch.start(wave, index);
            *state = State::Running;
        }
    }

    pub(super) fn give_turn(&mut self) {
        self.polls = Some(POLLS);
    }

    /// Comes before an access by which workgroups may communicate. `polls` is whether it reads.
    pub fn take_turn(&mut self, polls: bool) -> Result<(), Stop> {
        match &mut self.polls {
            None => Err(Stop::NeedsTurn),
            Some(0) => Err(Stop::TurnOver),
            Some(left) => {
                *left -= u32::from(polls);
                Ok(())
            }
        }
    }

    /// Runs the waves until all have ended, one has to wait, or the launch is `cancelled`.
    pub(super) fn run(
        &mut self,
        pad: &mut Pad,
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Progress, Box<Fault>> {
        let mut waves = std::mem::take(&mut self.waves);
        let result = loop {
            let mut order = (self.current..waves.len()).chain(0..self.current);
            let Some(next) = order.find(|&at| waves[at].1 == State::Running) else {
                if self.pass_barrier(&mut waves) {
                    continue;
                }
                break Ok(Progress::Ended);
            };
            if cancelled() {
                break Ok(Progress::Ended);
            }
            self.current = (next + 1) % waves.len();
            let (wave, state) = &mut waves[next];
            match self.context.module.code.run(wave, self, pad) {
                Stop::End => *state = State::Ended,
                Stop::Barrier => *state = State::AtBarrier,
                Stop::Yield => {}
                Stop::NeedsTurn => {
                    (wave.next, self.current) = (wave.at, next);
                    break Ok(Progress::Waiting);
                }
                Stop::TurnOver => {
                    wave.next = wave.at;
                    break Ok(Progress::Waiting);
                }
                Stop::Fault(fault) => break Err(fault),
            }
        };
        self.waves = waves;
        result
    }

    /// Releases the waves at a barrier, if there are any. It does not wait for those that have ended.
    fn pass_barrier(&mut self, waves: &mut [(Wave, State)]) -> bool {
        let waiting = waves.iter_mut().filter(|(_, state)| *state == State::AtBarrier);
        let released = waiting.map(|(_, state)| *state = State::Running).count();
        self.races.iter_mut().for_each(Races::barrier);
        self.current = 0;
        released > 0
    }
}
