//! The arithmetic of `eval`, of folds, and of fitted thresholds.

use endocart::findings::Finding;
use endocart::findings::outline::Outline;
use endocart::model::card::{Card, Mode};
use endocart_train::data::manifest::{Label, Split};
use endocart_train::data::{self, Set};
use endocart_train::evaluation::case::Case;
use endocart_train::evaluation::figures::{Estimate, estimates};
use endocart_train::evaluation::folds;
use endocart_train::evaluation::measures::{Overlap, calibration_error, mean_auc};
use endocart_train::export::thresholds::{Sighting, choose};
use image::{Rgb, RgbImage};

use crate::fixture::{recipe, row};

#[test]
fn auc_is_the_share_of_pairs_in_the_right_order_with_ties_as_halves() {
    let cases =
        [(0, vec![0.9, 0.1, 0.0]), (0, vec![0.5, 0.2, 0.3]), (1, vec![0.5, 0.5, 0.0]), (1, vec![0.7, 0.3, 0.0])];
    // The first class wins 2.5 of 4 pairs and the second all 4; the third does not occur.
    assert_eq!(mean_auc(&cases), Some((0.625 + 1.0) / 2.0));
    assert_eq!([mean_auc(&cases[..2]), mean_auc(&cases[..0])], [None, None]);
}

#[test]
fn an_outline_within_another_is_a_hole() {
    let square = |a: f32, b: f32| -> Outline { [[a, a], [b, a], [b, b], [a, b]].into_iter().map(Into::into).collect() };
    let top_half = RgbImage::from_fn(8, 8, |_, y| Rgb([255 * u8::from(y < 4); 3]));
    // A ring of 36 - 4 pixels, of which 24 - 4 are among the 32 true ones.
    let overlap = Overlap::of_outlines(&[square(0.0, 6.0), square(2.0, 4.0)], &top_half);
    assert_eq!([overlap.precision(), overlap.recall(), overlap.dice()], [0.625; 3]);
    let overlap = Overlap::of_outlines(&[square(0.0, 2.0)], &top_half);
    assert_eq!([overlap.precision(), overlap.recall()], [1.0, 0.125]);
}

#[test]
fn calibration_error_is_the_mean_gap_between_confidence_and_being_right() {
    // Four calls at 0.95 of which three are right, and one at 0.55 that is right.
    let calls = [(0.95, true), (0.95, true), (0.95, true), (0.95, false), (0.55, true)];
    assert!((calibration_error(&calls).unwrap() - (4.0 * 0.2 + 0.45) / 5.0).abs() < 1e-9);
    assert_eq!(calibration_error(&[]), None);
}

pub fn card() -> Card {
    toml::from_str(
        r#"format = 1
        name = "test"
        mode = "colon"
        simulated = false
        classes = ["normal", "non-neoplastic", "neoplastic"]
        input = { width = 64, height = 64 }
        files = {}"#,
    )
    .unwrap()
}

pub fn normal_case(group: usize, marked: bool) -> Case {
    Case {
        set: "set".into(),
        row: row(group, Split::Test),
        label: Label::Normal,
        findings: marked.then(Finding::default).into_iter().collect(),
        score: 0.0,
        lesion: None,
        calls: Vec::new(),
        inside: None,
        dice: None,
        box_dice: None,
        iou: None,
        shown: None,
        picture_classes: Vec::new(),
        wall: None,
    }
}

fn false_alarms(cases: impl Iterator<Item = Case>) -> Estimate {
    let cases: Vec<Case> = cases.collect();
    estimates(&card(), &cases.iter().collect::<Vec<_>>())["normal marked"]
}

#[test]
fn an_interval_is_as_wide_as_the_number_of_groups_calls_for() {
    let apart = false_alarms((0..100).map(|index| normal_case(index, index < 50)));
    let together = false_alarms((0..100).map(|index| normal_case(index / 25, index < 50)));
    // The normal approximation gives 0.5 ± 0.098.
    assert!(apart.value == 0.5 && (apart.low - 0.4).abs() < 0.021 && (apart.high - 0.6).abs() < 0.021, "{apart:?}");
    assert_eq!(together, Estimate { value: 0.5, low: 0.0, high: 1.0 });
}

#[test]
fn no_false_alarm_in_a_few_groups_is_not_certainty() {
    let none = false_alarms((0..100).map(|index| normal_case(index / 10, false)));
    // Clopper and Pearson's bound for 0 of 10.
    assert!(none.low == 0.0 && (none.high - 0.3085).abs() < 1e-4, "{none:?}");
}

#[test]
fn a_perfect_ranking_of_a_few_lesions_is_not_certainty_however_many_normal_images_there_are() {
    let lesion = |group: usize| {
        let class = 1 + group % 2;
        let probabilities = (0..3).map(|index| f32::from(index == class)).collect();
        let findings = vec![Finding { probabilities, ..Finding::default() }];
        Case { label: Label::Class(class), findings, ..normal_case(group, true) }
    };
    let cases: Vec<Case> = (0..4).map(lesion).chain((4..200).map(|group| normal_case(group, false))).collect();
    let auc = estimates(&card(), &cases.iter().collect::<Vec<_>>())["auc"];
    assert!(auc.value == 1.0 && auc.low < 0.2, "{auc:?}");
}

