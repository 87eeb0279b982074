//! Manifests as people and spreadsheets save them, and the labels that come of them.

use endocart::model::card::Mode;
use endocart::pixels::geometry::Bounds;
use endocart_train::data;
use endocart_train::data::example::Example;
use endocart_train::data::manifest::{self, Label, Lesion, Row, Split};
use endocart_train::data::mask;
use image::{GrayImage, Luma, RgbImage, RgbaImage};
use tempfile::TempDir;

use crate::fixture::recipe;

const PLAIN: &str = "image,mask,label,group,split,x,y,width,height\n\
                     in/a.png,in/mask.png,SM,p1,train,,,,\n\
                     in/a.png,,PM,p2,test,2,3,4.5,5\n\
                     in/a.png,,normal,p3,train,,,,\n";

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("in");
    std::fs::create_dir(&inner).unwrap();
    RgbImage::new(16, 12).save(inner.join("a.png")).unwrap();
    GrayImage::from_fn(16, 12, |x, y| Luma([u8::from(x > 9 && y < 2)])).save(inner.join("mask.png")).unwrap();
    folder
}

fn read(folder: &TempDir, contents: impl AsRef<[u8]>) -> anyhow::Result<Vec<Row>> {
    let path = folder.path().join("manifest.csv");
    std::fs::write(&path, contents).unwrap();
    manifest::read(&path, &recipe(Mode::Eus, &[]).network)
}

#[test]
fn a_plain_manifest_is_read_and_written_again() {
    let folder = folder();
    let rows = read(&folder, PLAIN).unwrap();
    let found: Vec<_> = rows.iter().map(|row| (row.lesion.clone(), row.label, &*row.group, row.split)).collect();
    let expected = [
        (Lesion::Mask(folder.path().join("in/mask.png")), Label::Class(1), "p1", Split::Train),
        (Lesion::Box(Bounds::new([2.0, 3.0].into(), [6.5, 8.0].into())), Label::Class(2), "p2", Split::Test),
        (Lesion::NotAnnotated, Label::Normal, "p3", Split::Train),
    ];
    assert_eq!(found, expected);
    let copy = folder.path().join("copy.csv");
    manifest::write(&copy, &rows, &recipe(Mode::Eus, &[]).network.classes).unwrap();
    assert_eq!(read(&folder, std::fs::read(copy).unwrap()).unwrap(), rows);
}

