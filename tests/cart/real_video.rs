//! Marks and classes on public recordings, and on videos made from public images. `ENDOCART_DATA` names their folder.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use endocart::daemon::status::{Analysis, Status};
use endocart::findings::tracker::Tracker;
use endocart::inference::{bundled, select};
use endocart::model::card::{Card, Mode};
use endocart::model::sensitivity::Sensitivity;
use endocart::pipeline::analyser::{Analyser, Untimed};
use endocart::pipeline::routing::Target;
use endocart::pixels::frame::Frame;
use endocart::pixels::geometry::Rect;
use endocart::pixels::still;
use endocart::scene::motion::Texture;
use endocart::time::Timestamp;
use image::imageops::{FilterType, crop_imm, fast_blur, replace, resize};
use image::{Rgb, RgbImage};
use serde_json::Value;

use crate::kit::*;
use crate::real_data::{analyze, lesion_in, test_rows};

/// Of the videos that are made here, at 25 frames a second.
const SIZE: (u32, u32) = (448, 360);
const FRAME_MS: u64 = 40;

/// Each recording, its frame rate, and the frames in which its polyp is clear (model-labelled).
const CLIPS: [(&str, usize, RangeInclusive<usize>); 3] =
    [("polyp.mp4", 25, 125..=175), ("sessile.mp4", 30, 0..=207), ("stalked.mp4", 30, 0..=335)];

fn open(path: &Path) -> RgbImage {
    resize(&still::open(path).unwrap(), SIZE.0, SIZE.1, FilterType::Triangle)
}

/// The scope drifts over a still by a pixel a frame.
fn pan(image: &RgbImage, frames: u32) -> Vec<RgbImage> {
    let larger = resize(image, SIZE.0 + frames, SIZE.1 + frames, FilterType::Triangle);
    (0..frames).map(|step| crop_imm(&larger, step, step, SIZE.0, SIZE.1).to_image()).collect()
}

/// Each frame's findings, from `endocart analyze` with the default settings.
fn analyze_frames(frames: &[RgbImage]) -> Vec<Vec<Value>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("frames"), frames.iter().flat_map(|frame| frame.iter().copied()).collect::<Vec<_>>())
        .unwrap();
    let parse = format!("rawvideoparse format=rgb width={} height={} framerate=25/1", SIZE.0, SIZE.1);
    let write = "videoconvert ! jpegenc quality=95 ! avimux ! filesink location=video.avi";
    gst_launch(folder.path(), &format!("filesrc location=frames ! {parse} ! {write}"));
    analyze(folder.path(), "video.avi".as_ref(), "")
}

#[test]
fn the_daemon_outlines_the_polyp_of_a_real_recording() {
    let Some(clip) = data("video/polyp.mp4") else { return };
    let settings = format!("display.pipeline = 'video/x-raw,format=RGB ! filesink location=shown'\n{UNHURRIED}");
    let mut setup = Setup::new(&settings).logged();
    setup.command.arg("--input").arg(clip);
    let mut cart = setup.start();
    assert!(cart.until_exit().success(), "{}", cart.log());
    let shown = fs::read(cart.path("shown")).unwrap();
    // The polyp is clear from frame 125 to 175 of 181. Counted from the end, in case a busy machine dropped frames.
    let frames =
        shown.rchunks(560 * 480 * 3).skip(5).take(51).map(|frame| RgbImage::from_raw(560, 480, frame.into()).unwrap());
    let marked = frames.filter(|frame| green(frame, euclid::rect(150, 200, 380, 250)) > 200).count();
    assert!(marked * 100 >= 80 * 51, "{marked} of 51 frames are marked");
}

#[test]
fn the_polyps_of_real_recordings_are_marked_without_blinking_and_get_a_class() {
    let Some(clips) = data("video") else { return };
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let mut classed_in_time = 0;
    for (name, rate, clear) in CLIPS {
        let frames = analyze(folder.path(), &clips.join(name), "");
        let is_marked: Vec<bool> = frames[clear.clone()].iter().map(|findings| !findings.is_empty()).collect();
        let marked = is_marked.iter().filter(|&&is| is).count();
        let runs: Vec<_> = is_marked.chunk_by(|a, b| a == b).collect();
        let gaps: Vec<_> = runs.windows(3).filter(|three| !three[1][0]).map(|three| three[1].len()).collect();
        let classed = frames[clear].iter().position(|findings| findings.iter().any(|found| found["label"].is_string()));
        println!(
            "{name}: {marked} of {} marked, gaps of {gaps:?} frames, a class from frame {classed:?}",
            is_marked.len()
        );
        assert!(10 * marked >= 9 * is_marked.len() && gaps.iter().all(|gap| 5 * gap >= rate));
        classed_in_time += u32::from(classed.is_some_and(|frame| frame <= 2 * rate));
        if name == "polyp.mp4" {
            assert!(frames[177..].iter().all(Vec::is_empty), "a marker stays on the white-out");
        }
    }
    assert!(classed_in_time >= 2);
}

