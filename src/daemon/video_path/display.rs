//! The display thread: takes the newest frame, draws on it what is still fresh, and shows it.

use std::sync::Arc;
use std::time::Duration;

use triple_buffer::Output;

use super::compositor::Composition;
use super::layers::{MarkerLayer, StatusLayer};
use super::mailbox::{Arrival, Mailbox};
use super::pacing::Refresh;
use super::stats::{VideoStats, signal_timeout};
use super::timeliness::{FrameAction, Timeliness};
use crate::config::Latency;
use crate::daemon::status::Signal;
use crate::daemon::threads::Stop;
use crate::os::{fault_injection, priority};
use crate::overlay::{self, Message};
use crate::pixels::band::NoOverlay;
use crate::time::budgets::{FIRST_FRAME_WITHIN, NO_SIGNAL_AFTER, STATUS_MAX_AGE};
use crate::time::{Clock, Timestamp};
use crate::video::{Outage, Screen, Shown, VideoFrame};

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
    /// `None` unless a monitor has flipped.
    refresh: Option<Refresh>,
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
        let mut history = History { timeliness, last_marked: None, first_shown: None, refresh: None };
        let mut notice_due = if self.shows_notices { self.clock.now() + FIRST_FRAME_WITHIN } else { Timestamp::NEVER };
        loop {
            self.stats.display_rounds.increment();
            fault_injection::checkpoint("display");
            // Read first, so that the last frame of a recording is still shown.
            let is_stopping = stop.is_requested();
            let wait = if is_stopping { Duration::ZERO } else { notice_due.since(self.clock.now()).min(LONGEST_WAIT) };
            if let Some(arrival) = self.mailbox.take(wait) {
                let (frame, taken) = self.newest_for_next_refresh(arrival, history.refresh);
                let timeout = signal_timeout(frame.period());
                self.show(frame, taken, &mut history)?;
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

    /// Also gives the time at which the frame was taken. A wait in vain is part of the display's own time over it.
    fn newest_for_next_refresh(&self, arrival: Arrival, refresh: Option<Refresh>) -> (VideoFrame, Timestamp) {
        let now = self.clock.now();
        let due = arrival.frame.period().map(|period| arrival.time + period);
        let wait = refresh.zip(due).and_then(|(refresh, due)| refresh.wait_for_newer(now, due));
        let Some(newer) = wait.and_then(|wait| self.mailbox.take(wait)) else { return (arrival.frame, now) };
        self.stats.dropped.increment();
        (newer.frame, self.clock.now())
    }

    fn show(&mut self, frame: VideoFrame, taken: Timestamp, history: &mut History) -> anyhow::Result<()> {
        let now = self.clock.now();
        let age = frame.captured.elapsed().saturating_sub(now.since(taken));
        let limit = self.latency.max_video_at(frame.transfer_time(), history.refresh.map(|refresh| refresh.period));
        history.timeliness.set_limit(limit);
        let action = history.timeliness.judge(taken, age);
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
        let shown = self.screen.present(frame, position, &composition)?;

        self.stats.shown.increment();
        let Some(done) = shown.time().map(|time| self.clock.at(time)) else { return Ok(()) };
        if let Shown::Flipped(flip) = shown {
            let drawing_takes = self.clock.at(flip.committed).since(now);
            history.refresh = Some(Refresh { last: done, period: flip.mode.period(), drawing_takes });
        }
        history.timeliness.display_took(done.since(taken));
        let delay = age + done.since(taken);
        self.stats.video_delays.record(delay);
        if delay > limit {
            self.stats.late.increment();
        }
        self.stats.seen.increment();
        if !is_delayed {
            self.stats.seen_live.increment();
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
        let mut frame = self.screen.blank_frame()?;
        let position = history.position(now);
        if self.screen.is_keyed() {
            // The processor's picture may well be on the monitor, so the notice keeps beside it.
            let notice = overlay::notice_beside(&status.style, frame.layout(), status.placement, headline, advice);
            self.screen.present(frame, position, &notice)?;
        } else {
            frame.write(|pixels| {
                overlay::notice(&status.style, pixels, headline, advice);
                if let Some(facts) = &status.setup_facts
                    && STATUS_MAX_AGE.is_fresh(status.updated, now)
                {
                    overlay::setup_page(&status.style, pixels.layout, None, facts).apply(pixels);
                }
            })?;
            self.screen.present(frame, position, &NoOverlay)?;
        }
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
