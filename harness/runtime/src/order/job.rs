//! What a task does.

use crate::Caller;
use crate::api::Work;
use std::ops::Range;

pub(super) enum Job {
    /// See [`Actor::looks_done`](super::ledger::Actor::looks_done).
    Work { work: Work, looks_done: bool },
    /// A function of the host's.
    Callback { function: u64, args: Vec<u64>, caller: Caller },
    /// What the caller of a tested function could do with its buffers.
    Outside { title: &'static str, buffers: Vec<Range<u64>> },
}

impl Job {
    /// The bytes that it will use, and whether it writes them. `None` for a launch, which can reach any.
    pub fn claims(&self) -> Option<Vec<(Range<u64>, bool)>> {
        match self {
            Self::Work { work, .. } => work.touches(),
            Self::Callback { .. } => Some(Vec::new()),
            Self::Outside { buffers, .. } => {
                Some(buffers.iter().map(|buffer| (buffer.clone(), true)).collect())
            }
        }
    }

    /// The bytes of pageable memory that it holds a copy of.
    pub fn staged(&self) -> usize {
        match self {
            Self::Work { work, .. } => work.staged().len(),
            _ => 0,
        }
    }
}
