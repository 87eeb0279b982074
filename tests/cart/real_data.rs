//! Tests on public recordings, which are not part of this repository. `ENDOCART_DATA` names their folder.

use std::fs;
use std::path::{Path, PathBuf};

use endocart::pixels::geometry::{Point, Rect};
use endocart::pixels::still;
use image::imageops::{FilterType, crop_imm, replace, resize};
use image::{Rgb, RgbImage};
use rustix::process::Signal;
use serde_json::Value;

use crate::kit::*;

#[test]
fn the_daemon_outlines_the_polyp_of_a_real_recording() {
    let Some(clip) = data("video/polyp.mp4") else { return };
    let settings =
        "display.pipeline = 'video/x-raw,format=RGB ! filesink location=shown'\nlatency.max_result_age_ms = 500";
    let mut setup = Setup::new(settings).logged();
    setup.command.arg("--input").arg(clip);
    let mut cart = setup.start();
    assert!(cart.until_exit().success(), "{}", cart.log());
    let shown = fs::read(cart.path("shown")).unwrap();
    // The polyp is clear from frame 125 to 175 of 181. Counted from the end, in case a busy machine dropped frames.
    let frames =
        shown.rchunks(560 * 480 * 3).skip(5).take(51).map(|frame| RgbImage::from_raw(560, 480, frame.into()).unwrap());
    let marked = frames.filter(|frame| green(frame, euclid::rect(200, 200, 330, 250)) > 200).count();
    assert!(marked * 100 >= 80 * 51, "{marked} of 51 frames are marked");
}

/// The image, mask, label and group of each test row.
fn test_rows(set: &Path) -> Vec<(PathBuf, PathBuf, String, String)> {
    let mut table = csv::Reader::from_path(set.join("manifest.csv")).unwrap();
    let rows = table.deserialize::<[String; 5]>().map(Result::unwrap).filter(|row| row[4] == "test");
    rows.map(|[image, mask, label, group, _]| (set.join(image), set.join(mask), label, group)).collect()
}

/// Each frame's findings.
fn analyze(folder: &Path, input: &Path, settings: &str) -> Vec<Vec<Value>> {
    fs::write(folder.join("cart.toml"), settings).unwrap();
    let output = endocart(folder).args(["analyze", "--config", "cart.toml"]).arg(input).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    json_lines(&output).iter().map(|line| line["findings"].as_array().unwrap().clone()).collect()
}

fn bounds(image: &RgbImage, within: Rect, wanted: impl Fn(&Rgb<u8>) -> bool) -> Option<Rect> {
    let pixels = image.enumerate_pixels().filter(|&(x, y, pixel)| within.contains([x, y].into()) && wanted(pixel));
    pixels.map(|(x, y, _)| euclid::rect(x, y, 1, 1)).reduce(|a: Rect, b| a.union(&b))
}

fn lesion_in(mask: &RgbImage) -> Rect {
    bounds(mask, euclid::rect(0, 0, mask.width(), mask.height()), |pixel| pixel.0.iter().any(|&value| value > 127))
        .unwrap()
}

#[test]
fn the_polyp_of_a_real_recording_has_one_identity_no_gap_and_a_steady_label() {
    let Some(clip) = data("video/polyp.mp4") else { return };
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let [frames, unconfirmed] = ["", "markers.confirm_ms = 0"].map(|settings| analyze(folder.path(), &clip, settings));
    let polyp = |findings: &Vec<Value>| {
        findings
            .iter()
            .find(|finding| euclid::rect(250, 260, 200, 140).contains(json_rect(&finding["box"]).center()))
            .cloned()
    };
    let seen: Vec<_> =
        (125..=175).map(|frame| polyp(&frames[frame]).unwrap_or_else(|| panic!("a gap at {frame}"))).collect();
    let mut labels: Vec<_> = seen.iter().map(|finding| &finding["label"]).collect();
    labels.dedup();
    // From the start of the sightings that led to the clip's first marker.
    let first = frames.iter().position(|findings| !findings.is_empty()).unwrap();
    let added = 40 * unconfirmed[..first].iter().rev().take_while(|findings| !findings.is_empty()).count();
    println!("labels {labels:?}; confirmation adds {added} ms");
    assert!(seen.iter().all(|finding| finding["id"] == seen[0]["id"]) && labels.len() <= 2 && added <= 150);
}

#[test]
fn confirmation_removes_most_false_alarms_from_polyp_free_sequences() {
    let Some(set) = data("polypgen-normal") else { return };
    let (_turn, folder, rows) = (alone(), tempfile::tempdir().unwrap(), test_rows(&set));
    fs::create_dir(folder.path().join("videos")).unwrap();
    for sequence in rows.chunk_by(|a, b| a.3 == b.3) {
        let frames = sequence
            .iter()
            .flat_map(|row| resize(&still::open(&row.0).unwrap(), 448, 360, FilterType::Triangle).into_raw());
        fs::write(folder.path().join("frames"), frames.collect::<Vec<_>>()).unwrap();
        let parse = "filesrc location=frames ! rawvideoparse format=rgb width=448 height=360 framerate=25/1";
        gst_launch(
            folder.path(),
            &format!(
                "{parse} ! videoconvert ! jpegenc quality=95 ! avimux ! filesink location=videos/{}.avi",
                sequence[0].3
            ),
        );
    }
    let [(marked, alarms), (_, unconfirmed)] = ["", "markers.confirm_ms = 0"].map(|settings| {
        let marked: Vec<bool> =
            analyze(folder.path(), "videos".as_ref(), settings).iter().map(|found| !found.is_empty()).collect();
        (marked.iter().filter(|&&is| is).count(), marked.chunk_by(|a, b| a == b).filter(|run| run[0]).count())
    });
    println!("{marked} of {} frames marked; {alarms} alarms, and {unconfirmed} without confirmation", rows.len());
    assert!(20 * marked <= rows.len() && 10 * alarms <= 4 * unconfirmed);
}

