//! Compares frames that came back with those that were sent, pixel by pixel.

use image::{Rgb, RgbImage};
use serde::{Deserialize, Serialize};

use super::marker_detector::difference;
use super::placement::Placement;
use super::spread::rounded;
use super::stage::Stage;
use crate::pixels::frame::FrameBuf;

/// More than rounding, resampled colour and light compression make of smooth tissue.
pub const VISIBLE: u8 = 24;
/// How far beyond a marker's zone its label may reach, in picture heights.
const LABEL_REACH: f32 = 0.07;

pub struct Sample {
    pub number: u32,
    pub placement: Placement,
    pub frame: FrameBuf,
}

/// Shares are in percent. All but the last are of the picture area, less the zone round a lesion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fidelity {
    pub frames_compared: usize,
    /// By as little as one bit; `None` if the frames came back in another format or size.
    pub changed_pct: Option<f64>,
    pub visibly_changed_pct: Option<f64>,
    /// In levels of 255, in each pixel's worst channel.
    pub mean_error: Option<f64>,
    /// Of the rest of the screen, where a box may put its status.
    pub beside_picture_visibly_changed_pct: Option<f64>,
}

/// A frame as it came back, and where it differs.
pub struct Example {
    pub returned: RgbImage,
    pub changes: RgbImage,
}

#[derive(Default)]
struct Tally {
    pixels: u64,
    changed: u64,
    visible: u64,
    error: u64,
}

impl Tally {
    fn mean(&self, sum: u64) -> Option<f64> {
        (self.pixels > 0).then(|| rounded(sum as f64 / self.pixels as f64))
    }
}

/// The example is of the first sample.
pub fn compare(stage: &Stage, samples: &[Sample]) -> (Fidelity, Option<Example>) {
    let mut inside = Tally::default();
    let mut beside = Tally::default();
    let mut example = None;
    let layout = stage.layout;
    let mut sent = FrameBuf::new(stage.layout);
    for sample in samples {
        stage.paint(sample.number, &mut sent.view_mut());
        let ours = sent.view();
        let theirs = sample.frame.view();
        let our_colours = layout.colour.decoder();
        let their_colours = theirs.layout.colour.decoder();
        let reach = (LABEL_REACH * stage.area.height() as f32) as i32;
        let zone =
            stage.has_lesion(sample.number).then(|| stage.marker_zone(sample.number).to_i32().inflate(reach, reach));
        let changes = RgbImage::from_fn(layout.width, layout.height, |x, y| {
            let (there_x, there_y) = sample.placement.of_pixel(x, y);
            let was = ours.components(x, y);
            let is = theirs.components(there_x, there_y);
            let is_changed = was != is && theirs.layout == layout;
            let rgb = our_colours.apply_bytes(was);
            let error = difference(rgb, their_colours.apply_bytes(is));
            let is_excused = zone.is_some_and(|zone| zone.contains(euclid::point2(x, y).to_i32()));
            if !is_excused {
                let tally = if stage.area.contains(euclid::point2(x, y)) { &mut inside } else { &mut beside };
                tally.pixels += 1;
                tally.changed += u64::from(is_changed);
                tally.visible += u64::from(error > VISIBLE);
                tally.error += u64::from(error);
            }
            let grey = rgb[1] / 3;
            Rgb(match (error > VISIBLE || is_changed, is_excused) {
                (true, true) => [86, 180, 233],
                (true, false) => [255, 176, 0],
                (false, true) => [grey, grey + 12, grey + 36],
                (false, false) => [grey; 3],
            })
        });
        example.get_or_insert_with(|| Example { returned: theirs.to_rgb(), changes });
    }
    let is_same_format = samples.iter().all(|sample| sample.frame.view().layout == layout);
    let fidelity = Fidelity {
        frames_compared: samples.len(),
        changed_pct: if is_same_format { inside.mean(100 * inside.changed) } else { None },
        visibly_changed_pct: inside.mean(100 * inside.visible),
        mean_error: inside.mean(inside.error),
        beside_picture_visibly_changed_pct: beside.mean(100 * beside.visible),
    };
    (fidelity, example)
}
