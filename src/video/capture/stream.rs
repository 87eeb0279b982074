//! What happens to each buffer on the source's own thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gstreamer as gst;
use parking_lot::Mutex;

use super::Pace;
use super::backlog::Backlog;
use super::cached::CachedCopies;
use super::device::Quirks;
use super::normalise::Normaliser;
use crate::config;
use crate::time::{AtomicTimestamp, Clock};
use crate::video::VideoError;
use crate::video::buffer::VideoFrame;

/// A recording's timestamps may jump; playback does not wait longer than this for a frame.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const USUAL_PERIOD: Duration = Duration::from_millis(40);

/// What has come from the source. The thread that watches it reads only atomics, and never holds capture up.
pub(super) struct FlowStats {
    /// Starts with the attempt.
    pub clock: Clock,
    pub last_good: AtomicTimestamp,
    pub last_corrupted: AtomicTimestamp,
    /// 0 if it is not known.
    period_ns: AtomicU64,
    /// Locked only by the capture thread.
    queue: Mutex<DriverQueue>,
}

#[derive(Default)]
struct DriverQueue {
    backlog: Backlog,
    /// The latest that the buffer in hand can have been made, whatever its timestamp says.
    made_by: Option<Instant>,
}

impl FlowStats {
    pub fn new() -> Self {
        Self {
            clock: Clock::start(),
            last_good: AtomicTimestamp::default(),
            last_corrupted: AtomicTimestamp::default(),
            period_ns: AtomicU64::new(0),
            queue: Mutex::default(),
        }
    }

    pub fn period(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.period_ns.load(Relaxed))).filter(|period| !period.is_zero())
    }

    /// Whether a buffer from a device is worth decoding: it is whole, and no newer one waits behind it.
    pub fn admits(&self, buffer: &gst::BufferRef) -> bool {
        if self.is_corrupted(buffer) {
            return false;
        }
        let Some(period) = buffer.duration().map(Duration::from).filter(|period| !period.is_zero()) else {
            return true;
        };
        let now = Instant::now();
        let mut queue = self.queue.lock();
        let age = queue.backlog.age(self.clock.at(now), buffer.offset(), period);
        queue.made_by = now.checked_sub(age);
        !queue.backlog.is_overtaken(age, period)
    }

    fn is_corrupted(&self, buffer: &gst::BufferRef) -> bool {
        let is_corrupted = buffer.flags().contains(gst::BufferFlags::CORRUPTED);
        if is_corrupted {
            self.last_corrupted.store(self.clock.now());
        }
        is_corrupted
    }

    /// The capture thread is done with a buffer, which was whole or else too short for its format.
    fn note_buffer(&self, is_whole: bool, period: Option<Duration>) {
        let now = self.clock.now();
        self.queue.lock().backlog.free(now);
        self.period_ns.store(period.unwrap_or_default().as_nanos() as u64, Relaxed);
        if is_whole { self.last_good.store(now) } else { self.last_corrupted.store(now) }
    }
}

pub(super) struct Stream {
    pub pace: Pace,
    pub is_live: bool,
    pub settings: config::Capture,
    pub caps: Option<gst::Caps>,
    /// Made from the caps and the first buffer that has them.
    pub normaliser: Option<Normaliser>,
    pub quirks: Quirks,
    pub copies: CachedCopies,
    pub segment: gst::FormattedSegment<gst::ClockTime>,
    /// When the last frame was handed over, and its position.
    pub last: Option<(Instant, Duration)>,
    pub stats: Arc<FlowStats>,
    pub deliver: Box<dyn FnMut(VideoFrame) + Send>,
}

impl Stream {
    /// `running` is the pipeline's time now.
    pub fn take(&mut self, buffer: gst::Buffer, running: Option<gst::ClockTime>) -> Result<(), VideoError> {
        // A recording is shown as it is, damage and all, so that its frames keep their numbers.
        if self.is_live && self.stats.is_corrupted(&buffer) {
            return Ok(());
        }
        let normaliser = match (&mut self.normaliser, &self.caps) {
            (Some(normaliser), _) => normaliser,
            (empty, Some(caps)) => {
                empty.insert(Normaliser::new(&self.quirks.corrected(caps), &buffer, &self.settings)?)
            }
            (None, None) => return Err(VideoError::Unsupported("the source does not say what it sends".into())),
        };
        let arrived = Instant::now();
        let format = normaliser.format().clone();
        let stamp = self.segment.to_running_time(buffer.pts());
        let period = format.period().unwrap_or(USUAL_PERIOD);
        // Two fields may carry one timestamp.
        let last = self.last.map(|(_, position)| position);
        let start = stamp.map(Duration::from).filter(|&stamp| Some(stamp) != last);
        let start = start.or(last.map(|last| last + period)).unwrap_or_default();
        let age = running.zip(stamp).map_or(Duration::ZERO, |(now, stamp)| now.saturating_sub(stamp).into());
        let made = arrived.checked_sub(age).unwrap_or(arrived).min(self.stats.queue.lock().made_by.unwrap_or(arrived));
        let buffer = if self.quirks.is_uncached { self.copies.copy(buffer)? } else { buffer };
        let normalised = normaliser.normalise(buffer, |buffer, periods| {
            let later = period * periods;
            let now = Instant::now();
            let due = match self.last {
                // A slow decoder delays the recording; it does not make it rush afterwards.
                Some((then, earlier)) if !self.is_live && self.pace == Pace::RealTime => {
                    then + (start + later).saturating_sub(earlier).min(LONGEST_PAUSE)
                }
                // A second field waits its turn, or the display would skip the first.
                _ => arrived + later.min(USUAL_PERIOD),
            };
            std::thread::sleep(due.saturating_duration_since(now));
            self.last = Some((due.max(now), start + later));
            let captured = if self.is_live { (made + later).min(Instant::now()) } else { Instant::now() };
            (self.deliver)(VideoFrame { buffer, format: format.clone(), captured, position: start + later });
        });
        self.stats.note_buffer(normalised.is_ok(), format.period());
        Ok(())
    }
}
