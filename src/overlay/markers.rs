//! Marks lesions: an outline, a box or brackets, a label, and for EUS the wall and a key to its layers.

use euclid::vec2;

use super::labels::Message;
use super::lettering::Text;
use super::marker_set::{LesionMarker, MarkerSet};
use super::patch::Patch;
use super::patch::label_cache::Appearance;
use super::shape::{AMBER, BLUE, GREY, Ink, MARKER, Shape, WHITE};
use super::style::{MarkerStyle, Style, unit};
use crate::findings::{Finding, Reading};
use crate::model::card::{Card, MarkerShape, Mode};
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Bounds, Point, Rect};

/// The gut wall from the lumen outward, and whether each layer is bright in ultrasound.
const LAYERS: [(&str, bool); 5] = [("M", true), ("MM", false), ("SM", true), ("PM", false), ("S", true)];
/// Capitals of this size are 16 minutes of arc on a 26-inch monitor at two metres.
const LABEL_SIZE: f32 = 44.0;
/// Like the label's size, these are in units: pixels of a 1080-line frame.
const LINE_WIDTH: f32 = 4.5;
const WALL_WIDTH: f32 = 3.5;
/// The line keeps this far off the lesion's edge, which is what the endoscopist needs to see.
const GAP: f32 = 14.0;
/// Brackets are this much thicker than an outline.
const BRACKET_WEIGHT: f32 = 1.3;
/// A probability is shown in steps, or the figure would never stand still. It never reads 100%.
const PROBABILITY_STEPS: f32 = 20.0;

/// Empty when there is no finding, even if there is a wall.
pub fn markers(style: &Style, card: &Card, reading: &Reading, layout: Layout, area: Rect) -> MarkerSet {
    let unit = unit(layout) * style.scale;
    let picture = area.to_f32().to_box2d();
    let line_width = LINE_WIDTH * unit;
    let inside = picture.inflate(-line_width.min(picture.width() / 2.0), -line_width.min(picture.height() / 2.0));
    let around = |finding: &Finding| finding.bounds().inflate(GAP * unit, GAP * unit).intersection_unchecked(&inside);
    let mut taken: Vec<Bounds> = reading.findings.iter().map(around).collect();
    let mut markers = MarkerSet::new(layout, area);
    for (index, finding) in reading.findings.iter().enumerate() {
        let mut shapes = Vec::new();
        // The wall moves with the largest lesion.
        if index == 0 {
            let edges = reading.wall.iter();
            shapes.extend(edges.filter_map(|edge| Shape::line(edge.iter().copied(), true, BLUE, WALL_WIDTH * unit)));
        }
        let bounds = around(finding);
        match (style.marker, card.marker) {
            (MarkerStyle::Outline, _) | (MarkerStyle::Auto, MarkerShape::Outline) => {
                let points = widened(finding, GAP * unit).map(|point| point.clamp(inside.min, inside.max));
                shapes.extend(Shape::line(points, true, MARKER, line_width));
            }
            (MarkerStyle::Box, _) | (MarkerStyle::Auto, MarkerShape::Box) => {
                shapes.extend(Shape::rectangle(bounds, MARKER, line_width))
            }
            (MarkerStyle::Brackets, _) => {
                let arm = bounds.width().min(bounds.height()) / 4.0;
                shapes.extend(Shape::corners(bounds, arm, MARKER, BRACKET_WEIGHT * line_width));
            }
        }
        let mut patch = Patch::new(shapes, layout, area);
        if let Some((wording, ink)) = label(style, card, finding) {
            let text = style.text(&wording, LABEL_SIZE * unit, inside.width());
            let place = label_place(&text, bounds, inside, &taken);
            taken.push(place);
            let baseline = place.min + vec2(0.0, text.size);
            let appearance = Appearance { wording, ink, size: text.size };
            style.label_cache.add(&mut patch, appearance, baseline, || text.at(baseline, ink));
        }
        let centre = finding.bounds().center();
        markers.lesions.extend([LesionMarker { patch, centre, unseen_for: finding.unseen_for }]);
    }
    let is_layer = |class: &String| LAYERS.iter().any(|(layer, _)| layer == class);
    let has_layers = card.mode == Mode::Eus && card.classes.iter().all(is_layer);
    if has_layers && let Some(largest) = reading.findings.first() {
        let lit = largest.label(card).map(|(layer, _)| layer);
        let appearance = Appearance { wording: lit.unwrap_or_default().into(), ink: AMBER, size: unit };
        let corner = Point::new(picture.max.x, picture.min.y);
        markers.key = Patch::new([], layout, area);
        style.label_cache.add(&mut markers.key, appearance, corner, || layer_key(style, lit, picture, unit));
    }
    markers
}

/// The words beside a marker and their colour, if it has any.
fn label(style: &Style, card: &Card, finding: &Finding) -> Option<(String, Ink)> {
    let Some((class, probability)) = finding.label(card) else {
        // Beside a polyp, any word of doubt reads as doubt about the polyp, so its outline stands alone.
        let lacks_layer = card.mode == Mode::Eus && finding.has_unnamed_class(card);
        return lacks_layer.then(|| (style.message(Message::LayerNotNamed).into(), WHITE));
    };
    let class = style.labels.class(class);
    // A probability that was learned from simulation says nothing of a patient.
    if card.mode == Mode::Colon || card.simulated {
        return Some((class.into(), MARKER));
    }
    let steps = (probability * PROBABILITY_STEPS).floor().min(PROBABILITY_STEPS - 1.0);
    Some((format!("{class} {:.0}%", steps * 100.0 / PROBABILITY_STEPS), MARKER))
}

/// The outline, smoothed and moved outward by `gap`.
fn widened(finding: &Finding, gap: f32) -> impl Iterator<Item = Point> {
    let points = &finding.outline;
    let count = finding.outline.len();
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
    let middle = marker.center() - size.to_vector() / 2.0;
    let gap = 0.3 * text.size;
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
