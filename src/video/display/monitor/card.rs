//! Display hardware as plain data.

use std::path::PathBuf;

use super::mode::Mode;
use crate::video::UnreadableDevice;

/// The devices that have connectors, and why others would not open.
pub type Cards = Vec<Result<Card, UnreadableDevice>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub device: PathBuf,
    pub driver: String,
    /// Whether another program, such as a desktop, is its master.
    pub is_held: bool,
    /// Whether its driver has atomic mode setting.
    pub is_atomic: bool,
    pub connectors: Vec<Connector>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Connector {
    pub name: String,
    pub id: u32,
    /// The monitor's progressive modes, the preferred one first. Empty if there is no monitor.
    pub modes: Vec<Mode>,
    /// The driver has lost a DisplayPort link, and asks for the mode to be set again.
    pub is_link_bad: bool,
}

impl Card {
    pub fn is_nvidia(&self) -> bool {
        ["nvidia-drm", "tegra", "tegra-udrm"].contains(&self.driver.as_str())
    }
}

impl Connector {
    pub fn has_monitor(&self) -> bool {
        !self.modes.is_empty()
    }
}
