//! Shapes turned into runs of bytes to blend into a frame.

pub(super) mod label_cache;
mod line;

use std::ops::Range;

use euclid::default::Vector2D;
use tiny_skia::Pixmap;

use super::shape::Shape;
use crate::pixels::band::{Band, Overlay};
use crate::pixels::format::{Byte, Layout};
use crate::pixels::frame::FrameMut;
use crate::pixels::geometry::{Rect, Shift};

/// Bytes side by side in one row of a plane.
#[derive(Clone, Debug)]
struct Run {
    plane: usize,
    row: usize,
    column: usize,
    /// Its part of the patch's `keep` and `ink`.
    bytes: Range<usize>,
}

/// Made for one layout, with any strides. A byte that no shape covers is left as it is.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    layout: Option<Layout>,
    /// Nothing outside this is touched. Its edges are even, or colour would bleed past them.
    clip: Rect,
    /// In the order of drawing. Each list is of one plane and goes from top to bottom, so that a band's runs can be
    /// found by bisection.
    runs: Vec<Vec<Run>>,
    /// For each byte of each run, in order: how much of the old value stays, out of 255, and what is added.
    keep: Vec<u8>,
    ink: Vec<u8>,
}

impl Patch {
    /// Nothing outside `clip` is touched.
    pub(super) fn new(shapes: impl IntoIterator<Item = Shape>, layout: Layout, clip: Rect) -> Self {
        let clip = clip.intersection(&layout.rect()).unwrap_or_default().to_f32().to_box2d().scale(0.5, 0.5).round_in();
        let whole = clip.to_non_empty().unwrap_or_default().scale(2.0, 2.0).to_rect().to_u32();
        let mut patch = Self { layout: Some(layout), clip: whole, ..Self::default() };
        for shape in shapes {
            let Some(halved) = shape.bounds().scale(0.5, 0.5).round_out().intersection(&clip) else { continue };
            let rect = halved.scale(2.0, 2.0).to_rect().to_u32();
            if rect.is_empty() || patch.add_line(&shape, rect, layout) {
                continue;
            }
            let Some(mut pixmap) = Pixmap::new(rect.width(), rect.height()) else { continue };
            shape.paint(&mut pixmap, rect.origin.to_f32());
            patch.add(&pixmap, rect, layout);
        }
        patch
    }

