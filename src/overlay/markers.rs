//! Marks lesions: an outline, a box or brackets, a label, and for EUS the wall and a key to its layers.

use euclid::vec2;

use super::labels::Message;
use super::lettering::Text;
use super::marker_set::{LesionMarker, MarkerSet};
use super::patch::Patch;
use super::patch::label_cache::Appearance;
use super::shape::{AMBER, BLUE, GREY, MARKER, Shape, WHITE};
use super::style::{MarkerStyle, Style, unit};
use crate::findings::{Finding, Reading};
use crate::model::card::{Card, MarkerShape, Mode};
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Bounds, Point, Rect};

/// The gut wall from the lumen outward, and whether each layer is bright in ultrasound.
const LAYERS: [(&str, bool); 5] = [("M", true), ("MM", false), ("SM", true), ("PM", false), ("S", true)];
/// Capitals of this size are 16 minutes of arc on a 26-inch monitor at two metres.
const LABEL_SIZE: f32 = 44.0;

/// Empty when there is no finding, even if there is a wall.
pub fn markers(style: &Style, card: &Card, reading: &Reading, layout: Layout, area: Rect) -> MarkerSet {
    let (unit, space) = (unit(layout) * style.scale, area.to_f32().to_box2d());
    // The line keeps off the lesion's edge, which is what the endoscopist needs to see.
    let (width, gap) = (4.5 * unit, 14.0 * unit);
    let inside = space.inflate(-width.min(space.width() / 2.0), -width.min(space.height() / 2.0));
    let around = |finding: &Finding| finding.bounds().inflate(gap, gap).intersection_unchecked(&inside);
    let mut taken: Vec<Bounds> = reading.findings.iter().map(around).collect();
    let mut marks = MarkerSet::new(layout, area);
    for (index, finding) in reading.findings.iter().enumerate() {
        let walls = reading.wall.iter().filter(|_| index == 0);
        let mut shapes: Vec<_> =
            walls.filter_map(|edge| Shape::line(edge.iter().copied(), true, BLUE, 3.5 * unit)).collect();
        let bounds = around(finding);
        match (style.marker, card.marker) {
            (MarkerStyle::Outline, _) | (MarkerStyle::Auto, MarkerShape::Outline) => {
                let points = widened(finding, gap).map(|point| point.clamp(inside.min, inside.max));
                shapes.extend(Shape::line(points, true, MARKER, width));
            }
            (MarkerStyle::Box, _) | (MarkerStyle::Auto, MarkerShape::Box) => {
                shapes.extend(Shape::rectangle(bounds, MARKER, width))
            }
            (MarkerStyle::Brackets, _) => {
                shapes.extend(Shape::corners(bounds, bounds.width().min(bounds.height()) / 4.0, MARKER, 1.3 * width));
            }
        }
        let wording = match (finding.label(card), card.mode) {
            (Some((name, _)), Mode::Colon) => Some((style.labels.class(name).to_owned(), MARKER)),
            // In steps, or the figure would never stand still.
            (Some((name, probability)), Mode::Eus) => Some((
                format!("{} {:.0}%", style.labels.class(name), (probability * 20.0).floor().min(19.0) * 5.0),
                MARKER,
            )),
            (None, _) => finding.is_uncertain(card).then(|| (style.message(Message::Uncertain).into(), WHITE)),
        };
        let mut patch = Patch::new(shapes, layout, area);
        if let Some((wording, ink)) = wording {
            let text = style.text(&wording, LABEL_SIZE * unit, inside.width());
            let place = label_place(&text, bounds, inside, &taken);
            taken.push(place);
            let baseline = place.min + vec2(0.0, text.size);
            style
                .label_cache
                .add(&mut patch, Appearance { wording, ink, size: text.size }, baseline, || text.at(baseline, ink));
        }
        marks.lesions.extend([LesionMarker {
            patch,
            centre: finding.bounds().center(),
            unseen_for: finding.unseen_for,
        }]);
    }
    let has_layers =
        card.mode == Mode::Eus && card.classes.iter().all(|class| LAYERS.iter().any(|(layer, _)| layer == class));
    if let Some(largest) = reading.findings.first().filter(|_| has_layers) {
        let lit = largest.label(card).map(|(layer, _)| layer);
        let appearance = Appearance { wording: lit.unwrap_or_default().into(), ink: AMBER, size: unit };
        marks.key = Patch::new([], layout, area);
        style.label_cache.add(&mut marks.key, appearance, Point::new(space.max.x, space.min.y), || {
            layer_key(style, lit, space, unit)
        });
    }
    marks
}

/// The outline, smoothed and moved outward by `gap`.
fn widened(finding: &Finding, gap: f32) -> impl Iterator<Item = Point> {
    let (points, count) = (&finding.outline, finding.outline.len());
    let at = move |index: usize| points[index % count].to_vector();
    let outward = (0..count).map(|index| at(index).cross(at(index + 1))).sum::<f32>().signum();
    (3 * count..4 * count).map(move |index| {
        let along = (at(index + 3) - at(index - 3)).try_normalize().unwrap_or_default();
        let smooth = (at(index - 2) + at(index + 2) + (at(index - 1) + at(index + 1)) * 4.0 + at(index) * 6.0) / 16.0;
        (smooth + vec2(along.y, -along.x) * outward * gap).to_point()
    })
}

/// Above the marker, or else below or beside it: wherever the label covers least of any lesion or other label.
fn label_place(text: &Text, marker: Bounds, space: Bounds, taken: &[Bounds]) -> Bounds {
    let size = euclid::size2(text.width(), 1.4 * text.size);
    let (middle, gap) = (marker.center() - size.to_vector() / 2.0, 0.3 * text.size);
    let corners = [
        Point::new(middle.x, marker.min.y - size.height),
        Point::new(middle.x, marker.max.y),
        Point::new(marker.min.x - size.width - gap, middle.y),
        Point::new(marker.max.x + gap, middle.y),
    ];
    let places = corners.map(|corner| Bounds::from_origin_and_size(corner.min(space.max - size).max(space.min), size));
    let covered = |place: &Bounds| {
        taken.iter().filter_map(|other| other.intersection(place)).map(|part| part.area()).sum::<f32>() as u32
    };
    places.into_iter().min_by_key(|place| covered(place) / (1 + size.area() as u32 / 10)).expect("there are four")
}

/// Five bars in the picture's top right corner, which a round scan leaves empty.
fn layer_key(style: &Style, lit: Option<&str>, space: Bounds, unit: f32) -> impl Iterator<Item = Shape> {
    (0_u8..).zip(LAYERS).flat_map(move |(row, (name, bright))| {
        let left = Point::new(space.max.x - 140.0 * unit, space.min.y + (34.0 + 27.0 * f32::from(row)) * unit);
        let (bar, letters) = match (lit == Some(name), bright) {
            (true, _) => (AMBER, AMBER),
            (false, true) => (WHITE, GREY),
            (false, false) => ([70; 3], GREY),
        };
        let bar = Shape::line([left, left + vec2(48.0 * unit, 0.0)], false, bar, 15.0 * unit);
        let name = style.text(style.labels.class(name), 24.0 * unit, 66.0 * unit);
        [bar, name.at(left + vec2(66.0, 9.0) * unit, letters)].into_iter().flatten()
    })
}
