//! Warnings about the video itself.

use euclid::vec2;

use super::labels::Word;
use super::patch::Patch;
use super::placement::Placement;
use super::shape::{AMBER, WHITE};
use super::style::{Style, unit};
use crate::picture::frame::FrameMut;
use crate::picture::geometry::Point;

/// A warning across the top of the picture area.
pub fn banner(style: &Style, word: Word, placement: &Placement) -> Patch {
    let (unit, room) = (unit(placement.layout), placement.stage().to_f32().to_box2d());
    let middle = Point::new(room.center().x, room.min.y + 130.0 * unit);
    let text = style.text(style.say(word), 64.0 * unit, 0.9 * room.width());
    Patch::new(text.centred(middle, AMBER), placement.layout, placement.stage())
}

/// Replaces the whole picture with a notice.
pub fn notice(style: &Style, frame: &mut FrameMut, headline: Word, advice: Word) {
    let layout = frame.layout;
    let (unit, room) = (unit(layout), layout.rect().to_f32().to_box2d());
    frame.fill([16, 24, 48]);
    let lines = [(headline, 110.0, 0.0, AMBER), (advice, 40.0, 100.0, WHITE)].into_iter().filter_map(
        |(word, size, drop, ink)| {
            style
                .text(style.say(word), size * unit, 0.9 * room.width())
                .centred(room.center() + vec2(0.0, drop * unit), ink)
        },
    );
    Patch::new(lines, layout, layout.rect()).apply(frame);
}
