//! `endocart ctl`, reloading, the chime, and what the status says of the picture.

use std::fs;
use std::process::Output;

use endocart::daemon::status::Analysis;
use endocart::model::card::Mode;
use image::RgbImage;
use rustix::process::Signal;

use crate::rig::*;

const UNHURRIED: &str = "latency = { max_video_ms = 10000, max_result_age_ms = 10000 }";

fn ctl(cart: &Cart, order: &str) -> Output {
    endocart(cart.folder.path()).args(["ctl", "--config", "cart.toml"]).args(order.split(' ')).output().unwrap()
}

fn edit(cart: &Cart, change: impl FnOnce(String) -> String) {
    let path = cart.folder.path().join("cart.toml");
    fs::write(&path, change(fs::read_to_string(&path).unwrap())).unwrap();
}

/// Pixels of a warning's amber beside the picture.
fn amber(frame: &RgbImage, screen: &Screen) -> usize {
    frame.enumerate_pixels().filter(|&(x, _, pixel)| x < screen.area.min_x() && pixel.0 == [255, 200, 0]).count()
}

#[test]
fn markers_off_stays_on_screen_beside_the_still_tag_and_the_inset_stays_off_picture_and_text() {
    let screen = Screen::polyp();
    let (lesion, mut cart) = (screen.lesion.unwrap(), Cart::start(&screen.image, &frozen("RGB"), UNHURRIED));
    let still = cart.until_frame(|frame| is_marked(frame, lesion) && amber(frame, &screen) > 200);
    assert!(cart.status().still);

    assert!(String::from_utf8(ctl(&cart, "markers").stdout).unwrap().contains("markers off"));
    cart.until_frame(|frame| !is_marked(frame, lesion) && 2 * amber(frame, &screen) > 3 * amber(&still, &screen));
    assert!(ctl(&cart, "markers ON").status.success() && ctl(&cart, "attention on").status.success());
    let changed = |frame: &RgbImage| frame.pixels().zip(still.pixels()).filter(|(a, b)| a != b).count();
    let shown = cart.until_frame(|frame| is_marked(frame, lesion) && changed(frame) > 5000);
    for (x, y, pixel) in shown.enumerate_pixels() {
        let is_kept =
            (x < 124 && y < 84) || (screen.area.contains([x, y].into()) && !around(lesion, 60).contains([x, y].into()));
        assert!(!is_kept || pixel == still.get_pixel(x, y), "({x}, {y}) was drawn on");
    }

    ctl(&cart, "setup on");
    cart.until_frame(|frame| frame.pixels().filter(|pixel| pixel.0 == [191, 0, 191]).count() > 500);
}

#[test]
fn markers_come_back_when_the_scope_has_been_out_and_bars_pause_analysis() {
    let source = format!("videotestsrc is-live=true ! {},framerate=15/1", caps("UYVY"));
    let cart = Cart::start(&RgbImage::new(1, 1), &source, "display.pipeline = 'fakesink'\nmarkers.back_on_after_s = 1");
    let status = cart.until_status(|status| status.reason.as_deref() == Some("colour bars"));
    assert_eq!((status.analysis, status.results.results, status.still), (Analysis::Paused, 0, false));
    assert!(String::from_utf8(ctl(&cart, "markers off").stdout).unwrap().contains("markers off"));
    cart.until_status(|status| status.switches.markers);
}

#[test]
fn a_lesion_chimes_once_and_a_missing_sound_device_changes_nothing() {
    let screen = Screen::polyp();
    for sound in ["pipeline = 'filesink location=chimes append=true'", "device = 'no such card'"] {
        let cart = Cart::start(
            &screen.image,
            &frozen("UYVY"),
            &format!("{UNHURRIED}\ndisplay.pipeline = 'fakesink'\nsound.quiet_ms = 0\nsound.{sound}"),
        );
        let status = cart.until_status(|status| status.frames.marked > 30);
        assert_eq!((status.analysis, status.results.restarts), (Analysis::Active, 0));
        if sound.contains("chimes") {
            let bytes = until(|| fs::read(cart.folder.path().join("chimes")).ok().filter(|bytes| !bytes.is_empty()));
            let loudest = bytes.as_chunks().0.iter().map(|&sample| i16::from_le_bytes(sample)).max().unwrap();
            assert!(
                bytes.len() == 2 * 19_200 && (6000..9900).contains(&loudest),
                "{} bytes, up to {loudest}",
                bytes.len()
            );
        }
    }
}

