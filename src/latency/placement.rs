//! Where the screen that was sent lies in a frame that came back, which may have been scaled on its way.

use crate::pixels::format::Layout;
use crate::pixels::geometry::{Point, Rect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    scale: [f32; 2],
    offset: [f32; 2],
    last: [u32; 2],
    /// In a frame whose two fields show different moments, the parity of the rows to read.
    field: Option<u32>,
}

impl Placement {
    /// Stretched over the frame, or centred with its shape kept.
    pub fn candidates(sent: Layout, returned: Layout) -> [Self; 2] {
        let [from, to] = [sent, returned].map(|layout| [layout.width as f32, layout.height as f32]);
        let stretch = [to[0] / from[0], to[1] / from[1]];
        [stretch, [stretch[0].min(stretch[1]); 2]].map(|scale| Self {
            scale,
            offset: [0, 1].map(|axis| (to[axis] - scale[axis] * from[axis]) / 2.0),
            last: [returned.width, returned.height].map(|side| side.saturating_sub(1)),
            field: None,
        })
    }

    pub fn in_field(self, parity: u32) -> Self {
        Self { field: Some(parity), ..self }
    }

    pub fn is_one_field(&self) -> bool {
        self.field.is_some()
    }

    /// The returned pixel that shows a point of the sent screen.
    #[inline]
    pub fn of(&self, point: Point) -> (u32, u32) {
        let x = (point.x * self.scale[0] + self.offset[0]) as u32;
        let y = (point.y * self.scale[1] + self.offset[1]) as u32;
        (x.min(self.last[0]), self.field.map_or(y, |parity| y & !1 | parity).min(self.last[1]))
    }

    #[inline]
    pub fn of_pixel(&self, x: u32, y: u32) -> (u32, u32) {
        self.of(Point::new(x as f32 + 0.5, y as f32 + 0.5))
    }
}

/// A part of the screen, given in shares of its sides. Its edges are even, to suit subsampled colour.
pub fn share_of(screen: Layout, [left, top, right, bottom]: [f32; 4]) -> Rect {
    let even = |share: f32, side: u32| ((share * side as f32 + 1.0) as u32).min(side) & !1;
    let (x, y) = (even(left, screen.width), even(top, screen.height));
    euclid::rect(x, y, even(right, screen.width) - x, even(bottom, screen.height) - y)
}
