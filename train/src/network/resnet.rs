//! ResNet (He et al. 2016), with the layer names of timm and torchvision so that their weights load.

use super::graph::{Conv, Network, Op, Value};

/// The outputs of the four stages, at strides 4, 8, 16 and 32.
pub fn stages(net: &mut Network, image: Value, depth: u32) -> [Value; 4] {
    let blocks = match depth {
        18 => [2, 2, 2, 2],
        101 => [3, 4, 23, 3],
        _ => [3, 4, 6, 3],
    };
    let mut x = net.apply(Op::Normalise, &[image]);
    x = net.conv_relu(x, layer("conv1", "bn1", 64, 7, 2));
    x = net.apply(Op::MaxPool { kernel: 3, stride: 2, padding: 1 }, &[x]);
    std::array::from_fn(|stage| {
        let width = 64 << stage;
        for index in 0..blocks[stage] {
            let stride = if stage > 0 && index == 0 { 2 } else { 1 };
            let layers: &[_] = match depth {
                18 | 34 => &[(width, 3, stride), (width, 3, 1)],
                _ => &[(width, 1, 1), (width, 3, stride), (width * 4, 1, 1)],
            };
            x = block(net, x, &format!("layer{}.{index}", stage + 1), layers, stride);
        }
        x
    })
}

/// `layers` gives each convolution's channels, kernel and stride.
fn block(net: &mut Network, input: Value, name: &str, layers: &[(i64, i64, i64)], stride: i64) -> Value {
    let mut x = input;
    for (number, &(channels, kernel, stride)) in (1..).zip(layers) {
        let conv = layer(&format!("{name}.conv{number}"), &format!("{name}.bn{number}"), channels, kernel, stride);
        x = if number < layers.len() { net.conv_relu(x, conv) } else { net.conv(x, conv) };
    }
    let mut skip = input;
    if net.shape(skip) != net.shape(x) {
        let channels = net.shape(x)[0];
        skip = net
            .conv(skip, layer(&format!("{name}.downsample.0"), &format!("{name}.downsample.1"), channels, 1, stride));
    }
    let sum = net.apply(Op::Residual, &[x, skip]);
    net.apply(Op::Relu, &[sum])
}

fn layer(name: &str, norm: &str, channels: i64, kernel: i64, stride: i64) -> Conv {
    Conv { stride, norm: Some(norm.into()), ..Conv::normed(name, channels, kernel) }
}

/// The stage, from 1, that a weight belongs to. The stem goes with the first.
pub fn stage(name: &str) -> Option<usize> {
    let stages: [&[&str]; 4] = [&["conv1.", "bn1.", "layer1."], &["layer2."], &["layer3."], &["layer4."]];
    Some(stages.iter().position(|prefixes| prefixes.iter().any(|prefix| name.starts_with(prefix)))? + 1)
}
