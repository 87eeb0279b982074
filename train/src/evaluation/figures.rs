//! The figures of a set of cases, with intervals.

use std::collections::{BTreeMap, BTreeSet};

use endocart::model::card::Card;
use endocart::model::outputs::likeliest;
use endocart::model::sensitivity::{OperatingPoint, Sensitivity};
use endocart::pipeline::location::Location;
use fastrand::Rng;

use super::appearance::Appearance;
use super::case::{Case, TrueLesion};
use super::measures::{calibration_error, mean, mean_auc, quantile};
use super::{Figures, counts};

const RESAMPLES: usize = 1000;
/// The chance left out on each side of a 95% interval.
const TAIL: f64 = 0.025;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// Estimates by the names of their figures.
pub type Estimates = BTreeMap<String, Estimate>;

/// Each figure that the labels allow, with a 95% interval.
pub fn estimates(card: &Card, cases: &[&Case]) -> Estimates {
    let groups = by_group(cases);
    let alone: Vec<_> = groups.iter().map(|group| measure(card, group)).collect();
    let estimate = |(name, Estimate { value, mut low, mut high }): (String, Estimate)| {
        let witnesses = match name.as_str() {
            "auc" => groups_of_rarest_class(cases, Case::lesion_class),
            "picture auc" => groups_of_rarest_class(cases, |case| case.picture_class(card)),
            _ => alone.iter().filter(|figures| figures.contains_key(&name)).count(),
        };
        // Resampling cannot produce what never happened, so "none" and "all" get the exact binomial bound.
        let bound = TAIL.powf(1.0 / witnesses as f64);
        if witnesses < 2 {
            (low, high) = (0.0, 1.0);
        } else if value == 0.0 {
            high = 1.0 - bound;
        } else if value == 1.0 {
            low = bound;
        }
        (name, Estimate { value, low, high })
    };
    bootstrap(groups.len(), |drawn| measure(card, &cases_of(&groups, drawn))).into_iter().map(estimate).collect()
}

/// One model's figures less another's on the same images. Each resampling draws the same groups for both, so that what
/// makes an image hard for either does not widen the interval.
pub fn differences(own: (&Card, &[&Case]), other: (&Card, &[&Case])) -> Estimates {
    let own_groups = by_group(own.1);
    let other_groups = by_group(other.1);
    let mut differences = bootstrap(own_groups.len(), |drawn| {
        let others = measure(other.0, &cases_of(&other_groups, drawn));
        let less_others = |(name, value): (String, f64)| others.get(&name).map(|other| (name, value - other));
        measure(own.0, &cases_of(&own_groups, drawn)).into_iter().filter_map(less_others).collect()
    });
    if own_groups.len() < 2 {
        differences.values_mut().for_each(|difference| (difference.low, difference.high) = (-1.0, 1.0));
    }
    differences
}

/// Resamples whole groups: the images of one patient are alike, and resampling them singly would promise too much.
/// `measure` is given the numbers of the groups that were drawn.
fn bootstrap(groups: usize, measure: impl Fn(&[usize]) -> Figures) -> Estimates {
    let mut rng = Rng::with_seed(0);
    let mut resampled: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for _ in 0..RESAMPLES {
        let drawn: Vec<usize> = (0..groups).map(|_| rng.usize(..groups)).collect();
        measure(&drawn).into_iter().for_each(|(name, value)| resampled.entry(name).or_default().push(value));
    }
    let estimate = |(name, value): (String, f64)| {
        let mut values = resampled.remove(&name).unwrap_or_default();
        let [low, high] = [TAIL, 1.0 - TAIL].map(|share| quantile(&mut values, share).unwrap_or(value));
        (name, Estimate { value, low, high })
    };
    measure(&(0..groups).collect::<Vec<_>>()).into_iter().map(estimate).collect()
}

fn cases_of<'a>(groups: &[Vec<&'a Case>], drawn: &[usize]) -> Vec<&'a Case> {
    drawn.iter().flat_map(|&group| &groups[group]).copied().collect()
}

/// A ranking of classes is only as sure as its rarest class allows.
fn groups_of_rarest_class(cases: &[&Case], class: impl Fn(&Case) -> Option<usize>) -> usize {
    let mut groups: BTreeMap<usize, BTreeSet<&str>> = BTreeMap::new();
    for (class, case) in cases.iter().filter_map(|case| Some((class(case)?, case))) {
        groups.entry(class).or_default().insert(&case.row.group);
    }
    groups.values().map(BTreeSet::len).min().unwrap_or(0)
}

pub fn by_group<'a>(cases: &[&'a Case]) -> Vec<Vec<&'a Case>> {
    let mut groups: BTreeMap<&str, Vec<&Case>> = BTreeMap::new();
    cases.iter().for_each(|case| groups.entry(&case.row.group).or_default().push(case));
    groups.into_values().collect()
}

