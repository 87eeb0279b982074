//! Signals and their faults, caused by the `vivid` driver. The tests share one boot, and each loads the driver anew.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use endocart::config::DisplayMode;
use image::RgbImage;

use crate::guest::{FIRST_CARD, Guest, SECOND_CARD, until};

/// `vivid`'s numbers for its signals.
const VGA: u32 = 0;
const VGA_NAME: &str = "640×480 at 59.94";
const SD_480P: u32 = 2;
const SD_576P: u32 = 4;
const HD_720P: u32 = 6;
const HD_720P30: u32 = 7;
const HD_1080I: u32 = 13;
/// The colours of its bars, in order, with 1 for full strength.
const BARS: [[u8; 3]; 8] = [[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]];
const CONNECTOR: &str = "/sys/class/drm/card0-Virtual-1/status";
const SECOND_CONNECTOR: &str = "/sys/class/drm/card1-Virtual-2/status";
const DRIVER: &str = "/sys/bus/platform/drivers/vivid";

struct Cart(MutexGuard<'static, Guest>);

impl Cart {
    /// With colour bars at VGA on the HDMI input, and no daemon.
    fn new() -> Self {
        static GUEST: LazyLock<Mutex<Guest>> = LazyLock::new(|| {
            let mut guest = Guest::boot_on_its_own_time("signals");
            guest.copy_in(env!("CARGO_BIN_EXE_endocart"), "/usr/bin/endocart");
            guest.run("mkdir /etc/endocart");
            Mutex::new(guest)
        });
        let mut cart = Self(GUEST.lock().unwrap_or_else(PoisonError::into_inner));
        cart.0.watched = FIRST_CARD;
        cart.0.run(&format!("[ ! -e {SECOND_CONNECTOR} ] || echo off >{SECOND_CONNECTOR}"));
        cart.0.run(&format!("echo detect >{CONNECTOR}; modprobe -r vivid; modprobe vivid; udevadm settle"));
        cart.send(VGA);
        cart
    }

    fn send(&mut self, signal: u32) {
        self.set(&format!("osd_text_mode=2,dv_timings={signal},dv_timings_signal_mode=4"));
    }

    fn set(&mut self, controls: &str) {
        self.0.run(&format!("v4l2-ctl -d /dev/v4l/by-path/platform-vivid.0-video-index0 -c {controls}"));
    }

    /// `settings` are further lines of TOML, with dotted keys.
    fn start(&mut self, settings: &str) {
        let unhurried = if settings.contains("latency.") { "" } else { "latency.max_video_ms = 10000" };
        let small = if settings.contains("display.") { "" } else { "display.mode = '640x480'" };
        self.0.run(&format!(
            "systemctl stop cart 2>/dev/null || true
             : >/share/log
             cat >/etc/endocart/cart.toml <<'END'\nmodels.colon = 'off'\n{small}\n{unhurried}\n{settings}\nEND
             systemd-run --collect -u cart -p CapabilityBoundingSet=~CAP_SYS_ADMIN -E G_DEBUG=fatal-criticals -E HOME=/root -p StandardError=truncate:/share/log endocart run"
        ));
    }

    /// The kernel has no simulated GPIO chip, but this card's driver takes the SCSI adapter's memory for its registers.
    fn add_gpio_chip(&mut self) {
        self.0.run(
            "modprobe gpio-pci-idio-16; [ -e /dev/gpiochip0 ] || echo 1000 0012 >/sys/bus/pci/drivers/pci-idio-16/new_id",
        );
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.0.folder.join("share/log")).unwrap_or_default()
    }

    #[track_caller]
    fn shows_bars(&mut self, when: &str) -> RgbImage {
        self.0.until_screen(&format!("bars {when}"), |screen| {
            (0..8).all(|bar| is_near(screen, (80 * bar + 40, 100), BARS[bar as usize].map(|on| on * 191)))
        })
    }

    /// For a source of this shape, in the mode that the log names after `from`. Returns that mode's size.
    #[track_caller]
    fn shows_bars_of(&mut self, source: &str, shape: f32, from: usize) -> (u32, u32) {
        let size = until(&format!("the log told of showing {source}"), || {
            let log = self.log();
            let line = log[from..].lines().rfind(|line| line.starts_with(&format!("showing {source}")))?;
            let mode: DisplayMode = line.split(' ').find(|word| word.contains('@'))?.parse().ok()?;
            Some((u32::from(mode.width), u32::from(mode.height)))
        });
        let width = (size.1 as f32 * shape).min(size.0 as f32) as u32;
        let middle = |bar: u32| ((size.0 - width) / 2 + width * (2 * bar + 1) / 16, size.1 / 3);
        self.0.until_screen(&format!("bars of {source}"), |screen| {
            let has_bar = |bar: u32| is_near(screen, middle(bar), BARS[bar as usize].map(|on| on * 191));
            screen.dimensions() == size && (0..8).all(has_bar)
        });
        size
    }

    fn status(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.0.run("endocart status --json")).unwrap()
    }

    fn process(&mut self) -> String {
        self.0.run("systemctl show -P MainPID cart")
    }

    /// Runs `cause`, and waits for the notice, for `words` in the log and for that `signal` in the status.
    #[track_caller]
    fn suffers(&mut self, cause: &str, words: &str, signal: &str) {
        let before = self.log().len();
        self.0.run(cause);
        self.logs(before, words);
        self.0.until_screen(words, |screen| (0..8).all(|bar| is_near(screen, (80 * bar + 40, 100), [16, 24, 48])));
        assert_eq!(self.status()["signal"], signal, "{cause}");
    }

    #[track_caller]
    fn logs(&mut self, from: usize, words: &str) {
        until(&format!("the log said {words:?}"), || self.log()[from..].contains(words).then_some(()));
    }

    /// The levels that the heartbeat's line takes over a few of its periods.
    fn levels(&mut self) -> String {
        self.0.run(
            "for i in $(seq 8); do grep -om1 'endocart.*out [hilo]*' /sys/kernel/debug/gpio; sleep 0.03; done \
                    | awk '{ print $NF }' | sort -u | xargs",
        )
    }

    #[track_caller]
    fn until_levels(&mut self, expected: &str, when: &str) {
        until(&format!("the line was {expected:?} {when}"), || (self.levels() == expected).then_some(()));
    }
}

