//! `manifest` on what annotation tools export, through the real binary.

use std::path::Path;
use std::process::{Command, Output};

use endocart::files::MediaFile;
use endocart::phantom::{self, Scene};
use endocart_train::data::example::Example;
use endocart_train::data::manifest::{self, Row, Split};
use serde_json::json;
use tempfile::TempDir;

const SIZE: (u32, u32) = (80, 40);
/// The box of the lesion in every export is 20, 10, 40, 20, and its outline half of that.
const BOX: usize = 800;
const TRIANGLE: usize = 400;

struct Export(TempDir);

/// Of one image: its file's name, its label, its split, and its lesion's area.
type Summary = (String, String, Split, usize);

impl Export {
    fn new(images: &[&str]) -> Self {
        let export = Self(tempfile::tempdir().unwrap());
        for (second, name) in images.iter().enumerate() {
            let image = phantom::colon::Live::new(12, SIZE.0, SIZE.1).picture(second as f32).image;
            export.write(name, "");
            image.save(export.0.path().join(name)).unwrap();
        }
        export
    }

    fn write(&self, name: &str, text: impl ToString) -> &Self {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.to_string()).unwrap();
        self
    }

    fn with_video(self, name: &str) -> Self {
        let source = ["-v", "error", "-f", "lavfi", "-i", "testsrc2=s=80x40:d=0.4", name];
        assert!(Command::new("ffmpeg").current_dir(self.0.path()).args(source).status().unwrap().success());
        self
    }

    fn run(&self, options: &[&str]) -> Output {
        Command::new(env!("CARGO_BIN_EXE_endocart-train"))
            .arg("manifest")
            .arg(self.0.path())
            .args(options)
            .output()
            .unwrap()
    }

    fn classes() -> Vec<String> {
        ["adenoma", "=serrated"].map(String::from).into()
    }

    fn read(&self) -> anyhow::Result<Vec<Row>> {
        manifest::read_with(&self.0.path().join("manifest.csv"), &Self::classes())
    }

    #[track_caller]
    fn assert_gives(&self, options: &[&str], expected: &[(&str, &str, Split, usize)]) -> Vec<Row> {
        let output = self.run(options);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let rows = self.read().unwrap();
        let summarise = |row: &Row| -> Summary {
            let area = Example::open(row).unwrap().lesion.unwrap().pixels().filter(|pixel| pixel[0] > 0).count();
            let name = row.image.file_name().unwrap().to_str().unwrap();
            (name.into(), row.label.name(&Self::classes()).into(), row.split, area)
        };
        let mut found: Vec<_> = rows.iter().map(summarise).collect();
        found.sort_by(|a, b| a.0.cmp(&b.0));
        let is_alike = |((name, label, split, area), expected): (&Summary, &(&str, &str, Split, usize))| {
            name.ends_with(expected.0)
                && (label.as_str(), *split) == (expected.1, expected.2)
                && area.abs_diff(expected.3) <= 12
        };
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_alike), "{found:?}");
        rows
    }

    #[track_caller]
    fn assert_refused(&self, reasons: &[&str]) {
        let output = self.run(&[]);
        let logged = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && reasons.iter().all(|reason| logged.contains(reason)), "{logged}");
        assert!(["manifest.csv", "manifest-files"].iter().all(|name| !self.0.path().join(name).exists()));
    }
}

fn coco(images: &[&str], annotations: serde_json::Value) -> serde_json::Value {
    let images: Vec<_> =
        (0..).zip(images).map(|(id, name)| json!({"id": id, "file_name": name, "width": 80, "height": 40})).collect();
    let categories = json!([{"id": 1, "name": "adenoma"}, {"id": 2, "name": "=serrated"}, {"id": 3, "name": "snare"}]);
    json!({"images": images, "annotations": annotations, "categories": categories})
}

