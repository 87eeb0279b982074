//! Frames through the real [`Display`] and [`Screen`], into the stand-ins.

use std::time::{Duration, Instant};

use gstreamer as gst;

use super::super::Monitor;
use super::stand_ins::{BENCH, Bench, FakeDrm, Interpolation, register};
use super::{TELEVISION, card, settings};
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::format::PixelFormat;
use crate::video::buffer::Format;
use crate::video::{Display, Screen, VideoError, VideoFrame};

const NVIDIA: &str = "nvidia-drm";
const DRIVERS: [&str; 2] = [NVIDIA, "virtio_gpu"];
const FORMATS: [&str; PixelFormat::ALL.len()] = ["UYVY", "YUY2", "NV12", "I420", "BGRx", "RGB"];
const HD: &str = "format=UYVY,width=1920,height=1080";
const TISSUE: [u8; 3] = [200, 90, 70];

fn open(driver: &str, table: &str) -> (Display, Screen) {
    register();
    BENCH.take();
    let card = card(0, driver, &[("DP-1", ""), ("HDMI-A-1", TELEVISION), ("DP-2", TELEVISION)]);
    BENCH.with_borrow_mut(|bench| bench.card = Some(card));
    Display::on(Monitor::find_with(&settings(table), Box::new(FakeDrm), false).unwrap()).unwrap()
}

/// Shows two frames of one colour, since the second meets any renegotiation that the first set off. Returns
/// where the last one's pixels lay.
fn show(screen: &mut Screen, fields: &str) -> Result<*const u8, VideoError> {
    let format = Format::new(format!("video/x-raw,{fields}").parse().unwrap())?;
    let mut show_one = || {
        let buffer = gst::Buffer::with_size(format.info.size())?;
        let pixels = address(&buffer);
        let frame = VideoFrame { buffer, format: format.clone(), captured: Instant::now(), position: Duration::ZERO };
        screen.show(frame, Duration::ZERO, |frame| frame.fill(TISSUE)).map(|()| pixels)
    };
    show_one()?;
    show_one()
}

fn address(buffer: &gst::Buffer) -> *const u8 {
    buffer.map_readable().unwrap().as_ptr()
}

fn mode() -> String {
    BENCH.with_borrow(|bench| bench.mode.unwrap().to_string())
}

/// The last frame that software handled. It fills the screen, with or without NVIDIA's scaler.
fn last_frame(bench: &Bench) -> VideoFrame {
    let (caps, buffer) = bench.converted.clone().or_else(|| bench.shown.clone()).unwrap();
    VideoFrame { buffer, format: Format::new(caps).unwrap(), captured: Instant::now(), position: Duration::ZERO }
}

/// The picture must be centred between black borders, with this shape on a 16:9 screen.
#[track_caller]
fn assert_shape(shape: f64, case: &str) {
    let screen = BENCH.with_borrow(last_frame).read(|frame| frame.to_rgb()).unwrap();
    let (width, height) = screen.dimensions();
    let is = |colour: [u8; 3], x, y| screen.get_pixel(x, y).0.iter().zip(colour).all(|(&a, b)| a.abs_diff(b) <= 4);
    let across = (0..width).filter(|&x| is(TISSUE, x, height / 2)).count() as f64 / f64::from(width);
    let down = (0..height).filter(|&y| is(TISSUE, width / 2, y)).count() as f64 / f64::from(height);
    let seen = across / down * 16.0 / 9.0;
    assert!((seen / shape - 1.0).abs() < 0.015 && across.max(down) > 0.99, "{case}: {across} by {down}");
    assert!(is([0; 3], 0, 0) && is([0; 3], width - 1, height - 1), "{case}");
}

#[test]
fn every_native_format_follows_a_notice_and_gets_its_own_rate() {
    for driver in DRIVERS {
        let (display, mut screen) = open(driver, "");
        screen.show_blank(Duration::ZERO, |frame| frame.fill([0; 3])).unwrap();
        assert_eq!(mode(), "1920x1080@60");
        let rates = [("60000/1001", 59.94), ("50/1", 50.0), ("25/1", 50.0), ("30/1", 60.0), ("0/1", 60.0)];
        for (format, (source, monitor)) in FORMATS.into_iter().zip(rates.into_iter().cycle()) {
            show(&mut screen, &format!("format={format},width=1280,height=720,framerate={source}")).unwrap();
            assert_eq!(mode(), format!("1280x720@{monitor}"), "{driver} {format}");
            BENCH.with_borrow(|bench| {
                let (caps, _) = bench.shown.as_ref().unwrap();
                assert_eq!(caps.features(0).unwrap().contains("memory:NVMM"), driver == NVIDIA);
                assert_eq!(bench.connector.as_ref().unwrap().name, "HDMI-A-1");
                assert!(!bench.waited_for_clock);
            });
        }
        screen.close();
        assert!(matches!(display.wait(Duration::from_secs(10)), Some(Ok(()))));
    }
}

