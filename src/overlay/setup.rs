//! The set-up page: a test pattern, the edges of the frame and of the picture area, and facts for a technician.

use euclid::{size2, vec2};

use super::patch::Patch;
use super::shape::{AMBER, Ink, MARKER, PALE, Shape, WHITE};
use super::style::{Style, unit};
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Bounds, Rect};

/// 75% bars, and greys whose two ends show whether the monitor clips the range.
const BARS: [Ink; 7] = [[191; 3], [191, 191, 0], [0, 191, 191], [0, 191, 0], [191, 0, 191], [191, 0, 0], [0, 0, 191]];
const GREYS: [u8; 11] = [0, 8, 16, 48, 88, 128, 168, 208, 239, 247, 255];

/// `facts` are names and values. The live picture stays visible round the page.
pub fn setup_page(style: &Style, layout: Layout, picture: Option<Rect>, facts: &[(&str, String)]) -> Patch {
    let frame = layout.rect().to_f32().to_box2d();
    let area = picture.unwrap_or(layout.rect()).to_f32().to_box2d();
    let wanted = size2(1000.0, 330.0 + 42.0 * facts.len() as f32);
    let unit = unit(layout).min(0.9 * area.width() / wanted.width).min(0.9 * area.height() / wanted.height);
    let page = Bounds::from_origin_and_size(area.center() - wanted.to_vector() * unit / 2.0, wanted * unit);
    let start = page.min + vec2(30.0, 30.0) * unit;
    let width = page.width() - 60.0 * unit;
    let mut shapes: Vec<_> = Shape::rectangle(frame.inflate(-1.0, -1.0), WHITE, 2.0).into_iter().collect();
    shapes.extend(picture.and_then(|_| Shape::rectangle(area.inflate(-6.0 * unit, -6.0 * unit), MARKER, 4.0 * unit)));
    shapes.extend(Shape::plate(page, [24, 32, 52], 14.0 * unit));
    shapes.extend(style.text("SET-UP", 44.0 * unit, width).at(start + vec2(0.0, 36.0 * unit), AMBER));
    for (inks, top, height) in [(&BARS[..], 64.0, 130.0), (&GREYS.map(|grey| [grey; 3]), 194.0, 60.0)] {
        let step = width / inks.len() as f32;
        let cell = |index: u8| {
            Bounds::from_origin_and_size(start + vec2(step * f32::from(index), top * unit), size2(step, height * unit))
        };
        shapes.extend((0..).zip(inks).filter_map(|(index, &ink)| Shape::plate(cell(index).round(), ink, 0.0)));
    }
    for (row, (name, value)) in (0_u8..).zip(facts) {
        let left = start + vec2(0.0, 300.0 + 42.0 * f32::from(row)) * unit;
        shapes.extend(style.text(name, 28.0 * unit, 220.0 * unit).at(left, PALE));
        shapes.extend(style.text(value, 28.0 * unit, width - 240.0 * unit).at(left + vec2(240.0 * unit, 0.0), WHITE));
    }
    Patch::new(shapes, layout, layout.rect())
}
