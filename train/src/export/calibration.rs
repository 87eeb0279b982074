//! The range of each activation that INT8 rounds.

use std::collections::BTreeMap;

use tch::Tensor;

use crate::network::Network;
use crate::network::graph::{Conv, Op, Step, Value};
use crate::network::run::Pass;
use crate::network::weights::Weights;

pub type Ranges = BTreeMap<Value, Range>;

pub struct Range {
    /// The magnitude that maps to 127.
    pub limit: f32,
    /// For tokens, the factor that each channel is multiplied by first. The weights that read it are divided by it.
    pub balance: Option<Tensor>,
}

/// One value in this many may be clipped, which leaves finer steps for the rest.
const CLIP_ONE_IN: usize = 100_000;

impl Step {
    /// Which of the step's inputs INT8 rounds.
    pub(super) fn quantised_input(&self) -> Option<usize> {
        match &self.op {
            Op::Conv(conv) if !conv.last => Some(0),
            // So that the convolution before the pool can hand on integers.
            Op::MaxPool { .. } => Some(0),
            Op::Residual => Some(1),
            _ => None,
        }
    }
}

impl Network {
    /// The linear layers that read `tokens`.
    fn linear_readers(&self, tokens: Value) -> impl Iterator<Item = &Conv> {
        self.steps.iter().filter_map(move |step| match &step.op {
            Op::Conv(conv) if conv.on_tokens && step.inputs[0] == tokens => Some(conv),
            _ => None,
        })
    }

    /// What the balance of `tokens` is called in an INT8 file.
    pub fn balance_name(&self, tokens: Value) -> Option<String> {
        self.linear_readers(tokens).next().map(|first| format!("{}.balance", first.name))
    }
}

pub fn calibrate(network: &Network, weights: &Weights, batches: &[Tensor]) -> Ranges {
    let rounded = network.steps.iter().filter_map(|step| Some(step.inputs[step.quantised_input()?]));
    let mut seen: BTreeMap<Value, Vec<Tensor>> = rounded.map(|value| (value, Vec::new())).collect();
    let is_tokens = |value| network.linear_readers(value).next().is_some();
    for images in batches {
        let activations = network.run(weights, images, Pass::EXACT);
        for (&value, seen) in &mut seen {
            let magnitudes = activations.value(value).abs();
            // A transformer's rare large values carry meaning, so they are not clipped.
            seen.push(if is_tokens(value) { magnitudes.amax([0, 1], false) } else { nearly_largest(&magnitudes) });
        }
    }
    let range = |(value, seen): (Value, Vec<Tensor>)| {
        let seen = Tensor::stack(&seen, 0);
        let range = match is_tokens(value) {
            true => balanced(&seen.amax(0, false), network.linear_readers(value).map(|conv| weights.folded(conv).0)),
            false => Range { limit: seen.mean(None).double_value(&[]) as f32 + 1e-6, balance: None },
        };
        (value, range)
    };
    let mut ranges: Ranges = seen.into_iter().map(range).collect();
    // With one scale on both sides of a pool, the second rounding changes nothing.
    for (index, step) in network.steps.iter().enumerate() {
        if let (Op::MaxPool { .. }, Some(&Range { limit, .. })) = (&step.op, ranges.get(&Value(index))) {
            ranges.insert(step.inputs[0], Range { limit, balance: None });
        }
    }
    ranges
}

fn nearly_largest(magnitudes: &Tensor) -> Tensor {
    magnitudes.reshape(-1).topk((magnitudes.numel() / CLIP_ONE_IN + 1) as i64, 0, true, false).0.min()
}

/// SmoothQuant (Xiao et al. 2023). A few channels of a transformer are far larger than the rest, and would leave
/// them few steps. So each channel's size is shared evenly between it and the weights that read it.
pub fn balanced(largest: &Tensor, readers: impl Iterator<Item = Tensor>) -> Range {
    let largest = largest.clamp_min(1e-2);
    let weights = Tensor::cat(&readers.collect::<Vec<_>>(), 0).abs().amax([0, 2, 3], false).clamp_min(1e-6);
    let balance = (weights / &largest).sqrt();
    Range { limit: (largest * &balance).max().double_value(&[]) as f32, balance: Some(balance) }
}
