//! The markers of one analysed frame, and their places on a later one.

use std::time::Duration;

use super::patch::Patch;
use crate::findings::MAX_FINDINGS;
use crate::pixels::band::Band;
use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameMut};
use crate::pixels::geometry::{Point, Rect, Shift};
use crate::scene::motion::Texture;

/// One lesion's marker and label.
#[derive(Clone, Debug)]
pub(super) struct LesionMarker {
    pub patch: Patch,
    pub centre: Point,
    /// How long before the analysed frame the model last saw the lesion.
    pub unseen_for: Duration,
}

#[derive(Clone, Debug)]
pub struct MarkerSet {
    layout: Layout,
    area: Rect,
    pub(super) lesions: heapless::Vec<LesionMarker, MAX_FINDINGS>,
    /// The key to the layers in EUS. It does not move with the picture, and shows while any lesion does.
    pub(super) key: Patch,
}

/// Each marker's shift, or `None` if it is not to be drawn.
pub type Shifts = heapless::Vec<Option<Shift>, MAX_FINDINGS>;

impl MarkerSet {
    pub(super) fn new(layout: Layout, area: Rect) -> Self {
        Self { layout, area, lesions: heapless::Vec::new(), key: Patch::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.lesions.is_empty()
    }

    /// Where the lesions of the frame `analysed` are in `frame`. Those of another scene have no place, and neither
    /// have those that the model last saw more than `max_unseen` before `analysed`.
    pub fn follow(&self, analysed: &Texture, frame: &Frame, max_unseen: Duration) -> Shifts {
        if self.is_empty() || frame.layout != self.layout {
            return Shifts::new();
        }
        let now = Texture::of(frame, self.area);
        let shift = |marker: &LesionMarker| {
            if marker.unseen_for <= max_unseen { analysed.shift(&now, marker.centre) } else { None }
        };
        self.lesions.iter().map(shift).collect()
    }

    /// What there is to draw, each with its shift.
    pub fn patches_at(&self, shifts: &[Option<Shift>]) -> impl Iterator<Item = (&Patch, Shift)> {
        let markers = self.lesions.iter().zip(shifts).filter_map(|(marker, &shift)| Some((&marker.patch, shift?)));
        markers.chain(shifts.iter().any(Option::is_some).then_some((&self.key, Shift::zero())))
    }

    pub fn apply_at(&self, shifts: &[Option<Shift>], frame: &mut FrameMut) {
        for (patch, shift) in self.patches_at(shifts) {
            patch.draw_shifted(&mut Band::whole(frame), shift);
        }
    }

    /// For the analysed frame itself.
    pub fn apply(&self, frame: &mut FrameMut) {
        self.apply_at(&[Some(Shift::zero()); MAX_FINDINGS][..self.lesions.len()], frame);
    }
}
