//! The stages one by one, and `analyze` against the engine's bare rate.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use endocart::latency::pictures;
use endocart::latency::stage::Stage;
use endocart::model::card::Mode;
use endocart::pixels::colour::{Colour, Matrix};
use endocart::pixels::format::{Layout, PixelFormat};
use endocart::pixels::frame::FrameMut;
use serde_json::Value;

use super::heading;
use super::kit::ENDOCART;

fn bench(options: &[&str]) -> Vec<u8> {
    let output = Command::new(ENDOCART).arg("bench").args(options).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// In INT8, on the back end that the daemon would choose.
pub fn engine_ms(mode: &str) -> f64 {
    let table: Value = serde_json::from_slice(&bench(&["--json", "--precision", "int8", "--mode", mode])).unwrap();
    table["rows"][0]["median_ms"]["engine"].as_f64().unwrap()
}

pub fn stages(seconds: f64) {
    let frames = (3.0 * seconds).ceil().to_string();
    for options in [&[][..], &["--all-signals", "--mode", "colon", "--precision", "int8"]] {
        println!("{}", String::from_utf8_lossy(&bench(&[options, &["--frames", &frames]].concat())));
    }
}

pub fn analyze(seconds: f64) {
    let (folder, engine) = (tempfile::tempdir().unwrap(), engine_ms("colon"));
    let short = (18.0 * seconds).ceil() as u32;
    heading(&["1080p H.264", "Frames a second, start-up included", "Of the engine's bare rate", "Peak memory"]);
    let [first, second] = [short, 10 * short].map(|frames| {
        record(folder.path(), frames);
        let (took, peak) = run_analyze(folder.path());
        let rate = f64::from(frames) / took;
        println!("| {frames} frames | {rate:.1} | {:.0}% | {peak} MB |", rate * engine / 10.0);
        took
    });
    let rate = f64::from(9 * short) / (second - first);
    println!("| The difference, so without start-up | {rate:.1} | {:.0}% | |", rate * engine / 10.0);
}

/// The rig's screen as `screen.mkv`.
fn record(folder: &Path, frames: u32) {
    let colour = Colour { matrix: Matrix::Bt709, full_range: false };
    let layout = Layout { format: PixelFormat::I420, colour, width: 1920, height: 1080 };
    let stage =
        Stage::new(layout, Duration::from_secs(1) / 60, Duration::from_secs(1), &pictures::phantoms(Mode::Colon));
    let pipeline = "-q fdsrc blocksize=1048576 ! rawvideoparse format=i420 width=1920 height=1080 framerate=60/1 ! queue \
                    ! x264enc speed-preset=ultrafast bitrate=12000 ! matroskamux ! filesink location=screen.mkv";
    let mut command = Command::new("gst-launch-1.0");
    let mut encoder =
        command.current_dir(folder).args(pipeline.split_whitespace()).stdin(Stdio::piped()).spawn().unwrap();
    let mut bytes = vec![0; layout.packed_len()];
    for number in 0..frames {
        stage.paint(number, &mut FrameMut::packed(layout, &mut bytes));
        encoder.stdin.as_ref().unwrap().write_all(&bytes).unwrap();
    }
    assert!(encoder.wait().unwrap().success());
}

/// Seconds, and the most memory that it held in megabytes.
fn run_analyze(folder: &Path) -> (f64, u64) {
    let (began, mut command, mut peak) = (Instant::now(), Command::new(ENDOCART), 0);
    command.current_dir(folder).args(["analyze", "screen.mkv"]).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let mark = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = mark.unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(child.wait().unwrap().success());
    (began.elapsed().as_secs_f64(), peak / 1000)
}
