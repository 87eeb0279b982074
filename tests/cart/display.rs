//! What a `[display] pipeline` gets: the picture in its own format and size, or the overlay alone for a keyer.

use std::io::Write;

use endocart::pixels::colour::{Colour, Matrix};
use endocart::pixels::format::{Layout, PixelFormat};
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::Rect;
use image::{Rgb, RgbImage};

use crate::kit::*;

const KEY: [u8; 3] = [255, 0, 255];

fn bt709(format: PixelFormat) -> Layout {
    Layout { format, colour: Colour { matrix: Matrix::Bt709, full_range: false }, width: WIDTH, height: HEIGHT }
}

fn next_frame(cart: &mut Cart, layout: Layout) -> RgbImage {
    Frame::packed(layout, &cart.frame(layout.packed_len())).to_rgb()
}

fn is_near(a: [u8; 3], b: [u8; 3], levels: u8) -> bool {
    a.iter().zip(b).all(|(a, b)| a.abs_diff(b) <= levels)
}

/// The share of `rect` that is not the key colour.
fn covered(frame: &RgbImage, rect: Rect) -> f32 {
    let pixels = Frame::from(frame).crop(rect).to_rgb();
    pixels.pixels().filter(|pixel| pixel.0 != KEY).count() as f32 / rect.area() as f32
}

#[test]
fn a_sink_that_takes_only_bgrx_gets_true_colours_and_the_markers() {
    let screen = Screen::polyp();
    let lesion = screen.lesion.unwrap();
    let source = frozen("UYVY").replace("UYVY", "UYVY,colorimetry=bt709");
    let settings = format!("{UNHURRIED}\ndisplay.pipeline = 'video/x-raw,format=BGRx ! fdsink'");
    let mut cart = Cart::start(&screen.image, &source, &settings);
    let sent = gst_launch(cart.folder.path(), &format!("{} ! fdsink", source.replace("is-live=true", "num-buffers=1")));
    let sent = Frame::packed(bt709(PixelFormat::Uyvy), &sent).to_rgb();
    let shown =
        until(|| Some(next_frame(&mut cart, Layout::bgrx(WIDTH, HEIGHT))).filter(|shown| is_marked(shown, lesion)));
    let is_plain =
        |x, y| around(screen.area, -30).contains([x, y].into()) && !around(lesion, 60).contains([x, y].into());
    let plain: Vec<_> = shown.enumerate_pixels().filter(|&(x, y, _)| is_plain(x, y)).collect();
    assert!(plain.len() > 10_000 && plain.iter().all(|&(x, y, pixel)| is_near(pixel.0, sent[(x, y)].0, 2)));
}

#[test]
fn a_sink_of_another_shape_gets_borders_in_any_format() {
    let square = |layout: Layout| Layout { width: 320, height: 320, ..layout };
    for (caps, layout) in [
        ("format=BGRx", square(Layout::bgrx(0, 0))),
        ("format=RGB", square(Layout::rgb(0, 0))),
        ("format=NV12,colorimetry=bt709", square(bt709(PixelFormat::Nv12))),
        // With no format named, it is the source's.
        ("colorimetry=bt709", square(bt709(PixelFormat::Uyvy))),
    ] {
        let source = frozen("UYVY").replace("UYVY", "UYVY,colorimetry=bt709");
        let sink = format!("video/x-raw,{caps},width=320,height=320 ! fdsink");
        let settings = format!("{UNHURRIED}\nmodels.colon = 'off'\ndisplay.pipeline = '{sink}'");
        let mut cart = Cart::start(&colour_bars(WIDTH, HEIGHT), &source, &settings);
        let expected = [(66, [0; 3]), (74, [191, 191, 0]), (160, [191, 191, 0]), (254, [0; 3])];
        until(|| {
            let shown = next_frame(&mut cart, layout);
            expected.iter().all(|&(y, colour)| is_near(shown[(60, y)].0, colour, 4)).then_some(())
        });
    }
}

#[test]
fn a_key_has_hard_edges_and_none_of_the_picture_even_when_it_is_scaled_or_subsampled() {
    let screen = Screen::polyp();
    for (caps, layout, levels) in [
        ("format=BGRx,width=960", Layout::bgrx(960, 540), 0),
        ("format=UYVY,colorimetry=bt709", bt709(PixelFormat::Uyvy), 4),
    ] {
        let settings =
            format!("{UNHURRIED}\ndisplay.picture = false\ndisplay.pipeline = 'video/x-raw,{caps} ! fdsink'");
        let mut cart = Cart::start(&screen.image, &frozen("UYVY"), &settings);
        let scale = layout.width as f32 / WIDTH as f32;
        let lesion = screen.lesion.unwrap().to_f32().scale(scale, scale).to_u32();
        let shown = until(|| Some(next_frame(&mut cart, layout)).filter(|shown| is_marked(shown, lesion)));
        let (key, overlay): (Vec<&Rgb<u8>>, _) = shown.pixels().partition(|pixel| is_near(pixel.0, KEY, levels));
        assert!(key.len() > 10 * overlay.len(), "{caps}");
        // Neither a fringe of the key colour, nor the red of mucosa.
        let is_tinted = |[r, g, b]: [i16; 3]| r.min(b) > g + 30 || r > g.max(b) + 70;
        assert_eq!(overlay.iter().find(|pixel| is_tinted(pixel.0.map(i16::from))), None, "{caps}");
    }
}

#[test]
fn on_a_key_a_lost_signal_is_told_beside_the_picture() {
    let screen = Screen::clear();
    let source =
        format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=30/1");
    let settings = format!("{UNHURRIED}\ndisplay.picture = false\ndisplay.pipeline = '{} ! fdsink'", caps("RGB"));
    let mut cart = Cart::start(&screen.image, &source, &settings);
    let whole = euclid::rect(0, 0, WIDTH, HEIGHT);
    // Until a picture has been seen, it is one line along the foot.
    let first = cart.until_frame(|_| true);
    assert!(covered(&first, whole) > 0.0 && covered(&first, euclid::rect(0, 0, WIDTH, HEIGHT * 9 / 10)) == 0.0);

    let mut feed = cart.daemon.stdin.take().unwrap();
    let beside = euclid::rect(0, HEIGHT / 2, screen.area.min_x(), HEIGHT * 2 / 5);
    until(|| {
        feed.write_all(&screen.image).unwrap();
        let frame = cart.until_frame(|_| true);
        (covered(&frame, beside) > 0.0 && covered(&frame, screen.area) > 0.0).then_some(())
    });
    let notice = cart.until_frame(|frame| covered(frame, screen.area) == 0.0);
    assert!(amber(&notice, beside) > 0 && covered(&notice, whole) < 0.05);
}

#[test]
fn on_a_key_late_frames_take_the_markers_off_and_put_no_banner_on_the_picture() {
    let screen = Screen::polyp();
    let settings = "display.picture = false\ndisplay.pipeline = 'identity sleep-time=80000 ! fdsink'\n\
                    latency.max_result_age_ms = 10000";
    let mut cart = Cart::start(&screen.image, &frozen("RGB"), settings);
    let beside = euclid::rect(0, 0, screen.area.min_x(), HEIGHT);
    until(|| {
        cart.until_frame(|_| true);
        (cart.status().results.results > 10).then_some(())
    });
    for _ in 0..5 {
        let frame = cart.until_frame(|_| true);
        assert!(covered(&frame, screen.area) == 0.0 && amber(&frame, beside) > 0);
    }
}
