//! The failure policy, with a panic or a hang injected into each thread of the real daemon.

use endocart::daemon::status::Analysis;
use endocart::daemon::threads::Component;
use endocart::pixels::geometry::Rect;

use crate::kit::*;

const WHOLE: Rect = euclid::rect(0, 0, WIDTH, HEIGHT);

/// With every thread running, on a black picture.
fn cart() -> Cart {
    let source = format!("videotestsrc is-live=true pattern=black ! {},framerate=30/1", caps("RGB"));
    let settings = format!(
        "capture.pipeline = '{source}'\n{UNHURRIED}\nmodels.colon = 'off'\nbypass.line = 'no such line'\nmetrics.interval_s = 1"
    );
    let setup = Setup::new(&settings).env_path("RUNTIME_DIRECTORY", "").env_path("STATE_DIRECTORY", "");
    setup.with_fault_injection().logged().start()
}

fn show_frames(cart: &mut Cart, count: usize) {
    for _ in 0..count {
        cart.until_frame(|frame| !is_notice(frame));
    }
}

#[test]
fn a_panic_in_an_optional_thread_is_reported_on_screen_and_the_picture_goes_on() {
    for component in Component::ALL {
        let mut cart = cart();
        let before = amber(&cart.until_frame(|frame| !is_notice(frame) && amber(frame, WHOLE) > 0), WHOLE);
        assert_eq!(cart.status().faults, []);
        let fault = cart.inject(&format!("{component}.panic"));
        until(|| {
            show_frames(&mut cart, 1);
            cart.log().contains(&format!("the {component} thread panicked")).then_some(())
        });
        drop(fault);
        // The tag FAULT is an amber plate.
        cart.until_frame(|frame| !is_notice(frame) && amber(frame, WHOLE) > before + 300);
        assert_eq!(cart.status().faults, [component]);
    }
}

#[test]
fn a_panic_in_the_log_or_in_one_attempt_at_the_source_leaves_the_picture() {
    let mut cart = cart();
    show_frames(&mut cart, 1);
    for thread in ["source", "log"] {
        let fault = cart.inject(&format!("{thread}.panic"));
        until(|| {
            cart.until_frame(|_| true);
            cart.log().contains(&format!("injected into the {thread} thread")).then_some(())
        });
        drop(fault);
        show_frames(&mut cart, 10);
    }
    assert!(cart.ctl("sound off").status.success());
    cart.until_logged("sound off");
}

#[test]
fn a_panic_while_a_client_is_served_fails_that_request_and_is_reported() {
    let mut cart = cart();
    cart.status();
    let fault = cart.inject("control-client.panic");
    assert!(stderr(&cart.ctl("sound off")).contains("panicked"));
    drop(fault);
    let status = cart.status();
    assert!(status.switches.sound && status.faults == [Component::Control]);
    show_frames(&mut cart, 10);
}

#[test]
fn a_panic_in_an_essential_thread_ends_the_daemon_with_a_failure() {
    for thread in ["capture", "capture-control", "display", "watchdog"] {
        let mut cart = cart();
        show_frames(&mut cart, 1);
        let mut frames = cart.daemon.stdout.take().unwrap();
        std::thread::spawn(move || std::io::copy(&mut frames, &mut std::io::sink()));
        let _fault = cart.inject(&format!("{thread}.panic"));
        assert_eq!(cart.until_exit().code(), Some(1), "{thread}");
        assert!(cart.log().contains(&format!("error: the {thread} thread panicked")), "{}", cart.log());
    }
}

#[test]
fn a_status_or_an_analysis_that_hangs_stops_looking_alive_and_recovers() {
    let screen = Screen::polyp();
    let lesion = screen.lesion.unwrap();
    let setup = Setup::new(&format!("capture.pipeline = '{}'\n{UNHURRIED}", frozen("RGB")));
    let (systemd, mut cart) = Systemd::supervise(setup.screen(&screen.image).with_fault_injection());
    let beside = euclid::rect(0, 0, screen.area.min_x(), HEIGHT);
    let says_on = |frame: &image::RgbImage| green(frame, beside) > 0;

    cart.until_frame(|frame| is_marked(frame, lesion) && says_on(frame));
    let hang = cart.inject("status.hang");
    let stale = cart.until_frame(|frame| !says_on(frame));
    assert!(!is_marked(&stale, lesion) && amber(&stale, beside) > 0);
    for _ in 0..5 {
        assert!(cart.until_frame(|_| true) == stale, "something still moves");
    }
    // The picture is still live, so systemd must not end it.
    systemd.heard();
    until(|| (cart.until_frame(|_| true), systemd.heard()).1.contains("WATCHDOG=1").then_some(()));
    drop(hang);

    cart.until_frame(|frame| is_marked(frame, lesion) && says_on(frame));
    let hang = cart.inject("analysis.hang");
    cart.until_frame(|frame| !says_on(frame));
    assert_eq!(cart.status().analysis, Analysis::Off);
    drop(hang);
    cart.until_frame(|frame| is_marked(frame, lesion) && says_on(frame));
}

#[test]
fn analysis_marks_again_after_a_panic() {
    let screen = Screen::polyp();
    let setup =
        Setup::new(&format!("capture.pipeline = '{}'\n{UNHURRIED}\ndisplay.pipeline = 'fakesink'", frozen("RGB")));
    let cart = setup.screen(&screen.image).with_fault_injection().start();
    let before = cart.until_status(|status| status.frames.marked > 0);
    let fault = cart.inject("analysis.panic");
    cart.until_status(|status| status.faults == [Component::Analysis]);
    drop(fault);
    cart.until_status(|status| status.analysis == Analysis::Active && status.analysis_pid != before.analysis_pid);
    until(|| (!std::fs::exists(format!("/proc/{}", before.analysis_pid.unwrap())).unwrap()).then_some(()));
}

#[test]
fn a_pedal_that_is_configured_but_missing_is_a_fault() {
    let settings = "display.pipeline = 'fakesink'\nmodels.colon = 'off'\npedal.device = 'unplugged'";
    let cart = Cart::start(&image::RgbImage::new(1, 1), "videotestsrc is-live=true", settings);
    cart.until_status(|status| status.faults == [Component::Pedal]);
    cart.edit_config(|text| text.replace("pedal.device = 'unplugged'", ""));
    assert!(cart.ctl("reload").status.success());
    cart.until_status(|status| status.faults.is_empty());
}
