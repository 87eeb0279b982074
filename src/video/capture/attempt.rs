//! One attempt at a source: opens it, plays it and watches it, until it fails or changes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::device::{Device, Reception};
use super::outage::{Fault, Outage};
use super::stream::FlowStats;
use super::{Capture, Ending, Pace, Source};
use crate::config;
use crate::os::fault_injection;
use crate::time::{MaxAge, Timestamp};
use crate::video::buffer::VideoFrame;

pub(super) const TICK: Duration = Duration::from_millis(25);
/// How often the receiver is polled for its signal. That may go over a slow bus, so it is rarer where the driver also
/// sends events.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const POLL_INTERVAL_WITH_EVENTS: Duration = Duration::from_secs(1);
/// A source is opened afresh when it has given no good frame for this long, or this many periods if that is longer.
const STALLED_AFTER: Duration = Duration::from_secs(1);
const STALLED_AFTER_PERIODS: u32 = 5;
/// Some dongles take five seconds over their first frame, and start again when they are reopened.
const REOPEN_IF_NO_FIRST_FRAME_AFTER: Duration = Duration::from_secs(10);

pub(super) enum Report {
    /// No call has hung so far.
    Alive,
    /// There is no signal to capture yet.
    Waiting(Outage),
    Over(End),
}

pub(super) enum End {
    /// A recording has been played to its end, or the attempt was called off.
    Finished,
    /// The signal is another one now.
    Changed,
    Failed(Fault),
}

pub(super) struct Attempt {
    pub source: Source,
    pub settings: config::Capture,
    pub deliver: Arc<Mutex<dyn FnMut(VideoFrame) + Send>>,
    /// Once it is set, no frame is delivered.
    pub is_over: Arc<AtomicBool>,
    pub had_video: Arc<AtomicBool>,
    pub reports: Sender<Report>,
}

impl Attempt {
    /// The end is reported before the source is closed, since closing can hang.
    pub fn run(self) {
        let mut capture = None;
        let end = self.play(&mut capture).unwrap_or_else(End::Failed);
        self.is_over.store(true, Relaxed);
        let _ = self.reports.send(Report::Over(end));
        drop(capture);
    }

    /// Returns whether the attempt is to go on.
    fn send_report(&self, report: Report) -> bool {
        self.reports.send(report).is_ok() && !self.is_over.load(Relaxed)
    }

    fn play(&self, capture: &mut Option<Capture>) -> Result<End, Fault> {
        let mut watcher = None;
        if let Source::Device(path) = &self.source {
            let Some(found) = self.await_signal(path)? else { return Ok(End::Finished) };
            watcher = Some(found);
        }
        let deliver = self.deliver.clone();
        let is_over = self.is_over.clone();
        let had_video = self.had_video.clone();
        let deliver = move |frame| {
            if !is_over.load(Relaxed) {
                had_video.store(true, Relaxed);
                deliver.lock()(frame);
            }
        };
        let reception = watcher.as_ref().map_or(Reception::Unknown, |watcher| watcher.reception);
        let capture =
            capture.insert(Capture::start(&self.source, self.source.pace(), &self.settings, reception, deliver)?);
        // A program that feeds us may pause as it likes, and reopening would lose our place in its stream.
        let can_stall = capture.is_live && self.source.pace() == Pace::RealTime && !self.source.failure_is_final();
        while self.send_report(Report::Alive) {
            fault_injection::checkpoint("source");
            let ending = capture.wait(TICK);
            // The receiver knows better than GStreamer why a stream broke.
            if let Some(watcher) = &mut watcher
                && watcher.has_changed(ending.is_some())?
            {
                return Ok(End::Changed);
            }
            match ending {
                Some(Ending::Failed(error)) => return Err(error.into()),
                Some(Ending::Finished) => break,
                None if can_stall => check_flow(&capture.stats, self.source.may_be_a_device())?,
                None => {}
            }
        }
        Ok(End::Finished)
    }

    /// Nothing is captured without a signal, since a receiver then gives black, bars or noise.
    fn await_signal(&self, path: &Path) -> Result<Option<SignalWatcher>, Fault> {
        let mut device = Device::open(path)?;
        device.prepare(&self.settings)?;
        loop {
            match device.reception() {
                Ok(reception) => {
                    log::debug!("the signal is {reception}");
                    device.lock_on(reception);
                    return Ok(Some(SignalWatcher { device, reception, last_polled: Instant::now() }));
                }
                Err(Outage::NoDevice) => return Err(Outage::NoDevice.into()),
                Err(outage) if self.send_report(Report::Waiting(outage)) => std::thread::sleep(POLL_INTERVAL),
                Err(_) => return Ok(None),
            }
        }
    }
}

/// Finds the silent stall, of which neither the driver nor GStreamer says anything.
fn check_flow(stats: &FlowStats, expects_frames: bool) -> Result<(), Outage> {
    let last_good = stats.last_good.load();
    let is_corrupted = stats.last_corrupted.load() > last_good;
    let limit = match last_good {
        None if !is_corrupted && !expects_frames => return Ok(()),
        None if !is_corrupted => REOPEN_IF_NO_FIRST_FRAME_AFTER,
        _ => STALLED_AFTER.max(STALLED_AFTER_PERIODS * stats.period().unwrap_or(STALLED_AFTER)),
    };
    if MaxAge(limit).is_fresh(last_good.unwrap_or(Timestamp::START), stats.clock.now()) {
        return Ok(());
    }
    Err(if is_corrupted { Outage::Corrupted } else { Outage::Stalled })
}

/// Notices when the signal is no longer the one that capture was set up for.
struct SignalWatcher {
    device: Device,
    reception: Reception,
    last_polled: Instant,
}

impl SignalWatcher {
    fn has_changed(&mut self, must_poll: bool) -> Result<bool, Outage> {
        let interval = if self.device.has_events { POLL_INTERVAL_WITH_EVENTS } else { POLL_INTERVAL };
        let is_due = self.last_polled.elapsed() >= interval;
        if !(self.device.take_events() || is_due || must_poll) {
            return Ok(false);
        }
        self.last_polled = Instant::now();
        Ok(!self.reception.holds_for(self.device.reception()?))
    }
}
