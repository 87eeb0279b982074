//! EUS, and telling it from optical video.

use std::fs;
use std::io::Write;
use std::time::Duration;

use endocart::daemon::status::Analysis;
use endocart::model::card::Mode;
use endocart::phantom::{self, Scene};
use endocart::pixels::still;

use crate::kit::*;

const QUIET: &str = "display.pipeline = 'fakesink'\nlatency.max_result_age_ms = 5000";

/// A scan with a tumour in view, and the tumour's layer.
fn scan() -> (Screen, &'static str) {
    let still = phantom::eus::Live::new(1, 344, 344).picture(2.2);
    (Screen::of(&still), still.label)
}

#[test]
fn a_tumour_gets_a_box_a_layer_a_wall_and_a_key() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let (screen, layer) = scan();
    screen.image.save(folder.path().join("scan.png")).unwrap();
    let arguments = ["analyze", "scan.png", "--mode", "auto", "--render", "marked.png"];
    let line = &json_lines(&endocart(folder.path()).args(arguments).output().unwrap())[0];
    assert_eq!(
        (&line["mode"], &line["simulated"], &line["findings"][0]["label"]),
        (&"eus".into(), &true.into(), &layer.into())
    );
    assert!(overlap(json_rect(&line["findings"][0]["box"]), screen.lesion.unwrap()) > 0.5, "{line}");
    let marked = still::open(&folder.path().join("marked.png")).unwrap();
    let count = |holds: fn([i32; 3]) -> bool| marked.pixels().filter(|pixel| holds(pixel.0.map(i32::from))).count();
    assert!(is_marked(&marked, screen.lesion.unwrap()));
    assert!(count(|[r, g, b]| b > g + 20 && g > r + 40) > 100, "there is no wall");
    assert!(count(|rgb| rgb == [255, 200, 0]) > 50, "no layer is lit");
}

#[test]
fn auto_follows_a_cut_within_half_a_second_and_a_fixed_mode_leaves_the_rest_alone() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let (optical, ultrasound) = (Screen::polyp().image, scan().0.image);
    fs::write(folder.path().join("frames"), [optical.repeat(15), ultrasound.repeat(20), optical.repeat(20)].concat())
        .unwrap();
    let frames =
        format!("filesrc location=frames ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=25/1");
    gst_launch(
        folder.path(),
        &format!("{frames} ! videoconvert ! jpegenc quality=95 ! avimux ! filesink location=cuts.avi"),
    );
    for (mode, expected) in
        [("auto", [Some("colon"), Some("eus")]), ("colon", [Some("colon"), None]), ("eus", [None, Some("eus")])]
    {
        let lines =
            json_lines(&endocart(folder.path()).args(["analyze", "cuts.avi", "--mode", mode]).output().unwrap());
        // Half a second is 12 frames.
        for (frames, expected) in [(0..15, expected[0]), (27..35, expected[1]), (47..55, expected[0])] {
            assert!(lines[frames.clone()].iter().all(|line| line["mode"].as_str() == expected), "{mode}: {frames:?}");
        }
    }
}

#[test]
fn the_daemon_switches_models_without_reloading() {
    let (optical, ultrasound) = (Screen::polyp().image, scan().0.image);
    let source =
        format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=5/1");
    let mut cart = Cart::start(&optical, &source, &format!("mode = 'auto'\nmodels.eus = 'bundled'\n{QUIET}"));
    let mut feed = cart.daemon.stdin.take().unwrap();
    for (image, mode) in [(&optical, Mode::Colon), (&ultrasound, Mode::Eus), (&optical, Mode::Colon)] {
        let status = until(|| {
            feed.write_all(image).unwrap();
            std::thread::sleep(Duration::from_millis(40));
            let status = cart.status();
            (status.analysis == Analysis::Active && status.model.as_ref()?.mode == mode).then_some(status)
        });
        assert_eq!((status.results.restarts, status.model.unwrap().simulated), (0, mode == Mode::Eus));
    }
}

#[test]
fn the_other_kind_of_picture_pauses_a_fixed_mode() {
    for (screen, mode, reason) in
        [(scan().0, "colon", "ultrasound picture"), (Screen::polyp(), "eus", "optical picture")]
    {
        let cart = Cart::start(&screen.image, &frozen("UYVY"), &format!("mode = '{mode}'\n{QUIET}"));
        let status = cart.until_status(|status| status.frames.shown > 30);
        assert_eq!((status.analysis, status.results.results), (Analysis::Paused, 0));
        assert!(status.reason.unwrap().contains(reason));
    }
}

#[test]
fn simulated_weights_reach_a_device_only_when_the_configuration_names_them() {
    let folder = tempfile::tempdir().unwrap();
    let check = |models: &str| {
        fs::write(folder.path().join("cart.toml"), format!("mode = 'eus'\ncapture.device = 'absent'\n{models}"))
            .unwrap();
        endocart(folder.path()).args(["check", "--config", "cart.toml"]).output().unwrap()
    };
    assert!(stderr(&check("")).contains("simulated images") && !check("").status.success());
    assert!(check("models.eus = 'bundled'").status.success());
    let cart = Cart::start(&scan().0.image, "fdsrc ! rawvideoparse", &format!("mode = 'eus'\n{QUIET}"));
    assert!(cart.until_status(|status| status.analysis == Analysis::Off).reason.unwrap().contains("simulated images"));
}

#[test]
fn simulate_is_repeatable_and_keeps_an_earlier_set() {
    let folder = tempfile::tempdir().unwrap();
    let simulate = |seed, out| {
        endocart(folder.path())
            .args(["simulate", "eus", "--count", "3", "--seed", seed, "--out", out])
            .output()
            .unwrap()
            .status
    };
    assert!([("1", "a"), ("1", "b"), ("2", "c")].into_iter().all(|(seed, out)| simulate(seed, out).success()));
    assert!(!simulate("2", "a").success());
    let [a, b, c] = ["a", "b", "c"].map(|set| fs::read(folder.path().join(set).join("images/000002.png")).unwrap());
    assert!(a == b && a != c);
}
