//! Fits a card's calibration and thresholds to the validation images, except those that the recipe sets.

use endocart::findings::read;
use endocart::model::calibration::Evidence;
use endocart::model::card::{Card, Thresholds};
use endocart::model::outputs::likeliest;
use endocart::pipeline::analyser::Analyser;

use super::score;
use crate::data::example::Example;
use crate::data::manifest::{Label, Row};
use crate::evaluation::case::{Case, is_on_lesion};
use crate::evaluation::measures::quantile;
use crate::recipe::Recipe;

/// Fewer lesions than this would fit noise.
const MIN_LESIONS: usize = 20;
/// So that a lucky handful does not set a class's level.
const MIN_CALLS: usize = 10;
/// Rounding decides among peaks above this.
const MAX_PEAK: f64 = 0.99;
/// However easy the validation lesions, a region that is this likely to be one is marked.
const MAX_SCORE: f64 = 0.8;
/// A marked lesion is kept at a level that loses this share of what `peak` loses.
const KEEP_LOSSES: f64 = 0.25;

/// A validation lesion as the model sees it with no thresholds on peak and score, and a temperature of 1.
pub struct Sighting {
    /// The best of the regions on it: a peak, or a calibrated probability.
    pub score: f64,
    pub class: Option<usize>,
    pub probabilities: Vec<f32>,
}

/// Each image is shown in every mirroring that training uses, which steadies a fit to few images.
pub fn fit(card: &mut Card, analyser: &mut Analyser, recipe: &Recipe, validation: &[&Row]) -> anyhow::Result<()> {
    let views = if recipe.augment.any_way_up { 4 } else { 2 };
    let mut open = card.clone();
    open.thresholds = Thresholds { peak: 0.0, score: Some(0.0), temperature: 1.0, ..open.thresholds };
    let mut answers = Vec::new();
    let mut regions: Vec<(Evidence, bool)> = Vec::new();
    for row in validation {
        let mut example = Example::open(row)?;
        if example.label == Label::Unknown || (example.label == Label::Normal && card.calibration.is_none()) {
            continue;
        }
        for view in 0..views {
            if view > 0 {
                example.mirror(view % 2 == 1);
            }
            let still = example.process(analyser)?;
            let (Ok(target), Some(outputs)) = (still.outcome.target, still.outputs) else { continue };
            let mut on_lesion = Vec::new();
            for candidate in read::candidates(&open, outputs) {
                let outline = candidate.outline(&open, outputs, target.area).unwrap_or_default();
                let truth = is_on_lesion(&outline, &example);
                regions.extend(truth.map(|truth| (candidate.evidence, truth)));
                if truth != Some(false) {
                    on_lesion.push((candidate.peak, candidate.evidence));
                }
            }
            let findings = read::reading(&open, outputs, target.area, target.sensitivity).findings;
            if let Some(largest) = findings.iter().find(|found| is_on_lesion(&found.outline, &example) != Some(false)) {
                answers.push((on_lesion, example.label, largest.probabilities.to_vec()));
            }
        }
    }
    if card.calibration.is_some() {
        match score::fit(&regions, views) {
            Some(fitted) => card.calibration = Some(fitted),
            None => {
                log::warn!("validation has too few true or false regions to calibrate the score; raise `validation`")
            }
        }
    }
    let score = |&(peak, evidence): &(f32, Evidence)| {
        card.calibration.map_or(peak.into(), |calibration| calibration.probability(evidence))
    };
    let sightings = answers.into_iter().map(|(on_lesion, label, probabilities)| Sighting {
        score: on_lesion.iter().map(score).fold(0.0, f64::max),
        class: if let Label::Class(class) = label { Some(class) } else { None },
        probabilities,
    });
    let sightings: Vec<Sighting> = sightings.collect();
    card.thresholds = choose(card, recipe, &sightings, views);
    Ok(())
}

