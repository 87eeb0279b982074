//! A model's fault never takes the picture down, and nothing stale looks live.

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;

use endocart::daemon::status::{self, Analysis};
use image::RgbImage;
use rustix::process::Signal;

use crate::kit::*;

const QUIET: &str = "display.pipeline = 'fakesink'";

fn is_running(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn video_goes_on_and_markers_expire_when_analysis_is_stopped_or_killed() {
    let screen = Screen::polyp();
    let lesion = screen.lesion.unwrap();
    let mut cart =
        Cart::start(&screen.image, &frozen("RGB"), "latency = { max_video_ms = 10000, max_result_age_ms = 600 }");
    for (restarts, fault) in (1..).zip([Signal::STOP, Signal::KILL]) {
        cart.until_frame(|frame| is_marked(frame, lesion));
        let analysis = cart.status().analysis_pid.unwrap();
        signal(analysis, fault);
        let bare = cart.until_frame(|frame| green(frame, screen.area) == 0);
        assert_eq!(
            bare.get_pixel(lesion.center().x, lesion.center().y),
            screen.image.get_pixel(lesion.center().x, lesion.center().y)
        );
        let socket = cart.socket();
        cart.until_frame(|_| endocart::daemon::controls::client::status(&socket).unwrap().analysis == Analysis::Off);
        cart.until_frame(|frame| is_marked(frame, lesion));
        let status = cart.status();
        assert_eq!((status.signal, status.results.restarts), (status::Signal::Live, restarts));
        assert!(!is_running(analysis));
    }
}

#[test]
fn video_stays_up_when_no_model_loads() {
    let cart = Cart::start(&Screen::polyp().image, &frozen("UYVY"), &format!("{QUIET}\nmodels.colon = 'missing.toml'"));
    let status = cart.until_status(|status| status.analysis == Analysis::Off && status.results.restarts > 1);
    assert!(status.reason.unwrap().contains("missing.toml"));
    cart.until_status(|later| later.frames.shown > status.frames.shown + 5 && later.analysis == Analysis::Off);
}

#[test]
fn no_process_outlives_the_daemon() {
    for ending in [Signal::TERM, Signal::INT, Signal::KILL] {
        let mut cart = Cart::start(&Screen::clear().image, &frozen("UYVY"), QUIET);
        let analysis = cart.until_status(|status| status.results.results > 0).analysis_pid.unwrap();
        signal(analysis, Signal::STOP);
        signal(cart.daemon.id(), ending);
        let is_clean = ending != Signal::KILL;
        assert_eq!(cart.until_exit().success(), is_clean);
        assert_eq!(cart.socket().exists(), !is_clean);
        until(|| (!is_running(analysis)).then_some(()));
    }
}

#[test]
fn sigterm_ends_a_daemon_whose_display_is_stuck() {
    let mut cart = Cart::start(&Screen::clear().image, &frozen("RGB"), "models.colon = 'off'");
    assert_eq!(cart.until_status(|status| status.display_stalled).signal, status::Signal::Live);
    signal(cart.daemon.id(), Signal::TERM);
    assert!(cart.until_exit().success());
}

#[test]
fn a_stalled_source_is_replaced_by_a_notice() {
    let screen = Screen::clear();
    let source =
        format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=30/1");
    let settings = format!("models.colon = 'off'\ndisplay.pipeline = 'capsfilter caps={} ! fdsink'", caps("RGB"));
    let mut cart = Cart::start(&screen.image, &source, &settings);
    for _ in 0..2 {
        cart.until_frame(is_notice);
        assert_eq!(cart.status().signal, status::Signal::None);
        cart.daemon.stdin.as_mut().unwrap().write_all(&screen.image).unwrap();
        cart.until_frame(|frame| !is_notice(frame));
    }
}

#[test]
fn an_oversized_signal_reads_unsupported() {
    let source = "videotestsrc is-live=true pattern=black ! video/x-raw,format=I420,width=4112,height=64";
    let cart = Cart::start(&RgbImage::new(1, 1), source, &format!("{QUIET}\nmodels.colon = 'off'"));
    assert_eq!(cart.until_status(|status| status.signal == status::Signal::Unsupported).frames.shown, 0);
}

#[test]
fn neither_process_can_dump_core_and_status_prints_json() {
    let cart = Cart::start(&Screen::clear().image, &frozen("I420"), QUIET);
    let analysis = cart.until_status(|status| status.results.results > 0).analysis_pid.unwrap();
    for process in [cart.daemon.id(), analysis] {
        assert_eq!(fs::read_to_string(format!("/proc/{process}/coredump_filter")).unwrap().trim(), "00000000");
    }
    let output = endocart(cart.folder.path()).args(["status", "--json", "--config", "cart.toml"]).output().unwrap();
    let line = &json_lines(&output)[0];
    assert_eq!((&line["size"], &line["model"]["precision"]), (&serde_json::json!([WIDTH, HEIGHT]), &"int8".into()));
}

#[test]
fn a_recording_or_display_that_cannot_be_opened_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("text.mp4"), "This is no video at all, whatever its name says.\n").unwrap();
    for (sink, input, named) in [
        ("fakesink", "absent.mp4", "absent.mp4"),
        ("fakesink", "text.mp4", "text.mp4"),
        ("nosuchsink", "text.mp4", "nosuchsink"),
    ] {
        fs::write(folder.path().join("cart.toml"), format!("display.pipeline = '{sink}'\ncontrol.socket = 'control'"))
            .unwrap();
        let output = endocart(folder.path()).args(["run", "--config", "cart.toml", "--input", input]).output().unwrap();
        assert!(output.status.code() == Some(1) && stderr(&output).contains(named), "{}", stderr(&output));
    }
}

