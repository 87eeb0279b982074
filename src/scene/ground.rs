//! Finds a screen's ground when that is not black: one colour, bands or a gradient, which fill a whole side, or a
//! light or warm rectangle, such as a text panel or a ground within black bars.
//!
//! The ground is then painted black in the thumbnail, so that every later step sees the usual dark screen.

use image::RgbImage;

use super::backdrop::{common_colours, is_black, is_near, may_be_picture};
use crate::pixels::regions::{Region, regions};

// Levels are those of 8-bit RGB. `tests/survey/areas.rs` holds the screens that these values must pass.

/// A side's colours are read this many cells in, past any black line that an analogue link leaves.
const DEPTH: usize = 3;
/// They are medians over this many cells to each hand, which takes out lettering and noise.
const MEDIAN_RADIUS: usize = 8;
/// In a ground, this share of a side differs by at most `EVEN_LEVELS` from its colour `EVEN_SPAN` cells further on.
const MIN_EVEN_SHARE: f32 = 0.8;
const EVEN_LEVELS: u8 = 5;
const EVEN_SPAN: usize = 4;
/// A side with more black than this is a dark screen's, or crosses the masked corners of a picture.
const MAX_BLACK_SHARE: f32 = 0.05;
/// How far noise and compression move the ground's colour.
const TOLERANCE: u8 = 7;
/// A ground covers at least this share of the screen.
const MIN_SCREEN_SHARE: f32 = 0.03;
/// A ground ends in a step along this share of its edge, where smooth mucosa fades. A step is a change of more than
/// `STEP_LEVELS` within `STEP_SPAN` cells.
const MIN_STEP_SHARE: f32 = 0.7;
const STEP_LEVELS: u8 = 16;
const STEP_SPAN: usize = 3;
/// A region is a rectangle if it takes up this share of its box's outline. Glare in a picture's corner takes less.
const MIN_OUTLINE_SHARE: f32 = 0.55;

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
    Top,
    Bottom,
}

/// An image as seen from one side: a cell lies some way along that side, at some depth.
struct FromSide<'a> {
    image: &'a RgbImage,
    side: Side,
    length: usize,
    breadth: usize,
}

pub fn paint_black(image: &mut RgbImage) {
    let sides = [Side::Left, Side::Right, Side::Top, Side::Bottom];
    let ground: Vec<_> = sides.into_iter().filter_map(|side| FromSide::new(image, side).ground()).flatten().collect();
    for (x, y) in ground {
        image.put_pixel(x, y, [0; 3].into());
    }
    let width = image.width() as usize;
    for cell in panels(image).into_iter().flat_map(|panel| panel.cells) {
        image.put_pixel((cell % width) as u32, (cell / width) as u32, [0; 3].into());
    }
}

/// The large rectangles of one colour that [`Backdrop`](super::backdrop::Backdrop) would take for picture.
fn panels(image: &RgbImage) -> Vec<Region> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let (pixels, _) = image.as_raw().as_chunks::<3>();
    let is_even = |cell: usize| {
        let further = [cell + STEP_SPAN, cell + STEP_SPAN * width];
        further.iter().all(|&other| pixels.get(other).is_some_and(|&other| is_near(other, pixels[cell], EVEN_LEVELS)))
    };
    let samples = (0..pixels.len()).step_by(EVEN_SPAN).filter(|&cell| may_be_picture(pixels[cell]) && is_even(cell));
    let mut samples: Vec<[u8; 3]> = samples.map(|cell| pixels[cell]).collect();
    let min_cells = MIN_SCREEN_SHARE * pixels.len() as f32;
    let colours = common_colours(&mut samples, min_cells / EVEN_SPAN as f32);
    let parts = colours
        .into_iter()
        .flat_map(|colour| regions(width, height, move |cell| is_near(pixels[cell], colour, TOLERANCE)));
    let is_panel = |part: &Region| {
        let is_whole_screen = part.bounds.area() == pixels.len();
        part.cells.len() as f32 >= min_cells && !is_whole_screen && is_rectangle(part, width)
    };
    parts.filter(is_panel).collect()
}