impl Drop for Cart {
    fn drop(&mut self) {
        println!("{}", self.log());
        let _ = self.0.attempt("systemctl stop cart holder");
    }
}

/// `vivid` truncates its bars, by up to 3 levels. Reading BT.709 as BT.601, or one range as the other, is off by 16 somewhere.
fn is_near(screen: &RgbImage, (x, y): (u32, u32), colour: [u8; 3]) -> bool {
    screen.get_pixel_checked(x, y).is_some_and(|pixel| pixel.0.iter().zip(colour).all(|(a, b)| a.abs_diff(b) <= 5))
}

#[test]
fn each_fault_of_the_signal_gives_a_notice_and_the_picture_returns() {
    let mut cart = Cart::new();
    cart.start("");
    cart.shows_bars("at the start");
    for (fault, words, signal, cure) in [
        ("dv_timings_signal_mode=1", "is: no signal", "none", "dv_timings_signal_mode=4"),
        ("dv_timings_signal_mode=2", "no lock", "none", "dv_timings_signal_mode=4"),
        ("dv_timings_signal_mode=3", "out of the device's range", "unsupported", "dv_timings_signal_mode=4"),
        ("percentage_of_dropped_buffers=100", "frames have stopped", "none", "percentage_of_dropped_buffers=0"),
    ] {
        cart.suffers(&format!("v4l2-ctl -c {fault}"), words, signal);
        cart.set(cure);
        cart.shows_bars(&format!("after {fault}"));
    }
    // These strike once.
    for fault in ["inject_fatal_streaming_error=1", "inject_vidioc_streamon_error=1,inject_fatal_streaming_error=1"] {
        let before = cart.log().len();
        cart.set(fault);
        cart.logs(before, "again\n");
        cart.shows_bars(&format!("after {fault}"));
    }

    cart.send(HD_720P);
    // 16:9 on a 4:3 monitor has borders of 60 rows.
    let borders = |screen: &RgbImage| {
        [(57, 0), (63, 191), (416, 191), (423, 0)].map(|(y, grey)| is_near(screen, (40, y), [grey; 3]))
    };
    cart.0.until_screen("720p with borders", |screen| borders(screen) == [true; 4]);
    cart.shows_bars("at 720p");
}

