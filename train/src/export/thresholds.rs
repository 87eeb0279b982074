//! Fits a card's thresholds to the validation images, except those that the recipe sets.

use endocart::analyser::Analyser;
use endocart::findings::{Finding, likeliest};
use endocart::inference::card::{Card, Thresholds};
use endocart::picture::frame::Frame;

use crate::data::example::Example;
use crate::data::manifest::{Label, Row};
use crate::evaluation::measures::{Overlap, quantile};
use crate::recipe::Recipe;

/// Fewer lesions than this would fit noise.
const MIN_LESIONS: usize = 20;
/// So that a lucky handful does not set a class's level.
const MIN_CALLS: usize = 10;
/// Rounding decides among peaks above this.
const MAX_PEAK: f64 = 0.99;
/// A marked lesion is kept at a level that loses this share of what `peak` loses.
const KEEP_LOSSES: f64 = 0.25;
/// A finding is the lesion if at least this share of it lies on the mask.
const ON_LESION: f64 = 0.25;

/// A validation lesion as the model sees it with no peak threshold and a temperature of 1.
pub struct Sighting {
    pub peak: f64,
    pub class: Option<usize>,
    pub probabilities: Vec<f32>,
}

/// Each lesion image is shown in every mirroring that training uses, which steadies a fit to few images.
pub fn fit(mut analyser: Analyser, recipe: &Recipe, validation: &[&Row]) -> anyhow::Result<Thresholds> {
    let card = analyser.card.clone();
    analyser.card.thresholds = Thresholds { peak: 0.0, temperature: 1.0, ..card.thresholds.clone() };
    let views = if recipe.augment.any_way_up { 4 } else { 2 };
    let mut sightings = Vec::new();
    for row in validation {
        let mut example = Example::open(row)?;
        if matches!(example.label, Label::Normal | Label::Unknown) {
            continue;
        }
        for view in 0..views {
            let found = analyser.analyse(&Frame::from(&example.image).crop(example.area), example.area)?.findings;
            let is_lesion = |finding: &&Finding| {
                let on = |mask| Overlap::of_outlines([&finding.outline], mask).precision() >= ON_LESION;
                example.lesion.as_ref().is_none_or(on)
            };
            sightings.extend(found.iter().find(is_lesion).map(|largest| Sighting {
                peak: found.iter().filter(is_lesion).map(|finding| finding.score.into()).fold(0.0, f64::max),
                class: if let Label::Class(class) = example.label { Some(class) } else { None },
                probabilities: largest.probabilities.to_vec(),
            }));
            example.mirror(view % 2 == 0);
        }
    }
    Ok(choose(&card, recipe, &sightings, views))
}

/// Each image gives up to `views` of the sightings. A fit that has too few images to go on is not made.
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
    if (is_open("peak") || is_open("keep")) && supported(sightings.len(), "`peak` and `keep`") {
        let mut peaks: Vec<f64> = sightings.iter().map(|sighting| sighting.peak).collect();
        let mut losing = |share| down(quantile(&mut peaks, share).unwrap_or(0.0).min(MAX_PEAK));
        let lost = 1.0 - recipe.card.sensitivity;
        if is_open("peak") {
            chosen.peak = losing(lost);
        }
        chosen.keep = chosen.keep.or(Some(losing(KEEP_LOSSES * lost).min(down(chosen.lesion.midpoint(chosen.peak)))));
    }

    let classed = sightings.iter().filter(|found| found.peak >= chosen.peak && !found.probabilities.is_empty());
    let classed: Vec<(usize, &[f32])> =
        classed.filter_map(|found| Some((found.class?, &found.probabilities[..]))).collect();
    let fit_classes = is_open("class");
    if (is_open("temperature") || fit_classes) && supported(classed.len(), "`temperature` and `class_by_name`") {
        if is_open("temperature") {
            chosen.temperature = temperature(&classed);
        }
        for (class, name) in card.classes.iter().enumerate() {
            if !fit_classes || Some(class) == card.normal_class() || chosen.class_by_name.contains_key(name) {
                continue;
            }
            let calls = classed.iter().filter(|(_, given)| likeliest(given) == Some(class));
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
