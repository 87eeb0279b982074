//! Which connector shows the picture.

use std::path::PathBuf;

use super::card::{Card, Cards, Connector};
use super::mode::Mode;
use crate::config::{self, DisplayMode};
use crate::video::UnreadableDevice;

/// A connector with a monitor.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub device: PathBuf,
    pub connector: Connector,
    /// The monitor's preferred mode, which tells the shape of its panel.
    pub panel: Mode,
    /// The modes that the configuration allows; never empty.
    pub modes: Vec<Mode>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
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
    #[error("the driver {0} has no atomic mode setting; set [display] pipeline, to `kmssink` for example")]
    NotAtomic(String),
}

impl RouteError {
    /// Whether plugging in or switching on a monitor would mend it.
    pub fn awaits_a_monitor(&self) -> bool {
        matches!(self, Self::NoMonitor(_) | Self::Unplugged { .. })
    }
}

pub fn choose(settings: &config::Display, cards: &Cards) -> Result<Port, RouteError> {
    let (card, connector) = choose_connector(settings.connector.as_deref(), cards)?;
    if card.is_held {
        return Err(RouteError::Held(card.device.clone()));
    }
    if !card.is_atomic {
        return Err(RouteError::NotAtomic(card.driver.clone()));
    }
    let modes = allowed_modes(settings.mode, connector)?;
    Ok(Port { device: card.device.clone(), connector: connector.clone(), panel: connector.modes[0], modes })
}

/// The route to take now that the hardware is `cards`, or `None` if all stays as it is.
pub fn follow(
    settings: &config::Display,
    current: &Result<Port, RouteError>,
    cards: &Cards,
) -> Option<Result<Port, RouteError>> {
    // A second monitor must not take the picture from the one that is being watched.
    if let Ok(port) = current
        && let Some(card) = cards.iter().flatten().find(|card| card.device == port.device)
        && let Some(connector) = card.connectors.iter().find(|connector| connector.id == port.connector.id)
        && connector.modes == port.connector.modes
    {
        return connector.is_link_bad.then(|| current.clone());
    }
    Some(choose(settings, cards)).filter(|route| route != current)
}

/// The first connector that has a monitor and, if one is `wanted`, that name. Free cards come first, and among them
/// NVIDIA's.
fn choose_connector<'a>(wanted: Option<&str>, found: &'a Cards) -> Result<(&'a Card, &'a Connector), RouteError> {
    let unreadable = found.iter().find_map(|card| card.as_ref().err());
    let mut cards: Vec<_> = found.iter().flatten().collect();
    // Device numbers change from boot to boot, so they decide last.
    cards.sort_by_key(|&card| (card.is_held, !card.is_atomic, !card.is_nvidia(), &card.driver, &card.device));
    let all = || cards.iter().flat_map(|&card| card.connectors.iter().map(move |connector| (card, connector)));
    let is_wanted = |connector: &Connector| wanted.is_none_or(|name| name.eq_ignore_ascii_case(&connector.name));
    if let Some(found) = all().find(|(_, connector)| is_wanted(connector) && connector.has_monitor()) {
        return Ok(found);
    }
    let found = list(all().map(|(_, connector)| {
        format!("{}{}", connector.name, if connector.has_monitor() { " (connected)" } else { "" })
    }));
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
