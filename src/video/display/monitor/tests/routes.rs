//! The choice of a connector, and what is said when there is none.

use super::super::card::{Card, Cards};
use super::super::route::{Port, choose, follow};
use super::{TELEVISION, card, modes, settings};
use crate::video::UnreadableDevice;

fn hardware(cards: impl IntoIterator<Item = Card>) -> Cards {
    cards.into_iter().map(Ok).collect()
}

fn orin() -> Card {
    card(1, "nvidia-drm", &[("DP-1", ""), ("HDMI-A-1", TELEVISION), ("DP-2", "1280x720@60 1280x720@60 640x480@59.94")])
}

fn port(table: &str, hardware: &Cards) -> Port {
    choose(&settings(table), hardware).unwrap()
}

#[track_caller]
fn assert_refused(table: &str, hardware: &Cards, words: &[&str]) {
    let message = choose(&settings(table), hardware).unwrap_err().to_string();
    assert!(words.iter().all(|words| message.contains(words)), "{message}");
}

#[test]
fn nvidias_card_comes_first_unless_another_connector_is_named() {
    let both = hardware([card(0, "evdi", &[("DVI-I-1", TELEVISION)]), orin()]);
    assert_eq!(port("", &both).connector.name, "HDMI-A-1");
    assert_eq!(port("connector = 'dvi-i-1'", &both).connector.name, "DVI-I-1");
}

#[test]
fn the_picture_waits_for_a_monitor_and_stays_on_it_until_it_goes_or_changes() {
    let with = |first, second| hardware([card(0, "nvidia-drm", &[("DP-1", first), ("DP-2", second)])]);
    let mut lost_link = with("1280x720@60", "");
    lost_link[0].as_mut().unwrap().connectors[0].is_link_bad = true;
    let mut route = choose(&settings(""), &with("", ""));
    for (cards, expected) in [
        (with("", ""), "stays"),
        (with("", TELEVISION), "DP-2 1920x1080@60"),
        (with(TELEVISION, TELEVISION), "stays"),
        (with(TELEVISION, ""), "DP-1 1920x1080@60"),
        (with("1280x720@60", ""), "DP-1 1280x720@60"),
        (lost_link, "DP-1 1280x720@60"),
        (with("1280x720@60", ""), "stays"),
        (with("", ""), "waits"),
    ] {
        let change = follow(&settings(""), &route, &cards);
        let said = match &change {
            None => "stays".into(),
            Some(Ok(port)) => format!("{} {}", port.connector.name, port.panel),
            Some(Err(_)) => "waits".into(),
        };
        assert_eq!(said, expected);
        route = change.unwrap_or(route);
    }
}

#[test]
fn a_configured_mode_narrows_the_choice() {
    let allowed = |mode| port(&format!("mode = '{mode}'"), &hardware([orin()])).modes;
    assert_eq!(allowed("1920x1080@59.94"), modes("1920x1080@59.94"));
    assert_eq!(allowed("1280x720"), modes("1280x720@60 1280x720@59.94 1280x720@50"));
}

#[test]
fn a_wrong_key_is_answered_with_what_exists() {
    let (hardware, connectors) = (hardware([orin()]), "are DP-1, HDMI-A-1 (connected), DP-2 (connected)");
    assert_refused("connector = 'HDMI-A-2'", &hardware, &["HDMI-A-2", connectors]);
    assert_refused("connector = 'dp-1'", &hardware, &["has no monitor", connectors]);
    assert_refused("connector = 'DP-2'\nmode = '1280x720@50'", &hardware, &["DP-2 offers 1280x720@60, 640x480@59.94"]);
}

#[test]
fn a_machine_that_cannot_show_a_picture_says_why_and_names_the_pipeline_key() {
    for (hardware, reason) in [
        (hardware([]), "no display device"),
        (hardware([card(0, "i915", &[("DP-1", ""), ("DP-2", "")])]), "connected to DP-1, DP-2"),
        (hardware([Card { is_held: true, ..orin() }]), "another program holds card1"),
        (vec![Err(UnreadableDevice::new("card0", "Permission denied"))], "card0: Permission denied"),
        (hardware([Card { is_atomic: false, ..orin() }]), "nvidia-drm has no atomic"),
    ] {
        assert_refused("", &hardware, &[reason, "[display] pipeline"]);
    }
}

#[test]
fn a_drivers_second_card_is_reached_too() {
    let twins = hardware([card(1, "amdgpu", &[("DP-2", TELEVISION)]), card(0, "amdgpu", &[("DP-1", "")])]);
    assert_eq!(port("", &twins).connector.name, "DP-2");
}

#[test]
fn a_free_monitor_is_found_on_any_machine_that_has_one_whatever_the_order_of_cards() {
    const NAMES: [&str; 3] = ["DP-1", "HDMI-A-1", "eDP-1"];
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cards = ["nvidia-drm", "i915", "vkms"].map(|driver| {
            let connectors = NAMES.map(|name| (name, if random.u8(..3) == 0 { "1280x720@60" } else { "" }));
            Card {
                is_held: random.u8(..3) == 0,
                ..card(usize::from(driver.as_bytes()[0]), driver, &connectors[..random.usize(1..=3)])
            }
        });
        let wanted = random.choice(NAMES).filter(|_| random.bool());
        let table = wanted.map(|name| format!("connector = '{}'", name.to_lowercase())).unwrap_or_default();
        let usable: Vec<_> = (cards.iter().filter(|card| !card.is_held))
            .flat_map(|card| card.connectors.iter().map(|connector| (card.device.clone(), connector.clone())))
            .filter(|(_, connector)| connector.has_monitor() && wanted.is_none_or(|name| name == connector.name))
            .collect();
        let pick = |cards: &[Card]| match choose(&settings(&table), &hardware(cards.to_vec())) {
            Ok(port) => Some((port.device, port.connector)),
            _ => None,
        };
        let picked = pick(&cards);
        assert!(picked.as_ref().map_or(usable.is_empty(), |picked| usable.contains(picked)), "seed {seed}");
        random.shuffle(&mut cards);
        assert_eq!(pick(&cards), picked, "seed {seed}");
    }
}
