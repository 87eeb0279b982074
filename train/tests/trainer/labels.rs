//! Sets that were labelled for another task, and what the EUS model learns from them.

use endocart::inference::model::Model;
use endocart::model::card::{Mode, Precision};
use endocart_train::data::batch::Batch;
use endocart_train::data::example::Example;
use endocart_train::data::manifest::{Label, Row};
use endocart_train::recipe::Recipe;
use endocart_train::{data, evaluation};
use image::{GrayImage, Rgb, RgbImage};
use tch::Device;

use crate::fixture::{Project, assert_near};

/// Gives the project a second set with these rows and recipe keys.
fn add_set(project: &Project, rows: &str, keys: &str, network: &str) -> Recipe {
    std::fs::write(project.path("other.csv"), format!("image,mask,wall,label,split\n{rows}")).unwrap();
    let sets = format!("{{ manifest = \"other.csv\", credit = \"Other\", validate = false, {keys} }}, {{ manifest");
    project.write_recipe("tiny.toml", &[("{ manifest", &sets), ("decoder = 8", network)]);
    Recipe::open(&project.path("tiny.toml"), None).unwrap()
}

fn rows_of(project: &Project, rows: &str, keys: &str) -> anyhow::Result<Vec<Row>> {
    Ok(data::open(&add_set(project, rows, keys, "decoder = 8"))?.remove(0).rows)
}

#[test]
fn another_tasks_classes_count_as_some_lesion_only_if_the_recipe_names_them() {
    let project = Project::new(Mode::Eus);
    let rows = "set/images/000000.png,,,Benign,train\nset/images/000001.png,,,PM,train";
    let read = rows_of(&project, rows, "other_classes = ['benign']").unwrap();
    assert_eq!([read[0].label, read[1].label], [Label::AnyLesion, Label::Class(2)]);
    let refusal = rows_of(&project, rows, "other_classes = ['malignant']").unwrap_err();
    assert!(refusal.to_string().contains("the label `Benign`"), "{refusal}");
}

#[test]
fn a_lesion_free_set_is_normal_and_may_not_mark_a_lesion() {
    let project = Project::new(Mode::Eus);
    let read = rows_of(&project, "set/images/000000.png,,,,train", "lesion_free = true").unwrap();
    assert_eq!(read[0].label, Label::Normal);
    for row in ["set/images/000000.png,,,PM,train", "set/images/000000.png,set/walls/000000.png,,,train"] {
        let refusal = rows_of(&project, row, "lesion_free = true").unwrap_err();
        assert!(refusal.to_string().contains("is `lesion_free`, but"), "{refusal}");
    }
}

#[test]
fn an_empty_wall_mask_does_not_teach_that_there_is_no_wall() {
    let project = Project::new(Mode::Eus);
    let (width, height) = image::image_dimensions(project.path("set/images/000000.png")).unwrap();
    GrayImage::new(width, height).save(project.path("empty.png")).unwrap();
    let rows = "set/images/000000.png,,empty.png,,train\nset/images/000001.png,,set/walls/000001.png,,train";
    let recipe = add_set(&project, rows, "lesion_free = true", "decoder = 8");
    let rows = data::open(&recipe).unwrap().remove(0).rows;
    assert_near(&Batch::plain(&recipe, &[&rows[0], &rows[1]], Device::Cpu).unwrap().wall_known, &[0.0, 1.0]);
}

#[test]
fn the_eus_model_learns_inside_from_grey_photographs_and_the_cart_reads_it() {
    let project = Project::new(Mode::Eus);
    RgbImage::from_fn(96, 96, |x, y| Rgb([200, 2 * x as u8, 2 * y as u8])).save(project.path("photo.png")).unwrap();
    let recipe = add_set(&project, "photo.png,,,,train", "outside = true", "decoder = 8, inside = true");
    let sets = data::open(&recipe).unwrap();
    let photograph = Example::open(&sets[0].rows[0]).unwrap().image;
    assert!(photograph.pixels().all(|&Rgb([r, g, b])| r == g && g == b));

    assert!(project.run("train tiny.toml")[1].contains("validation inside"));
    let model = Model::open(&project.path("runs/tiny/eus.toml")).unwrap();
    let mut analyser = evaluation::load(&model, Precision::Fp32).unwrap();
    let scan = Example::open(&sets[1].rows[0]).unwrap();
    assert!(scan.process(&mut analyser).unwrap().outcome.reading.inside.is_some());
}
