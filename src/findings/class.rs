//! One lesion's class (CADx). It is earned from several good views, and expires without fresh ones.

use std::time::Duration;

use super::{Finding, NoClass, Probabilities};
use crate::model::card::Card;
use crate::model::outputs::likeliest;
use crate::time::{MaxAge, Timestamp};

/// A class needs this many good views, over this long.
const MIN_VIEWS: u32 = 4;
const MIN_SPAN: Duration = Duration::from_millis(300);
/// A video can wait for a plain view, so only one with at least this calibrated score counts.
const MIN_SCORE: f32 = 0.95;
/// All is forgotten this long after the last good view.
const EVIDENCE_MAX_AGE: MaxAge = MaxAge(Duration::from_millis(1500));
/// Views count equally for this long, and then fade, so that a closer look can still change the class.
const AVERAGING_WINDOW: Duration = Duration::from_secs(3);
/// A view weighs as much as the time since the one before, up to this. One after a gap is still only one frame.
const LONGEST_WEIGHT: Duration = Duration::from_millis(100);
/// A class is named as soon as it has its views if its probability lies this share of the way from its threshold to 1.
const CONFIDENT_MARGIN: f32 = 0.25;
/// Otherwise it must stay over the threshold for this long, and for twice as long after each withdrawal.
const FIRST_WAIT: Duration = Duration::from_millis(800);
const MAX_WAIT_DOUBLINGS: u32 = 4;
/// A sighting speaks against a class if it gives that less than this.
const CONTRADICTED_BELOW: f32 = 0.25;
/// A label that had to be hidden stays so for this long, so that it does not flicker.
const HIDDEN_FOR: MaxAge = MaxAge(Duration::from_millis(200));

#[derive(Debug, Default)]
pub struct ClassEvidence {
    mean: Probabilities,
    views: u32,
    /// When the first and the last good view were had.
    span: Option<(Timestamp, Timestamp)>,
    /// The class that is over its threshold, and since when.
    candidate: Option<(usize, Timestamp)>,
    is_named: bool,
    /// How often a label has been shown and then taken back.
    withdrawals: u32,
    /// When a sighting last could not be given the label.
    last_hidden: Option<Timestamp>,
}

impl ClassEvidence {
    /// Takes in a sighting, and replaces its class with the lesion's. `is_same_lesion` says whether it looks like the
    /// views so far; if not, it gives nothing and gets nothing.
    ///
    /// A label is withdrawn as soon as the mean falls under the card's threshold, so all the steadiness comes from
    /// giving one slowly.
    pub fn update(&mut self, card: &Card, now: Timestamp, sighting: &mut Finding, is_same_lesion: bool) {
        if self.span.is_some_and(|(_, last)| !EVIDENCE_MAX_AGE.is_fresh(last, now)) {
            *self = Self::default();
        }
        if !is_same_lesion {
            self.last_hidden = Some(now);
            return sighting.withhold(NoClass::Unsettled);
        }
        if self.is_contradicted_by(sighting) {
            self.last_hidden = Some(now);
        }
        if card.calibration.is_some() && sighting.score < MIN_SCORE {
            sighting.withhold(NoClass::Doubtful);
        }
        let poor_view = sighting.no_class.take();
        if poor_view.is_none() {
            self.add_to_mean(now, &sighting.probabilities);
        }
        if !self.mean.is_empty() {
            sighting.probabilities.clone_from(&self.mean);
            let over_threshold = if sighting.label(card).is_some() { likeliest(&self.mean) } else { None };
            self.set_candidate(now, over_threshold);
            self.is_named |= poor_view.is_none() && self.may_name_candidate(card, now);
        }
        if !self.is_named || HIDDEN_FOR.is_fresh(self.last_hidden, now) {
            sighting.withhold(poor_view.unwrap_or(NoClass::Unsettled));
        }
    }

    pub fn is_contradicted_by(&self, sighting: &Finding) -> bool {
        let probability = self.candidate.and_then(|(class, _)| sighting.probabilities.get(class));
        probability.is_some_and(|&probability| probability < CONTRADICTED_BELOW)
    }

    fn add_to_mean(&mut self, now: Timestamp, probabilities: &Probabilities) {
        if probabilities.is_empty() {
            return;
        }
        self.views += 1;
        let Some((first, last)) = self.span else {
            self.span = Some((now, now));
            self.mean.clone_from(probabilities);
            return;
        };
        self.span = Some((first, now));
        let step = now.since(last).min(LONGEST_WEIGHT);
        let window = (now.since(first) + step).min(step * self.views).clamp(Duration::from_micros(1), AVERAGING_WINDOW);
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
        let (Some((class, since)), Some((first_view, _))) = (self.candidate, self.span) else { return false };
        if self.views < MIN_VIEWS || now.since(first_view) < MIN_SPAN {
            return false;
        }
        let threshold = card.thresholds.of_class(&card.classes[class]) as f32;
        let is_confident = self.mean[class] >= threshold + CONFIDENT_MARGIN * (1.0 - threshold);
        let wait = FIRST_WAIT * (1 << self.withdrawals.min(MAX_WAIT_DOUBLINGS));
        (is_confident && self.withdrawals == 0) || now.since(since) >= wait
    }
}
