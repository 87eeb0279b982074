//! Keeps the picture from settling one refresh behind. No I/O, no clock.
//!
//! A monitor takes one frame for each refresh. After a frame has missed its refresh, the next arrives while that
//! one's flip is pending and misses its own, and so on for as long as the two rates agree. Leaving out one frame ends
//! that, and it is never the newest frame that could be shown at its refresh.

use std::time::Duration;

use crate::time::Timestamp;

/// For frames that come a little late, and drivers that need the flip a little before the blank.
const MARGIN: Duration = Duration::from_millis(3);

/// What the last flip has told of the monitor.
#[derive(Clone, Copy, Debug)]
pub struct Refresh {
    pub last: Timestamp,
    pub period: Duration,
    /// From taking a frame to asking for its flip.
    pub drawing_takes: Duration,
}

impl Refresh {
    /// How long to wait for the frame that is `due`, in place of the one in hand. `None` unless that would still be
    /// in time for the same refresh.
    pub fn wait_for_newer(&self, now: Timestamp, due: Timestamp) -> Option<Duration> {
        let refreshes = now.since(self.last).div_duration_f64(self.period).floor() + 1.0;
        let next_refresh = self.last + self.period.mul_f64(refreshes);
        let lead = self.drawing_takes + MARGIN;
        (due.max(now) + lead < next_refresh).then(|| next_refresh.since(now + lead))
    }
}
