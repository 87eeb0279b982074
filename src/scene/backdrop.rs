//! The colours that a processor paints round its picture: blacks, panels, banners and the scope guide's inset.

use image::RgbImage;

// Levels are those of 8-bit RGB. `tests/survey/areas.rs` holds the screens that these values must pass.

/// Paint is looked for in every fourth cell, in a histogram whose bins are this many levels wide.
const SAMPLE_STEP: usize = 4;
const BIN_LEVELS: u8 = 8;
/// A colour that covers this share of the screen may be paint.
const MIN_PAINT_SHARE: f32 = 0.01;
/// Noise can spread one colour over this many bins.
const MAX_BINS: f32 = 4.0;
/// How far noise and compression move a painted colour.
const PAINT_TOLERANCE: u8 = 7;
/// Paint is a sharp peak: the cells that lie within twice the tolerance are at most this many times those within it.
/// Dye and mucosa are shaded, so they have about twice as many.
const MAX_SPREAD: f32 = 1.25;
/// A colour with no channel under this may be an overexposed part of the picture.
const OVEREXPOSED_LEVEL: u8 = 190;
/// A colour whose red lies this many levels over its green and blue may be tissue.
const TISSUE_RED_EXCESS: u8 = 6;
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

/// Whether it is dark and has no tint.
pub fn is_black(pixel: [u8; 3]) -> bool {
    brightest(pixel) < BLACK_BELOW && is_near(pixel, [brightest(pixel); 3], BLACK_TOLERANCE)
}

fn brightest([r, g, b]: [u8; 3]) -> u8 {
    r.max(g).max(b)
}

fn rim_black(image: &RgbImage) -> u8 {
    let is_on_rim = |x: u32, y: u32| x == 0 || y == 0 || x + 1 == image.width() || y + 1 == image.height();
    let rim = image.enumerate_pixels().filter(|&(x, y, _)| is_on_rim(x, y)).map(|(_, _, pixel)| pixel.0);
    let mut blacks: Vec<u8> = rim.filter(|&pixel| is_black(pixel)).map(brightest).collect();
    blacks.sort_unstable();
    blacks.get(blacks.len() * BLACK_PERCENTILE / 100).copied().unwrap_or(0)
}

/// The sharp peaks of the histogram of colours.
fn paints(image: &RgbImage) -> Vec<[u8; 3]> {
    let samples = image.pixels().step_by(SAMPLE_STEP).map(|pixel| pixel.0);
    let min_count = MIN_PAINT_SHARE * samples.len() as f32;
    let mut colours: Vec<[u8; 3]> =
        samples.filter(|&colour| !may_be_picture(colour) && brightest(colour) > PAINT_TOLERANCE).collect();
    let common = common_colours(&mut colours, min_count);
    let near =
        |centre: [u8; 3], tolerance: u8| colours.iter().filter(move |&&colour| is_near(colour, centre, tolerance));
    let is_sharp_peak = |&centre: &[u8; 3]| {
        let count = near(centre, PAINT_TOLERANCE).count() as f32;
        count >= min_count && near(centre, 2 * PAINT_TOLERANCE).count() as f32 <= MAX_SPREAD * count
    };
    common.into_iter().map(|colour| mean(near(colour, PAINT_TOLERANCE))).filter(is_sharp_peak).collect()
}

/// The mean of each bin of the histogram that could hold its share of `min_count` samples of one colour.
pub fn common_colours(samples: &mut [[u8; 3]], min_count: f32) -> Vec<[u8; 3]> {
    let bin =
        |colour: &[u8; 3]| u32::from_be_bytes([0, colour[0], colour[1], colour[2]].map(|level| level / BIN_LEVELS));
    samples.sort_unstable_by_key(bin);
    let bins = samples.chunk_by(|a, b| bin(a) == bin(b));
    bins.filter(|bin| MAX_BINS * bin.len() as f32 >= min_count).map(|bin| mean(bin.iter())).collect()
}

/// Whether it is the colour of tissue or of glare, which can be as even as paint.
pub fn may_be_picture([r, g, b]: [u8; 3]) -> bool {
    r.min(g).min(b) >= OVEREXPOSED_LEVEL || r.saturating_sub(g.max(b)) >= TISSUE_RED_EXCESS
}

fn mean<'a>(colours: impl Iterator<Item = &'a [u8; 3]>) -> [u8; 3] {
    let (mut sums, mut count) = ([0; 3], 0);
    for colour in colours {
        sums = [0, 1, 2].map(|channel| sums[channel] + u32::from(colour[channel]));
        count += 1;
    }
    sums.map(|sum| (sum / count.max(1)) as u8)
}
