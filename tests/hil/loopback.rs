//! The rig on one machine. A busy machine only lengthens delays, so each is checked from below alone.

use std::fs;
use std::process::Command;

use endocart::latency::figures::Frames;

use crate::boxes::{Loop, caps, report};
use crate::kit::ENDOCART;

const AT_ONCE: [&str; 2] = ["--warm-up", "0"];

fn cable() -> Loop {
    Loop::relay(|_, frame| vec![frame])
}

#[test]
fn faults_are_counted_exactly() {
    let mut held = Vec::new();
    let faulty = Loop::relay(move |number, mut frame| match number {
        10 | 11 | 12 | 30 | 47 => vec![],
        15 | 40 => vec![frame.clone(), frame],
        20 => {
            held.push(frame);
            vec![]
        }
        21 => [vec![frame], std::mem::take(&mut held)].concat(),
        25 => {
            frame.fill(0);
            vec![frame]
        }
        _ => vec![frame],
    });
    let frames = report(&faulty.measure(1.0, &AT_ONCE)).measured.frames;
    // An unreadable frame is counted by when it came, which on a busy machine may be after the run.
    let expected = Frames { sent: 60, returned: 54, dropped: 6, repeated: 2, reordered: 1, ..frames };
    assert!(frames == expected && frames.unreadable <= 1, "{frames:?}");
}

#[test]
fn a_delay_is_read_and_a_missed_budget_fails_the_run() {
    let links = Loop::shared_memory(&caps("NV12", 320, 180, 30), &caps("NV12", 320, 180, 30));
    let _line = links.bare("queue !", "sync=true ts-offset=100000000 processing-deadline=0");
    fs::write(links.folder.path().join("budgets.toml"), "\u{feff}[video_delay_ms]\r\np50 = 50\r\n").unwrap();
    let output = links.measure(1.0, &["--warm-up", "0", "--budgets", "budgets.toml"]);
    let report = report(&output);
    assert!(report.measured.video_delay_ms.p50.unwrap() >= 99.9);
    assert!(!output.status.success() && report.missed_budgets().count() == 1);
}

#[test]
fn a_cable_changes_nothing_and_calibrates_later_runs() {
    let output = cable().measure(2.0, &AT_ONCE);
    let plain = report(&output).measured;
    assert!(output.status.success() && plain.lesions.shown > 0 && plain.lesions.missed == plain.lesions.shown);
    assert_eq!((plain.marker_delay_ms.p50, plain.pixels.changed_pct), (None, Some(0.0)));

    let calibrated = |mut links: Loop, filters: &str| {
        links.sensor += filters;
        fs::write(links.folder.path().join("cable.json"), &output.stdout).unwrap();
        links.measure(0.2, &["--warm-up", "0", "--calibration", "cable.json"])
    };
    assert_eq!(report(&calibrated(cable(), "")).calibration_ms, plain.video_delay_ms.p50);
    let other = calibrated(cable(), " ! videoscale ! video/x-raw,width=640,height=360");
    assert!(other.stdout.is_empty() && String::from_utf8_lossy(&other.stderr).contains("calibrate again"));
}

#[test]
fn the_code_survives_what_video_gear_does_and_none_of_it_passes_for_a_marker() {
    let mishaps = [
        "videoscale ! video/x-raw,width=720,height=576,pixel-aspect-ratio=1/1",
        "videoconvert ! video/x-raw,format=UYVY,colorimetry=bt601 ! capssetter caps=video/x-raw,colorimetry=1:4:0:0",
        "videoconvert ! video/x-raw,format=UYVY ! interlace field-pattern=1:1",
        "videoconvert ! video/x-raw,format=I420 ! jpegenc quality=50 ! jpegdec",
    ];
    std::thread::scope(|scope| {
        for mishap in mishaps {
            scope.spawn(move || {
                let mut links = cable();
                links.sensor += &format!(" ! {mishap}");
                let measured = report(&links.measure(2.0, &AT_ONCE)).measured;
                let Frames { returned, unreadable, reordered, .. } = measured.frames;
                assert_eq!((returned, unreadable, reordered, measured.lesions.missed), (120, 0, 0, 1), "{mishap}");
            });
        }
    });
}

#[test]
fn with_nothing_coming_back_there_is_a_reason_and_no_figure() {
    for (sensor, reason) in [
        ("shmsrc socket-path=nowhere", "the sensor does not run"),
        ("videotestsrc is-live=true", "none with the rig's code"),
        ("nosuchsrc", "--sensor"),
    ] {
        let stimulus = format!("{} ! fakesink", caps("UYVY", 320, 180, 30));
        let arguments = ["latency", "--json", "--wait", "1", "--stimulus", &stimulus, "--sensor", sensor];
        let output = Command::new(ENDOCART).args(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && output.stdout.is_empty(), "{sensor}");
        // On a busy machine the test source may not have given a frame yet.
        assert!(said.contains(reason) || said.contains("gave no frames"), "{said}");
    }
}

#[test]
fn the_daemons_markers_are_timed_and_the_page_stands_alone() {
    let format = caps("UYVY", 640, 360, 15);
    let links = Loop::shared_memory(&format, &format);
    let _daemon = links.daemon("markers.confirm_ms = 200\nlatency.max_result_age_ms = 1000");
    let options = ["--config", "cart.toml", "--warm-up", "60", "--hold-ms", "1200", "--html", "page.html"];
    let options = [&options[..], &["--name", "<script>cart", "--confirm-ms", "60"]].concat();
    let mut runs = (0..8).map(|_| report(&links.measure(4.0, &options)));
    let report = runs.find(|report| report.measured.lesions.marked > 0).expect("no run saw a marker");
    let (whole, net) = (report.measured.marker_delay_ms, report.measured.marker_delay_less_confirmation_ms);
    // Even a plain lesion waits for its second frame.
    assert!(whole.min.unwrap() >= 60.0 && (whole.p50.unwrap() - net.p50.unwrap() - 60.0).abs() < 0.01);
    let page = fs::read_to_string(links.folder.path().join("page.html")).unwrap();
    assert!(page.contains(&report.subject.models[0].sha256["int8"]) && page.matches("<svg").count() == 4);
    assert!(!page.contains("<script") && page.matches(" src=").count() == page.matches(" src=\"data:").count());
}
