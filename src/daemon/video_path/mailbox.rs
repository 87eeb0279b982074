//! Hands the newest frame from the capture thread to the display thread. No other thread takes this lock.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::time::Timestamp;
use crate::video::VideoFrame;

pub struct Arrival {
    pub frame: VideoFrame,
    /// When the capture thread had it. The frame's own time may be that of its first row on the cable.
    pub time: Timestamp,
}

/// `std`'s lock is a bare futex. `parking_lot`'s would wait through a table that every thread shares.
#[derive(Default)]
pub struct Mailbox {
    state: Mutex<State>,
    arrived: Condvar,
    asked: Condvar,
}

#[derive(Default)]
struct State {
    newest: Option<Arrival>,
    /// The display has asked for a frame, and not been given one since.
    is_display_idle: bool,
}

impl Mailbox {
    /// Returns whether it replaced a frame that the display had not taken.
    pub fn put(&self, arrival: Arrival) -> bool {
        let replaced = self.lock().newest.replace(arrival);
        self.arrived.notify_one();
        replaced.is_some()
    }

    pub fn take(&self, timeout: Duration) -> Option<Arrival> {
        let mut state = self.lock();
        state.is_display_idle = true;
        self.asked.notify_one();
        let waited = self.arrived.wait_timeout_while(state, timeout, |state| state.newest.is_none());
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.is_display_idle = state.newest.is_none();
        state.newest.take()
    }

    /// Waits up to `timeout` for the display to be done with the frame that was just put, unless it is still held up
    /// by an earlier one.
    pub fn await_display(&self, timeout: Duration) {
        let is_at_work_on_it = |state: &mut State| match state.newest {
            Some(_) => state.is_display_idle,
            None => !state.is_display_idle,
        };
        drop(self.asked.wait_timeout_while(self.lock(), timeout, is_at_work_on_it));
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