#[test]
fn the_mirrorings_of_a_few_images_do_not_switch_a_class_on() {
    let call = |class: usize| Sighting {
        score: 1.0,
        class: Some(class),
        probabilities: (0..3).map(|index| f32::from(index == class)).collect(),
    };
    let sightings: Vec<_> = (0..100).map(|index| call(if index < 12 { 1 } else { 2 })).collect();
    let level = |views| choose(&card(), &recipe(Mode::Colon, &[]), &sightings, views).of_class("non-neoplastic");
    assert_eq!([level(1), level(4)], [0.7, 1.0]);
}

#[test]
fn a_source_is_held_out_without_its_namesakes_in_another() {
    let second = r#"phantom" }, { manifest = "other.csv", credit = "", own_groups = true }"#;
    let recipe = recipe(Mode::Colon, &[(r#"phantom" }"#, second)]);
    let sets =
        ["a", "b"].map(|name| Set { name: name.into(), rows: (0..5).map(|group| row(group, Split::Train)).collect() });
    let sets = data::without_namesakes(&recipe, &sets);
    let without_a = folds::by_source(&sets).unwrap()[0].apply(&sets);
    assert_eq!(data::rows(&without_a[1..], Split::Train).len(), 5);
}

#[test]
fn the_peak_is_fitted_to_the_sensitivity_unless_the_recipe_sets_it() {
    let peaks = (0..200).map(|index| 0.5 + f64::from(index) / 512.0);
    let sightings: Vec<_> =
        peaks.map(|peak| Sighting { score: peak, class: None, probabilities: Vec::new() }).collect();
    let mut recipe = recipe(Mode::Colon, &[("simulated = true", "sensitivity = 0.75")]);
    let fitted = choose(&card(), &recipe, &sightings, 1);
    // The 51st and the 13th lowest.
    assert_eq!((fitted.peak, fitted.keep), (0.597, Some(0.523)));
    assert_eq!(choose(&card(), &recipe, &sightings[..19], 1), card().thresholds);
    recipe.set_thresholds.insert("peak".into());
    assert_eq!(choose(&card(), &recipe, &sightings, 1).peak, card().thresholds.peak);
}

#[test]
fn overconfidence_is_tempered_and_a_class_that_is_often_wrong_is_not_shown() {
    let calls = |count, truth, given: [f32; 3]| {
        (0..count).map(move |_| Sighting { score: 1.0, class: Some(truth), probabilities: given.into() })
    };
    let recipe = recipe(Mode::Colon, &[]);
    // Odds of 361 to 1 are claimed and 19 to 1 are true.
    let sure = [0.0, 1.0 / 362.0, 361.0 / 362.0];
    let sightings: Vec<_> = calls(95, 2, sure).chain(calls(5, 1, sure)).collect();
    let fitted = choose(&card(), &recipe, &sightings, 1);
    assert_eq!([fitted.temperature, fitted.of_class("neoplastic"), fitted.of_class("non-neoplastic")], [2.0, 0.7, 1.0]);

    let (firm, weak) = ([0.0, 0.99, 0.01], [0.0, 0.8, 0.2]);
    let sightings: Vec<_> = calls(30, 1, firm).chain(calls(10, 1, weak)).chain(calls(5, 2, weak)).collect();
    let fitted = choose(&card(), &recipe, &sightings, 1);
    assert!((0.75..0.81).contains(&fitted.of_class("non-neoplastic")), "{fitted:?}");
    let mut set = card();
    set.thresholds.class_by_name.insert("neoplastic".into(), 0.5);
    // With no call of that class to go on, what the card has inherited stays too.
    let partly = choose(&set, &recipe, &sightings, 1);
    assert_eq!(
        ["neoplastic", "non-neoplastic"].map(|name| partly.of_class(name)),
        [0.5, fitted.of_class("non-neoplastic")]
    );
}

#[test]
fn folds_hold_out_every_group_once_and_leave_test_rows_alone() {
    let set = |name: &str, groups: std::ops::Range<usize>| Set {
        name: name.into(),
        rows: groups
            .flat_map(|group| vec![row(group, if group < 2 { Split::Test } else { Split::Train }); 3])
            .collect(),
    };
    // Groups 10 and 11 are in both sets.
    let sets = [set("a", 0..12), set("b", 10..22)];
    let mut held_out = Vec::new();
    for fold in folds::by_group(&sets, 5).unwrap() {
        let sets = fold.apply(&sets);
        let [train, test] = [Split::Train, Split::Test].map(|split| data::rows(&sets, split));
        assert!(test.iter().all(|held| train.iter().all(|row| row.group != held.group)));
        assert!(train.len() + test.len() == 66 && (12..=15).contains(&test.len()), "{}", test.len());
        held_out.extend(fold.groups.iter().map(|group| group.parse::<usize>().unwrap()));
    }
    held_out.sort();
    assert_eq!(held_out, Vec::from_iter(2..22));
    let without_a = folds::by_source(&sets).unwrap()[0].apply(&sets);
    assert_eq!(data::rows(&without_a, Split::Train).len(), 30);
    assert!(folds::by_group(&sets, 21).is_err() && folds::by_source(&sets[..1]).is_err());
}

#[test]
fn each_lesion_gets_its_own_box_for_the_box_dice() {
    let mask = |rows: [&str; 3]| {
        image::RgbImage::from_fn(6, 3, |x, y| {
            [255 * u8::from(rows[y as usize].as_bytes()[x as usize] == b'#'); 3].into()
        })
    };
    let boxes = endocart_train::evaluation::case::boxed(&mask(["#.....", "##...#", "....##"]));
    assert_eq!(boxes, mask(["##....", "##..##", "....##"]));
}
