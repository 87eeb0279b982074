//! Decides what is drawn on a frame, and draws it. This is where markers and the status expire. No I/O, no clock.

use std::ops::Range;
use std::time::Duration;

use super::layers::{MarkerLayer, StatusLayer};
use crate::overlay::{Patch, Shifts};
use crate::pixels::band::{Band, Overlay};
use crate::pixels::frame::{Frame, FrameMut};
use crate::pixels::geometry::Shift;
use crate::time::budgets::STATUS_MAX_AGE;
use crate::time::{MaxAge, Timestamp};

/// How long each step of the spinner lasts.
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// What goes on one frame.
pub struct Composition<'a> {
    /// With how much longer they stay fresh.
    markers: Option<(&'a MarkerLayer, Duration)>,
    shifts: Shifts,
    patches: [Option<&'a Patch>; 6],
}

impl<'a> Composition<'a> {
    pub fn new(
        now: Timestamp,
        max_result_age: MaxAge,
        is_delayed: bool,
        status: &'a StatusLayer,
        markers: Option<&'a MarkerLayer>,
    ) -> Self {
        let banner = is_delayed.then_some(&*status.video_delayed);
        if is_delayed && status.is_keyed {
            // The picture on the monitor is on time, so markers that are placed on a late frame would lie beside
            // their lesions.
            return Self { markers: None, shifts: Shifts::new(), patches: [banner, None, None, None, None, None] };
        }
        if !STATUS_MAX_AGE.is_fresh(status.updated, now) {
            // Without a true status nothing says what the markers mean, or whether they are switched on.
            let stale = &*status.stale_status;
            let patches = [Some(&stale.corners), Some(&stale.text), None, None, None, banner];
            return Self { markers: None, shifts: Shifts::new(), patches };
        }
        let markers = match markers {
            Some(layer) if status.markers_on => max_result_age.time_left(layer.captured, now).map(|left| (layer, left)),
            _ => None,
        };
        let spinner = &status.status.spinner;
        let step = (now.since_start().as_millis() / SPINNER_STEP.as_millis()) as usize;
        let patches = [
            Some(&status.status.corners),
            Some(&status.status.text),
            spinner.get(step % spinner.len().max(1)),
            status.attention_inset.as_deref(),
            status.setup_page.as_deref(),
            banner,
        ];
        Self { markers, shifts: Shifts::new(), patches }
    }

    /// Whether [`Self::place_markers`] has anything to do.
    pub fn has_fresh_markers(&self) -> bool {
        self.markers.is_some()
    }

    /// Finds where each marker's tissue now is. None is drawn if `frame` shows another scene, and one whose
    /// lesion the model has missed expires by when it was last seen.
    pub fn place_markers(&mut self, frame: &Frame) {
        let Some((layer, time_left)) = self.markers else { return };
        self.shifts = layer.markers.follow(&layer.texture, frame, time_left);
        if !layer.follow_motion {
            for shift in self.shifts.iter_mut().flatten() {
                *shift = Shift::zero();
            }
        }
    }

    /// When the frame was captured whose markers are drawn, if any are.
    pub fn markers_captured(&self) -> Option<Timestamp> {
        let (layer, _) = self.markers?;
        self.shifts.iter().any(Option::is_some).then_some(layer.captured)
    }

    /// Draws on a whole frame.
    pub fn apply(&self, frame: &mut FrameMut) {
        self.draw(&mut Band::whole(frame));
    }

    /// In the order of drawing.
    fn all_patches(&self) -> impl Iterator<Item = (&Patch, Shift)> {
        let markers = self.markers.iter().flat_map(|(layer, _)| layer.markers.patches_at(&self.shifts));
        markers.chain(self.patches.iter().flatten().map(|&patch| (patch, Shift::zero())))
    }
}

impl Overlay for Composition<'_> {
    fn touches(&self, rows: Range<u32>) -> bool {
        self.all_patches().any(|(patch, shift)| patch.touches_shifted(rows.clone(), shift))
    }

    fn draw(&self, band: &mut Band) {
        for (patch, shift) in self.all_patches() {
            patch.draw_shifted(band, shift);
        }
    }
}
