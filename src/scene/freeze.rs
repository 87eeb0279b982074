//! Notices a picture that has stopped changing: the processor's freeze, or a stuck capture device.

use std::time::Duration;

use image::RgbImage;

use super::tiles::SIDE;
use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::time::Timestamp;

/// Longer than a hand can hold a scope still to within a grey level.
const FROZEN_AFTER: Duration = Duration::from_millis(700);
/// How far a tile's mean may stray in a frozen picture, through an analogue link or MJPEG.
const NOISE_LEVELS: f32 = 1.0;
/// Darker tiles are black corners or water. They never change, so they are no sign of a freeze.
const MIN_LIT_LEVEL: f32 = 24.0;
/// The share of lit tiles that must change. A frozen screen can keep a clock, a cursor or a small live inset.
const LIVE_SHARE: f32 = 0.12;

#[derive(Debug, Default)]
pub struct FreezeDetector {
    /// The tiles' means when the picture last changed. Comparing with these lets a slow drift add up.
    reference: Vec<f32>,
    since: Timestamp,
}

impl FreezeDetector {
    /// Whether the part `picture` of the thumbnail `image` is frozen.
    pub fn observe(&mut self, now: Timestamp, image: &RgbImage, picture: Cells) -> bool {
        let starts = |from: usize, to: usize| (from..to.saturating_sub(SIDE - 1)).step_by(SIDE);
        let corners = starts(picture.min.y, picture.max.y)
            .flat_map(|y| starts(picture.min.x, picture.max.x).map(move |x| (x, y)));
        let mean = |(left, top): (usize, usize)| {
            let pixels =
                (0..SIDE * SIDE).map(|cell| image.get_pixel((left + cell % SIDE) as u32, (top + cell / SIDE) as u32));
            pixels.map(|pixel| f32::from(luma(pixel.0))).sum::<f32>() / (SIDE * SIDE) as f32
        };
        let means: Vec<f32> = corners.map(mean).collect();
        let lit = means.iter().filter(|&&mean| mean > MIN_LIT_LEVEL).count();
        let changed = means.iter().zip(&self.reference).filter(|&(new, old)| (new - old).abs() > NOISE_LEVELS).count();
        if means.len() != self.reference.len() || changed as f32 >= LIVE_SHARE * lit as f32 {
            self.reference = means;
            self.since = now;
        }
        now.since(self.since) >= FROZEN_AFTER
    }
}
