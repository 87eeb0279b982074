//! From a model's maps to findings, and from findings to steady markers. Nothing here does I/O.

pub mod attention;
mod class;
mod confirmation;
mod light;
pub mod likeness;
pub mod outline;
pub mod read;
mod track;
pub mod tracker;
pub mod view;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::card::{Card, MAX_CLASSES, MarkerShape};
use crate::model::outputs::likeliest;
use crate::pixels::geometry::{Bounds, Point, xywh};
use attention::Attention;
use outline::Outline;
use view::View;

/// More lesions than this in one picture are noise; the largest are kept.
pub const MAX_FINDINGS: usize = 8;

pub const MAX_WALL_EDGES: usize = 6;
/// A lesion does not sway the class of another if it has less than this share of that one's size.
const MIN_NEIGHBOUR_SIZE: f32 = 0.15;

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
    /// Why its class is not to be named, even if that passes its threshold.
    pub no_class: Option<NoClass>,
    pub view: View,
    /// In video, how long the model has missed a lesion that is still marked.
    pub unseen_for: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoClass {
    /// It may not be a lesion at all.
    Doubtful,
    /// The class could be that of another lesion in view.
    Neighbour,
    /// Narrow-band light or dye, which the card does not list.
    OtherLight,
    Distant,
    Blurred,
    /// It may be stool, or lie under some.
    Yellow,
    /// In video: there are too few good views of this lesion, or they do not agree.
    Unsettled,
}

impl Finding {
    /// The first reason that is given stands.
    pub fn withhold(&mut self, reason: NoClass) {
        self.no_class.get_or_insert(reason);
    }

    /// Each cell of a classifier's map sees most of the picture, so a lesion can take on the class of another.
    fn can_be_swayed_by(&self, other: Bounds) -> bool {
        other != self.bounds() && other.area() > MIN_NEIGHBOUR_SIZE * self.bounds().area()
    }

    pub fn bounds(&self) -> Bounds {
        Bounds::from_points(&self.outline)
    }

    /// The corners of its marker.
    pub fn drawn(&self, shape: MarkerShape) -> Vec<Point> {
        let Bounds { min, max } = self.bounds();
        match shape {
            MarkerShape::Outline => self.outline.to_vec(),
            MarkerShape::Box => vec![min, Point::new(max.x, min.y), max, Point::new(min.x, max.y)],
        }
    }

    /// Its box in whole pixels, as x, y, width and height.
    pub fn pixel_box(&self) -> [u32; 4] {
        xywh(self.bounds().round().to_rect().to_u32())
    }

    /// The class to show and its probability; `None` if it is withheld, under its threshold, or `normal`.
    pub fn label<'a>(&self, card: &'a Card) -> Option<(&'a str, f32)> {
        if self.no_class.is_some() {
            return None;
        }
        let class = self.lesion_class(card)?;
        let name = card.classes.get(class)?;
        let probability = self.probabilities[class];
        // A threshold of 1 means never, though a probability can round to that.
        let threshold = card.thresholds.of_class(name);
        (f64::from(probability) >= threshold && threshold < 1.0).then_some((name, probability))
    }

    /// Whether the model leans to a class of lesion that is not named.
    pub fn has_unnamed_class(&self, card: &Card) -> bool {
        self.lesion_class(card).is_some() && self.label(card).is_none()
    }

    fn lesion_class(&self, card: &Card) -> Option<usize> {
        likeliest(&self.probabilities).filter(|&class| Some(class) != card.normal_class())
    }
}