/// What is marked on polyp-free videos.
#[derive(Debug, Default)]
struct FalsePositives {
    alarms: BTreeSet<(usize, u32)>,
    frames: u32,
    frames_with_a_class: u32,
}

/// With the default confirmation, and with a fixed 100 ms on the same readings.
fn false_positives(videos: impl Iterator<Item = Vec<RgbImage>>) -> [FalsePositives; 2] {
    let mut analyser = Analyser::load(&bundled::model(Mode::Colon), &select::Settings::default(), &mut |_| {}).unwrap();
    let cards = [analyser.card.clone(), Card { calibration: None, ..analyser.card.clone() }];
    let mut tallies: [FalsePositives; 2] = Default::default();
    for (video, frames) in videos.enumerate() {
        let mut trackers = [(); 2].map(|()| Tracker::new(Duration::from_millis(100), Sensitivity::Normal));
        for (number, frame) in (0..).zip(&frames) {
            let target = Target::new(Mode::Colon, euclid::rect(0, 0, SIZE.0, SIZE.1));
            let seen = analyser.observe(&Frame::from(frame), target, &mut Untimed).unwrap();
            let (now, texture) =
                (Timestamp::from_millis(number * FRAME_MS), Texture::new(&seen.luma_thumbnail, target.area));
            for ((tracker, card), tally) in trackers.iter_mut().zip(&cards).zip(&mut tallies) {
                let marked = tracker.observe(card, now, &texture, seen.reading.clone()).findings;
                tally.alarms.extend(marked.iter().map(|finding| (video, finding.id)));
                tally.frames += u32::from(!marked.is_empty());
                tally.frames_with_a_class += u32::from(marked.iter().any(|finding| finding.label(card).is_some()));
            }
        }
    }
    tallies
}

#[test]
fn confirmation_by_evidence_raises_no_more_false_alarms_than_a_fixed_wait_and_they_seldom_get_a_class() {
    let Some(data) = data(".") else { return };
    let (_turn, rows) = (alone(), test_rows(&data.join("polypgen-normal")));
    let sequences = rows.chunk_by(|a, b| a.3 == b.3).map(|rows| rows.iter().map(|row| open(&row.0)).collect());
    let pans = test_rows(&data.join("hard-normal")).into_iter().map(|row| pan(&open(&row.0), 25));
    for (name, [evidence, fixed]) in [("sequences", false_positives(sequences)), ("pans", false_positives(pans))] {
        println!("{name}: {evidence:?}; with a fixed wait {fixed:?}");
        assert!(evidence.alarms.len() <= fixed.alarms.len() && 10 * evidence.frames_with_a_class <= evidence.frames);
    }
}

/// BKAI's test polyps of one class, each with its box.
fn polyps(set: &Path, label: &'static str) -> impl Iterator<Item = (RgbImage, Rect)> + use<> {
    test_rows(set).into_iter().filter(move |row| row.2 == label).map(|row| (open(&row.0), lesion_in(&open(&row.1))))
}

