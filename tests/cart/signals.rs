//! Whatever a source sends, the model and the display get the same progressive picture.

use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;
use std::time::Duration;

use endocart::files::MediaFile;
use endocart::findings::Finding;
use endocart::inference::bundled;
use endocart::model::card::Mode;
use endocart::pipeline::analyser::{Analyser, Untimed};
use endocart::pipeline::routing::Target;
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::iou;
use endocart::pixels::input::ModelInput;
use endocart::video::{self, Source, VideoFrame};
use image::{Rgb, RgbImage};

use crate::kit::*;

/// The frames of a pipeline that ends, through the daemon's own capture. `table` is more of `[capture]`.
fn frames(pipeline: &str, table: &str) -> Vec<VideoFrame> {
    let (sender, frames) = channel();
    let (source, settings) = (Source::Pipeline(pipeline.into()), toml::from_str(table).unwrap());
    let deliver = move |frame| sender.send(frame).unwrap();
    video::supervise(&source, &settings, deliver, |outage| panic!("{pipeline}: {outage}"), || false).unwrap();
    frames.try_iter().collect()
}

fn rgb(frame: &VideoFrame) -> RgbImage {
    frame.read(|pixels| pixels.to_rgb()).unwrap()
}

#[test]
fn every_format_and_colorimetry_gives_the_model_the_same_input_and_findings() {
    let (folder, screen) = (tempfile::tempdir().unwrap(), Screen::polyp());
    let (clean, limited) = (folder.path().join("clean.png"), folder.path().join("limited.png"));
    screen.image.save(&clean).unwrap();
    let mut squeezed = screen.image.clone();
    squeezed.iter_mut().for_each(|code| *code = (16.0 + f32::from(*code) * 219.0 / 255.0).round() as u8);
    squeezed.save(&limited).unwrap();
    let from =
        |file: &Path, rest: &str| format!("filesrc location={} ! pngdec ! videoconvert ! {rest}", file.display());

    let mut cases = vec![
        (from(&clean, "video/x-raw,format=RGB"), ""),
        (from(&clean, "video/x-raw,format=BGRx"), ""),
        (from(&clean, "video/x-raw,format=RGBA"), ""),
        (from(&limited, "video/x-raw,format=BGRx"), "range = 'limited'"),
        (from(&limited, "video/x-raw,format=BGR"), "range = 'limited'"),
        (from(&clean, "video/x-raw,format=Y42B,colorimetry=1:4:0:0 ! jpegenc quality=95 ! jpegdec"), ""),
        (from(&clean, "video/x-raw,format=I420,colorimetry=1:4:0:0 ! jpegenc quality=95 ! jpegdec"), ""),
    ];
    for format in ["UYVY", "YUY2", "NV12", "I420", "NV16", "v210", "Y444"] {
        let sent = |colours| from(&clean, &format!("video/x-raw,format={format},colorimetry={colours}"));
        cases.extend(["bt601", "bt709", "1:4:5:1", "1:3:5:1"].map(|colours| (sent(colours), "")));
        let lie = format!("{} ! capssetter caps=video/x-raw,colorimetry=bt601", sent("1:3:5:1"));
        cases.push((lie, "matrix = 'bt709'\nrange = 'full'"));
    }

    let _turn = alone();
    let mut analyser = Analyser::load(&bundled::model(Mode::Colon), &Default::default(), &mut |_| ()).unwrap();
    let mut look = |frame: &Frame| {
        let (picture, mut tensor) = (frame.crop(screen.area), vec![0.0; 3 * 256 * 256]);
        ModelInput::new(256, 256).write(&picture, &mut tensor);
        let findings =
            analyser.observe(&picture, Target::new(Mode::Colon, screen.area), &mut Untimed).unwrap().reading.findings;
        let label = |finding: &Finding| finding.label(&analyser.card).map(|(name, _)| name.to_owned());
        (tensor, findings.iter().map(|finding| (finding.bounds(), label(finding))).collect::<Vec<_>>())
    };
    let (reference, expected) = look(&(&screen.image).into());
    assert_eq!(expected.len(), 1);
    for (pipeline, table) in cases {
        let (tensor, found) = frames(&pipeline, table)[0].read(&mut look).unwrap();
        let error =
            tensor.iter().zip(&reference).map(|(a, b)| (a - b).abs()).sum::<f32>() * 255.0 / tensor.len() as f32;
        println!("{error:.2} grey levels: {}", pipeline.split_once("videoconvert ! ").unwrap().1);
        assert!(error < 3.0, "{pipeline}: {error} grey levels");
        assert!(found.len() == 1 && found[0].1 == expected[0].1, "{pipeline}: {found:?}, not {expected:?}");
        assert!(iou(&found[0].0, &expected[0].0) > 0.9, "{pipeline}: {found:?}, not {expected:?}");
    }
}

