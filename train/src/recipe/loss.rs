//! A recipe's `[loss]`: the weight of each term.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LossWeights {
    pub mask: f64,
    pub wall: f64,
    /// On the class of the whole picture.
    pub class: f64,
    /// On the class pooled over the lesion, which is how the cart reads it.
    pub lesion_class: f64,
    /// On the class activation map: Kwon and Choi's localisation loss, or Zhang et al.'s CAM constraint.
    pub attention: f64,
    /// Kwon and Choi's `w`: how much more a lesion pixel counts in the attention loss.
    pub attention_lesion_weight: f64,
    /// For a colon image whose class is unknown, supervise the mean of the lesion classes' maps and not the strongest.
    pub attention_mean: bool,
    /// On the highest value of `lesion` in the lesion and away from it, which is what decides a mark on the cart.
    pub peak: f64,
    /// On the pixels near the lesion's edge.
    pub edge: f64,
    /// On an image with no lesion, Dice gives way to a loss that is a half when this share of the picture is marked.
    pub false_mark: Option<f64>,
    /// On the heads of these names, where the network has them.
    pub confidence: f64,
    pub inside: f64,
}

impl Default for LossWeights {
    fn default() -> Self {
        Self {
            mask: 1.0,
            wall: 1.0,
            class: 0.3,
            lesion_class: 0.3,
            attention: 0.3,
            attention_lesion_weight: 5.0,
            attention_mean: false,
            peak: 0.0,
            edge: 0.0,
            false_mark: None,
            confidence: 0.1,
            inside: 0.05,
        }
    }
}
