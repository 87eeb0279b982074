//! Traces a region of a probability map to a fraction of a cell, by marching squares on its logits.

use contour::ContourBuilder;

use crate::model::calibration;
use crate::model::outputs::Map;
use crate::pixels::geometry::{Cells, Point, Rect};
use crate::pixels::regions::Region;

pub const MAX_POINTS: usize = 160;
/// Probabilities are kept this far from 0 and 1, whose logits are infinite.
const SATURATED: f64 = 1e-4;
/// Keeps a cell's logit off the level itself, where it would lie on neither side of the edge.
const EDGE_GAP: f64 = 1e-6;

/// A closed polygon; the last point joins the first.
pub type Outline = heapless::Vec<Point, MAX_POINTS>;

/// The edges of `region` where `map` crosses `level`, in the frame: first the outer one, then those of holes.
pub fn trace(map: &Map, region: &Region, level: f32, area: Rect) -> Vec<Outline> {
    let window = with_margin(region.bounds, map);
    let edge = logit(level);
    let logits = isolated_logits(map, region, window, edge);
    let contours = ContourBuilder::new(window.width(), window.height(), true).contours(&logits, &[edge]);
    let contours = contours.unwrap_or_default();
    let polygons = contours.iter().flat_map(|contour| contour.geometry());
    let Some(polygon) = polygons.max_by_key(|polygon| polygon.exterior().0.len()) else { return Vec::new() };

    let cell_width = area.width() as f32 / map.width as f32;
    let cell_height = area.height() as f32 / map.height as f32;
    let in_pixels = |x: f32, y: f32| euclid::vec2(x * cell_width, y * cell_height);
    let corner = area.origin.to_f32() + in_pixels(window.min.x as f32, window.min.y as f32);
    std::iter::once(polygon.exterior())
        .chain(polygon.interiors())
        .map(|ring| {
            // A ring repeats its first point as its last.
            let points = &ring.0[1..];
            let count = points.len().min(MAX_POINTS);
            let kept = (0..count).map(|index| points[index * points.len() / count]);
            kept.map(|point| corner + in_pixels(point.x as f32, point.y as f32)).collect()
        })
        .collect()
}

/// One more cell on each side, as far as the map reaches.
fn with_margin(bounds: Cells, map: &Map) -> Cells {
    let min = bounds.min.map(|cell| cell.saturating_sub(1));
    let max = bounds.max.map(|cell| cell + 1).min(euclid::point2(map.width, map.height));
    Cells::new(min, max)
}

/// The logits within `window`, with those of `region` held over `edge` and all others, other regions too, under it.
fn isolated_logits(map: &Map, region: &Region, window: Cells, edge: f64) -> Vec<f64> {
    let rows = map.values.chunks(map.width).skip(window.min.y).take(window.height());
    let cells = rows.flat_map(|row| &row[window.x_range()]);
    let mut logits: Vec<f64> = cells.map(|&probability| logit(probability).min(edge - EDGE_GAP)).collect();
    for &cell in &region.cells {
        let x = cell % map.width - window.min.x;
        let y = cell / map.width - window.min.y;
        logits[y * window.width() + x] = logit(map.values[cell]).max(edge + EDGE_GAP);
    }
    logits
}

/// Logits are close to linear across an edge, where probabilities are close to a step.
fn logit(probability: f32) -> f64 {
    calibration::logit(f64::from(probability).clamp(SATURATED, 1.0 - SATURATED))
}
