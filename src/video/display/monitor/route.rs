//! Which connector shows the picture, and through which sink.

use std::path::PathBuf;

use super::card::{Card, Cards, Connector};
use super::mode::Mode;
use crate::config::{self, DisplayMode};
use crate::video::UnreadableDevice;

pub struct Hardware {
    pub cards: Cards,
    pub has_desktop: bool,
    pub has_nvidia_elements: bool,
    pub has_kmssink: bool,
}

#[derive(Debug, PartialEq)]
pub enum Route {
    Window,
    Direct(Port),
}

/// A monitor that we drive ourselves.
#[derive(Debug, PartialEq)]
pub struct Port {
    pub sink: Sink,
    pub device: PathBuf,
    pub driver: String,
    pub connector: Connector,
    /// The monitor's preferred mode, which tells the shape of its panel.
    pub panel: Mode,
    /// The modes that the configuration allows; never empty.
    pub modes: Vec<Mode>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sink {
    Nvidia,
    Kms,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RouteError {
    #[error(
        "found no display device; load its driver (on a Jetson, `modprobe nvidia-drm modeset=1`), run on a desktop \
         with neither [display] connector nor mode, or set [display] pipeline"
    )]
    NoDevice,
    #[error("cannot read {0}; add this user to the group `video`, or set [display] pipeline")]
    Unreadable(UnreadableDevice),
    #[error("no monitor is connected to {0}; connect one, or set [display] pipeline")]
    NoMonitor(String),
    #[error("[display] connector is {wanted}, but the connectors are {found}")]
    NoSuchConnector { wanted: String, found: String },
    #[error("[display] connector is {wanted}, which has no monitor; the connectors are {found}")]
    Unplugged { wanted: String, found: String },
    #[error("[display] mode is {wanted}, but the monitor on {connector} offers {found}")]
    NoSuchMode { wanted: DisplayMode, connector: String, found: String },
    #[error(
        "another program holds {0}; if it is a desktop, stop it (`systemctl isolate multi-user.target`), or set \
         [display] pipeline"
    )]
    Held(PathBuf),
    #[error("GStreamer has no kmssink to drive {0}; install gstreamer1.0-plugins-bad, or set [display] pipeline")]
    NoSink(String),
}

impl RouteError {
    /// Whether plugging in or switching on a monitor would mend it.
    pub fn awaits_a_monitor(&self) -> bool {
        matches!(self, Self::NoMonitor(_) | Self::Unplugged { .. })
    }
}

impl Sink {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvidia => "nvdrmvideosink",
            Self::Kms => "kmssink",
        }
    }
}

pub fn choose(settings: &config::Display, hardware: &Hardware) -> Result<Route, RouteError> {
    if hardware.has_desktop && !settings.names_a_monitor() {
        return Ok(Route::Window);
    }
    let (card, connector) = choose_connector(settings.connector.as_deref(), hardware)?;
    if card.is_held {
        return Err(RouteError::Held(card.device.clone()));
    }
    // NVIDIA's sink cannot be told a device: it takes the first one that has connectors.
    let is_first = hardware.cards.iter().flatten().next() == Some(card);
    let sink = if hardware.has_nvidia_elements && card.is_nvidia() && is_first {
        Sink::Nvidia
    } else if hardware.has_kmssink {
        Sink::Kms
    } else {
        return Err(RouteError::NoSink(connector.name.clone()));
    };
    Ok(Route::Direct(Port {
        sink,
        device: card.device.clone(),
        driver: card.driver.clone(),
        connector: connector.clone(),
        panel: connector.modes[0],
        modes: allowed_modes(settings.mode, connector)?,
    }))
}

/// The first connector that has a monitor and, if one is `wanted`, that name.
fn choose_connector<'a>(wanted: Option<&str>, hardware: &'a Hardware) -> Result<(&'a Card, &'a Connector), RouteError> {
    let cards = reachable_cards(hardware);
    let all = || cards.iter().flat_map(|&card| card.connectors.iter().map(move |connector| (card, connector)));
    let is_wanted = |connector: &Connector| wanted.is_none_or(|name| name.eq_ignore_ascii_case(&connector.name));
    if let Some(found) = all().find(|(_, connector)| is_wanted(connector) && connector.has_monitor()) {
        return Ok(found);
    }
    let found = list(all().map(|(_, connector)| {
        format!("{}{}", connector.name, if connector.has_monitor() { " (connected)" } else { "" })
    }));
    let unreadable = hardware.cards.iter().find_map(|card| card.as_ref().err());
    Err(match (wanted.map(String::from), unreadable) {
        (Some(wanted), _) if all().any(|(_, connector)| is_wanted(connector)) => {
            RouteError::Unplugged { wanted, found }
        }
        // The monitor may well be on that one.
        (_, Some(problem)) => RouteError::Unreadable(problem.clone()),
        _ if cards.is_empty() => RouteError::NoDevice,
        (Some(wanted), None) => RouteError::NoSuchConnector { wanted, found },
        (None, None) => RouteError::NoMonitor(found),
    })
}

/// Free cards come first, and among them NVIDIA's. Device numbers change from boot to boot, so a card is named
/// to `kmssink` by its driver, which reaches only that driver's first card.
fn reachable_cards(hardware: &Hardware) -> Vec<&Card> {
    let all = || hardware.cards.iter().flatten();
    let is_hidden = |card: &Card| all().any(|other| other.driver == card.driver && other.device < card.device);
    let mut cards: Vec<_> = all().filter(|card| !is_hidden(card)).collect();
    cards.sort_by_key(|&card| (card.is_held, !card.is_nvidia(), &card.driver));
    cards
}

fn allowed_modes(wanted: Option<DisplayMode>, connector: &Connector) -> Result<Vec<Mode>, RouteError> {
    let Some(wanted) = wanted else { return Ok(connector.modes.clone()) };
    let modes: Vec<_> = connector.modes.iter().copied().filter(|mode| mode.is(wanted)).collect();
    if modes.is_empty() {
        let found = list(connector.modes.iter().map(Mode::to_string));
        return Err(RouteError::NoSuchMode { wanted, connector: connector.name.clone(), found });
    }
    Ok(modes)
}

/// Monitors list some modes twice, with different flags.
fn list(items: impl Iterator<Item = String>) -> String {
    let mut seen = std::collections::HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect::<Vec<_>>().join(", ")
}
