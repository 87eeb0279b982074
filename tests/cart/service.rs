//! The daemon as systemd sees it, with a socket of ours in systemd's place.

use std::fs;
use std::io::Read;

use endocart::daemon::status::{Analysis, Signal};

use crate::kit::*;

const BARS: &str = "capture.pipeline = 'videotestsrc is-live=true ! video/x-raw,width=320,height=180,framerate=15/1'";
const PICTURE_ONLY: &str = "display.pipeline = 'fakesink'\nmodels.colon = 'off'";

#[test]
fn a_no_signal_notice_feeds_the_watchdog() {
    let (systemd, cart) = Systemd::supervise(Setup::new(&format!("capture.device = 'unplugged'\n{PICTURE_ONLY}")));
    systemd.until_heard("READY=1");
    systemd.until_heard("WATCHDOG=1");
    assert_eq!(cart.status().signal, Signal::None);
}

#[test]
fn a_display_that_takes_nothing_starves_the_watchdog() {
    let (systemd, mut cart) = Systemd::supervise(Setup::new(&format!("{BARS}\nmodels.colon = 'off'")));
    let mut frames = cart.daemon.stdout.take().unwrap();
    until(|| {
        std::io::copy(&mut frames.by_ref().take(100_000), &mut std::io::sink()).unwrap();
        systemd.heard().contains("WATCHDOG=1").then_some(())
    });
    // The daemon's own clock measures the two waits.
    let stalled = cart.until_status(|status| status.display_stalled).uptime_s;
    cart.until_status(|status| status.uptime_s > stalled + 1);
    systemd.heard();
    cart.until_status(|status| status.uptime_s > stalled + 2);
    assert_eq!(systemd.heard(), "");
}

#[test]
fn a_bad_file_at_boot_falls_back_to_the_last_good_one() {
    let good = format!("{BARS}\n{PICTURE_ONLY}");
    let mut cart = Setup::new(&good).env_path("STATE_DIRECTORY", "state").start();
    let kept = until(|| fs::read(cart.path("state/last-good.toml")).ok());

    let no_display = "control.socket = 'control'\ndisplay.pipeline = 'filesink location=absent/shown'";
    for bad in
        ["mode = 'colno'", "", "\0\0\0\0", "capture.pipeline = 'nosuchsrc'", "models.colon = 'absent.toml'", no_display]
    {
        fs::write(cart.path("cart.toml"), bad).unwrap();
        cart.restart();
        let status = cart.until_status(|status| status.size.is_some());
        assert_eq!((status.size, status.last_good_config), (Some([320, 180]), true), "{bad}");
    }
    assert_eq!(fs::read(cart.path("state/last-good.toml")).unwrap(), kept);

    // A reload cannot try a display, so this file passes, and is as bad as before.
    cart.edit_config(|text| text + "\nmodels.colon = 'off'");
    assert!(stdout(&cart.ctl("reload")).contains("[display]") && cart.status().last_good_config);
    cart.configure(&good);
    assert!(cart.ctl("reload").status.success() && !cart.status().last_good_config);
}

#[test]
fn status_reaches_the_daemon_though_the_file_has_a_mistake() {
    let cart = Setup::new(&format!("{BARS}\n{PICTURE_ONLY}")).start();
    cart.status();
    cart.configure("mode = 'colno'");
    let output = cart.run("status");
    assert!(output.status.success(), "{}", stderr(&output));
}

fn metric(text: &str, name: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix("endocart_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

#[test]
fn the_metrics_count_frames_delays_and_restarts_and_say_when_the_daemon_has_stopped() {
    let settings = format!("{BARS}\n{PICTURE_ONLY}\nmetrics.interval_s = 1");
    let mut cart = Setup::new(&settings).env_path("RUNTIME_DIRECTORY", "").start();
    for restarts in [0.0, 1.0] {
        let text = until(|| {
            let text = fs::read_to_string(cart.path("endocart.prom")).ok()?;
            let is_this_run = metric(&text, "restarts_total{process=\"daemon\"}")? == restarts;
            let is_live = metric(&text, "signal{state=\"live\"}")? == 1.0;
            (is_this_run && is_live && metric(&text, "video_delay_seconds_count")? > 0.0).then_some(text)
        });
        let all = metric(&text, "video_delay_seconds_bucket{le=\"+Inf\"}").unwrap();
        assert!(all <= metric(&text, "frames_shown_total").unwrap(), "{text}");
        assert_eq!((metric(&text, "analysis{state=\"off\"}"), metric(&text, "up")), (Some(1.0), Some(1.0)));
        if restarts == 0.0 {
            cart.restart();
        }
    }
    signal(cart.daemon.id(), rustix::process::Signal::TERM);
    assert!(cart.until_exit().success());
    let text = fs::read_to_string(cart.path("endocart.prom")).unwrap();
    assert_eq!((metric(&text, "up"), metric(&text, "signal{state=\"live\"}")), (Some(0.0), Some(0.0)));
}

#[test]
fn after_three_crashes_the_service_only_passes_the_picture_through_until_it_is_restarted() {
    let screen = Screen::polyp();
    let setup = Setup::new(&format!("capture.pipeline = '{}'\n{UNHURRIED}", frozen("RGB")));
    let mut cart = setup.screen(&screen.image).env_path("RUNTIME_DIRECTORY", "").start();
    for _ in 0..3 {
        assert!(!cart.status().pass_through);
        cart.restart();
    }
    let foot = euclid::rect(0, HEIGHT - 22, WIDTH, 22);
    let shown = cart.until_frame(|frame| amber(frame, foot) > 20);
    let above_the_foot = 3 * (WIDTH * foot.min_y()) as usize;
    assert!(shown.as_raw()[..above_the_foot] == screen.image.as_raw()[..above_the_foot]);
    let status = cart.status();
    assert_eq!((status.pass_through, status.analysis, status.analysis_pid), (true, Analysis::Off, None));
    assert!(status.reason.unwrap().contains("repeated crashes"));

    signal(cart.daemon.id(), rustix::process::Signal::TERM);
    assert!(cart.until_exit().success());
    cart.restart();
    assert!(!cart.status().pass_through);
}
