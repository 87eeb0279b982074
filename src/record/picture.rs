//! The picture area of one frame, on its way to being stored.

use image::codecs::jpeg::JpegEncoder;
use image::{ImageResult, RgbImage, imageops};

use crate::pixels::frame::{Frame, FrameBuf};
use crate::pixels::geometry::Rect;
use crate::pixels::input::{row_step, thinned};

const JPEG_QUALITY: u8 = 92;

/// It has the rows that the model was given: of a 4K picture, every other.
#[derive(Clone, Debug)]
pub struct AreaPicture {
    pub pixels: FrameBuf,
    /// Where it lay in its frame.
    pub area: Rect,
}

impl AreaPicture {
    pub fn cut_from(frame: &Frame, area: Rect) -> Self {
        Self { pixels: FrameBuf::copy_of(&thinned(&frame.crop(area))), area }
    }

    /// How many of the frame's rows each of its own stands for.
    pub fn row_step(&self) -> u32 {
        row_step(self.area.height())
    }

    /// The size that shows it in its true shape.
    pub fn shown_size(&self) -> (u32, u32) {
        (self.area.size / self.row_step()).to_tuple()
    }

    /// With all that lies outside `kept`, a part of the frame, made black.
    pub fn within(self, kept: Rect) -> Self {
        if kept.contains_rect(&self.area) {
            return self;
        }
        let mut pixels = FrameBuf::new(self.pixels.view().layout);
        pixels.view_mut().fill([0; 3]);
        let part = kept.to_f32().translate(-self.area.origin.to_f32().to_vector()).to_box2d();
        // Inward to even edges, since neighbouring pixels share their colour.
        let even = part.scale(0.5, 0.5 / self.row_step() as f32).round_in().scale(2.0, 2.0);
        if let Some(part) = even.intersection(&pixels.view().layout.rect().to_f32().to_box2d()) {
            let part = part.to_rect().to_u32();
            pixels.view_mut().crop_mut(part).copy_from(&self.pixels.view().crop(part));
        }
        Self { pixels, ..self }
    }

    pub fn to_jpeg(&self) -> ImageResult<Vec<u8>> {
        let (width, height) = self.shown_size();
        let image = self.pixels.view().to_rgb();
        jpeg(&if image.width() == width { image } else { imageops::thumbnail(&image, width, height) }, JPEG_QUALITY)
    }
}

pub(super) fn jpeg(image: &RgbImage, quality: u8) -> ImageResult<Vec<u8>> {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(image)?;
    Ok(bytes)
}
