//! A borrowed frame, walked by its real strides.

use image::RgbImage;

use super::band::Band;
use super::format::{Byte, Layout, PixelFormat};
use super::geometry::Rect;

/// `D` is `&[u8]` for reading or `&mut [u8]` for drawing. Planes that the format lacks are empty.
#[derive(Clone, Copy, Debug)]
pub struct Pixels<D> {
    pub layout: Layout,
    pub planes: [D; 3],
    pub strides: [usize; 3],
}

pub type Frame<'a> = Pixels<&'a [u8]>;
pub type FrameMut<'a> = Pixels<&'a mut [u8]>;

/// The stride and length of each plane when nothing is padded.
fn packing(layout: Layout) -> ([usize; 3], [usize; 3]) {
    let mut strides = [0; 3];
    let mut lengths = [0; 3];
    for (index, plane) in layout.format.planes().iter().enumerate() {
        strides[index] = plane.row_bytes(layout.width);
        lengths[index] = strides[index] * plane.rows(layout.height);
    }
    (strides, lengths)
}

impl<'a> Frame<'a> {
    /// Views `layout.packed_len()` bytes as a frame.
    pub fn packed(layout: Layout, mut bytes: &'a [u8]) -> Self {
        let (strides, lengths) = packing(layout);
        let planes = lengths.map(|length| bytes.split_off(..length).expect("the bytes cover the layout"));
        Self { layout, planes, strides }
    }

    /// The part inside `rect`, whose corner must be even wherever chroma is subsampled.
    pub fn crop(&self, rect: Rect) -> Self {
        let mut part = *self;
        (part.layout.width, part.layout.height) = rect.size.to_tuple();
        for (index, plane) in self.layout.format.planes().iter().enumerate() {
            part.planes[index] = &self.planes[index][plane.offset(rect.origin.x, rect.origin.y, self.strides[index])..];
        }
        part
    }

    /// The rows of one plane from `first` on, without their padding.
    pub fn rows(&self, index: usize, first: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let plane = &self.layout.format.planes()[index];
        let bytes = self.planes[index];
        let stride = self.strides[index];
        let length = plane.row_bytes(self.layout.width);
        (first..plane.rows(self.layout.height)).map(move |row| &bytes[row * stride..][..length])
    }

    /// The stored components of one pixel.
    #[inline]
    pub fn components(&self, x: u32, y: u32) -> [u8; 3] {
        // With the format a constant, its table folds away: no loop and no division is left.
        match self.layout.format {
            PixelFormat::Uyvy => self.components_in(PixelFormat::Uyvy, x, y),
            PixelFormat::Yuy2 => self.components_in(PixelFormat::Yuy2, x, y),
            PixelFormat::Nv12 => self.components_in(PixelFormat::Nv12, x, y),
            PixelFormat::I420 => self.components_in(PixelFormat::I420, x, y),
            PixelFormat::Bgrx => self.components_in(PixelFormat::Bgrx, x, y),
            PixelFormat::Rgb => self.components_in(PixelFormat::Rgb, x, y),
        }
    }

    #[inline(always)]
    fn components_in(&self, format: PixelFormat, x: u32, y: u32) -> [u8; 3] {
        let mut components = [0; 3];
        for (index, plane) in format.planes().iter().enumerate() {
            let group = &self.planes[index][plane.offset(x, y, self.strides[index])..][..plane.bytes.len()];
            for (byte, &value) in plane.bytes.iter().zip(group) {
                match *byte {
                    Byte::All(component) => components[component] = value,
                    Byte::Luma(pixel) if pixel == x % plane.width => components[0] = value,
                    Byte::Luma(_) | Byte::Padding => {}
                }
            }
        }
        components
    }

    pub fn to_rgb(&self) -> RgbImage {
        let decoder = self.layout.colour.decoder();
        RgbImage::from_fn(self.layout.width, self.layout.height, |x, y| {
            decoder.apply_bytes(self.components(x, y)).into()
        })
    }
}

impl<'a> FrameMut<'a> {
    /// Views `layout.packed_len()` bytes as a frame.
    pub fn packed(layout: Layout, mut bytes: &'a mut [u8]) -> Self {
        let (strides, lengths) = packing(layout);
        let planes = lengths.map(|length| bytes.split_off_mut(..length).expect("the bytes cover the layout"));
        Self { layout, planes, strides }
    }

