//! `endocart ctl`, reloading, the chime, and what the status says of the picture.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;

use endocart::daemon::status::Analysis;
use endocart::daemon::threads::Component;
use endocart::model::card::Mode;
use image::RgbImage;
use rustix::process::Signal;

use crate::kit::*;

/// Pixels of a warning's amber beside the picture.
fn warning(frame: &RgbImage, screen: &Screen) -> usize {
    amber(frame, euclid::rect(0, 0, screen.area.min_x(), HEIGHT))
}

#[test]
fn markers_off_stays_on_screen_beside_the_still_tag_and_the_inset_stays_off_picture_and_text() {
    let screen = Screen::polyp();
    let (lesion, mut cart) = (screen.lesion.unwrap(), Cart::start(&screen.image, &frozen("RGB"), UNHURRIED));
    let still = cart.until_frame(|frame| is_marked(frame, lesion) && warning(frame, &screen) > 200);
    assert!(cart.status().still);

    assert!(String::from_utf8(cart.ctl("markers").stdout).unwrap().contains("markers off"));
    cart.until_frame(|frame| !is_marked(frame, lesion) && 2 * warning(frame, &screen) > 3 * warning(&still, &screen));
    assert!(cart.ctl("markers ON").status.success() && cart.ctl("attention on").status.success());
    let changed = |frame: &RgbImage| frame.pixels().zip(still.pixels()).filter(|(a, b)| a != b).count();
    let shown = cart.until_frame(|frame| is_marked(frame, lesion) && changed(frame) > 5000);
    for (x, y, pixel) in shown.enumerate_pixels() {
        let is_kept =
            (x < 124 && y < 84) || (screen.area.contains([x, y].into()) && !around(lesion, 60).contains([x, y].into()));
        assert!(!is_kept || pixel == still.get_pixel(x, y), "({x}, {y}) was drawn on");
    }

    cart.ctl("setup on");
    cart.until_frame(|frame| frame.pixels().filter(|pixel| pixel.0 == [191, 0, 191]).count() > 500);
}

