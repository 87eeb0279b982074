//! A few rows of a frame, and what draws on them.

use std::ops::Range;

use super::format::Layout;
use super::frame::FrameMut;

/// Whole rows of a frame.
pub struct Band<'a> {
    /// Of the whole frame.
    pub frame: Layout,
    /// The frame's row that the band starts with. It is even.
    pub top: u32,
    pub pixels: FrameMut<'a>,
}

impl<'a> Band<'a> {
    pub fn whole(frame: &'a mut FrameMut) -> Self {
        Self { frame: frame.layout, top: 0, pixels: frame.crop_mut(frame.layout.rect()) }
    }

    pub fn rows(&self) -> Range<u32> {
        self.top..self.top + self.pixels.layout.height
    }
}

/// What is drawn on a frame, a band at a time and on several threads at once.
pub trait Overlay: Sync {
    /// Whether [`Self::draw`] may change any of these rows.
    fn touches(&self, rows: Range<u32>) -> bool;

    fn draw(&self, band: &mut Band);
}

/// Draws nothing.
pub struct NoOverlay;

impl Overlay for NoOverlay {
    fn touches(&self, _: Range<u32>) -> bool {
        false
    }

    fn draw(&self, _: &mut Band) {}
}