    pub fn view(&self) -> Frame<'_> {
        Frame { layout: self.layout, planes: self.planes.each_ref().map(|plane| &**plane), strides: self.strides }
    }

    /// The part inside `rect`, whose corner must be even wherever chroma is subsampled.
    pub fn crop_mut(&mut self, rect: Rect) -> FrameMut<'_> {
        let layout = Layout { width: rect.width(), height: rect.height(), ..self.layout };
        let mut planes = self.planes.each_mut().map(|plane| &mut **plane);
        for (index, plane) in layout.format.planes().iter().enumerate() {
            let start = plane.offset(rect.origin.x, rect.origin.y, self.strides[index]);
            planes[index] = &mut std::mem::take(&mut planes[index])[start..];
        }
        FrameMut { layout, planes, strides: self.strides }
    }

    /// From top to bottom, in bands of `rows`, which is even.
    pub fn bands(&mut self, rows: u32) -> impl Iterator<Item = Band<'_>> {
        let frame = self.layout;
        let strides = self.strides;
        let mut rest = self.planes.each_mut().map(|plane| &mut **plane);
        (0..frame.height).step_by(rows as usize).map(move |top| {
            let planes = std::array::from_fn(|index| {
                let length = frame.format.planes().get(index).map_or(0, |plane| plane.rows(rows) * strides[index]);
                rest[index].split_off_mut(..length.min(rest[index].len())).unwrap_or_default()
            });
            let layout = Layout { height: rows.min(frame.height - top), ..frame };
            Band { frame, top, pixels: FrameMut { layout, planes, strides } }
        })
    }

    /// The rows of one plane, without their padding.
    pub fn rows_mut(&mut self, index: usize) -> impl Iterator<Item = &mut [u8]> {
        let plane = &self.layout.format.planes()[index];
        let length = plane.row_bytes(self.layout.width);
        let rows = plane.rows(self.layout.height);
        self.planes[index].chunks_mut(self.strides[index]).take(rows).map(move |row| &mut row[..length])
    }

    pub fn fill(&mut self, rgb: [u8; 3]) {
        let components = self.layout.colour.encoder().apply_bytes(rgb);
        for (index, plane) in self.layout.format.planes().iter().enumerate() {
            let mut rows = self.rows_mut(index);
            let Some(first) = rows.next() else { continue };
            for (to, byte) in first.iter_mut().zip(plane.bytes) {
                *to = match *byte {
                    Byte::All(component) => components[component],
                    Byte::Luma(_) => components[0],
                    Byte::Padding => u8::MAX,
                };
            }
            // Doubling what is filled is many times faster than filling byte by byte.
            let mut filled = plane.bytes.len();
            while filled < first.len() {
                first.copy_within(..filled.min(first.len() - filled), filled);
                filled *= 2;
            }
            rows.for_each(|row| row.copy_from_slice(first));
        }
    }

    /// Converts an image of the same size. A group's shared components are those of its first pixel.
    pub fn encode(&mut self, image: &RgbImage) {
        let encoder = self.layout.colour.encoder();
        let last = self.layout.width.saturating_sub(1);
        for (index, plane) in self.layout.format.planes().iter().enumerate() {
            for (row, y) in self.rows_mut(index).zip((0..).step_by(plane.height as usize)) {
                for (group, x) in row.chunks_exact_mut(plane.bytes.len()).zip((0..).step_by(plane.width as usize)) {
                    let pixel = |x: u32| encoder.apply_bytes(image.get_pixel(x.min(last), y).0);
                    let first = pixel(x);
                    for (to, byte) in group.iter_mut().zip(plane.bytes) {
                        *to = match *byte {
                            Byte::All(component) => first[component],
                            Byte::Luma(0) => first[0],
                            Byte::Luma(next) => pixel(x + next)[0],
                            Byte::Padding => u8::MAX,
                        };
                    }
                }
            }
        }
    }

    /// Copies a frame of the same layout.
    pub fn copy_from(&mut self, source: &Frame) {
        let (row_bytes, lengths) = packing(self.layout);
        for index in 0..self.layout.format.planes().len() {
            if [self.strides[index], source.strides[index]] == [row_bytes[index]; 2] {
                // One long copy is about a third faster than one for each row.
                self.planes[index][..lengths[index]].copy_from_slice(&source.planes[index][..lengths[index]]);
            } else {
                self.rows_mut(index).zip(source.rows(index, 0)).for_each(|(to, from)| to.copy_from_slice(from));
            }
        }
    }
}

/// A frame that owns its bytes, which have no padding.
#[derive(Clone, Debug)]
pub struct FrameBuf {
    layout: Layout,
    bytes: Vec<u8>,
}

impl FrameBuf {
    /// Every byte is zero.
    pub fn new(layout: Layout) -> Self {
        Self { layout, bytes: vec![0; layout.packed_len()] }
    }

    pub fn copy_of(frame: &Frame) -> Self {
        let mut copy = Self::new(frame.layout);
        copy.view_mut().copy_from(frame);
        copy
    }

    pub fn view(&self) -> Frame<'_> {
        Frame::packed(self.layout, &self.bytes)
    }

    pub fn view_mut(&mut self) -> FrameMut<'_> {
        FrameMut::packed(self.layout, &mut self.bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    pub fn into_rgb(self) -> RgbImage {
        let Layout { width, height, .. } = self.layout;
        if self.layout != Layout::rgb(width, height) {
            return self.view().to_rgb();
        }
        RgbImage::from_raw(width, height, self.bytes).expect("the bytes cover the layout")
    }
}

impl From<RgbImage> for FrameBuf {
    fn from(image: RgbImage) -> Self {
        Self { layout: Layout::rgb(image.width(), image.height()), bytes: image.into_raw() }
    }
}

impl<'a> From<&'a RgbImage> for Frame<'a> {
    fn from(image: &'a RgbImage) -> Self {
        Self::packed(Layout::rgb(image.width(), image.height()), image)
    }
}

impl<'a> From<&'a mut RgbImage> for FrameMut<'a> {
    fn from(image: &'a mut RgbImage) -> Self {
        Self::packed(Layout::rgb(image.width(), image.height()), image)
    }
}
