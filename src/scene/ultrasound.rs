//! Finds an ultrasound scan on a screen. Water and the far field can be as black as the backdrop, so a scan is
//! told by its speckle and not by being lit.

use std::ops::Range;

use image::RgbImage;

use super::tiles::{SIDE, Tiles, Tint};
use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::pixels::regions::regions;

/// A tile whose tint lies further than this from the scan's belongs to an inset or to Doppler.
const MAX_TINT_DISTANCE: f32 = 0.2;
/// A patch of speckle is a piece of the scan unless it is more than this many times smaller than the largest, or
/// thinner than this many tiles. Dense lettering and the grey scale are small or thin.
const MAX_PIECE_RATIO: usize = 8;
const MIN_PIECE_TILES: usize = 3;
/// A row or column still holds echoes if this share of its cells differ from the next by this many levels.
const MIN_ECHO_SHARE: f32 = 0.07;
const MIN_ECHO_LEVELS: u16 = 2;
/// Or it holds the scanner's even grey along this share of it, which near the rim of a round scan is little.
const MIN_GREY_SHARE: f32 = 0.25;
/// The commonest brightness outside the scan is the backdrop's if more than one cell in this many has it.
const BACKDROP_ONE_IN: u32 = 20;
/// The levels above it are its noise while each is more than one part in this many as common.
const NOISE_ONE_IN: u32 = 8;
/// A lone arc of wall makes a long box, which the model's square input would distort.
const MAX_ASPECT: f32 = 1.4;
/// Text is at least this bright.
const LETTERING_LEVEL: i16 = 110;
/// A box grows into a line only if this many, counting that one, are free of text.
const LINES_FREE_OF_TEXT: usize = 3;

/// The cells of a thumbnail that the scan covers.
pub fn find(image: &RgbImage, tiles: &Tiles) -> Option<Cells> {
    let tint = tiles.tint();
    let speckled = speckled_box(tiles, tint)?;
    Some(limit_aspect(image, grow_over_faint_echoes(image, tint, speckled)))
}

/// The box round the plain speckle, less the half tile by which that can overshoot.
fn speckled_box(tiles: &Tiles, tint: Tint) -> Option<Cells> {
    let is_speckle = |index: usize| tiles.all[index].is_some_and(|tile| tile.tint.distance(tint) < MAX_TINT_DISTANCE);
    let parts = regions(tiles.columns, tiles.rows, is_speckle);
    let largest = parts.first()?;
    // Black water can part the wall from the probe or from the wall opposite.
    let pieces = parts.iter().filter(|part| {
        part.cells.len() * MAX_PIECE_RATIO >= largest.cells.len()
            && part.bounds.width().min(part.bounds.height()) >= MIN_PIECE_TILES
    });
    let bounds = pieces.fold(largest.bounds, |bounds, part| bounds.union(&part.bounds));
    let inset = euclid::vec2(SIDE / 2 - 1, SIDE / 2 - 1);
    Some(Cells::new(bounds.min * SIDE + inset, bounds.max * SIDE - inset))
}

/// Moves each side outwards for as long as the next row or column belongs to the scan.
fn grow_over_faint_echoes(image: &RgbImage, tint: Tint, mut cells: Cells) -> Cells {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let backdrop = backdrop_level(image, cells);
    // Bounded, or a noisy analogue backdrop would draw the area over the whole screen.
    let max_growth = cells.width().max(cells.height()) / 3;
    for _ in 0..max_growth {
        let Cells { min, max } = cells;
        let column = |x: usize| x < width && is_scan(image, tint, backdrop, (min.y..max.y).map(|y| (x, y)));
        let row = |y: usize| y < height && is_scan(image, tint, backdrop, (min.x..max.x).map(|x| (x, y)));
        cells.min.x -= usize::from(min.x > 0 && column(min.x - 1));
        cells.min.y -= usize::from(min.y > 0 && row(min.y - 1));
        cells.max.x += usize::from(column(max.x));
        cells.max.y += usize::from(row(max.y));
        if cells == Cells::new(min, max) {
            break;
        }
    }
    cells
}

