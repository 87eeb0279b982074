//! The colours that a processor paints round its picture.

use image::RgbImage;

/// An even colour that covers this share of the screen is paint: a ground, a panel or a title bar.
const MIN_SHARE: f32 = 0.02;
/// Anything brighter may be an overexposed part of the picture.
const BRIGHTEST: u8 = 200;
/// How far compression moves a painted colour.
const TOLERANCE: u8 = 7;

pub struct Backdrop {
    /// The lightest of the near-blacks along the frame's rim, which may be noisy.
    black: u8,
    paints: Vec<[u8; 3]>,
}

impl Backdrop {
    pub fn of(image: &RgbImage) -> Self {
        Self { black: rim_black(image), paints: paints(image) }
    }

    /// Whether a pixel is no paint, and brighter than black by more than `margin`.
    pub fn is_lit(&self, pixel: [u8; 3], margin: u8) -> bool {
        brightest(pixel) > self.black + margin && !self.paints.iter().any(|&paint| is_near(pixel, paint, TOLERANCE))
    }
}

fn brightest([r, g, b]: [u8; 3]) -> u8 {
    r.max(g).max(b)
}

fn is_near(a: [u8; 3], b: [u8; 3], tolerance: u8) -> bool {
    (0..3).all(|channel| a[channel].abs_diff(b[channel]) <= tolerance)
}

fn rim_black(image: &RgbImage) -> u8 {
    let on_rim = |x: u32, y: u32| x == 0 || y == 0 || x + 1 == image.width() || y + 1 == image.height();
    let rim = image.enumerate_pixels().filter(|&(x, y, _)| on_rim(x, y)).map(|(_, _, pixel)| pixel.0);
    let is_black = |&pixel: &[u8; 3]| brightest(pixel) < 48 && is_near(pixel, [brightest(pixel); 3], 5);
    let mut blacks: Vec<u8> = rim.filter(is_black).map(brightest).collect();
    blacks.sort_unstable();
    // Some screens use two blacks; the lighter one must not pass for picture.
    blacks.get(blacks.len() * 4 / 5).copied().unwrap_or(0)
}

fn paints(image: &RgbImage) -> Vec<[u8; 3]> {
    const RUN: usize = 4;
    let runs = image.as_raw().as_chunks::<3>().0.as_chunks::<RUN>().0;
    let is_paint = |[r, g, b]: [u8; 3]| brightest([r, g, b]) <= BRIGHTEST && r < g.max(b).saturating_add(6);
    let even = runs.iter().filter(|run| is_paint(run[0]) && run.iter().all(|&pixel| is_near(pixel, run[0], 1)));
    let mut colours: Vec<[u8; 3]> = even.map(|run| run[0].map(|value| value & !3 | 2)).collect();
    colours.sort_unstable();
    let common = colours.chunk_by(|a, b| a == b).filter(|same| same.len() as f32 >= MIN_SHARE * runs.len() as f32);
    common.map(|same| same[0]).collect()
}
