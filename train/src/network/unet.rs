//! A small U-Net (Ronneberger et al. 2015), which spreads the accepted wall labels to the other images.

use endocart::model::card::InputSize;

use super::Learner;
use super::graph::{Conv, Network, Op, Value};
use super::losses::{mask_loss, mean_where};

const WIDTHS: [i64; 4] = [16, 32, 64, 128];

pub fn build(size: InputSize) -> Learner {
    let (mut net, image) = Network::new(size);
    let mut x = net.apply(Op::Normalise, &[image]);
    let mut skips = Vec::new();
    for (level, width) in WIDTHS.into_iter().enumerate() {
        // Strides in place of pooling, from the first level on: the labels are too rough to repay full size.
        x = pair(&mut net, x, &format!("down{level}"), width, 2);
        skips.push(x);
    }
    for (level, &skip) in skips.iter().enumerate().rev().skip(1) {
        let enlarged = net.resize(x, skip);
        let joined = net.apply(Op::Concat, &[enlarged, skip]);
        x = pair(&mut net, joined, &format!("up{level}"), WIDTHS[level], 1);
    }
    let logits = net.conv(x, Conv::last("wall", 1));
    net.logits.insert("wall", logits);
    Learner {
        network: net,
        loss: |_, activations, batch| {
            vec![("wall", mean_where(&mask_loss(activations.logits("wall"), &batch.wall), &batch.wall_known))]
        },
    }
}

fn pair(net: &mut Network, input: Value, name: &str, width: i64, stride: i64) -> Value {
    let first = net.conv_relu(input, Conv { stride, ..Conv::normed(&format!("{name}.conv1"), width, 3) });
    net.conv_relu(first, Conv::normed(&format!("{name}.conv2"), width, 3))
}
