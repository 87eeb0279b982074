//! Keeps the source running, and shares each frame out: to the surveyor, the model and the display.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use super::exchange::{Offer, Writer};
use super::shared::Shared;
use crate::os::scheduling::{self, TimeSlice};
use crate::scene::survey::Surveyor;
use crate::scene::thumbnail::Thumbnail;
use crate::video::{self, Source, VideoFrame};

/// How long a frame gets to reach the display before its survey competes with it for a core.
const HEAD_START: Duration = Duration::from_millis(2);

/// The work of the capture thread. One thumbnail goes back and forth, so that none is allocated.
struct Intake {
    shared: Arc<Shared>,
    offers: Writer,
    to_survey: SyncSender<Thumbnail>,
    surveyed: Receiver<Thumbnail>,
    last_survey: Duration,
}

/// Returns when the daemon stops or a recording ends.
pub fn run(shared: &Arc<Shared>, source: &Source, offers: Writer) -> anyhow::Result<()> {
    let ((to_survey, thumbnails), (give_back, surveyed)) = (sync_channel(1), sync_channel(1));
    give_back.send(Thumbnail::default())?;
    super::spawn("surveyor", shared, move |shared| {
        // It is woken just as a frame is on its way.
        scheduling::request(TimeSlice::Long);
        let mut surveyor = Surveyor::default();
        let mut misfit = None;
        for thumbnail in thumbnails {
            std::thread::sleep(HEAD_START);
            surveyor.fixed_area = shared.settings().config.picture.fixed_area();
            let survey = surveyor.observe(shared.now(), &thumbnail);
            let (free_space, mut video) = (Arc::new(surveyor.free_space().clone()), shared.video.lock());
            (video.survey, video.free_space) = (Some(survey), free_space);
            drop(video);
            let size = (surveyor.fixed_area.is_some() && surveyor.fixed_area != survey.area)
                .then_some(survey.layout.rect().size);
            if let Some(size) = size.filter(|_| std::mem::replace(&mut misfit, size) != size) {
                log::warn!(
                    "[picture] area lies outside a {}×{} frame, so the area is found automatically",
                    size.width,
                    size.height
                );
            }
            give_back.send(thumbnail)?;
        }
        Ok(())
    })?;
    let mut intake = Intake { shared: shared.clone(), offers, to_survey, surveyed, last_survey: Duration::ZERO };
    let (deliver, report) = (move |frame| intake.take(frame), |outage| shared.signal_is_lost(outage));
    video::supervise(source, &shared.config.capture, deliver, report, || shared.is_stopping())
}

impl Intake {
    /// The display cannot draw on the frame while it is held here, so no model ever sees the overlay.
    fn take(&mut self, frame: VideoFrame) {
        crate::os::priority::raise_this_thread();
        let (captured, layout) = (self.shared.time_of(frame.captured), frame.layout());
        let survey = self.shared.video.lock().survey.filter(|survey| survey.layout == layout);
        let target = survey
            .and_then(|survey| survey.target(self.shared.switches().mode.fixed()))
            .filter(|&(mode, _)| !self.shared.settings().config.models.is_off(mode));
        // The display draws on a copy of a frame that is not ours, so it need not wait for this reading.
        let goes_first = !frame.is_writable();
        let read = frame.read(|pixels| {
            if goes_first {
                self.shared.put_frame(frame.clone());
                // The kernel often wakes the display thread on this very core.
                std::thread::yield_now();
            }
            if let Some((mode, area)) = target {
                self.offers.offer(Offer { captured, period: frame.period(), mode, layout, area }, pixels);
            }
            if survey.is_none_or(|survey| survey.is_due(self.last_survey, captured))
                && let Ok(mut thumbnail) = self.surveyed.try_recv()
            {
                thumbnail.take(pixels);
                self.last_survey = captured;
                let _ = self.to_survey.try_send(thumbnail);
            }
        });
        // A buffer too short for its format is dropped. If they all are, the display says "no signal".
        if read.is_ok() && !goes_first {
            self.shared.put_frame(frame);
        }
    }
}
