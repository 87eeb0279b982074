//! `analyze --report`, `procedures` and `score`.

use std::fs;
use std::path::Path;
use std::process::Output;

use endocart::procedure::record::Record;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kit::list::Shot::{Gut, Lesion, Room};
use crate::kit::list::{LESION_RADIUS, Shot, shows_a_room, write_video};
use crate::kit::*;
use crate::study::{files, video_frames};

fn folder_with(shots: &[(Shot, u32)], settings: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    models::dye_in_body(folder.path());
    fs::write(folder.path().join("cart.toml"), format!("models.colon = 'body.toml'\n{settings}")).unwrap();
    write_video(&folder.path().join("list.mkv"), shots);
    folder
}

fn run(folder: &TempDir, words: &str) -> Output {
    let config: &[&str] = if words.starts_with("procedures") { &[] } else { &["--config", "cart.toml"] };
    endocart(folder.path()).args(words.split(' ')).args(config).output().unwrap()
}

fn read(folder: &Path) -> Record {
    endocart::record::read(&folder.join("procedure.json")).unwrap()
}

#[test]
fn a_list_gives_a_folder_for_each_patient_with_no_pixel_of_the_room_or_the_text() {
    let first = [(Room, 2), (Gut(1), 2), (Lesion(1, 300), 2), (Gut(2), 4), (Lesion(2, 500), 2)];
    let fetching_a_polyp = [(Room, 3), (Gut(2), 2)];
    let second = [(Room, 125), (Gut(3), 2), (Lesion(3, 400), 2), (Room, 1)];
    let shots = [&first[..], &fetching_a_polyp, &second].concat();
    let folder = folder_with(&shots, "record = { pictures = true, video = true }");
    let output = run(&folder, "analyze list.mkv --report out");
    assert!(output.status.success(), "{}", stderr(&output));
    assert_eq!(files(&folder.path().join("out")), ["list_001", "list_002"]);

    for (name, times, lesions_s) in
        [("list_001", [2.0, 17.0], &[4.0, 10.0][..]), ("list_002", [142.0, 146.0], &[144.0])]
    {
        let stored = folder.path().join("out").join(name);
        let record = read(&stored);
        let is_near = |found: f64, wanted: f64| (found - wanted).abs() < 0.6;
        assert!(is_near(record.start_s, times[0]) && is_near(record.end_s, times[1]), "{record:?}");
        assert_eq!((record.lesions.len(), record.pictures.len()), (lesions_s.len(), lesions_s.len()));
        assert!(record.lesions.iter().zip(lesions_s).all(|(lesion, &time)| is_near(lesion.first_s, time)));
        let frames = video_frames(&stored.join("video.mkv"));
        assert!(frames.len() > 20 && !frames.iter().any(shows_a_room));
        for picture in &record.pictures {
            let image = image::open(stored.join(&picture.file)).unwrap().into_rgb8();
            let [x, y, width, height] = picture.bounds.unwrap();
            let [x, y] = [(x + width / 2.0) * image.width() as f32, (y + height / 2.0) * image.height() as f32];
            assert!(image.width().abs_diff(432) < 8 && image.get_pixel(x as u32, y as u32)[2] > 200);
        }
    }

    let table = stdout(&run(&folder, "procedures out"));
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    let lesions = rows[0].iter().position(|&name| name == "lesions").unwrap();
    assert_eq!((rows.len(), rows[1][0], rows[1][lesions], rows[2][lesions]), (3, "list_001", "2", "1"));
    assert!(stderr(&run(&folder, "analyze list.mkv --report out")).contains("never replaced"));
}

#[test]
fn a_report_holds_no_picture_unless_asked_for() {
    let folder = folder_with(&[(Lesion(1, 300), 2)], "");
    assert!(run(&folder, "analyze list.mkv --report out").status.success());
    let stored = folder.path().join("out/list_001");
    assert_eq!(files(&stored), ["lesions.csv", "procedure.json", "report.html"]);
    assert!(
        read(&stored).lesions.len() == 1 && !fs::read_to_string(stored.join("report.html")).unwrap().contains("<img")
    );
}

#[test]
fn a_record_of_format_1_opens_whole_and_a_later_format_is_refused() {
    let text = include_str!("../stored/procedure-1.json");
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("procedure.json"), text).unwrap();
    let reread: Value = serde_json::from_str(&serde_json::to_string(&read(folder.path())).unwrap()).unwrap();
    for (key, value) in serde_json::from_str::<Value>(text).unwrap().as_object().unwrap() {
        assert_eq!(&reread[key], value, "{key}");
    }
    fs::write(folder.path().join("procedure.json"), text.replace("\"format\": 1", "\"format\": 99")).unwrap();
    let output = run(&folder, "procedures .");
    assert!(!output.status.success() && stderr(&output).contains("format is 99"));
}

