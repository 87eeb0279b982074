//! Turns a model's output maps into findings, for live video, `analyze` and evaluation alike.

use super::attention::Attention;
use super::outline::{Outline, trace};
use super::{Finding, Findings, MAX_FINDINGS, MAX_WALL_EDGES, NoClass, Probabilities, Reading};
use crate::model::calibration::{Evidence, SATURATED, logit};
use crate::model::card::{Card, MAX_CLASSES};
use crate::model::outputs::{Map, Outputs, likeliest};
use crate::model::sensitivity::{Level, OperatingPoint, Sensitivity};
use crate::pixels::geometry::{Bounds, Rect};
use crate::pixels::regions::{Region, regions};

type Logits = heapless::Vec<f32, MAX_CLASSES>;

/// Two lesions lean to the same class if the other gives it more than this.
const MIN_NEIGHBOUR_PROBABILITY: f32 = 0.6;
/// With a calibrated score under this, a finding is too likely to be stool or a fold for its class to mean anything.
const MIN_CLASS_SCORE: f32 = 0.85;
/// Keeps the logarithm of a class probability finite.
const MIN_PROBABILITY: f32 = 1e-12;
/// The level of the `wall` map at which the wall's edge lies.
const WALL_LEVEL: f32 = 0.5;
/// A smaller share of the picture is a speck, not wall.
const MIN_WALL_SHARE: f32 = 0.005;

/// What a model saw in a picture that filled `area` of its frame.
pub fn reading(card: &Card, outputs: &Outputs, area: Rect, sensitivity: Sensitivity) -> Reading {
    let point = OperatingPoint::of(card, sensitivity);
    let Some(wall) = &outputs.wall else {
        return lesions(card, outputs, area, point, |_| true);
    };
    let mut parts = regions(wall.width, wall.height, |cell| wall.values[cell] >= WALL_LEVEL);
    parts.retain(|part| part.cells.len() as f32 >= MIN_WALL_SHARE * wall.values.len() as f32);
    let mut is_wall = vec![false; wall.values.len()];
    for &cell in parts.iter().flat_map(|part| &part.cells) {
        is_wall[cell] = true;
    }
    // A layer of origin means nothing for a tumour that lies in no wall.
    let touches_wall =
        |region: &Region| region.cells.iter().any(|&cell| is_wall[cell_under(cell, &outputs.lesion, wall)]);
    let is_speck = |edge: &Outline| Bounds::from_points(edge).area() < MIN_WALL_SHARE * area.area() as f32;
    let edges = parts.iter().flat_map(|part| trace(wall, part, WALL_LEVEL, area)).filter(|edge| !is_speck(edge));
    Reading { wall: edges.take(MAX_WALL_EDGES).collect(), ..lesions(card, outputs, area, point, touches_wall) }
}

/// A region of the `lesion` map, before the card's thresholds on its peak and its score.
pub struct Candidate {
    pub region: Region,
    pub peak: f32,
    pub evidence: Evidence,
    pub score: f32,
}

impl Candidate {
    pub fn reaches(&self, level: Level) -> bool {
        f64::from(self.peak) >= level.peak && f64::from(self.score) >= level.score
    }

    /// Its outer edge, for a picture that filled `area` of its frame.
    pub fn outline(&self, card: &Card, outputs: &Outputs, area: Rect) -> Option<Outline> {
        trace(&outputs.lesion, &self.region, edge_level(card, outputs), area).into_iter().next()
    }
}

/// The regions of the `lesion` map that are large enough to count, largest first.
pub fn candidates(card: &Card, outputs: &Outputs) -> Vec<Candidate> {
    let lesion = &outputs.lesion;
    let level = edge_level(card, outputs);
    let mut found = regions(lesion.width, lesion.height, |cell| lesion.values[cell] >= level);
    found.retain(|region| region.cells.len() as f64 >= card.thresholds.area * lesion.values.len() as f64);
    let candidate = |region: Region| {
        let peak = region.cells.iter().map(|&cell| lesion.values[cell]).fold(0.0, f32::max);
        let evidence = evidence(outputs, &region);
        let score = card.calibration.map_or(peak, |calibration| calibration.probability(evidence) as f32);
        Candidate { region, peak, evidence, score }
    };
    found.into_iter().map(candidate).collect()
}

/// The level of `lesion` at which a region's edge lies.
fn edge_level(card: &Card, outputs: &Outputs) -> f32 {
    let frame_class = outputs.classes.as_ref().and_then(|classes| card.classes.get(likeliest(&classes.values)?));
    let of_class = frame_class.and_then(|class| card.thresholds.lesion_by_class.get(class));
    *of_class.unwrap_or(&card.thresholds.lesion) as f32
}

fn evidence(outputs: &Outputs, region: &Region) -> Evidence {
    let lesion = &outputs.lesion;
    let logit = |cell: usize| logit(lesion.values[cell].clamp(SATURATED, 1.0 - SATURATED).into()) as f32;
    let confidence = |map: &Map| mean_over(region, |cell| map.values[cell_under(cell, lesion, map)]);
    Evidence {
        lesion: mean_over(region, logit).into(),
        confidence: outputs.confidence.as_ref().map_or(0.0, confidence).into(),
    }
}

