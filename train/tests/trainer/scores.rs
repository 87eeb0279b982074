//! The confidence head, the calibrated score, the `inside` output, and the figures that rest on them.

use endocart::inference::model::Model;
use endocart::model::calibration::{Calibration, Evidence};
use endocart::model::card::{Card, Mode, Thresholds};
use endocart_train::data::example::Example;
use endocart_train::data::manifest::{Label, Row, Split};
use endocart_train::evaluation::Figures;
use endocart_train::evaluation::appearance::Appearance;
use endocart_train::evaluation::case::{Case, TrueLesion};
use endocart_train::evaluation::figures::estimates;
use endocart_train::export::score;
use endocart_train::export::thresholds::{Sighting, choose};
use endocart_train::network::heads::{confidence_loss, inside_loss};
use image::{Rgb, RgbImage};
use tch::{IndexOp, Tensor};

use crate::figures::{card, normal_case};
use crate::fixture::{CPU, Project, TRANSFORMER, assert_near, recipe, row, tensor};

fn softplus(x: f32) -> f32 {
    x.exp().ln_1p()
}

#[test]
fn confidence_is_taught_on_the_lesion_and_on_the_likeliest_false_place() {
    let mask = Tensor::zeros([1, 1, 32, 32], CPU);
    let _ = mask.i((.., .., 4..8, 4..8)).fill_(1.0);
    let lesion = &mask * 90.0 - 50.0;
    let _ = lesion.i((0, 0, 20, 20)).fill_(5.0);
    let confidence = &mask * 9.0 - 7.0;
    let _ = confidence.i((0, 0, 20, 20)).fill_(3.0);
    // Cross-entropy of the logit x against the target t is softplus(x) - t x.
    let (on_lesion, on_false_place) = (softplus(2.0) - 0.99 * 2.0, softplus(3.0) - 0.01 * 3.0);
    assert_near(&confidence_loss(&confidence, &lesion, &mask), &[on_lesion + on_false_place]);
    assert_near(&confidence_loss(&confidence, &lesion, &mask.zeros_like()), &[softplus(2.0) - 0.01 * 2.0]);
}

#[test]
fn a_picture_from_outside_counts_four_times() {
    let loss = inside_loss(&tensor([2, 1, 1, 1], &[1.0, 1.0]), &tensor([2], &[1.0, 0.0]));
    assert_near(&loss, &[softplus(-1.0), 4.0 * softplus(1.0)]);
}

#[test]
fn the_fit_finds_the_calibration_that_made_the_data() {
    let truth = Calibration { bias: -2.0, lesion: 0.7, confidence: 0.4 };
    let mut rng = fastrand::Rng::with_seed(1);
    let mut region = || {
        let evidence = Evidence { lesion: 6.0 * rng.f64(), confidence: 10.0 * rng.f64() - 5.0 };
        (evidence, rng.f64() < truth.probability(evidence))
    };
    let regions: Vec<_> = (0..20_000).map(|_| region()).collect();
    let fitted = score::fit(&regions, 1).unwrap();
    let gaps = [fitted.bias - truth.bias, fitted.lesion - truth.lesion, fitted.confidence - truth.confidence];
    assert!(gaps.iter().all(|gap| gap.abs() < 0.08), "{fitted:?}");
    assert_eq!(score::fit(&regions[..30], 4), None);
}

#[test]
fn regions_that_are_told_apart_without_a_mistake_do_not_make_a_score_certain() {
    let evidence = |lesion: f64| Evidence { lesion, confidence: lesion - 3.0 };
    let regions = [[(evidence(1.0), false); 10], [(evidence(5.0), true); 10]].concat();
    let score = score::fit(&regions, 1).unwrap().probability(evidence(5.0));
    assert!((0.8..0.99).contains(&score), "{score}");
}

#[test]
fn a_calibrated_model_has_its_score_fitted_and_its_peak_left_alone() {
    let scores = (0..200).map(|index| f64::from(index) / 256.0);
    let sightings: Vec<_> = scores.map(|score| Sighting { score, class: None, probabilities: Vec::new() }).collect();
    let mut card = card();
    card.calibration = Some(score::UNFITTED);
    let fitted = choose(&card, &recipe(Mode::Colon, &[("simulated = true", "sensitivity = 0.68")]), &sightings, 1);
    assert!((0.24..=0.25).contains(&fitted.score.unwrap()) && fitted.peak == card.thresholds.peak, "{fitted:?}");
}

