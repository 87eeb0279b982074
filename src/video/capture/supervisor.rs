//! Keeps a source running through its faults.
//!
//! Any call into a driver can hang for ever when a cable is pulled. So each attempt has a thread of its own, and one
//! that falls silent is left behind.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;

use super::Source;
use super::attempt::{Attempt, End, Report, TICK};
use super::device::stable_path;
use super::outage::{Fault, Outage};
use crate::config;
use crate::video::buffer::VideoFrame;

/// The pause after an attempt that gave no video. After one that did there is next to none.
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// How long an attempt may be silent, and how long it gets to close its source.
const HUNG_AFTER: Duration = Duration::from_secs(10);
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// Each hung attempt holds threads and memory. With this many, no other is started until one ends.
const MAX_HUNG_ATTEMPTS: usize = 16;

/// It holds the source and not its name, so that the name stays private.
struct CannotPlay(Source);

impl std::fmt::Display for CannotPlay {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cannot play {}", self.0)
    }
}

struct SourceSupervisor<'a> {
    source: &'a Source,
    is_stopping: &'a dyn Fn() -> bool,
    report: &'a dyn Fn(Outage),
    /// So that a fault that lasts is logged once.
    logged: Option<Fault>,
    threads: Vec<JoinHandle<()>>,
    /// A name for the device that does not depend on its number.
    alias: Option<PathBuf>,
}

/// Gives `deliver` each frame, on the source's thread, and tells `report` why there are none.
/// Returns when `is_stopping` says so or a recording ends; only a recording or a malformed pipeline fails.
pub fn supervise(
    source: &Source,
    settings: &config::Capture,
    deliver: impl FnMut(VideoFrame) + Send + 'static,
    report: impl Fn(Outage),
    is_stopping: impl Fn() -> bool,
) -> anyhow::Result<()> {
    source.check()?;
    // A recording that is played in place of the configured source does not share its faults.
    let settings = if source.is_recording() && settings.file.is_none() { &Default::default() } else { settings };
    let deliver = Arc::new(Mutex::new(deliver));
    let mut supervisor = SourceSupervisor {
        source,
        is_stopping: &is_stopping,
        report: &report,
        logged: None,
        threads: vec![],
        alias: None,
    };
    while !is_stopping() {
        let (sender, reports) = channel();
        let is_over = Arc::new(AtomicBool::new(false));
        let had_video = Arc::new(AtomicBool::new(false));
        let attempt = Attempt {
            source: supervisor.current_source(),
            settings: settings.clone(),
            deliver: deliver.clone(),
            is_over: is_over.clone(),
            had_video: had_video.clone(),
            reports: sender,
        };
        supervisor.threads.push(std::thread::Builder::new().name("source".into()).spawn(|| attempt.run())?);
        let end = supervisor.wait_for_end(&reports, &had_video);
        is_over.store(true, Relaxed);
        match &end {
            End::Finished => {}
            End::Changed => log::info!("the signal from {source} has changed"),
            End::Failed(_) if source.failure_is_final() => {}
            End::Failed(fault) => supervisor.report_fault(fault.clone()),
        }
        // The attempt drops its sender when it has closed the source.
        let closing = Instant::now();
        while reports.recv_timeout(CLOSE_TIMEOUT.saturating_sub(closing.elapsed())).is_ok() {}
        match end {
            End::Finished => break,
            End::Failed(fault) if source.failure_is_final() => {
                return Err(fault).context(CannotPlay(source.clone()));
            }
            End::Changed | End::Failed(_) => {
                supervisor.wait_before_retry(if had_video.load(Relaxed) { TICK } else { RETRY_AFTER })
            }
        }
    }
    Ok(())
}

impl SourceSupervisor<'_> {
    /// A device that was named by its number is followed to whichever number it returns under.
    fn current_source(&mut self) -> Source {
        let Source::Device(path) = self.source else { return self.source.clone() };
        if let Some(alias) = self.alias.as_ref().filter(|alias| alias.exists()) {
            return Source::Device(alias.clone());
        }
        if path.exists() {
            self.alias = Some(stable_path(path)).filter(|alias| alias != path);
        }
        self.source.clone()
    }

    fn wait_for_end(&mut self, reports: &Receiver<Report>, had_video: &AtomicBool) -> End {
        let mut last_report = Instant::now();
        while !(self.is_stopping)() {
            let report = reports.recv_timeout(2 * TICK);
            if had_video.load(Relaxed) && self.logged.take().is_some() {
                log::info!("there is video from {} again", self.source);
            }
            match report {
                Ok(Report::Alive) => {}
                Ok(Report::Waiting(outage)) => self.report_fault(outage.into()),
                Ok(Report::Over(end)) => return end,
                // A recording on a slow disk is only slow.
                Err(RecvTimeoutError::Timeout)
                    if last_report.elapsed() < HUNG_AFTER || self.source.failure_is_final() =>
                {
                    continue;
                }
                Err(_) => return End::Failed(Fault::new(Outage::Stalled, "its driver does not answer")),
            }
            last_report = Instant::now();
        }
        End::Finished
    }

    fn report_fault(&mut self, fault: Fault) {
        (self.report)(fault.outage);
        if self.logged.as_ref() != Some(&fault) {
            log::warn!("no video from {}, and trying again until there is: {fault}", self.source);
            self.logged = Some(fault);
        }
    }

    fn wait_before_retry(&mut self, time: Duration) {
        let start = Instant::now();
        while !(self.is_stopping)() && (start.elapsed() < time || self.threads.len() >= MAX_HUNG_ATTEMPTS) {
            std::thread::sleep(TICK);
            self.threads.retain(|thread| !thread.is_finished());
        }
    }
}
