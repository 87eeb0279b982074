//! The one preparation of a model's input, for live video, `analyze` and training alike.

use fast_image_resize::images::TypedImage;
use fast_image_resize::pixels::{U8, U8x2, U8x3, U8x4};
use fast_image_resize::{FilterType, ImageView, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

use super::colour::Conversion;
use super::format::{Byte, Layout, PlaneFormat};
use super::frame::Frame;

/// Several times what any model takes.
const ENOUGH_ROWS: u32 = 1000;

/// Squeezes a picture to the model's size and writes it as planar RGB in 0..1.
///
/// Planes are resized as they are stored and converted afterwards, so the colour arithmetic runs on
/// the model's few pixels and not on the frame's many.
pub struct ModelInput {
    width: u32,
    height: u32,
    resizer: Resizer,
    resized: Vec<u8>,
}

impl ModelInput {
    pub fn new(width: u32, height: u32) -> Self {
        Self { width, height, resizer: Resizer::new(), resized: Vec::new() }
    }

    /// `tensor` holds 3 × height × width values.
    pub fn write(&mut self, picture: &Frame, tensor: &mut [f32]) {
        let picture = &thinned(picture);
        let pixels = (self.width * self.height) as usize;
        let (first, rest) = tensor.split_at_mut(pixels);
        let (second, third) = rest.split_at_mut(pixels);
        let mut components = [first, second, third];
        for (index, plane) in picture.layout.format.planes().iter().enumerate() {
            match plane.bytes.len() {
                1 => spread::<1>(self.resize::<U8>(picture, index), plane, &mut components),
                2 => spread::<2>(self.resize::<U8x2>(picture, index), plane, &mut components),
                3 => spread::<3>(self.resize::<U8x3>(picture, index), plane, &mut components),
                _ => spread::<4>(self.resize::<U8x4>(picture, index), plane, &mut components),
            }
        }
        let [first, second, third] = components;
        decode(picture.layout.colour.decoder(), first, second, third);
    }

    /// Resizes one plane, taking each of its groups as one pixel `P`.
    fn resize<P: PixelTrait>(&mut self, picture: &Frame, index: usize) -> &[u8] {
        let layout = picture.layout;
        let plane = &picture.layout.format.planes()[index];
        self.resized.resize((self.width * self.height) as usize * size_of::<P>(), 0);
        let options =
            ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear)).use_alpha(false).crop(
                0.0,
                0.0,
                f64::from(layout.width) / f64::from(plane.width),
                f64::from(layout.height) / f64::from(plane.height),
            );
        // SAFETY: `P` is an array of bytes, for which every bit pattern and address is valid.
        let source = Rows(picture.rows(index, 0).map(|row| unsafe { row.align_to::<P>().1 }).collect());
        let mut target = TypedImage::<P>::from_buffer(self.width, self.height, &mut self.resized).expect("sized above");
        self.resizer.resize_typed(&source, &mut target, &options).expect("the crop lies within the plane");
        &self.resized
    }
}

/// The rows of a picture that its model input is made from: at 4K every other, which leaves as many as at 1080p.
/// Thinning twice changes nothing, so whoever copies a picture for a model need copy only these.
pub fn thinned<'a>(picture: &Frame<'a>) -> Frame<'a> {
    let step = row_step(picture.layout.height);
    let layout = Layout { height: picture.layout.height / step, ..picture.layout };
    Frame { layout, planes: picture.planes, strides: picture.strides.map(|stride| stride * step as usize) }
}

pub fn row_step(height: u32) -> u32 {
    (height / ENOUGH_ROWS).max(1)
}

/// Writes each component that a plane's groups of `N` bytes hold, as the mean of the bytes that hold it.
#[inline(never)]
fn spread<const N: usize>(groups: &[u8], plane: &PlaneFormat, components: &mut [&mut [f32]; 3]) {
    for (component, values) in components.iter_mut().enumerate() {
        let holds = |byte: &Byte| *byte == Byte::All(component) || (component == 0 && matches!(byte, Byte::Luma(_)));
        let (Some(first), Some(last)) = (plane.bytes.iter().position(holds), plane.bytes.iter().rposition(holds))
        else {
            continue;
        };
        // Shifts of a whole word vectorise, where picking bytes by a variable index would not.
        for (value, group) in values.iter_mut().zip(groups.as_chunks::<N>().0) {
            let mut word = [0; 4];
            word[..N].copy_from_slice(group);
            let byte = |position: usize| (i32::from_le_bytes(word) >> (8 * position)) & 0xff;
            *value = 0.5 * (byte(first) + byte(last)) as f32;
        }
    }
}

/// From stored components to RGB in 0..1, in place.
#[inline(never)]
fn decode(decoder: Conversion, first: &mut [f32], second: &mut [f32], third: &mut [f32]) {
    for ((a, b), c) in first.iter_mut().zip(second).zip(third) {
        [*a, *b, *c] = decoder.apply([*a, *b, *c]).map(|value| (value * (1.0 / 255.0)).clamp(0.0, 1.0));
    }
}

/// A strided plane, as the resizer reads it. That asks for its rows anew every few pixels, so they are cut once.
struct Rows<'a, P>(Vec<&'a [P]>);

// SAFETY: every row has `width()` pixels, since `Frame::rows` cuts them all to one length.
unsafe impl<P: PixelTrait> ImageView for Rows<'_, P> {
    type Pixel = P;

    fn width(&self) -> u32 {
        self.0.first().map_or(0, |row| row.len() as u32)
    }

    fn height(&self) -> u32 {
        self.0.len() as u32
    }

    fn iter_rows(&self, start_row: u32) -> impl Iterator<Item = &[P]> {
        self.0.get(start_row as usize..).unwrap_or_default().iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};

    use super::*;
    use crate::pixels::colour::{Colour, Matrix};
    use crate::pixels::format::PixelFormat;
    use crate::pixels::frame::FrameBuf;

    #[test]
    fn a_tall_picture_gives_the_same_input_whole_and_as_its_thinned_copy() {
        let image = RgbImage::from_fn(33, 2161, |x, y| Rgb([(y / 9) as u8, 7 * x as u8, 90]));
        for format in PixelFormat::ALL {
            let is_rgb = matches!(format, PixelFormat::Rgb | PixelFormat::Bgrx);
            let colour = if is_rgb { Colour::RGB } else { Colour { matrix: Matrix::Bt709, full_range: false } };
            let mut whole = FrameBuf::new(Layout { format, colour, width: 33, height: 2161 });
            whole.view_mut().encode(&image);
            let [a, b] = [&whole, &FrameBuf::copy_of(&thinned(&whole.view()))].map(|picture| {
                let mut tensor = [0.0; 3 * 8 * 8];
                ModelInput::new(8, 8).write(&picture.view(), &mut tensor);
                tensor
            });
            // The middle of the sixth of eight rows is at y = 1486.
            assert!(a == b && (255.0 * a[5 * 8 + 4] - 165.0).abs() < 3.0, "{format:?}");
        }
    }
}
