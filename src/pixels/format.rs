//! The pixel formats that are read and drawn natively, as one table that all pixel code follows.

use serde::{Deserialize, Serialize};

use super::colour::Colour;
use super::geometry::Rect;

/// The largest frame that is accepted: DCI 4K with room to spare.
pub const MAX_WIDTH: u32 = 4096;
pub const MAX_HEIGHT: u32 = 2304;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PixelFormat {
    Uyvy,
    Yuy2,
    Nv12,
    I420,
    Bgrx,
    Rgb,
}

/// What one byte of a group holds. Components are Y, U, V or R, G, B, in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Byte {
    /// A component that all pixels of the group share.
    All(usize),
    /// The luma of one pixel of the group.
    Luma(u32),
    Padding,
}

/// A plane is rows of groups; a group is a few bytes that cover `width` × `height` pixels.
#[derive(Debug)]
pub struct PlaneFormat {
    pub bytes: &'static [Byte],
    pub width: u32,
    pub height: u32,
}

impl PlaneFormat {
    pub fn row_bytes(&self, pixels: u32) -> usize {
        pixels.div_ceil(self.width) as usize * self.bytes.len()
    }

    pub fn rows(&self, pixels: u32) -> usize {
        pixels.div_ceil(self.height) as usize
    }

    /// Where the group that holds pixel (x, y) starts.
    #[inline]
    pub fn offset(&self, x: u32, y: u32, stride: usize) -> usize {
        (y / self.height) as usize * stride + (x / self.width) as usize * self.bytes.len()
    }
}

impl PixelFormat {
    pub const ALL: [Self; 6] = [Self::Uyvy, Self::Yuy2, Self::Nv12, Self::I420, Self::Bgrx, Self::Rgb];

    #[inline]
    pub fn planes(self) -> &'static [PlaneFormat] {
        use Byte::{All, Luma, Padding};
        const LUMA: PlaneFormat = PlaneFormat { bytes: &[All(0)], width: 1, height: 1 };
        match self {
            Self::Uyvy => &[PlaneFormat { bytes: &[All(1), Luma(0), All(2), Luma(1)], width: 2, height: 1 }],
            Self::Yuy2 => &[PlaneFormat { bytes: &[Luma(0), All(1), Luma(1), All(2)], width: 2, height: 1 }],
            Self::Nv12 => &[LUMA, PlaneFormat { bytes: &[All(1), All(2)], width: 2, height: 2 }],
            Self::I420 => &[
                LUMA,
                PlaneFormat { bytes: &[All(1)], width: 2, height: 2 },
                PlaneFormat { bytes: &[All(2)], width: 2, height: 2 },
            ],
            Self::Bgrx => &[PlaneFormat { bytes: &[All(2), All(1), All(0), Padding], width: 1, height: 1 }],
            Self::Rgb => &[PlaneFormat { bytes: &[All(0), All(1), All(2)], width: 1, height: 1 }],
        }
    }
}

/// All that is needed to read a frame, apart from its bytes and their strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub format: PixelFormat,
    pub colour: Colour,
    pub width: u32,
    pub height: u32,
}

impl Layout {
    pub fn rgb(width: u32, height: u32) -> Self {
        Self { format: PixelFormat::Rgb, colour: Colour::RGB, width, height }
    }

    pub fn bgrx(width: u32, height: u32) -> Self {
        Self { format: PixelFormat::Bgrx, ..Self::rgb(width, height) }
    }

    pub fn rect(&self) -> Rect {
        euclid::rect(0, 0, self.width, self.height)
    }

    /// The frame's size with no padding.
    pub fn packed_len(&self) -> usize {
        self.format.planes().iter().map(|plane| plane.row_bytes(self.width) * plane.rows(self.height)).sum()
    }
}