/// Each image gives up to `views` of the sightings. A fit that has too few images to go on is not made, and the
/// card's threshold stays.
pub fn choose(card: &Card, recipe: &Recipe, sightings: &[Sighting], views: usize) -> Thresholds {
    let enough = MIN_LESIONS * views;
    let mut chosen = card.thresholds.clone();
    let is_open = |key: &str| !recipe.set_thresholds.contains(key);
    let supported = |count: usize, keys: &str| {
        if count < enough {
            log::warn!("the model found too few validation lesions to fit {keys}; raise `validation`, or set them");
        }
        count >= enough
    };

    // Lesions set the level and normal images do not: those come from few sequences, and a level that barely
    // clears them would raise false alarms at the next hospital.
    let mut scores: Vec<f64> = sightings.iter().map(|sighting| sighting.score).collect();
    let mut losing = |share| down(quantile(&mut scores, share).unwrap_or(0.0).min(MAX_PEAK));
    let lost = 1.0 - recipe.card.sensitivity;
    if card.calibration.is_some() {
        if is_open("score") && supported(sightings.len(), "`score`") {
            chosen.score = Some(losing(lost).min(MAX_SCORE));
            // The score takes the place of any peak that the card has inherited.
            (chosen.peak, chosen.keep) = (recipe.card.thresholds.peak, recipe.card.thresholds.keep);
        }
    } else if (is_open("peak") || is_open("keep")) && supported(sightings.len(), "`peak` and `keep`") {
        if is_open("peak") {
            chosen.peak = losing(lost);
        }
        if is_open("keep") {
            chosen.keep = Some(losing(KEEP_LOSSES * lost).min(down(chosen.lesion.midpoint(chosen.peak))));
        }
    }

    let marked_from = if card.calibration.is_some() {
        Card { thresholds: chosen.clone(), ..card.clone() }.least_score()
    } else {
        chosen.peak
    };
    let classed = sightings.iter().filter(|found| found.score >= marked_from && !found.probabilities.is_empty());
    let classed: Vec<(usize, &[f32])> =
        classed.filter_map(|found| Some((found.class?, &found.probabilities[..]))).collect();
    let fit_classes = is_open("class");
    if (is_open("temperature") || fit_classes) && supported(classed.len(), "`temperature` and `class_by_name`") {
        if is_open("temperature") {
            chosen.temperature = temperature(&classed);
        }
        for (class, name) in card.classes.iter().enumerate() {
            let calls = classed.iter().filter(|(_, given)| likeliest(given) == Some(class));
            let is_set = recipe.card.thresholds.class_by_name.contains_key(name);
            let stays_inherited = chosen.class_by_name.contains_key(name) && calls.clone().count() < MIN_CALLS * views;
            if !fit_classes || Some(class) == card.normal_class() || is_set || stays_inherited {
                continue;
            }
            let calls = calls.map(|(truth, given)| (tempered(given, class, chosen.temperature), *truth == class));
            let level = class_level(calls.collect(), chosen.class, recipe.card.class_precision, MIN_CALLS * views)
                .unwrap_or_else(|| {
                    log::warn!(
                        "`{name}` is not shown: in validation it was too rare, or too often wrong at any confidence"
                    );
                    1.0
                });
            chosen.class_by_name.insert(name.clone(), level);
        }
    }
    chosen
}

/// For each class of lesion, the threshold that the pooled cases of a cross-validation give it, and how many calls
/// that rests on. One run's validation images are often too few for a rare class.
pub fn pooled_class_levels<'a>(card: &'a Card, recipe: &Recipe, cases: &[Case]) -> Vec<(&'a str, Option<f64>, usize)> {
    let classed: Vec<(usize, &[f32])> =
        cases.iter().filter_map(|case| Some((case.lesion_class()?, case.probabilities()?))).collect();
    let level = |(class, name): (usize, &'a String)| {
        let calls = classed.iter().filter(|(_, given)| likeliest(given) == Some(class));
        let calls: Vec<_> = calls.map(|(truth, given)| (f64::from(given[class]), *truth == class)).collect();
        let count = calls.len();
        (name.as_str(), class_level(calls, card.thresholds.class, recipe.card.class_precision, MIN_CALLS), count)
    };
    card.classes.iter().enumerate().filter(|&(class, _)| Some(class) != card.normal_class()).map(level).collect()
}

/// The probability of `class` once the logits are divided by `temperature`.
fn tempered(probabilities: &[f32], class: usize, temperature: f64) -> f64 {
    let weight = |probability: f32| f64::from(probability).max(1e-30).powf(1.0 / temperature);
    weight(probabilities[class]) / probabilities.iter().copied().map(weight).sum::<f64>()
}

/// The temperature at which the true classes are likeliest (Guo et al. 2017). It is never below 1: a small
/// validation set without a mistake would otherwise make every call certain.
fn temperature(cases: &[(usize, &[f32])]) -> f64 {
    let surprise = |t: f64| cases.iter().map(|(truth, given)| -tempered(given, *truth, t).ln()).sum::<f64>();
    let candidates = (20..=200).map(|step| f64::from(step) / 20.0).map(|t| (t, surprise(t)));
    candidates.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(t, _)| t)
}

/// The lowest level, from `least` up, at which the calls are right at least `precision` of the time.
fn class_level(calls: Vec<(f64, bool)>, least: f64, precision: f64, fewest: usize) -> Option<f64> {
    let holds = |level: &f64| {
        let made = calls.iter().filter(|(confidence, _)| confidence >= level);
        let (right, count) = (made.clone().filter(|(_, right)| *right).count(), made.count());
        count >= fewest && right as f64 >= precision * count as f64
    };
    (0..1000).map(|step| f64::from(step) / 1000.0).filter(|&level| level >= least).find(holds)
}

fn down(level: f64) -> f64 {
    (level * 1000.0).floor() / 1000.0
}
