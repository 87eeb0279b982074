//! Lights the bowel once, into a picture larger than the view, so that a moving view only has to copy.

use std::ops::Range;

use image::{GrayImage, Luma, Rgb, RgbImage};

use super::mucosa::{Colour, Mucosa};
use super::polyp::Polyp;
use super::tube::Tube;
use crate::phantom::maths::{mix, ramp};
use crate::phantom::random::Random;

/// What a panorama shows and where. Lengths are in picture heights, from the panorama's top left.
pub struct Layout {
    pub size: [f32; 2],
    pub pixels_per_unit: f32,
    pub lumen: [f32; 2],
    /// Centre and radius.
    pub polyp: Option<([f32; 2], f32)>,
}

/// How far a ray leans from the tube's axis for each picture height from the lumen.
const FIELD_OF_VIEW: Range<f32> = 1.25..1.6;

pub struct Panorama {
    pub image: RgbImage,
    pub lesion: GrayImage,
}

impl Panorama {
    pub fn new(layout: &Layout, random: &mut Random) -> Self {
        let tube = Tube::new(random);
        let mucosa = Mucosa::new(random);
        let field = random.within(FIELD_OF_VIEW);
        let exposure = random.within(0.92..1.1);
        let wet = random.noise();
        let hit = |x: f32, y: f32| tube.hit((x - layout.lumen[0]) * field, (y - layout.lumen[1]) * field);
        let polyp = layout.polyp.map(|(centre, radius)| {
            let distance = (0.85 * hit(centre[0], centre[1]).distance).min(1.6);
            (Polyp::new(random, centre, radius, layout.lumen, mucosa.colour), distance)
        });
        let [width, height] = layout.size.map(|side| (side * layout.pixels_per_unit).ceil() as u32 + 2);
        let mut lesion = GrayImage::new(width, height);
        let image = RgbImage::from_fn(width, height, |column, row| {
            let (x, y) = (column as f32 / layout.pixels_per_unit, row as f32 / layout.pixels_per_unit);
            let wall = hit(x, y);
            let ripple = wet.rough(75.0 * x, 75.0 * y);
            let film = wet.variant(2).rough(9.0 * x, 9.0 * y);
            // Folds are translucent, so their crests do not darken as the rim of a polyp does.
            let mut light = exposure * illumination(wall.distance, mix(wall.facing, 0.8, 0.85));
            let mut colour = mucosa.colour_at(wall);
            let mut glint = ramp(1.03, 1.12, 0.45 * wall.facing + 0.65 * ripple + 0.35 * film) * ramp(0.25, 0.6, light);
            if let Some((patch, distance)) = polyp.as_ref().and_then(|(it, far)| Some((it.patch(x, y)?, *far))) {
                light = mix(light * patch.shadow, exposure * illumination(distance, patch.facing), patch.cover);
                colour = std::array::from_fn(|channel| mix(colour[channel], patch.colour[channel], patch.cover));
                glint = mix(glint, ramp(1.0, 1.03, patch.facing + 0.13 * ripple), patch.cover);
                lesion.put_pixel(column, row, Luma([if patch.cover > 0.5 { 255 } else { 0 }]));
            }
            expose(colour, light, glint)
        });
        // The lens is not as sharp as one ray a pixel, which would leave steps along the folds.
        Self { image: image::imageops::blur(&image, 0.9), lesion }
    }
}

/// Displayed brightness. Light that bounces round the tube keeps a grazing wall from going black.
fn illumination(distance: f32, facing: f32) -> f32 {
    (0.55 + 0.52 * facing) * 1.26 / (1.0 + (distance / 2.8).powi(2))
}

/// Dim parts are lit by light that has already crossed tissue, so they are redder as well as darker.
fn expose(colour: Colour, light: f32, glint: f32) -> Rgb<u8> {
    let reddened = light * (0.68 + 0.36 * light);
    let lit = [colour[0] * light, colour[1] * reddened, colour[2] * reddened];
    Rgb(lit.map(|value| (255.0 * mix(value + 0.02, 1.0, glint)) as u8))
}
