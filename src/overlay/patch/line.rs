//! Lines of straight pieces, straight into runs of bytes.
//!
//! Outlines are drawn anew for every result, and are long and thin. A pixel's cover follows from its distance to
//! the nearest piece, which gives the dark edge and the round joins in the same pass, and touches no other pixel.

use tiny_skia::PathSegment;

use super::Patch;
use crate::overlay::shape::{EDGE_OPACITY, Shape};
use crate::pixels::format::{Byte, Layout};
use crate::pixels::geometry::{Point, Rect};

/// What a pixel adds to each stored component, and then how much of the old value it hides, out of 255.
type Paint = [f32; 4];

/// For each pixel, how far inside the line's outer rim it lies: 0 outside, and 255 from where it is all ink.
struct Depths {
    width: usize,
    values: Vec<u8>,
}

impl Patch {
    /// `rect` has even edges. Returns false, having added nothing, for any other kind of shape.
    pub(super) fn add_line(&mut self, shape: &Shape, rect: Rect, layout: Layout) -> bool {
        let Some((width, pieces)) = shape.line.zip(pieces(shape, rect)) else { return false };
        let mut depths = Depths { width: rect.width() as usize, values: vec![0; rect.area() as usize] };
        for piece in pieces {
            depths.raise(piece, width / 2.0 + shape.edge + 0.5, 255.0 / (shape.edge + 1.0));
        }
        let paints = paints(shape, layout);
        for (index, plane) in layout.format.planes().iter().enumerate() {
            let (across, down) = (plane.width as usize, plane.height as usize);
            for (y, rows) in depths.values.chunks_exact(depths.width * down).enumerate() {
                let (upper, lower) = (&rows[..depths.width], &rows[rows.len() - depths.width..]);
                let mut x = 0;
                while let Some(start) = next_covered(upper, lower, x) {
                    x = start / across * across;
                    let column = plane.row_bytes(rect.min_x() + x as u32);
                    let before = self.keep.len();
                    // A group's corners, some of which are the same pixel.
                    let corners = |x: usize| [upper[x], upper[x + across - 1], lower[x], lower[x + across - 1]];
                    while x < depths.width && corners(x) != [0; 4] {
                        self.add_group(plane.bytes, corners(x), &paints);
                        x += across;
                    }
                    let row = rect.min_y() as usize / down + y;
                    self.push_run(index, row, column, self.keep.len() - before);
                }
            }
        }
        true
    }

    #[inline]
    fn add_group(&mut self, bytes: &[Byte], [a, b, c, d]: [u8; 4], paints: &[Paint; 256]) {
        let paint = |depth: u8| &paints[usize::from(depth)];
        let mean = |part: usize| (paint(a)[part] + paint(b)[part] + paint(c)[part] + paint(d)[part]) / 4.0;
        for byte in bytes {
            let (ink, hidden) = match *byte {
                Byte::All(component) => (mean(component), mean(3)),
                Byte::Luma(0) => (paint(a)[0], paint(a)[3]),
                Byte::Luma(_) => (paint(b)[0], paint(b)[3]),
                Byte::Padding => (0.0, 0.0),
            };
            self.keep.push((255.5 - hidden) as u8);
            self.ink.push((ink + 0.5) as u8);
        }
    }
}

/// From the corner of `rect`; `None` if the path has a curve.
fn pieces(shape: &Shape, rect: Rect) -> Option<Vec<[Point; 2]>> {
    let point = |at: tiny_skia::Point| Point::new(at.x, at.y) - rect.origin.to_f32().to_vector();
    let mut pieces = Vec::new();
    let mut first = Point::zero();
    let mut last = Point::zero();
    for segment in shape.path.segments() {
        match segment {
            PathSegment::MoveTo(at) => {
                first = point(at);
                last = first;
            }
            PathSegment::LineTo(at) => {
                pieces.push([last, point(at)]);
                last = point(at);
            }
            PathSegment::Close => pieces.push([last, first]),
            PathSegment::QuadTo(..) | PathSegment::CubicTo(..) => return None,
        }
    }
    Some(pieces)
}

/// By depth: the ink over the dark edge, in the frame's own components.
fn paints(shape: &Shape, layout: Layout) -> [Paint; 256] {
    let encoder = layout.colour.encoder();
    let black = encoder.apply([0.0; 3]);
    let ink = encoder.apply(shape.ink.map(f32::from));
    let opacity = if shape.edge > 0.0 { f32::from(EDGE_OPACITY) / 255.0 } else { 0.0 };
    std::array::from_fn(|depth| {
        let inside = depth as f32 / 255.0 * (shape.edge + 1.0);
        let inked = (inside - shape.edge).clamp(0.0, 1.0);
        let dark = opacity * inside.min(1.0) * (1.0 - inked);
        let part = |component: usize| inked * ink[component] + dark * black[component];
        [part(0), part(1), part(2), 255.0 * (inked + dark)]
    })
}

