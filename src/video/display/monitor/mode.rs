//! Which of a monitor's modes suits a source.

use std::cmp::Ordering;
use std::fmt;
use std::time::Duration;

use gstreamer_video::VideoInfo;

use crate::config::DisplayMode;

/// Rates this close, as a share, are one: pixel clocks are rounded, and 59.94 Hz is 0.1% from 60.
const SAME_RATE: f64 = 0.0003;
/// Rates this close slip by a frame every few seconds at worst.
const NEAR_RATE: f64 = 0.005;
/// Shapes this close, as a share, are one: 1366×768 counts as 16:9, and 16:10 does not.
const SAME_SHAPE: f64 = 0.02;
/// How far a configured rate may be from a mode's, in hertz: under half of the way from 23.976 to 24.
const WRITTEN_RATE: f64 = 0.011;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub width: u16,
    pub height: u16,
    pub hertz: f64,
}

/// What matters of a source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    /// A pixel's width over its height.
    pub pixel_aspect: f64,
    pub hertz: f64,
}

/// How a mode's rate stands to the source's, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Cadence {
    Unrelated,
    NearMultiple,
    Multiple,
}

impl From<&VideoInfo> for Picture {
    fn from(info: &VideoInfo) -> Self {
        let value = |fraction: gstreamer::Fraction| f64::from(fraction.numer()) / f64::from(fraction.denom());
        // A source that states no rate is served as the commonest one.
        let hertz = Some(value(info.fps())).filter(|&hertz| hertz > 0.0).unwrap_or(60.0);
        Self { width: info.width(), height: info.height(), pixel_aspect: value(info.par()), hertz }
    }
}

impl Mode {
    pub fn shape(self) -> f64 {
        f64::from(self.width) / f64::from(self.height)
    }

    /// From one refresh to the next.
    pub fn period(self) -> Duration {
        Duration::from_secs_f64(1.0 / self.hertz)
    }

    /// Whether every frame stays on screen for the same time.
    pub fn keeps_step_with(self, picture: &Picture) -> bool {
        self.cadence(picture) == Cadence::Multiple
    }

    pub fn is(self, wanted: DisplayMode) -> bool {
        (self.width, self.height) == (wanted.width, wanted.height)
            && wanted.hertz.is_none_or(|hertz| (hertz - self.hertz).abs() <= WRITTEN_RATE)
    }

    fn cadence(self, picture: &Picture) -> Cadence {
        let ratio = self.hertz / picture.hertz;
        match (ratio / ratio.round().max(1.0) - 1.0).abs() {
            ..=SAME_RATE => Cadence::Multiple,
            ..=NEAR_RATE => Cadence::NearMultiple,
            _ => Cadence::Unrelated,
        }
    }

    /// The factor by which the picture grows to fit.
    fn scale(self, picture: &Picture) -> f64 {
        let across = f64::from(self.width) / (f64::from(picture.width) * picture.pixel_aspect);
        across.min(f64::from(self.height) / f64::from(picture.height))
    }

    /// Greater is better, and an earlier field outweighs all later ones.
    fn merit(self, panel: Mode, picture: &Picture) -> impl PartialOrd + use<> {
        // A monitor may stretch a mode of another shape over its whole panel.
        let is_undistorted = (self.shape() / panel.shape() - 1.0).abs() <= SAME_SHAPE;
        // Rounded, so that 59.94 Hz keeps as many as 60.
        let frames_kept = self.hertz.min(picture.hertz).round();
        // A narrow pixel needs a column all the same.
        let detail_kept = (self.scale(picture) * picture.pixel_aspect.min(1.0)).min(1.0);
        let pixels = f64::from(self.width) * f64::from(self.height);
        // Fewer pixels mean less scaling, and a faster mode a shorter wait for the next refresh.
        (is_undistorted, frames_kept, detail_kept, self.cadence(picture), -pixels, self.hertz)
    }
}

/// The best first. `panel` is the monitor's preferred mode.
pub fn ranked(modes: &[Mode], panel: Mode, picture: &Picture) -> Vec<Mode> {
    let mut modes = modes.to_vec();
    modes.sort_by(|a, b| b.merit(panel, picture).partial_cmp(&a.merit(panel, picture)).unwrap_or(Ordering::Equal));
    modes.dedup();
    modes
}

fn rounded(hertz: f64) -> f64 {
    (hertz * 100.0).round() / 100.0
}

/// In the form that `[display] mode` takes.
impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        DisplayMode { width: self.width, height: self.height, hertz: Some(rounded(self.hertz)) }.fmt(f)
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}×{} at {} Hz", self.width, self.height, rounded(self.hertz))
    }
}
