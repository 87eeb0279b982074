//! The display thread: takes the newest frame, blends in what is fresh enough, and shows it.

use std::sync::Arc;
use std::time::Duration;

use triple_buffer::Output;

use super::dresser::Dressing;
use super::shared::{self, STALL, Shared};
use super::status::Signal;
use super::timeliness::{Timeliness, Verdict};
use crate::overlay::{self, Patch};
use crate::video::{Screen, VideoFrame};

/// How long a source gets for its first frame.
const FIRST_FRAME: Duration = Duration::from_secs(1);

/// The markers for one analysed frame.
#[derive(Clone)]
pub struct Markers {
    pub captured: Duration,
    pub patch: Patch,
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
        super::priority::raise_this_thread();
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
        let is_due = |markers: &&Markers| {
            now.saturating_sub(markers.captured) <= latency.max_result_age() && !markers.patch.is_empty()
        };
        let (markers, dressing) = (self.markers.read().as_ref().filter(is_due), self.dressing.read());
        let banner = (verdict == Verdict::ShowAsDelayed).then_some(&dressing.delayed);
        let patches = [markers.map(|markers| &markers.patch), Some(&dressing.status), banner];
        self.shared.video.lock().showing_since = Some(now);
        self.screen
            .show(frame, position, |pixels| patches.into_iter().flatten().for_each(|patch| patch.apply(pixels)))?;

        let done = self.shared.now();
        self.timeliness.display_took(done - now);
        let (mut video, delay) = (self.shared.video.lock(), age + (done - now));
        (video.showing_since, video.last_served) = (None, Some(done));
        video.frames.shown += 1;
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
        let (headline, advice) = match self.shared.video.lock().signal(now) {
            Signal::Live => return Ok(()),
            Signal::None => ("NO SIGNAL", "Check the cable from the video processor, or use the direct cable."),
            Signal::Unsupported => {
                ("UNSUPPORTED SIGNAL", "Change the video processor's output format, or use the direct cable.")
            }
        };
        let position = self.position(now);
        self.shared.video.lock().showing_since = Some(now);
        self.screen.show_blank(position, |frame| overlay::notice(frame, headline, advice))?;
        let mut video = self.shared.video.lock();
        (video.showing_since, video.last_served) = (None, Some(self.shared.now()));
        Ok(())
    }

    fn position(&mut self, time: Duration) -> Duration {
        time.saturating_sub(*self.first_shown.get_or_insert(time))
    }
}