#[test]
fn nvidias_converter_gets_the_captured_memory_itself_unless_it_is_rgb() {
    let (_display, mut screen) = open(NVIDIA, "");
    for format in FORMATS {
        for (size, method) in
            [("width=1280,height=720", Interpolation::Nearest), ("width=640,height=360", Interpolation::Smart)]
        {
            let pixels = show(&mut screen, &format!("format={format},{size},framerate=60/1")).unwrap();
            BENCH.with_borrow(|bench| {
                assert_eq!(address(&last_frame(bench).buffer) == pixels, format != "RGB", "{format}");
                assert_eq!(bench.property("interpolation-method"), Some(method));
            });
        }
    }
}

#[test]
fn nvidias_converter_gets_true_colours_although_it_reads_all_yuv_as_bt601() {
    let (_display, mut screen) = open(NVIDIA, "");
    let bt601 = Colour { matrix: Matrix::Bt601, full_range: false };
    for (format, colours) in [("I420", "1:4:0:0"), ("UYVY", "bt709"), ("NV12", "1:3:5:1"), ("YUY2", "2:6:5:1")] {
        show(&mut screen, &format!("format={format},width=640,height=360,framerate=30/1,colorimetry={colours}"))
            .unwrap();
        let frame = BENCH.with_borrow(last_frame);
        let seen = frame.read(|frame| bt601.decoder().apply_bytes(frame.components(320, 180))).unwrap();
        assert_eq!(frame.layout().colour, bt601);
        assert!(seen.iter().zip(TISSUE).all(|(seen, sent)| seen.abs_diff(sent) <= 3), "{colours}: {seen:?}");
    }
}

#[test]
fn the_picture_waits_for_a_monitor_and_stays_on_it_until_it_goes() {
    register();
    for driver in DRIVERS {
        let plug = |first, second| {
            let card = Some(card(0, driver, &[("DP-1", first), ("DP-2", second)]));
            BENCH.with_borrow_mut(|bench| (bench.card, bench.has_changed, bench.shown) = (card, true, None));
        };
        plug("", "");
        let monitor = Monitor::find_with(&settings(""), Box::new(FakeDrm), false).unwrap();
        let (_display, mut screen) = Display::on(monitor).unwrap();
        for (first, second, expected) in [
            ("", "", None),
            ("", TELEVISION, Some("DP-2 1920x1080@60")),
            ("1280x720@60", TELEVISION, Some("DP-2 1920x1080@60")),
            ("1280x720@60", "", Some("DP-1 1280x720@60")),
            ("", "", None),
            (TELEVISION, "", Some("DP-1 1920x1080@60")),
        ] {
            plug(first, second);
            screen.show_blank(Duration::ZERO, |frame| frame.fill([0; 3])).unwrap();
            let used = BENCH.with_borrow(|bench| bench.shown.as_ref().and(bench.connector.clone()));
            assert_eq!(used.map(|connector| format!("{} {}", connector.name, mode())).as_deref(), expected);
            assert_eq!(screen.is_seen(), expected.is_some());
        }
    }
}

#[test]
fn a_picture_of_another_shape_gets_borders_in_every_format() {
    let shapes = [
        ("width=640,height=512", 1.25),
        ("width=720,height=576,pixel-aspect-ratio=16/15", 4.0 / 3.0),
        ("width=801,height=333", 801.0 / 333.0),
    ];
    for driver in DRIVERS {
        let (_display, mut screen) = open(driver, "");
        for (format, (size, shape)) in FORMATS.into_iter().flat_map(|format| shapes.map(|shape| (format, shape))) {
            show(&mut screen, &format!("format={format},{size},framerate=50/1")).unwrap();
            assert_shape(shape, &format!("{driver} {format} {size}"));
        }
    }
}

#[test]
fn the_configured_connector_and_mode_hold_whatever_the_source() {
    for driver in DRIVERS {
        let (_display, mut screen) = open(driver, "connector = 'dp-2'\nmode = '1280x720@59.94'");
        show(&mut screen, &format!("{HD},framerate=50/1")).unwrap();
        assert_eq!(mode(), "1280x720@59.94");
        assert_eq!(BENCH.with_borrow(|bench| bench.connector.clone()).unwrap().name, "DP-2");
    }
}

#[test]
fn a_signal_that_returns_as_it_was_does_not_restart_the_sink() {
    let (_display, mut screen) = open(NVIDIA, "");
    for _ in 0..2 {
        show(&mut screen, &format!("{HD},framerate=50/1")).unwrap();
        screen.show_blank(Duration::ZERO, |frame| frame.fill([0; 3])).unwrap();
    }
    assert_eq!((BENCH.with_borrow(|bench| bench.starts), mode().as_str()), (1, "1920x1080@50"));
}

#[test]
fn a_refused_rate_leaves_the_picture_up_at_the_sinks_own() {
    let (_display, mut screen) = open(NVIDIA, "");
    BENCH.with_borrow_mut(|bench| bench.refuses_rates = true);
    show(&mut screen, &format!("{HD},framerate=50/1")).unwrap();
    assert_eq!((BENCH.with_borrow(|bench| bench.shown.is_some()), mode().as_str()), (true, "1920x1080@60"));
}

#[test]
fn a_sink_that_does_not_start_gives_its_reason() {
    let (_display, mut screen) = open(NVIDIA, "");
    BENCH.with_borrow_mut(|bench| bench.refuses_sinks = true);
    let error = show(&mut screen, &format!("{HD},framerate=50/1")).unwrap_err();
    assert_eq!(error.to_string(), "no such connector");
}
