//! Finds an ultrasound scan on a screen. Water and the far field can be as black as the backdrop, so a scan is
//! told by its speckle and not by being lit.

use std::ops::Range;

use image::RgbImage;

use super::tiles::{SIDE, Tiles, Tint};
use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::pixels::regions::regions;

/// A tile whose tint lies further than this from the scan's belongs to an inset or to Doppler.
const OTHER_TINT: f32 = 0.2;
/// A row or column in which this share of cells differ from the next still holds echoes.
const FAINT_ECHOES: f32 = 0.07;
/// A lone arc of wall makes a long box, which the model's square input would distort.
const MAX_ASPECT: f32 = 1.4;
/// Text is at least this bright.
const LETTERING: i16 = 110;

/// The cells of a thumbnail that the scan covers.
pub fn find(image: &RgbImage, tiles: &Tiles) -> Option<Cells> {
    let (tint, size) = (tiles.tint(), [image.width() as usize, image.height() as usize]);
    let mut cells = speckled(tiles, tint)?;
    // Bounded, or a noisy analogue backdrop would draw the area over the whole screen.
    let backdrop = backdrop(image, cells);
    let reach = cells.width().max(cells.height()) / 3;
    for _ in 0..reach {
        let Cells { min, max } = cells;
        let column = |x: usize| x < size[0] && is_scan(image, tint, backdrop, (min.y..max.y).map(|y| (x, y)));
        let row = |y: usize| y < size[1] && is_scan(image, tint, backdrop, (min.x..max.x).map(|x| (x, y)));
        cells.min.x -= usize::from(min.x > 0 && column(min.x - 1));
        cells.min.y -= usize::from(min.y > 0 && row(min.y - 1));
        cells.max.x += usize::from(column(max.x));
        cells.max.y += usize::from(row(max.y));
        if cells == Cells::new(min, max) {
            break;
        }
    }
    let shortest = (cells.width().max(cells.height()) as f32 / MAX_ASPECT) as usize;
    let is_dark = |x: usize, y: usize| luma(image.get_pixel(x as u32, y as u32).0) < LETTERING;
    (cells.min.x, cells.max.x) =
        lengthen(cells.x_range(), shortest, |x| x < size[0] && cells.y_range().all(|y| is_dark(x, y)));
    (cells.min.y, cells.max.y) =
        lengthen(cells.y_range(), shortest, |y| y < size[1] && cells.x_range().all(|x| is_dark(x, y)));
    Some(cells)
}

/// The box round the plain speckle, less the half tile by which that can overshoot.
fn speckled(tiles: &Tiles, tint: Tint) -> Option<Cells> {
    let is_speckle = |index: usize| tiles.all[index].is_some_and(|tile| tile.tint.distance(tint) < OTHER_TINT);
    let parts = regions(tiles.columns, tiles.rows, is_speckle);
    let largest = parts.first()?;
    // Black water can part the wall from the probe or from the wall opposite. Dense lettering and the grey scale
    // are small or thin.
    let pieces = parts.iter().filter(|part| {
        part.cells.len() * 8 >= largest.cells.len() && part.bounds.width().min(part.bounds.height()) >= 3
    });
    let bounds = pieces.fold(largest.bounds, |bounds, part| bounds.union(&part.bounds));
    let inset = euclid::vec2(SIDE / 2 - 1, SIDE / 2 - 1);
    Some(Cells::new(bounds.min * SIDE + inset, bounds.max * SIDE - inset))
}

/// The commonest brightness outside `cells`, if there is enough outside to tell.
fn backdrop(image: &RgbImage, cells: Cells) -> Option<i16> {
    let mut counts = [0; 256];
    for (_, _, pixel) in image.enumerate_pixels().filter(|&(x, y, _)| !cells.contains([x as usize, y as usize].into()))
    {
        counts[luma(pixel.0) as usize] += 1;
    }
    (0..256)
        .max_by_key(|&level| counts[level as usize])
        .filter(|&level| 20 * counts[level as usize] > image.width() * image.height())
}

/// Whether a row or column holds echoes, or the even grey that a scanner shows where there are none.
fn is_scan(
    image: &RgbImage,
    tint: Tint,
    backdrop: Option<i16>,
    line: impl ExactSizeIterator<Item = (usize, usize)> + Clone,
) -> bool {
    let pixels = line.map(|(x, y)| image.get_pixel(x as u32, y as u32).0);
    let has_tint = |pixel: [u8; 3]| Tint::of(pixel.map(f32::from)).distance(tint) < OTHER_TINT;
    let is_echo = |&(pixel, next): &([u8; 3], [u8; 3])| luma(pixel).abs_diff(luma(next)) >= 2 && has_tint(pixel);
    let is_lifted = |&pixel: &[u8; 3]| backdrop.is_some_and(|level| luma(pixel) > level) && has_tint(pixel);
    pixels.clone().zip(pixels.clone().skip(1)).filter(is_echo).count() as f32 >= FAINT_ECHOES * pixels.len() as f32
        || 3 * pixels.clone().filter(is_lifted).count() > 2 * pixels.len()
}

/// Grows a span at both ends toward `length`, and stays two empty lines short of anything that might be text.
fn lengthen(
    Range { mut start, mut end }: Range<usize>,
    length: usize,
    is_empty: impl Fn(usize) -> bool,
) -> (usize, usize) {
    for _ in 0..length {
        start -= usize::from(end - start < length && start >= 3 && (start - 3..start).all(&is_empty));
        end += usize::from(end - start < length && (end..end + 3).all(&is_empty));
    }
    (start, end)
}
