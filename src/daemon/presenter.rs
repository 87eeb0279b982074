//! The display thread: takes the newest frame, blends in what is fresh enough, and shows it.

use std::sync::Arc;
use std::time::Duration;

use triple_buffer::Output;

use super::dresser::Dressing;
use super::shared::{self, STALL, Shared};
use super::status::Signal;
use super::timeliness::{Timeliness, Verdict};
use crate::overlay::{self, MarkerSet, Message, Shifts};
use crate::pixels::geometry::Shift;
use crate::scene::motion::Texture;
use crate::video::{Outage, Screen, VideoFrame};

/// How long a source gets for its first frame.
const FIRST_FRAME: Duration = Duration::from_secs(1);

/// How long each step of the sign of life lasts.
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// The markers for one analysed frame.
#[derive(Clone)]
pub struct Markers {
    pub captured: Duration,
    pub texture: Texture,
    pub marks: MarkerSet,
}

impl Markers {
    /// Where they belong on `frame`, if they are to be drawn at all.
    fn places(&self, shared: &Shared, frame: &VideoFrame, now: Duration) -> Option<Shifts> {
        let slack = shared.config.latency.max_result_age().checked_sub(now.saturating_sub(self.captured));
        let slack = slack.filter(|_| shared.switches().markers)?;
        let mut places = frame.read(|pixels| self.marks.follow(&self.texture, pixels, slack)).ok()?;
        if !shared.settings().config.markers.follow_motion {
            places.iter_mut().flatten().for_each(|shift| *shift = Shift::zero());
        }
        Some(places)
    }
}

pub struct Presenter {
    shared: Arc<Shared>,
    screen: Screen,
    is_recording: bool,
    markers: Output<Option<Markers>>,
    dressing: Output<Dressing>,
    timeliness: Timeliness,
    /// The capture time of the markers that were last drawn.
    last_drawn: Option<Duration>,
    first_shown: Option<Duration>,
}

impl Presenter {
    pub fn new(
        shared: Arc<Shared>,
        screen: Screen,
        is_recording: bool,
        markers: Output<Option<Markers>>,
        dressing: Output<Dressing>,
    ) -> Self {
        let timeliness = Timeliness::new(shared.config.latency.max_video());
        Self { shared, screen, is_recording, markers, dressing, timeliness, last_drawn: None, first_shown: None }
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        crate::os::priority::raise_this_thread();
        let shown = self.show_all();
        self.screen.close();
        shown
    }

    fn show_all(&mut self) -> anyhow::Result<()> {
        let mut patience = FIRST_FRAME;
        loop {
            match self.shared.take_frame(patience) {
                Some(frame) => {
                    patience = shared::patience(&frame);
                    self.show(frame)?;
                }
                None if self.shared.is_stopping() => return Ok(()),
                // A recording that stutters has lost no signal, and notices would be frames that it never had.
                None if self.is_recording => {}
                None => {
                    patience = STALL;
                    self.show_notice()?;
                }
            }
        }
    }

    fn show(&mut self, frame: VideoFrame) -> anyhow::Result<()> {
        let (latency, now, age) = (self.shared.config.latency, self.shared.now(), frame.captured.elapsed());
        let verdict = self.timeliness.judge(now, age);
        if verdict == Verdict::Skip {
            let frames = &mut self.shared.video.lock().frames;
            (frames.dropped, frames.late) = (frames.dropped + 1, frames.late + 1);
            return Ok(());
        }
        let position = self.position(self.shared.time_of(frame.captured));
        let (markers, dressing) = (self.markers.read().as_ref(), self.dressing.read());
        let places = markers.and_then(|markers| markers.places(&self.shared, &frame, now)).unwrap_or_default();
        let markers = markers.filter(|_| places.iter().any(Option::is_some));
        let status = &*dressing.status;
        let spinner =
            status.spinner.get((now.as_millis() / SPINNER_STEP.as_millis()) as usize % status.spinner.len().max(1));
        let banner = (verdict == Verdict::ShowAsDelayed).then_some(&*dressing.delayed);
        let patches = [
            Some(&status.corners),
            Some(&status.text),
            spinner,
            dressing.inset.as_deref(),
            dressing.setup.as_deref(),
            banner,
        ];
        self.shared.video.lock().showing_since = Some(now);
        self.screen.show(frame, position, |pixels| {
            markers.inspect(|markers| markers.marks.apply_at(&places, pixels));
            patches.into_iter().flatten().for_each(|patch| patch.apply(pixels));
        })?;

        let done = self.shared.now();
        self.timeliness.display_took(done - now);
        let (mut video, delay) = (self.shared.video.lock(), age + (done - now));
        (video.showing_since, video.last_served) = (None, Some(done));
        video.frames.shown += 1;
        video.has_shown_picture |= self.screen.is_seen();
        video.shown_live += u64::from(verdict == Verdict::Show && self.screen.is_seen());
        video.frames.late += u64::from(delay > latency.max_video());
        video.video_delays.record(delay);
        if let Some(markers) = markers {
            video.frames.marked += 1;
            if self.last_drawn.replace(markers.captured) != Some(markers.captured) {
                video.marker_delays.record(done.saturating_sub(markers.captured));
            }
        }
        Ok(())
    }

    fn show_notice(&mut self) -> anyhow::Result<()> {
        let now = self.shared.now();
        let (headline, advice) = match self.shared.video.lock() {
            video if video.signal(now) == Signal::Live => return Ok(()),
            video => notice_for(video.outage),
        };
        let position = self.position(now);
        self.shared.video.lock().showing_since = Some(now);
        self.screen.show_blank(position, |frame| {
            overlay::notice(&self.shared.settings().style, frame, headline, advice);
            if self.shared.switches().setup {
                super::setup::page(&self.shared, frame.layout, None).apply(frame);
            }
        })?;
        let mut video = self.shared.video.lock();
        (video.showing_since, video.last_served) = (None, Some(self.shared.now()));
        Ok(())
    }

    fn position(&mut self, time: Duration) -> Duration {
        time.saturating_sub(*self.first_shown.get_or_insert(time))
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
