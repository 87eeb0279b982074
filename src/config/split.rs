//! The two halves of the configuration: what a reload applies, and what needs a restart.

use super::{
    Bypass, Capture, Config, Control, Display, Latency, Markers, Metrics, ModeSetting, Models, Pedal, Picture, Record,
    Sound, Study,
};
use crate::inference::select;
use crate::model::card::Mode;
use crate::overlay::Labels;
use crate::pipeline;

/// The tables that hold devices, sockets and latency bounds. They are read once, at the start.
#[derive(Clone, Debug, PartialEq)]
pub struct StartupSettings {
    pub capture: Capture,
    pub display: Display,
    pub bypass: Bypass,
    pub latency: Latency,
    pub control: Control,
    pub metrics: Metrics,
}

/// The tables that a reload applies while the picture runs.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveSettings {
    pub mode: ModeSetting,
    pub models: Models,
    pub inference: select::Settings,
    pub picture: Picture,
    pub markers: Markers,
    pub labels: Labels,
    pub sound: Sound,
    pub pedal: Pedal,
    pub study: Study,
    pub record: Record,
}

impl Config {
    pub fn split(self) -> (StartupSettings, LiveSettings) {
        let Self {
            mode,
            capture,
            display,
            bypass,
            models,
            inference,
            latency,
            picture,
            markers,
            labels,
            sound,
            pedal,
            study,
            record,
            control,
            metrics,
        } = self;
        (
            StartupSettings { capture, display, bypass, latency, control, metrics },
            LiveSettings { mode, models, inference, picture, markers, labels, sound, pedal, study, record },
        )
    }

    pub fn join(startup: StartupSettings, live: LiveSettings) -> Self {
        let StartupSettings { capture, display, bypass, latency, control, metrics } = startup;
        let LiveSettings { mode, models, inference, picture, markers, labels, sound, pedal, study, record } = live;
        Self {
            mode,
            capture,
            display,
            bypass,
            models,
            inference,
            latency,
            picture,
            markers,
            labels,
            sound,
            pedal,
            study,
            record,
            control,
            metrics,
        }
    }
}

impl StartupSettings {
    pub fn tables_that_differ(&self, other: &Self) -> Vec<&'static str> {
        let Self { capture, display, bypass, latency, control, metrics } = self;
        let tables = [
            ("bypass", *bypass != other.bypass),
            ("capture", *capture != other.capture),
            ("control", *control != other.control),
            ("display", *display != other.display),
            ("latency", *latency != other.latency),
            ("metrics", *metrics != other.metrics),
        ];
        tables.into_iter().filter(|&(_, differs)| differs).map(|(name, _)| name).collect()
    }
}

impl LiveSettings {
    /// `mode` is the one in effect, which the pedal may have changed.
    pub fn pipeline(&self, mode: ModeSetting) -> pipeline::Settings {
        pipeline::Settings {
            mode: mode.fixed(),
            has_model: Mode::ALL.map(|mode| !self.models.is_off(mode)),
            fixed_area: self.picture.fixed_area(),
            confirm: self.markers.confirm(),
            sensitivity: self.markers.sensitivity,
        }
    }
}
