//! Tests on public images, which are not part of this repository. `ENDOCART_DATA` names their folder.

use std::fs;
use std::path::{Path, PathBuf};

use endocart::pixels::geometry::{Point, Rect};
use endocart::pixels::still;
use image::imageops::{FilterType, crop_imm, replace, resize};
use image::{Rgb, RgbImage};
use rustix::process::Signal;
use serde_json::Value;

use crate::kit::*;

/// The image, mask, label and group of each test row.
pub fn test_rows(set: &Path) -> Vec<(PathBuf, PathBuf, String, String)> {
    let mut table = csv::Reader::from_path(set.join("manifest.csv")).unwrap();
    let rows = table.deserialize::<[String; 5]>().map(Result::unwrap).filter(|row| row[4] == "test");
    rows.map(|[image, mask, label, group, _]| (set.join(image), set.join(mask), label, group)).collect()
}

/// Each frame's findings.
pub fn analyze(folder: &Path, input: &Path, settings: &str) -> Vec<Vec<Value>> {
    fs::write(folder.join("cart.toml"), settings).unwrap();
    let output = endocart(folder).args(["analyze", "--config", "cart.toml"]).arg(input).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    json_lines(&output).iter().map(|line| line["findings"].as_array().unwrap().clone()).collect()
}

fn bounds(image: &RgbImage, within: Rect, wanted: impl Fn(&Rgb<u8>) -> bool) -> Option<Rect> {
    let pixels = image.enumerate_pixels().filter(|&(x, y, pixel)| within.contains([x, y].into()) && wanted(pixel));
    pixels.map(|(x, y, _)| euclid::rect(x, y, 1, 1)).reduce(|a: Rect, b| a.union(&b))
}

pub fn lesion_in(mask: &RgbImage) -> Rect {
    bounds(mask, euclid::rect(0, 0, mask.width(), mask.height()), |pixel| pixel.0.iter().any(|&value| value > 127))
        .unwrap()
}

#[test]
fn photographs_are_not_marked_and_the_gut_is_analysed() {
    let Some(data) = data(".") else { return };
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let lines = |sets: &[&str]| {
        let images = sets.iter().flat_map(|set| test_rows(&data.join(set))).map(|row| row.0);
        json_lines(&endocart(folder.path()).arg("analyze").args(images).output().unwrap())
    };
    let (outside, gut) = (lines(&["outside"]), lines(&["other-gut", "hard-normal", "polypgen-normal", "polypgen"]));
    let marked = outside.iter().filter(|line| line["findings"] != serde_json::json!([])).count();
    let called_outside = outside.iter().filter(|line| line["reason"] == "outside the body").count();
    let unanalysed = gut.iter().filter(|line| line["mode"].is_null()).count();
    println!("of {} photographs, {marked} marked and {called_outside} called outside", outside.len());
    println!("of {} gut images, {unanalysed} not analysed", gut.len());
    assert!(100 * marked <= outside.len() && 10 * called_outside >= 9 * outside.len() && 200 * unanalysed <= gut.len());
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