#[test]
fn markers_come_back_when_the_scope_has_been_out_and_bars_pause_analysis() {
    let source = format!("videotestsrc is-live=true ! {},framerate=15/1", caps("UYVY"));
    let cart = Cart::start(&RgbImage::new(1, 1), &source, "display.pipeline = 'fakesink'\nmarkers.back_on_after_s = 1");
    let status = cart.until_status(|status| status.reason.as_deref() == Some("colour bars"));
    assert_eq!((status.analysis, status.results.results, status.still), (Analysis::Paused, 0, false));
    assert!(String::from_utf8(cart.ctl("markers off").stdout).unwrap().contains("markers off"));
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
        if !sound.contains("chimes") {
            cart.until_status(|status| status.faults == [Component::Chime]);
        } else {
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
    cart.until_frame(|frame| warning(frame, &screen) > 0);

    cart.edit_config(|text| text.replace("'off'", "'bundled'"));
    assert_eq!(cart.ctl("reload").stdout, b"reloaded\n");
    let before = cart.until_frame(|frame| is_marked(frame, lesion) && warning(frame, &screen) > 0);
    let process = cart.status().analysis_pid;

    cart.edit_config(|text| text.replace("'I'", "'STANDBILD'") + "\nmarkers.scale = 2");
    signal(cart.daemon.id(), Signal::HUP);
    let is_larger = |frame: &RgbImage| 2 * green(frame, screen.area) > 3 * green(&before, screen.area);
    cart.until_frame(|frame| is_larger(frame) && warning(frame, &screen) > 3 * warning(&before, &screen));

    for (good, bad, named) in [
        ("scale = 2", "scale = 9", "scale"),
        ("'bundled'", "'absent.toml'", "absent.toml"),
        ("'STANDBILD'", "'静止'", "font"),
    ] {
        cart.edit_config(|text| text.replace(good, bad));
        let output = cart.ctl("reload");
        assert!(
            !output.status.success() && stderr(&output).contains(named) && stderr(&output).contains("line "),
            "{}",
            stderr(&output)
        );
        cart.edit_config(|text| text.replace(bad, good));
    }
    cart.edit_config(|text| text.replace("max_video_ms = 10000", "max_video_ms = 9000"));
    assert!(String::from_utf8(cart.ctl("reload").stdout).unwrap().contains("but for [latency]"));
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
    cart.ctl("mode");
    until_analysis(&mut cart, Analysis::Paused);
    assert_eq!(cart.status().reason.unwrap(), "optical picture, in EUS mode");
    cart.edit_config(|text| text.replace("'bundled'", "'mistyped.toml'"));
    assert!(stderr(&cart.ctl("reload")).contains("mistyped.toml"));
    cart.edit_config(|text| text.replace("'mistyped.toml'", "'bundled'"));
    cart.ctl("mode colon");
    until_analysis(&mut cart, Analysis::Active);
    assert_eq!(cart.status().model.unwrap().mode, Mode::Colon);
    cart.edit_config(|text| text + "\nmodels.colon = 'off'");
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
    cart.edit_config(|text| text.replace("300, 280", "1300, 280"));
    cart.ctl("reload");
    cart.until_status(|status| {
        status.area.is_some_and(|[x, y, width, height]| overlap(euclid::rect(x, y, width, height), screen.area) > 0.95)
    });
}

#[test]
fn check_and_reload_refuse_a_model_that_cannot_load_and_the_running_one_stays() {
    let settings = format!("{UNHURRIED}\ndisplay.pipeline = 'fakesink'\nmodels.colon = 'dye.toml'");
    let setup =
        Setup::new(&format!("capture.pipeline = '{}'\n{settings}", frozen("RGB"))).screen(&Screen::clear().image);
    models::dye(setup.folder.path());
    models::write(setup.folder.path(), "garbage", b"no network at all");
    let card = fs::read_to_string(setup.path("dye.toml")).unwrap();
    fs::write(setup.path("misfit.toml"), card.replace("width = 64", "width = 32")).unwrap();
    let cart = setup.start();
    let before = cart.until_status(|status| status.analysis == Analysis::Active);

    for (name, reason) in [("garbage.toml", "ONNX"), ("misfit.toml", "shape"), ("dye.onnx", "name its card")] {
        cart.edit_config(|text| text.replace("dye.toml", name));
        for output in [cart.run("check"), cart.ctl("reload")] {
            let said = stderr(&output);
            assert!(!output.status.success() && said.contains(reason) && said.contains("[models] colon"), "{said}");
        }
        cart.edit_config(|text| text.replace(name, "dye.toml"));
    }
    let after = cart.until_status(|status| status.results.results > before.results.results);
    assert_eq!((after.analysis, after.analysis_pid), (Analysis::Active, before.analysis_pid));
}

#[test]
fn a_mode_without_a_model_is_refused() {
    // The second source may be a device, which the bundled EUS model does not get unless it is named.
    for (source, models) in [("videotestsrc is-live=true", "models.eus = 'off'"), ("fdsrc ! rawvideoparse", "")] {
        let settings = format!("display.pipeline = 'fakesink'\nmodels.colon = 'off'\n{models}");
        let cart = Cart::start(&RgbImage::new(1, 1), source, &settings);
        let before = cart.status().switches;
        for order in ["mode eus", "mode"] {
            let output = cart.ctl(order);
            assert!(!output.status.success() && stderr(&output).contains("[models] eus"), "{output:?}");
        }
        assert_eq!(cart.status().switches, before);
    }
}

#[test]
fn idle_clients_hold_nobody_up_and_a_request_that_was_given_up_is_not_applied() {
    let settings = "display.pipeline = 'fakesink'\nmodels.colon = 'off'";
    let cart = Cart::start(&RgbImage::new(1, 1), "videotestsrc is-live=true", settings);
    cart.status();
    let mut idle: Vec<_> = (0..20).map(|_| UnixStream::connect(cart.socket()).unwrap()).collect();
    idle[0].write_all(b"\"Sta").unwrap();
    assert!(stdout(&cart.ctl("sound off")).contains("sound off"));

    signal(cart.daemon.id(), Signal::STOP);
    assert!(!cart.ctl("attention on").status.success());
    signal(cart.daemon.id(), Signal::CONT);
    let resumed = cart.status().frames.shown;
    assert!(!cart.until_status(|status| status.frames.shown > resumed + 5).switches.attention);
}

#[test]
fn a_second_daemon_on_the_same_socket_does_not_start() {
    let settings = "display.pipeline = 'fakesink'\nmodels.colon = 'off'";
    let cart = Cart::start(&RgbImage::new(1, 1), "videotestsrc is-live=true", settings);
    cart.status();
    let second = cart.run("run");
    assert!(second.status.code() == Some(1) && stderr(&second).contains("another daemon"), "{second:?}");
    cart.status();
}