#[test]
fn sensitivity_is_read_at_the_score_that_few_normal_gut_images_pass() {
    let normal = (0..40).map(|index| Case { score: index as f32 / 40.0, ..normal_case(index, false) });
    let photograph = Case { row: Row { outside: true, ..row(40, Split::Test) }, score: 1.0, ..normal_case(40, true) };
    let lesion = |(score, small): (f32, bool)| Case {
        label: Label::AnyLesion,
        lesion: Some(TrueLesion { appearance: Appearance { small, ..Appearance::default() }, score, is_located: true }),
        ..normal_case(50, true)
    };
    // Two of the forty score above 0.925.
    let lesions = [(0.99, false), (0.93, false), (0.93, true), (0.92, true)].map(lesion);
    let cases: Vec<Case> = normal.chain([photograph]).chain(lesions).collect();
    let card = Card { thresholds: Thresholds::default(), calibration: None, ..card() };
    let figures = estimates(&card, &cases.iter().collect::<Vec<_>>());
    assert_eq!(figures["sensitivity at 5% false positives"].value, 0.75);
    assert_eq!(figures["sensitivity at 5% false positives, small"].value, 0.5);
    // The settings ask for peaks of 0.25 and of 0.75.
    assert_eq!(figures["normal marked at high sensitivity"].value, 31.0 / 41.0);
    assert_eq!(figures["normal marked at low sensitivity"].value, 11.0 / 41.0);
    assert!(!figures.contains_key("sensitivity at 2% false positives") && !figures.contains_key("located, red"));
}

#[test]
fn a_lesion_is_small_flat_or_red_by_its_pixels() {
    let appearance = |side: u32, colour: [u8; 3]| {
        let paint = |inside: [u8; 3], outside: [u8; 3]| {
            let is_lesion = |place: u32| (40..40 + side).contains(&place);
            RgbImage::from_fn(192, 192, |x, y| Rgb(if is_lesion(x) && is_lesion(y) { inside } else { outside }))
        };
        let (image, area) = (paint(colour, [150, 100, 80]), euclid::rect(0, 0, 192, 192));
        let example = Example { image, area, lesion: None, wall: None, label: Label::AnyLesion };
        let Appearance { small, flat, red } = Appearance::of(&example, &paint([255; 3], [0; 3]));
        [small, flat, red]
    };
    assert_eq!(appearance(20, [210, 140, 112]), [true, false, false]);
    assert_eq!(appearance(60, [153, 102, 82]), [false, true, false]);
    assert_eq!(appearance(60, [130, 40, 40]), [false, false, true]);
}

#[test]
fn a_model_without_the_heads_gains_them_and_learns_what_is_outside() {
    let project = Project::new(Mode::Colon);
    project.write_recipe("tiny.toml", &[TRANSFORMER]);
    project.run("train tiny.toml --until-step 1");
    project.run("export tiny.toml --precision fp32");

    let mut manifest = "image,split\n".to_owned();
    for number in 0..8 {
        let mut room = endocart::phantom::colon::still(number).image;
        room.pixels_mut().for_each(|pixel| pixel.0.reverse());
        room.save(project.path(format!("room{number}.png"))).unwrap();
        manifest += &format!("room{number}.png,train\n");
    }
    std::fs::write(project.path("room.csv"), manifest).unwrap();
    let changes = [
        TRANSFORMER,
        ("start = \"random\"", "start.model = \"runs/tiny/colon.toml\""),
        ("decoder = 8", "decoder = 8, confidence = true, inside = true"),
        ("epochs = 2", "epochs = 10"),
        ("simulated = true", "stem = \"heads\", thresholds.inside = 0.5"),
        ("phantom\" }", "phantom\" }, { manifest = \"room.csv\", credit = \"Blue walls\", outside = true }"),
    ];
    project.write_recipe("more.toml", &changes);
    project.run("train more.toml");
    assert!(Model::open(&project.path("runs/more/heads.toml")).unwrap().card.calibration.is_some());
    let figures: Figures = serde_json::from_str(&project.run("eval more.toml --precision fp32")[0]).unwrap();
    assert_eq!([figures["set/called inside"], figures["room/called outside"]], [1.0; 2]);

    let deepened = "start.deepened = { model = \"runs/more/heads.toml\", pretrained = \"facebook/dinov2-small\" }";
    let deeper = TRANSFORMER.1.replace("depth = 2", "depth = 3");
    assert_ne!(deeper, TRANSFORMER.1);
    project.write_recipe("deeper.toml", &[(TRANSFORMER.0, &deeper), ("start = \"random\"", deepened)]);
    project.run("train deeper.toml --until-step 1");
    project.write_recipe("plain.toml", &[(TRANSFORMER.0, &deeper), changes[1]]);
    project.assert_refused("train plain.toml", "`depth` and `decoder` must be those of");

    project.write_recipe("wrong.toml", &[("phantom\" }", "phantom\", outside = true }")]);
    project.assert_refused("check wrong.toml", "is labelled as a lesion");
}
