//! The sensitivity setting, and the thresholds that it gives a card.

use serde::{Deserialize, Serialize};

use super::calibration::{logit, sigmoid};
use super::card::Card;

/// Each setting asks for this many times the odds of the one above it.
const ODDS_STEP: f64 = 3.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    High,
    /// The card's own thresholds.
    #[default]
    Normal,
    Low,
}

impl Sensitivity {
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];
}

impl std::fmt::Display for Sensitivity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What a region must reach.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    pub peak: f64,
    pub score: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OperatingPoint {
    /// To be a finding.
    pub find: Level,
    /// To keep a lesion marked in video.
    pub keep: Level,
}

impl OperatingPoint {
    /// The setting moves the thresholds on the score, or for a card without a calibration those on the peak.
    pub fn of(card: &Card, sensitivity: Sensitivity) -> Self {
        let thresholds = &card.thresholds;
        let moved = |level: f64| match sensitivity {
            Sensitivity::High => sigmoid(logit(level) - ODDS_STEP.ln()),
            Sensitivity::Normal => level,
            Sensitivity::Low => sigmoid(logit(level) + ODDS_STEP.ln()),
        };
        let level = |peak: f64, score: f64| {
            let peak = if card.calibration.is_some() { peak } else { moved(peak) };
            Level { peak, score: moved(score) }
        };
        Self {
            find: level(thresholds.peak, card.least_score()),
            keep: level(thresholds.keep_level(), card.least_kept_score()),
        }
    }
}
