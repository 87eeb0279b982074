//! To BGRx, which is what a monitor takes: the daemon with its markers, against stock GStreamer with no model.

use endocart::latency::report::Measured;

use super::boxes::{Loop, caps};
use super::live::{bare, daemon, hd};
use super::{heading, ms};

/// How long each stock pipeline is tried for, before the quickest is measured in full.
const TRIAL_SECONDS: f64 = 1.0;

/// Every core, no dithering, and chroma that is repeated as ours is.
fn quick_convert() -> String {
    format!("videoconvert n-threads={} dither=none chroma-mode=none !", cores())
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// GStreamer has hand-vectorised conversions between only some formats, so a detour can be quicker.
fn conversions() -> Vec<String> {
    let convert = quick_convert();
    let by_way_of = |format| format!("{convert} video/x-raw,format={format} ! {convert}");
    vec![convert.clone(), by_way_of("AYUV"), by_way_of("I420")]
}

/// `nearest-neighbour` aliases text, and is tried all the same.
fn scalings() -> Vec<String> {
    let convert = quick_convert();
    let with_method = |method: &str| {
        let scale = format!("videoscale n-threads={} method={method} !", cores());
        let at_once = convert.replace("videoconvert", &format!("videoconvertscale method={method}"));
        let planar = format!("{convert} video/x-raw,format=I420 ! {scale} {convert}");
        [format!("{scale} {convert}"), format!("{scale} {}", conversions()[1]), at_once, planar]
    };
    ["bilinear", "nearest-neighbour"].map(with_method).concat()
}

/// `before` leads up to each of the stock pipelines.
fn row(name: &str, links: &dyn Fn() -> Loop, before: &str, candidates: Vec<String>, seconds: f64) {
    let stock = |filters: &str, seconds| bare(&links(), seconds, &format!("{before} {filters}"), "");
    let median = |measured: &Measured| measured.video_delay_ms.p50.unwrap_or(f64::INFINITY);
    let trials = candidates.into_iter().map(|filters| (median(&stock(&filters, TRIAL_SECONDS)), filters));
    let trials = trials.inspect(|(delay, filters)| eprintln!("{delay:8.2} ms: {before} {filters}"));
    let (_, quickest) = trials.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are candidates");
    let plain = stock("videoscale ! videoconvert !", seconds / 2.0);
    let tuned = stock(&quickest, seconds / 2.0);
    let ours = daemon(&links(), seconds, "");
    let spread =
        |measured: &Measured| format!("{} / {}", ms(measured.video_delay_ms.p50), ms(measured.video_delay_ms.p99));
    println!(
        "| {name} | {} | {} | {} | {:.1}× | {:.1}× | {} of {} | {} of {} |",
        spread(&plain),
        spread(&tuned),
        spread(&ours),
        median(&plain) / median(&ours),
        median(&tuned) / median(&ours),
        ours.frames.dropped,
        ours.frames.sent,
        ours.lesions.marked,
        ours.lesions.shown
    );
}

pub fn table(seconds: f64) {
    heading(&[
        "Signal",
        "Plain stock",
        "Tuned stock",
        "endocart",
        "Than plain",
        "Than tuned",
        "Dropped",
        "Lesions marked",
    ]);
    let bgrx = |width, height| caps("BGRx", width, height, 60) + ",interlace-mode=progressive";
    let woven = caps("UYVY", 1920, 1080, 30) + ",interlace-mode=interleaved,field-order=top-field-first";
    let (full_hd, uhd) = (bgrx(1920, 1080), caps("UYVY", 3840, 2160, 60));
    for (name, sent, returned, before, candidates) in [
        ("1080p60 UYVY", hd(), &full_hd, "", conversions()),
        ("4K60 UYVY to 1080p", uhd, &full_hd, "", scalings()),
        ("1080p60 UYVY to 1280×1024", hd(), &bgrx(1280, 1024), "", scalings()),
        ("1080p60 NV12", caps("NV12", 1920, 1080, 60), &full_hd, "", conversions()),
        ("1080i60 UYVY", woven, &full_hd, "deinterlace method=linear !", conversions()),
    ] {
        row(name, &|| Loop::shared_memory(&sent, returned), before, candidates, seconds);
    }
    let (sent, returned) = (caps("UYVY", 1920, 1080, 30), caps("BGRx", 1920, 1080, 30));
    row("1080p30 MJPEG", &|| Loop::shared_memory(&sent, &returned).compressed(), "", conversions(), seconds);
}
