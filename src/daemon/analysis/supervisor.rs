//! Decides when an analysis process is started, and which engines it must step past. No I/O, no clock.

use std::time::Duration;

use super::protocol::{Job, Report, Request};
use crate::inference::select::{EngineId, LoadStage};
use crate::time::budgets::CRASHES_REMEMBERED_FOR;
use crate::time::{BackOff, Timestamp};

/// An engine is stepped past after this many crashes or hangs, if the last was while it loaded.
const MAX_CRASHES_WHILE_LOADING: u32 = 2;
/// An engine that has passed its self-test gets one chance more. An answer of NaN counts as a crash.
const MAX_CRASHES_WHILE_RUNNING: u32 = 3;

#[derive(Debug)]
pub struct Supervisor {
    job: Job,
    state: State,
    back_off: BackOff,
    /// The engine that the process is building, loading or self-testing just now.
    loading: Option<EngineId>,
    crashes: Vec<Crashes>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    WaitingUntil(Timestamp),
    RunningSince(Timestamp),
}

#[derive(Debug)]
struct Crashes {
    engine: EngineId,
    count: u32,
    last: Timestamp,
    is_unreliable: bool,
}

impl Supervisor {
    pub fn new(job: Job) -> Self {
        let state = State::WaitingUntil(Timestamp::START);
        Self { job, state, back_off: BackOff::default(), loading: None, crashes: Vec::new() }
    }

    pub fn job(&self) -> &Job {
        &self.job
    }

    /// The running process must be dismissed; that is no fault. New models get a clean record.
    pub fn change_job(&mut self, job: Job) {
        let crashes = if job.has_same_models(&self.job) { std::mem::take(&mut self.crashes) } else { Vec::new() };
        *self = Self { crashes, ..Self::new(job) };
    }

    /// What to ask of a new process, if it is time to start one.
    pub fn start_if_due(&mut self, now: Timestamp) -> Option<Request> {
        let is_due = matches!(self.state, State::WaitingUntil(due) if now >= due);
        if !is_due || self.job.modes.is_empty() {
            return None;
        }
        self.state = State::RunningSince(now);
        let unreliable = self.crashes.iter().filter(|crashes| crashes.is_unreliable).map(|crashes| crashes.engine);
        Some(Request::Analyse { job: self.job.clone(), unreliable: unreliable.collect() })
    }

    pub fn on_report(&mut self, report: &Report) {
        match report {
            Report::Busy(_, LoadStage::Trying(engine)) => self.loading = Some(*engine),
            Report::Busy(_, LoadStage::Loading | LoadStage::Building) => {}
            Report::Ready(..) | Report::Failed(..) | Report::Result(..) | Report::Tried => self.loading = None,
        }
    }

    /// The process has died or hung, while `running` was being given pictures. Returns the wait until the next.
    pub fn on_fault(&mut self, now: Timestamp, running: Option<EngineId>) -> Duration {
        match (self.loading.take(), running) {
            (Some(engine), _) => self.blame(now, engine, true),
            (None, Some(engine)) => self.blame(now, engine, false),
            (None, None) => {}
        }
        let uptime = match self.state {
            State::RunningSince(started) => now.since(started),
            State::WaitingUntil(_) => Duration::ZERO,
        };
        let delay = self.back_off.after_failure(uptime);
        self.state = State::WaitingUntil(now + delay);
        delay
    }

    fn blame(&mut self, now: Timestamp, engine: EngineId, was_loading: bool) {
        let index = self.crashes.iter().position(|crashes| crashes.engine == engine).unwrap_or_else(|| {
            self.crashes.push(Crashes { engine, count: 0, last: now, is_unreliable: false });
            self.crashes.len() - 1
        });
        let crashes = &mut self.crashes[index];
        // A build can take an hour, so crashes while loading count however far apart they are.
        if !was_loading && !CRASHES_REMEMBERED_FOR.is_fresh(crashes.last, now) {
            crashes.count = 0;
        }
        crashes.count += 1;
        crashes.last = now;
        let limit = if was_loading { MAX_CRASHES_WHILE_LOADING } else { MAX_CRASHES_WHILE_RUNNING };
        crashes.is_unreliable |= crashes.count >= limit;
    }
}
