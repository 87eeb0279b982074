//! Warnings about the video itself.

use euclid::vec2;

use super::labels::Message;
use super::patch::Patch;
use super::placement::Placement;
use super::shape::{AMBER, NAVY, WHITE};
use super::style::{Style, unit};
use crate::pixels::frame::FrameMut;
use crate::pixels::geometry::Point;

/// A warning across the top of the picture area.
pub fn banner(style: &Style, message: Message, placement: &Placement) -> Patch {
    let unit = unit(placement.layout);
    let space = placement.banner_area().to_f32().to_box2d();
    let middle = Point::new(space.center().x, space.min.y + 130.0 * unit);
    let text = style.text(style.message(message), 64.0 * unit, 0.9 * space.width());
    Patch::new(text.centred(middle, AMBER), placement.layout, placement.banner_area())
}

/// Replaces the whole picture with a notice.
pub fn notice(style: &Style, frame: &mut FrameMut, headline: Message, advice: Message) {
    let layout = frame.layout;
    let unit = unit(layout);
    let space = layout.rect().to_f32().to_box2d();
    frame.fill(NAVY);
    let lines = [(headline, 110.0, 0.0, AMBER), (advice, 40.0, 100.0, WHITE)].into_iter().filter_map(
        |(message, size, drop, ink)| {
            style
                .text(style.message(message), size * unit, 0.9 * space.width())
                .centred(space.center() + vec2(0.0, drop * unit), ink)
        },
    );
    Patch::new(lines, layout, layout.rect()).apply(frame);
}
