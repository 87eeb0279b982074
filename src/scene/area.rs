//! Finds the endoscope's picture on a processor's screen, among text, insets and banners.
//!
//! An optical picture is the largest connected region of lit cells, after an erosion has removed the text.

use std::time::Duration;

use image::RgbImage;

use super::backdrop::{Backdrop, is_near};
use super::modality;
use super::thumbnail::Thumbnail;
use super::tiles::Tiles;
use super::ultrasound;
use crate::model::card::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Cells, Rect, iou};
use crate::pixels::regions::regions;
use crate::time::Timestamp;

// Levels are those of 8-bit RGB. `tests/survey/areas.rs` holds the screens that these values must pass.

/// Anything thinner than twice this many cells is lettering or a line.
const EROSION: usize = 2;
/// A smaller share of the frame is an icon or a thumbnail, not the picture.
const MIN_SHARE: f32 = 0.06;
/// A region that is more than this many times smaller than the largest is no piece of the picture.
const MAX_PIECE_RATIO: usize = 10;
/// A cell is lit if it is this many levels brighter than the backdrop's black.
const LIT_MARGIN: u8 = 12;
/// A cell whose red lies this many levels over its blue is tissue, however dark it is.
const TISSUE_RED_EXCESS: i32 = 6;
/// A cell is part of a graphic if its green or blue lies this far over its red, and a neighbour has the same colour
/// to within the tolerance. Narrow-band light is green too, but never this even.
const GRAPHIC_COLOUR_EXCESS: i32 = 70;
const GRAPHIC_TOLERANCE: u8 = 3;

/// A picture has an edge if, this many cells inside it, more than one cell in `EDGE_LIT_ONE_IN` is brighter than
/// black by `EDGE_LIT_MARGIN`.
const EDGE_INSET: usize = 3;
const EDGE_LIT_ONE_IN: usize = 8;
const EDGE_LIT_MARGIN: u8 = 40;

/// Intersections over union. The area has grown if it overlaps its union with what was found by less than this.
const GROWN_BELOW_IOU: f32 = 0.99;
/// A picture that overlaps the area by no more than this has moved, and not just grown.
const MOVED_BELOW_IOU: f32 = 0.8;
/// Two areas that overlap by more than this are the same one.
const SAME_AREA_IOU: f32 = 0.97;
/// How long the picture must stay smaller before that counts as a new scope and not a dark scene.
const SHRINK_AFTER: Duration = Duration::from_secs(3);

/// The picture area in one frame, with an even corner; `None` if nothing on it is lit like a picture.
pub fn find(thumbnail: &Thumbnail) -> Option<Rect> {
    let image = thumbnail.to_rgb();
    let tiles = Tiles::of(&image);
    find_in(thumbnail, &image, &tiles, modality::of(&tiles))
}

/// `image` and `tiles` are the thumbnail's. The modality decides how the area is looked for.
pub(super) fn find_in(thumbnail: &Thumbnail, image: &RgbImage, tiles: &Tiles, modality: Option<Mode>) -> Option<Rect> {
    let cells = if modality == Some(Mode::Eus) { ultrasound::find(image, tiles) } else { find_optical(image) }?;
    let frame = thumbnail.source().rect();
    let in_pixels = |cell: usize| cell as u32 * thumbnail.step();
    let left = in_pixels(cells.min.x) & !1;
    let top = in_pixels(cells.min.y) & !1;
    let right = in_pixels(cells.max.x).min(frame.width());
    let bottom = in_pixels(cells.max.y).min(frame.height());
    let area: Rect = euclid::rect(left, top, right - left, bottom - top);
    (area.area() as f32 >= MIN_SHARE * frame.area() as f32).then_some(area)
}

/// Whether the picture is lit right up to each side of `smaller` that has moved in from `larger`. A new scope's
/// picture ends in an edge; a dark scene fades out.
pub(super) fn has_edges(image: &RgbImage, larger: Cells, smaller: Cells) -> bool {
    let Cells { min, max } = smaller;
    if smaller.width().min(smaller.height()) <= 2 * EDGE_INSET {
        return false;
    }
    let backdrop = Backdrop::of(image);
    let is_lit = |x: usize, y: usize| backdrop.is_lit(image.get_pixel(x as u32, y as u32).0, EDGE_LIT_MARGIN);
    let is_column_lit = |x| EDGE_LIT_ONE_IN * smaller.y_range().filter(|&y| is_lit(x, y)).count() > smaller.height();
    let is_row_lit = |y| EDGE_LIT_ONE_IN * smaller.x_range().filter(|&x| is_lit(x, y)).count() > smaller.width();
    (min.x < larger.min.x + EDGE_INSET || is_column_lit(min.x + EDGE_INSET))
        && (min.y < larger.min.y + EDGE_INSET || is_row_lit(min.y + EDGE_INSET))
        && (max.x + EDGE_INSET > larger.max.x || is_column_lit(max.x - 1 - EDGE_INSET))
        && (max.y + EDGE_INSET > larger.max.y || is_row_lit(max.y - 1 - EDGE_INSET))
}

