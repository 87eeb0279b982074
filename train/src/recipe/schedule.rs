//! A recipe's `[schedule]`: how long, how fast and in what order the network learns.

use endocart::model::card::InputSize;
use serde::Deserialize;

use super::once;
use crate::optimiser::Method;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub epochs: usize,
    pub batch: usize,
    pub rate: f64,
    pub decay: Decay,
    #[serde(default)]
    pub optimiser: Method,
    #[serde(default)]
    pub weight_decay: f64,
    /// Without this, every step learns every task.
    pub alternate: Option<Alternate>,
    /// The first epochs can run on smaller images, which is faster.
    pub early: Option<Early>,
    /// How many of the backbone's levels stay as they start.
    #[serde(default)]
    pub frozen_stages: usize,
    /// The share of `rate` at which the backbone's last level learns.
    #[serde(default = "once")]
    pub backbone_rate: f64,
    /// The share of each level's rate at which the one before it learns.
    #[serde(default = "once")]
    pub level_rate: f64,
    /// A gradient that is longer than this is shortened to it.
    pub clip: Option<f64>,
    /// Export a running mean of the weights over about this many epochs.
    pub average: Option<f64>,
    #[serde(default)]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Early {
    pub epochs: usize,
    pub input: InputSize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Decay {
    None,
    /// A short ramp up to `rate`, then half a cosine down to zero.
    OneCycle,
    Steps {
        at_epochs: Vec<usize>,
        factor: f64,
    },
}

/// Kwon and Choi's schedule: the classifier alone, then a localisation step after every few of its steps.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alternate {
    pub classifier_epochs: usize,
    pub class_steps: usize,
}

impl Schedule {
    /// The learning rate when `done`, from 0 to 1, of the run has passed.
    pub fn rate_at(&self, done: f64) -> f64 {
        const RAMP: f64 = 0.08;
        self.rate
            * match &self.decay {
                Decay::None => 1.0,
                Decay::OneCycle if done < RAMP => 0.04 + 0.96 * done / RAMP,
                Decay::OneCycle => 0.5 + 0.5 * (std::f64::consts::PI * (done - RAMP) / (1.0 - RAMP)).cos(),
                Decay::Steps { at_epochs, factor } => factor
                    .powi(at_epochs.iter().filter(|&&epoch| done >= epoch as f64 / self.epochs as f64).count() as i32),
            }
    }
}
