//! The capture thread: shares each frame out to the display, the model and the survey.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use triple_buffer::{Input, Output};

use super::mailbox::{Arrival, Mailbox};
use super::stats::VideoStats;
use crate::config;
use crate::daemon::exchange::{self, FrameInfo};
use crate::daemon::threads::{Panicked, Stop, catch_panic};
use crate::os::doorbell::Doorbell;
use crate::os::{fault_injection, priority};
use crate::pipeline::routing::{Router, Routing};
use crate::pixels::format::Layout;
use crate::pixels::frame::Frame;
use crate::scene::thumbnail::Thumbnail;
use crate::time::{Clock, Timestamp};
use crate::video::{self, Source, VideoFrame};

/// How long analysis waits, at most, for the display to be done with a frame. They would otherwise compete for the
/// cores and the memory, and the picture comes first.
const DISPLAY_HEAD_START: Duration = Duration::from_millis(2);

/// A frame that is to be surveyed.
#[derive(Clone, Default)]
pub struct SurveyRequest {
    pub captured: Timestamp,
    pub time: Timestamp,
    pub thumbnail: Thumbnail,
}

/// The capture thread's ends of its channels to analysis.
pub struct ToAnalysis {
    pub routing: Output<Routing>,
    pub router: Router,
    pub pictures: exchange::Writer,
    pub surveys: Input<SurveyRequest>,
    /// Rung for each survey.
    pub doorbell: Arc<Doorbell>,
}

pub struct CaptureThread {
    pub clock: Clock,
    pub mailbox: Arc<Mailbox>,
    pub stats: Arc<VideoStats>,
    /// The newest frame's layout, for the status thread.
    pub layout: Input<Option<Layout>>,
    /// `None` in pass-through.
    pub analysis: Option<ToAnalysis>,
}

impl CaptureThread {
    /// Keeps the source running until the daemon stops or a recording ends. Frames come on GStreamer's own thread.
    pub fn run(mut self, source: &Source, settings: &config::Capture, stop: &Stop) -> anyhow::Result<()> {
        let stats = self.stats.clone();
        let is_recording = source.is_recording();
        let has_panicked = Arc::new(AtomicBool::new(false));
        let panic_flag = has_panicked.clone();
        // A panic must not unwind into GStreamer's C.
        let deliver = move |frame| {
            let delivered = catch_panic("capture", || {
                self.deliver(frame, is_recording);
                Ok(())
            });
            if delivered.is_err() {
                panic_flag.store(true, Relaxed);
            }
        };
        let is_stopping = || {
            fault_injection::checkpoint("capture-control");
            stop.is_requested() || has_panicked.load(Relaxed)
        };
        video::supervise(source, settings, deliver, |outage| stats.note_outage(outage), is_stopping)?;
        if has_panicked.load(Relaxed) { Err(Panicked("capture".into()).into()) } else { Ok(()) }
    }

    /// The display only reads a frame, so no model ever sees the overlay, and the picture need not wait for analysis.
    fn deliver(&mut self, frame: VideoFrame, is_recording: bool) {
        priority::raise_this_thread();
        fault_injection::checkpoint("capture");
        self.layout.write(Some(frame.layout()));
        let captured = self.clock.at(frame.captured);
        // A recording is analysed by its own clock, as `analyze` does, however unevenly it is decoded.
        let time = if is_recording { Timestamp::START + frame.position } else { captured };
        // A buffer that is too short for its format is dropped. If they all are, the display says NO SIGNAL.
        let _ = frame.read(|pixels| {
            self.send_to_display(frame.clone());
            self.mailbox.await_display(DISPLAY_HEAD_START);
            if let Some(analysis) = &mut self.analysis {
                analysis.send(pixels, captured, time, frame.period());
            }
        });
    }

    fn send_to_display(&self, frame: VideoFrame) {
        let period = frame.period();
        let time = self.clock.now();
        if self.mailbox.put(Arrival { frame, time }) {
            self.stats.dropped.increment();
        }
        self.stats.note_frame(time, period);
    }
}

impl ToAnalysis {
    fn send(&mut self, frame: &Frame, captured: Timestamp, time: Timestamp, period: Option<Duration>) {
        let route = self.router.route(self.routing.read(), time, frame.layout);
        if let Ok(target) = route.target {
            self.pictures.write(FrameInfo { captured, time, period, layout: frame.layout, target }, frame);
        }
        if route.needs_survey {
            let request = self.surveys.input_buffer_mut();
            request.captured = captured;
            request.time = time;
            request.thumbnail.take(frame);
            self.surveys.publish();
            self.doorbell.ring();
        }
    }
}
