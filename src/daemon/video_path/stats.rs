//! What the video threads report, as atomics that any thread may read.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::delays::DelayRecorder;
use crate::daemon::status::{FrameCounts, Signal};
use crate::time::budgets::NO_SIGNAL_AFTER;
use crate::time::{AtomicTimestamp, Timestamp};
use crate::video::Outage;

/// A slow source has lost its signal when this many of its frames are missing.
const MISSED_FRAMES: u32 = 3;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn increment(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct VideoStats {
    /// Until when the last captured frame shows that there is a signal.
    live_until: AtomicTimestamp,
    /// An index into [`Outage::ALL`].
    outage: AtomicU8,
    /// From one frame to the next; 0 if that is not known.
    period_ns: AtomicU64,
    /// [`FrameCounts`] says what these five count.
    pub captured: Counter,
    pub shown: Counter,
    pub dropped: Counter,
    pub late: Counter,
    pub marked: Counter,
    /// Captured frames that reached a display which someone can see.
    pub seen: Counter,
    /// Those of them that were not under VIDEO DELAYED.
    pub seen_live: Counter,
    /// Frames that were shown under VIDEO DELAYED.
    pub delayed: Counter,
    /// Notices, such as NO SIGNAL, that the display took.
    pub notices: Counter,
    /// Rounds of the display thread's loop, by which the watchdog knows that it is not stuck.
    pub display_rounds: Counter,
    /// The watchdog's finding.
    pub display_stalled: AtomicBool,
    pub video_delays: DelayRecorder,
    pub marker_delays: DelayRecorder,
}

/// How long after a frame the next may come before the signal counts as lost.
pub fn signal_timeout(period: Option<Duration>) -> Duration {
    NO_SIGNAL_AFTER.max(MISSED_FRAMES * period.unwrap_or_default())
}

impl VideoStats {
    pub fn note_frame(&self, now: Timestamp, period: Option<Duration>) {
        self.live_until.store(now + signal_timeout(period));
        self.period_ns.store(period.unwrap_or_default().as_nanos() as u64, Relaxed);
        self.note_outage(Outage::default());
        self.captured.increment();
    }

    pub fn note_outage(&self, outage: Outage) {
        self.outage.store(outage as u8, Relaxed);
    }

    /// Why the signal is not live, whenever it is not.
    pub fn outage(&self) -> Outage {
        Outage::ALL[usize::from(self.outage.load(Relaxed))]
    }

    pub fn signal(&self, now: Timestamp) -> Signal {
        match self.live_until.load() {
            Some(until) if now < until => Signal::Live,
            _ if self.outage().is_unsupported() => Signal::Unsupported,
            _ => Signal::None,
        }
    }

    pub fn period(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.period_ns.load(Relaxed))).filter(|period| !period.is_zero())
    }

    pub fn frames(&self) -> FrameCounts {
        FrameCounts {
            shown: self.shown.get(),
            dropped: self.dropped.get(),
            late: self.late.get(),
            marked: self.marked.get(),
            // Read last, so that it is not behind the others.
            captured: self.captured.get(),
        }
    }
}
