//! Two small heads, with their losses: is this region a lesion, and is this picture from inside the body?

use tch::{Kind, Reduction, Tensor};

use super::graph::{Conv, Network, Op, Value};
use super::losses::{enlarge, near_lesion};
use super::run::Activations;
use crate::data::batch::Batch;
use crate::recipe::Recipe;

const HIDDEN: i64 = 64;
/// Targets stop this far short of 0 and 1, so that the logits of well-known images do not grow without end.
const SMOOTHING: f64 = 0.01;
/// Few training images are from outside the body, so each counts this many times.
const OUTSIDE_WEIGHT: f64 = 4.0;

/// Whether a layer belongs to one of these heads, which an older model lacks.
pub fn is_head(layer: &str) -> bool {
    layer.starts_with("confidence.") || layer.starts_with("inside.")
}

/// One logit for each position of `features`.
fn perceptron(net: &mut Network, features: Value, name: &str) -> Value {
    let hidden = net.conv_relu(features, Conv::last(&format!("{name}.conv1"), HIDDEN));
    net.conv(hidden, Conv::last(&format!("{name}.conv2"), 1))
}

pub fn add_confidence(net: &mut Network, features: Value) {
    let logits = perceptron(net, features, "confidence");
    net.logits.insert("confidence", logits);
    net.outputs.insert("confidence", logits);
}

pub fn add_inside(net: &mut Network, features: Value) {
    let by_position = perceptron(net, features, "inside");
    let logit = net.apply(Op::Mean, &[by_position]);
    let probability = net.apply(Op::Sigmoid, &[logit]);
    net.logits.insert("inside", logit);
    net.outputs.insert("inside", probability);
}

/// For each image, cross-entropy on the mean confidence over two regions: the lesion, and the place clear of it that
/// the `lesion` logits find most like one. So the head learns from the model's own hardest negatives.
pub fn confidence_loss(confidence: &Tensor, lesion: &Tensor, mask: &Tensor) -> Tensor {
    let confidence = enlarge(confidence, lesion).flatten(1, -1);
    let cover = mask.adaptive_avg_pool2d(&lesion.size()[2..]);
    let clear_of_lesion = lesion.detach().masked_fill(&near_lesion(&cover), -1e4);
    let hardest = clear_of_lesion.flatten(1, -1).softmax(1, Kind::Float);
    let cover = cover.flatten(1, -1);
    let sum = |values: &Tensor| values.sum_dim_intlist(1, false, Kind::Float);
    let loss = |weights: &Tensor, target: f64| {
        let mean = sum(&(&confidence * weights)) / (sum(weights) + 1e-6);
        mean.binary_cross_entropy_with_logits::<Tensor>(&mean.full_like(target), None, None, Reduction::None)
    };
    let has_lesion = cover.amax(1, false).gt(0.5);
    let has_room = clear_of_lesion.amax([1, 2, 3], false).gt(-1e4);
    loss(&cover, 1.0 - SMOOTHING) * has_lesion + loss(&hardest, SMOOTHING) * has_room
}

/// The weighted loss of the `inside` head, if the network has one.
pub fn inside_term(recipe: &Recipe, activations: &Activations, batch: &Batch) -> Option<(&'static str, Tensor)> {
    if !recipe.network.inside {
        return None;
    }
    let loss = inside_loss(activations.logits("inside"), &batch.inside);
    Some(("inside", loss.mean(Kind::Float) * recipe.loss.inside))
}

/// For each image, cross-entropy against `inside`, which is 1 or 0.
pub fn inside_loss(logits: &Tensor, inside: &Tensor) -> Tensor {
    let weights = (1.0 - inside) * (OUTSIDE_WEIGHT - 1.0) + 1.0;
    logits.flatten(0, -1).binary_cross_entropy_with_logits(inside, Some(&weights), None, Reduction::None)
}
