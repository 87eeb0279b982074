//! Sees a marker without knowing its shape or colour: as pixels round a lesion that are not what was sent.

use image::RgbImage;

use super::placement::Placement;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Rect;

/// Enough to cross the short arms of corner brackets.
const ROWS: u32 = 32;
/// A wrong range or matrix moves a channel by up to half of this.
const DIFFERENCE: u8 = 52;
/// Where the picture varies by more, as at a glint, scaling and compression alone could look like a marker.
const MAX_TEXTURE: u8 = 28;
const MIN_ROWS_HIT: usize = 4;

struct Probe {
    x: u32,
    rgb: [u8; 3],
}

/// Rows of points in one picture, each with its colour.
pub struct MarkerDetector(Vec<(u32, Vec<Probe>)>);

impl MarkerDetector {
    pub fn new(picture: &RgbImage, zone: Rect) -> Self {
        let step = (picture.height() / 540).max(1);
        let reach = (picture.height() / 200).max(2) as i32;
        let row = |y: u32| {
            let probe = |x: u32| {
                let rgb = picture.get_pixel_checked(x, y)?.0;
                let around = [-reach, 0, reach].into_iter().flat_map(|a| [-reach, 0, reach].map(|b| (a, b)));
                let is_flat = around
                    .filter_map(|(a, b)| picture.get_pixel_checked(x.checked_add_signed(a)?, y.checked_add_signed(b)?))
                    .all(|near| difference(near.0, rgb) <= MAX_TEXTURE);
                is_flat.then_some(Probe { x, rgb })
            };
            (y, zone.x_range().step_by(step as usize).filter_map(probe).collect())
        };
        Self((0..ROWS).map(|index| row(zone.min_y() + zone.height() * index / ROWS)).collect())
    }

    /// `on_screen` takes a pixel of the picture to the screen that was sent.
    pub fn is_marked(&self, frame: &Frame, placement: Placement, on_screen: impl Fn(u32, u32) -> (u32, u32)) -> bool {
        let decoder = frame.layout.colour.decoder();
        let mut rows_hit = 0;
        let mut hits = 0;
        let mut probes = 0;
        for (y, row) in &self.0 {
            let differs = |probe: &&Probe| {
                let (x, y) = on_screen(probe.x, *y);
                let (x, y) = placement.of_pixel(x, y);
                difference(decoder.apply_bytes(frame.components(x, y)), probe.rgb) > DIFFERENCE
            };
            let count = row.iter().filter(differs).count();
            rows_hit += usize::from(count > 0);
            hits += count;
            probes += row.len();
        }
        // If most of it differs, this is another picture and not a marked one.
        rows_hit >= MIN_ROWS_HIT && 2 * hits < probes
    }
}

/// In the channel where it is largest.
#[inline]
pub fn difference(a: [u8; 3], b: [u8; 3]) -> u8 {
    a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])).max(a[2].abs_diff(b[2]))
}
