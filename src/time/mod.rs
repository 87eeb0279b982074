//! Points in time, the clock that gives them, and the one test of whether something is still fresh.
//!
//! Code that decides takes a [`Timestamp`] as an argument and never reads a clock, so its tests need no sleeps.

mod back_off;
pub mod budgets;

use std::ops::{Add, AddAssign};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use back_off::BackOff;
use serde::{Deserialize, Serialize};

/// A point in time, counted from the start of the daemon or of a video file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(Duration);

impl Timestamp {
    pub const START: Self = Self(Duration::ZERO);

    /// Later than any daemon runs.
    pub const NEVER: Self = Self(Duration::from_nanos(u64::MAX - 1));

    pub const fn from_millis(milliseconds: u64) -> Self {
        Self(Duration::from_millis(milliseconds))
    }

    /// The time from `earlier` to this point; zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    pub fn since_start(self) -> Duration {
        self.0
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Timestamp {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

/// A monotonic clock. Copies share their start, so their timestamps can be compared.
#[derive(Clone, Copy, Debug)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(self) -> Timestamp {
        self.at(Instant::now())
    }

    pub fn at(self, instant: Instant) -> Timestamp {
        Timestamp(instant.saturating_duration_since(self.0))
    }
}

/// How old something may be and still count as fresh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxAge(pub Duration);

impl MaxAge {
    /// Whether what happened at `then` is still fresh. What never happened (`None`) is not.
    pub fn is_fresh(self, then: impl Into<Option<Timestamp>>, now: Timestamp) -> bool {
        then.into().is_some_and(|then| self.time_left(then, now).is_some())
    }

    /// How much longer it stays fresh; `None` if it is stale.
    pub fn time_left(self, then: Timestamp, now: Timestamp) -> Option<Duration> {
        self.0.checked_sub(now.since(then))
    }
}

/// An `Option<Timestamp>` that threads share without a lock. It starts as `None`.
#[derive(Debug, Default)]
pub struct AtomicTimestamp {
    /// Nanoseconds plus one, so that zero can mean `None`.
    encoded: AtomicU64,
}

impl AtomicTimestamp {
    pub fn store(&self, time: Timestamp) {
        self.encoded.store(time.0.as_nanos() as u64 + 1, Ordering::Relaxed);
    }

    pub fn load(&self) -> Option<Timestamp> {
        let nanoseconds = self.encoded.load(Ordering::Relaxed).checked_sub(1)?;
        Some(Timestamp(Duration::from_nanos(nanoseconds)))
    }
}

/// As a stopwatch shows a time, such as `6:07`.
pub fn minutes_and_seconds(seconds: f64) -> String {
    let whole = seconds as u64;
    format!("{}:{:02}", whole / 60, whole % 60)
}
