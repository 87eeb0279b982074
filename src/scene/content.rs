//! Tells a picture that is worth analysing from colour bars, a blank screen, noise and red-out.

use std::time::Duration;

use image::RgbImage;

use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::time::Timestamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Picture,
    /// Converters send these when they have no signal.
    Bars,
    Noise,
    /// Black, blue or any other one colour, a graphic, or nothing that is lit like a picture.
    Blank,
    /// The lens is against the wall.
    RedOut,
}

// Levels are those of 8-bit RGB. `tests/survey/content.rs` holds the pictures that these values must pass.

/// The measures over single cells take every third one.
const SAMPLE_STEP: usize = 3;
/// A picture is red if its mean red lies this many levels over its green and blue.
const RED_EXCESS: f32 = 20.0;

/// Blocks along each side of the picture when it is searched for detail.
const BLOCKS: usize = 40;
/// Only blocks within this radius count, where 1 is half the picture's side. The corners may be masked.
const DETAIL_RADIUS: f32 = 0.86;
/// A block is detail if it stands out from its neighbours by this many levels, plus this share of its own level.
const DETAIL_LEVELS: f32 = 3.0;
const DETAIL_CONTRAST: f32 = 0.012;
/// With less than this share of such blocks there is nothing to see.
const MIN_DETAIL_SHARE: f32 = 0.015;

/// In noise, neighbouring cells differ by this many levels, and by this share of what distant ones do. In speckle
/// they differ less.
const MIN_NOISE_LEVELS: f32 = 8.0;
const MIN_NOISE_RATIO: f32 = 0.85;

/// A cell can be part of a colour bar if a channel is brighter than this.
const BAR_LIT_LEVEL: u32 = 96;
/// Yellow, cyan, green and magenta, with one bit each for red, green and blue.
const BAR_COLOURS: [usize; 4] = [0b110, 0b011, 0b010, 0b101];
/// Each of them must cover more than one in this many of the lit cells.
const BAR_ONE_IN: u32 = 20;

/// In a graphic, more than this share of cells repeat the cell that lies `GRAPHIC_ROW_OFFSET` rows below.
const GRAPHIC_REPEAT_SHARE: f32 = 0.85;
const GRAPHIC_ROW_OFFSET: usize = 6;

/// How long the view must be lost before analysis pauses. A brush with the wall is shorter.
const PAUSE_AFTER: Duration = Duration::from_millis(700);

impl Content {
    /// `picture` is where the picture lies in the thumbnail `image`.
    pub fn of(image: &RgbImage, picture: Option<Cells>) -> Self {
        let whole = Cells::from_size(euclid::size2(image.width() as usize, image.height() as usize));
        if has_bars(image) {
            return Self::Bars;
        }
        if is_noise(image, picture.unwrap_or(whole)) {
            return Self::Noise;
        }
        let Some(picture) = picture else { return Self::Blank };
        let [red, green, blue] = mean(image, middle(picture));
        let is_red = red > green.max(blue) + RED_EXCESS;
        let is_too_small_to_judge = picture.width().min(picture.height()) < BLOCKS;
        let has_detail = is_too_small_to_judge || detail_share(image, picture) >= MIN_DETAIL_SHARE;
        if has_detail && (is_red || !is_graphic(image, picture)) {
            Self::Picture
        } else if is_red {
            Self::RedOut
        } else {
            Self::Blank
        }
    }

    /// Whether it comes from the cable or a converter, and so says nothing of where the picture is.
    pub fn is_test_signal(self) -> bool {
        matches!(self, Self::Bars | Self::Noise)
    }
}

fn pixel(image: &RgbImage, x: usize, y: usize) -> [u8; 3] {
    image.get_pixel(x as u32, y as u32).0
}

fn cells(of: Cells) -> impl Iterator<Item = (usize, usize)> {
    of.y_range().flat_map(move |y| of.x_range().map(move |x| (x, y)))
}

/// The part of a picture that no octagon, circle or fan cuts into.
fn middle(picture: Cells) -> Cells {
    let inset = picture.size().to_vector() / 5;
    Cells::new(picture.min + inset, picture.max - inset)
}

fn mean(image: &RgbImage, of: Cells) -> [f32; 3] {
    let add = |sums: [u32; 3], (x, y)| {
        let pixel = pixel(image, x, y);
        [0, 1, 2].map(|channel| sums[channel] + u32::from(pixel[channel]))
    };
    cells(of).fold([0; 3], add).map(|sum| sum as f32 / of.area().max(1) as f32)
}

