//! Procedures in the running daemon: marks, records, arms, events, and disks that fail.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use endocart::daemon::controls::client::{self, Request};
use endocart::daemon::status::Analysis;
use endocart::daemon::study::Storage;
use endocart::procedure::record::{Ending, Record, Subject};
use endocart::procedure::{self, Arm, Mark};
use image::RgbImage;
use rustix::process::Signal;
use serde_json::Value;

use crate::kit::list::{Shot, looped_source, put_on_air};
use crate::kit::*;

const EVERYTHING: &str = "record = { folder = 'stored', pictures = true, video = true }";
const LESION: Shot = Shot::Lesion(1, 400);

fn setup(shot: Shot, settings: &str) -> Setup {
    let source = looped_source();
    let setup = Setup::new(&format!(
        "capture.pipeline = '{source}'\ndisplay.pipeline = 'fakesink'\nmodels.colon = 'body.toml'\n{UNHURRIED}\n{settings}"
    ));
    models::dye_in_body(setup.folder.path());
    put_on_air(setup.folder.path(), shot);
    setup
}

fn folders(root: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = fs::read_dir(root).into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    found.retain(|path| path.is_dir());
    found.sort();
    found
}

pub fn files(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
fn until_stored(cart: &Cart, holds: impl Fn(&Record) -> bool) -> (PathBuf, Record) {
    until(|| {
        let read =
            |folder: PathBuf| Some((folder.clone(), endocart::record::read(&folder.join("procedure.json")).ok()?));
        folders(&cart.path("stored")).into_iter().filter_map(read).find(|(_, record)| holds(record))
    })
}

/// The pictures that a player gets out of a stored video.
pub fn video_frames(file: &Path) -> Vec<RgbImage> {
    let pipeline = format!(
        "filesrc location={} ! matroskademux ! avdec_h264 ! videoconvert ! videoscale \
         ! video/x-raw,format=RGB,width=108,height=86 ! fdsink",
        file.file_name().unwrap().display()
    );
    let bytes = gst_launch(file.parent().unwrap(), &pipeline);
    bytes.chunks_exact(108 * 86 * 3).map(|frame| RgbImage::from_raw(108, 86, frame.into()).unwrap()).collect()
}

fn recorder_of(cart: &Cart) -> u32 {
    until(|| cart.recorder())
}

fn assert_frames_flow(cart: &Cart) {
    let before = cart.status();
    cart.until_status(|status| status.frames.marked > before.frames.marked + 10);
}

#[test]
fn a_procedure_is_named_marked_streamed_and_stored_and_its_study_id_stays_text() {
    let cart = setup(Shot::Room, EVERYTHING).start();
    cart.until_status(|status| status.reason.as_deref() == Some("outside the body"));
    let mut reader =
        Process::spawn(endocart(cart.folder.path()).args(["events", "--config", "cart.toml"]).stdout(Stdio::piped()));
    let lines = BufReader::new(reader.stdout.take().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut next = |kind: &str| events.find(|event| event["event"] == kind).unwrap();
    next("analysis");
    assert!(stderr(&cart.ctl("caecum")).contains("no procedure is running"));

    put_on_air(cart.folder.path(), Shot::Gut(1));
    next("procedure_started");
    until_stored(&cart, |_| true);
    for order in ["procedure start =1+1<b>../x", "caecum", "sound off", "snapshot"] {
        assert!(cart.ctl(order).status.success(), "{order}");
    }
    put_on_air(cart.folder.path(), LESION);
    assert_eq!(next("lesion_found")["study_id"], "=1+1<b>../x");
    cart.until_status(|status| status.study.withdrawal_s > Some(2.0));
    until_stored(&cart, |record| record.pictures.len() == 2);
    assert!(cart.ctl("false-alarm").status.success() && cart.ctl("procedure end").status.success());
    assert_eq!(next("procedure_ended")["ending"], "by-hand");

    let (folder, record) = until_stored(&cart, |record| record.ending == Ending::ByHand);
    until(|| fs::read_to_string(folder.join("report.html")).unwrap().contains("Ended by hand").then_some(()));
    assert_eq!(folders(&cart.path("stored")), [cart.path(&format!("stored/{}_%3D1%2B1%3Cb%3E%2E%2E%2Fx", record.id))]);
    assert_eq!(
        files(&folder),
        ["lesion-01.jpg", "lesions.csv", "procedure.json", "report.html", "snapshot-01.jpg", "video.mkv"]
    );
    assert!(record.start_s == 0.0 && record.started.is_some() && record.withdrawal_s > Some(2.0));
    assert!(record.lesions[0].false_alarm && record.picture_of(Subject::Lesion(1)).is_some());
    assert!(fs::read_to_string(folder.join("lesions.csv")).unwrap().contains(",'=1+1<b>../x,"));
    let page = fs::read_to_string(folder.join("report.html")).unwrap();
    assert!(page.contains("=1+1&lt;b&gt;../x") && !page.contains("<b>../x") && page.contains("Switched: sound off"));
    assert!(page.contains(record.models[0].sha256.values().next().unwrap()));
    let frames = video_frames(&folder.join("video.mkv"));
    assert!(frames.len() > 10 && !frames.iter().any(list::shows_a_room));
    // The markers are green too.
    assert!(!list::shows_a_room(&image::open(folder.join("lesion-01.jpg")).unwrap().into_rgb8()));
    assert!(!cart.run("status").stdout.windows(4).any(|text| text == b"=1+1"));
}

#[test]
fn nothing_is_stored_that_was_not_asked_for() {
    let mut cart = setup(LESION, "").start();
    cart.until_status(|status| status.study.procedure.is_some() && status.frames.marked > 10);
    let before = files(cart.folder.path());
    assert!(stdout(&cart.ctl("snapshot")).contains("nothing is stored"));
    assert_frames_flow(&cart);
    assert_eq!(files(cart.folder.path()), before);

    cart.edit_config(|text| text + "record.folder = 'stored'");
    assert!(cart.ctl("reload").status.success() && cart.ctl("snapshot").status.success());
    let (folder, _) = until_stored(&cart, |record| record.lesions.len() == 1);
    assert_frames_flow(&cart);
    signal(cart.daemon.id(), Signal::TERM);
    assert!(cart.until_exit().success());
    until_stored(&cart, |record| record.ending == Ending::Stopped);
    until(|| (files(&folder) == ["lesions.csv", "procedure.json", "report.html"]).then_some(()));
    assert!(!fs::read_to_string(folder.join("report.html")).unwrap().contains("<img"));
}

#[test]
fn a_model_that_cannot_tell_a_room_from_the_body_gets_no_pixel_stored() {
    let setup = setup(LESION, EVERYTHING);
    models::dye(setup.folder.path());
    fs::rename(setup.path("dye.toml"), setup.path("body.toml")).unwrap();
    let cart = setup.start();
    cart.until_status(|status| status.study.storage == Storage::NoPictures);
    let (_, record) = until_stored(&cart, |record| record.end_s > 3.0);
    assert!(record.lesions.len() == 1 && record.pictures.is_empty() && record.videos.is_empty());
}

#[test]
fn a_record_and_its_video_are_readable_after_every_process_is_killed() {
    let mut cart = setup(LESION, EVERYTHING).start();
    let (folder, saved) = until_stored(&cart, |record| record.end_s > 4.0 && !record.videos.is_empty());
    signal(recorder_of(&cart), Signal::KILL);
    cart.daemon.kill_and_wait();
    let record = endocart::record::read(&folder.join("procedure.json")).unwrap();
    assert!(record.ending == Ending::Unfinished && record.end_s >= saved.end_s && record.lesions.len() == 1);
    assert!(fs::read_to_string(folder.join("report.html")).unwrap().contains("not closed"));
    assert!(video_frames(&folder.join("video.mkv")).len() > 5);

    cart.restart();
    until_stored(&cart, |other| other.id != record.id);
    assert_eq!(endocart::record::read(&folder.join("procedure.json")).unwrap(), record);
}

#[test]
fn a_recorder_that_is_killed_is_replaced_and_keeps_what_was_stored() {
    let cart = setup(LESION, EVERYTHING).start();
    until_stored(&cart, |record| !record.videos.is_empty() && !record.pictures.is_empty());
    signal(recorder_of(&cart), Signal::KILL);
    let (_, record) = until_stored(&cart, |record| record.videos.len() == 2);
    assert_eq!((&record.videos[..], record.pictures.len()), (&["video.mkv".into(), "video-2.mkv".into()][..], 1));
}

#[test]
fn a_blocked_disk_is_reported_touches_no_frame_and_gets_the_procedures_afterwards() {
    let cart = setup(LESION, EVERYTHING).with_fault_injection().start();
    until_stored(&cart, |record| !record.lesions.is_empty());
    let hang = cart.inject("disk.hang");
    cart.until_status(|status| status.study.storage == Storage::Stalled);
    assert!(cart.ctl("snapshot").status.success());
    assert_frames_flow(&cart);
    let recorder = recorder_of(&cart);
    signal(recorder, Signal::STOP);
    assert!(cart.ctl("procedure end").status.success() && cart.ctl("procedure start next").status.success());
    assert_frames_flow(&cart);
    signal(recorder, Signal::CONT);
    drop(hang);
    let (_, record) = until_stored(&cart, |record| record.ending == Ending::ByHand);
    assert!(record.picture_of(Subject::Snapshot(1)).is_some());
    assert!(serde_json::to_string(&record.timeline).unwrap().contains("recorder-stalled"));
    until_stored(&cart, |record| record.study_id.is_some());
    cart.until_status(|status| status.study.storage == Storage::Working);
}

#[test]
fn a_disk_that_is_not_mounted_is_reported_and_not_made_up_for() {
    let cart = setup(LESION, "record.folder = 'disk/stored'").start();
    cart.until_status(|status| status.study.storage == Storage::Failed && status.study.procedure.is_some());
    assert!(stdout(&cart.run("doctor")).contains("mount the disk") && cart.ctl("procedure end").status.success());
    assert_frames_flow(&cart);
    assert!(!cart.path("disk").exists());
    fs::create_dir(cart.path("disk")).unwrap();
    until(|| folders(&cart.path("disk/stored")).pop());
    cart.until_status(|status| status.study.storage == Storage::Working);
}

#[test]
fn records_that_wait_for_a_disk_outlive_the_recorder_and_follow_a_corrected_folder() {
    let cart = setup(LESION, "record.folder = 'mistyped/stored'").logged().start();
    cart.until_status(|status| status.study.storage == Storage::Failed);
    assert!(cart.ctl("procedure start Roe").status.success() && cart.ctl("procedure end").status.success());
    assert_frames_flow(&cart);
    signal(recorder_of(&cart), Signal::KILL);
    cart.edit_config(|text| text.replace("mistyped/", ""));
    assert!(cart.ctl("reload").status.success());
    until_stored(&cart, |record| record.ending == Ending::ByHand && record.study_id.is_some());
    assert!(!cart.log().contains("Roe"));
}

#[test]
fn a_full_disk_is_reported_touches_no_frame_and_costs_nothing_that_was_stored() {
    struct Mount(PathBuf);
    impl Drop for Mount {
        fn drop(&mut self) {
            let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
        }
    }
    let setup = setup(LESION, EVERYTHING);
    fs::create_dir(setup.path("stored")).unwrap();
    let mounted =
        Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(setup.path("stored")).output();
    let mounted = mounted.ok().filter(|output| output.status.success()).map(|_| Mount(setup.path("stored")));
    let Some(_mount) = or_skip(mounted.ok_or("this user may not mount a small disk")) else { return };
    let cart = setup.start();
    let (folder, saved) = until_stored(&cart, |record| record.end_s > 3.0 && !record.videos.is_empty());
    fs::write(cart.path("stored/ballast"), vec![0; 16 << 20]).unwrap_err();
    cart.until_status(|status| status.study.storage == Storage::DiskFull);
    assert_frames_flow(&cart);
    assert!(until_stored(&cart, |_| true).1.end_s >= saved.end_s && video_frames(&folder.join("video.mkv")).len() > 5);
    fs::remove_file(cart.path("stored/ballast")).unwrap();
    until_stored(&cart, |record| record.videos.len() == 2);
    cart.until_status(|status| status.study.storage == Storage::Working);
}

#[test]
fn the_shadow_arm_shows_and_sounds_the_same_whether_or_not_the_model_finds_a_lesion() {
    let screen = &list::screens(LESION)[0];
    let shown = [("0.001", 1), ("0.2", 0)].map(|(least_area, lesions)| {
        let settings = format!(
            "capture.pipeline = '{}'\nmodels.colon = 'body.toml'\n{UNHURRIED}\n{EVERYTHING}\nstudy.arm = 'Shadow'\n\
             markers.attention = true\nsound.pipeline = 'filesink location=chimes'",
            frozen("RGB")
        );
        let setup = Setup::new(&settings).screen(screen);
        models::dye_in_body(setup.folder.path());
        let card = fs::read_to_string(setup.path("body.toml")).unwrap();
        fs::write(setup.path("body.toml"), format!("{card}\nthresholds.area = {least_area}")).unwrap();
        let mut cart = setup.start();
        until(|| (cart.until_frame(|_| true), cart.status()).1.still.then_some(()));
        assert!(cart.ctl("procedure start").status.success());
        let results = cart.status().results.results;
        until(|| ((cart.until_frame(|_| true), cart.status()).1.results.results > results + 20).then_some(()));
        let answer = stderr(&cart.ctl("false-alarm"));
        let frame = until(|| {
            let frames = [(); 3].map(|()| cart.until_frame(|frame| !is_notice(frame)));
            let status = cart.status();
            (status.study.storage == Storage::Working && frames[0] == frames[2]).then(|| frames[0].clone())
        });
        until_stored(&cart, |record| record.arm == Arm::Shadow && record.lesions.len() == lesions);
        assert!(cart.status().frames.marked == 0 && !cart.path("chimes").exists());
        (frame, answer)
    });
    assert!(shown[0] == shown[1] && shown[0].0 != *screen);
}

#[test]
fn an_arm_survives_a_restart_until_the_configuration_names_another() {
    let mut cart = setup(LESION, "record.folder = 'stored'\nstudy.arm = 'full'").start();
    cart.until_status(|status| status.frames.marked > 0);
    assert!(stdout(&cart.ctl("arm shadow")).contains("arm shadow"));
    cart.restart();
    until_stored(&cart, |record| record.arm == Arm::Shadow && record.lesions.len() == 1);
    assert_eq!(cart.status().frames.marked, 0);
    cart.edit_config(|text| text.replace("'full'", "'detect'"));
    cart.restart();
    assert_eq!(cart.until_status(|status| status.frames.marked > 0).switches.arm, Arm::Detect);
    cart.edit_config(|text| text.replace("'detect'", "'full'"));
    cart.restart();
    assert_eq!(cart.status().switches.arm, Arm::Full);
}

#[test]
fn a_slow_reader_of_events_is_told_what_it_lost_and_holds_up_nothing() {
    const SNAPSHOTS: u64 = 1500;
    let cart = setup(Shot::Gut(1), "").start();
    cart.until_status(|status| status.analysis == Analysis::Active && status.study.procedure.is_some());
    let events = client::events(&cart.socket()).unwrap();
    for _ in 0..SNAPSHOTS {
        client::ask::<String>(&cart.socket(), Request::Procedure(procedure::Command::Mark(Mark::Snapshot))).unwrap();
    }
    let (mut heard, mut lost) = (0, 0);
    for event in events.map(|line| serde_json::from_str::<Value>(&line).unwrap()) {
        heard += u64::from(event["event"] == "snapshot");
        lost += event["count"].as_u64().unwrap_or(0);
        if event["number"] == SNAPSHOTS {
            break;
        }
    }
    assert!(lost > 0 && heard + lost >= SNAPSHOTS, "{heard} heard and {lost} lost");
}
