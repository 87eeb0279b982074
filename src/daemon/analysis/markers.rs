//! Turns the pipeline's updates into markers for the display thread, and into the chime.

use std::sync::mpsc::SyncSender;

use triple_buffer::Input;

use crate::daemon::exchange::FrameInfo;
use crate::daemon::settings::Settings;
use crate::daemon::video_path::layers::MarkerLayer;
use crate::model::card::Card;
use crate::overlay;
use crate::pipeline::Update;
use crate::pipeline::events::Event;
use crate::procedure::Arm;
use crate::time::Timestamp;

pub struct MarkerPublisher {
    layer: Input<Option<MarkerLayer>>,
    chime: SyncSender<Timestamp>,
    /// A lesion has been found, but no result that shows it has come in time to be drawn.
    is_chime_due: bool,
}

impl MarkerPublisher {
    pub fn new(layer: Input<Option<MarkerLayer>>, chime: SyncSender<Timestamp>) -> Self {
        Self { layer, chime, is_chime_due: false }
    }

    pub(super) fn clear(&mut self) {
        self.layer.write(None);
        self.is_chime_due = false;
    }

    pub(super) fn publish(&mut self, settings: &Settings, arm: Arm, card: &Card, frame: &FrameInfo, update: &Update) {
        let markers =
            overlay::markers(&settings.style, card, &arm.shown(&update.reading), frame.layout, frame.target.area);
        if markers.is_empty() {
            return self.clear();
        }
        self.layer.write(Some(MarkerLayer {
            captured: frame.captured,
            texture: update.texture.clone(),
            markers,
            follow_motion: settings.live.markers.follow_motion,
        }));
        self.is_chime_due |= update.events.iter().any(|event| matches!(event, Event::LesionFound { .. }));
    }

    /// Called when the markers just published are fresh enough to be drawn.
    pub(super) fn announce(&mut self, now: Timestamp, is_audible: bool) {
        if self.is_chime_due && is_audible {
            // If the chime thread is busy, it is chiming already.
            let _ = self.chime.try_send(now);
        }
        self.is_chime_due = false;
    }
}
