//! Simulated colonoscopy and EUS scenes with exact ground truth, for demonstrations, tests and training.

pub mod colon;
pub mod eus;
mod grid;
mod maths;
mod noise;
mod random;
mod set;

use image::{GrayImage, RgbImage};

pub use set::{Error, write_set};

/// The label of a picture without a lesion.
pub const NORMAL: &str = "normal";
/// The share of stills that have no lesion.
const NORMAL_SHARE: f32 = 0.2;

/// One simulated picture and the truth about it. Masks hold 0 or 255 and have the picture's size.
#[derive(Clone, Debug, PartialEq)]
pub struct Still {
    pub image: RgbImage,
    pub lesion: GrayImage,
    /// The gut wall, tumour included; only ultrasound shows one.
    pub wall: Option<GrayImage>,
    /// [`NORMAL`] exactly when `lesion` is empty.
    pub label: &'static str,
}

impl Still {
    /// The tight box round the lesion, as x, y, width and height in pixels.
    pub fn lesion_box(&self) -> Option<[u32; 4]> {
        let marked = self.lesion.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] != 0);
        let corners = marked.map(|(x, y, _)| [x, y, x, y]);
        let [left, top, right, bottom] =
            corners.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])?;
        Some([left, top, right - left + 1, bottom - top + 1])
    }

    /// A lesion that is out of view is no lesion, whatever the scene holds.
    fn new(image: RgbImage, lesion: GrayImage, wall: Option<GrayImage>, label: &'static str) -> Self {
        let label = if lesion.iter().any(|&value| value != 0) { label } else { NORMAL };
        Self { image, lesion, wall, label }
    }
}

/// A moving scene. Its picture depends on seed and time alone, so frames may be skipped or repeated.
pub trait Scene: Send {
    fn picture(&mut self, seconds: f32) -> Still;
}

/// Lays a picture out as a video processor does: unscaled, to the right of where patient text goes, on black.
/// What does not fit is cut off.
pub fn screen(picture: &RgbImage, canvas: &mut RgbImage) {
    let (left, top) = screen_corner(picture.dimensions(), canvas.dimensions());
    let row_bytes = |image: &RgbImage| image.width().max(1) as usize * 3;
    let from = row_bytes(picture);
    let to = row_bytes(canvas);
    let left = left as usize * 3;
    let shown = from.min(to);
    canvas.fill(0);
    for (source, target) in picture.chunks_exact(from).zip(canvas.chunks_exact_mut(to).skip(top as usize)) {
        target[left..left + shown].copy_from_slice(&source[..shown]);
    }
}

/// Where [`screen`] puts a picture's top left corner. It is even, to suit formats with subsampled colour.
pub fn screen_corner(picture: (u32, u32), canvas: (u32, u32)) -> (u32, u32) {
    let spare_x = canvas.0.saturating_sub(picture.0);
    let spare_y = canvas.1.saturating_sub(picture.1);
    ((spare_x * 7 / 8) & !1, (spare_y / 2) & !1)
}

#[cfg(test)]
mod tests {
    use image::Rgb;

    use super::*;

    #[test]
    fn the_screen_holds_the_picture_on_the_right_and_nothing_from_before() {
        let picture = RgbImage::from_fn(20, 10, |x, y| Rgb([x as u8, y as u8, 9]));
        let mut canvas = RgbImage::from_pixel(52, 18, Rgb([255; 3]));
        screen(&picture, &mut canvas);
        assert_eq!(screen_corner((20, 10), (52, 18)), (28, 4));
        assert_eq!(image::imageops::crop_imm(&canvas, 28, 4, 20, 10).to_image(), picture);
        assert_eq!(canvas.pixels().filter(|pixel| pixel.0 != [0; 3]).count(), 200);
    }

    #[test]
    fn a_picture_larger_than_the_screen_is_cut_off() {
        let mut canvas = RgbImage::new(8, 4);
        screen(&RgbImage::from_pixel(20, 10, Rgb([7; 3])), &mut canvas);
        assert!(canvas.iter().all(|&value| value == 7));
    }
}
