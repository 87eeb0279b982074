//! The daemon and bare GStreamer, each between the two ends of the rig.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use endocart::daemon::controls::client;
use endocart::daemon::status::Analysis;
use endocart::latency::report::Measured;
use rustix::process::{Pid, Signal, kill_process};

use super::boxes::{Loop, caps, report};
use super::{heading, less, ms, offline};

const AT_ONCE: &str = "markers.confirm_ms = 0";

pub fn hd() -> String {
    caps("UYVY", 1920, 1080, 60)
}

pub fn bare(links: &Loop, seconds: f64, filters: &str, properties: &str) -> Measured {
    let _wire = links.bare(filters, properties);
    report(&links.measure(seconds, &["--warm-up", "1"])).measured
}

pub fn daemon(links: &Loop, seconds: f64, settings: &str) -> Measured {
    let _daemon = links.daemon(settings);
    report(&links.measure(seconds, &["--config", "cart.toml", "--warm-up", "6"])).measured
}

/// Calls `chore` again and again on another thread for as long as `work` takes.
fn beside<T>(mut chore: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _finish = Finish(&is_done);
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                chore();
            }
        });
        work()
    })
}

/// The delays are made by GStreamer's own clock, so the rig is not checked against itself.
pub fn rig(seconds: f64) {
    let links = || Loop::shared_memory(&hd(), &hd());
    let plain = bare(&links(), seconds / 2.0, "queue max-size-bytes=0 !", "").video_delay_ms.p50;
    heading(&["Injected", "Read"]);
    for delay in [5, 20, 100] {
        let held = format!("sync=true processing-deadline=0 ts-offset={delay}000000");
        let read = bare(&links(), seconds / 2.0, "queue max-size-bytes=0 !", &held).video_delay_ms.p50;
        println!("| {delay} ms | {} ms more than with none |", less(read, plain));
    }
    let lost = [10, 11, 12, 29, 40, 77, 101];
    let lossy = Loop::relay(move |number, frame| if lost.contains(&number) { vec![] } else { vec![frame] });
    let frames = report(&lossy.measure(2.0, &["--warm-up", "0"])).measured.frames;
    println!("| {} drops | {} drops |", lost.len(), frames.dropped);
}

/// Into a sink that takes the source's own format, where the bare pipeline has only a copy to make.
pub fn video(seconds: f64) {
    let row = |name: &str, wire: &Measured, ours: &Measured| {
        let (a, b) = (wire.video_delay_ms, ours.video_delay_ms);
        let [wire_ms, our_ms] = [a, b].map(|delay| format!("{} / {}", ms(delay.p50), ms(delay.p99)));
        let over = format!("{} / {}", less(b.p50, a.p50), less(b.p99, a.p99));
        let (frames, lesions) = (ours.frames, ours.lesions);
        println!(
            "| {name} | {wire_ms} | {our_ms} | {over} | {} and {} of {} | {} of {} |",
            wire.frames.dropped, frames.dropped, frames.sent, lesions.marked, lesions.shown
        );
    };
    let both = |format: &str| {
        let links = || Loop::shared_memory(format, format);
        (bare(&links(), seconds, "", ""), daemon(&links(), seconds, ""))
    };
    heading(&["Signal", "Bare, median / p99", "endocart", "Over bare", "Dropped by each", "Lesions marked"]);
    let (wire, ours) = both(&hd());
    row("1080p60", &wire, &ours);

    let links = Loop::shared_memory(&hd(), &hd());
    let hang = || {
        let status = client::status(&links.folder.path().join("control")).ok();
        let active = status.filter(|status| status.analysis == Analysis::Active);
        if let Some(model) = active.and_then(|status| Pid::from_raw(status.analysis_pid? as i32)) {
            let _ = kill_process(model, Signal::STOP);
        }
        std::thread::sleep(Duration::from_millis(100));
    };
    row("1080p60, the model hung and replaced over and over", &wire, &beside(hang, || daemon(&links, seconds, "")));

    let (wire, ours) = beside(|| std::hint::black_box(()), || both(&hd()));
    row("1080p60, one core saturated", &wire, &ours);

    let (wire, ours) = both(&caps("UYVY", 3840, 2160, 60));
    row("4K60", &wire, &ours);
}

pub fn markers(seconds: f64) {
    let wire = bare(&Loop::shared_memory(&hd(), &hd()), seconds / 2.0, "", "").video_delay_ms.p50;
    heading(&[
        "Model",
        "Engine",
        "Marker delay, median / longest",
        "Median over bare",
        "Marked",
        "Frames analysed",
        "Start-up",
    ]);
    for (name, mode, settings) in
        [("Colon", "colon", AT_ONCE), ("Colon, default confirmation", "colon", ""), ("EUS", "eus", AT_ONCE)]
    {
        let links = Loop::shared_memory(&hd(), &hd());
        let (measured, (start_up, analysed)) = std::thread::scope(|scope| {
            let options = ["--mode", mode, "--warm-up", "10"];
            let links = &links;
            let rig = scope.spawn(move || report(&links.measure(1.5 * seconds, &options)).measured);
            let (_daemon, figures) = start_and_count(links, &format!("mode = '{mode}'\n{settings}"), seconds);
            (rig.join().unwrap(), figures)
        });
        let (delay, lesions) = (measured.marker_delay_ms, measured.lesions);
        println!(
            "| {name} | {:.2} | {} / {} | {} | {} of {} | {analysed} | {start_up} |",
            offline::engine_ms(mode),
            ms(delay.p50),
            ms(delay.max),
            less(delay.p50, wire),
            lesions.marked,
            lesions.shown
        );
    }
}

/// Starts the daemon once the rig sends. Says how soon it came up, and what share of frames it then analysed.
fn start_and_count(links: &Loop, settings: &str, seconds: f64) -> (super::kit::Cart, (String, String)) {
    let status = || client::status(&links.folder.path().join("control")).ok();
    let until = |holds: &dyn Fn() -> bool| super::kit::until(|| holds().then_some(()));
    until(&|| links.folder.path().join("in").exists());
    // The rig opens its sink before it has prepared its frames.
    std::thread::sleep(Duration::from_secs(1));
    let (began, daemon) = (Instant::now(), links.daemon(settings));
    until(&|| status().is_some_and(|status| status.frames.shown > 0));
    let picture = began.elapsed().as_secs_f32();
    until(&|| status().is_some_and(|status| status.results.results > 0));
    let start_up = format!("picture {picture:.2} s, analysis {:.2} s", began.elapsed().as_secs_f32());
    let counts = || status().map(|status| (status.results.results, status.frames.captured)).unwrap();
    let before = counts();
    std::thread::sleep(Duration::from_secs_f64(seconds));
    let after = counts();
    (daemon, (start_up, format!("{} of {}", after.0 - before.0, after.1 - before.1)))
}
