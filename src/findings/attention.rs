//! The attention map, by which both papers explain a class.

use serde::{Deserialize, Serialize};

use crate::model::card::{Card, Mode};
use crate::model::outputs::{Map, likeliest};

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
        let shown: Vec<&[f32]> = match card.mode {
            Mode::Colon => strongest_lesion_channel(card, logits).into_iter().collect(),
            Mode::Eus => logits.channels().collect(),
        };
        let step = logits.width.max(logits.height).div_ceil(MAX_SIDE);
        let sampled = |length: usize| ((step / 2).min(length - 1)..length).step_by(step);
        let cells = sampled(logits.height).flat_map(|y| sampled(logits.width).map(move |x| y * logits.width + x));
        let level = |cell: usize| {
            let logit = shown.iter().map(|map| map[cell]).sum::<f32>() / shown.len() as f32;
            (255.0 / (1.0 + (-logit).exp())) as u8
        };
        Self { width: sampled(logits.width).count(), levels: cells.map(level).collect() }
    }
}

/// The channel with the largest sum, leaving out that of `normal`.
fn strongest_lesion_channel<'a>(card: &Card, logits: &'a Map) -> Option<&'a [f32]> {
    let mut sums: Vec<f32> = logits.channels().map(|map| map.iter().sum()).collect();
    if let Some(sum) = card.normal_class().and_then(|normal| sums.get_mut(normal)) {
        *sum = f32::MIN;
    }
    logits.channels().nth(likeliest(&sums)?)
}
