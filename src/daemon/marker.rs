//! Turns the analysis process's results into markers, the attention map and the chime.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use super::exchange::Offer;
use super::presenter::Markers;
use super::shared::Shared;
use crate::findings::Reading;
use crate::findings::attention::Attention;
use crate::findings::tracker::Tracker;
use crate::model::card::Mode;
use crate::overlay;
use crate::scene::motion::{LumaThumbnail, Texture};

/// What the attention inset shows.
pub struct Explanation {
    pub captured: Duration,
    pub luma_thumbnail: LumaThumbnail,
    pub attention: Option<Attention>,
}

pub struct Marker {
    tracker: Tracker,
    tracked: Option<Mode>,
    /// The highest identity that has had its chance of a chime.
    announced: u32,
    markers: triple_buffer::Input<Option<Markers>>,
    chime: SyncSender<Duration>,
}

impl Marker {
    pub fn new(markers: triple_buffer::Input<Option<Markers>>, chime: SyncSender<Duration>) -> Self {
        Self { tracker: Tracker::new(Duration::ZERO), tracked: None, announced: 0, markers, chime }
    }

    /// For when another model takes over.
    pub fn clear(&mut self) {
        self.tracker.clear();
        self.markers.write(None);
    }

    pub fn mark(&mut self, shared: &Shared, offer: Offer, mut reading: Reading, luma_thumbnail: LumaThumbnail) {
        let (now, settings, switches) = (shared.now(), shared.settings(), shared.switches());
        let Some(model) = shared.health.lock().result(now, offer.mode, offer.captured, offer.period) else { return };
        if self.tracked.replace(offer.mode) != Some(offer.mode) {
            self.tracker.clear();
        }
        let (attention, texture) = (reading.attention.take(), Texture::new(&luma_thumbnail, offer.area));
        self.tracker.confirm = settings.config.markers.confirm();
        let reading = self.tracker.observe(&model.0, offer.captured, &texture, reading);
        let marks = overlay::markers(&settings.style, &model.0, &reading, offer.layout, offer.area);
        self.markers.write((!marks.is_empty()).then_some(Markers { captured: offer.captured, texture, marks }));

        let newest = reading.findings.iter().map(|finding| finding.id).max().unwrap_or(0);
        if newest > self.announced && now.saturating_sub(offer.captured) <= shared.config.latency.max_result_age() {
            self.announced = newest;
            if switches.sound && switches.markers {
                let _ = self.chime.try_send(now);
            }
        }
        *shared.explanation.lock() =
            switches.attention.then(|| Arc::new(Explanation { captured: offer.captured, luma_thumbnail, attention }));
    }
}