#[test]
fn a_reload_applies_markers_labels_and_models_and_a_bad_file_changes_nothing() {
    let screen = Screen::polyp();
    let settings = format!("{UNHURRIED}\nmodels.colon = 'off'\nlabels.still = 'I'");
    let (lesion, mut cart) = (screen.lesion.unwrap(), Cart::start(&screen.image, &frozen("RGB"), &settings));
    cart.until_frame(|frame| amber(frame, &screen) > 0);

    edit(&cart, |text| text.replace("'off'", "'bundled'"));
    assert_eq!(ctl(&cart, "reload").stdout, b"reloaded\n");
    let before = cart.until_frame(|frame| is_marked(frame, lesion) && amber(frame, &screen) > 0);
    let process = cart.status().analysis_pid;

    edit(&cart, |text| text.replace("'I'", "'STANDBILD'") + "\nmarkers.scale = 2");
    signal(cart.daemon.id(), Signal::HUP);
    let is_larger = |frame: &RgbImage| 2 * green(frame, screen.area) > 3 * green(&before, screen.area);
    cart.until_frame(|frame| is_larger(frame) && amber(frame, &screen) > 3 * amber(&before, &screen));

    for (good, bad, named) in [
        ("scale = 2", "scale = 9", "scale"),
        ("'bundled'", "'absent.toml'", "absent.toml"),
        ("'STANDBILD'", "'静止'", "font"),
    ] {
        edit(&cart, |text| text.replace(good, bad));
        let output = ctl(&cart, "reload");
        assert!(
            !output.status.success() && stderr(&output).contains(named) && stderr(&output).contains("line "),
            "{}",
            stderr(&output)
        );
        edit(&cart, |text| text.replace(bad, good));
    }
    edit(&cart, |text| text.replace("max_video_ms = 10000", "max_video_ms = 9000"));
    assert!(String::from_utf8(ctl(&cart, "reload").stdout).unwrap().contains("but for [latency]"));
    cart.until_frame(is_larger);
    let status = cart.status();
    assert_eq!((status.analysis_pid, status.results.restarts), (process, 0));
}

#[test]
fn neither_a_change_of_mode_nor_of_model_drops_a_frame() {
    let screen = Screen::polyp();
    let mut cart = Cart::fed(&format!("{UNHURRIED}\nmodels.eus = 'bundled'"));
    let until_analysis = |cart: &mut Cart, wanted: Analysis| {
        until(|| (cart.show(&screen.image), cart.status()).1.analysis.eq(&wanted).then_some(()));
    };
    until_analysis(&mut cart, Analysis::Active);
    ctl(&cart, "mode");
    until_analysis(&mut cart, Analysis::Paused);
    assert_eq!(cart.status().reason.unwrap(), "optical picture, in EUS mode");
    edit(&cart, |text| text.replace("'bundled'", "'mistyped.toml'"));
    assert!(stderr(&ctl(&cart, "reload")).contains("mistyped.toml"));
    edit(&cart, |text| text.replace("'mistyped.toml'", "'bundled'"));
    ctl(&cart, "mode colon");
    until_analysis(&mut cart, Analysis::Active);
    assert_eq!(cart.status().model.unwrap().mode, Mode::Colon);
    edit(&cart, |text| text + "\nmodels.colon = 'off'");
    signal(cart.daemon.id(), Signal::HUP);
    until_analysis(&mut cart, Analysis::Off);
    let status = cart.status();
    assert_eq!((status.frames.dropped, status.results.restarts), (0, 0));
}

#[test]
fn a_configured_picture_area_is_used_where_the_frame_holds_it() {
    let screen = Screen::clear();
    let cart = Cart::start(
        &screen.image,
        &frozen("NV12"),
        "display.pipeline = 'fakesink'\npicture.area = [201, 20, 300, 280]",
    );
    cart.until_status(|status| status.area == Some([200, 20, 301, 280]) && status.results.results > 0);
    edit(&cart, |text| text.replace("300, 280", "1300, 280"));
    ctl(&cart, "reload");
    cart.until_status(|status| {
        status.area.is_some_and(|[x, y, width, height]| overlap(euclid::rect(x, y, width, height), screen.area) > 0.95)
    });
}
