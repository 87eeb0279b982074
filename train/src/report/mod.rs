//! An evaluation as one HTML file that needs no other.

mod chart;
mod gallery;
mod tables;
mod terms;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Context;
use chart::{Chart, DIAGONAL, Line};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::data::manifest::Label;
use crate::evaluation::case::Case;
use crate::evaluation::comparison::Comparison;
use crate::evaluation::figures::{by_group, confidences, even_odds, finding_calls, lesion_scores};
use crate::evaluation::measures::{mean, reliability, roc};
use crate::evaluation::{Evaluation, POOLED};

/// A report must not take the place of a manifest or a card.
pub fn parse_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_page = [".html", ".htm"].iter().any(|ending| text.to_lowercase().ends_with(ending));
    if is_page || !Path::new(text).is_file() { Ok(text.into()) } else { Err("it exists, and is no HTML file") }
}

/// The words as the name of a report. They may come from a card or a manifest.
pub fn file_name(words: &str) -> String {
    /// File systems allow 255 bytes.
    const MAX_LETTERS: usize = 200;
    let safe = words.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' });
    safe.take(MAX_LETTERS).chain(".html".chars()).collect()
}

/// `subject` says what was measured, as in "test split, int8".
pub fn write(
    evaluation: &Evaluation,
    comparison: Option<&Comparison>,
    subject: &str,
    path: &Path,
) -> anyhow::Result<()> {
    let card = &evaluation.card;
    let title = format!("{}: {subject}", card.name);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                @if card.simulated { p.warning { "This model learned from simulated images." } }
                h2 { "By class" }
                (tables::by_class(evaluation))
                @if let Some(comparison) = comparison { (tables::comparison(comparison)) }
                h2 { "Figures" }
                p { "Each has its 95% interval, from resampling whole groups. With few groups even that is too narrow." }
                .wide { (figures(evaluation)) }
                h2 { "Terms" }
                (terms::define(evaluation.sets.iter().flat_map(|(_, estimates)| estimates.keys())))
                h2 { "Curves" }
                .row { @for chart in charts(evaluation) { (chart.draw()) } }
                (confusion(evaluation))
                h2 { "Worst cases" }
                p { "The truth is green and the model's marks are blue. Guard this file as you do the images." }
                (gallery::draw(card, &evaluation.cases)?)
                h2 { "Data" }
                ul { @for credit in &card.provenance.data { li { (credit) } } }
            }
        }
    };
    let save = || {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, page.into_string())
    };
    save().with_context(|| format!("cannot write {}; --report names another place", path.display()))?;
    log::info!("the report is {}", path.display());
    Ok(())
}

fn figures(evaluation: &Evaluation) -> Markup {
    let names: BTreeSet<_> = evaluation.sets.iter().flat_map(|(_, estimates)| estimates.keys()).collect();
    html! { table {
        tr {
            th {}
            @for (set, _) in &evaluation.sets {
                @let cases = evaluation.cases_of(set);
                th { (set) br; small { "images " (cases.len()) ", groups " (by_group(&cases).len()) } }
            }
        }
        @for name in names { tr {
            th { (name) }
            @for (_, estimates) in &evaluation.sets { td { (tables::estimate(estimates.get(name))) } }
        }}
    }}
}

fn charts(evaluation: &Evaluation) -> Vec<Chart<'static>> {
    let (card, all) = (&evaluation.card, evaluation.cases_of(POOLED));
    // For each set, the share of its cases whose value reaches each level.
    let reaching = |value: &dyn Fn(&Case) -> Option<f32>| {
        let line = |set: &String| {
            let values: Vec<f32> = evaluation.cases_of(set).into_iter().filter_map(value).collect();
            let share = |level: f64| mean(values.iter().map(|&value| f64::from(f64::from(value) >= level)));
            let levels = (1..=200).map(|step| f64::from(step) / 200.0);
            Line { name: set.clone(), points: levels.filter_map(|level| Some((level, share(level)?))).collect() }
        };
        evaluation.sets.iter().filter(|(set, _)| set != POOLED).map(|(set, _)| line(set)).collect()
    };
    let marked_from = if card.calibration.is_some() { card.least_score() } else { card.thresholds.peak };
    let by_score = |title, lesion: bool| Chart {
        title,
        x: "score threshold (dashed: the card's)",
        y: "share of images",
        guide: Some([(marked_from, 0.0), (marked_from, 1.0)]),
        dots: false,
        lines: reaching(&|case| (case.has_lesion()? == lesion).then_some(case.score)),
    };
    let by_rates = |title, lines| Chart {
        title,
        x: "false positive rate",
        y: "true positive rate",
        guide: DIAGONAL,
        dots: false,
        lines,
    };
    let detection = roc(all.iter().filter_map(|case| Some((case.score, case.has_lesion()?))).collect());
    let even = even_odds(card);
    let scores = lesion_scores(&all, &even);
    let classes = card.classes.iter().enumerate().map(|(class, name)| Line {
        name: name.clone(),
        points: roc(scores.iter().map(|(truth, given)| (given[class], *truth == class)).collect()),
    });
    let calibration = |title, x, calls: Vec<(f64, bool)>| {
        let points = reliability(&calls).into_iter().map(|bin| (bin.confidence, bin.right)).collect();
        Chart {
            title,
            x,
            y: "share right",
            guide: DIAGONAL,
            dots: true,
            lines: vec![Line { name: POOLED.into(), points }],
        }
    };
    vec![
        by_score("Lesion images that reach a score", true),
        by_score("Normal images that reach a score", false),
        by_rates("Lesion or none, by score", vec![Line { name: POOLED.into(), points: detection }]),
        Chart {
            title: "Localisation",
            x: "IoU of the boxes",
            y: "share of lesions found",
            guide: None,
            dots: false,
            lines: reaching(&|case| case.iou),
        },
        by_rates("Each class against the rest", classes.collect()),
        calibration("Calibration of findings", "score", finding_calls(&all)),
        calibration("Calibration of classes", "probability of the likeliest class", confidences(&all)),
    ]
}

/// True classes down, and what the screen would show across.
fn confusion(Evaluation { card, cases, .. }: &Evaluation) -> Markup {
    let classes = || card.classes.iter().enumerate().filter(|&(class, _)| Some(class) != card.normal_class());
    let truths = [(Label::Normal, "no lesion")].into_iter();
    let truths = truths.chain(classes().map(|(class, name)| (Label::Class(class), name.as_str())));
    let truths = truths.chain([(Label::AnyLesion, "lesion of unknown class")]);
    let shown = [((false, None), "no mark"), ((true, None), "mark, no class")].into_iter();
    let shown: Vec<_> = shown.chain(classes().map(|(class, name)| ((true, Some(class)), name.as_str()))).collect();
    html! {
        h2 { "Confusion matrix" }
        .wide { table {
            tr { th { small { "truth ↓ shown →" } } @for (_, name) in &shown { th { (name) } } }
            @for (truth, name) in truths.filter(|(truth, _)| cases.iter().any(|case| case.label == *truth)) { tr {
                th { (name) }
                @for &((marked, class), _) in &shown {
                    @let right = if marked { class.map(Label::Class) == Some(truth) } else { truth == Label::Normal };
                    td.right[right] {
                        (cases.iter().filter(|case| (case.label, case.is_marked(), case.shown) == (truth, marked, class)).count())
                    }
                }
            }}
        }}
    }
}
