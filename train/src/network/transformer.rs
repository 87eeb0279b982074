//! The first blocks of DINOv2's small vision transformer (Oquab et al. 2023), with the layer names of its
//! published weights.

use std::collections::BTreeMap;

use anyhow::Context;
use endocart::model::card::InputSize;
use tch::{Device, Kind, Tensor};

use super::graph::{Conv, Network, Op, Value};
use super::run::positions_for;

pub const MAX_DEPTH: u32 = 12;
/// The side of the square of pixels that makes one token.
const PATCH: i64 = 16;
const WIDTH: i64 = 384;
const HEADS: i64 = 6;
const PATCHES: &str = "embeddings.patch_embeddings.projection";
const EMBEDDINGS: &str = "embeddings";
const BLOCKS: &str = "encoder.layer.";

/// Features at strides 4 and 8, from a few convolutions that give the outline its detail; then at stride 16 from the
/// middle of the transformer and from its end.
pub fn stages(net: &mut Network, image: Value, depth: u32) -> [Value; 4] {
    let image = net.apply(Op::Normalise, &[image]);
    let mut x = image;
    let [_, fine, coarse] = std::array::from_fn(|level| {
        x = net.conv_relu(x, Conv { stride: 2, ..Conv::normed(&format!("detail.conv{level}"), 16 << level, 3) });
        x
    });
    let patches = net.conv(image, Conv { kernel: PATCH, stride: PATCH, ..Conv::biased(PATCHES, WIDTH) });
    let mut tokens = net.apply(Op::Tokens(EMBEDDINGS.into()), &[patches]);
    let [middle, end] = [("middle", 0..depth / 2), ("end", depth / 2..depth)].map(|(name, blocks)| {
        tokens = blocks.fold(tokens, |tokens, index| block(net, tokens, &format!("{BLOCKS}{index}")));
        let normed = net.apply(Op::LayerNorm(format!("taps.{name}")), &[tokens]);
        net.apply(Op::Grid, &[normed, patches])
    });
    // A token knows where in its patch an edge lies, which enlarging it smoothly would not bring out.
    let quarters = [("middle", middle), ("end", end)]
        .map(|(name, tap)| net.conv(tap, Conv::normed(&format!("quarters.{name}"), 4 * net.shape(coarse)[0], 1)));
    let quarters = net.apply(Op::Add, &quarters);
    let spread = net.apply(Op::Spread, &[quarters]);
    let joined = net.apply(Op::Add, &[spread, coarse]);
    [fine, net.conv_relu(joined, Conv::normed("quarters.blend", net.shape(coarse)[0], 3)), middle, end]
}

fn block(net: &mut Network, input: Value, name: &str) -> Value {
    let linear = |part: &str, channels| Conv { on_tokens: true, ..Conv::biased(&format!("{name}.{part}"), channels) };
    let normed = net.apply(Op::LayerNorm(format!("{name}.norm1")), &[input]);
    let roles =
        ["query", "key", "value"].map(|role| net.conv(normed, linear(&format!("attention.attention.{role}"), WIDTH)));
    let attended = net.apply(Op::Attention { heads: HEADS }, &roles);
    let merged = net.conv(attended, Conv { gain: true, ..linear("attention.output.dense", WIDTH) });
    let sum = net.apply(Op::Add, &[merged, input]);

    let normed = net.apply(Op::LayerNorm(format!("{name}.norm2")), &[sum]);
    let wide = net.conv(normed, linear("mlp.fc1", 4 * WIDTH));
    let active = net.apply(Op::Gelu, &[wide]);
    let narrow = net.conv(active, Conv { gain: true, ..linear("mlp.fc2", WIDTH) });
    net.apply(Op::Add, &[narrow, sum])
}

/// The block, from 1, that a weight belongs to. The embeddings go with the first.
pub fn block_number(name: &str) -> Option<usize> {
    match name.strip_prefix(BLOCKS) {
        Some(rest) => Some(rest.split('.').next()?.parse::<usize>().ok()? + 1),
        None => name.starts_with(EMBEDDINGS).then_some(1),
    }
}

/// DINOv2's published tensors, as a network for this `input` takes them.
pub fn adapt(published: BTreeMap<String, Tensor>, input: InputSize) -> anyhow::Result<BTreeMap<String, Tensor>> {
    let find = |name: &str| published.get(name).with_context(|| format!("it has no `{name}`; is it DINOv2?"));
    let positions = find("embeddings.position_embeddings")?;
    let first = find("embeddings.cls_token")?.f_add(&positions.narrow(1, 0, 1))?;
    let positions = positions.slice(1, 1, None, 1).transpose(1, 2);
    let grid = [input.height, input.width].map(|side| i64::from(side) / PATCH);
    let side = positions.size()[2].isqrt();
    let positions = positions_for(&positions.f_unflatten(2, [side; 2])?, &grid);

    // Its patches measure 14 pixels. This kernel does to one of ours what the published one does to it shrunk.
    let kernel = find(&format!("{PATCHES}.weight"))?;
    let pixels = Tensor::eye(PATCH, (Kind::Float, Device::Cpu)).unsqueeze(0);
    let shrink = pixels.upsample_linear1d([kernel.size4()?.3], false, None).squeeze_dim(0);
    let kernel = shrink.matmul(kernel).matmul(&shrink.transpose(0, 1));

    let adapted = published.into_iter().map(|(name, tensor)| {
        let name = name.replace("layer_scale1.lambda1", "attention.output.dense.gain");
        let tensor = if tensor.dim() == 2 { tensor.unsqueeze(2).unsqueeze(3) } else { tensor };
        (name.replace("layer_scale2.lambda1", "mlp.fc2.gain"), tensor)
    });
    let changed = [(EMBEDDINGS, "cls_token", first), (EMBEDDINGS, "positions", positions), (PATCHES, "weight", kernel)];
    Ok(adapted.chain(changed.map(|(owner, part, tensor)| (format!("{owner}.{part}"), tensor))).collect())
}
