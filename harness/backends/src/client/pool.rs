//! Workers that threads take turns with.

use super::process::{Lost, Worker};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A worker, and the job that it has loaded.
pub(super) struct Seat {
    pub worker: Worker,
    pub job: Option<u64>,
}

/// Up to `capacity` workers, started as they are needed.
pub(super) struct Pool {
    state: Mutex<State>,
    freed: Condvar,
    capacity: usize,
}

struct State {
    idle: Vec<Seat>,
    lent: usize,
}

impl Pool {
    pub fn new(first: Worker, capacity: usize) -> Self {
        let state = State { idle: vec![Seat { worker: first, job: None }], lent: 0 };
        Self { state: Mutex::new(state), freed: Condvar::new(), capacity }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends `work` the idle worker that has `job` loaded, else any other, else none. Whatever
    /// worker `work` leaves in its place goes back, unless it was lost.
    pub fn lend<T>(
        &self,
        job: Option<u64>,
        work: impl FnOnce(&mut Option<Seat>) -> Result<T, Lost>,
    ) -> Result<T, Lost> {
        let mut seat = {
            let full = |state: &mut State| state.lent >= self.capacity;
            let mut state =
                self.freed.wait_while(self.lock(), full).unwrap_or_else(PoisonError::into_inner);
            state.lent += 1;
            let best = state.idle.iter().position(|seat| seat.job == job).unwrap_or(0);
            (best < state.idle.len()).then(|| state.idle.remove(best))
        };
        let result = work(&mut seat);
        let seat = seat.filter(|_| result.is_ok());
        let mut state = self.lock();
        state.idle.extend(seat);
        state.lent -= 1;
        self.freed.notify_one();
        result
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // All at once, so that the waits overlap.
        self.lock().idle.iter().for_each(|seat| seat.worker.kill());
    }
}
