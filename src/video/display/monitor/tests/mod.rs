//! Monitors and cards that the tests share.

mod modes;
mod routes;

use super::card::{Card, Connector};
use super::mode::Mode;
use crate::config;

/// The preferred mode comes first, and 60 Hz before the other rates of a size, as the kernel lists them.
const TELEVISION: &str = "1920x1080@60 1920x1080@59.94 1920x1080@50 1920x1080@30 1920x1080@25 1280x1024@75.02 \
                          1280x1024@60.02 1280x720@60 1280x720@59.94 1280x720@50 720x576@50 640x480@60";

fn modes(list: &str) -> Vec<Mode> {
    let read = |text: &str| {
        let config::DisplayMode { width, height, hertz } = text.parse().unwrap();
        Mode { width, height, hertz: hertz.unwrap() }
    };
    list.split_whitespace().map(read).collect()
}

/// Each connector is a name and its monitor's modes.
fn card(number: usize, driver: &str, connectors: &[(&str, &str)]) -> Card {
    let connectors = connectors.iter().enumerate().map(|(index, &(name, list))| Connector {
        name: name.into(),
        id: 63 + index as u32,
        is_link_bad: false,
        modes: modes(list),
    });
    Card {
        device: format!("card{number}").into(),
        driver: driver.into(),
        is_held: false,
        is_atomic: true,
        connectors: connectors.collect(),
    }
}

fn settings(table: &str) -> config::Display {
    toml::from_str(table).unwrap()
}
