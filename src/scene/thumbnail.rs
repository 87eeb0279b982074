//! A sparse copy of a frame, cheap enough to take on the video thread.

use image::RgbImage;

use crate::pixels::format::{Layout, MAX_WIDTH};
use crate::pixels::frame::Frame;
use crate::pixels::geometry::{Cells, Rect};

/// Cells along the frame's longer side, at most.
const CELLS: u32 = 320;

/// Every n-th row of a frame, as stored. Picking columns and converting colour wait for [`Self::to_rgb`].
pub struct Thumbnail {
    source: Layout,
    planes: [Vec<u8>; 3],
}

impl Default for Thumbnail {
    /// An empty thumbnail with room for any frame, so that [`Self::take`] never allocates.
    fn default() -> Self {
        let capacity = (CELLS * MAX_WIDTH * 4) as usize;
        Self { source: Layout::rgb(0, 0), planes: [(); 3].map(|()| Vec::with_capacity(capacity)) }
    }
}

impl Clone for Thumbnail {
    /// Keeps the reserved capacity, which a derived clone would lose.
    fn clone(&self) -> Self {
        let copy = |plane: &Vec<u8>| {
            let mut copy = Vec::with_capacity(plane.capacity());
            copy.extend_from_slice(plane);
            copy
        };
        Self { source: self.source, planes: self.planes.each_ref().map(copy) }
    }
}

impl Thumbnail {
    pub fn of(frame: &Frame) -> Self {
        let mut thumbnail = Self { source: frame.layout, planes: Default::default() };
        thumbnail.take(frame);
        thumbnail
    }

    pub fn take(&mut self, frame: &Frame) {
        self.source = frame.layout;
        let step = self.step();
        for (index, plane) in frame.layout.format.planes().iter().enumerate() {
            self.planes[index].clear();
            for y in samples(frame.layout.height, step) {
                let row = &frame.planes[index][plane.offset(0, y, frame.strides[index])..];
                self.planes[index].extend_from_slice(&row[..plane.row_bytes(frame.layout.width)]);
            }
        }
    }

    /// The layout of the frame that this was taken from.
    pub fn source(&self) -> Layout {
        self.source
    }

    /// Pixels of the frame to one cell.
    pub fn step(&self) -> u32 {
        self.source.width.max(self.source.height).div_ceil(CELLS).max(1)
    }

    /// The cells that a part of the frame touches.
    pub fn cells(&self, rect: Rect) -> Cells {
        let step = self.step();
        let min = rect.min() / step;
        let max = rect.max().map(|edge| edge.div_ceil(step));
        euclid::Box2D::new(min, max).to_usize().cast_unit()
    }

    /// One pixel from the middle of each cell.
    pub fn to_rgb(&self) -> RgbImage {
        let layout = self.source;
        let step = self.step();
        let decoder = layout.colour.decoder();
        let mut image = RgbImage::new(layout.width.div_ceil(step), layout.height.div_ceil(step));
        for (y, cells) in image.rows_mut().enumerate() {
            let mut row = Frame { layout, planes: [&[]; 3], strides: [0; 3] };
            for (index, plane) in layout.format.planes().iter().enumerate() {
                row.planes[index] = &self.planes[index][y * plane.row_bytes(layout.width)..];
            }
            for (cell, x) in cells.zip(samples(layout.width, step)) {
                cell.0 = decoder.apply_bytes(row.components(x, 0));
            }
        }
        image
    }
}

fn samples(length: u32, step: u32) -> impl Iterator<Item = u32> {
    (0..length.div_ceil(step)).map(move |cell| (cell * step + step / 2).min(length - 1))
}
