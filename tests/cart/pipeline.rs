//! The daemon and `analyze` run one pipeline.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use endocart::phantom::{self, Scene};
use image::RgbImage;
use image::imageops::unsharpen;
use serde_json::{Value, json};

use crate::kit::*;

/// Frames before the first that is compared, during which the daemon loads its model.
const LEAD_IN: usize = 40;

/// A polyp that comes into view, colour bars, and the polyp again.
fn scenes() -> Vec<RgbImage> {
    let mut scope = phantom::colon::Live::new(12, 432, 344);
    // At this size the phantom is too smooth to earn a class without a processor's sharpening.
    let mut at = |step: u8| unsharpen(&Screen::of(&scope.picture(1.2 + 0.08 * f32::from(step))).image, 3.0, 0);
    let bars = colour_bars(WIDTH, HEIGHT);
    let mut frames: Vec<_> = (0..18).map(&mut at).collect();
    frames.extend(std::iter::repeat_n(bars, 4));
    frames.extend((14..24).map(at));
    frames
}

#[test]
fn the_daemon_and_analyze_give_the_same_findings_identities_and_labels() {
    let scenes = scenes();
    // A busy machine drops frames at the higher rates, and then proves nothing.
    let compared = [16, 8, 4, 2].into_iter().find_map(|rate| compare(&scenes, rate)).expect("every run dropped frames");
    let findings: Vec<_> = compared.iter().flat_map(|findings| findings.as_array().unwrap()).collect();
    let ids: BTreeSet<_> = findings.iter().map(|finding| finding["id"].as_u64()).collect();
    assert!(ids.len() >= 2 && findings.iter().any(|finding| finding["label"].is_string()), "{compared:?}");
}

/// Each analysed frame's findings, on which both agree; `None` if the daemon left a frame out.
fn compare(scenes: &[RgbImage], rate: u32) -> Option<Vec<Value>> {
    let mut setup =
        Setup::new("capture.file = 'clip.avi'\ndisplay.pipeline = 'fakesink'\nsound.enabled = false").logged();
    let clear = Screen::clear().image;
    // The daemon stops at the last frame, without waiting for its result.
    let frames = std::iter::repeat_n(&clear, LEAD_IN).chain(scenes).chain([&clear; 2]);
    fs::write(setup.path("frames"), frames.flat_map(|frame| frame.as_raw()).copied().collect::<Vec<_>>()).unwrap();
    let parse =
        format!("filesrc location=frames ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate={rate}/1");
    // Uncompressed, since the two read it with different decoders, which need not round alike.
    let format = "video/x-raw,format=I420";
    gst_launch(
        setup.folder.path(),
        &format!("{parse} ! videoconvert ! {format} ! avimux ! filesink location=clip.avi"),
    );
    setup.command.env("RUST_LOG", "findings=trace");
    let mut cart = setup.start();
    assert!(cart.until_exit().success());

    let wanted = LEAD_IN - 2..LEAD_IN + scenes.len();
    let log = cart.log();
    let logged = log.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("trace: ")?).ok());
    let live: BTreeMap<usize, Value> = logged
        .map(|line| ((line["time_s"].as_f64().unwrap() * f64::from(rate)).round() as usize, line["findings"].clone()))
        .filter(|(frame, _)| wanted.contains(frame))
        .collect();
    let essentials = |finding: &Value| json!({ "id": finding["id"], "box": finding["box"], "label": finding["label"] });
    let offline: BTreeMap<usize, Value> = (json_lines(&cart.run("analyze clip.avi")).iter().enumerate())
        .filter(|(frame, line)| wanted.contains(frame) && !line["mode"].is_null())
        .map(|(frame, line)| (frame, line["findings"].as_array().unwrap().iter().map(essentials).collect()))
        .collect();
    println!("at {rate} Hz the daemon analysed {} frames, and analyze {}", live.len(), offline.len());
    if !live.keys().eq(offline.keys()) {
        return None;
    }
    assert_eq!(live, offline);
    Some(live.into_values().collect())
}
