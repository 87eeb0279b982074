//! The choice of a mode, and the ways to fit a picture to it.

use super::super::mode::{Mode, Picture, ranked};
use super::super::scanout::Source;
use super::{TELEVISION, modes};
use crate::pixels::format::Layout;

const SIZES: [(u16, u16); 7] =
    [(3840, 2160), (2560, 1440), (1920, 1200), (1920, 1080), (1280, 1024), (1280, 720), (720, 576)];
const RATES: [f64; 9] = [24.0, 25.0, 30_000.0 / 1001.0, 30.0, 50.0, 60_000.0 / 1001.0, 60.0, 75.0, 120.0];

fn picture(like: Mode) -> Picture {
    Picture { width: like.width.into(), height: like.height.into(), pixel_aspect: 1.0, hertz: like.hertz }
}

fn choose(modes: &[Mode], panel: Mode, picture: &Picture) -> Mode {
    ranked(modes, panel, picture)[0]
}

fn chosen(monitor: &str, source: &str) -> String {
    let offered = modes(monitor);
    choose(&offered, offered[0], &picture(modes(source)[0])).to_string()
}

fn any_mode(random: &mut fastrand::Rng) -> Mode {
    let (width, height) = random.choice(SIZES).unwrap();
    Mode { width, height, hertz: random.choice(RATES).unwrap() }
}

#[test]
fn the_rate_is_the_fastest_multiple_of_the_sources() {
    for (source, monitor) in [(60.0, 60.0), (59.94, 59.94), (50.0, 50.0), (30.0, 60.0), (29.97, 59.94), (25.0, 50.0)] {
        assert_eq!(chosen(TELEVISION, &format!("1920x1080@{source}")), format!("1920x1080@{monitor}"));
    }
}

#[test]
fn a_field_of_1080i_keeps_all_its_columns() {
    let offered = modes("1920x1080@60 1280x720@60");
    let field = Picture { width: 1920, height: 540, pixel_aspect: 0.5, hertz: 60.0 };
    assert_eq!(choose(&offered, offered[0], &field).to_string(), "1920x1080@60");
}

#[test]
fn a_near_rate_beats_an_unrelated_faster_one() {
    assert_eq!(chosen("1920x1080@75 1920x1080@60", "1920x1080@59.94"), "1920x1080@60");
    assert_eq!(chosen("1920x1080@75 1920x1080@59.94", "1920x1080@60"), "1920x1080@59.94");
}

#[test]
fn frames_count_for_more_than_detail_and_detail_for_more_than_cadence() {
    assert_eq!(chosen("3840x2160@30 1920x1080@60 1280x720@60", "3840x2160@60"), "1920x1080@60");
    assert_eq!(chosen("1920x1080@60 1280x720@50", "1920x1080@50"), "1920x1080@60");
    assert_eq!(chosen("3840x2160@50 1920x1080@60", "1920x1080@50"), "3840x2160@50");
    assert_eq!(chosen("1920x1080@59.94 1280x720@60", "1920x1080@120"), "1920x1080@59.94");
}

#[test]
fn a_mode_that_the_panel_would_stretch_is_passed_over() {
    assert_eq!(chosen(TELEVISION, "1280x1024@60.02"), "1920x1080@60");
    assert_eq!(chosen(TELEVISION, "720x576@25"), "1280x720@50");
}

#[test]
fn any_monitor_gets_its_own_shape_and_the_sources_own_mode_if_it_has_it() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut offered: Vec<_> = (0..random.usize(1..30)).map(|_| any_mode(&mut random)).collect();
        let (panel, source) = (offered[0], any_mode(&mut random));
        let mode = choose(&offered, panel, &picture(source));
        assert!(offered.contains(&mode), "seed {seed}");
        assert!((mode.shape() - panel.shape()).abs() < 0.03, "seed {seed}");
        if offered.contains(&source) && source.shape() == panel.shape() {
            assert_eq!((mode.width, mode.height), (source.width, source.height), "seed {seed}");
            let refreshes = mode.hertz / source.hertz;
            assert!((refreshes - refreshes.round()).abs() < 1e-6, "seed {seed}");
        }
        random.shuffle(&mut offered);
        assert_eq!(choose(&offered, panel, &picture(source)), mode, "seed {seed}");
    }
}

#[test]
fn any_printed_mode_selects_itself_and_no_other_standard_rate() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let odd = Mode { hertz: 20.0 + 220.0 * random.f64(), ..any_mode(&mut random) };
        assert!(odd.is(odd.to_string().parse().unwrap()), "seed {seed}");
        let (one, other) = (any_mode(&mut random), any_mode(&mut random));
        assert_eq!(other.is(one.to_string().parse().unwrap()), one == other, "seed {seed}");
    }
}

#[test]
fn any_picture_keeps_its_shape_and_a_plane_is_asked_only_to_enlarge_it() {
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let pixel_aspect = random.choice([1.0, 16.0 / 15.0, 10.0 / 11.0, 64.0 / 45.0]).unwrap();
        let (width, height) = (random.u32(480..4096), random.u32(480..2304));
        let picture = Picture { width, height, pixel_aspect, hertz: 60.0 };
        let key_colour = (random.u8(..4) == 0).then_some([255, 0, 255]);
        let mode = any_mode(&mut random);
        let mut ways = Source { layout: Layout::rgb(width, height), picture, key_colour }.arrangements(mode);

        let plain = ways.pop().unwrap();
        let screen = euclid::rect(0, 0, mode.width.into(), mode.height.into());
        assert_eq!((plain.on_screen, plain.plan.target.rect()), (screen, screen), "seed {seed}");
        let shown = plain.plan.picture;
        let shape = f64::from(shown.width()) / f64::from(shown.height());
        assert!((shape / (f64::from(width) * pixel_aspect / f64::from(height)) - 1.0).abs() < 0.007, "seed {seed}");
        let is_enlarged = shown.width() >= width && shown.height() >= height && shown.area() > width * height;
        assert_eq!(ways.len(), usize::from(is_enlarged && key_colour.is_none()), "seed {seed}");
        for by_plane in ways {
            assert_eq!((by_plane.on_screen, by_plane.plan.picture), (shown, euclid::rect(0, 0, width, height)));
        }
    }
}