/// The brightness of the screen round a scan.
#[derive(Clone, Copy)]
struct BackdropLevel {
    commonest: i16,
    /// By how many levels an analogue link makes it stray.
    noise: i16,
}

/// `None` if there is too little outside `cells` to tell.
fn backdrop_level(image: &RgbImage, cells: Cells) -> Option<BackdropLevel> {
    let mut counts = [0; 256];
    for (x, y, pixel) in image.enumerate_pixels() {
        if !cells.contains([x as usize, y as usize].into()) {
            counts[luma(pixel.0) as usize] += 1;
        }
    }
    let commonest: i16 = (0..256).max_by_key(|&level| counts[level as usize])?;
    let peak = counts[commonest as usize];
    let noise =
        counts[commonest as usize + 1..].iter().take_while(|&&count| NOISE_ONE_IN * count > peak).count() as i16;
    (BACKDROP_ONE_IN * peak > image.width() * image.height()).then_some(BackdropLevel { commonest, noise })
}

/// Whether a row or column holds echoes, or the even grey that a scanner shows where there are none.
fn is_scan(
    image: &RgbImage,
    tint: Tint,
    backdrop: Option<BackdropLevel>,
    line: impl ExactSizeIterator<Item = (usize, usize)> + Clone,
) -> bool {
    let pixels = line.map(|(x, y)| image.get_pixel(x as u32, y as u32).0);
    let has_tint = |pixel: [u8; 3]| Tint::of(pixel.map(f32::from)).distance(tint) < MAX_TINT_DISTANCE;
    let min_echo = MIN_ECHO_LEVELS + backdrop.map_or(0, |level| 2 * level.noise.unsigned_abs());
    let is_echo = |&(pixel, next): &([u8; 3], [u8; 3])| luma(pixel).abs_diff(luma(next)) >= min_echo && has_tint(pixel);
    let echoes = pixels.clone().zip(pixels.clone().skip(1)).filter(is_echo).count();
    if echoes as f32 >= MIN_ECHO_SHARE * pixels.len() as f32 {
        return true;
    }
    let is_lighter =
        |&pixel: &[u8; 3]| backdrop.is_some_and(|level| luma(pixel) > level.commonest + level.noise) && has_tint(pixel);
    pixels.clone().filter(is_lighter).count() as f32 > MIN_GREY_SHARE * pixels.len() as f32
}

/// Widens the box's shorter side towards [`MAX_ASPECT`], over what is dark.
fn limit_aspect(image: &RgbImage, cells: Cells) -> Cells {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let shortest = (cells.width().max(cells.height()) as f32 / MAX_ASPECT) as usize;
    let is_dark = |x: usize, y: usize| luma(image.get_pixel(x as u32, y as u32).0) < LETTERING_LEVEL;
    let columns = lengthen(cells.x_range(), shortest, |x| x < width && cells.y_range().all(|y| is_dark(x, y)));
    let rows = lengthen(cells.y_range(), shortest, |y| y < height && columns.clone().all(|x| is_dark(x, y)));
    Cells::new(euclid::point2(columns.start, rows.start), euclid::point2(columns.end, rows.end))
}

/// Grows a span at both ends towards `length`, and stays short of anything that might be text.
fn lengthen(mut span: Range<usize>, length: usize, is_empty: impl Fn(usize) -> bool) -> Range<usize> {
    for _ in 0..length {
        let before = span.start.checked_sub(LINES_FREE_OF_TEXT);
        if span.len() < length && before.is_some_and(|first| (first..span.start).all(&is_empty)) {
            span.start -= 1;
        }
        if span.len() < length && (span.end..span.end + LINES_FREE_OF_TEXT).all(&is_empty) {
            span.end += 1;
        }
    }
    span
}
