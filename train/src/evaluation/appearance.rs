//! The kinds of lesion that are most often missed, judged from the image and its mask.

use image::imageops::{FilterType, resize};
use image::{RgbImage, imageops};

use crate::data::example::Example;

/// A lesion under this share of the picture is small.
const SMALL: f32 = 0.02;
/// A lesion is flat if brightness changes across its edge by less than this share of itself from one cell to the
/// next, so that it casts no shadow.
const FLAT: f32 = 0.055;
/// A lesion is red if its share of red light is this much above that of the mucosa round it.
const RED: f32 = 0.03;
/// The picture is judged at this many cells a side.
const SIDE: u32 = 96;
/// The mucosa round a lesion lies within this many cells of it.
const SURROUND: i32 = 6;
/// A cell whose channels add up to less than this is border or deep lumen.
const DARK: f32 = 75.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Appearance {
    pub small: bool,
    pub flat: bool,
    pub red: bool,
}

impl Appearance {
    /// Of all that `mask` marks in the example.
    pub fn of(example: &Example, mask: &RgbImage) -> Self {
        let area = example.area;
        let shrunk = |image: &RgbImage| {
            let picture = imageops::crop_imm(image, area.min_x(), area.min_y(), area.width(), area.height());
            resize(&*picture, SIDE, SIDE, FilterType::Triangle)
        };
        let (image, mask) = (shrunk(&example.image), shrunk(mask));
        let is_lesion = |x: i32, y: i32| mask.get_pixel_checked(x as u32, y as u32).is_some_and(|cell| cell[0] > 127);
        let light = |x: i32, y: i32| {
            let total = image.get_pixel_checked(x as u32, y as u32)?.0.map(f32::from).iter().sum::<f32>();
            (total >= DARK).then_some(total)
        };
        let cells = || (0..SIDE as i32).flat_map(|y| (0..SIDE as i32).map(move |x| (x, y)));
        let steps = |reach: i32| [(reach, 0), (-reach, 0), (0, reach), (0, -reach)];

        let edge_contrast = cells().filter(|&(x, y)| is_lesion(x, y)).flat_map(|(x, y)| {
            let outward = steps(1).into_iter().filter(move |(dx, dy)| !is_lesion(x + dx, y + dy));
            outward.filter_map(move |(dx, dy)| Some((light(x, y)? / light(x + dx, y + dy)?).ln().abs()))
        });
        let redness = |(x, y): (i32, i32)| light(x, y).map(|total| f32::from(image[(x as u32, y as u32)][0]) / total);
        let is_near = |x: i32, y: i32| (1..=SURROUND).flat_map(steps).any(|(dx, dy)| is_lesion(x + dx, y + dy));
        let lesion = || cells().filter(|&(x, y)| is_lesion(x, y));
        let surround = cells().filter(|&(x, y)| !is_lesion(x, y) && is_near(x, y));
        Self {
            small: (lesion().count() as f32) < SMALL * (SIDE * SIDE) as f32,
            flat: mean(edge_contrast) < FLAT,
            red: mean(lesion().filter_map(redness)) - mean(surround.filter_map(redness)) > RED,
        }
    }
}

/// NaN if there are no values, which passes no threshold.
fn mean(values: impl Iterator<Item = f32>) -> f32 {
    super::measures::mean(values.map(f64::from)).unwrap_or(f64::NAN) as f32
}
