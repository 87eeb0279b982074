use std::fs;

use endocart::pixels::still;

use crate::kit::*;

#[test]
fn stills_are_analysed_and_bad_files_are_named_without_stopping_the_rest() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let (polyp, at) = (Screen::polyp(), |name: &str| folder.path().join(name));
    fs::create_dir_all(at("in/deeper")).unwrap();
    fs::write(at("in/a broken.jpg"), b"\xff\xd8\xff\xe0 and no more").unwrap();
    fs::write(at("in/b broken.mp4"), "This is no video at all, whatever its name says.\n").unwrap();
    fs::write(at("in/empty.mkv"), "").unwrap();
    fs::write(at("in/notes.txt"), "not for analysis").unwrap();
    Screen::clear().image.save(at("in/clear.bmp")).unwrap();
    polyp.image.save(at("in/deeper/POLYP.PNG")).unwrap();
    image::RgbImage::new(1, 1).save(at("in/dot.png")).unwrap();

    let output = endocart(folder.path()).args(["analyze", "absent.png", "in", "--render", "out"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    for name in ["absent.png", "a broken.jpg", "b broken.mp4", "empty.mkv", "4 of 7"] {
        assert!(stderr(&output).contains(name), "{name} is not in {}", stderr(&output));
    }
    let [clear, found, dot] = &json_lines(&output)[..] else { panic!("{output:?}") };
    assert_eq!((&clear["mode"], clear["findings"].as_array().unwrap().len()), (&"colon".into(), 0));
    assert!(dot["mode"].is_null());
    assert_eq!(found["source"], "in/deeper/POLYP.PNG");
    assert!(overlap(json_rect(&found["area"]), polyp.area) > 0.97);
    assert!(overlap(json_rect(&found["findings"][0]["box"]), polyp.lesion.unwrap()) > 0.7, "{found}");
    assert!(is_marked(&still::open(&at("out/deeper/POLYP.png")).unwrap(), polyp.lesion.unwrap()));
}

#[test]
fn a_video_is_tracked_and_rendered_whatever_its_name() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let polyp = Screen::polyp();
    polyp.image.save(folder.path().join("screen.png")).unwrap();
    let source = frozen("I420").replace("is-live=true", "num-buffers=12");
    gst_launch(folder.path(), &format!("{source} ! jpegenc quality=95 ! avimux ! filesink location=clip.avi"));
    let name = "a \"clip\" ! fakesink 100%.avi";
    fs::rename(folder.path().join("clip.avi"), folder.path().join(name)).unwrap();

    let output = endocart(folder.path()).args(["analyze", name, "--render", "marked.mp4"]).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let ids: Vec<_> = json_lines(&output).iter().map(|line| line["findings"][0]["id"].as_u64()).collect();
    // A plain polyp is confirmed by its second frame.
    assert_eq!(ids, [vec![None], vec![Some(1); 11]].concat());
    let frames = gst_launch(
        folder.path(),
        &format!("filesrc location=marked.mp4 ! decodebin ! videoconvert ! {} ! fdsink", caps("RGB")),
    );
    let frames =
        frames.chunks(polyp.image.len()).map(|frame| image::RgbImage::from_raw(WIDTH, HEIGHT, frame.into()).unwrap());
    let marked: Vec<_> = frames.map(|frame| is_marked(&frame, polyp.lesion.unwrap())).collect();
    assert_eq!(marked, ids.iter().map(Option::is_some).collect::<Vec<_>>());
}

#[test]
fn rendering_never_overwrites_an_input() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let original = Screen::polyp().image;
    original.save(folder.path().join("a.png")).unwrap();
    original.save(folder.path().join("a.bmp")).unwrap();
    let analyze = |arguments: &[&str]| endocart(folder.path()).arg("analyze").args(arguments).output().unwrap();
    assert!(stderr(&analyze(&["a.png", "--render", "./a.png", "--force"])).contains("destroy an input"));
    assert!(stderr(&analyze(&["a.bmp", "--render", "."])).contains("holds inputs"));
    for _ in 0..2 {
        assert_eq!(json_lines(&analyze(&[".", "--render", "out", "--force"])).len(), 2);
    }
    assert!(still::open(&folder.path().join("a.png")).unwrap() == original);
    assert!(["out/a.png", "out/a.png.png"].iter().all(|name| folder.path().join(name).exists()));
}