    /// `rect` has an even corner and holds the pixmap, whose sides are even.
    pub(super) fn of_pixmap(pixmap: &Pixmap, layout: Layout, rect: Rect) -> Self {
        let rect = Rect::new(rect.origin, [pixmap.width(), pixmap.height()].into());
        let mut patch = Self::new([], layout, rect);
        patch.add(pixmap, rect, layout);
        patch
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Draws nothing on a frame of another layout.
    pub fn apply(&self, frame: &mut FrameMut) {
        self.draw(&mut Band::whole(frame));
    }

    /// Whether [`Self::draw_shifted`] may change any of these rows of the frame.
    pub fn touches_shifted(&self, rows: Range<u32>, shift: Shift) -> bool {
        self.runs_in(rows, whole_groups(shift)).next().is_some()
    }

    /// Moved by whole chroma groups, and cut off where that takes it out of its clip.
    pub fn draw_shifted(&self, band: &mut Band, shift: Shift) {
        if self.layout != Some(band.frame) {
            return;
        }
        let shift = whole_groups(shift);
        for runs in self.runs_in(band.rows(), shift) {
            let index = runs[0].plane;
            let plane = &band.frame.format.planes()[index];
            let columns = plane.row_bytes(self.clip.min_x()) as isize..plane.row_bytes(self.clip.max_x()) as isize;
            let across = shift.x / plane.width as isize * plane.bytes.len() as isize;
            let down = (shift.y - band.top as isize) / plane.height as isize;
            for run in runs {
                let start = run.column as isize + across;
                let from = start.max(columns.start);
                let to = (start + run.bytes.len() as isize).min(columns.end);
                if from < to {
                    let first = run.bytes.start + (from - start) as usize;
                    let row = run.row.wrapping_add_signed(down) * band.pixels.strides[index];
                    let bytes = &mut band.pixels.planes[index][row..][from as usize..to as usize];
                    blend(bytes, &self.keep[first..], &self.ink[first..]);
                }
            }
        }
    }

    /// The runs that `shift` takes into these rows of the frame and leaves within the clip. No slice is empty.
    fn runs_in(&self, rows: Range<u32>, shift: Vector2D<isize>) -> impl Iterator<Item = &[Run]> {
        let top = rows.start.max(self.clip.min_y());
        let bottom = rows.end.min(self.clip.max_y());
        let lists = if top < bottom { &self.runs[..] } else { &[] };
        lists.iter().filter_map(move |runs| {
            let plane = &self.layout?.format.planes()[runs[0].plane];
            let down = shift.y / plane.height as isize;
            let [top, bottom] = [top, bottom].map(|y| plane.rows(y) as isize - down);
            // Most lists lie wholly above or below a band, and bisecting them would only miss the cache.
            if runs[0].row as isize >= bottom || (runs[runs.len() - 1].row as isize) < top {
                return None;
            }
            let above = |row: isize| runs.partition_point(|run| (run.row as isize) < row);
            Some(&runs[above(top)..above(bottom)]).filter(|found| !found.is_empty())
        })
    }

    /// Makes a run of the last `length` bytes of `keep` and `ink`, or adds them to the run that ends at `column`.
    fn push_run(&mut self, plane: usize, row: usize, column: usize, length: usize) {
        let run = Run { plane, row, column, bytes: self.keep.len() - length..self.keep.len() };
        let is_above = |last: &Run| last.plane == plane && last.row <= row;
        let Some(runs) = self.runs.last_mut().filter(|runs| runs.last().is_some_and(is_above)) else {
            return self.runs.push(vec![run]);
        };
        match runs.last_mut() {
            Some(last) if (last.row, last.column + last.bytes.len()) == (row, column) => last.bytes.end += length,
            _ => runs.push(run),
        }
    }

    fn add(&mut self, pixmap: &Pixmap, rect: Rect, layout: Layout) {
        let encoder = layout.colour.encoder();
        let black = encoder.apply([0.0; 3]);
        let pixels = pixmap.data().as_chunks::<4>().0;
        let width = rect.width() as usize;
        for (index, plane) in layout.format.planes().iter().enumerate() {
            let (across, down) = (plane.width as usize, plane.height as usize);
            for (y, rows) in pixels.chunks_exact(width * down).enumerate() {
                let mut x = 0;
                while let Some(painted) = rows.chunks_exact(width).filter_map(|row| next_painted(&row[x..])).min() {
                    x = (x + painted) / across * across;
                    let row = rect.min_y() as usize / down + y;
                    let column = plane.row_bytes(rect.min_x() + x as u32);
                    for byte in plane.bytes {
                        let (component, columns) = match *byte {
                            Byte::All(component) => (component, x..x + across),
                            Byte::Luma(pixel) => (0, x + pixel as usize..x + pixel as usize + 1),
                            Byte::Padding => (0, x..x),
                        };
                        let [r, g, b, alpha] = mean(rows.chunks_exact(width).flat_map(|row| &row[columns.clone()]));
                        // The pixmap is premultiplied, so the encoding's offset must be weighted likewise.
                        let ink = encoder.apply([r, g, b])[component] - black[component] * (1.0 - alpha / 255.0);
                        self.keep.push((255.5 - alpha) as u8);
                        self.ink.push((ink + 0.5) as u8);
                    }
                    self.push_run(index, row, column, plane.bytes.len());
                    x += across;
                }
            }
        }
    }
}

impl Overlay for Patch {
    fn touches(&self, rows: Range<u32>) -> bool {
        self.touches_shifted(rows, Shift::zero())
    }

    fn draw(&self, band: &mut Band) {
        self.draw_shifted(band, Shift::zero());
    }
}

fn whole_groups(shift: Shift) -> Vector2D<isize> {
    (shift / 2.0).round().cast::<isize>().to_untyped() * 2
}

fn blend(bytes: &mut [u8], keep: &[u8], ink: &[u8]) {
    for ((byte, &keep), &ink) in bytes.iter_mut().zip(keep).zip(ink) {
        // Division by 255, rounded, in a form that vectorises.
        let kept = u16::from(*byte) * u16::from(keep) + 128;
        *byte = (((kept + (kept >> 8)) >> 8) as u8).saturating_add(ink);
    }
}

/// The first pixel that is not clear. Most of an outline's box is, so this leaps over it in blocks.
fn next_painted(row: &[[u8; 4]]) -> Option<usize> {
    const BLOCK: usize = 16;
    if row.first()?[3] != 0 {
        return Some(0);
    }
    let clear = row.as_chunks::<BLOCK>().0.iter().take_while(|block| **block == [[0; 4]; BLOCK]).count() * BLOCK;
    Some(clear + row[clear..].iter().position(|pixel| pixel[3] != 0)?)
}

fn mean<'a>(pixels: impl Iterator<Item = &'a [u8; 4]>) -> [f32; 4] {
    let add = |(sum, count): ([f32; 4], f32), pixel: &[u8; 4]| {
        (std::array::from_fn(|c| sum[c] + f32::from(pixel[c])), count + 1.0)
    };
    let (sum, count) = pixels.fold(([0.0; 4], 0.0), add);
    sum.map(|sum| sum / count.max(1.0))
}
