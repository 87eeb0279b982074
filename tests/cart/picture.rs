//! The picture is never altered, never waits, and is all that a model sees.

use std::fs::File;
use std::io::Write;

use endocart::daemon::exchange::Reader;
use endocart::pixels::colour::{Colour, Matrix};
use endocart::pixels::format::{Layout, PixelFormat};
use endocart::pixels::frame::Frame;
use image::{Rgb, RgbImage};
use rustix::process::Signal;

use crate::kit::*;

#[test]
fn pixels_outside_the_markers_leave_bit_for_bit() {
    let screen = Screen::polyp();
    let lesion = screen.lesion.unwrap();
    for (format, name) in PixelFormat::ALL.into_iter().zip(["UYVY", "YUY2", "NV12", "I420", "BGRx", "RGB"]) {
        // Converting after the freeze gives frames that can be drawn on in place; the rest must be copied.
        let source = match format {
            PixelFormat::Uyvy | PixelFormat::Nv12 => format!("{} ! videoconvert ! {}", frozen("RGB"), caps(name)),
            _ => frozen(name),
        };
        let mut cart = Cart::start(&screen.image, &source, UNHURRIED);
        let sent =
            gst_launch(cart.folder.path(), &format!("{} ! fdsink", source.replace("is-live=true", "num-buffers=1")));
        let colour = if name.contains('B') { Colour::RGB } else { Colour { matrix: Matrix::Bt601, full_range: false } };
        let layout = Layout { format, colour, width: WIDTH, height: HEIGHT };
        let shown = until(|| {
            Some(cart.frame(sent.len())).filter(|shown| is_marked(&Frame::packed(layout, shown).to_rgb(), lesion))
        });

        let (sent, shown) = (Frame::packed(layout, &sent), Frame::packed(layout, &shown));
        let (area, heart) = (around(screen.area, 2), around(lesion, -(lesion.width().min(lesion.height()) as i32) / 3));
        let mut changed = 0;
        for (x, y) in (0..WIDTH).flat_map(|x| (0..HEIGHT).map(move |y| (x, y))) {
            if sent.components(x, y) != shown.components(x, y) {
                let point = euclid::point2(x, y);
                let in_corner = (y < area.min_y() + 30 || y + 30 > area.max_y())
                    && (x < area.min_x() + 30 || x + 30 > area.max_x());
                let is_status = x < area.min_x() + 2 && y > HEIGHT * 3 / 5;
                let is_overlay =
                    is_status || (area.contains(point) && (around(lesion, 60).contains(point) || in_corner));
                assert!(is_overlay && !heart.contains(point), "{name}: ({x}, {y}) was changed");
                changed += 1;
            }
        }
        assert!(changed < area.area() / 12, "{name}: {changed} pixels were changed");
    }
}

#[test]
fn the_model_sees_the_picture_area_and_never_the_overlay() {
    let screen = Screen::polyp();
    for source in [frozen("RGB"), format!("{} ! videoconvert ! {}", frozen("BGRx"), caps("RGB"))] {
        let mut cart = Cart::start(&screen.image, &source, UNHURRIED);
        cart.until_frame(|frame| is_marked(frame, screen.lesion.unwrap()));
        // Take the analysis process's place.
        let analysis = cart.status().analysis_pid.unwrap();
        let memory = File::options().read(true).write(true).open(format!("/proc/{analysis}/fd/0")).unwrap();
        signal(analysis, Signal::STOP);
        let mut pictures = Reader::new(&memory).unwrap();
        for _ in 0..5 {
            cart.until_frame(|frame| is_marked(frame, screen.lesion.unwrap()));
            let (info, picture) = pictures.newest();
            let area = info.target.area;
            assert!(overlap(area, screen.area) > 0.97, "{area:?}");
            assert!(picture.to_rgb() == Frame::from(&screen.image).crop(area).to_rgb());
        }
    }
}

#[test]
fn a_slow_display_drops_frames_and_builds_no_lag() {
    const BURST: u8 = 20;
    let source =
        format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=100/1");
    let mut cart = Cart::start(&RgbImage::new(1, 1), &source, &format!("{UNHURRIED}\nmodels.colon = 'off'"));
    let mut feed = cart.daemon.stdin.take().unwrap();
    let mut send = |number: u8| feed.write_all(&RgbImage::from_pixel(WIDTH, HEIGHT, Rgb([250, number, 0]))).unwrap();
    let number = |frame: &RgbImage| {
        Some(frame.get_pixel(WIDTH / 2, HEIGHT / 2)).filter(|pixel| pixel[0] == 250).map(|pixel| pixel[1])
    };
    send(0);
    // The display takes a frame only when the test reads one, and a burst is captured meanwhile.
    for round in 1..=5 {
        let newest = round * BURST;
        (newest - BURST + 1..=newest).for_each(&mut send);
        cart.until_status(|status| status.frames.captured > u64::from(newest));
        let shown: Vec<_> = (0..2).map(|_| number(&cart.until_frame(|_| true))).collect();
        assert!(shown.contains(&Some(newest)), "{shown:?} came after {newest} was captured");
    }
    assert!(cart.status().frames.dropped >= 5 * u64::from(BURST - 2));
}

#[test]
fn a_late_picture_says_so_and_is_counted() {
    let screen = Screen::clear();
    let settings = "models.colon = 'off'\ndisplay.pipeline = 'identity sleep-time=80000 ! fdsink'";
    let mut cart = Cart::start(&screen.image, &frozen("RGB"), settings);
    let top = euclid::rect(screen.area.min_x() + 60, screen.area.min_y(), screen.area.width() - 120, 70);
    cart.until_frame(|frame| amber(frame, top) > 300);
    assert!(cart.status().frames.late > 0);
}

#[test]
fn padded_rows_reach_the_display_unchanged() {
    let padded = format!("videobox right=-22 ! video/x-raw,format=RGB ! videocrop right=22 ! {}", caps("RGB"));
    let screen = Screen::polyp();
    let mut cart = Cart::start(&screen.image, &format!("{} ! {padded}", frozen("RGB")), UNHURRIED);
    let shown = cart.until_frame(|frame| is_marked(frame, screen.lesion.unwrap()));
    let beside = euclid::rect(0, 0, screen.area.min_x() - 2, HEIGHT / 2);
    assert!(Frame::from(&shown).crop(beside).to_rgb() == Frame::from(&screen.image).crop(beside).to_rgb());
}
