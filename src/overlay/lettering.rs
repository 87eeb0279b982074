//! Text as outlines.

use tiny_skia::{PathBuilder, Transform};
use ttf_parser::{Face, OutlineBuilder};

use super::shape::{Ink, Shape};
use crate::pixels::geometry::Point;

/// One line of text, not yet placed.
pub struct Text {
    /// In font units, with y upward.
    glyphs: PathBuilder,
    advance: f32,
    em: f32,
    /// The height of the font's em, in pixels.
    pub size: f32,
}

impl Text {
    /// Set at `size`, or as much smaller as it takes to fit `max_width`.
    pub fn new(face: &Face, text: &str, size: f32, max_width: f32) -> Self {
        let mut line = Self { glyphs: PathBuilder::new(), advance: 0.0, em: face.units_per_em().into(), size };
        let letters = text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
        for glyph in letters.map(|letter| face.glyph_index(letter).unwrap_or_default()) {
            face.outline_glyph(glyph, &mut line);
            line.advance += f32::from(face.glyph_hor_advance(glyph).unwrap_or(0));
        }
        line.size *= (max_width / line.width()).clamp(0.0, 1.0);
        line
    }

    fn scale(&self) -> f32 {
        self.size / self.em
    }

    pub fn width(&self) -> f32 {
        self.advance * self.scale()
    }

    /// With the left end of its baseline at `start`.
    pub fn at(self, start: Point, ink: Ink) -> Option<Shape> {
        let transform = Transform::from_row(self.scale(), 0.0, 0.0, -self.scale(), start.x.round(), start.y.round());
        Some(Shape {
            path: self.glyphs.finish()?.transform(transform)?,
            ink,
            line: None,
            edge: (self.size / 10.0).max(1.3),
        })
    }

    /// With the middle of its baseline at `middle`.
    pub fn centred(self, middle: Point, ink: Ink) -> Option<Shape> {
        let start = middle - euclid::vec2(self.width() / 2.0, 0.0);
        self.at(start, ink)
    }
}

impl OutlineBuilder for Text {
    fn move_to(&mut self, x: f32, y: f32) {
        self.glyphs.move_to(self.advance + x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.glyphs.line_to(self.advance + x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.glyphs.quad_to(self.advance + x1, y1, self.advance + x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.glyphs.cubic_to(self.advance + x1, y1, self.advance + x2, y2, self.advance + x, y);
    }

    fn close(&mut self) {
        self.glyphs.close();
    }
}