/// Whether all of [`BAR_COLOURS`] are there. Doppler and dyes bring some of them, but never all.
pub(super) fn has_bars(image: &RgbImage) -> bool {
    let mut counts = [0; 8];
    let mut lit = 0;
    for pixel in image.pixels().step_by(SAMPLE_STEP) {
        let channels = pixel.0.map(u32::from);
        let brightest = channels[0].max(channels[1]).max(channels[2]);
        if brightest <= BAR_LIT_LEVEL {
            continue;
        }
        lit += 1;
        // In a bar each channel is off, under a third of the brightest, or on, over three quarters of it.
        let is_saturated = channels.iter().all(|&level| 3 * level < brightest || 4 * level > 3 * brightest);
        if is_saturated {
            let colour = channels.iter().fold(0, |bits, &level| 2 * bits + usize::from(2 * level > brightest));
            counts[colour] += 1;
        }
    }
    BAR_COLOURS.into_iter().all(|colour| counts[colour] * BAR_ONE_IN > lit)
}

/// Whether nearly every cell repeats one further down, as in grey bars or a card with a few words on it.
fn is_graphic(image: &RgbImage, picture: Cells) -> bool {
    let upper = Cells::new(picture.min, [picture.max.x, picture.max.y.saturating_sub(GRAPHIC_ROW_OFFSET)].into());
    let repeats = |&(x, y): &(usize, usize)| luma_difference(image, (x, y), (x, y + GRAPHIC_ROW_OFFSET)) <= 1;
    let repeating = SAMPLE_STEP * cells(upper).step_by(SAMPLE_STEP).filter(repeats).count();
    repeating as f32 > GRAPHIC_REPEAT_SHARE * picture.area() as f32
}

/// Compares the mean absolute difference between neighbouring cells with that between distant ones.
fn is_noise(image: &RgbImage, picture: Cells) -> bool {
    let middle = middle(picture);
    let mut near_sum = 0;
    let mut far_sum = 0;
    for (x, y) in cells(middle).step_by(SAMPLE_STEP) {
        let next_x = (x + 1).min(picture.max.x - 1);
        // Half the height away, so that anything which varies over the picture counts against noise.
        let opposite_y = middle.min.y + (y + middle.height() / 2 - middle.min.y) % middle.height();
        near_sum += luma_difference(image, (x, y), (next_x, y));
        far_sum += luma_difference(image, (x, y), (x, opposite_y));
    }
    let [near, far] = [near_sum, far_sum].map(|sum| SAMPLE_STEP as f32 * sum as f32 / middle.area().max(1) as f32);
    near > MIN_NOISE_LEVELS && near > MIN_NOISE_RATIO * far
}

fn luma_difference(image: &RgbImage, a: (usize, usize), b: (usize, usize)) -> u32 {
    luma(pixel(image, a.0, a.1)).abs_diff(luma(pixel(image, b.0, b.1))).into()
}

/// The share of the picture, less its corners, that shows an edge, a vessel or a highlight: a large second
/// difference between the means of blocks.
fn detail_share(image: &RgbImage, picture: Cells) -> f32 {
    let corner = |x: usize, y: usize| picture.min + euclid::vec2(x * picture.width(), y * picture.height()) / BLOCKS;
    // Blocks average the sensor's noise away. Green shows vessels best.
    let green: [[f32; BLOCKS]; BLOCKS] = std::array::from_fn(|y| {
        std::array::from_fn(|x| mean(image, Cells::new(corner(x, y), corner(x + 1, y + 1)))[1])
    });
    let inner = Cells::new([2, 2].into(), [BLOCKS - 2; 2].into());
    let from_middle = |at: usize| (2.0 * at as f32 + 1.0) / BLOCKS as f32 - 1.0;
    let mut counted = 0;
    let mut detailed = 0;
    for (x, y) in cells(inner).filter(|&(x, y)| from_middle(x).hypot(from_middle(y)) < DETAIL_RADIUS) {
        let level = green[y][x];
        let across = (level - green[y][x - 1].midpoint(green[y][x + 1])).abs();
        let down = (level - green[y - 1][x].midpoint(green[y + 1][x])).abs();
        counted += 1;
        if across.max(down) > DETAIL_LEVELS + DETAIL_CONTRAST * level {
            detailed += 1;
        }
    }
    detailed as f32 / counted as f32
}

/// Holds the content steady over a video. Analysis resumes at once, and pauses for a lost view only if that lasts.
#[derive(Debug, Default)]
pub struct ContentGate {
    /// When a picture was last seen, unless a test signal has come since.
    last_picture: Option<Timestamp>,
}

impl ContentGate {
    pub fn observe(&mut self, now: Timestamp, seen: Content) -> Content {
        match seen {
            Content::Picture => self.last_picture = Some(now),
            Content::Bars | Content::Noise => self.last_picture = None,
            Content::Blank | Content::RedOut => {}
        }
        if self.last_picture.is_some_and(|then| now.since(then) < PAUSE_AFTER) { Content::Picture } else { seen }
    }
}
