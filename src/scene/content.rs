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

/// Blocks along each side of the picture when it is searched for detail.
const BLOCKS: usize = 40;
/// A block that stands out from its neighbours by this many grey levels, plus a share of its own, is detail.
const DETAIL: (f32, f32) = (3.0, 0.012);
/// With less than this share of such blocks there is nothing to see.
const MIN_DETAIL: f32 = 0.015;
/// In noise, neighbouring cells differ as much as distant ones. In speckle they differ less.
const NOISE_RATIO: f32 = 0.85;
const MIN_NOISE: f32 = 8.0;
/// How long the view must be lost before analysis pauses. A brush with the wall is shorter.
const LOST_AFTER: Duration = Duration::from_millis(700);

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
        let is_red = red > green.max(blue) + 20.0;
        match picture.width().min(picture.height()) < BLOCKS || detail(image, picture) >= MIN_DETAIL {
            true if is_red || !is_graphic(image, picture) => Self::Picture,
            false if is_red => Self::RedOut,
            _ => Self::Blank,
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

/// Yellow, cyan, green and magenta side by side. Doppler and dyes bring some of these, but never all.
fn has_bars(image: &RgbImage) -> bool {
    let (mut counts, mut lit) = ([0; 8], 0);
    for pixel in image.pixels().step_by(3) {
        let (channels, top) = (pixel.0.map(u32::from), u32::from(pixel[0].max(pixel[1]).max(pixel[2])));
        lit += u32::from(top > 96);
        if top > 96 && channels.iter().all(|&value| 3 * value < top || 4 * value > 3 * top) {
            counts[channels.iter().fold(0, |hue, &value| 2 * hue + usize::from(2 * value > top))] += 1;
        }
    }
    [0b110, 0b011, 0b010, 0b101].into_iter().all(|hue| counts[hue] * 20 > lit)
}

/// Whether nearly every cell repeats one further down, as in grey bars or a card with a few words on it.
fn is_graphic(image: &RgbImage, picture: Cells) -> bool {
    const DROP: usize = 6;
    let upper = Cells::new(picture.min, [picture.max.x, picture.max.y.saturating_sub(DROP)].into());
    let repeats = cells(upper)
        .step_by(3)
        .filter(|&(x, y)| luma(pixel(image, x, y)).abs_diff(luma(pixel(image, x, y + DROP))) <= 1);
    3.0 * repeats.count() as f32 > 0.85 * picture.area() as f32
}

fn is_noise(image: &RgbImage, picture: Cells) -> bool {
    let (middle, mut sums) = (middle(picture), [0; 2]);
    // The distant cell lies opposite, so that anything which varies over the picture counts against noise.
    for (x, y) in cells(middle).step_by(3) {
        let own = luma(pixel(image, x, y));
        let others = [
            ((x + 1).min(picture.max.x - 1), y),
            (x, middle.min.y + (y + middle.height() / 2 - middle.min.y) % middle.height()),
        ];
        for (sum, (x, y)) in sums.iter_mut().zip(others) {
            *sum += u32::from(own.abs_diff(luma(pixel(image, x, y))));
        }
    }
    let [near, far] = sums.map(|sum| 3.0 * sum as f32 / middle.area().max(1) as f32);
    near > MIN_NOISE && near > NOISE_RATIO * far
}

/// The share of the picture, less its corners, that shows an edge, a vessel or a highlight.
fn detail(image: &RgbImage, picture: Cells) -> f32 {
    let corner = |x: usize, y: usize| picture.min + euclid::vec2(x * picture.width(), y * picture.height()) / BLOCKS;
    // Blocks average the sensor's noise away. Green shows vessels best.
    let blocks: [[f32; BLOCKS]; BLOCKS] = std::array::from_fn(|y| {
        std::array::from_fn(|x| mean(image, Cells::new(corner(x, y), corner(x + 1, y + 1)))[1])
    });
    let inner = Cells::new([2, 2].into(), [BLOCKS - 2; 2].into());
    let from_middle = |at: usize| (2.0 * at as f32 + 1.0) / BLOCKS as f32 - 1.0;
    let (mut seen, mut detailed) = (0, 0);
    for (x, y) in cells(inner).filter(|&(x, y)| from_middle(x).hypot(from_middle(y)) < 0.86) {
        let bend = |before: f32, after: f32| (blocks[y][x] - before.midpoint(after)).abs();
        let bend = bend(blocks[y][x - 1], blocks[y][x + 1]).max(bend(blocks[y - 1][x], blocks[y + 1][x]));
        seen += 1;
        detailed += u32::from(bend > DETAIL.0 + DETAIL.1 * blocks[y][x]);
    }
    detailed as f32 / seen as f32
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
        if self.last_picture.is_some_and(|then| now.since(then) < LOST_AFTER) { Content::Picture } else { seen }
    }
}
