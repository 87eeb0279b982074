//! The map by which both papers explain a class.

use serde::{Deserialize, Serialize};

use crate::model::card::{Card, Mode};
use crate::model::outputs::Map;
use crate::model::outputs::likeliest;

/// An inset shows no more than this many cells a side.
const MAX_SIDE: usize = 32;

/// Where the classifier looks, from 0 to 255, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attention {
    pub width: usize,
    pub levels: Vec<u8>,
}

impl Attention {
    /// The sigmoid of the strongest lesion class's map for Kwon and Choi, and of the mean map for Zhang et al.
    pub fn of(card: &Card, logits: &Map) -> Self {
        let strength = |(class, map): (usize, &[f32])| {
            if Some(class) == card.normal_class() { f32::MIN } else { map.iter().sum() }
        };
        let strongest = likeliest(&logits.channels().enumerate().map(strength).collect::<Vec<_>>());
        let shown =
            logits.channels().enumerate().filter(|&(class, _)| card.mode == Mode::Eus || Some(class) == strongest);
        let shown: Vec<&[f32]> = shown.map(|(_, map)| map).collect();
        let step = logits.width.max(logits.height).div_ceil(MAX_SIDE);
        let picked = |length: usize| ((step / 2).min(length - 1)..length).step_by(step);
        let cells = picked(logits.height).flat_map(|y| picked(logits.width).map(move |x| y * logits.width + x));
        let level = |cell: usize| {
            let logit = shown.iter().map(|map| map[cell]).sum::<f32>() / shown.len() as f32;
            (255.0 / (1.0 + (-logit).exp())) as u8
        };
        Self { width: picked(logits.width).count(), levels: cells.map(level).collect() }
    }
}
