//! `eval` as a paper needs it, and the thresholds of a fine-tune.

use endocart::model::card::{Card, Mode};
use endocart_train::data::manifest::Label;
use endocart_train::evaluation::Figures;
use endocart_train::evaluation::case::Case;
use endocart_train::evaluation::counts::{self, Counts};
use endocart_train::evaluation::figures::{differences, estimates};
use endocart_train::recipe::{Recipe, Start};
use endocart_train::start;

use crate::figures::{card, normal_case};
use crate::fixture::{Project, recipe};

const ENGINES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../engines");

#[test]
fn each_class_is_counted_among_the_lesions_of_known_class() {
    let lesion = |count: usize, label, marked, shown| vec![Case { label, shown, ..normal_case(0, marked) }; count];
    let cases = [
        lesion(6, Label::Class(2), true, Some(2)),
        lesion(1, Label::Class(2), true, None),
        lesion(1, Label::Class(2), false, None),
        lesion(3, Label::Class(1), true, Some(2)),
        lesion(4, Label::Class(1), true, Some(1)),
        lesion(1, Label::AnyLesion, true, Some(2)),
        lesion(5, Label::Normal, true, Some(2)),
        lesion(9, Label::Normal, false, None),
        lesion(7, Label::Unknown, true, None),
    ]
    .concat();
    let (card, cases) = (card(), cases.iter().collect::<Vec<_>>());
    let tables: Vec<_> = counts::tables(&card, &cases)
        .into_iter()
        .map(|(name, counts)| (name, Counts::named(counts).map(|(_, count)| count)))
        .collect();
    assert_eq!(tables, [("any lesion", [15, 5, 1, 9]), ("non-neoplastic", [4, 0, 3, 8]), ("neoplastic", [6, 3, 2, 4])]);
    let figures = estimates(&card, &cases);
    let rates = ["sensitivity", "specificity", "ppv", "npv"].map(|rate| figures[&format!("neoplastic {rate}")].value);
    assert_eq!(rates, [6.0 / 8.0, 4.0 / 7.0, 6.0 / 9.0, 4.0 / 6.0]);
}

#[test]
fn a_paired_difference_is_surer_than_either_figure() {
    let marking = |count: usize| (0..100).map(|group| normal_case(group, group < count)).collect::<Vec<_>>();
    let (card, own, other) = (card(), marking(50), marking(44));
    let (own, other) = (own.iter().collect::<Vec<_>>(), other.iter().collect::<Vec<_>>());
    let difference = differences((&card, &own), (&card, &other))["normal marked"];
    assert!((difference.value - 0.06).abs() < 1e-9 && difference.low > 0.0 && difference.high < 0.13, "{difference:?}");
    assert!(estimates(&card, &own)["normal marked"].low < 0.44);
}

#[test]
fn two_cards_are_compared_on_a_manifest_and_neither_replaces_a_runs_report() {
    let project = Project::new(Mode::Colon);
    let text = std::fs::read_to_string(format!("{ENGINES}/colon.toml")).unwrap();
    let mut strict: Card = toml::from_str(&text).unwrap();
    (strict.name, strict.reference, strict.thresholds.area) = ("<strict>/..".into(), None, 0.5);
    strict.files.values_mut().for_each(|file| file.path = format!("{ENGINES}/{}", file.path));
    std::fs::write(project.path("strict.toml"), toml::to_string(&strict).unwrap()).unwrap();
    std::os::unix::fs::symlink(ENGINES, project.path("engines")).unwrap();

    let command = "eval --card engines/colon.toml --manifest set/manifest.csv";
    project.assert_refused(command, "--split all");
    let [printed, _] = project.run(&format!("{command} --split all --against strict.toml --report both.html"));
    let figures: Figures = serde_json::from_str(&printed).unwrap();
    let count = |name: &str| figures[&format!("set/any lesion {name}")];
    assert_eq!(
        ["true positives", "false positives", "false negatives", "true negatives"].map(count).iter().sum::<f64>(),
        16.0
    );
    assert!(figures["set/dice"] > 0.7 && figures["against/set/dice"] == 0.0, "{printed}");
    assert!(figures["difference/set/dice"] == figures["set/dice"] && figures["difference/set/dice low"] > 0.5);
    let report = std::fs::read_to_string(project.path("both.html")).unwrap();
    for part in ["Against &lt;strict&gt;", "TN / (TN + FN)", "<dt>Dice", "set: set/images/0000"] {
        assert!(report.contains(part), "the report lacks `{part}`");
    }

    let own = project.path("runs/tiny/report-validation-int8.html");
    std::fs::create_dir_all(own.parent().unwrap()).unwrap();
    std::fs::write(&own, "the run's own").unwrap();
    project.run("eval tiny.toml --card strict.toml");
    assert_eq!(std::fs::read_to_string(&own).unwrap(), "the run's own");
    assert_eq!(std::fs::read_dir(own.parent().unwrap()).unwrap().count(), 2);
}

#[test]
fn a_fine_tune_starts_from_its_models_thresholds_unless_the_recipe_sets_them() {
    let folder = tempfile::tempdir().unwrap();
    let mut earlier: Card = toml::from_str(&std::fs::read_to_string(format!("{ENGINES}/colon.toml")).unwrap()).unwrap();
    (earlier.thresholds.peak, earlier.thresholds.area) = (0.9, 0.02);
    let path = folder.path().join("earlier.toml");
    std::fs::write(&path, toml::to_string(&earlier).unwrap()).unwrap();
    let mut recipe = Recipe { start: Start::Model(path), ..recipe(Mode::Colon, &[]) };
    recipe.set_thresholds.insert("area".into());

    let mut same = Card { calibration: Some(Default::default()), ..card() };
    start::inherit(&recipe, &mut same).unwrap();
    assert_eq!((same.thresholds.peak, same.thresholds.area), (0.9, card().thresholds.area));
    assert_eq!(
        (same.calibration, &same.thresholds.class_by_name),
        (earlier.calibration, &earlier.thresholds.class_by_name)
    );
    let mut other = Card { classes: vec!["normal".into(), "adenoma".into()], ..card() };
    start::inherit(&recipe, &mut other).unwrap();
    assert!(other.thresholds.peak == 0.9 && other.thresholds.class_by_name.is_empty() && other.calibration.is_none());
}
