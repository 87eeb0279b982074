//! Notices a display thread that is stuck, and feeds systemd's watchdog while it is not.
//!
//! A monitor that gets no new frames keeps showing the last one as if it were live. Only ending the process, which
//! releases the monitor, removes that picture.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::stats::VideoStats;
use crate::daemon::threads::Stop;
use crate::os::{fault_injection, priority, systemd};
use crate::time::budgets::{DISPLAY_STALLED_AFTER, MONITOR_HUNG_AFTER};
use crate::time::{Clock, Timestamp};
use crate::video::{DisplayKind, ModeChanges};

const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("the monitor stopped taking frames")]
pub struct DisplayHung;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayHealth {
    Working,
    /// A pipeline takes no frames. It may just be waiting for its reader, so the daemon runs on.
    Stalled,
    /// A monitor or a window shows a frozen picture.
    Hung,
}

/// Counts that the display thread raises.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub rounds: u64,
    pub mode_changes: u64,
}

/// The decision. No I/O, no clock.
#[derive(Debug)]
pub struct Watchdog {
    kind: DisplayKind,
    monitor_limit: Duration,
    last_look: Timestamp,
    progress: Progress,
    stuck_for: Duration,
    /// How much longer a change of mode may still account for a stuck display.
    mode_change_left: Duration,
}

impl Watchdog {
    pub fn new(kind: DisplayKind, max_video: Duration, now: Timestamp) -> Self {
        Self {
            kind,
            monitor_limit: (max_video + MONITOR_HUNG_AFTER).min(DISPLAY_STALLED_AFTER),
            last_look: now,
            progress: Progress::default(),
            stuck_for: Duration::ZERO,
            mode_change_left: Duration::ZERO,
        }
    }

    pub fn observe(&mut self, now: Timestamp, progress: Progress) -> DisplayHealth {
        // If this thread has not run either, the whole process was stopped, and that is no fault of the display's.
        let elapsed = now.since(self.last_look).min(2 * TICK);
        let has_moved = progress.rounds != self.progress.rounds;
        self.stuck_for = if has_moved { Duration::ZERO } else { self.stuck_for + elapsed };
        self.mode_change_left = if progress.mode_changes == self.progress.mode_changes {
            self.mode_change_left.saturating_sub(elapsed)
        } else {
            DISPLAY_STALLED_AFTER
        };
        self.last_look = now;
        self.progress = progress;
        match self.kind {
            DisplayKind::Monitor if self.stuck_for > self.monitor_limit && self.mode_change_left.is_zero() => {
                DisplayHealth::Hung
            }
            DisplayKind::Window if self.stuck_for > DISPLAY_STALLED_AFTER => DisplayHealth::Hung,
            DisplayKind::Pipeline if self.stuck_for > DISPLAY_STALLED_AFTER => DisplayHealth::Stalled,
            _ => DisplayHealth::Working,
        }
    }
}

pub fn run(
    mut watchdog: Watchdog,
    clock: Clock,
    stats: &VideoStats,
    mode_changes: &ModeChanges,
    stop: &Stop,
) -> anyhow::Result<()> {
    // On a busy machine it must still run, or the daemon would look hung to systemd.
    priority::raise_this_thread();
    while stop.sleep(TICK) {
        fault_injection::checkpoint("watchdog");
        let progress = Progress { rounds: stats.display_rounds.get(), mode_changes: mode_changes.count() };
        let health = watchdog.observe(clock.now(), progress);
        let was_stalled = stats.display_stalled.swap(health != DisplayHealth::Working, Relaxed);
        match health {
            DisplayHealth::Hung => return Err(DisplayHung.into()),
            DisplayHealth::Stalled if !was_stalled => log::warn!("the display has stopped taking frames"),
            DisplayHealth::Working if stats.shown.get() + stats.notices.get() > 0 => systemd::report_alive(),
            DisplayHealth::Stalled | DisplayHealth::Working => {}
        }
    }
    Ok(())
}