#[test]
fn coco_keeps_its_polygons_runs_boxes_classes_and_splits() {
    let export = Export::new(&["train2017/a.png", "train2017/b.png", "train2017/c.png", "val2017/a.png"]);
    let training = json!([
        {"image_id": 0, "category_id": 1, "segmentation": [[20, 10, 60, 10, 20, 30]]},
        {"image_id": "1", "category_id": 2, "segmentation": {"size": [40, 80], "counts": [400, 80, 2720]}},
        {"image_id": 2, "category_id": 3, "bbox": [0, 0, 9, 9]},
    ]);
    let boxes = json!([
        {"image_id": 0, "category_id": 1, "bbox": [20.2, 10, 40, 19.9], "segmentation": []},
        {"image_id": 0, "category_id": 2, "bbox": [70, 0, 10.5, 10]},
    ]);
    export.write(
        "annotations/instances_train2017.json",
        format!("\u{feff}{}", coco(&["a.png", r"C:\scope\B.PNG", "c.jpg"], training)),
    );
    export.write("annotations/instances_val2017.json", coco(&["a.png"], boxes));
    let expected = [
        ("a.png", "adenoma", Split::Train, TRIANGLE),
        ("a.png", "polyp", Split::Validation, BOX + 100),
        ("b.png", "=serrated", Split::Train, 80),
        ("c.png", "normal", Split::Train, 0),
    ];
    let rows = export.assert_gives(&["--ignore", "snare"], &expected);
    assert_eq!(Example::open(&rows[1]).unwrap().lesion_bounds(), Some(euclid::rect(10, 0, 2, 40)));
    let manifest = std::fs::read_to_string(export.0.path().join("manifest.csv")).unwrap();
    let is_changed_by_a_spreadsheet =
        |cell: &str| cell.starts_with('=') || (cell.contains('.') && cell.parse::<f32>().is_ok());
    assert!(!manifest.split([',', '\n']).any(is_changed_by_a_spreadsheet), "{manifest}");
}

#[test]
fn yolo_keeps_its_splits_and_patients_and_an_image_without_labels_has_no_lesion() {
    let export = Export::new(&["images/one/007/a.jpg", "images/one/008/b.jpg", "images/two/009/c.jpg"]);
    export.write(
        "data.yaml",
        "path: /elsewhere\ntrain: ../images/one\nval: [./images/one]\ntest: list.txt\nnames: [x, adenoma]",
    );
    export.write("list.txt", "/home/them/set/images/two/009/c.jpg\r\n");
    export.write("labels/one/007/a.txt", "1 0.5 0.5 0.5 0.5\r\n\r\n");
    export.write("labels/two/009/c.txt", "1 0.25 0.25 0.75 0.25 0.25 0.75");
    let expected = [
        ("a.jpg", "adenoma", Split::Train, BOX),
        ("b.jpg", "normal", Split::Train, 0),
        ("c.jpg", "adenoma", Split::Test, TRIANGLE),
    ];
    export.assert_gives(&[], &expected);
}

#[test]
fn voc_counts_pixels_from_one_and_labelme_draws_either_way() {
    let voc = Export::new(&["JPEGImages/a.jpg", "JPEGImages/b.jpg"]);
    let object = "<object><name>adenoma</name><bndbox><xmin>21</xmin><ymin>11</ymin><xmax>60</xmax><ymax>30</ymax></bndbox></object>";
    voc.write("Annotations/a.xml", format!("<annotation><filename>b.jpg</filename>{object}</annotation>"));
    voc.write("Annotations/b.xml", "<annotation/>").write("ImageSets/Main/test.txt", "a\n");
    let rows = voc.assert_gives(&[], &[("a.jpg", "adenoma", Split::Test, BOX), ("b.jpg", "normal", Split::Train, 0)]);
    assert_eq!(Example::open(&rows[0]).unwrap().lesion_bounds(), Some(euclid::rect(20, 10, 40, 20)));

    let labelme = Export::new(&["007/a.png", "008/b.png"]);
    let file =
        |kind, points| json!({"imagePath": "", "shapes": [{"label": "polyp", "shape_type": kind, "points": points}]});
    labelme
        .write("007/a.json", file("rectangle", [[60, 30], [20, 10]]))
        .write("008/b.json", file("circle", [[40, 20], [50, 20]]));
    let rows = labelme.assert_gives(
        &["--test", "0"],
        &[("a.png", "polyp", Split::Train, BOX), ("b.png", "polyp", Split::Train, 314)],
    );
    assert_eq!([&rows[0].group, &rows[1].group], ["007/", "008/"]);
}

