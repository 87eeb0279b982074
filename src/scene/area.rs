//! Finds the endoscope's picture on a processor's screen, among text, insets and banners.

use std::time::Duration;

use image::RgbImage;

use super::backdrop::Backdrop;
use super::modality;
use super::thumbnail::Thumbnail;
use super::tiles::Tiles;
use super::ultrasound;
use crate::model::card::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::{Cells, Rect, iou};
use crate::pixels::regions::regions;
use crate::time::Timestamp;

/// Anything thinner than twice this many cells is lettering or a line.
const EROSION: usize = 2;
/// A smaller share of the frame is an icon or a thumbnail, not the picture.
const MIN_SHARE: f32 = 0.06;
/// How long the picture must stay smaller before that counts as a new scope and not a dark scene.
const SHRINK_AFTER: Duration = Duration::from_secs(3);

/// The picture area in one frame, with an even corner; `None` if nothing on it is lit like a picture.
pub fn find(thumbnail: &Thumbnail) -> Option<Rect> {
    let image = thumbnail.to_rgb();
    let tiles = Tiles::of(&image);
    find_in(thumbnail, &image, &tiles, modality::of(&tiles))
}

/// `image` and `tiles` are the thumbnail's. The kind of picture decides how its area is looked for.
pub(super) fn find_in(thumbnail: &Thumbnail, image: &RgbImage, tiles: &Tiles, modality: Option<Mode>) -> Option<Rect> {
    let cells = if modality == Some(Mode::Eus) { ultrasound::find(image, tiles) } else { optical(image) };
    let (layout, step) = (thumbnail.source(), thumbnail.step());
    let area = cells.map(|cells| -> Rect {
        let low = |cell: usize| (cell as u32 * step) & !1;
        let high = |cell: usize, limit: u32| (cell as u32 * step).min(limit);
        let (x, y) = (low(cells.min.x), low(cells.min.y));
        euclid::rect(x, y, high(cells.max.x, layout.width) - x, high(cells.max.y, layout.height) - y)
    });
    area.filter(|area| area.area() as f32 >= MIN_SHARE * layout.rect().area() as f32)
}

/// Whether the picture is lit right up to each side of `smaller` that has moved in from `larger`. A new scope's
/// picture ends in an edge; a dark scene fades out.
pub(super) fn has_edges(image: &RgbImage, larger: Cells, smaller: Cells) -> bool {
    const INSET: usize = 3;
    let Cells { min, max } = smaller;
    if smaller.width().min(smaller.height()) <= 2 * INSET {
        return false;
    }
    let backdrop = Backdrop::of(image);
    let is_lit = |x: usize, y: usize| backdrop.is_lit(image.get_pixel(x as u32, y as u32).0, 40);
    let column = |x: usize| 8 * smaller.y_range().filter(|&y| is_lit(x, y)).count() > smaller.height();
    let row = |y: usize| 8 * smaller.x_range().filter(|&x| is_lit(x, y)).count() > smaller.width();
    (min.x < larger.min.x + INSET || column(min.x + INSET))
        && (min.y < larger.min.y + INSET || row(min.y + INSET))
        && (max.x + INSET > larger.max.x || column(max.x - 1 - INSET))
        && (max.y + INSET > larger.max.y || row(max.y - 1 - INSET))
}

/// The cells of a thumbnail that an optical picture covers.
fn optical(image: &RgbImage) -> Option<Cells> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let solid = erode(&lit_cells(image), width, height);
    let parts = regions(width, height, |cell| solid[cell]);
    let largest = parts.first()?;
    // A banner or a dark fold can cut the picture in pieces, which then stand above or within each other.
    let mut cells = largest.bounds;
    for part in parts.iter().filter(|part| part.cells.len() * 10 >= largest.cells.len()) {
        let middle = part.bounds.center().x;
        if (largest.bounds.min.x..largest.bounds.max.x).contains(&middle) {
            cells = cells.union(&part.bounds);
        }
    }
    Some(euclid::Box2D::new(cells.min.map(|cell| cell.saturating_sub(EROSION)), cells.max.map(|cell| cell + EROSION)))
}

/// Which cells could be tissue: neither the screen's backdrop nor a graphic.
fn lit_cells(image: &RgbImage) -> Vec<bool> {
    let backdrop = Backdrop::of(image);
    let lit = |(x, y, pixel): (u32, u32, &image::Rgb<u8>)| {
        let [r, g, b] = pixel.0.map(i32::from);
        let like_neighbour = |x: u32, y: u32| {
            image.get_pixel_checked(x, y).is_some_and(|other| (0..3).all(|c| other[c].abs_diff(pixel[c]) <= 3))
        };
        // Narrow-band light is green too, but never this even.
        let graphic = g.max(b) > r + 70 && (like_neighbour(x + 1, y) || like_neighbour(x, y + 1));
        let dark_tissue = r >= b + 6 && r >= g;
        !graphic && (dark_tissue || backdrop.is_lit(pixel.0, 12))
    };
    image.enumerate_pixels().map(lit).collect()
}

/// Keeps the cells whose whole neighbourhood is set. The frame's edge does not wear anything away.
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
    /// `has_edge` says whether a smaller area than the one held is bounded as a picture is.
    pub fn observe(
        &mut self,
        now: Timestamp,
        layout: Layout,
        found: Option<Rect>,
        has_edge: impl FnOnce(Rect, Rect) -> bool,
    ) -> Option<Rect> {
        if self.layout.replace(layout) != Some(layout) {
            (self.area, self.smaller) = (None, None);
        }
        let (Some(area), Some(found)) = (self.area, found) else {
            self.smaller = None;
            self.area = self.area.or(found);
            return self.area;
        };
        let overlap = |a: Rect, b: Rect| iou(&a.to_f32().to_box2d(), &b.to_f32().to_box2d());
        let grown = area.union(&found);
        if overlap(grown, area) < 0.99 {
            // A picture that has moved replaces the area, or the text beside both would be taken in.
            self.area = Some(if overlap(area, found) > 0.8 { grown } else { found });
            self.smaller = None;
        } else if overlap(area, found) > 0.97 || !has_edge(area, found) {
            self.smaller = None;
        } else {
            match self.smaller.filter(|&(smaller, _)| overlap(smaller, found) > 0.97) {
                Some((_, since)) if now.since(since) >= SHRINK_AFTER => self.area = Some(found),
                Some(_) => {}
                None => self.smaller = Some((found, now)),
            }
        }
        self.area
    }
}
