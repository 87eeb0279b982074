//! A thumbnail in small squares, each measured for colour and grain.

use image::RgbImage;

use crate::pixels::colour::luma;

/// Cells along a tile's side.
pub const SIDE: usize = 8;

/// A square of a picture, as opposed to backdrop, lettering or a graphic.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub tint: Tint,
    /// How far a typical cell stands out from its neighbours, as a share of the brightness.
    pub grain: f32,
}

/// How far red and blue lie above green, as shares of the brightness. Grey is zero.
#[derive(Clone, Copy, Debug)]
pub struct Tint {
    pub red: f32,
    pub blue: f32,
}

impl Tint {
    pub fn of([r, g, b]: [f32; 3]) -> Self {
        // Near black, rounding alone would make a strong tint.
        let brightness = (r + 2.0 * g + b) / 4.0 + 8.0;
        Self { red: (r - g) / brightness, blue: (b - g) / brightness }
    }

    pub fn distance(self, other: Self) -> f32 {
        (self.red - other.red).abs().max((self.blue - other.blue).abs())
    }
}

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

    /// The median of a measure over the picture, which cursors, Doppler and insets cannot move far.
    pub fn median(&self, measure: impl Fn(&Tile) -> f32) -> f32 {
        let mut values: Vec<f32> = self.all.iter().flatten().map(measure).collect();
        let middle = values.len() / 2;
        if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f32::total_cmp).1 }
    }

    pub fn tint(&self) -> Tint {
        Tint { red: self.median(|tile| tile.tint.red), blue: self.median(|tile| tile.tint.blue) }
    }
}

fn measure(image: &RgbImage, left: usize, top: usize) -> Option<Tile> {
    const CELLS: usize = SIDE * SIDE;
    let (mut lumas, mut sums) = ([0; CELLS], [0_u32; 3]);
    for (y, row) in lumas.chunks_exact_mut(SIDE).enumerate() {
        let pixels = image.as_raw()[((top + y) * image.width() as usize + left) * 3..].as_chunks::<3>().0;
        for (value, &pixel) in row.iter_mut().zip(pixels) {
            *value = luma(pixel);
            sums = [0, 1, 2].map(|channel| sums[channel] + u32::from(pixel[channel]));
        }
    }
    let [r, g, b] = sums.map(|sum| sum as f32 / CELLS as f32);
    let (brightness, coloured) = ((r + 2.0 * g + b) / 4.0, r.max(g).max(b) - r.min(g).min(b) > 12.0);
    let (darkest, lightest) = lumas.iter().fold((255, 0), |(low, high), &value| (value.min(low), value.max(high)));
    let is_dark_noise = !coloured && brightness < 48.0 && lightest - darkest < 12;
    // Lettering and graphics stand on an even ground. Smooth mucosa can be nearly as even, but has colour.
    let repeats = lumas.iter().zip(&lumas[SIDE..]).filter(|(above, below)| above == below).count();
    let is_lettering =
        lightest - darkest > 128 && 5 * lumas.iter().filter(|&&value| value <= darkest + 3).count() > 2 * CELLS;
    if is_dark_noise || is_lettering || repeats as f32 > (CELLS - SIDE) as f32 * if coloured { 0.85 } else { 0.45 } {
        return None;
    }
    let mut bends: [i16; CELLS - 2 * SIDE] =
        std::array::from_fn(|cell| (lumas[cell] - 2 * lumas[cell + SIDE] + lumas[cell + 2 * SIDE]).abs());
    // The median, since highlights and folds are edges too, but few.
    let bend = *bends.select_nth_unstable(CELLS / 2 - SIDE).1;
    Some(Tile { tint: Tint::of([r, g, b]), grain: f32::from(bend) / (brightness + 20.0) })
}