#[test]
fn the_ways_that_spreadsheets_save_it_give_the_same_rows() {
    let folder = folder();
    let each_line = |change: fn(&str) -> String| PLAIN.lines().map(|line| change(line) + "\n").collect::<String>();
    let texts = [
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")),
        PLAIN.replace('\n', "\r"),
        format!("sep=;\n{}", PLAIN.replace(',', ";")),
        PLAIN.replace(',', " , "),
        format!("Tumours, 2026\n\n{PLAIN},,,,\n\n"),
        PLAIN.replace("image", "Image").replace("train", "TRAIN").replace("SM", "sm").replace('/', "\\"),
        PLAIN.replace(",,,,", ""),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|line| format!("\"a note, in\ntwo lines\",{line},")),
    ];
    let unicode_text =
        format!("\u{feff}{}", PLAIN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = read(&folder, PLAIN).unwrap();
    for bytes in texts.map(String::into_bytes).into_iter().chain([unicode_text]) {
        assert_eq!(read(&folder, &bytes).unwrap(), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn every_bad_row_is_named_by_its_line() {
    let rows = "in/b.png;;SM;;train\n\nin/a.png;;serosa;;train\nin/a.png;;SM;;later\nin/a.png;;SM;;train;1;2;3,5;4\n";
    let error = read(&folder(), format!("A title\nimage;mask;label;group;split;x;y;width;height\n{rows}")).unwrap_err();
    let expected =
        ["line 3: the image `in/b.png`", "line 5: the label `serosa`", "line 6: the split", "line 7: the box"];
    assert!(expected.iter().all(|fault| error.to_string().contains(fault)), "{error}");
}

#[test]
fn a_box_and_a_mask_of_ones_become_masks() {
    let folder = folder();
    let examples = read(&folder, PLAIN).unwrap().into_iter().map(|row| Example::open(&row).unwrap());
    let pixels = |example: &Example| example.lesion.as_ref().unwrap().pixels().filter(|pixel| pixel[0] == 255).count();
    let found: Vec<_> = examples.map(|example| (example.lesion_bounds(), pixels(&example))).collect();
    assert_eq!(found, [(Some(euclid::rect(10, 0, 6, 2)), 12), (Some(euclid::rect(2, 3, 4, 5)), 20), (None, 0)]);
}

#[test]
fn a_label_that_contradicts_its_mask_is_refused() {
    let folder = folder();
    for (change, row, reason) in [(("SM", "normal"), 0, "labelled normal"), (("2,3,", "200,3,"), 1, "box is empty")] {
        let rows = read(&folder, PLAIN.replace(change.0, change.1)).unwrap();
        assert!(Example::open(&rows[row]).is_err_and(|error| error.to_string().contains(reason)), "{reason}");
    }
}

#[test]
fn validation_takes_whole_groups_and_no_test_row() {
    let folder = folder();
    let rows: String =
        (0..60).map(|row| format!("in/a.png,p{},{}\n", row / 4, if row < 48 { "train" } else { "test" })).collect();
    read(&folder, format!("image,group,split\n{rows}")).unwrap();
    let mut recipe = recipe(Mode::Eus, &[]);
    recipe.data.sets[0].manifest = folder.path().join("manifest.csv");
    let sets = data::open(&recipe).unwrap();
    let [train, validation, test] =
        [Split::Train, Split::Validation, Split::Test].map(|split| data::rows(&sets, split));
    assert_eq!([train.len(), validation.len(), test.len()], [36, 12, 12]);
    assert!(validation.iter().all(|held| train.iter().all(|row| row.group != held.group)));
}

#[test]
fn masks_in_colour_in_class_numbers_and_on_a_clear_layer_are_read_alike() {
    let folder = folder();
    let row = &read(&folder, PLAIN).unwrap()[0];
    let expected = Example::open(row).unwrap().lesion;
    for (outside, inside) in [
        ([0, 0, 0, 255], [[255, 0, 0, 255], [0, 255, 0, 255]]),
        ([0, 0, 0, 255], [[1, 1, 1, 255], [3, 3, 3, 255]]),
        ([255, 255, 255, 0], [[0, 0, 200, 128]; 2]),
        ([0, 0, 0, 0], [[0, 0, 0, 255]; 2]),
    ] {
        let mask = RgbaImage::from_fn(16, 12, |x, y| if x > 9 && y < 2 { inside[y as usize] } else { outside }.into());
        mask.save(folder.path().join("in/mask.png")).unwrap();
        assert!(Example::open(row).unwrap().lesion == expected, "{inside:?} on {outside:?}");
    }
}

#[test]
fn the_rows_of_one_image_are_one_image() {
    let folder = folder();
    let lines =
        ["a.png,SM,test,0,0,2,2", "a.png,PM,test,4,4,3,2", "a.png,PM,test,4,4,3,2"].map(|line| format!("in/{line}\n"));
    let rows = read(&folder, format!("image,label,split,x,y,width,height\n{}", lines.concat())).unwrap();
    let [row] = &rows[..] else { panic!("{rows:?}") };
    let example = Example::open(row).unwrap();
    assert_eq!(example.lesion.unwrap().pixels().filter(|pixel| pixel[0] == 255).count(), 10);
    assert_eq!((example.label, row.lesion.parts().len()), (Label::AnyLesion, 2));
}

#[test]
fn a_column_that_is_nearly_right_and_a_box_that_cannot_be_are_refused() {
    let folder = folder();
    for (right, wrong) in [("group", "patient"), ("mask,", "masks,"), ("label", "Class")] {
        let error = format!("{:#}", read(&folder, PLAIN.replacen(right, wrong, 1)).unwrap_err());
        assert!(error.contains(&format!("`{}` would be ignored", wrong.trim_matches(',').to_lowercase())), "{error}");
    }
    assert!(read(&folder, PLAIN.replace("height\n", "height,patient\n").replace("4.5,5", "4.5,5,Ada")).is_ok());
    assert!(
        read(&folder, PLAIN.replace("2,3,4.5,5", "0.2,0.3,0.4,0.5")).unwrap_err().to_string().contains("in pixels")
    );
    let corners = read(&folder, PLAIN.replace("2,3,4.5,5", "8,6,14,11")).unwrap();
    assert!(Example::open(&corners[1]).is_err_and(|error| format!("{error:#}").contains("outside its 16x12")));
}

#[test]
fn a_mask_is_read_as_it_was_meant_or_refused_by_name() {
    let folder = folder();
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..10 {
        let (centre, radius) = ([rng.u32(25..35), rng.u32(25..55)], rng.u32(10..18));
        let distance = |x: u32, y: u32| (x.abs_diff(centre[0]).pow(2) + y.abs_diff(centre[1]).pow(2)).isqrt();
        // The share of pixels that are misread, for a disc with a rim, and a square beside it.
        let error = |name: &str, [ground, disc, rim, square]: [[u8; 3]; 4], values: Option<&str>| {
            let colour = |x: u32, y: u32| match distance(x, y) {
                within if within < radius => disc,
                within if within < radius + 3 => rim,
                _ if (70..90).contains(&x) && (30..50).contains(&y) => square,
                _ => ground,
            };
            let path = folder.path().join(name);
            RgbImage::from_fn(100, 80, |x, y| colour(x, y).into()).save(&path).unwrap();
            let mask = mask::read(&path, values.map(|text| text.parse().unwrap()).as_ref());
            let inside = mask.map_err(|error| format!("{error:#}"))?.inside;
            let wrong = inside.enumerate_pixels().filter(|&(x, y, shade)| (shade[0] > 0) != (distance(x, y) < radius));
            Ok::<_, String>(wrong.count() as f32 / 8000.0)
        };
        let (black, white, red, blue) = ([0; 3], [255; 3], [128, 0, 0], [90, 180, 200]);
        assert_eq!(error("ground.png", [blue, [48, 112, 32], blue, blue], None), Ok(0.0));
        assert_eq!(error("void.png", [black, [1; 3], white, black], None), Ok(0.0));
        assert_eq!(error("voc.png", [black, red, [224, 224, 192], black], None), Ok(0.0));
        assert!(error("ripples.jpg", [black, white, black, black], None).unwrap() < 0.002);
        for (colours, value, reason) in [
            ([white, black, white, white], "0", "inverted"),
            ([black, [1; 3], black, [2; 3]], "1", "several classes"),
            ([black, [1; 3], black, white], "1", "several classes"),
            ([black, red, black, [0, 255, 0]], "#800000", "several classes"),
        ] {
            assert!(
                error("m.png", colours, None).is_err_and(|error| error.contains(reason) && error.contains("m.png"))
            );
            assert_eq!(error("m.png", colours, Some(value)), Ok(0.0));
        }
    }
}
