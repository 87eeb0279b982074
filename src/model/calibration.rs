//! Turns what a model says of a region into the probability that it is a lesion. See `docs/models.md`.

use serde::{Deserialize, Serialize};

/// FP16 cannot tell probabilities apart that lie nearer than this to 0 or 1, and back ends must agree on a score.
pub const SATURATED: f32 = 1e-3;

/// What a model's maps say of one region.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    /// The mean logit of the `lesion` map.
    pub lesion: f64,
    /// The mean of the `confidence` map, or 0 for a model without one.
    pub confidence: f64,
}

/// The weights of a logistic regression on a region's [`Evidence`] (Platt scaling).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Calibration {
    pub bias: f64,
    pub lesion: f64,
    pub confidence: f64,
}

impl Calibration {
    pub fn probability(&self, evidence: Evidence) -> f64 {
        sigmoid(self.bias + self.lesion * evidence.lesion + self.confidence * evidence.confidence)
    }

    /// What the plainest lesion could score. The `confidence` map has no bound.
    pub fn highest_probability(&self) -> f64 {
        if self.confidence != 0.0 {
            return 1.0;
        }
        sigmoid(self.bias + self.lesion.abs() * logit(f64::from(1.0 - SATURATED)))
    }

    pub fn is_finite(&self) -> bool {
        [self.bias, self.lesion, self.confidence].iter().all(|weight| weight.is_finite())
    }
}

/// The log odds of a probability; infinite at 0 and at 1.
pub fn logit(probability: f64) -> f64 {
    (probability / (1.0 - probability)).ln()
}

pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