#[test]
fn after_red_out_or_a_blurred_move_a_polyp_inherits_neither_identity_nor_class() {
    let Some(set) = data("bkai") else { return };
    let _turn = alone();
    let red_out = RgbImage::from_pixel(SIZE.0, SIZE.1, Rgb([200, 60, 45]));
    let others: Vec<_> = polyps(&set, "non-neoplastic").collect();
    let mut had_a_class = 0;
    for (number, (first, place)) in polyps(&set, "neoplastic").step_by(9).enumerate() {
        let distance = |other: &Rect| (other.center().to_i32() - place.center().to_i32()).square_length();
        let (second, _) = others.iter().min_by_key(|(_, other)| distance(other)).unwrap();
        let (before, after) = (pan(&first, 14), pan(second, 14));
        let [leaving, arriving] = [&before[13], &after[0]].map(|frame| fast_blur(frame, 6.0));
        let between = if number % 2 == 0 { red_out.clone() } else { arriving.clone() };
        let frames = analyze_frames(&[before, vec![leaving, between.clone(), between, arriving], after].concat());
        let Some(earlier) = frames[13].first() else { continue };
        had_a_class += u32::from(earlier["label"].is_string());
        assert!(frames[18..].iter().flatten().all(|finding| finding["id"] != earlier["id"]), "pair {number}");
        // No class can be earned sooner.
        assert!(frames[15..25].iter().flatten().all(|finding| finding["label"].is_null()), "pair {number}");
    }
    assert!(had_a_class >= 2);
}

#[test]
fn of_two_polyps_in_view_neither_takes_the_others_class() {
    let Some(set) = data("bkai") else { return };
    let _turn = alone();
    let half = SIZE.0 / 2;
    let halves = |label: &'static str| {
        polyps(&set, label).filter(|(_, lesion)| lesion.width() < 190).map(move |(image, lesion)| {
            crop_imm(&image, lesion.center().x.saturating_sub(half / 2).min(half), 0, half, SIZE.1).to_image()
        })
    };
    let mut video = Vec::new();
    for (left, right) in halves("neoplastic").zip(halves("non-neoplastic")).take(20) {
        let mut image = RgbImage::new(SIZE.0, SIZE.1);
        replace(&mut image, &left, 0, 0);
        replace(&mut image, &right, half.into(), 0);
        video.extend(pan(&image, 30));
    }
    let (mut own, mut none, mut wrong) = (0, 0, 0);
    for last in analyze_frames(&video).chunks(30).map(|pair| &pair[29]) {
        let on_side = |is_left: bool| last.iter().find(|found| (json_rect(&found["box"]).center().x < half) == is_left);
        let (Some(left), Some(right)) = (on_side(true), on_side(false)) else { continue };
        for (finding, neighbour, truth) in [(left, right, "neoplastic"), (right, left, "non-neoplastic")] {
            match finding["label"].as_str() {
                None => none += 1,
                Some(label) if label == truth => own += 1,
                // The model also errs on a polyp by itself, but no error may be what it says of the neighbour.
                Some(label) => {
                    assert_ne!(neighbour["label"], label, "{finding} borrowed its class");
                    wrong += 1;
                }
            }
        }
    }
    println!("{own} own labels, {none} none, {wrong} wrong");
    assert!(own >= 3 && 5 * wrong <= own);
}

#[test]
fn a_polyp_gets_no_class_through_blur_or_under_dye() {
    let Some(set) = data("bkai") else { return };
    let _turn = alone();
    let (image, _) = polyps(&set, "neoplastic").find(|(_, lesion)| (100..200).contains(&lesion.width())).unwrap();
    let mut dyed = image.clone();
    dyed.pixels_mut().for_each(|pixel| pixel.0 = [pixel[0] / 2, pixel[1], pixel[0]]);
    let has_label =
        |image: &RgbImage| analyze_frames(&pan(image, 25)).iter().flatten().any(|found| found["label"].is_string());
    assert_eq!([&image, &fast_blur(&image, 4.0), &dyed].map(has_label), [true, false, false]);
}

#[test]
fn outside_the_body_the_status_says_so_and_markers_that_were_switched_off_come_back() {
    let Some(set) = data("outside") else { return };
    let mut cart = Cart::fed(&format!("{UNHURRIED}\nmarkers.back_on_after_s = 1"));
    let mut rooms = test_rows(&set).into_iter().cycle().map(|row| {
        let mut screen = RgbImage::new(WIDTH, HEIGHT);
        replace(&mut screen, &open(&row.0), 190, 0);
        screen
    });
    let mut play_until = |cart: &mut Cart, holds: fn(&Status) -> bool| {
        until(|| {
            cart.show(&rooms.next().unwrap());
            Some(cart.status()).filter(holds)
        })
    };
    let status = play_until(&mut cart, |status| status.reason.as_deref() == Some("outside the body"));
    assert_eq!(status.analysis, Analysis::Paused);
    assert!(stdout(&cart.ctl("markers off")).contains("markers off"));
    assert_eq!(play_until(&mut cart, |status| status.switches.markers).frames.marked, 0);
}
