//! A thumbnail in small squares, each measured for colour and grain.

use image::RgbImage;
use serde::{Deserialize, Serialize};

use crate::pixels::colour::luma;

/// Cells along a tile's side.
pub const SIDE: usize = 8;
const CELLS: usize = SIDE * SIDE;

// Levels are those of 8-bit RGB. `tests/survey/kinds.rs` holds the pictures that these values must pass.

/// Added to the brightness that a tint, and that grain, is divided by. Near black, rounding alone would make both
/// look strong.
const TINT_BRIGHTNESS_FLOOR: f32 = 8.0;
const GRAIN_BRIGHTNESS_FLOOR: f32 = 20.0;
/// A tile has colour if its mean channels lie further apart than this.
const MIN_COLOUR_LEVELS: f32 = 12.0;
/// A grey tile that is darker than this, and has less contrast than this, is a noisy backdrop.
const DARK_NOISE_LEVEL: f32 = 48.0;
const DARK_NOISE_CONTRAST: i16 = 12;
/// Lettering has more contrast than this, and more than this share of its cells lie within this many levels of its
/// darkest.
const LETTERING_CONTRAST: i16 = 128;
const LETTERING_GROUND_SHARE: f32 = 0.4;
const LETTERING_GROUND_TOLERANCE: i16 = 3;
/// In a graphic, more than this share of cells repeat the one above. Smooth mucosa can be nearly as even, but has
/// colour.
const GREY_GRAPHIC_REPEAT_SHARE: f32 = 0.45;
const COLOURED_GRAPHIC_REPEAT_SHARE: f32 = 0.85;

/// A square of a picture, as opposed to backdrop, lettering or a graphic.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub tint: Tint,
    /// How far a typical cell stands out from its neighbours, as a share of the brightness.
    pub grain: f32,
    pub brightness: f32,
}

/// How far red and blue lie above green, as shares of the brightness. Grey is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tint {
    pub red: f32,
    pub blue: f32,
}

impl Tint {
    pub fn of([r, g, b]: [f32; 3]) -> Self {
        let brightness = brightness([r, g, b]) + TINT_BRIGHTNESS_FLOOR;
        Self { red: (r - g) / brightness, blue: (b - g) / brightness }
    }

    pub fn median(tints: &[Self]) -> Self {
        Self { red: median(tints.iter().map(|tint| tint.red)), blue: median(tints.iter().map(|tint| tint.blue)) }
    }

    pub fn distance(self, other: Self) -> f32 {
        (self.red - other.red).abs().max((self.blue - other.blue).abs())
    }
}

#[derive(Clone)]
pub struct Tiles {
    pub columns: usize,
    pub rows: usize,
    /// Row by row; `None` where there is no picture.
    pub all: Vec<Option<Tile>>,
}

impl Tiles {
    pub fn of(image: &RgbImage) -> Self {
        let (columns, rows) = (image.width() as usize / SIDE, image.height() as usize / SIDE);
        let all = (0..columns * rows).map(|index| measure(image, index % columns * SIDE, index / columns * SIDE));
        Self { columns, rows, all: all.collect() }
    }

    /// The median over the picture, which cursors and insets cannot move far.
    pub fn tint(&self) -> Tint {
        Tile::median(self.all.iter().flatten().copied()).tint
    }
}

impl Tile {
    /// How far red and blue lie above green, in levels and not as shares.
    pub fn tint_in_levels(&self) -> Tint {
        let brightness = self.brightness + TINT_BRIGHTNESS_FLOOR;
        Tint { red: self.tint.red * brightness, blue: self.tint.blue * brightness }
    }

    /// The median of each measure.
    pub fn median(tiles: impl IntoIterator<Item = Self>) -> Self {
        let tiles: Vec<Self> = tiles.into_iter().collect();
        Self {
            tint: Tint::median(&tiles.iter().map(|tile| tile.tint).collect::<Vec<_>>()),
            grain: median(tiles.iter().map(|tile| tile.grain)),
            brightness: median(tiles.iter().map(|tile| tile.brightness)),
        }
    }
}

/// Zero if there are no values.
pub fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f32::total_cmp).1 }
}

fn brightness([r, g, b]: [f32; 3]) -> f32 {
    (r + 2.0 * g + b) / 4.0
}

fn measure(image: &RgbImage, left: usize, top: usize) -> Option<Tile> {
    let mut lumas = [0; CELLS];
    let mut sums = [0_u32; 3];
    for (y, row) in lumas.chunks_exact_mut(SIDE).enumerate() {
        let (pixels, _) = image.as_raw()[((top + y) * image.width() as usize + left) * 3..].as_chunks::<3>();
        for (value, &pixel) in row.iter_mut().zip(pixels) {
            *value = luma(pixel);
            sums = [0, 1, 2].map(|channel| sums[channel] + u32::from(pixel[channel]));
        }
    }
    let mean = sums.map(|sum| sum as f32 / CELLS as f32);
    if !is_picture(&lumas, mean) {
        return None;
    }
    let grain = median_second_difference(&lumas) / (brightness(mean) + GRAIN_BRIGHTNESS_FLOOR);
    Some(Tile { tint: Tint::of(mean), grain, brightness: brightness(mean) })
}

/// Whether a tile is neither backdrop, lettering nor a graphic.
fn is_picture(lumas: &[i16; CELLS], mean: [f32; 3]) -> bool {
    let [r, g, b] = mean;
    let has_colour = r.max(g).max(b) - r.min(g).min(b) > MIN_COLOUR_LEVELS;
    let (darkest, lightest) = lumas.iter().fold((255, 0), |(low, high), &value| (value.min(low), value.max(high)));
    let contrast = lightest - darkest;
    if !has_colour && brightness(mean) < DARK_NOISE_LEVEL && contrast < DARK_NOISE_CONTRAST {
        return false;
    }
    if contrast > LETTERING_CONTRAST {
        let ground = lumas.iter().filter(|&&value| value <= darkest + LETTERING_GROUND_TOLERANCE).count();
        if ground as f32 > LETTERING_GROUND_SHARE * CELLS as f32 {
            return false;
        }
    }
    let repeats = lumas.iter().zip(&lumas[SIDE..]).filter(|(above, below)| above == below).count();
    let graphic_share = if has_colour { COLOURED_GRAPHIC_REPEAT_SHARE } else { GREY_GRAPHIC_REPEAT_SHARE };
    repeats as f32 <= graphic_share * (CELLS - SIDE) as f32
}

/// Down the columns. The median leaves out highlights and folds, which are edges too, but few.
fn median_second_difference(lumas: &[i16; CELLS]) -> f32 {
    let mut differences: [i16; CELLS - 2 * SIDE] =
        std::array::from_fn(|cell| (lumas[cell] - 2 * lumas[cell + SIDE] + lumas[cell + 2 * SIDE]).abs());
    let (_, &mut median, _) = differences.select_nth_unstable(CELLS / 2 - SIDE);
    median.into()
}
