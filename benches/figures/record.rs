//! What it costs to record a procedure.

use std::fs;

use super::boxes::{Loop, report};
use super::live::hd;
use super::{heading, less, ms};

pub fn record(seconds: f64) {
    heading(&[
        "Stored",
        "Video delay, median / p99",
        "Median over nothing",
        "Dropped",
        "Marker delay",
        "Recorder",
        "Files",
    ]);
    let mut unrecorded = None;
    for (name, settings) in [
        ("Nothing", ""),
        ("Findings and pictures", "record = { folder = 'stored', pictures = true }"),
        ("With video too", "record = { folder = 'stored', pictures = true, video = true }"),
    ] {
        let links = Loop::shared_memory(&hd(), &hd());
        let cart = links.daemon(settings);
        let measured = report(&links.measure(seconds, &["--config", "cart.toml", "--warm-up", "6"])).measured;
        let (video, frames) = (measured.video_delay_ms, measured.frames);
        let busy = cart.recorder().map_or(0.0, processor_seconds);
        let files = walkdir::WalkDir::new(cart.path("stored")).into_iter().flatten();
        let bytes: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        println!(
            "| {name} | {} / {} | {} | {} of {} | {} | {busy:.1} s of a core | {:.1} MB |",
            ms(video.p50),
            ms(video.p99),
            less(video.p50, *unrecorded.get_or_insert(video.p50)),
            frames.dropped,
            frames.sent,
            ms(measured.marker_delay_ms.p50),
            bytes as f64 / 1e6,
        );
    }
}

/// In user and system mode, by all threads.
fn processor_seconds(process: u32) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_A_SECOND
}
