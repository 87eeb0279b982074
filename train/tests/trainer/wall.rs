//! The wall's pseudo-labels.

use endocart::model::card::Mode;
use endocart::pixels::regions::regions;
use endocart_train::data::manifest::{self, Row};
use endocart_train::evaluation::Figures;
use endocart_train::recipe::Recipe;
use endocart_train::wall::masks::{fill, largest_component, threshold};
use image::{GrayImage, Luma, Rgb, RgbImage};

use crate::fixture::{Project, recipe};

#[test]
fn the_threshold_applies_to_the_picture_area_stretched_from_0_to_1() {
    // The area runs from 50 to 150, so the cut lies at 110; the white pixel is lettering beside it.
    let image = RgbImage::from_fn(5, 1, |x, _| Rgb([[50, 109, 111, 150, 255][x as usize]; 3]));
    assert_eq!(threshold(&image, euclid::rect(0, 0, 4, 1), 0.6).into_raw(), [0, 0, 255, 255, 0]);
    assert_eq!(threshold(&RgbImage::new(2, 1), euclid::rect(0, 0, 2, 1), 0.6).into_raw(), [0, 0]);
}

#[test]
fn filling_joins_two_bright_layers_and_drops_a_speck() {
    let is_bright = |x: u32, y: u32| (8..12).contains(&y) || (16..20).contains(&y) || (x, y) == (20, 34);
    let mask = GrayImage::from_fn(40, 40, |x, y| Luma([255 * u8::from(is_bright(x, y))]));
    let filled = fill(&mask, 3.0);
    assert!((8..20).all(|y| filled[(20, y)][0] == 255) && (24..40).all(|y| filled[(20, y)][0] == 0));
    assert_eq!(fill(&mask, 0.0), mask);
}

#[test]
fn only_the_largest_component_is_kept() {
    let mask = GrayImage::from_raw(4, 2, vec![255, 0, 255, 255, 255, 0, 0, 255]).unwrap();
    assert_eq!(largest_component(&mask).into_raw(), [0, 0, 255, 255, 0, 0, 0, 255]);
    assert_eq!(largest_component(&GrayImage::new(2, 1)).into_raw(), [0, 0]);
}

#[test]
fn accept_lists_the_masks_that_are_nearest_the_true_walls_and_keeps_a_clinicians_list() {
    let project = Project::new(Mode::Eus);
    project.run("wall threshold tiny.toml");
    // Three masks are made perfect.
    for number in [2, 7, 11] {
        let mask = project.path(format!("runs/tiny/wall/threshold/{number:06}.png"));
        std::fs::copy(project.path(format!("set/walls/{:06}.png", number - 1)), mask).unwrap();
    }
    project.assert_refused("wall accept tiny.toml --share 0", "above 0");
    let [printed, _] = project.run("wall accept tiny.toml --share 0.2");
    assert_eq!(std::fs::read_to_string(printed.trim()).unwrap(), "2 # Dice 1.00\n7 # Dice 1.00\n11 # Dice 1.00\n");
    project.assert_refused("wall accept tiny.toml", "would be overwritten");
}

#[test]
fn the_commands_lead_from_images_to_a_manifest_with_walls() {
    let project = Project::new(Mode::Eus);
    let folder = project.path("runs/tiny/wall");
    project.run("wall threshold tiny.toml");
    assert!(
        image::open(folder.join("sheet-001.png")).unwrap().into_rgb8().pixels().any(|pixel| pixel.0 == [0, 255, 127])
    );

    project.assert_refused("wall relabel tiny.toml", "must be listed first");
    // Validation images teach nothing.
    let sets = endocart_train::data::open(&Recipe::open(&project.path("tiny.toml"), None).unwrap()).unwrap();
    let held_out = (1..).zip(&sets[0].rows).filter(|(_, row)| row.split == manifest::Split::Validation);
    let held_out: String = held_out.map(|(number, _)| format!("{number} ")).collect();
    for (list, reason) in [("1 17", "`17` is not an image's number"), (&held_out, "at least two")] {
        std::fs::write(folder.join("accepted.txt"), list).unwrap();
        project.assert_refused("wall relabel tiny.toml", reason);
    }
    std::fs::write(folder.join("accepted.txt"), "# Sheet 1\r\n1, 2;3 4\r\n5\t6 # faint\r\n7,8").unwrap();
    project.assert_refused("wall threshold tiny.toml", "choose a new --run");
    let [printed, _] = project.run("wall relabel tiny.toml --steps 80");

    let read = |path| manifest::read(path, &recipe(Mode::Eus, &[]).network).unwrap();
    let (set, thresholded) = (project.path("set/manifest.csv"), folder.join("threshold.csv"));
    let (before, rough, after) = (read(&set), read(&thresholded), read(printed.trim().as_ref()));
    let wall = |row: &Row| image::open(row.wall.as_ref().unwrap()).unwrap().into_luma8();
    assert_eq!(after.len(), 16);
    for (index, row) in after.iter().enumerate() {
        assert_eq!(*row, Row { wall: row.wall.clone(), ..before[index].clone() });
        let mask = wall(row);
        assert!(regions(mask.width() as usize, mask.height() as usize, |cell| mask.as_raw()[cell] > 0).len() <= 1);
        assert_eq!(mask == largest_component(&wall(&rough[index])), index < 8, "image {}", index + 1);
    }
    // The wall covers about a seventh of a picture, which is the precision of a guess.
    let figures: Figures = serde_json::from_str(&project.run("wall score tiny.toml")[0]).unwrap();
    assert!(figures["relabelled/after precision"] > 0.25 && figures["relabelled/after recall"] > 0.1, "{figures:?}");
}
