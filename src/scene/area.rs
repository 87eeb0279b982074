//! Finds the endoscope's picture on a processor's screen, among text, insets and banners.
//!
//! An optical picture is a connected region of lit cells, after an erosion has removed the text.

use std::time::Duration;

use image::RgbImage;

use super::backdrop::Backdrop;
use super::screen::Screen;
use super::thumbnail::Thumbnail;
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Cells, Rect, iou};
use crate::pixels::regions::regions;
use crate::time::Timestamp;

// Levels are those of 8-bit RGB. `tests/survey/areas.rs` holds the screens that these values must pass.

/// Anything thinner than twice this many cells is lettering or a line.
const EROSION: usize = 2;
/// A region that is more than this many times smaller than the largest is no piece of the picture.
const MAX_PIECE_RATIO: usize = 10;
/// A cell is lit if it is this many levels brighter than the backdrop's black.
const LIT_MARGIN: u8 = 12;
/// A cell whose red lies this many levels over its blue is tissue, however dark it is.
const TISSUE_RED_EXCESS: i32 = 6;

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

/// The largest picture's area in one frame, with an even corner; `None` if nothing on it is lit like a picture.
pub fn find(thumbnail: &Thumbnail) -> Option<Rect> {
    let screen = Screen::new(thumbnail, thumbnail.to_rgb(), None);
    screen.pictures(screen.modality()).first().map(|&picture| screen.in_frame(picture))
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

/// The cells of a thumbnail that each optical picture covers, largest first.
pub(super) fn optical_pictures(image: &RgbImage) -> Vec<Cells> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let solid = erode(&lit_cells(image), width, height);
    let mut parts = regions(width, height, |cell| solid[cell]);
    let largest = parts.first().map_or(0, |part| part.cells.len());
    parts.retain(|part| part.cells.len() * MAX_PIECE_RATIO >= largest);
    let mut pictures: Vec<Cells> = Vec::new();
    for part in parts {
        // A banner or a dark fold can cut a picture in pieces, which then stand above or within each other.
        match pictures.iter_mut().find(|picture| picture.x_range().contains(&part.bounds.center().x)) {
            Some(picture) => *picture = picture.union(&part.bounds),
            None => pictures.push(part.bounds),
        }
    }
    let dilated = |cells: Cells| {
        let max = cells.max.map(|cell| cell + EROSION).min(euclid::point2(width, height));
        Cells::new(cells.min.map(|cell| cell.saturating_sub(EROSION)), max)
    };
    pictures.into_iter().map(dilated).collect()
}

/// Which cells could be tissue: neither the screen's backdrop nor a graphic.
fn lit_cells(image: &RgbImage) -> Vec<bool> {
    let backdrop = Backdrop::of(image);
    let is_lit = |pixel: &image::Rgb<u8>| {
        let [r, g, b] = pixel.0.map(i32::from);
        let is_reddish = r >= b + TISSUE_RED_EXCESS && r >= g;
        is_reddish || backdrop.is_lit(pixel.0, LIT_MARGIN)
    };
    image.pixels().map(is_lit).collect()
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
    /// The area for frames of this layout.
    pub fn held(&self, layout: Layout) -> Option<Rect> {
        if self.layout == Some(layout) { self.area } else { None }
    }

    /// The area, less what has lately been seen to lie outside the picture.
    pub fn certain(&self) -> Option<Rect> {
        let area = self.area?;
        self.smaller.map_or(Some(area), |(smaller, _)| smaller.intersection(&area))
    }

    /// For when the rest of the area has been shown to be no part of the picture, so that there is no need to wait.
    pub fn cut_down_to(&mut self, part: Rect) {
        if self.area.is_some_and(|area| overlap(area, part) <= MOVED_BELOW_IOU) {
            self.area = Some(part);
        }
    }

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

pub(super) fn overlap(a: Rect, b: Rect) -> f32 {
    iou(&a.to_f32().to_box2d(), &b.to_f32().to_box2d())
}
