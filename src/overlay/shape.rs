//! What the overlay is made of: lines and letters, each with a dark edge that sets it off from any tissue.

use euclid::vec2;
use tiny_skia::{Color, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use crate::pixels::geometry::{Bounds, Point};

pub type Ink = [u8; 3];

/// None of these is a colour of tissue. The marker's has enough blue to stay apart from amber, and from red
/// mucosa, for an eye that cannot tell red from green.
pub const MARKER: Ink = [0, 255, 200];
pub const BLUE: Ink = [60, 150, 255];
pub const AMBER: Ink = [255, 200, 0];
pub const WHITE: Ink = [240; 3];
pub const PALE: Ink = [200; 3];
pub const GREY: Ink = [150; 3];
pub const BLACK: Ink = [0; 3];
pub const NAVY: Ink = [16, 24, 48];
pub const EDGE_OPACITY: u8 = 210;

pub struct Shape {
    pub path: Path,
    pub ink: Ink,
    /// The width of the line; `None` fills the path.
    pub line: Option<f32>,
    /// The width of the dark edge.
    pub edge: f32,
}

impl Shape {
    pub fn line(points: impl IntoIterator<Item = Point>, closed: bool, ink: Ink, width: f32) -> Option<Self> {
        let mut path = PathBuilder::new();
        let mut points = points.into_iter();
        let first = points.next()?;
        path.move_to(first.x, first.y);
        points.for_each(|point| path.line_to(point.x, point.y));
        if closed {
            path.close();
        }
        Some(Self { path: path.finish()?, ink, line: Some(width), edge: (width / 4.0).max(0.7) })
    }

    pub fn rectangle(bounds: Bounds, ink: Ink, width: f32) -> Option<Self> {
        let (min, max) = (bounds.min, bounds.max);
        Self::line([min, Point::new(max.x, min.y), max, Point::new(min.x, max.y)], true, ink, width)
    }

    /// Four brackets, with arms of `length`.
    pub fn corners(bounds: Bounds, length: f32, ink: Ink, width: f32) -> impl Iterator<Item = Self> {
        [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)].into_iter().filter_map(move |(x, y): (f32, f32)| {
            let corner = bounds.center() + vec2(x * bounds.width(), y * bounds.height()) / 2.0;
            Self::line([corner - vec2(x * length, 0.0), corner, corner - vec2(0.0, y * length)], false, ink, width)
        })
    }

    /// A filled rectangle whose corners are rounded by `radius`.
    pub fn plate(bounds: Bounds, ink: Ink, radius: f32) -> Option<Self> {
        let Bounds { min, max } = bounds;
        let mut path = PathBuilder::new();
        path.move_to(min.x, min.y + radius);
        path.quad_to(min.x, min.y, min.x + radius, min.y);
        path.line_to(max.x - radius, min.y);
        path.quad_to(max.x, min.y, max.x, min.y + radius);
        path.line_to(max.x, max.y - radius);
        path.quad_to(max.x, max.y, max.x - radius, max.y);
        path.line_to(min.x + radius, max.y);
        path.quad_to(min.x, max.y, min.x, max.y - radius);
        path.close();
        Some(Self { path: path.finish()?, ink, line: None, edge: 0.0 })
    }

    pub fn without_edge(self) -> Self {
        Self { edge: 0.0, ..self }
    }

    /// All that the shape touches.
    pub fn bounds(&self) -> Bounds {
        let path = self.path.bounds();
        let reach = self.line.unwrap_or(0.0) / 2.0 + self.edge + 1.0;
        Bounds::new(Point::new(path.left(), path.top()), Point::new(path.right(), path.bottom())).inflate(reach, reach)
    }

    /// Paints onto a pixmap whose top left corner is at `corner` of the frame.
    pub fn paint(&self, pixmap: &mut Pixmap, corner: Point) {
        let transform = Transform::from_translate(-corner.x, -corner.y);
        let paint = |[r, g, b]: Ink, alpha| Paint {
            shader: tiny_skia::Shader::SolidColor(Color::from_rgba8(r, g, b, alpha)),
            ..Paint::default()
        };
        let stroke =
            |width| Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        if self.edge > 0.0 {
            let edge = stroke(self.line.unwrap_or(0.0) + 2.0 * self.edge);
            pixmap.stroke_path(&self.path, &paint(BLACK, EDGE_OPACITY), &edge, transform, None);
        }
        match self.line {
            Some(width) => pixmap.stroke_path(&self.path, &paint(self.ink, 255), &stroke(width), transform, None),
            None => pixmap.fill_path(&self.path, &paint(self.ink, 255), FillRule::Winding, transform, None),
        }
    }
}
