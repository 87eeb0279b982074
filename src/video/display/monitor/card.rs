//! Display hardware as plain data.

use std::io;
use std::path::{Path, PathBuf};

use super::mode::Mode;
use crate::video::UnreadableDevice;

/// The devices that have connectors, and why others would not open, in the order that their folder lists them.
pub type Cards = Vec<Result<Card, UnreadableDevice>>;

/// What we need of the kernel's Direct Rendering Manager.
pub trait Drm: Send {
    fn cards(&self) -> Cards;

    /// The cards as they now are, if a monitor may have come or gone since the last call. Never waits.
    fn changed_cards(&self, is_searching: bool) -> Option<Cards>;

    /// Changes the mode under a running sink to another of the same size.
    fn set_mode(&self, device: &Path, connector: u32, mode: Mode) -> io::Result<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Card {
    pub device: PathBuf,
    pub driver: String,
    /// Whether another program, such as a desktop, is its master.
    pub is_held: bool,
    pub connectors: Vec<Connector>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Connector {
    pub name: String,
    pub id: u32,
    /// Its place in the card's list.
    pub index: usize,
    /// The monitor's progressive modes, the preferred one first. Empty if there is no monitor.
    pub modes: Vec<Mode>,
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