#[test]
fn of_two_polyps_in_view_neither_takes_the_others_class() {
    let Some(set) = data("bkai") else { return };
    let (_turn, folder, rows) = (alone(), tempfile::tempdir().unwrap(), test_rows(&set));
    // The half of each image that holds its polyp, and the polyp's box in it.
    let halves = |label: &'static str| {
        rows.iter().filter(move |row| row.2 == label).filter_map(move |row| {
            let [image, mask] =
                [&row.0, &row.1].map(|path| resize(&still::open(path).unwrap(), 448, 360, FilterType::Triangle));
            let lesion = Some(lesion_in(&mask)).filter(|lesion| lesion.width() < 190)?;
            let left = lesion.center().x.saturating_sub(112).min(224);
            Some((
                crop_imm(&image, left, 0, 224, 360).to_image(),
                Rect::new([lesion.min_x() - left, lesion.min_y()].into(), lesion.size),
                label,
            ))
        })
    };
    fs::create_dir(folder.path().join("pairs")).unwrap();
    let pairs: Vec<_> = halves("neoplastic").zip(halves("non-neoplastic")).collect();
    for (number, (left, right)) in pairs.iter().enumerate() {
        let mut image = RgbImage::new(448, 360);
        replace(&mut image, &left.0, 0, 0);
        replace(&mut image, &right.0, 224, 0);
        image.save(folder.path().join(format!("pairs/{number:03}.bmp"))).unwrap();
    }
    let (mut own, mut none, mut wrong) = (0, 0, 0);
    for ((left, right), findings) in pairs.iter().zip(analyze(folder.path(), "pairs".as_ref(), "")) {
        let find = |lesion: Rect| findings.iter().find(|finding| overlap(json_rect(&finding["box"]), lesion) > 0.3);
        let (Some(a), Some(b)) = (find(left.1), find(right.1.translate([224, 0].into()))) else { continue };
        for (finding, neighbour, truth) in [(a, b, left.2), (b, a, right.2)] {
            match finding["label"].as_str() {
                None => none += 1,
                Some(label) if label == truth => own += 1,
                // The model also errs on a polyp by itself, but no error may be what it says of the neighbour.
                Some(label) => {
                    assert!(neighbour["probabilities"][label].as_f64() < Some(0.5), "{finding} borrowed its class");
                    wrong += 1;
                }
            }
        }
    }
    println!("{own} own labels, {none} none, {wrong} wrong");
    assert!(own >= 10 && 10 * wrong <= own);
}

/// A model that takes 100 ms leaves results 6 to 12 frames old at 60 Hz. Holding it while the picture pans by that
/// much gives the same, on a machine of any speed.
#[test]
fn markers_follow_a_pan_while_the_model_lags() {
    const STEP: i32 = 4;
    let Some(set) = data("kvasir") else { return };
    let settings = "latency = { max_video_ms = 10000, max_result_age_ms = 10000 }\nmarkers.confirm_ms = 0\n\
                    labels.classes = { neoplastic = '.', non-neoplastic = '.' }\npicture.area = [200, 10, 420, 340]";
    let area: Rect = euclid::rect(200, 10, 420, 340);
    let scenes = test_rows(&set).into_iter().filter_map(|row| {
        let [image, mask] =
            [&row.0, &row.1].map(|path| resize(&still::open(path).unwrap(), 540, 460, FilterType::Triangle));
        let lesion = lesion_in(&mask);
        euclid::rect(118, 118, 304, 224).contains_rect(&lesion).then_some((image, lesion))
    });
    let scenes: Vec<_> = scenes.take(12).collect();
    let [following, fixed] = [true, false].map(|follows| {
        let (mut cart, mut distances) =
            (Cart::fed(&format!("{settings}\nmarkers.follow_motion = {follows}")), Vec::new());
        for ((image, lesion), way) in
            scenes.iter().zip([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1]].iter().cycle())
        {
            let distance = |cart: &mut Cart, frames: i32| {
                let ([x, y], mut screen) =
                    (way.map(|way| (60 + way * STEP * frames) as u32), RgbImage::new(WIDTH, HEIGHT));
                replace(&mut screen, &*crop_imm(image, x, y, 420, 340), 200, 10);
                let is_marker = |pixel: &Rgb<u8>| pixel[0] < 60 && pixel[1] > 200 && pixel[2] > 150;
                let marker = bounds(&cart.show(&screen), around(area, -8), is_marker)?;
                let truth: Point = lesion.to_f32().center() + euclid::vec2(200.0 - x as f32, 10.0 - y as f32);
                Some((marker.to_f32().center() - truth).length())
            };
            // The second result from now on is of this scene.
            let results =
                until(|| (distance(&mut cart, 0), cart.status()).1.model.map(|_| cart.status().results.results));
            until(|| (distance(&mut cart, 0), cart.status()).1.results.results.ge(&(results + 3)).then_some(()));
            let analysis = cart.status().analysis_pid.unwrap();
            signal(analysis, Signal::STOP);
            if distance(&mut cart, 0).is_some() {
                distances.extend((6..=12).map(|frames| distance(&mut cart, frames).expect("a pan is no cut")));
            }
            signal(analysis, Signal::CONT);
        }
        assert!(distances.len() >= 28);
        distances.iter().sum::<f32>() / distances.len() as f32
    });
    println!("{} scenes: {following:.1} px from the lesion, and {fixed:.1} px without following", scenes.len());
    assert!(2.0 * following <= fixed);
}