#[test]
fn cvat_tracks_give_the_frames_of_their_video() {
    let export = Export::new(&[]).with_video("case.mp4");
    let shape =
        |frame, outside| format!(r#"<box frame="{frame}" outside="{outside}" xtl="20" ytl="10" xbr="60" ybr="30"/>"#);
    let runs = r#"<mask frame="9" outside="0" rle="5, 45" left="3" top="4" width="10" height="5"/>"#;
    let meta = "<meta><task><subset>Test</subset><source>case.mp4</source></task></meta>";
    let tracks =
        format!(r#"<track label="adenoma">{}{}</track><track label="polyp">{runs}</track>"#, shape(7, 0), shape(8, 1));
    export.write("annotations.xml", format!("<annotations>{meta}{tracks}</annotations>"));
    let expected = [("frame-7.png", "adenoma", Split::Test, BOX), ("frame-9.png", "polyp", Split::Test, 45)];
    let rows = export.assert_gives(&[], &expected);
    let frames = |path: &Path| {
        MediaFile::open(path).unwrap().map(|picture| picture.unwrap().pixels.into_rgb()).collect::<Vec<_>>()
    };
    let frames = frames(&export.0.path().join("case.mp4"));
    assert!(rows[0].open_image().unwrap() == frames[7] && rows[0].group == rows[1].group);

    // A manifest can also name the video itself.
    export.write("manifest.csv", "image,frame,split,x,y,width,height\ncase.mp4,7,test,1,1,5,5\ncase.mp4,2,test");
    assert!(
        export
            .read()
            .unwrap()
            .iter()
            .map(|row| row.open_image().unwrap())
            .eq([7, 2].map(|frame| frames[frame].clone()))
    );
    assert_eq!(export.write("manifest.csv", "image,split\ncase.mp4,test").read().unwrap().len(), 10);
    for (row, reason) in [("10,test", "has no frame 10"), (",test,1,1,5,5", "which one")] {
        export.write("manifest.csv", format!("image,frame,split,x,y,width,height\ncase.mp4,{row}"));
        assert!(format!("{:#}", export.read().unwrap_err()).contains(reason), "{reason}");
    }
}

#[test]
fn what_cannot_be_right_is_refused_by_name_and_leaves_nothing_behind() {
    let outline = json!({"image_id": 0, "category_id": 1, "segmentation": [[20, 10, 60, 10, 20, 30]]});
    let with_box = |sides: [f32; 4]| json!([outline, {"image_id": 1, "category_id": 1, "bbox": sides}]);
    let new = || Export::new(&["images/a.png", "images/b.png"]);
    let both = ["a.png", "b.png"];
    for sides in [[0.2, 0.2, 0.5, 0.5], [70.0, 30.0, 79.0, 39.0], [9.0, 9.0, -5.0, 5.0]] {
        new().write("x.json", coco(&both, with_box(sides))).assert_refused(&["x.json", "b.png", "no lesion's place"]);
    }
    let sound = coco(&both, json!([outline])).to_string();
    new().write("x.json", sound.replace("b.png", "c.png")).assert_refused(&["x.json", "`c.png`"]);
    new().write("x.json", sound.replace(r#""width":80"#, r#""width":160"#)).assert_refused(&["annotated at 160x40"]);
    new().write("x.json", &sound[..90]).assert_refused(&["x.json"]);
    new().write("train.json", &sound).write("test.json", &sound).assert_refused(&["a.png is annotated twice"]);
    new().write("x.json", &sound).write("labels/a.txt", "").assert_refused(&["--format"]);
    new().write("studio.json", "[]").assert_refused(&["studio.json is not COCO"]);
    new().write("labels/a.txt", "0 40 20 10 10").assert_refused(&["a.txt, line 1", "not shares"]);
    let huge = new();
    std::fs::File::create(huge.0.path().join("x.json")).unwrap().set_len(1 << 30).unwrap();
    huge.assert_refused(&["x.json is larger than the limit"]);
}

#[test]
fn check_refuses_images_that_nobody_has_labelled() {
    let project = crate::fixture::Project::new(endocart::model::card::Mode::Colon);
    std::fs::write(project.path("set/manifest.csv"), "image,split\nimages/000001.png,train\n").unwrap();
    project.assert_refused("check tiny.toml", "nothing to learn");
}

const YOLO_BOX: &str = "0 0.5 0.5 0.5 0.5";

fn mask_of(export: &Export, name: &str, value: u8) {
    let is_inside = |x, y| (20..60).contains(&x) && (10..30).contains(&y);
    let mask = image::GrayImage::from_fn(SIZE.0, SIZE.1, |x, y| [if is_inside(x, y) { value } else { 0 }].into());
    export.write(name, "");
    mask.save(export.0.path().join(name)).unwrap();
}

#[test]
fn masks_keep_the_split_of_their_folder_and_must_agree_on_the_class_number() {
    for second in [1, 2] {
        let export = Export::new(&["images/train/a.png", "images/test/b.png"]);
        mask_of(&export, "masks/train/a.png", 1);
        mask_of(&export, "masks/test/b.png", second);
        if second == 2 {
            export.assert_refused(&["several classes", "a.png", "b.png"]);
            continue;
        }
        assert!(export.run(&[]).status.success());
        let splits: Vec<_> = export.read().unwrap().iter().map(|row| row.split).collect();
        assert_eq!(splits, [Split::Test, Split::Train]);
    }
}

#[test]
fn darknets_lists_are_kept_wherever_they_lie_and_a_finding_is_no_patient() {
    let export = Export::new(&["x/images/polyp/p1/a.png", "x/images/normal/p1/b.png", "x/images/polyp/p2/c.png"]);
    export.write("x/labels/polyp/p1/a.txt", YOLO_BOX).write("x/labels/polyp/p2/c.txt", YOLO_BOX);
    export.write("x/labels/normal/p1/b.txt", "");
    export.write("x/train.txt", "data/obj/a.png\ndata/obj/b.png").write("x/test.txt", "data/obj/c.png");
    let expected = [
        ("a.png", "polyp", Split::Train, BOX),
        ("b.png", "normal", Split::Train, 0),
        ("c.png", "polyp", Split::Test, BOX),
    ];
    let rows = export.assert_gives(&[], &expected);
    assert_eq!(rows.iter().filter(|row| row.group == "p1/").count(), 2);
}

#[test]
fn annotations_that_contradict_each_other_are_refused() {
    let export = Export::new(&["p1/a.png", "p2/a.png"]);
    export.write("p1/a.txt", YOLO_BOX).write("p2/a.txt", YOLO_BOX);
    export.write("p1/classes.txt", "adenoma\nserrated").write("p2/classes.txt", "serrated\nadenoma");
    export.assert_refused(&["number the classes differently"]);

    let export = Export::new(&["JPEGImages/a.png"]);
    mask_of(&export, "SegmentationClass/a.png", 255);
    export.write("Annotations/a.xml", "<annotation/>").assert_refused(&["lists no object"]);
}

#[test]
fn a_cvat_project_counts_frames_anew_in_each_subset_and_takes_them_from_their_own_video() {
    let export = Export::new(&["other/frame_000007.png"]).with_video("a.mp4").with_video("b.mp4");
    let task = |id, subset, video| {
        format!("<task><id>{id}</id><size>5</size><subset>{subset}</subset><source>{video}</source></task>")
    };
    let tasks = task(1, "Test", "a.mp4") + &task(2, "Train", "b.mp4");
    let track = r#"<track label="adenoma" task_id="2"><box frame="7" xtl="20" ytl="10" xbr="60" ybr="30"/></track>"#;
    export.write(
        "annotations.xml",
        format!("<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{track}</annotations>"),
    );
    export.assert_gives(&[], &[("-frame-7.png", "adenoma", Split::Train, BOX)]);
}

#[test]
fn a_cvat_tag_gives_a_polyp_its_class() {
    let export = Export::new(&["images/a.png"]);
    let shapes = r#"<tag label="adenoma"/><box label="polyp" xtl="20" ytl="10" xbr="60" ybr="30"/>"#;
    export.write("annotations.xml", format!(r#"<annotations><image name="a.png">{shapes}</image></annotations>"#));
    export.assert_gives(&[], &[("a.png", "adenoma", Split::Train, BOX)]);
}