#[test]
fn no_file_is_replaced_without_force() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    ffmpeg(folder.path(), "-f lavfi -i testsrc2=s=64x48:d=0.2 b.mp4");
    fs::create_dir(at("out")).unwrap();
    for (command, victim) in [
        ("analyze --render a.mp4 b.mp4", "a.mp4"),
        ("analyze b.mp4 --render out", "out/b.mp4"),
        ("analyze b.mp4 --coco a.json", "a.json"),
        ("demo --input b.mp4 --out c.mp4", "c.mp4"),
    ] {
        fs::write(at(victim), "a patient's recording").unwrap();
        let refused = endocart(folder.path()).args(command.split(' ')).output().unwrap();
        assert!(!refused.status.success() && stderr(&refused).contains(&format!("{victim} exists")), "{refused:?}");
        assert_eq!(fs::read(at(victim)).unwrap(), b"a patient's recording");
        let forced = endocart(folder.path()).args(command.split(' ')).arg("--force").output().unwrap();
        assert!(forced.status.success() && fs::read(at(victim)).unwrap() != b"a patient's recording", "{forced:?}");
    }
}

#[test]
fn findings_are_written_as_coco_without_the_pictures_that_were_not_analysed() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let (polyp, at) = (Screen::polyp(), |name: &str| folder.path().join(name));
    fs::create_dir(at("in")).unwrap();
    polyp.image.save(at("in/polyp.png")).unwrap();
    Screen::clear().image.save(at("in/clear.png")).unwrap();
    colour_bars(WIDTH, HEIGHT).save(at("in/bars.png")).unwrap();
    ffmpeg(folder.path(), "-loop 1 -i in/polyp.png -frames:v 2 -c:v mjpeg -q:v 2 in/video.avi");
    let output = endocart(folder.path()).args(["analyze", "in", "--coco", "draft.json"]).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));

    let coco: serde_json::Value = serde_json::from_slice(&fs::read(at("draft.json")).unwrap()).unwrap();
    let names: Vec<_> = coco["images"].as_array().unwrap().iter().map(|image| &image["file_name"]).collect();
    assert_eq!(names, ["clear.png", "polyp.png", "video.avi/frame_000000.png", "video.avi/frame_000001.png"]);
    let annotations = coco["annotations"].as_array().unwrap();
    assert_eq!(annotations.iter().map(|annotation| &annotation["image_id"]).collect::<Vec<_>>(), [2, 4]);
    let bounds = json_rect(&annotations[0]["bbox"]);
    let share_of_box = annotations[0]["area"].as_f64().unwrap() / f64::from(bounds.area());
    assert!(overlap(bounds, polyp.lesion.unwrap()) > 0.7 && (0.5..1.0).contains(&share_of_box), "{coco}");
}

#[test]
fn the_demo_writes_a_video_and_prints_its_figures() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let output = endocart(folder.path()).args(["demo", "--seconds", "2"]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains(" of 60 ") && printed.contains("video delay   median"),
        "{output:?}"
    );
    gst_launch(folder.path(), "filesrc location=demo.mp4 ! decodebin ! video/x-raw,width=1280 ! fakesink");
}

#[test]
fn a_file_that_is_cut_short_is_an_error_and_a_change_of_size_is_not() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    let encode = |size: &str| {
        format!("videotestsrc num-buffers=20 pattern=snow ! video/x-raw,format=I420,{size} ! x264enc tune=zerolatency")
    };
    gst_launch(
        folder.path(),
        &format!("{} ! mp4mux faststart=true ! filesink location=a.mp4", encode("width=160,height=120")),
    );
    Screen::polyp().image.save(at("a.jpg")).unwrap();
    for name in ["a.mp4", "a.jpg"] {
        let whole = fs::read(at(name)).unwrap();
        fs::write(at(name), &whole[..whole.len() / 2]).unwrap();
        let output = endocart(folder.path()).args(["analyze", name]).output().unwrap();
        assert!(!output.status.success() && stderr(&output).contains(name), "{}", stderr(&output));
    }

    let part = |size| {
        gst_launch(folder.path(), &format!("{} ! video/x-h264,stream-format=byte-stream ! fdsink", encode(size)))
    };
    fs::write(at("b.h264"), [part("width=160,height=120"), part("width=96,height=96")].concat()).unwrap();
    let output = endocart(folder.path()).args(["analyze", "b.h264", "--render", "b.mp4"]).output().unwrap();
    assert!(output.status.success() && json_lines(&output).len() == 40, "{}", stderr(&output));
    let frames = gst_launch(
        folder.path(),
        "filesrc location=b.mp4 ! decodebin ! videoconvert ! video/x-raw,format=GRAY8 ! fdsink",
    );
    assert_eq!(frames.len(), 40 * 160 * 120);
}
