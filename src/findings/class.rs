//! One lesion's class, gathered over all its sightings and held steady.

use std::time::Duration;

use super::{Finding, Probabilities};
use crate::model::card::Card;
use crate::model::outputs::likeliest;
use crate::time::Timestamp;

/// Sightings count equally for this long, and then fade, so that a closer look can still change the class.
const WINDOW: Duration = Duration::from_secs(3);
/// A class is named at once if it lies this share of the way from its threshold to certainty.
const MARGIN: f32 = 0.25;
/// Otherwise it must stay over the threshold for this long, and for twice as long after each withdrawal.
const FIRST_WAIT: Duration = Duration::from_millis(800);

#[derive(Debug, Default)]
pub struct ClassEvidence {
    mean: Probabilities,
    /// When the first and the last sighting with a class were made.
    span: Option<(Timestamp, Timestamp)>,
    /// The class that is over its threshold, and since when.
    candidate: Option<(usize, Timestamp)>,
    is_named: bool,
    withdrawals: u32,
}

impl ClassEvidence {
    /// Takes in a sighting, and replaces its class with the lesion's. A name is withdrawn as soon as it falls under
    /// the card's threshold, so all the steadiness comes from giving one slowly.
    pub fn update(&mut self, card: &Card, now: Timestamp, sighting: &mut Finding) {
        if !sighting.is_withheld {
            self.gather(now, &sighting.probabilities);
        }
        if self.mean.is_empty() {
            return;
        }
        sighting.is_withheld = false;
        sighting.probabilities.clone_from(&self.mean);
        let passing = likeliest(&self.mean).filter(|_| sighting.label(card).is_some());
        if passing != self.candidate.map(|(class, _)| class) {
            self.withdrawals += u32::from(std::mem::take(&mut self.is_named));
            self.candidate = passing.map(|class| (class, now));
        }
        if let Some((class, since)) = self.candidate {
            let threshold = card.thresholds.of_class(&card.classes[class]) as f32;
            let is_plain = self.withdrawals == 0 && self.mean[class] >= threshold + MARGIN * (1.0 - threshold);
            self.is_named |= is_plain || now.since(since) >= FIRST_WAIT * (1 << self.withdrawals.min(4));
        }
        sighting.is_withheld = !self.is_named;
    }

    fn gather(&mut self, now: Timestamp, seen: &Probabilities) {
        if seen.is_empty() {
            return;
        }
        let Some((first, last)) = self.span.replace((self.span.map_or(now, |(first, _)| first), now)) else {
            return self.mean.clone_from(seen);
        };
        // A sighting after a gap is still only one sighting.
        let step = now.since(last).min(Duration::from_millis(100));
        let weight = step.div_duration_f32((now.since(first) + step).clamp(Duration::from_micros(1), WINDOW));
        self.mean.iter_mut().zip(seen).for_each(|(mean, seen)| *mean += weight * (seen - *mean));
    }
}
