//! Scan conversion: from rays and ranges to the pixels of the scanner's picture, for the truth as for the echoes.

use image::{GrayImage, RgbImage};

use super::instrument::Fan;
use super::probe::{RAYS, SAMPLES, Sweep};
use crate::phantom::grid::{Grid, Place};
use crate::phantom::maths::{Point, direction, length, mix};
use crate::phantom::random::Random;

/// Samples traced beyond the last one shown, so that blurring does not darken the picture's edge.
const MARGIN: usize = 6;
/// A sample this many millimetres off the wall has no neighbour inside it.
const WELL_CLEAR: f32 = 3.0;

/// Where the scan lies on the picture.
#[derive(Clone, Copy)]
pub struct Framing {
    pub width: u32,
    pub height: u32,
    /// The probe's pixel.
    pub centre: Point,
    pub pixels_per_mm: f32,
    /// The radius in pixels of a round scan; `None` where the scan fills the rectangle.
    pub circle: Option<f32>,
    pub fan: Fan,
}

impl Framing {
    /// The pixel of a point that is `offset` millimetres from the probe.
    pub fn pixel(&self, offset: Point) -> Point {
        [0, 1].map(|axis| self.centre[axis] + offset[axis] * self.pixels_per_mm)
    }

    /// The direction from the probe and the distance in pixels, for a pixel that is part of the scan.
    pub fn bearing(&self, [x, y]: Point) -> Option<(f32, f32)> {
        let offset = [x - self.centre[0], y - self.centre[1]];
        let angle = direction(offset);
        let range = length(offset[0], offset[1]);
        (range <= self.reach() && self.fan.covers(angle)).then_some((angle, range))
    }

    /// How many pixels the furthest part of the scan is from the probe.
    fn reach(&self) -> f32 {
        let [x, y] = self.centre;
        let corner = length(x.max(self.width as f32 - x), y.max(self.height as f32 - y));
        self.circle.map_or(corner, |radius| radius.min(corner))
    }
}

/// The colour of each grey level.
pub struct Palette([[u8; 3]; 256]);

impl Palette {
    pub fn new(random: &mut Random) -> Self {
        let gamma = random.scale(0.95..1.8);
        let floor = if random.chance(0.35) { random.within(0.0..22.0) } else { 0.0 };
        let ceiling = if random.chance(0.3) { random.within(190.0..255.0) } else { 255.0 };
        let warmth = if random.chance(0.3) { random.either_way(0.07) } else { 0.0 };
        Self(std::array::from_fn(|level| {
            let grey = mix(floor, ceiling, (level as f32 / 255.0).powf(gamma));
            [1.0 + warmth, 1.0, 1.0 - warmth].map(|tint| (grey * tint) as u8)
        }))
    }
}

pub struct Display {
    pub framing: Framing,
    /// Millimetres between the samples of a ray.
    pub step: f32,
    /// How many samples of each ray are worth tracing.
    pub shown: Vec<usize>,
    palette: Palette,
    /// The ray and sample under each pixel.
    places: Vec<Option<Place>>,
}

impl Display {
    pub fn new(framing: Framing, palette: Palette) -> Self {
        let reach = framing.reach();
        let pixels_per_sample = reach / (SAMPLES - 3) as f32;
        let grid = Grid::new(RAYS, SAMPLES);
        let mut furthest = [0; RAYS];
        let place = |(x, y): (u32, u32)| {
            let (angle, range) = framing.bearing([x as f32, y as f32])?;
            let ray = framing.fan.ray_at(angle);
            let sample = range / pixels_per_sample;
            let furthest = &mut furthest[ray as usize % RAYS];
            *furthest = (sample as usize).max(*furthest);
            Some(grid.place(ray, sample))
        };
        let places = (0..framing.height).flat_map(|y| (0..framing.width).map(move |x| (x, y))).map(place).collect();
        let around = |ray: usize| (RAYS + ray - 2..=RAYS + ray + 2).map(|ray| furthest[ray % RAYS]).fold(0, usize::max);
        let shown = (0..RAYS).map(|ray| around(ray) + MARGIN).collect();
        Self { framing, step: pixels_per_sample / framing.pixels_per_mm, shown, palette, places }
    }

    /// The picture, and the masks of the tumour and the wall.
    pub fn convert(&self, brightness: &Grid, sweep: &Sweep) -> (RgbImage, GrayImage, GrayImage) {
        let Framing { width, height, .. } = self.framing;
        let mut image = RgbImage::new(width, height);
        let mut lesion = GrayImage::new(width, height);
        let mut wall = GrayImage::new(width, height);
        let pixels = image.pixels_mut().zip(lesion.iter_mut().zip(wall.iter_mut()));
        for ((pixel, (lesion, wall)), place) in pixels.zip(&self.places) {
            let Some(place) = *place else { continue };
            pixel.0 = self.palette.0[usize::from((255.0 * brightness.at(place)) as u8)];
            if sweep.off_wall.near(place) < WELL_CLEAR && sweep.off_wall.at(place) < 0.0 {
                *wall = 255;
                *lesion = if sweep.off_tumour.at(place) < 0.0 { 255 } else { 0 };
            }
        }
        (image, lesion, wall)
    }
}
