//! To BGRx, which is what a monitor takes: the daemon with its markers, against stock GStreamer with no model.

use endocart::latency::report::Measured;

use super::boxes::{Loop, caps};
use super::live::{bare, daemon, hd};
use super::{heading, ms};

/// How long each stock pipeline runs. The quickest of them counts, so luck is on their side.
const TRIAL_SECONDS: f64 = 1.5;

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

fn scalings(method: &str) -> Vec<String> {
    let convert = quick_convert();
    let scale = format!("videoscale n-threads={} method={method} !", cores());
    let at_once = convert.replace("videoconvert", &format!("videoconvertscale method={method}"));
    let planar = format!("{convert} video/x-raw,format=I420 ! {scale} {convert}");
    vec![format!("{scale} {convert}"), at_once, planar]
}

/// What stock GStreamer has to do.
#[derive(Clone, Copy, PartialEq)]
enum Work {
    Convert,
    Scale,
    Deinterlace,
}

fn row(name: &str, links: &dyn Fn() -> Loop, work: Work, seconds: f64) {
    let before = if work == Work::Deinterlace { "deinterlace method=linear !" } else { "" };
    let stock = |filters: &str, seconds| bare(&links(), seconds, &format!("{before} {filters}"), "");
    let median = |measured: &Measured| measured.video_delay_ms.p50.unwrap_or(f64::INFINITY);
    let quickest = |candidates: Vec<String>| {
        let trials = candidates.into_iter().map(|filters| (stock(&filters, TRIAL_SECONDS), filters));
        let trials = trials.inspect(|(measured, filters)| eprintln!("{:8.2} ms: {before} {filters}", median(measured)));
        trials.map(|(measured, _)| measured).min_by(|a, b| median(a).total_cmp(&median(b)))
    };
    let plain = Some(stock("videoscale ! videoconvert !", TRIAL_SECONDS));
    let tuned = quickest(if work == Work::Scale { scalings("bilinear") } else { conversions() });
    // It leaves samples out, and so breaks up lettering.
    let aliasing = quickest(if work == Work::Scale { scalings("nearest-neighbour") } else { Vec::new() });
    let ours = daemon(&links(), seconds, "");
    let against = |stock: Option<Measured>| {
        stock.map(|stock| format!("{:.2} ({:.1}×)", median(&stock), median(&stock) / median(&ours))).unwrap_or_default()
    };
    println!(
        "| {name} | {} / {} | {} | {} | {} | {} of {} | {} of {} |",
        ms(ours.video_delay_ms.p50),
        ms(ours.video_delay_ms.p99),
        against(plain),
        against(tuned),
        against(aliasing),
        ours.frames.dropped,
        ours.frames.sent,
        ours.lesions.marked,
        ours.lesions.shown
    );
}

pub fn table(seconds: f64) {
    heading(&["Signal", "endocart, median / p99", "Plain", "Tuned", "Tuned, aliasing", "Dropped", "Lesions marked"]);
    let bgrx = |width, height| caps("BGRx", width, height, 60) + ",interlace-mode=progressive";
    let woven = caps("UYVY", 1920, 1080, 30) + ",interlace-mode=interleaved,field-order=top-field-first";
    let full_hd = bgrx(1920, 1080);
    for (name, sent, returned, work) in [
        ("1080p60 UYVY", hd(), &full_hd, Work::Convert),
        ("4K60 UYVY to 1080p", caps("UYVY", 3840, 2160, 60), &full_hd, Work::Scale),
        ("1080p60 UYVY to 1280×1024", hd(), &bgrx(1280, 1024), Work::Scale),
        ("1080p60 NV12", caps("NV12", 1920, 1080, 60), &full_hd, Work::Convert),
        ("1080i60 UYVY", woven, &full_hd, Work::Deinterlace),
    ] {
        row(name, &|| Loop::shared_memory(&sent, returned), work, seconds);
    }
    let (sent, returned) = (caps("UYVY", 1920, 1080, 30), caps("BGRx", 1920, 1080, 30));
    row("1080p30 MJPEG", &|| Loop::shared_memory(&sent, &returned).compressed(), Work::Convert, seconds);
}
