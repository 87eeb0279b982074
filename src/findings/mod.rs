//! From a model's maps to findings, and from findings to steady markers. Nothing here does I/O.

pub mod attention;
mod class;
pub mod outline;
pub mod read;
pub mod tracker;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::card::{Card, MAX_CLASSES};
use crate::model::outputs::likeliest;
use crate::pixels::geometry::{Bounds, xywh};
use attention::Attention;
use outline::Outline;

/// More lesions than this in one picture are noise; the largest are kept.
pub const MAX_FINDINGS: usize = 8;

pub const MAX_WALL_EDGES: usize = 6;

pub type Findings = heapless::Vec<Finding, MAX_FINDINGS>;
/// One probability for each of the card's classes; empty if the model gives no class.
pub type Probabilities = heapless::Vec<f32, MAX_CLASSES>;

/// What a model sees in one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub findings: Findings,
    /// Regions too faint to be findings. In video they keep a lesion that is already marked.
    pub faint: Findings,
    pub attention: Option<Attention>,
    /// The edges of the gut wall, for a model that finds it.
    pub wall: heapless::Vec<Outline, MAX_WALL_EDGES>,
    /// The probability that the picture is from inside the body, for a model that says.
    pub inside: Option<f32>,
}

/// One lesion in one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Counts from 1 within a still; in video it follows the lesion.
    pub id: u32,
    pub outline: Outline,
    /// The probability that it is a lesion, if the card has a calibration. Otherwise the peak of `lesion`.
    pub score: f32,
    pub probabilities: Probabilities,
    /// The class may pass its threshold, but is not to be named: it could be a neighbour's, or is not steady yet.
    pub is_withheld: bool,
    /// In video, how long the model has missed a lesion that is still marked.
    pub unseen_for: Duration,
}

impl Finding {
    pub fn bounds(&self) -> Bounds {
        Bounds::from_points(&self.outline)
    }

    /// Its box in whole pixels, as x, y, width and height.
    pub fn pixel_box(&self) -> [u32; 4] {
        xywh(self.bounds().round().to_rect().to_u32())
    }

    /// The class to show and its probability; `None` if it is uncertain or `normal`.
    pub fn label<'a>(&self, card: &'a Card) -> Option<(&'a str, f32)> {
        if self.is_withheld {
            return None;
        }
        let class = self.lesion_class(card)?;
        let name = card.classes.get(class)?;
        let probability = self.probabilities[class];
        // A threshold of 1 means never, though a probability can round to that.
        let threshold = card.thresholds.of_class(name);
        (f64::from(probability) >= threshold && threshold < 1.0).then_some((name, probability))
    }

    /// Whether the model leans to a class of lesion, but not enough to name it.
    pub fn is_uncertain(&self, card: &Card) -> bool {
        self.lesion_class(card).is_some() && self.label(card).is_none()
    }

    fn lesion_class(&self, card: &Card) -> Option<usize> {
        likeliest(&self.probabilities).filter(|&class| Some(class) != card.normal_class())
    }
}
