//! The choice of a connector and a sink, and what is said when there is none.

use super::super::card::Card;
use super::super::route::{Hardware, Port, Route, Sink, choose};
use super::{TELEVISION, card, modes, settings};
use crate::video::UnreadableDevice;

fn hardware(cards: impl IntoIterator<Item = Card>) -> Hardware {
    let cards = cards.into_iter().map(Ok).collect();
    Hardware { cards, has_desktop: false, has_nvidia_elements: true, has_kmssink: true }
}

fn orin() -> Card {
    card(1, "nvidia-drm", &[("DP-1", ""), ("HDMI-A-1", TELEVISION), ("DP-2", "1280x720@60 1280x720@60 640x480@59.94")])
}

fn port(table: &str, hardware: &Hardware) -> Port {
    match choose(&settings(table), hardware).unwrap() {
        Route::Direct(port) => port,
        Route::Window => panic!("a window was chosen"),
    }
}

#[track_caller]
fn assert_refused(table: &str, hardware: &Hardware, words: &[&str]) {
    let message = choose(&settings(table), hardware).unwrap_err().to_string();
    assert!(words.iter().all(|words| message.contains(words)), "{message}");
}

#[test]
fn nvidias_sink_is_chosen_only_where_it_would_reach_the_monitor() {
    let other = || card(0, "evdi", &[("DVI-I-1", TELEVISION)]);
    assert_eq!(port("", &hardware([orin(), other()])).sink, Sink::Nvidia);
    assert_eq!(port("", &Hardware { has_nvidia_elements: false, ..hardware([orin()]) }).sink, Sink::Kms);
    assert_eq!(port("", &hardware([other()])).sink, Sink::Kms);
    let behind = port("", &hardware([other(), orin()]));
    assert_eq!((behind.sink, behind.driver.as_str()), (Sink::Kms, "nvidia-drm"));
}

#[test]
fn a_desktop_gets_a_window_unless_a_monitor_is_named() {
    let desktop = Hardware { has_desktop: true, ..hardware([orin()]) };
    assert_eq!(choose(&settings(""), &desktop).unwrap(), Route::Window);
    assert_eq!(port("connector = 'dp-2'", &desktop).connector.name, "DP-2");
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
        (
            Hardware { cards: vec![Err(UnreadableDevice::new("card0", "Permission denied"))], ..hardware([]) },
            "card0: Permission denied",
        ),
        (Hardware { has_nvidia_elements: false, has_kmssink: false, ..hardware([orin()]) }, "no kmssink"),
    ] {
        assert_refused("", &hardware, &[reason, "[display] pipeline"]);
    }
}

#[test]
fn a_drivers_second_card_is_not_mistaken_for_its_first() {
    let twins = hardware([card(1, "amdgpu", &[("DP-2", TELEVISION)]), card(0, "amdgpu", &[("DP-1", "")])]);
    assert_refused("", &twins, &["no monitor is connected to DP-1;"]);
}

#[test]
fn a_free_monitor_is_found_on_any_machine_that_has_one_whatever_the_order_of_cards() {
    const NAMES: [&str; 3] = ["DP-1", "HDMI-A-1", "eDP-1"];
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cards = ["nvidia-drm", "i915", "vkms"].map(|driver| {
            let connectors = NAMES.map(|name| (name, if random.u8(..3) == 0 { "1280x720@60" } else { "" }));
            Card { is_held: random.u8(..3) == 0, ..card(driver.len(), driver, &connectors[..random.usize(1..=3)]) }
        });
        let wanted = random.choice(NAMES).filter(|_| random.bool());
        let table = wanted.map(|name| format!("connector = '{}'", name.to_lowercase())).unwrap_or_default();
        let usable: Vec<_> = (cards.iter().filter(|card| !card.is_held))
            .flat_map(|card| card.connectors.iter().map(|connector| (card.driver.clone(), connector.clone())))
            .filter(|(_, connector)| connector.has_monitor() && wanted.is_none_or(|name| name == connector.name))
            .collect();
        let pick = |cards: &[Card]| match choose(&settings(&table), &hardware(cards.to_vec())) {
            Ok(Route::Direct(port)) => Some((port.driver, port.connector)),
            _ => None,
        };
        let picked = pick(&cards);
        assert!(picked.as_ref().map_or(usable.is_empty(), |picked| usable.contains(picked)), "seed {seed}");
        random.shuffle(&mut cards);
        assert_eq!(pick(&cards), picked, "seed {seed}");
    }
}
