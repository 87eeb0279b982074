//! The TOML configuration and its validation. `docs/configuration.md` describes each key.

mod capture;
mod display;
mod file;
mod metrics;
mod models;
mod overlay;
mod split;
mod study;
mod value_error;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use capture::{Bypass, Capture, CaptureFormat, ColourMatrix, ColourRange, Input, MJPEG, Size};
pub use display::{Display, DisplayMode};
pub use metrics::Metrics;
pub use models::{ModelSource, Models, OpenError, model_key};
pub use overlay::{Key, Markers, Pedal, PedalAction, Picture, Sound};
use serde::{Deserialize, Serialize};
pub use split::{LiveSettings, StartupSettings};
pub use study::{Record, Study};
pub use value_error::ValueError;

use crate::inference::by_backend::ModelsByBackend;
use crate::inference::model::Model;
use crate::inference::select;
use crate::model::card::Mode;
use crate::overlay::Labels;
use crate::text::{self, KeyError};
use crate::time::MaxAge;
use crate::time::budgets::{self, DEFAULT_MAX_RESULT_AGE_MS};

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
    pub study: Study,
    pub record: Record,
    pub control: Control,
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ModeSetting {
    // Not `Auto`: an EUS examination starts with an optical view of the stomach, which the colon model was not made
    // for. This is no doc comment, since `--help` would print that.
    #[default]
    Colon,
    Eus,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Latency {
    /// `None` follows the source's and the monitor's rates.
    pub max_video_ms: Option<u64>,
    pub max_result_age_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    pub socket: PathBuf,
}

impl Default for Latency {
    fn default() -> Self {
        Self { max_video_ms: None, max_result_age_ms: DEFAULT_MAX_RESULT_AGE_MS }
    }
}

impl Default for Control {
    /// The system's socket, except for a desktop user who could not create it.
    fn default() -> Self {
        let system = Path::new("/run/endocart");
        let can_use_system = system.exists() || rustix::process::geteuid().is_root();
        let folder = match std::env::var_os("XDG_RUNTIME_DIR") {
            Some(own) if !can_use_system => Path::new(&own).join("endocart"),
            _ => system.into(),
        };
        Self { socket: folder.join("control") }
    }
}

impl Latency {
    /// The limit at 60 Hz.
    pub fn max_video(&self) -> Duration {
        self.max_video_at(None, None)
    }

    /// The limit for frames that take `transfer` on the cable, on a monitor that refreshes every `refresh`.
    pub fn max_video_at(&self, transfer: Option<Duration>, refresh: Option<Duration>) -> Duration {
        self.max_video_ms.map_or(budgets::max_video(transfer, refresh), Duration::from_millis)
    }

    pub fn max_result_age(&self) -> MaxAge {
        MaxAge(Duration::from_millis(self.max_result_age_ms))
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
        Mode::ALL.into_iter().filter(move |&mode| self.fixed().is_none_or(|fixed| fixed == mode))
    }
}

impl Config {
    /// Every path that is relative to the file.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let optional = [
            &mut self.capture.file,
            &mut self.capture.device,
            &mut self.metrics.file,
            &mut self.markers.font,
            &mut self.pedal.device,
            &mut self.record.folder,
        ];
        let always = [&mut self.control.socket, &mut self.inference.cache];
        optional.into_iter().flatten().chain(always).chain(self.models.cards_mut())
    }

    /// The models for each mode that `mode` calls for, less those that are switched off.
    pub fn open_by_backend(&self) -> Result<Vec<ModelsByBackend>, OpenError> {
        self.mode.modes().filter_map(|mode| self.models.open(mode).transpose()).collect()
    }

    /// Those of them that may run on `backend`.
    pub fn open_models(&self, backend: select::Backend) -> Result<Vec<Model>, OpenError> {
        Ok(self.open_by_backend()?.iter().flat_map(|by_backend| by_backend.possible(backend)).cloned().collect())
    }

    fn check(&self) -> Result<(), KeyError> {
        self.capture.check()?;
        self.bypass.check()?;
        for (key, pipeline) in
            [("capture.pipeline", &self.capture.pipeline), ("display.pipeline", &self.display.pipeline)]
        {
            if pipeline.as_ref().is_some_and(|pipeline| pipeline.trim().is_empty()) {
                return Err(KeyError::new(key, "is empty; leave the key out to get the default"));
            }
        }
        self.metrics.check()?;
        self.record.check()?;
        self.display.check()?;
        if self.sound.device.is_some() && self.sound.pipeline.is_some() {
            return Err(KeyError::because("sound.pipeline", "set only one of device and pipeline"));
        }
        KeyError::check_range("markers.scale", self.markers.scale, 0.5..=3.0)?;
        KeyError::check_range("sound.volume", self.sound.volume, 0.0..=1.0)?;
        KeyError::check_range("inference.threads", self.inference.threads, 1..=256)?;
        if let Some(limit) = self.latency.max_video_ms {
            KeyError::check_range("latency.max_video_ms", limit, 1..=10_000)?;
        }
        KeyError::check_range("latency.max_result_age_ms", self.latency.max_result_age_ms, 1..=10_000)?;
        KeyError::check_range("markers.confirm_ms", self.markers.confirm_ms, 0..=2000)?;
        KeyError::check_range("markers.back_on_after_s", self.markers.back_on_after_s, 1..=3600)?;
        KeyError::check_range("sound.quiet_ms", self.sound.quiet_ms, 0..=600_000)
    }
}
