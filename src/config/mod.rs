//! The TOML configuration and its validation. `docs/configuration.md` describes each key.

mod capture;
mod display;
mod file;
mod metrics;
mod models;
mod overlay;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use capture::{Bypass, Capture, CaptureFormat, ColourMatrix, ColourRange, Input, MJPEG, Size};
pub use display::{Display, DisplayMode};
pub use metrics::Metrics;
pub use models::{ModelSource, Models};
pub use overlay::{Action, Key, Markers, Pedal, Picture, Sound};
use serde::{Deserialize, Serialize};

use crate::inference::by_backend::ModelsByBackend;
use crate::inference::model::Model;
use crate::inference::select;
use crate::model::card::Mode;
use crate::overlay::{Labels, Style, StyleError};
use crate::text;

pub const DEFAULT_DEVICE: &str = "/dev/video0";
/// Read when no file is named, if it exists.
pub const SYSTEM_CONFIG: &str = "/etc/endocart/cart.toml";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "text::any_case")]
    pub mode: ModeSetting,
    pub capture: Capture,
    pub display: Display,
    pub bypass: Bypass,
    pub models: Models,
    pub inference: select::Settings,
    pub latency: Latency,
    pub picture: Picture,
    pub markers: Markers,
    pub labels: Labels,
    pub sound: Sound,
    pub pedal: Pedal,
    pub control: Control,
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ModeSetting {
    /// Not `Auto`: an EUS examination starts with an optical view of the stomach, where the colon model
    /// has no business.
    #[default]
    Colon,
    Eus,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Latency {
    pub max_video_ms: u64,
    pub max_result_age_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    pub socket: PathBuf,
}

impl Default for Latency {
    fn default() -> Self {
        Self { max_video_ms: 50, max_result_age_ms: 150 }
    }
}

impl Default for Control {
    /// The system's socket, except for a desktop user who could not create it.
    fn default() -> Self {
        let system = Path::new("/run/endocart");
        let own =
            std::env::var_os("XDG_RUNTIME_DIR").filter(|_| !system.exists() && !rustix::process::geteuid().is_root());
        Self { socket: own.map_or(system.into(), |folder| Path::new(&folder).join("endocart")).join("control") }
    }
}

impl Latency {
    pub fn max_video(&self) -> Duration {
        Duration::from_millis(self.max_video_ms)
    }

    pub fn max_result_age(&self) -> Duration {
        Duration::from_millis(self.max_result_age_ms)
    }
}

impl ModeSetting {
    /// `None` follows the picture.
    pub fn fixed(self) -> Option<Mode> {
        match self {
            Self::Colon => Some(Mode::Colon),
            Self::Eus => Some(Mode::Eus),
            Self::Auto => None,
        }
    }

    /// The modes whose models may be needed.
    pub fn modes(self) -> impl Iterator<Item = Mode> {
        [Mode::Colon, Mode::Eus].into_iter().filter(move |&mode| self.fixed().is_none_or(|fixed| fixed == mode))
    }
}

impl Config {
    /// Every path that is relative to the file.
    fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let optional = [
            &mut self.capture.file,
            &mut self.capture.device,
            &mut self.metrics.file,
            &mut self.markers.font,
            &mut self.pedal.device,
        ];
        let always = [&mut self.control.socket, &mut self.inference.cache];
        optional.into_iter().flatten().chain(always).chain(self.models.cards_mut())
    }

    pub fn style(&self) -> Result<Style, StyleError> {
        Style::new(self.labels.clone(), self.markers.font.as_deref(), self.markers.shape, self.markers.scale as f32)
    }

    /// The models for each mode that `mode` calls for, less those that are switched off.
    pub fn open_by_backend(&self) -> anyhow::Result<Vec<ModelsByBackend>> {
        self.mode.modes().filter_map(|mode| self.models.open(mode).transpose()).collect()
    }

    /// Those of them that may run on `backend`.
    pub fn open_models(&self, backend: select::Backend) -> anyhow::Result<Vec<Model>> {
        Ok(self.open_by_backend()?.iter().flat_map(|by_backend| by_backend.possible(backend)).cloned().collect())
    }

    /// A problem starts with `[table] key`, by which its line is found.
    fn check(&self) -> Result<(), String> {
        self.capture.check()?;
        self.bypass.check()?;
        for (table, pipeline) in [("capture", &self.capture.pipeline), ("display", &self.display.pipeline)] {
            if pipeline.as_ref().is_some_and(|pipeline| pipeline.trim().is_empty()) {
                return Err(format!("[{table}] pipeline is empty; leave the key out to get the default"));
            }
        }
        self.metrics.check()?;
        self.display.check()?;
        if self.sound.device.is_some() && self.sound.pipeline.is_some() {
            return Err("[sound] takes only one of device and pipeline".into());
        }
        for (key, value, range) in
            [("[markers] scale", self.markers.scale, 0.5..=3.0), ("[sound] volume", self.sound.volume, 0.0..=1.0)]
        {
            if !range.contains(&value) {
                return Err(format!("{key} must be from {} to {}, not {value}", range.start(), range.end()));
            }
        }
        let ranges = [
            ("[inference] threads", self.inference.threads as u64, 1..=256),
            ("[latency] max_video_ms", self.latency.max_video_ms, 1..=10_000),
            ("[latency] max_result_age_ms", self.latency.max_result_age_ms, 1..=10_000),
            ("[markers] confirm_ms", self.markers.confirm_ms, 0..=2000),
            ("[markers] back_on_after_s", self.markers.back_on_after_s, 1..=3600),
            ("[sound] quiet_ms", self.sound.quiet_ms, 0..=600_000),
        ];
        match ranges.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((key, value, range)) => {
                Err(format!("{key} must be from {} to {}, not {value}", range.start(), range.end()))
            }
            None => Ok(()),
        }
    }
}
