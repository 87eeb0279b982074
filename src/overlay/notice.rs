//! Warnings about the video itself.

use euclid::vec2;

use super::labels::Message;
use super::patch::Patch;
use super::placement::Placement;
use super::shape::{AMBER, NAVY, WHITE};
use super::status::{StatusText, Tone, status};
use super::style::{Style, unit};
use crate::pixels::format::Layout;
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

/// A notice in the place of the status, for a keyer's output. `last` is where that was, if there has been a picture.
pub fn notice_beside(
    style: &Style,
    layout: Layout,
    last: Option<Placement>,
    headline: Message,
    advice: Message,
) -> Patch {
    let placement = last.filter(|last| last.layout == layout).unwrap_or(Placement::along_the_foot(layout));
    status(style, &StatusText::new(headline, Tone::Warning, [style.message(advice).into()]), &placement).text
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
