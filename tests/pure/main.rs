//! Geometry, pixels, tracking and the daemon's decisions, with no GStreamer, no model and no clock.
#![cfg(feature = "cart")]

mod bounds;
mod by_hand;
mod class;
mod findings;
mod golden;
#[path = "../kit/mod.rs"]
mod kit;
mod location;
mod overlay;
mod pipeline;
mod pixels;
mod procedures;
mod structure;
mod tracker;
mod view;

use endocart::findings::{Finding, Reading, read};
use endocart::inference::bundled;
use endocart::model::card::{Card, Mode, Thresholds};
use endocart::model::outputs::Outputs;
use endocart::model::sensitivity::Sensitivity;
use endocart::pixels::geometry::{Point, Rect};

/// Classes: normal, non-neoplastic, neoplastic.
fn card() -> Card {
    Card {
        thresholds: Thresholds { peak: 0.9, ..Thresholds::default() },
        calibration: None,
        ..bundled::model(Mode::Colon).card
    }
}

fn reading(card: &Card, outputs: &Outputs, area: Rect) -> Reading {
    read::reading(card, outputs, area, Sensitivity::Normal)
}

fn round_finding(x: f32, y: f32, radius: f32, probabilities: &[f32]) -> Finding {
    let angles = (0..48_u8).map(|step| f32::from(step) / 48.0 * std::f32::consts::TAU);
    let outline = angles.map(|angle| Point::new(x + radius * angle.cos(), y + radius * angle.sin())).collect();
    Finding { id: 1, outline, score: 1.0, probabilities: probabilities.iter().copied().collect(), ..Finding::default() }
}