#[test]
fn a_device_is_waited_for_given_an_edid_and_followed_to_another_number() {
    let mut cart = Cart::new();
    cart.0.run("modprobe -r vivid");
    cart.start("");
    cart.suffers("true", "No such file", "none");
    cart.0.run("systemctl kill -s STOP cart; modprobe vivid; udevadm settle; v4l2-ctl --clear-edid");
    cart.send(VGA);
    assert!(cart.0.run("v4l2-ctl --get-input").contains("no signal"));
    cart.0.run("systemctl kill -s CONT cart");
    cart.shows_bars("once the device has an EDID");
    assert!(cart.0.run("v4l2-ctl --get-edid format=raw | tr -cd a-z").contains("endocart"));

    // An open descriptor keeps the old number taken.
    cart.0.run("systemd-run --collect -u holder -p Type=exec -p StandardInput=file:/dev/video0 sleep infinity");
    cart.suffers(&format!("echo vivid.0 >{DRIVER}/unbind"), "No such", "none");
    assert_eq!(cart.0.run(&format!("echo vivid.0 >{DRIVER}/bind; udevadm settle; ls /dev/video*")), "/dev/video1");
    cart.send(VGA);
    cart.shows_bars("under another number");
}

#[test]
fn ten_format_changes_take_one_process_and_leak_no_framebuffer() {
    let mut cart = Cart::new();
    cart.start("display.connector = 'Virtual-1'");
    cart.shows_bars_of(VGA_NAME, 4.0 / 3.0, 0);
    let process = cart.process();
    let held = format!(
        "ls -l /proc/{process}/fd | grep -c /dev/dri; grep -c 'allocated by = display' /sys/kernel/debug/dri/0/framebuffer"
    );
    let held_at_first = cart.0.run(&held);
    let signals = [
        (HD_720P, "1280×720 at 25", 16.0 / 9.0),
        (SD_576P, "720×576 at 50", 4.0 / 3.0),
        (HD_1080I, "1920×1080 at 50", 16.0 / 9.0),
        (SD_480P, "720×480", 4.0 / 3.0),
        (VGA, VGA_NAME, 4.0 / 3.0),
    ];
    for (signal, name, shape) in signals.repeat(2) {
        let before = cart.log().len();
        cart.send(signal);
        cart.shows_bars_of(name, shape, before);
    }
    assert_eq!((cart.process(), cart.0.run(&held)), (process, held_at_first));
}

#[test]
fn a_first_frame_that_takes_five_seconds_is_waited_for_under_a_notice() {
    let mut cart = Cart::new();
    cart.set("percentage_of_dropped_buffers=100");
    cart.start("");
    cart.0.until_screen("a notice before the first frame", |screen| is_near(screen, (40, 100), [16, 24, 48]));
    let process = cart.process();
    // The notice comes a second after the start.
    cart.0.run("sleep 4.5; v4l2-ctl -c percentage_of_dropped_buffers=0");
    cart.shows_bars("after five seconds");
    assert!(cart.process() == process && !cart.log().contains("no video"));
}

#[test]
fn the_picture_follows_a_monitor_to_another_card_and_a_swap_that_only_a_uevent_tells_of() {
    let mut cart = Cart::new();
    cart.start("display.picture = true");
    cart.shows_bars_of(VGA_NAME, 4.0 / 3.0, 0);
    let process = cart.process();
    cart.0.run(&format!("echo off >{CONNECTOR}"));
    cart.logs(0, "waiting for a monitor");
    let before = cart.log().len();
    cart.0.run(&format!("echo detect >{CONNECTOR}"));
    cart.shows_bars_of(VGA_NAME, 4.0 / 3.0, before);
    cart.0.run(&format!("modprobe virtio_gpu; udevadm settle; echo detect >{SECOND_CONNECTOR}; sleep 1"));
    assert!(!cart.log().contains("Virtual-2"), "a second monitor has taken the picture");
    let before = cart.log().len();
    cart.0.run(&format!("echo off >{CONNECTOR}"));
    cart.0.watched = SECOND_CARD;
    cart.shows_bars_of(VGA_NAME, 4.0 / 3.0, before);

    let before = cart.log().len();
    // No other mode has this one's shape.
    cart.0.swap_monitor(720, 720);
    assert_eq!(cart.shows_bars_of(VGA_NAME, 4.0 / 3.0, before), (720, 720));
    assert_eq!(cart.process(), process);
}

