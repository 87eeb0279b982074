//! The screen that the rig sends, laid out as a video processor's.
//!
//! Every picture is converted once, a little larger than its place. A frame is then a copy of a window that
//! sways over it, which looks live and costs no more than a still would.

use std::f64::consts::TAU;
use std::time::Duration;

use image::{Rgb, RgbImage};

use super::code;
use super::marker_detector::MarkerDetector;
use super::pictures::Pair;
use super::placement::{Placement, share_of};
use super::script::Script;
use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameBuf, FrameMut};
use crate::pixels::geometry::Rect;
use crate::pixels::input::ModelInput;

/// Below this, the cells of the frame code would be too small to read.
pub const MIN_SIZE: (u32, u32) = (320, 180);
/// Lengths in picture heights: how far the view sways in all, and how far from its lesion a marker is looked for.
const SWAY: f32 = 0.03;
const MARKER_REACH: f32 = 0.08;

struct Scene {
    pixels: FrameBuf,
    /// Where a marker for this episode's lesion would be.
    zone: Rect,
    detector: MarkerDetector,
}

pub struct Stage {
    pub layout: Layout,
    pub period: Duration,
    pub script: Script,
    /// Where the endoscope's picture is.
    pub area: Rect,
    sway: u32,
    backdrop: FrameBuf,
    /// Without and with the lesion.
    scenes: Vec<[Scene; 2]>,
    /// The code of frame 0. It differs from run to run, so that a frame left over from another is not believed.
    first_code: u32,
}

impl Stage {
    /// `layout` is at least [`MIN_SIZE`], and there is at least one pair.
    pub fn new(layout: Layout, period: Duration, hold: Duration, pairs: &[Pair]) -> Self {
        let spare = (1.0 - 0.8 * 0.704 * layout.width as f32 / layout.height as f32).max(0.0) / 2.0;
        let area = share_of(layout, [0.286, spare, 0.99, 1.0 - spare]);
        let sway = (SWAY * area.height() as f32) as u32 & !1;
        let whole = Layout { width: area.width() + sway, height: area.height() + sway, ..layout };
        let scenes = |pair: &Pair| {
            let (width, height) = (pair.lesion.width() as f32, pair.lesion.height() as f32);
            let bounds = pair.bounds.to_f32().scale(whole.width as f32 / width, whole.height as f32 / height);
            let reach = MARKER_REACH * area.height() as f32;
            let always_in_view = whole.rect().to_f32().inflate(-(sway as f32), -(sway as f32));
            let zone = bounds.inflate(reach, reach).intersection(&always_in_view).unwrap_or_default().to_u32();
            [&pair.clear, &pair.lesion].map(|picture| {
                let picture = resized(picture, whole);
                let mut pixels = FrameBuf::new(whole);
                pixels.view_mut().encode(&picture);
                Scene { pixels, zone, detector: MarkerDetector::new(&picture, zone) }
            })
        };
        Self {
            layout,
            period,
            script: Script::new(period, hold),
            area,
            sway,
            backdrop: backdrop(layout),
            scenes: pairs.iter().map(scenes).collect(),
            first_code: fastrand::u32(..code::MODULUS),
        }
    }

    pub fn paint(&self, number: u32, frame: &mut FrameMut) {
        let area = self.area;
        let Layout { width, height, .. } = self.layout;
        let margins: [Rect; 4] = [
            euclid::rect(0, 0, area.min_x(), height),
            euclid::rect(area.max_x(), 0, width - area.max_x(), height),
            euclid::rect(area.min_x(), 0, area.width(), area.min_y()),
            euclid::rect(area.min_x(), area.max_y(), area.width(), height - area.max_y()),
        ];
        for margin in margins.into_iter().filter(|margin| !margin.is_empty()) {
            frame.crop_mut(margin).copy_from(&self.backdrop.view().crop(margin));
        }
        let window = Rect::new(self.corner(number).into(), area.size);
        frame.crop_mut(area).copy_from(&self.scene(number).pixels.view().crop(window));
        code::write(frame, self.first_code + number);
    }

    /// The frames of this run that a returned frame shows, oldest first.
    pub fn recognise(&self, frame: &Frame) -> heapless::Vec<(u32, Placement), 2> {
        let mut found = code::read(self.layout, frame);
        found.iter_mut().for_each(|(code, _)| *code = code.wrapping_sub(self.first_code) % code::MODULUS);
        found.sort_unstable_by_key(|&(number, _)| number);
        found
    }

    pub fn is_marked(&self, number: u32, frame: &Frame, placement: Placement) -> bool {
        let corner = self.corner(number);
        self.scene(number).detector.is_marked(frame, placement, |x, y| self.on_screen(corner, x, y))
    }

    /// Where on the screen this episode's marker may be.
    pub fn marker_zone(&self, number: u32) -> Rect {
        let zone = self.scene(number).zone;
        Rect::new(self.on_screen(self.corner(number), zone.min_x(), zone.min_y()).into(), zone.size)
    }

    pub fn has_lesion(&self, number: u32) -> bool {
        self.script.episode_at(number).lesion.contains(&number)
    }

    fn on_screen(&self, corner: (u32, u32), x: u32, y: u32) -> (u32, u32) {
        (self.area.min_x() + x.saturating_sub(corner.0), self.area.min_y() + y.saturating_sub(corner.1))
    }

    fn scene(&self, number: u32) -> &Scene {
        &self.scenes[self.script.episode_at(number).index % self.scenes.len()][usize::from(self.has_lesion(number))]
    }

    /// Of the window. It goes round in a circle, so it never comes to rest.
    fn corner(&self, number: u32) -> (u32, u32) {
        let (sin, cos) = (TAU * (self.period * number).as_secs_f64() / 0.9).sin_cos();
        let even = |turn: f64| 2 * ((1.0 + turn) * f64::from(self.sway) / 4.0).round() as u32;
        (even(cos), even(sin))
    }
}

/// By the one resizer that the program has; each further use of that crate adds a megabyte of code.
fn resized(picture: &RgbImage, Layout { width, height, .. }: Layout) -> RgbImage {
    let pixels = (width * height) as usize;
    let mut planes = vec![0.0; 3 * pixels];
    ModelInput::new(width, height).write(&picture.into(), &mut planes);
    RgbImage::from_fn(width, height, |x, y| {
        Rgb([0, 1, 2].map(|plane| (255.0 * planes[plane * pixels + (y * width + x) as usize] + 0.5) as u8))
    })
}

/// Black, with lines of strokes above and below the code that stand for the patient's details.
fn backdrop(layout: Layout) -> FrameBuf {
    let mut backdrop = FrameBuf::new(layout);
    let mut screen = backdrop.view_mut();
    screen.fill([0; 3]);
    for (top, letters) in [(0.07, 14), (0.115, 20), (0.275, 11)] {
        for left in (0..letters).map(|letter| 0.02 + 0.0105 * letter as f32) {
            screen.crop_mut(share_of(layout, [left, top, left + 0.005, top + 0.022])).fill([235; 3]);
        }
    }
    backdrop
}
