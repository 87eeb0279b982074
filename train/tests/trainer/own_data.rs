//! A hospital's way through the real binary: from a folder to a manifest, a report and cross-validation.

use endocart::inference::model::Model;
use endocart::model::card::{Mode, Precision};
use endocart::phantom::{self, Scene};
use endocart_train::checkpoint::Checkpoint;
use endocart_train::data::manifest::{Row, Split};
use endocart_train::evaluation::case::Case;
use endocart_train::evaluation::{self, Figures};

use crate::fixture::Project;

#[test]
fn a_folder_of_images_leads_to_a_cross_validated_report() {
    let project = Project::new(Mode::Colon);
    for number in 0..16 {
        let format = ["png", "JPG", "tiff", "bmp"][number % 4];
        for (kind, format) in [("images", format), ("masks", "png")] {
            let to = project.path(format!("own/{kind}/=patient {}/<b>{number}.{format}", number / 2));
            std::fs::create_dir_all(to.parent().unwrap()).unwrap();
            // A still without a polyp has no mask, and gets an empty one.
            let size = image::image_dimensions(project.path(format!("set/images/{number:06}.png"))).unwrap();
            let picture = image::open(project.path(format!("set/{kind}/{number:06}.png")));
            picture.unwrap_or(image::DynamicImage::new_luma8(size.0, size.1)).save(to).unwrap();
        }
    }
    project.run("manifest own --test 0.25");
    project.assert_refused("manifest own", "exists");
    let manifest = std::fs::read_to_string(project.path("own/manifest.csv")).unwrap();
    assert!(!manifest.contains(",=") && manifest.matches(",test,").count() == 4, "{manifest}");

    project.write_recipe("own.toml", &[("set/", "own/"), ("epochs = 2", "epochs = 1"), ("0.25", "0.0")]);
    assert!(project.run("check own.toml")[0].contains("own, train: 12 unlabelled with a mask or box"));
    let [printed, _] = project.run("cross-validate own.toml --folds 2 --precision fp32");
    let figures: Figures = serde_json::from_str(&printed).unwrap();
    assert!(figures["own/dice low"] <= figures["own/dice"] && figures["own/dice"] <= figures["own/dice high"]);
    let report = std::fs::read_to_string(project.path("runs/own/report-2-of-2-folds-fp32.html")).unwrap();
    for part in ["images 12, groups 6", "Confusion matrix", "<polyline", "data:image/jpeg", "&lt;b&gt;"] {
        assert!(report.contains(part), "the report lacks `{part}`");
    }

    project.write_recipe("warm.toml", &[("start = \"random\"", "start.model = \"runs/own/fold-1/colon.toml\"")]);
    project.assert_refused("cross-validate warm.toml", "no fold would be unseen");
}

#[test]
fn a_patient_on_both_sides_of_two_manifests_is_refused_and_so_is_a_broken_test_image() {
    let project = Project::new(Mode::Eus);
    std::fs::write(project.path("set/later.csv"), "image,group,split\nimages/000001.png,1,test\n").unwrap();
    let second = |more: &str| format!(r#"phantom" }}, {{ manifest = "set/later.csv", credit = ""{more} }}"#);
    project.write_recipe("tiny.toml", &[(r#"phantom" }"#, &second(""))]);
    for command in ["eval", "cross-validate", "check"] {
        project.assert_refused(&format!("{command} tiny.toml"), r#"more than one split: {"1"}"#);
    }
    project.write_recipe("tiny.toml", &[(r#"phantom" }"#, &second(", own_groups = true"))]);
    for command in ["check", "train"] {
        project.assert_refused(&format!("{command} tiny.toml"), "the same image is in more than one split");
    }
    phantom::eus::still(99).image.save(project.path("set/images/later.png")).unwrap();
    std::fs::write(project.path("set/later.csv"), "image,group,split\nimages/later.png,1,test\n").unwrap();
    project.run("check tiny.toml");
    std::fs::write(project.path("set/later.csv"), "image,split\nlater.csv,test\n").unwrap();
    project.assert_refused("train tiny.toml", "cannot read the image");
}

#[test]
fn an_image_without_a_group_is_one_patient_in_every_set_that_lists_it() {
    let project = Project::new(Mode::Eus);
    let second = r#"phantom" }, { manifest = "other/manifest.csv", credit = "" }"#;
    project.write_recipe("tiny.toml", &[(r#"phantom" }"#, second)]);
    std::fs::create_dir_all(project.path("other/images")).unwrap();
    std::fs::write(project.path("set/manifest.csv"), "image,split,label\nimages/000001.png,train,SM\n").unwrap();
    std::fs::write(project.path("other/manifest.csv"), "image,split\nimages/000001.png,test\n").unwrap();
    let place = |still| std::fs::copy(project.path(still), project.path("other/images/000001.png")).unwrap();
    place("set/images/000002.png");
    project.run("check tiny.toml");
    place("set/images/000001.png");
    project.assert_refused("check tiny.toml", "more than one split");
}

#[test]
fn a_run_with_frozen_stages_and_an_average_resumes_exactly_and_ends_on_time() {
    let project = Project::new(Mode::Colon);
    let schedule = ("epochs = 2", "epochs = 4, frozen_stages = 1, average = 1.0");
    project.write_recipe("tiny.toml", &[schedule, ("uneven = 0.5", "video = 0.5, paste = 1.0, pairs.chance = 1.0")]);
    let tensors = |run: &str, until: usize| -> std::collections::BTreeMap<_, _> {
        project.run(&format!("train tiny.toml --run {run} --until-step {until}"));
        tch::Tensor::read_safetensors(project.path(run).join("checkpoint.safetensors")).unwrap().into_iter().collect()
    };
    let (whole, first, _, resumed) = (tensors("a", 9), tensors("b", 0), tensors("b", 5), tensors("b", 9));
    assert!(whole == resumed);
    let moved = |name: &str| whole[name] != first[name];
    assert!(!moved("layer1.1.conv2.weight") && !moved("bn1.running_mean") && moved("layer2.0.conv1.weight"));
    assert!(moved("average/classifier.weight") && whole["average/classifier.weight"] != whole["classifier.weight"]);

    // With no time at all, only the step that ends each epoch is taken.
    assert!(project.run("train tiny.toml --run c --until-step 9 --minutes 0")[1].contains("took 3 of 9 steps"));
    assert_eq!(Checkpoint::open(&project.path("c")).unwrap().steps, 9);
}

#[test]
fn evaluation_shows_the_model_only_what_the_cart_would_show_it() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../engines/colon.toml").as_ref()).unwrap();
    let mut analyser = evaluation::load(&model, Precision::Int8).unwrap();
    let polyp = phantom::colon::Live::new(12, 432, 344).picture(2.2).image;
    let red_out = image::RgbImage::from_pixel(432, 344, [200, 70, 50].into());
    let was_analysed = [polyp, red_out, phantom::eus::still(1).image].map(|image| {
        let path = folder.path().join("image.png");
        image.save(&path).unwrap();
        let case = Case::examine(&mut analyser, "set", &Row::new(path, "1".into(), Split::Test)).unwrap();
        (case.is_marked(), !case.picture_classes.is_empty())
    });
    assert_eq!(was_analysed, [(true, true), (false, false), (false, false)]);
}