/// Frames 10 to 29 show a lesion at x = 300, and frames 40 to 49 something at x = 500 that the truth denies.
fn scored_folder() -> TempDir {
    folder_with(
        &[(Gut(1), 1), (Lesion(1, 300), 2), (Gut(1), 1), (Lesion(1, 500), 1), (Gut(1), 1)],
        "markers.confirm_ms = 0",
    )
}

fn score(folder: &TempDir, truth: &str) -> Result<Value, String> {
    fs::write(folder.path().join("truth.csv"), truth).unwrap();
    let output = run(folder, "score list.mkv --truth truth.csv --json");
    if output.status.success() { Ok(json_lines(&output)[0]["settings"][1].clone()) } else { Err(stderr(&output)) }
}

#[test]
fn boxes_and_spans_are_scored_as_a_count_by_hand_gives() {
    let folder = scored_folder();
    let (side, top) = (2 * LESION_RADIUS, HEIGHT / 2 - LESION_RADIUS);
    let row = |lesion: &str, x: u32, frame: u32| {
        format!("list.mkv,{lesion},{frame},{},{top},{side},{side}\n", x - LESION_RADIUS)
    };
    // The first is annotated from five frames before it shows, and the second is somewhere else.
    let rows: String =
        (5..30).map(|frame| row("a", 300, frame)).chain((40..45).map(|frame| row("b", 250, frame))).collect();
    let boxes = score(&folder, &format!("video,lesion,frame,x,y,width,height\n{rows}")).unwrap();
    let counts = |score: &Value| {
        let alarms: Vec<&Value> =
            score["false_alarms"].as_array().unwrap().iter().map(|alarms| &alarms["count"]).collect();
        json!([
            score["lesions_found"],
            score["frames_found"],
            score["lesion_frames"],
            score["first_detection_s"]["value"],
            alarms
        ])
    };
    assert_eq!(counts(&boxes), json!([1, 20, 30, 0.5, [1, 1, 1, 1, 0]]));
    assert_eq!((&boxes["sensitivity"], &boxes["per_lesion"]["value"]), (&json!("normal"), &json!(0.5)));
    assert!((boxes["false_alarms"][0]["per_minute"]["value"].as_f64().unwrap() - 10.0).abs() < 0.2);

    let spans = score(&folder, "start_s,end_s\n0.5,2.9\n").unwrap();
    assert_eq!(counts(&spans), json!([1, 20, 25, 0.5, [1, 1, 1, 1, 0]]));
    assert!((60.0 * spans["minutes"].as_f64().unwrap() - 3.5).abs() < 0.1);
    for saved in [
        "\u{feff}Polyps of the list\r\n\r\nVideo;Start s;End s\r\nLIST;0,5;0:02,9\r\n;;\r\n",
        "file\tfirst_frame\tlast_frame\nC:\\videos\\list.mkv\t5\t29\n",
    ] {
        assert_eq!(score(&folder, saved), Ok(spans.clone()), "{saved}");
    }
    assert!(stdout(&run(&folder, "score list.mkv --truth truth.csv")).contains("80.0%, 20/25"));
}

#[test]
fn a_truth_that_would_mislead_is_refused_with_its_cause() {
    let folder = scored_folder();
    for (truth, cause) in [
        ("when,what\n1,2\n", "no header"),
        ("start_s\n1\n", "needs both"),
        ("frame,x,y,width\n1,2,3,4\n", "a box needs"),
        ("start_s,end_s\n\n2,1\n", "line 3: it ends before"),
        ("start_s,end_s\n1,5,2,5\n", "more cells"),
        ("start_s,end_s,x,y,width,height\n1,2,,,,\n", "has no box"),
        ("start_s,end_s\n100,200\n", "after the end"),
        ("video,start_s,end_s\nlits.mkv,1,2\n", "`lits.mkv`"),
        ("frame,x,y,width,height\n10,0.4,0.4,0.2,0.2\n", "not in pixels"),
        ("frame,x,y,width,height\n10,900,400,90,90\n", "outside the frames"),
        ("frame,x,y,width,height\n10,9,9,9,9\n10,50,9,9,9\n", "`lesion` column"),
        ("frame,x,y,width,height\n10,9,9,9,9\n15,9,9,9,9\n20,9,9,9,9\n", "list every frame"),
    ] {
        let said = score(&folder, truth).unwrap_err();
        assert!(said.contains(cause), "{truth}: {said}");
    }
}
