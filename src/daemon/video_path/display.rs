//! The display thread: takes the newest frame, draws on it what is still fresh, and shows it.

use std::sync::Arc;
use std::time::Duration;

use triple_buffer::Output;

use super::compositor::Composition;
use super::layers::{MarkerLayer, StatusLayer};
use super::mailbox::Mailbox;
use super::stats::{VideoStats, signal_timeout};
use super::timeliness::{FrameAction, Timeliness};
use crate::config::Latency;
use crate::daemon::status::Signal;
use crate::daemon::threads::Stop;
use crate::os::{fault_injection, priority};
use crate::overlay::{self, Message};
use crate::time::budgets::{FIRST_FRAME_WITHIN, NO_SIGNAL_AFTER, STATUS_MAX_AGE};
use crate::time::{Clock, Timestamp};
use crate::video::{Outage, Screen, VideoFrame};

/// The longest that one round waits for a frame, so that the watchdog sees progress and a stop is noticed.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

pub struct DisplayThread {
    pub clock: Clock,
    pub latency: Latency,
    /// A recording that stutters has lost no signal, and a notice would be a frame that it never had.
    pub shows_notices: bool,
    pub screen: Screen,
    pub mailbox: Arc<Mailbox>,
    pub stats: Arc<VideoStats>,
    pub markers: Output<Option<MarkerLayer>>,
    pub status: Output<StatusLayer>,
}

/// What the thread remembers from frame to frame.
struct History {
    timeliness: Timeliness,
    /// When the frame was captured whose markers were last drawn.
    last_marked: Option<Timestamp>,
    first_shown: Option<Timestamp>,
}

impl DisplayThread {
    pub fn run(mut self, stop: &Stop) -> anyhow::Result<()> {
        priority::raise_this_thread();
        let result = self.show_until_stopped(stop);
        self.screen.close();
        result
    }

    fn show_until_stopped(&mut self, stop: &Stop) -> anyhow::Result<()> {
        let timeliness = Timeliness::new(self.latency.max_video());
        let mut history = History { timeliness, last_marked: None, first_shown: None };
        let mut notice_due = if self.shows_notices { self.clock.now() + FIRST_FRAME_WITHIN } else { Timestamp::NEVER };
        loop {
            self.stats.display_rounds.increment();
            fault_injection::checkpoint("display");
            // Read first, so that the last frame of a recording is still shown.
            let is_stopping = stop.is_requested();
            let wait = if is_stopping { Duration::ZERO } else { notice_due.since(self.clock.now()).min(LONGEST_WAIT) };
            if let Some(frame) = self.mailbox.take(wait) {
                let timeout = signal_timeout(frame.period());
                self.show(frame, &mut history)?;
                if self.shows_notices {
                    notice_due = self.clock.now() + timeout;
                }
            } else if !is_stopping && self.clock.now() >= notice_due {
                self.show_notice(&mut history)?;
                notice_due = self.clock.now() + NO_SIGNAL_AFTER;
            }
            if is_stopping {
                return Ok(());
            }
        }
    }

    fn show(&mut self, frame: VideoFrame, history: &mut History) -> anyhow::Result<()> {
        let now = self.clock.now();
        let age = frame.captured.elapsed();
        let action = history.timeliness.judge(now, age);
        if action == FrameAction::Skip {
            self.stats.dropped.increment();
            self.stats.late.increment();
            return Ok(());
        }
        let is_delayed = action == FrameAction::ShowAsDelayed;
        if is_delayed {
            self.stats.delayed.increment();
        }
        let status = self.status.read();
        let markers = self.markers.read().as_ref();
        let mut composition = Composition::new(now, self.latency.max_result_age(), is_delayed, status, markers);
        if composition.has_fresh_markers() {
            // A frame that cannot be read fails below.
            let _ = frame.read(|pixels| composition.place_markers(pixels));
        }
        let position = history.position(self.clock.at(frame.captured));
        self.screen.show(frame, position, |pixels| composition.draw(pixels))?;

        let done = self.clock.now();
        history.timeliness.display_took(done.since(now));
        let delay = age + done.since(now);
        self.stats.shown.increment();
        self.stats.video_delays.record(delay);
        if delay > self.latency.max_video() {
            self.stats.late.increment();
        }
        if self.screen.is_seen() {
            self.stats.seen.increment();
            if !is_delayed {
                self.stats.seen_live.increment();
            }
        }
        if let Some(captured) = composition.markers_captured() {
            self.stats.marked.increment();
            if history.last_marked != Some(captured) {
                history.last_marked = Some(captured);
                self.stats.marker_delays.record(done.since(captured));
            }
        }
        Ok(())
    }

    fn show_notice(&mut self, history: &mut History) -> anyhow::Result<()> {
        let now = self.clock.now();
        if self.stats.signal(now) == Signal::Live {
            return Ok(());
        }
        let (headline, advice) = notice_for(self.stats.outage());
        let status = self.status.read();
        self.screen.show_blank(history.position(now), |frame| {
            overlay::notice(&status.style, frame, headline, advice);
            if let Some(facts) = &status.setup_facts
                && STATUS_MAX_AGE.is_fresh(status.updated, now)
            {
                overlay::setup_page(&status.style, frame.layout, None, facts).apply(frame);
            }
        })?;
        self.stats.notices.increment();
        Ok(())
    }
}

impl History {
    /// A frame's place in the output stream, which starts with the first frame shown.
    fn position(&mut self, time: Timestamp) -> Duration {
        time.since(*self.first_shown.get_or_insert(time))
    }
}

/// The headline and the advice that replace the picture.
fn notice_for(outage: Outage) -> (Message, Message) {
    match outage {
        Outage::NoSignal => (Message::NoSignal, Message::NoSignalAdvice),
        Outage::NoLock => (Message::NoSignal, Message::NoLockAdvice),
        Outage::NoDevice => (Message::NoSignal, Message::NoDeviceAdvice),
        Outage::Corrupted => (Message::NoSignal, Message::CorruptedAdvice),
        Outage::Stalled | Outage::Failed => (Message::NoSignal, Message::DeviceFaultAdvice),
        Outage::OutOfRange | Outage::Unsupported => (Message::UnsupportedSignal, Message::UnsupportedSignalAdvice),
    }
}
