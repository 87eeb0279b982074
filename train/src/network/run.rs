//! What each operation means in tch tensors.

use tch::{Device, Kind, Tensor};

use super::graph::{Conv, DEVIATION, LEAST_PEAK, MEAN, Network, Op, Step, Value};
use super::weights::{LAYER_NORM_EPSILON, NORM_EPSILON, Weights, channels_last};

/// How a network is run.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// Batch norms use the batch's statistics, and move their own toward them at this rate.
    pub norm_momentum: Option<f64>,
    /// The type of the activations.
    pub kind: Kind,
}

impl Pass {
    pub const EXACT: Self = Self { norm_momentum: None, kind: Kind::Float };

    /// Uses bfloat16 where the hardware has it, which halves the time; elsewhere it would be emulated.
    pub fn training(device: Device) -> Self {
        #[cfg(target_arch = "x86_64")]
        let cpu_has_bfloat16 = std::arch::is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let cpu_has_bfloat16 = false;
        let kind = if device.is_cuda() || cpu_has_bfloat16 { Kind::BFloat16 } else { Kind::Float };
        Self { norm_momentum: Some(0.1), kind }
    }
}

/// The result of every step.
pub struct Activations<'a> {
    network: &'a Network,
    values: Vec<Tensor>,
}

impl Activations<'_> {
    pub fn value(&self, value: Value) -> &Tensor {
        &self.values[value.0]
    }

    pub fn output(&self, name: &str) -> &Tensor {
        self.value(self.network.outputs[name])
    }

    pub fn logits(&self, name: &str) -> &Tensor {
        self.value(self.network.logits[name])
    }
}

impl Network {
    pub fn run(&self, weights: &Weights, images: &Tensor, pass: Pass) -> Activations<'_> {
        let mut values: Vec<Tensor> = vec![channels_last(images)];
        for step in &self.steps[1..] {
            let inputs: Vec<&Tensor> = step.inputs.iter().map(|input| &values[input.0]).collect();
            values.push(evaluate(step, &inputs, weights, pass));
        }
        Activations { network: self, values }
    }
}

fn evaluate(step: &Step, inputs: &[&Tensor], weights: &Weights, pass: Pass) -> Tensor {
    let x = inputs[0];
    let by_channel = |values: &[f32]| Tensor::from_slice(values).view([1, -1, 1, 1]).to(x.device());
    match step.op {
        Op::Image => x.shallow_clone(),
        Op::Normalise => (x - by_channel(&MEAN)) / by_channel(&DEVIATION),
        Op::Conv(ref conv) => convolve(conv, x, weights, pass),
        Op::Relu => x.relu(),
        Op::Sigmoid => x.sigmoid(),
        Op::Softmax => x.softmax(1, Kind::Float),
        Op::Add | Op::Residual => x + inputs[1],
        Op::MaxPool { kernel, stride, padding } => x.max_pool2d([kernel; 2], [stride; 2], [padding; 2], [1; 2], false),
        Op::Resize => x.upsample_bilinear2d(&inputs[1].size()[2..], false, None, None),
        Op::Spread => x.pixel_shuffle(2),
        Op::Concat => Tensor::cat(inputs, 1),
        Op::Mean => x.mean_dim([2, 3].as_slice(), true, None),
        Op::Enhance => x * (inputs[1..].iter().copied().sum::<Tensor>() + 1.0).to_kind(x.kind()),
        Op::Project => {
            let weights = x.flatten(2, 3);
            (&weights / weights.size()[2]).matmul(&inputs[1].flatten(2, 3).transpose(1, 2)).unsqueeze(3)
        }
        Op::Transpose => x.transpose(1, 2),
        Op::Unproject => {
            let nodes = x.flatten(2, 3) / x.size()[2];
            channels_last(&nodes.matmul(&inputs[1].flatten(2, 3)).unflatten(2, &inputs[1].size()[2..]))
        }
        Op::Tokens(ref name) => {
            let placed = x + positions_for(weights.get(name, "positions"), &x.size()[2..]);
            let first = weights.get(name, "cls_token").expand([x.size()[0], -1, -1], false);
            Tensor::cat(&[first, placed.flatten(2, 3).transpose(1, 2)], 1)
        }
        Op::Grid => channels_last(&x.slice(1, 1, None, 1).transpose(1, 2).unflatten(2, &inputs[1].size()[2..])),
        Op::LayerNorm(ref name) => {
            let [scale, shift] = ["weight", "bias"].map(|part| Some(weights.get(name, part)));
            x.layer_norm([step.shape[0]], scale, shift, LAYER_NORM_EPSILON, false).to_kind(pass.kind)
        }
        // libtorch's fused attention takes half as long again on a CPU.
        Op::Attention { heads } => {
            let [query, key, value] =
                [0, 1, 2].map(|role| inputs[role].unflatten(2, [heads, -1]).transpose(1, 2).contiguous());
            let scores = (query / ((step.shape[0] / heads) as f64).sqrt()).matmul(&key.transpose(2, 3));
            scores.softmax(-1, None).matmul(&value).transpose(1, 2).flatten(2, 3)
        }
        Op::Gelu => x.gelu("none"),
        Op::GradCam(ref layer) => {
            let maps = (x - weights.get(layer, "bias").view([1, -1, 1, 1])).relu();
            &maps / (maps.amax([2, 3], true) + f64::from(LEAST_PEAK))
        }
        Op::WinningMap { except } => {
            let winner = inputs[1].argmax(1, true);
            x.take_along_dim(&winner, 1) * winner.ne(except as i64)
        }
    }
}

/// Position biases, stretched to a `grid` of another height and width.
pub fn positions_for(positions: &Tensor, grid: &[i64]) -> Tensor {
    channels_last(&positions.upsample_bicubic2d(grid, false, None, None))
}

fn convolve(conv: &Conv, x: &Tensor, weights: &Weights, pass: Pass) -> Tensor {
    let kind = if conv.last { Kind::Float } else { pass.kind };
    let apply = |weight: &Tensor, bias: Option<Tensor>| {
        let (x, weight) = (x.to_kind(kind), weight.to_kind(kind));
        match conv.on_tokens {
            true => x.linear(&weight.flatten(1, 3), bias),
            false => x.conv2d(&weight, bias, [conv.stride; 2], [conv.padding(); 2], [1; 2], 1),
        }
    };
    let Some(norm) = conv.norm.as_ref().map(|name| weights.norm(name)) else {
        let (weight, bias) = weights.with_gain(conv);
        return apply(&weight, Some(bias.to_kind(kind)));
    };
    let y = apply(weights.get(&conv.name, "weight"), None);
    let (training, momentum) =
        (pass.norm_momentum.is_some() && norm.scale.requires_grad(), pass.norm_momentum.unwrap_or(0.0));
    y.batch_norm(
        Some(norm.scale),
        Some(norm.shift),
        Some(norm.mean),
        Some(norm.variance),
        training,
        momentum,
        NORM_EPSILON,
        true,
    )
}