fn mean_over(region: &Region, value: impl Fn(usize) -> f32) -> f32 {
    region.cells.iter().map(|&cell| value(cell)).sum::<f32>() / region.cells.len() as f32
}

/// The lesions, largest first. Only those for which `may_have_class` holds get probabilities.
fn lesions(
    card: &Card,
    outputs: &Outputs,
    area: Rect,
    point: OperatingPoint,
    may_have_class: impl Fn(&Region) -> bool,
) -> Reading {
    let (strong, faint) = split_by_strength(card, point, candidates(card, outputs));
    let is_only_lesion = strong.len() + faint.len() == 1;
    let finding = |(candidate, id): (&Candidate, u32)| {
        let mut logits = Logits::new();
        if may_have_class(&candidate.region) {
            logits = class_logits(card, outputs, &candidate.region, is_only_lesion);
        }
        let probabilities = softmax(&logits, card.thresholds.temperature as f32);
        let outline = candidate.outline(card, outputs, area)?;
        Some(Finding { id, outline, score: candidate.score, probabilities, ..Finding::default() })
    };
    let mut findings: Findings = strong.iter().zip(1..).filter_map(finding).collect();
    let mut faint: Findings = faint.iter().zip(1..).filter_map(finding).collect();

    for finding in &mut faint {
        finding.withhold(NoClass::Doubtful);
    }
    for index in 0..findings.len() {
        if card.calibration.is_some() && findings[index].score < MIN_CLASS_SCORE {
            findings[index].withhold(NoClass::Doubtful);
        } else if may_have_neighbours_class(&findings[index], &findings, &faint) {
            findings[index].withhold(NoClass::Neighbour);
        }
    }
    let attention = outputs.attention.as_ref().map(|logits| Attention::of(card, logits));
    let inside = outputs.inside.as_ref().map(|inside| inside.values[0]);
    Reading { findings, faint, attention, wall: heapless::Vec::new(), inside }
}

/// The candidates that pass the card's thresholds for a new lesion, and those that pass only the ones for keeping it.
fn split_by_strength(
    card: &Card,
    point: OperatingPoint,
    candidates: Vec<Candidate>,
) -> (Vec<Candidate>, Vec<Candidate>) {
    let kept = candidates.into_iter().filter(|candidate| candidate.reaches(point.keep));
    let (mut strong, mut faint): (Vec<_>, Vec<_>) = kept.partition(|candidate| candidate.reaches(point.find));
    let limit = if card.single_lesion { 1 } else { MAX_FINDINGS };
    strong.truncate(limit);
    faint.truncate(limit - strong.len());
    (strong, faint)
}

/// Empty if the model gives this region no class.
fn class_logits(card: &Card, outputs: &Outputs, region: &Region, is_only_lesion: bool) -> Logits {
    let of_frame = |classes: &Map| classes.values.iter().map(|p| p.max(MIN_PROBABILITY).ln()).collect();
    match (&outputs.attention, &outputs.classes) {
        (_, Some(classes)) if card.single_lesion => of_frame(classes),
        (Some(attention), _) => pooled_logits(attention, &outputs.lesion, region),
        // The frame's class can be trusted only when there is no second lesion that it might belong to.
        (None, Some(classes)) if is_only_lesion => of_frame(classes),
        (None, _) => Logits::new(),
    }
}

/// That is ruled out only if each neighbour is far smaller, or does not lean to the same class. What a faint one
/// leans to cannot be told.
fn may_have_neighbours_class(finding: &Finding, findings: &[Finding], faint: &[Finding]) -> bool {
    let Some(class) = likeliest(&finding.probabilities) else { return false };
    let leans_alike = |other: &&Finding| other.probabilities.get(class).is_some_and(|&p| p > MIN_NEIGHBOUR_PROBABILITY);
    findings.iter().filter(leans_alike).chain(faint).any(|other| finding.can_be_swayed_by(other.bounds()))
}

/// The class logits averaged over one region.
fn pooled_logits(attention: &Map, lesion: &Map, region: &Region) -> Logits {
    let mean = |logits: &[f32]| mean_over(region, |cell| logits[cell_under(cell, lesion, attention)]);
    attention.channels().map(mean).collect()
}

fn softmax(logits: &[f32], temperature: f32) -> Probabilities {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let weights = || logits.iter().map(|logit| ((logit - top) / temperature).exp());
    let total: f32 = weights().sum();
    weights().map(|weight| weight / total).collect()
}

/// The cell of `other` that lies under a cell of `map`.
fn cell_under(cell: usize, map: &Map, other: &Map) -> usize {
    let (x, y) = (cell % map.width, cell / map.width);
    y * other.height / map.height * other.width + x * other.width / map.width
}
