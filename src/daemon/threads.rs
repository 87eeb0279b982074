//! The failure policy: what happens when one of the daemon's threads fails.
//!
//! Capture, display and their watchdog are *essential*. When one of them ends, the daemon stops, with a non-zero
//! status if it failed. Every other thread is *optional*. When one of those fails, the screen says FAULT, the thread
//! is restarted, and the picture goes on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::time::budgets::FAULT_SHOWN_FOR;
use crate::time::{AtomicTimestamp, BackOff, Clock, Timestamp};

/// How soon a sleeping thread notices that the daemon is stopping.
const SLEEP_SLICE: Duration = Duration::from_millis(25);

/// Tells every thread that the daemon is stopping.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps for `time`, or until the daemon stops. Returns whether the daemon still runs.
    pub fn sleep(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        while !self.is_requested() && Instant::now() < end {
            std::thread::sleep(SLEEP_SLICE.min(end.saturating_duration_since(Instant::now())));
        }
        !self.is_requested()
    }
}

/// An optional thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Analysis,
    Status,
    Pedal,
    Chime,
    Control,
    Reload,
    Metrics,
    LastGood,
    Bypass,
    Study,
}

impl Component {
    pub const ALL: [Self; 10] = [
        Self::Analysis,
        Self::Status,
        Self::Pedal,
        Self::Chime,
        Self::Control,
        Self::Reload,
        Self::Metrics,
        Self::LastGood,
        Self::Bypass,
        Self::Study,
    ];
}

impl std::fmt::Display for Component {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Which components have failed lately.
#[derive(Clone, Default)]
pub struct Faults {
    shown_until: Arc<[AtomicTimestamp; Component::ALL.len()]>,
}

impl Faults {
    pub fn report(&self, component: Component, shown_until: Timestamp) {
        self.shown_until[component as usize].store(shown_until);
    }

    pub fn current(&self, now: Timestamp) -> Vec<Component> {
        let is_shown = |&component: &Component| Some(now) < self.shown_until[component as usize].load();
        Component::ALL.into_iter().filter(is_shown).collect()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the {0} thread panicked")]
pub struct Panicked(pub String);

/// Turns a panic into an error. The panic's own message has been written to standard error by then.
pub fn catch_panic<T>(thread: impl ToString, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Panicked(thread.to_string()).into()))
}

/// Starts threads under the policy.
pub struct Spawner {
    pub clock: Clock,
    pub stop: Stop,
    pub faults: Faults,
}

pub struct Thread(JoinHandle<anyhow::Result<()>>);

impl Spawner {
    /// When `work` ends, in any way, the daemon stops.
    pub fn essential(
        &self,
        name: &'static str,
        work: impl FnOnce(&Stop) -> anyhow::Result<()> + Send + 'static,
    ) -> std::io::Result<Thread> {
        let stop = self.stop.clone();
        Thread::spawn(name, move || {
            let result = catch_panic(name, || work(&stop));
            stop.request();
            result
        })
    }

    /// Calls `work` again after each error or panic, so `work` must set its own state up afresh each time.
    /// Returns `None`, and reports that as a fault, if the system refuses the thread.
    pub fn optional(
        &self,
        component: Component,
        mut work: impl FnMut(&Stop) -> anyhow::Result<()> + Send + 'static,
    ) -> Option<Thread> {
        let clock = self.clock;
        let stop = self.stop.clone();
        let faults = self.faults.clone();
        let restart_until_done = move || {
            let mut back_off = BackOff::default();
            loop {
                let started = clock.now();
                let Err(error) = catch_panic(component, || work(&stop)) else { return Ok(()) };
                let delay = back_off.after_failure(clock.now().since(started));
                log::error!("{component} has failed, and is restarted in {delay:?}: {error:#}");
                faults.report(component, clock.now() + delay + FAULT_SHOWN_FOR);
                if !stop.sleep(delay) {
                    return Ok(());
                }
            }
        };
        match Thread::spawn(&component.to_string(), restart_until_done) {
            Ok(thread) => Some(thread),
            Err(error) => {
                log::error!("cannot start the {component} thread: {error}");
                self.faults.report(component, Timestamp::NEVER);
                None
            }
        }
    }
}

impl Thread {
    pub fn spawn(name: &str, work: impl FnOnce() -> anyhow::Result<()> + Send + 'static) -> std::io::Result<Self> {
        std::thread::Builder::new().name(name.into()).spawn(work).map(Self)
    }

    /// `None` if it is still running at `deadline`. It is then left behind, since the process is about to end.
    pub fn join_by(self, deadline: Instant) -> Option<anyhow::Result<()>> {
        while !self.0.is_finished() {
            if Instant::now() > deadline {
                return None;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let name = self.0.thread().name().unwrap_or_default().to_owned();
        Some(self.0.join().unwrap_or_else(|_| Err(Panicked(name).into())))
    }
}
