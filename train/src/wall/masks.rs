//! The steps of the pseudo-labelling that need no network.

use endocart::pixels::colour::luma;
use endocart::pixels::geometry::Rect;
use endocart::pixels::regions::regions;
use image::imageops::fast_blur;
use image::{GrayImage, Luma, RgbImage};

/// A pixel is wall if this share of its surroundings is bright.
const FILLED_SHARE: f32 = 0.2;

/// White where the picture area, stretched to run from 0 to 1, is brighter than `level`.
pub fn threshold(image: &RgbImage, area: Rect, level: f32) -> GrayImage {
    let inside = |x: u32, y: u32| area.contains([x, y].into()).then(|| f32::from(luma(image.get_pixel(x, y).0)));
    let values = image.enumerate_pixels().filter_map(|(x, y, _)| inside(x, y));
    let (low, high) = values.fold((255.0_f32, 0.0_f32), |(low, high), value| (low.min(value), high.max(value)));
    let is_wall = |value: f32| value - low > level * (high - low);
    GrayImage::from_fn(image.width(), image.height(), |x, y| Luma([255 * u8::from(inside(x, y).is_some_and(is_wall))]))
}

/// Bridges gaps and drops specks of about `radius` pixels. A threshold finds the wall's bright layers and not the
/// dark ones between them, so without this the largest component would be a single layer.
pub fn fill(mask: &GrayImage, radius: f32) -> GrayImage {
    if radius < 1.0 {
        return mask.clone();
    }
    let mut filled = fast_blur(mask, radius);
    filled.iter_mut().for_each(|value| *value = 255 * u8::from(f32::from(*value) > 255.0 * FILLED_SHARE));
    filled
}

pub fn largest_component(mask: &GrayImage) -> GrayImage {
    let parts = regions(mask.width() as usize, mask.height() as usize, |cell| mask.as_raw()[cell] > 0);
    let mut kept = GrayImage::new(mask.width(), mask.height());
    let pixels: &mut [u8] = &mut kept;
    parts.iter().take(1).flat_map(|largest| &largest.cells).for_each(|&cell| pixels[cell] = 255);
    kept
}