/// The second line in from each side is tested, since scaling and compression fray the first.
fn is_rectangle(region: &Region, width: usize) -> bool {
    let (min, max) = (region.bounds.min, region.bounds.max);
    let is_on_outline = |&&cell: &&usize| {
        let (x, y) = (cell % width, cell / width);
        x == min.x + 1 || y == min.y + 1 || x + 2 == max.x || y + 2 == max.y
    };
    let outline = 2 * (region.bounds.width() + region.bounds.height());
    region.cells.iter().filter(is_on_outline).count() as f32 >= MIN_OUTLINE_SHARE * outline as f32
}

impl<'a> FromSide<'a> {
    fn new(image: &'a RgbImage, side: Side) -> Self {
        let (width, height) = (image.width() as usize, image.height() as usize);
        match side {
            Side::Left | Side::Right => Self { image, side, length: height, breadth: width },
            Side::Top | Side::Bottom => Self { image, side, length: width, breadth: height },
        }
    }

    fn place(&self, along: usize, depth: usize) -> (u32, u32) {
        let (x, y) = match self.side {
            Side::Left => (depth, along),
            Side::Right => (self.breadth - 1 - depth, along),
            Side::Top => (along, depth),
            Side::Bottom => (along, self.breadth - 1 - depth),
        };
        (x as u32, y as u32)
    }

    fn pixel(&self, along: usize, depth: usize) -> [u8; 3] {
        self.image[self.place(along, depth)].0
    }

    /// The cells of the ground that fills this side, if one does.
    fn ground(&self) -> Option<Vec<(u32, u32)>> {
        if self.length.min(self.breadth) <= 2 * MEDIAN_RADIUS {
            return None;
        }
        let colours: Vec<_> = (0..self.length).map(|along| self.median_colour(along)).collect();
        let black = colours.iter().filter(|&&colour| is_black(colour)).count();
        let even = colours.windows(EVEN_SPAN + 1).filter(|run| is_near(run[0], run[EVEN_SPAN], EVEN_LEVELS)).count();
        let length = self.length as f32;
        if black as f32 > MAX_BLACK_SHARE * length || (even as f32) < MIN_EVEN_SHARE * length {
            return None;
        }
        let cells = self.flood(&colours);
        let is_large = cells.len() as f32 >= MIN_SCREEN_SHARE * (self.length * self.breadth) as f32;
        let places = cells.iter().map(|&(along, depth)| self.place(along, depth));
        (is_large && self.ends_in_a_step(&cells, &colours)).then(|| places.collect())
    }

    fn median_colour(&self, along: usize) -> [u8; 3] {
        let near = along.saturating_sub(MEDIAN_RADIUS)..(along + MEDIAN_RADIUS + 1).min(self.length);
        [0, 1, 2].map(|channel| {
            let mut levels: Vec<u8> = near.clone().map(|along| self.pixel(along, DEPTH)[channel]).collect();
            *levels.select_nth_unstable(near.len() / 2).1
        })
    }

    /// The cells that have the colour of their place along the side, and that are joined to the side by others.
    fn flood(&self, colours: &[[u8; 3]]) -> Vec<(usize, usize)> {
        let split = |cell: usize| (cell / self.breadth, cell % self.breadth);
        let has_colour = |cell: usize| {
            let (along, depth) = split(cell);
            is_near(self.pixel(along, depth), colours[along], TOLERANCE)
        };
        let parts = regions(self.breadth, self.length, has_colour);
        parts.into_iter().filter(|part| part.bounds.min.x <= DEPTH).flat_map(|part| part.cells).map(split).collect()
    }

    fn ends_in_a_step(&self, cells: &[(usize, usize)], colours: &[[u8; 3]]) -> bool {
        let (mut ends, mut steps) = (0, 0);
        for &(along, depth) in cells.iter().filter(|&&(_, depth)| depth + STEP_SPAN < self.breadth) {
            let differs = |further, levels| !is_near(self.pixel(along, depth + further), colours[along], levels);
            if (1..=STEP_SPAN).all(|further| differs(further, TOLERANCE)) {
                ends += 1;
                steps += u32::from(differs(STEP_SPAN, STEP_LEVELS));
            }
        }
        steps as f32 > MIN_STEP_SHARE * ends as f32
    }
}
