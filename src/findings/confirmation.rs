//! Decides when a new lesion is marked, by adding up the evidence for it along its track, as in Wald's sequential
//! probability ratio test.
//!
//! Successive frames are nearly the same picture, so each counts for the time since the last and not as one more
//! sample. The wait is then the same at any frame rate.

use std::time::Duration;

use crate::model::calibration::logit;
use crate::model::card::Card;
use crate::model::sensitivity::{OperatingPoint, Sensitivity};

/// A doubtful lesion has this much more log odds than the threshold asks for, and waits for `confirm_ms`.
const DOUBTFUL_EXCESS: f64 = 0.5;
/// The plainest lesion is confirmed this many times as fast: by default within one frame at 60 Hz.
const MAX_RATE: f64 = 6.5;

/// How fast a finding with this score confirms its lesion, where 1 takes `confirm_ms`. Under the threshold it counts
/// against the lesion. A score without a calibration says too little, so it always gives 1.
pub fn rate(card: &Card, sensitivity: Sensitivity, score: f32) -> f64 {
    if card.calibration.is_none() {
        return 1.0;
    }
    let threshold = OperatingPoint::of(card, sensitivity).find.score;
    let excess = logit(score.into()) - logit(threshold);
    (excess / DOUBTFUL_EXCESS).clamp(-MAX_RATE, MAX_RATE)
}

#[derive(Clone, Copy, Debug)]
pub struct Confirmation {
    /// For how long a doubtful lesion would have had to be seen.
    evidence_ns: f64,
    last_rate: f64,
}

impl Confirmation {
    /// One frame alone confirms nothing, however plain.
    pub fn new(rate: f64) -> Self {
        Self { evidence_ns: 0.0, last_rate: rate }
    }

    /// Adds a sighting that comes `step` after the last.
    pub fn add(&mut self, step: Duration, rate: f64) {
        let gain = step.as_nanos() as f64 * rate.min(rate.midpoint(self.last_rate));
        self.evidence_ns = (self.evidence_ns + gain).max(0.0);
        self.last_rate = rate;
    }

    pub fn reaches(&self, wait: Duration) -> bool {
        self.evidence_ns >= wait.as_nanos() as f64
    }
}