#[test]
fn sources_of_25_and_30_hertz_whose_frames_are_a_period_old_are_not_called_delayed() {
    let mut cart = Cart::new();
    for (signal, period_ms) in [(HD_720P, 40), (HD_720P30, 33)] {
        cart.0.run("systemctl stop cart 2>/dev/null || true");
        cart.send(signal);
        // A frame is stamped at its start, and held back for as long as it would take on the cable to a CSI bridge.
        cart.set("timestamp_source=1");
        let source = format!("v4l2src ! video/x-raw,format=UYVY ! queue ! clocksync ts-offset={period_ms}000000");
        let has_banner = |screen: &RgbImage| {
            let above_the_status = (0..640).flat_map(|x| (0..260).map(move |y| (x, y)));
            above_the_status.filter(|&place| is_near(screen, place, [255, 200, 0])).count() > 100
        };
        cart.start(&format!("capture.pipeline = '{source}'\nlatency.max_video_ms = {period_ms}"));
        cart.0.until_screen("VIDEO DELAYED under too low a limit", has_banner);

        cart.start(&format!("capture.pipeline = '{source}'\nlatency.max_result_age_ms = 150"));
        cart.shows_bars(&format!("of signal {signal}"));
        // The emulated processor is busy with the start at first. The banner would stay for half a second.
        cart.0.run("sleep 1");
        for _ in 0..12 {
            cart.0.run("sleep 0.3");
            assert!(!has_banner(&cart.0.screen()), "{}", cart.status());
        }
        let status = cart.status();
        assert!(status["frames"]["shown"].as_u64() > Some(100), "{status}");
        assert!(status["video_delay_ms"]["p50"].as_f64() > Some(period_ms.into()), "{status}");
    }
}

#[test]
fn colours_are_true_in_every_format_matrix_and_range() {
    let mut cart = Cart::new();
    // Each matrix and range in turn: the encoding is 1 for BT.601 and 2 for BT.709, the quantization 2 for full range.
    for (format, controls, correction) in [
        ("UYVY", "y_cbcr_encoding=2,quantization=1", ""),
        ("YUY2", "y_cbcr_encoding=1,quantization=2", ""),
        ("NV12", "y_cbcr_encoding=2,quantization=2", ""),
        ("I420", "y_cbcr_encoding=1,quantization=1", ""),
        ("NV16", "y_cbcr_encoding=2,quantization=1", ""),
        ("RGB", "y_cbcr_encoding=0,quantization=0", ""),
        ("BGRx", "limited_rgb_range_16_235=1,rx_rgb_quantization_range=2", "capture.range = 'limited'"),
    ] {
        cart.0.run("systemctl stop cart 2>/dev/null || true");
        cart.set(&format!("colorspace=1,{controls}"));
        cart.start(&format!("capture.format = '{format}'\n{correction}"));
        cart.shows_bars(&format!("in {format}"));
    }
}

#[test]
fn interlaced_signals_show_all_their_rows() {
    let mut cart = Cart::new();
    let bars_lie_between = |top: u32, bottom: u32| {
        move |screen: &RgbImage| {
            let middle = |bar: u32| top + (bottom - top) * (2 * bar + 1) / 16;
            (0..8).all(|bar| is_near(screen, (60, middle(bar)), BARS[bar as usize].map(|on| on * 255)))
        }
    };
    cart.set("test_pattern=3");
    cart.send(HD_1080I);
    cart.start("");
    cart.0.until_screen("1080i from alternate fields", bars_lie_between(60, 420));
    assert!(cart.log().contains("1920×1080 at 50 Hz"), "{}", cart.log());

    cart.start("capture.input = 's-video 0'");
    cart.0.until_screen("PAL from woven fields", bars_lie_between(0, 480));
    assert!(cart.log().contains("720×576 at 50 Hz"), "{}", cart.log());
    cart.suffers("v4l2-ctl -c standard_signal_mode=1", "is: no signal", "none");
}

