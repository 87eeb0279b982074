//! One lesion's class (CADx): a running mean of its class probabilities, with hysteresis on the label.

use std::time::Duration;

use super::{Finding, Probabilities};
use crate::model::card::Card;
use crate::model::outputs::likeliest;
use crate::time::Timestamp;

/// Detections count equally for this long, and then fade, so that a closer look can still change the class.
const AVERAGING_WINDOW: Duration = Duration::from_secs(3);
/// A detection weighs as much as the time since the one before, up to this. One after a gap is still only one frame.
const LONGEST_WEIGHT: Duration = Duration::from_millis(100);
/// A class is named at once if its probability lies this share of the way from its threshold to 1.
const CONFIDENT_MARGIN: f32 = 0.25;
/// Otherwise it must stay over the threshold for this long, and for twice as long after each withdrawal.
const FIRST_WAIT: Duration = Duration::from_millis(800);
const MAX_WAIT_DOUBLINGS: u32 = 4;

#[derive(Debug, Default)]
pub struct ClassEvidence {
    mean: Probabilities,
    /// When the first and the last detection with a class were made.
    span: Option<(Timestamp, Timestamp)>,
    /// The class that is over its threshold, and since when.
    candidate: Option<(usize, Timestamp)>,
    is_named: bool,
    /// How often a label has been shown and then taken back.
    withdrawals: u32,
}

impl ClassEvidence {
    /// Adds a detection to the mean, and replaces the detection's class with the lesion's. A label is withdrawn as
    /// soon as the mean falls under the card's threshold, so all the steadiness comes from giving one slowly.
    pub fn update(&mut self, card: &Card, now: Timestamp, detection: &mut Finding) {
        if !detection.is_withheld {
            self.add_to_mean(now, &detection.probabilities);
        }
        if self.mean.is_empty() {
            return;
        }
        detection.is_withheld = false;
        detection.probabilities.clone_from(&self.mean);
        let over_threshold = if detection.label(card).is_some() { likeliest(&self.mean) } else { None };
        self.set_candidate(now, over_threshold);
        self.is_named |= self.may_name_candidate(card, now);
        detection.is_withheld = !self.is_named;
    }

    fn add_to_mean(&mut self, now: Timestamp, probabilities: &Probabilities) {
        if probabilities.is_empty() {
            return;
        }
        let Some((first, last)) = self.span else {
            self.span = Some((now, now));
            self.mean.clone_from(probabilities);
            return;
        };
        self.span = Some((first, now));
        let step = now.since(last).min(LONGEST_WEIGHT);
        let window = (now.since(first) + step).clamp(Duration::from_micros(1), AVERAGING_WINDOW);
        let weight = step.div_duration_f32(window);
        for (mean, probability) in self.mean.iter_mut().zip(probabilities) {
            *mean += weight * (probability - *mean);
        }
    }

    fn set_candidate(&mut self, now: Timestamp, class: Option<usize>) {
        if class == self.candidate.map(|(class, _)| class) {
            return;
        }
        if self.is_named {
            self.withdrawals += 1;
            self.is_named = false;
        }
        self.candidate = class.map(|class| (class, now));
    }

    fn may_name_candidate(&self, card: &Card, now: Timestamp) -> bool {
        let Some((class, since)) = self.candidate else { return false };
        let threshold = card.thresholds.of_class(&card.classes[class]) as f32;
        let is_confident = self.mean[class] >= threshold + CONFIDENT_MARGIN * (1.0 - threshold);
        let wait = FIRST_WAIT * (1 << self.withdrawals.min(MAX_WAIT_DOUBLINGS));
        (is_confident && self.withdrawals == 0) || now.since(since) >= wait
    }
}