#[test]
fn odd_sizes_and_the_largest_arrive_whole() {
    let odd = ["UYVY", "NV12", "I420", "RGB", "NV16", "v210"].map(|format| (format, 721, 577));
    for (format, width, height) in odd.into_iter().chain([("UYVY", 4096, 2304)]) {
        let caps = format!("video/x-raw,format={format},width={width},height={height}");
        let frame = &frames(&format!("videotestsrc num-buffers=1 pattern=red ! {caps}"), "")[0];
        // GStreamer gives the odd last column of 4:2:2 only half of a colour.
        let last =
            frame.read(|pixels| pixels.layout.colour.decoder().apply_bytes(pixels.components(width - 2, height - 1)));
        assert_eq!((frame.layout().width, frame.layout().height), (width, height));
        assert!(matches!(last.unwrap(), [250..=255, 0..5, 0..5]), "{caps}");
    }
}

/// The scene at the time of one field: a bar that moves, over stripes one row high that stand still.
fn scene(field: u32) -> RgbImage {
    RgbImage::from_fn(128, 48, |x, y| match x {
        ..96 => Rgb([if (8 * field..8 * field + 16).contains(&x) { 230 } else { 40 }; 3]),
        _ => Rgb([if y % 2 == 0 { 200 } else { 60 }; 3]),
    })
}

/// Ten fields at 50 Hz, interlaced by GStreamer.
fn interlaced(folder: &Path, format: &str, is_top_first: bool) -> String {
    let file = folder.join("scenes");
    // Each has only its own field's rows, twice, since `interlace` takes the even rows for every field that goes alone.
    let doubled = |field: u32| {
        let (scene, parity) = (scene(field), (field + u32::from(!is_top_first)) % 2);
        RgbImage::from_fn(128, 48, |x, y| scene[(x, y / 2 * 2 + parity)]).into_raw()
    };
    fs::write(&file, (0..10).flat_map(doubled).collect::<Vec<_>>()).unwrap();
    format!(
        "filesrc location={} ! rawvideoparse format=rgb width=128 height=48 framerate=50/1 ! videoconvert \
         ! video/x-raw,format={format} ! interlace field-pattern=1:1 top-field-first={is_top_first}",
        file.display()
    )
}

#[track_caller]
fn assert_shows(seen: &RgbImage, field: u32, tolerance: u8, case: &str) {
    let expected = scene(field);
    assert_eq!(seen.dimensions(), expected.dimensions(), "{case}");
    // Until four fields have come, nothing is known to stand still.
    for (x, y, pixel) in expected.enumerate_pixels().filter(|&(x, ..)| x < 96 || field >= 3) {
        assert!(seen.get_pixel(x, y)[1].abs_diff(pixel[1]) <= tolerance, "{case}: field {field} at ({x}, {y})");
    }
}

#[test]
fn each_field_becomes_a_whole_frame_in_the_right_order() {
    let folder = tempfile::tempdir().unwrap();
    for (format, is_top_first) in ["UYVY", "NV12", "Y42B"].into_iter().flat_map(|name| [(name, true), (name, false)]) {
        for mode in
            ["video/x-raw,interlace-mode=interleaved", "video/x-raw(format:Interlaced),interlace-mode=alternate"]
        {
            let pipeline = format!("{} ! capsfilter caps=\"{mode}\"", interlaced(folder.path(), format, is_top_first));
            let frames = frames(&pipeline, "");
            assert_eq!((frames.len(), frames[0].period()), (10, Some(Duration::from_millis(20))), "{pipeline}");
            (0..).zip(&frames).for_each(|(field, frame)| assert_shows(&rgb(frame), field, 3, &pipeline));
        }
    }
}

#[test]
fn an_interlaced_file_is_analysed_without_combs_and_keeps_its_frame_numbers() {
    let folder = tempfile::tempdir().unwrap();
    for is_top_first in [true, false] {
        let fields = interlaced(folder.path(), "I420", is_top_first);
        let encoder = "x264enc interlaced=true pass=quant quantizer=1 ! matroskamux";
        gst_launch(folder.path(), &format!("{fields} ! {encoder} ! filesink location=a.mkv"));
        let mut count = 0;
        for picture in MediaFile::open(&folder.path().join("a.mkv")).unwrap() {
            assert_shows(&picture.unwrap().pixels.into_rgb(), 2 * count + 1, 10, &format!("top first: {is_top_first}"));
            count += 1;
        }
        assert_eq!(count, 5);
    }
}

#[test]
fn a_sink_of_another_shape_gets_borders() {
    let source = "videotestsrc is-live=true pattern=red ! video/x-raw,format=RGB,width=320,height=240,framerate=10/1";
    let settings = format!("models.colon = 'off'\ndisplay.pipeline = 'capsfilter caps={} ! fdsink'", caps("RGB"));
    let shown =
        Cart::start(&RgbImage::new(1, 1), source, &settings).until_frame(|frame| frame[(WIDTH / 2, 2)][0] > 240);
    let mut red = (0..WIDTH).filter(|&x| shown[(x, 70)][0] > 128);
    assert_eq!((red.next(), red.next_back()), (Some(80), Some(559)));
}