#[test]
fn the_heartbeat_toggles_only_while_live_frames_reach_a_monitor() {
    let mut cart = Cart::new();
    cart.add_gpio_chip();
    cart.0.run(&format!("echo off >{CONNECTOR}"));
    cart.start("bypass.line = 'OUT3'");
    cart.logs(0, "waiting for a monitor");
    cart.until_levels("lo", "with no monitor at boot");
    for round in 1..=2 {
        cart.0.run(&format!("echo detect >{CONNECTOR}"));
        cart.shows_bars(&format!("on monitor {round}"));
        cart.until_levels("hi lo", "with a live picture");
        cart.0.run(&format!("echo off >{CONNECTOR}"));
        cart.until_levels("lo", "with the monitor unplugged");
    }
    cart.0.run(&format!("echo detect >{CONNECTOR}"));
    cart.until_levels("hi lo", "with the monitor back");
    cart.suffers("v4l2-ctl -c dv_timings_signal_mode=1", "is: no signal", "none");
    assert_eq!(cart.levels(), "lo", "under a notice");

    cart.send(VGA);
    cart.start("bypass = { chip = '/dev/gpiochip0', line = 3 }\nlatency.max_video_ms = 1");
    cart.shows_bars("that are delayed");
    assert_eq!(cart.levels(), "lo", "while video is delayed");
}

#[test]
fn a_first_run_tries_the_capture_device_the_monitor_and_the_pin() {
    let mut cart = Cart::new();
    cart.add_gpio_chip();
    cart.start("bypass.line = 'OUT3'");
    cart.shows_bars("from the daemon");
    let refusal = cart.0.attempt("HOME=/root endocart doctor --first-run 2>&1").unwrap_err();
    assert!(refusal.contains("systemctl stop"), "{refusal}");
    let file = cart
        .0
        .run("systemctl stop cart; cd $(mktemp -d); HOME=/root endocart doctor --first-run >&2 || true; cat *.txt");
    for expected in ["ok    capture", "flips at 640x480", "ok    heartbeat", "ok    daemon"] {
        assert!(file.contains(expected), "no {expected:?} in {file}");
    }
}

/// Leaves the seconds, by the guest's own clock, in `hung-display.txt`.
#[test]
fn a_hung_display_threads_frozen_picture_is_gone_within_two_seconds() {
    let mut cart = Cart::new();
    cart.0.run("mkdir -p /run/faults; systemctl set-environment ENDOCART_TEST_FAULTS=/run/faults");
    cart.start("latency.max_video_ms = 50");
    cart.0.run("systemctl unset-environment ENDOCART_TEST_FAULTS");
    cart.shows_bars("before the hang");
    // The kernel gives the monitor back to its console when the process ends. The first sleep lets the grace for
    // setting the monitor's mode run out.
    let seconds = cart.0.run(
        "daemon=$(systemctl show -P MainPID cart); sleep 4; kill -0 $daemon
         read -r hung _ </proc/uptime; : >/run/faults/display.hang
         while [ -d /proc/$daemon ]; do sleep 0.02; done
         read -r gone _ </proc/uptime; rm /run/faults/display.hang; awk \"BEGIN { print $gone - $hung }\"",
    );
    std::fs::write(cart.0.folder.join("hung-display.txt"), &seconds).unwrap();
    assert!(seconds.parse::<f64>().unwrap() < 2.0, "the frozen picture stayed for {seconds} s");
    // The emulator redraws its screen a moment later.
    until("the bars left the monitor", || (!is_near(&cart.0.screen(), (120, 100), [191, 191, 0])).then_some(()));
    assert!(cart.log().contains("error: the monitor stopped taking frames"), "{}", cart.log());
    until("systemd saw a failure", || cart.0.attempt("journalctl -u cart | grep status=1/FAILURE").ok());
}
