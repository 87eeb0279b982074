//! Which parts of a screen move. That tells the live picture from a frozen one, a stored snapshot or wallpaper.
//!
//! Only surveys in which something large has moved are counted, so a screen that freezes as a whole changes nothing.

use image::RgbImage;

use super::backdrop::{is_black, is_near};
use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::pixels::regions::regions;

// Levels are those of 8-bit RGB. `tests/survey/pictures.rs` holds the videos that these values must pass.

/// Cells along a block's side.
const BLOCK: usize = 4;
/// How far a block's mean may stray in a still picture, through an analogue link or MJPEG.
const NOISE_LEVELS: f32 = 2.0;
/// A darker block may be a masked corner or black water, which never change.
const LIT_LEVEL: f32 = 24.0;
/// A survey counts if this share of the screen has changed. A clock or a cursor is smaller.
const MIN_SCREEN_SHARE: f32 = 0.01;
/// A picture has moved in a survey if this share of its lit blocks have changed.
const MOVED_SHARE: f32 = 0.04;
/// It is live if it has moved in each of this many counted surveys, and still if in none. A snapshot that is replaced
/// changes only once.
const RECENT: usize = 3;
/// A block takes no part in a live picture if it has not changed in this many counted surveys.
const LONG: usize = 6;
/// A picture is cut down to its moving part only if this share of its lit blocks lie outside that part, and this share
/// of those inside it move. An instrument in a steady picture moves only some.
const MIN_STILL_SHARE: f32 = 0.1;
const MIN_MOVING_SHARE: f32 = 0.6;
/// The cut follows lines along which this share of cells step by more than `EDGE_LEVELS`, or are black.
const MIN_EDGE_SHARE: f32 = 0.8;
const EDGE_LEVELS: u8 = 14;

#[derive(Clone, Copy, Debug)]
struct Block {
    /// Its mean when it last changed. Comparing with this lets a slow drift add up.
    level: f32,
    /// One bit for each counted survey, the newest lowest: whether it changed.
    changes: u8,
}

impl Block {
    fn moves(&self) -> bool {
        (self.changes.trailing_zeros() as usize) < LONG
    }
}

#[derive(Debug, Default)]
pub struct Activity {
    columns: usize,
    blocks: Vec<Block>,
    counted_surveys: usize,
    /// A cut that has not been made yet, and in how many surveys in a row it has been found.
    proposed_cut: Option<(Cells, usize)>,
}

impl Activity {
    pub fn observe(&mut self, image: &RgbImage) {
        let (columns, levels) = block_levels(image);
        if levels.is_empty() || columns != self.columns || levels.len() != self.blocks.len() {
            let blocks = levels.into_iter().map(|level| Block { level, changes: 0 }).collect();
            *self = Self { columns, blocks, ..Self::default() };
            return;
        }
        let has_changed = |block: &Block, level: f32| (block.level - level).abs() > NOISE_LEVELS;
        let changed = self.blocks.iter().zip(&levels).filter(|&(block, &level)| has_changed(block, level)).count();
        if (changed as f32) < MIN_SCREEN_SHARE * levels.len() as f32 {
            return;
        }
        self.counted_surveys += 1;
        for (block, level) in self.blocks.iter_mut().zip(levels) {
            block.changes <<= 1;
            if has_changed(block, level) {
                *block = Block { level, changes: block.changes | 1 };
            }
        }
    }

    /// Picks among the `pictures` on the screen, largest first. `held` is the area that is being analysed.
    pub fn choose(&self, pictures: &[Cells], held: Option<Cells>) -> Option<Cells> {
        /// Of two live pictures, one that is this many times as large as the other is the main one.
        const MAIN_PICTURE_RATIO: f32 = 1.3;
        let live = pictures.iter().copied().find(|&picture| self.is_live(picture));
        let Some(held) = held else { return live.or(pictures.first().copied()) };
        let is_held = |picture: &Cells| {
            let shared = picture.intersection(&held).map_or(0, |shared| shared.area());
            2 * shared > picture.area().min(held.area())
        };
        let Some(current) = pictures.iter().copied().find(is_held) else {
            // The held picture has gone dark or away. One that was there all along is a snapshot.
            let is_new = |&picture: &Cells| self.counted_surveys == 0 || self.has_moved(picture, 0);
            return live.or_else(|| pictures.iter().copied().find(is_new));
        };
        let is_main = |picture: Cells| picture.area() as f32 > MAIN_PICTURE_RATIO * held.area() as f32;
        live.filter(|&live| self.is_still(current) || is_main(live)).or(Some(current))
    }

