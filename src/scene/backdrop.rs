//! The colours that a processor paints round its picture.

use image::RgbImage;

/// An even colour that covers this share of the screen is paint: a background, a panel or a title bar.
const MIN_PAINT_SHARE: f32 = 0.02;
/// A colour is even if this many cells in a row differ by no more than one level.
const EVEN_RUN: usize = 4;
/// Anything brighter may be an overexposed part of the picture.
const MAX_PAINT_LEVEL: u8 = 200;
/// A colour whose red lies this many levels over its green and blue may be tissue.
const TISSUE_RED_EXCESS: u8 = 6;
/// How far compression moves a painted colour.
const PAINT_TOLERANCE: u8 = 7;
/// A black is darker than this, and its channels lie within the tolerance of each other.
const BLACK_BELOW: u8 = 48;
const BLACK_TOLERANCE: u8 = 5;
/// Some screens use two blacks. This percentile picks the lighter one, which must not pass for picture.
const BLACK_PERCENTILE: usize = 80;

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
        brightest(pixel) > self.black + margin
            && !self.paints.iter().any(|&paint| is_near(pixel, paint, PAINT_TOLERANCE))
    }
}

/// Whether no channel differs by more than `tolerance`.
pub fn is_near(a: [u8; 3], b: [u8; 3], tolerance: u8) -> bool {
    (0..3).all(|channel| a[channel].abs_diff(b[channel]) <= tolerance)
}

fn brightest([r, g, b]: [u8; 3]) -> u8 {
    r.max(g).max(b)
}

fn rim_black(image: &RgbImage) -> u8 {
    let is_on_rim = |x: u32, y: u32| x == 0 || y == 0 || x + 1 == image.width() || y + 1 == image.height();
    let rim = image.enumerate_pixels().filter(|&(x, y, _)| is_on_rim(x, y)).map(|(_, _, pixel)| pixel.0);
    let is_black =
        |&pixel: &[u8; 3]| brightest(pixel) < BLACK_BELOW && is_near(pixel, [brightest(pixel); 3], BLACK_TOLERANCE);
    let mut blacks: Vec<u8> = rim.filter(is_black).map(brightest).collect();
    blacks.sort_unstable();
    blacks.get(blacks.len() * BLACK_PERCENTILE / 100).copied().unwrap_or(0)
}

/// The peaks of a histogram of even colours.
fn paints(image: &RgbImage) -> Vec<[u8; 3]> {
    let (pixels, _) = image.as_raw().as_chunks::<3>();
    let (runs, _) = pixels.as_chunks::<EVEN_RUN>();
    let may_be_paint =
        |[r, g, b]: [u8; 3]| brightest([r, g, b]) <= MAX_PAINT_LEVEL && r < g.max(b).saturating_add(TISSUE_RED_EXCESS);
    let even = runs.iter().filter(|run| may_be_paint(run[0]) && run.iter().all(|&pixel| is_near(pixel, run[0], 1)));
    let mut colours: Vec<[u8; 3]> = even.map(|run| run[0].map(middle_of_bin)).collect();
    colours.sort_unstable();
    let is_common = |bin: &&[[u8; 3]]| bin.len() as f32 >= MIN_PAINT_SHARE * runs.len() as f32;
    colours.chunk_by(|a, b| a == b).filter(is_common).map(|bin| bin[0]).collect()
}

/// Bins are four levels wide.
fn middle_of_bin(level: u8) -> u8 {
    level / 4 * 4 + 2
}
