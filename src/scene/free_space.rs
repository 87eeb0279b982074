//! The parts of a screen that hold neither the picture nor the processor's text and insets.

use std::time::Duration;

use euclid::Size2D;
use image::RgbImage;

use crate::pixels::colour::luma;
use crate::pixels::geometry::{InFrame, Rect};
use crate::time::Timestamp;

/// Cells of a thumbnail to one square of the map, which makes a row fit 128 bits.
const SQUARE: u32 = 3;
/// Text that blinks or comes and goes keeps its place for between one and two of these.
const MEMORY: Duration = Duration::from_secs(30);
/// A backdrop is no brighter than this in any channel, and no cell of it differs more than this from the next.
const MAX_BACKDROP_LEVEL: u8 = 72;
const MAX_BACKDROP_STEP: u16 = 14;
/// With more than this share taken, something covers the whole screen.
const FULL_SHARE: f32 = 0.9;

/// A map of the screen in squares, one bit for each that is taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FreeSpace {
    rows: Vec<u128>,
    /// Pixels of the frame to one square.
    square: u32,
    frame: Rect,
}

impl FreeSpace {
    /// `image` is a thumbnail of `frame` with `step` pixels to a cell.
    pub fn of(image: &RgbImage, step: u32, frame: Rect) -> Self {
        let mut rows = vec![0; image.height().div_ceil(SQUARE) as usize];
        for (x, y, pixel) in image.enumerate_pixels() {
            let is_rough = luma(pixel.0).abs_diff(luma(image.get_pixel(x.saturating_sub(1), y).0)) > MAX_BACKDROP_STEP;
            let is_taken = is_rough || pixel.0.iter().any(|&value| value > MAX_BACKDROP_LEVEL);
            rows[(y / SQUARE) as usize] |= u128::from(is_taken) << (x / SQUARE);
        }
        Self { rows, square: SQUARE * step, frame }
    }

    /// The frame that it maps.
    pub fn frame(&self) -> Rect {
        self.frame
    }

    /// Whether something covers the whole screen, such as a converter's blue.
    fn is_full(&self) -> bool {
        let taken: u32 = self.rows.iter().map(|row| row.count_ones()).sum();
        taken as f32 * self.square.pow(2) as f32 > FULL_SHARE * self.frame.area() as f32
    }

    /// Whether `rect` is in the frame, with a square to spare all round: a thumbnail can miss a letter's edge.
    pub fn is_free(&self, rect: Rect) -> bool {
        if !self.frame.contains_rect(&rect) || rect.is_empty() {
            return false;
        }
        let span = |from: u32, to: u32| ((from / self.square).saturating_sub(1), (to - 1) / self.square + 1);
        let (left, right) = span(rect.min_x(), rect.max_x());
        let (top, bottom) = span(rect.min_y(), rect.max_y());
        // The bits from `left` to `right`, both included.
        let columns = (2_u128 << right) - (1 << left);
        self.rows.iter().take(bottom as usize + 1).skip(top as usize).all(|row| row & columns == 0)
    }

    /// The free place of this size that touches none of `avoid` and has the least `cost`.
    pub fn find(&self, size: Size2D<u32, InFrame>, avoid: &[Rect], cost: impl Fn(Rect) -> u32) -> Option<Rect> {
        let starts = |length: u32, limit: u32| {
            let last = limit.checked_sub(length);
            last.into_iter()
                .flat_map(|last| (0..last).step_by(self.square.max(1) as usize).chain([last]))
                .map(|at| at & !1)
        };
        let corners = starts(size.height, self.frame.height())
            .flat_map(|y| starts(size.width, self.frame.width()).map(move |x| [x, y]));
        let places = corners.map(|corner| Rect::new(corner.into(), size));
        places
            .filter(|place| !avoid.iter().any(|other| other.intersects(place)) && self.is_free(*place))
            .min_by_key(|&place| cost(place))
    }

    /// Marks as taken whatever is taken in `other`.
    fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.rows.iter_mut().zip(&other.rows) {
            *ours |= theirs;
        }
    }
}

/// Remembers what has been on the screen lately.
#[derive(Debug, Default)]
pub struct FreeSpaceHistory {
    /// What has been taken since `since`.
    recent: FreeSpace,
    /// The same, and what was taken in the period before.
    free_space: FreeSpace,
    since: Timestamp,
}

impl FreeSpaceHistory {
    /// A map of another frame size says nothing of this one, even while nothing better is known.
    pub fn forget_unless_of(&mut self, frame: Rect) {
        if self.free_space.frame != frame {
            *self = Self::default();
        }
    }

    pub fn observe(&mut self, now: Timestamp, seen: FreeSpace) {
        // What hides the processor's screen says nothing of where its text is.
        if seen.is_full() {
            return;
        }
        if seen.frame != self.free_space.frame {
            *self = Self { recent: seen.clone(), free_space: seen.clone(), since: now };
        } else if now.since(self.since) >= MEMORY {
            self.free_space = std::mem::replace(&mut self.recent, seen.clone());
            self.since = now;
        }
        self.recent.merge(&seen);
        self.free_space.merge(&seen);
    }

    pub fn free_space(&self) -> &FreeSpace {
        &self.free_space
    }
}