    /// The live part of a `picture` that has run together with a frozen one or with wallpaper; `None` if it has not.
    /// The area that is `held` stays that part for as long as it has its edges and the rest is not live.
    pub fn live_part(&mut self, image: &RgbImage, picture: Cells, held: Option<Cells>) -> Option<Cells> {
        let earlier_cut = self.proposed_cut.take();
        if self.counted_surveys < LONG {
            return None;
        }
        let kept = held.and_then(|held| self.cut_at_edges(image, picture, held.intersection(&picture)?));
        let is_rest_live = |part: Cells| (0..RECENT).all(|ago| has_moved(self.lit_blocks(picture, Some(part)), ago));
        if let Some(part) = kept.filter(|&part| !is_rest_live(part)) {
            return Some(part);
        }
        let moves = |index: usize| self.blocks[index].moves() && picture.contains(self.cells_of(index).center());
        let parts = regions(self.columns, self.blocks.len() / self.columns, moves);
        let moving = parts.first()?.bounds.scale(BLOCK, BLOCK).intersection(&picture)?;
        let part = self.cut_at_edges(image, picture, moving)?;
        let moving_blocks = self.lit_blocks(part, None).filter(|block| block.moves()).count() as f32;
        if is_rest_live(part) || moving_blocks < MIN_MOVING_SHARE * self.lit_blocks(part, None).count() as f32 {
            return None;
        }
        // The edge of a picture stays where it is, and that of an instrument does not.
        let is_near = |a: usize, b: usize| a.abs_diff(b) <= BLOCK;
        let corners = |cut: Cells| [cut.min.x, cut.min.y, cut.max.x, cut.max.y];
        let is_same = |cut: Cells| corners(cut).into_iter().zip(corners(part)).all(|(a, b)| is_near(a, b));
        let (first, times) = earlier_cut.filter(|&(cut, _)| is_same(cut)).unwrap_or((part, 0));
        self.proposed_cut = Some((first, times + 1));
        (times + 1 >= RECENT).then_some(part)
    }

    /// Whether anything in these cells has changed lately.
    pub fn moves(&self, cells: Cells) -> bool {
        let (first, end) = (cells.min / BLOCK, cells.max / BLOCK);
        let mut blocks = (first.y..end.y).flat_map(|y| (first.x..end.x).map(move |x| y * self.columns + x));
        blocks.any(|index| self.blocks.get(index).is_some_and(Block::moves))
    }

    /// Whether enough surveys have been counted to say what does not move.
    pub fn is_known(&self) -> bool {
        self.counted_surveys >= RECENT
    }

