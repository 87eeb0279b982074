//! Fits the calibration that makes a finding's score a probability.

use endocart::model::calibration::{Calibration, Evidence};
use tch::{Device, Kind, Tensor};

use crate::recipe::Recipe;

/// The confidence head taken at its word, until there is a fit.
pub const UNFITTED: Calibration = Calibration { bias: 0.0, lesion: 0.0, confidence: 1.0 };
/// The `lesion` map taken at its word, for a network without that head.
const UNFITTED_MAP: Calibration = Calibration { bias: 0.0, lesion: 1.0, confidence: 0.0 };
/// With fewer images' worth than this of true or of false regions, a fit would follow noise.
const MIN_REGIONS: usize = 5;
/// The penalty on the squared weights, for each view of the images. The two kinds of evidence mostly agree, and
/// without it a few regions would decide between them.
const RIDGE: f64 = 2.0;
const NEWTON_STEPS: usize = 30;

/// The calibration that a card starts with, or `None` if its score is to be the map's peak.
pub fn unfitted(recipe: &Recipe) -> Option<Calibration> {
    if recipe.network.confidence { Some(UNFITTED) } else { recipe.card.calibrated.then_some(UNFITTED_MAP) }
}

/// Logistic regression of whether a region is a lesion on its evidence. Each image gave its regions in `views`
/// mirrorings. `None` if there are too few of either kind.
pub fn fit(regions: &[(Evidence, bool)], views: usize) -> Option<Calibration> {
    let count = |wanted: bool| regions.iter().filter(|(_, is_lesion)| *is_lesion == wanted).count();
    if count(true).min(count(false)) < MIN_REGIONS * views {
        return None;
    }
    let features = regions.iter().flat_map(|(evidence, _)| [1.0, evidence.lesion, evidence.confidence]);
    let features = Tensor::from_slice(&features.collect::<Vec<_>>()).view([-1, 3]);
    let truth = Tensor::from_slice(&regions.iter().map(|&(_, is_lesion)| f64::from(is_lesion)).collect::<Vec<_>>());
    let penalty = Tensor::from_slice(&[1e-6, RIDGE, RIDGE]) * views as f64;
    let mut weights = Tensor::zeros([3], (Kind::Double, Device::Cpu));
    for _ in 0..NEWTON_STEPS {
        let predicted = features.mv(&weights).sigmoid();
        let gradient = features.tr().mv(&(&predicted - &truth)) + &penalty * &weights;
        let variance: Tensor = &predicted * (1.0 - &predicted);
        let curvature = (features.tr() * variance).matmul(&features) + penalty.diag(0);
        weights -= curvature.inverse().mv(&gradient);
    }
    let [bias, lesion, confidence] = [0, 1, 2].map(|index| (weights.double_value(&[index]) * 1e3).round() / 1e3);
    Some(Calibration { bias, lesion, confidence })
}
