//! Notices a picture that has stopped changing: the processor's freeze, or a stuck capture device.

use std::time::Duration;

use image::RgbImage;

use super::tiles::SIDE;
use crate::pixels::colour::luma;
use crate::pixels::geometry::Cells;
use crate::time::Timestamp;

/// Longer than a hand can hold a scope still to within a grey level.
const STILL_AFTER: Duration = Duration::from_millis(700);
/// How far a tile's mean may stray in a frozen picture, through an analogue link or MJPEG.
const NOISE: f32 = 1.0;
/// A frozen screen can keep a clock, a cursor or a small live inset.
const LIVE_SHARE: f32 = 0.12;

#[derive(Debug, Default)]
pub struct FreezeDetector {
    /// The tiles' means when the picture last changed. Comparing with these lets a slow drift add up.
    anchor: Vec<f32>,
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
        // Black corners and water never change, so they are no sign of a freeze.
        let lit = means.iter().filter(|&&mean| mean > 24.0).count();
        let changed = means.iter().zip(&self.anchor).filter(|&(new, old)| (new - old).abs() > NOISE).count();
        if means.len() != self.anchor.len() || changed as f32 >= LIVE_SHARE * lit as f32 {
            (self.anchor, self.since) = (means, now);
        }
        now.since(self.since) >= STILL_AFTER
    }
}
