//! The reloadable settings in effect, as the threads see them.

use std::sync::Arc;

use arc_swap::ArcSwap;

use crate::config::LiveSettings;
use crate::overlay::Style;
use crate::text::KeyError;

/// A reload stores new settings here, and each thread loads them once in every round of its loop.
pub type SettingsHandle = Arc<ArcSwap<Settings>>;

pub struct Settings {
    pub live: LiveSettings,
    /// Made from `[markers]` and `[labels]`.
    pub style: Arc<Style>,
    /// Rises when a reload finds that the models should be loaded again, though their settings are the same.
    pub model_revision: u64,
    /// The configuration file is at fault, and some or all of the settings are the last good ones.
    pub is_last_good: bool,
}

impl Settings {
    pub fn new(live: LiveSettings, is_last_good: bool) -> Result<Self, KeyError> {
        let style = Arc::new(live.markers.style(&live.labels)?);
        Ok(Self { live, style, model_revision: 0, is_last_good })
    }
}
