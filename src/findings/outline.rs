//! Traces a region of a probability map, to a fraction of a cell.

use contour::ContourBuilder;

use crate::model::outputs::Map;
use crate::pixels::geometry::{Point, Rect};
use crate::pixels::regions::Region;

pub const MAX_POINTS: usize = 160;

/// A closed polygon; the last point joins the first.
pub type Outline = heapless::Vec<Point, MAX_POINTS>;

/// The edges of `region` where `map` crosses `level`, in the frame: first the outer one, then those of holes.
pub fn trace(map: &Map, region: &Region, level: f32, area: Rect) -> Vec<Outline> {
    // Logits are close to linear across an edge, where probabilities are close to a step.
    let logit = |p: f32| {
        let p = f64::from(p).clamp(1e-4, 1.0 - 1e-4);
        (p / (1.0 - p)).ln()
    };
    let edge = logit(level);
    let (left, top) = (region.bounds.min.x.saturating_sub(1), region.bounds.min.y.saturating_sub(1));
    let width = (region.bounds.max.x + 1).min(map.width) - left;
    let height = (region.bounds.max.y + 1).min(map.height) - top;
    let rows = map.values.chunks(map.width).skip(top).take(height);
    // Everything is held under the level, so that other regions vanish; then this region is put back.
    let mut values: Vec<f64> = rows.flat_map(|row| &row[left..][..width]).map(|&p| logit(p).min(edge - 1e-6)).collect();
    for &cell in &region.cells {
        values[(cell / map.width - top) * width + cell % map.width - left] = logit(map.values[cell]).max(edge + 1e-6);
    }
    let (step_x, step_y) = (area.width() as f32 / map.width as f32, area.height() as f32 / map.height as f32);
    let corner = area.origin.to_f32() + euclid::vec2(left as f32 * step_x, top as f32 * step_y);
    let contours = ContourBuilder::new(width, height, true).contours(&values, &[edge]).unwrap_or_default();
    let polygons = contours.iter().flat_map(|contour| contour.geometry());
    let Some(polygon) = polygons.max_by_key(|polygon| polygon.exterior().0.len()) else { return Vec::new() };
    std::iter::once(polygon.exterior())
        .chain(polygon.interiors())
        .map(|ring| {
            let open = &ring.0[1..];
            let count = open.len().min(MAX_POINTS);
            let points = (0..count).map(|index| open[index * open.len() / count]);
            points.map(|point| corner + euclid::vec2(point.x as f32 * step_x, point.y as f32 * step_y)).collect()
        })
        .collect()
}
