//! The endoscope's view of a panorama: octagonal, and dimmer towards its rim.

use image::{GrayImage, RgbImage};

use super::panorama::Panorama;
use crate::phantom::Still;

/// How much of the picture's shorter side each corner loses.
const CORNER: f32 = 0.19;
/// How much light is lost at the middle of each side.
const VIGNETTE: f32 = 0.12;

pub struct Scope {
    width: u32,
    height: u32,
    /// For each byte of the picture, in 256ths; zero outside the octagon.
    gains: Vec<u8>,
}

impl Scope {
    pub fn new(width: u32, height: u32) -> Self {
        let corner = (CORNER * width.min(height) as f32) as u32;
        let gain = |x: u32, y: u32| {
            let off_centre = |at: u32, side: u32| (2.0 * at as f32 / side as f32 - 1.0).powi(2);
            let inside = x.min(width - 1 - x) + y.min(height - 1 - y) >= corner;
            if inside { (255.0 * (1.0 - VIGNETTE * (off_centre(x, width) + off_centre(y, height)))) as u8 } else { 0 }
        };
        let gains = (0..height).flat_map(|y| (0..width).flat_map(move |x| [gain(x, y); 3])).collect();
        Self { width, height, gains }
    }

    /// The view whose top left is at `corner`, in pixels of the panorama. Fractions count, or slow drift would jerk.
    pub fn view(&self, panorama: &Panorama, corner: [f32; 2]) -> Still {
        let left = corner[0].clamp(0.0, (panorama.image.width() - self.width - 1) as f32);
        let top = corner[1].clamp(0.0, (panorama.image.height() - self.height - 1) as f32);
        let (across, down) = ((left.fract() * 256.0) as u16, (top.fract() * 256.0) as u16);
        let blend = |a: u16, b: u16, share: u16| (a * (256 - share) + b * share) >> 8;
        let width = self.width as usize;
        let stride = panorama.image.width() as usize;
        let mut image = RgbImage::new(self.width, self.height);
        let mut lesion = GrayImage::new(self.width, self.height);
        let rows = image.chunks_exact_mut(3 * width).zip(lesion.chunks_exact_mut(width));
        for (y, ((pixels, marks), gains)) in rows.zip(self.gains.chunks_exact(3 * width)).enumerate() {
            let start = (top as usize + y) * stride + left as usize;
            let [a, b, c, d] =
                [0, 1, stride, stride + 1].map(|at| &panorama.image.as_raw()[3 * (start + at)..][..3 * width]);
            for at in 0..3 * width {
                let upper = blend(a[at].into(), b[at].into(), across);
                let lower = blend(c[at].into(), d[at].into(), across);
                pixels[at] = ((blend(upper, lower, down) * u16::from(gains[at])) >> 8) as u8;
            }
            let nearest = start + usize::from(across >= 128) + stride * usize::from(down >= 128);
            for ((mark, &truth), gain) in
                marks.iter_mut().zip(&panorama.lesion.as_raw()[nearest..]).zip(gains.chunks_exact(3))
            {
                *mark = if gain[0] == 0 { 0 } else { truth };
            }
        }
        Still::new(image, lesion, None, super::POLYP)
    }
}