    /// `picture`, cut along the nearest edges round `core`, if that leaves out a good share of what is lit.
    fn cut_at_edges(&self, image: &RgbImage, picture: Cells, core: Cells) -> Option<Cells> {
        let leaves_out_enough = |part: Cells| {
            let left_out = self.lit_blocks(picture, Some(part)).count() as f32;
            !part.is_empty() && left_out > MIN_STILL_SHARE * self.lit_blocks(picture, None).count() as f32
        };
        if !leaves_out_enough(core) || core.width().min(core.height()) <= 2 * BLOCK {
            return None;
        }
        let column_edge = |x: usize, along: Cells| is_edge(image, along.y_range().map(|y| [(x - 1, y), (x + 1, y)]));
        let row_edge = |y: usize, along: Cells| is_edge(image, along.x_range().map(|x| [(x, y - 1), (x, y + 1)]));
        let is_column_edge = |&x: &usize| column_edge(x, core);
        let is_row_edge = |&y: &usize| row_edge(y, core);
        let Cells { min, max } = picture;
        let left = (min.x + 1..core.min.x + BLOCK).rfind(is_column_edge).unwrap_or(min.x);
        let top = (min.y + 1..core.min.y + BLOCK).rfind(is_row_edge).unwrap_or(min.y);
        let right = (core.max.x - BLOCK..max.x - 1).find(is_column_edge).map_or(max.x, |x| x + 1);
        let bottom = (core.max.y - BLOCK..max.y - 1).find(is_row_edge).map_or(max.y, |y| y + 1);
        let part = Cells::new([left, top].into(), [right, bottom].into());
        // A fold can pass for an edge beside a small core, but not along the whole of a picture's side.
        let has_whole_edges = (left == min.x || column_edge(left, part))
            && (top == min.y || row_edge(top, part))
            && (right == max.x || column_edge(right - 1, part))
            && (bottom == max.y || row_edge(bottom - 1, part));
        (has_whole_edges && leaves_out_enough(part)).then_some(part)
    }

    fn is_live(&self, picture: Cells) -> bool {
        (0..RECENT).all(|ago| self.has_moved(picture, ago))
    }

    fn is_still(&self, picture: Cells) -> bool {
        !(0..RECENT).any(|ago| self.has_moved(picture, ago))
    }

    fn has_moved(&self, picture: Cells, ago: usize) -> bool {
        has_moved(self.lit_blocks(picture, None), ago)
    }

    /// Those within `picture` that do not touch `except`.
    fn lit_blocks(&self, picture: Cells, except: Option<Cells>) -> impl Iterator<Item = &Block> {
        let is_wanted =
            move |cells: Cells| picture.contains_box(&cells) && !except.is_some_and(|except| except.intersects(&cells));
        let within = self.blocks.iter().enumerate().filter(move |&(index, _)| is_wanted(self.cells_of(index)));
        within.map(|(_, block)| block).filter(|block| block.level > LIT_LEVEL)
    }

    fn cells_of(&self, block: usize) -> Cells {
        let corner = euclid::point2(block % self.columns, block / self.columns) * BLOCK;
        Cells::from_origin_and_size(corner, euclid::size2(BLOCK, BLOCK))
    }
}

/// The number of columns, and each block's mean luma, row by row.
fn block_levels(image: &RgbImage) -> (usize, Vec<f32>) {
    let (columns, rows) = (image.width() as usize / BLOCK, image.height() as usize / BLOCK);
    let mut sums = vec![0; columns * rows];
    for (y, pixels) in image.rows().enumerate().take(rows * BLOCK) {
        for (x, pixel) in pixels.enumerate().take(columns * BLOCK) {
            sums[y / BLOCK * columns + x / BLOCK] += luma(pixel.0);
        }
    }
    (columns, sums.into_iter().map(|sum| f32::from(sum) / (BLOCK * BLOCK) as f32).collect())
}

/// `ago` counts back over the counted surveys.
fn has_moved<'a>(blocks: impl Iterator<Item = &'a Block>, ago: usize) -> bool {
    let (mut changed, mut count) = (0, 0);
    for block in blocks {
        changed += u32::from(block.changes >> ago & 1);
        count += 1;
    }
    changed as f32 > MOVED_SHARE * count as f32
}

/// Whether a line parts two pictures. `pairs` are the cells on its two sides.
fn is_edge(image: &RgbImage, pairs: impl ExactSizeIterator<Item = [(usize, usize); 2]>) -> bool {
    let length = pairs.len() as f32;
    let colours = pairs.map(|pair| pair.map(|(x, y)| image.get_pixel(x as u32, y as u32).0));
    let parted = colours.filter(|&[a, b]| is_black(a) || is_black(b) || !is_near(a, b, EDGE_LEVELS));
    parted.count() as f32 >= MIN_EDGE_SHARE * length
}