/// The cells of a thumbnail that an optical picture covers.
fn find_optical(image: &RgbImage) -> Option<Cells> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let solid = erode(&lit_cells(image), width, height);
    let parts = regions(width, height, |cell| solid[cell]);
    let largest = parts.first()?;
    // A banner or a dark fold can cut the picture in pieces, which then stand above or within each other.
    let mut cells = largest.bounds;
    for part in parts.iter().filter(|part| part.cells.len() * MAX_PIECE_RATIO >= largest.cells.len()) {
        if largest.bounds.x_range().contains(&part.bounds.center().x) {
            cells = cells.union(&part.bounds);
        }
    }
    Some(Cells::new(cells.min.map(|cell| cell.saturating_sub(EROSION)), cells.max.map(|cell| cell + EROSION)))
}

/// Which cells could be tissue: neither the screen's backdrop nor a graphic.
fn lit_cells(image: &RgbImage) -> Vec<bool> {
    let backdrop = Backdrop::of(image);
    let is_lit = |(x, y, pixel): (u32, u32, &image::Rgb<u8>)| {
        let [r, g, b] = pixel.0.map(i32::from);
        let matches =
            |x, y| image.get_pixel_checked(x, y).is_some_and(|other| is_near(other.0, pixel.0, GRAPHIC_TOLERANCE));
        let is_graphic = g.max(b) > r + GRAPHIC_COLOUR_EXCESS && (matches(x + 1, y) || matches(x, y + 1));
        let is_reddish = r >= b + TISSUE_RED_EXCESS && r >= g;
        !is_graphic && (is_reddish || backdrop.is_lit(pixel.0, LIT_MARGIN))
    };
    image.enumerate_pixels().map(is_lit).collect()
}

/// Morphological erosion: keeps the cells whose whole neighbourhood is set. The frame's edge wears nothing away.
fn erode(cells: &[bool], width: usize, height: usize) -> Vec<bool> {
    let near = |at: usize, limit: usize| at.saturating_sub(EROSION)..(at + EROSION + 1).min(limit);
    let grid = || (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
    let across: Vec<bool> = grid().map(|(x, y)| near(x, width).all(|x| cells[y * width + x])).collect();
    grid().map(|(x, y)| near(y, height).all(|y| across[y * width + x])).collect()
}

/// Holds the picture area steady over a video: it grows at once and shrinks only after a while.
#[derive(Debug, Default)]
pub struct AreaTracker {
    layout: Option<Layout>,
    area: Option<Rect>,
    /// A smaller area, and since when it has been seen unchanged.
    smaller: Option<(Rect, Timestamp)>,
}

impl AreaTracker {
    /// `has_edges` is given the area that is held and a smaller one, and says whether that ends as a picture does.
    pub fn observe(
        &mut self,
        now: Timestamp,
        layout: Layout,
        found: Option<Rect>,
        has_edges: impl FnOnce(Rect, Rect) -> bool,
    ) -> Option<Rect> {
        if self.layout != Some(layout) {
            *self = Self { layout: Some(layout), ..Self::default() };
        }
        let (Some(area), Some(found)) = (self.area, found) else {
            self.smaller = None;
            self.area = self.area.or(found);
            return self.area;
        };
        let grown = area.union(&found);
        if overlap(grown, area) < GROWN_BELOW_IOU {
            // A picture that has moved replaces the area, or the text beside both would be taken in.
            self.area = Some(if overlap(area, found) > MOVED_BELOW_IOU { grown } else { found });
            self.smaller = None;
        } else if overlap(area, found) > SAME_AREA_IOU || !has_edges(area, found) {
            self.smaller = None;
        } else {
            self.shrink_if_it_lasts(now, found);
        }
        self.area
    }

    fn shrink_if_it_lasts(&mut self, now: Timestamp, found: Rect) {
        match self.smaller {
            Some((smaller, since)) if overlap(smaller, found) > SAME_AREA_IOU => {
                if now.since(since) >= SHRINK_AFTER {
                    self.area = Some(found);
                }
            }
            _ => self.smaller = Some((found, now)),
        }
    }
}

fn overlap(a: Rect, b: Rect) -> f32 {
    iou(&a.to_f32().to_box2d(), &b.to_f32().to_box2d())
}
