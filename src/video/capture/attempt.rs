//! One go at a source: opens it, plays it and watches it, until it fails or changes.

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
/// How often the receiver is asked about the signal, by whether it also tells of changes. Asking may take a slow bus.
const ASK_EVERY: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
/// A source is opened afresh when it has given no good frame for this long, or five periods if that is longer.
const STALL: Duration = Duration::from_secs(1);
/// Some dongles take seconds over their first frame.
const FIRST_FRAME: Duration = Duration::from_secs(5);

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

    fn goes_on(&self, report: Report) -> bool {
        self.reports.send(report).is_ok() && !self.is_over.load(Relaxed)
    }

    fn play(&self, capture: &mut Option<Capture>) -> Result<End, Fault> {
        let mut watch = None;
        if let Source::Device(path) = &self.source {
            let Some(found) = self.await_signal(path)? else { return Ok(End::Finished) };
            watch = Some(found);
        }
        let (deliver, is_over, had_video) = (self.deliver.clone(), self.is_over.clone(), self.had_video.clone());
        let deliver = move |frame| {
            if !is_over.load(Relaxed) {
                had_video.store(true, Relaxed);
                deliver.lock()(frame);
            }
        };
        let reception = watch.as_ref().map_or(Reception::Unknown, |watch| watch.reception);
        let capture =
            capture.insert(Capture::start_with(&self.source, self.source.pace(), &self.settings, reception, deliver)?);
        // A program that feeds us may pause as it likes, and reopening would lose our place in its stream.
        let can_stall = capture.is_live && self.source.pace() == Pace::RealTime && !self.source.failure_is_final();
        while self.goes_on(Report::Alive) {
            fault_injection::checkpoint("source");
            let ending = capture.wait(TICK);
            // The receiver knows better than GStreamer why a stream broke.
            if let Some(watch) = &mut watch
                && watch.has_changed(ending.is_some())?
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
    fn await_signal(&self, path: &Path) -> Result<Option<Watch>, Fault> {
        let mut device = Device::open(path)?;
        device.prepare(&self.settings)?;
        loop {
            match device.reception() {
                Ok(reception) => {
                    log::debug!("the signal is {reception}");
                    device.lock_on(reception);
                    return Ok(Some(Watch { device, reception, asked: Instant::now() }));
                }
                Err(Outage::NoDevice) => return Err(Outage::NoDevice.into()),
                Err(outage) if self.goes_on(Report::Waiting(outage)) => std::thread::sleep(ASK_EVERY[0]),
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
        None if !is_corrupted => FIRST_FRAME,
        _ => STALL.max(5 * stats.period().unwrap_or(STALL)),
    };
    if MaxAge(limit).is_fresh(last_good.unwrap_or(Timestamp::START), stats.clock.now()) {
        return Ok(());
    }
    Err(if is_corrupted { Outage::Corrupted } else { Outage::Stalled })
}

/// Keeps an eye on the signal that capture was set up for.
struct Watch {
    device: Device,
    reception: Reception,
    asked: Instant,
}

impl Watch {
    fn has_changed(&mut self, must_ask: bool) -> Result<bool, Outage> {
        let is_due = self.asked.elapsed() >= ASK_EVERY[usize::from(self.device.has_events)];
        if !(self.device.has_news() || is_due || must_ask) {
            return Ok(false);
        }
        self.asked = Instant::now();
        Ok(!self.reception.holds_for(self.device.reception()?))
    }
}