fn measure(card: &Card, cases: &[&Case]) -> Figures {
    let average = |of: &dyn Fn(&Case) -> Option<f64>| mean(cases.iter().filter_map(|case| of(case)));
    let share = |of: &dyn Fn(&Case) -> Option<bool>| average(&|case| of(case).map(f64::from));
    let marked = |lesion: bool| share(&|case| (case.has_lesion()? == lesion).then(|| case.is_marked()));
    let found_at = |level: f32| share(&|case| Some(case.iou? >= level));
    let of_lesions = |wanted: fn(Appearance) -> bool, found: &dyn Fn(TrueLesion) -> bool| {
        share(&|case| case.lesion.filter(|lesion| wanted(lesion.appearance)).map(found))
    };
    let located = |wanted| of_lesions(wanted, &|lesion| lesion.is_located);
    let [strict, lenient] = [0.02, 0.05].map(|rate| score_for_false_positives(cases, rate));
    let sensitivity = |level: Option<f64>, wanted| {
        level.and_then(|level| of_lesions(wanted, &|lesion| f64::from(lesion.score) > level))
    };
    let called_right = |outside: bool| {
        let is_outside = |inside: f32| Location::of_frame(card.thresholds.inside, inside) == Location::Outside;
        share(&|case| case.inside.filter(|_| case.row.outside == outside).map(|inside| is_outside(inside) == outside))
    };
    let located_at = |setting| of_lesions(|_| true, &|lesion| f64::from(lesion.score) >= least_score(card, setting));
    let normal_marked_at =
        |setting| share(&|case| (!case.has_lesion()?).then(|| f64::from(case.score) >= least_score(card, setting)));
    let even = even_odds(card);
    let pictures: Vec<(usize, &[f32])> = cases
        .iter()
        .filter(|case| !case.picture_classes.is_empty())
        .filter_map(|case| Some((case.picture_class(card)?, &case.picture_classes[..])))
        .collect();
    let figures = [
        ("lesion marked", marked(true)),
        ("normal marked", marked(false)),
        ("located", located(|_| true)),
        ("located at high sensitivity", located_at(Sensitivity::High)),
        ("located at low sensitivity", located_at(Sensitivity::Low)),
        ("normal marked at high sensitivity", normal_marked_at(Sensitivity::High)),
        ("normal marked at low sensitivity", normal_marked_at(Sensitivity::Low)),
        ("located, small", located(|lesion| lesion.small)),
        ("located, flat", located(|lesion| lesion.flat)),
        ("located, red", located(|lesion| lesion.red)),
        ("sensitivity at 2% false positives", sensitivity(strict, |_| true)),
        ("sensitivity at 5% false positives", sensitivity(lenient, |_| true)),
        ("sensitivity at 5% false positives, small", sensitivity(lenient, |lesion| lesion.small)),
        ("sensitivity at 5% false positives, flat", sensitivity(lenient, |lesion| lesion.flat)),
        ("sensitivity at 5% false positives, red", sensitivity(lenient, |lesion| lesion.red)),
        ("score calibration error", calibration_error(&finding_calls(cases))),
        ("called inside", called_right(false)),
        ("called outside", called_right(true)),
        ("dice", average(&|case| case.dice)),
        ("box dice", average(&|case| case.box_dice)),
        ("found at iou 0.3", found_at(0.3)),
        ("found at iou 0.5", found_at(0.5)),
        ("found at iou 0.7", found_at(0.7)),
        ("class given", share(&|case| case.lesion_class().map(|_| case.shown.is_some()))),
        ("class right", share(&|case| Some(Some(case.lesion_class()?) == case.shown))),
        ("class right when given", share(&|case| Some(case.lesion_class()? == case.shown?))),
        ("auc", mean_auc(&lesion_scores(cases, &even))),
        ("calibration error", calibration_error(&confidences(cases))),
        ("picture accuracy", mean(pictures.iter().map(|(class, given)| f64::from(likeliest(given) == Some(*class))))),
        ("picture auc", mean_auc(&pictures)),
        ("wall dice", average(&|case| Some(case.wall?.dice()))),
        ("wall precision", average(&|case| Some(case.wall?.precision()))),
        ("wall recall", average(&|case| Some(case.wall?.recall()))),
    ];
    let given = figures.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    given.chain(counts::figures(card, cases)).collect()
}

/// The score from which a region is marked. Without a calibration, a region's score is its peak.
fn least_score(card: &Card, setting: Sensitivity) -> f64 {
    let level = OperatingPoint::of(card, setting).find;
    let least = if card.calibration.is_some() { level.score } else { level.score.max(level.peak) };
    // An image without any region has the score 0.
    least.max(f64::MIN_POSITIVE)
}

/// The score that at most `rate` of the normal gut images exceed. `None` if they are too few to tell that rate.
fn score_for_false_positives(cases: &[&Case], rate: f64) -> Option<f64> {
    let normal = cases.iter().filter(|case| case.has_lesion() == Some(false) && !case.row.outside);
    let mut negated: Vec<f64> = normal.map(|case| -f64::from(case.score)).collect();
    if negated.len() as f64 * rate < 1.0 {
        return None;
    }
    quantile(&mut negated, rate).map(|score| -score)
}

/// Each finding's score, and whether it lies on a lesion.
pub fn finding_calls(cases: &[&Case]) -> Vec<(f64, bool)> {
    cases.iter().flat_map(|case| &case.calls).copied().collect()
}

pub fn even_odds(card: &Card) -> Vec<f32> {
    vec![1.0 / card.classes.len() as f32; card.classes.len()]
}

/// Each lesion's true class and probabilities. One that was missed still counts, with `even` odds.
pub fn lesion_scores<'a>(cases: &[&'a Case], even: &'a [f32]) -> Vec<(usize, &'a [f32])> {
    cases.iter().filter_map(|case| Some((case.lesion_class()?, case.probabilities().unwrap_or(even)))).collect()
}

/// For each lesion that was found and has a true class: the probability of the likeliest, and whether it is right.
pub fn confidences(cases: &[&Case]) -> Vec<(f64, bool)> {
    let call = |case: &&Case| {
        let (truth, given) = (case.lesion_class()?, case.probabilities()?);
        let class = likeliest(given)?;
        Some((f64::from(given[class]), class == truth))
    };
    cases.iter().filter_map(call).collect()
}