#[test]
fn an_engine_that_answers_nan_after_its_self_test_gives_way_to_the_next() {
    let settings = format!("{QUIET}\nmodels.colon = 'nan.toml'\ninference = {{ backend = 'cpu', precision = 'fp16' }}");
    let setup = Setup::new(&format!("capture.pipeline = '{}'\n{settings}", frozen("RGB")));
    models::nan_on_mucosa(setup.folder.path());
    let cart = setup.screen(&Screen::clear().image).logged().start();
    cart.until_logged("runs on CPU in fp32");
    let log = cart.log();
    assert!(log.matches("runs on CPU in fp16").count() == 3 && log.contains("answered with NaN"), "{log}");
    assert_eq!(cart.status().results.results, 0);
}

/// A process that is stuck in a driver cannot be waited for. Nor can one that is traced, until its tracer has been.
#[test]
fn an_analysis_process_that_cannot_be_collected_does_not_hold_up_its_successor() {
    let cart = Cart::start(&Screen::clear().image, &frozen("UYVY"), QUIET);
    let stuck = cart.until_status(|status| status.analysis_pid.is_some()).analysis_pid.unwrap();
    // SAFETY: this request takes no pointer.
    let is_traced = unsafe { libc::ptrace(libc::PTRACE_SEIZE, stuck, 0, 0) } == 0;
    let Some(()) = or_skip(is_traced.then_some(()).ok_or("this user may not trace processes")) else { return };
    signal(stuck, Signal::KILL);
    cart.until_status(|status| status.analysis_pid.is_some_and(|next| next != stuck) && status.results.results > 0);
    assert!(fs::exists(format!("/proc/{stuck}")).unwrap());
    // SAFETY: a null status is allowed.
    unsafe { libc::waitpid(stuck as i32, std::ptr::null_mut(), libc::__WALL) };
    until(|| (!fs::exists(format!("/proc/{stuck}")).unwrap()).then_some(()));
}

#[test]
fn the_analysis_process_inherits_no_device() {
    let setup = Setup::new(&format!("capture.pipeline = 'videotestsrc is-live=true'\n{QUIET}"));
    // Open as `v4l2src` holds its device: not closed on exec.
    let device = fs::File::create(setup.path("device")).unwrap();
    rustix::io::fcntl_setfd(&device, rustix::io::FdFlags::empty()).unwrap();
    let cart = setup.start();
    let analysis = cart.until_status(|status| status.analysis_pid.is_some()).analysis_pid.unwrap();
    let holds_it = |process: u32| {
        fs::read_link(format!("/proc/{process}/fd/{}", device.as_raw_fd())).is_ok_and(|file| file.ends_with("device"))
    };
    assert_eq!((holds_it(cart.daemon.id()), holds_it(analysis)), (true, false));
}
