//! The tables on what the endoscopist sees, hears and presses.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use evdev::KeyCode;
use serde::{Deserialize, Serialize};

use super::ValueError;
use crate::model::sensitivity::Sensitivity;
use crate::overlay::{Labels, MarkerStyle, Style};
use crate::pixels::format::{MAX_HEIGHT, MAX_WIDTH};
use crate::pixels::geometry::Rect;
use crate::text::{self, KeyError};

pub(super) const MIN_AREA_SIDE: u32 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Picture {
    /// Found automatically unless it is set.
    pub area: Option<Area>,
}

/// x, y, width and height in pixels of the frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[u32; 4]")]
pub struct Area([u32; 4]);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Markers {
    pub confirm_ms: u64,
    #[serde(deserialize_with = "text::any_case")]
    pub sensitivity: Sensitivity,
    #[serde(deserialize_with = "text::any_case")]
    pub shape: MarkerStyle,
    pub scale: f64,
    pub font: Option<PathBuf>,
    pub follow_motion: bool,
    /// Whether the attention inset is on at the start.
    pub attention: bool,
    /// How long the scope must be out before markers that were switched off come back.
    pub back_on_after_s: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sound {
    pub enabled: bool,
    pub volume: f64,
    pub quiet_ms: u64,
    /// An ALSA device, or else any GStreamer audio sink.
    pub device: Option<String>,
    pub pipeline: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pedal {
    pub device: Option<PathBuf>,
    /// With none named, every key switches the markers.
    pub keys: BTreeMap<Key, PedalAction>,
}

/// A key by the kernel's name for it, in any letter case and with or without `KEY_`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(pub KeyCode);

/// What a pedal's key does. `daemon/controls/pedal.rs` carries it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PedalAction {
    Markers,
    Attention,
    Sound,
    Mode,
    #[serde(alias = "cecum")]
    Caecum,
    Snapshot,
    FalseAlarm,
}

impl Picture {
    /// With an even corner, as formats with shared colour need.
    pub fn fixed_area(&self) -> Option<Rect> {
        self.area.map(|Area([x, y, width, height])| euclid::rect(x & !1, y & !1, width + (x & 1), height + (y & 1)))
    }
}

impl TryFrom<[u32; 4]> for Area {
    type Error = ValueError;

    fn try_from(area @ [x, y, width, height]: [u32; 4]) -> Result<Self, ValueError> {
        let fits = x.saturating_add(width) <= MAX_WIDTH && y.saturating_add(height) <= MAX_HEIGHT;
        if fits && width.min(height) >= MIN_AREA_SIDE { Ok(Self(area)) } else { Err(ValueError::PictureArea(area)) }
    }
}

impl Default for Markers {
    fn default() -> Self {
        Self {
            confirm_ms: 100,
            sensitivity: Sensitivity::Normal,
            shape: MarkerStyle::Auto,
            scale: 1.0,
            font: None,
            follow_motion: true,
            attention: false,
            back_on_after_s: 30,
        }
    }
}

impl Markers {
    pub fn style(&self, labels: &Labels) -> Result<Style, KeyError> {
        Style::new(labels.clone(), self.font.as_deref(), self.shape, self.scale as f32)
    }

    pub fn confirm(&self) -> Duration {
        Duration::from_millis(self.confirm_ms)
    }
}

impl Default for Sound {
    fn default() -> Self {
        Self { enabled: true, volume: 0.3, quiet_ms: 3000, device: None, pipeline: None }
    }
}

impl Pedal {
    pub fn action(&self, key: KeyCode) -> Option<PedalAction> {
        if self.keys.is_empty() { Some(PedalAction::Markers) } else { self.keys.get(&Key(key)).copied() }
    }
}

impl TryFrom<String> for Key {
    type Error = ValueError;

    fn try_from(name: String) -> Result<Self, ValueError> {
        let upper = name.trim().to_uppercase();
        let code = upper.parse().or_else(|_| format!("KEY_{upper}").parse());
        code.map(Self).map_err(|_| ValueError::PedalKey(name))
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        format!("{:?}", key.0)
    }
}
