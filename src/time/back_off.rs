//! Exponential back-off, for restarting something that keeps failing.

use std::time::Duration;

use super::budgets::{FIRST_BACK_OFF, LONGEST_BACK_OFF, STEADY_AFTER};

#[derive(Debug)]
pub struct BackOff {
    next: Duration,
}

impl Default for BackOff {
    fn default() -> Self {
        Self { next: FIRST_BACK_OFF }
    }
}

impl BackOff {
    /// How long to wait before restarting something that failed after running for `uptime`.
    pub fn after_failure(&mut self, uptime: Duration) -> Duration {
        if uptime > STEADY_AFTER {
            self.next = FIRST_BACK_OFF;
        }
        let delay = self.next;
        self.next = (2 * delay).min(LONGEST_BACK_OFF);
        delay
    }
}