/// The first column from `from` on that either row covers. Most of an outline's box is clear, so this leaps.
fn next_covered(upper: &[u8], lower: &[u8], from: usize) -> Option<usize> {
    let blocks = upper[from..].as_chunks::<16>().0.iter().zip(lower[from..].as_chunks::<16>().0);
    let clear = blocks.take_while(|&(a, b)| u128::from_ne_bytes(*a) | u128::from_ne_bytes(*b) == 0).count();
    (from + 16 * clear..upper.len()).find(|&x| upper[x] | lower[x] != 0)
}

impl Depths {
    /// The rim lies `reach` from the piece, and a pixel of depth counts for `scale`.
    fn raise(&mut self, [from, to]: [Point; 2], reach: f32, scale: f32) {
        /// Pixels that are worked out side by side, needed or not.
        const LANES: usize = 4;
        let along = to - from;
        let per_length = 1.0 / along.square_length().max(1e-6);
        let rows = self.values.chunks_exact_mut(self.width).enumerate();
        for (y, row) in rows.take((from.y.max(to.y) + reach + 1.0) as usize).skip((from.y.min(to.y) - reach) as usize) {
            let down = y as f32 + 0.5 - from.y;
            // Only the part of the piece that is within reach of this row matters.
            let x_at = |rise: f32, level: f32| {
                from.x + along.x * if along.y.abs() < 1e-3 { level } else { (rise / along.y).clamp(0.0, 1.0) }
            };
            let (a, b) = (x_at(down - reach, 0.0), x_at(down + reach, 1.0));
            let right = ((a.max(b) + reach + 1.0) as usize).min(row.len());
            for left in ((a.min(b) - reach) as usize..right).step_by(LANES) {
                let start = left as i32 as f32 + 0.5 - from.x;
                let mut depths = [0.0; LANES];
                for (depth, lane) in depths.iter_mut().zip([0.0, 1.0, 2.0, 3.0]) {
                    let across = start + lane;
                    let share = ((across * along.x + down * along.y) * per_length).clamp(0.0, 1.0);
                    let (x, y) = (across - share * along.x, down - share * along.y);
                    // Adding 2²³ leaves the rounded value in the low bits, where a cast would not vectorise.
                    *depth = ((reach - (x * x + y * y).sqrt()) * scale).clamp(0.0, 255.0) + 8_388_608.0;
                }
                row[left..].iter_mut().zip(depths).for_each(|(old, new)| *old = (*old).max(new.to_bits() as u8));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tiny_skia::Pixmap;

    use super::*;
    use crate::overlay::shape::MARKER;
    use crate::pixels::colour::{Colour, Matrix};
    use crate::pixels::format::PixelFormat;
    use crate::pixels::frame::FrameMut;

    #[test]
    fn a_line_looks_as_the_general_rasteriser_draws_it_in_every_format() {
        let mut rng = fastrand::Rng::with_seed(8);
        for format in PixelFormat::ALL.into_iter().cycle().take(60) {
            let is_rgb = matches!(format, PixelFormat::Rgb | PixelFormat::Bgrx);
            let colour = if is_rgb { Colour::RGB } else { Colour { matrix: Matrix::Bt709, full_range: false } };
            let layout = Layout { format, colour, width: 96, height: 64 };
            let (closed, width) = (rng.bool(), 2.0 + 8.0 * rng.f32());
            let mut points = [(); 3].map(|()| Point::new(rng.f32() * 120.0 - 12.0, rng.f32() * 80.0 - 8.0));
            points[1].y = if rng.bool() { points[0].y } else { points[1].y };
            let shape = Shape::line(points, closed, MARKER, width).unwrap();
            let mut pixmap = Pixmap::new(96, 64).unwrap();
            shape.paint(&mut pixmap, Point::zero());
            let patches =
                [Patch::of_pixmap(&pixmap, layout, layout.rect()), Patch::new([shape], layout, layout.rect())];
            let [theirs, ours] = patches.map(|patch| {
                let mut bytes = vec![128; layout.packed_len()];
                patch.apply(&mut FrameMut::packed(layout, &mut bytes));
                bytes
            });
            // The other takes four samples each way and approximates round joins, so a rim may lie half a pixel off.
            let errors: Vec<usize> = ours.iter().zip(&theirs).map(|(a, b)| a.abs_diff(*b).into()).collect();
            let (worst, sum) = (*errors.iter().max().unwrap(), errors.iter().sum::<usize>());
            assert!(worst < 128 && sum < errors.len(), "{format:?} {points:?}: {worst}, {sum}");
        }
    }
}
