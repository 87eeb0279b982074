//! The feature pyramid and mask head of Zhang et al., which the colon model borrows at a smaller width.

use super::graph::{Conv, Network, Op, Value};

/// Equation 1: each stage is reduced to `width` channels and added to the enlarged stage below it.
pub fn top_down(net: &mut Network, stages: [Value; 4], width: i64) -> [Value; 4] {
    let mut levels: [Value; 4] =
        std::array::from_fn(|level| net.conv(stages[level], Conv::normed(&format!("pyramid.reduce{level}"), width, 1)));
    for level in (0..3).rev() {
        let coarse = net.resize(levels[level + 1], levels[level]);
        levels[level] = net.apply(Op::Add, &[levels[level], coarse]);
    }
    levels
}

/// F̂: the four levels, each after one convolution, side by side at stride 4.
pub fn features(net: &mut Network, stages: [Value; 4], width: i64) -> Value {
    let levels = top_down(net, stages, width);
    let smoothed: [Value; 4] = std::array::from_fn(|level| {
        let smooth = net.conv_relu(levels[level], Conv::normed(&format!("pyramid.smooth{level}"), width, 3));
        net.resize(smooth, levels[0])
    });
    net.apply(Op::Concat, &smoothed)
}

/// Three convolutions and a sigmoid, which become the output `name`.
pub fn mask_head(net: &mut Network, features: Value, name: &'static str, width: i64) -> Value {
    let mut x = net.conv_relu(features, Conv::normed(&format!("{name}.conv1"), width, 3));
    x = net.conv_relu(x, Conv::normed(&format!("{name}.conv2"), width, 3));
    // Most of a picture is background. Started at even odds, the layer learns that first, by making every weight
    // negative, and its map can then never rise above its bias.
    let logits = net.conv(x, Conv { first_bias: -3.0, ..Conv::last(&format!("{name}.conv3"), 1) });
    let probabilities = net.apply(Op::Sigmoid, &[logits]);
    net.logits.insert(name, logits);
    net.outputs.insert(name, probabilities);
    probabilities
}

/// The name of the layer in [`class_head`].
pub const CLASSIFIER: &str = "classifier";

/// Average pooling and one linear layer, in the other order. The layer's weights applied at each
/// position are the class activation map, which for this head is also Grad-CAM; their mean is the logits.
pub fn class_head(net: &mut Network, features: Value, classes: usize, first_bias: f64) -> Value {
    let attention = net.conv(features, Conv { first_bias, ..Conv::last(CLASSIFIER, classes as i64) });
    let logits = net.apply(Op::Mean, &[attention]);
    let probabilities = net.apply(Op::Softmax, &[logits]);
    net.logits.extend([("attention", attention), ("classes", logits)]);
    net.outputs.extend([("attention", attention), ("classes", probabilities)]);
    attention
}
