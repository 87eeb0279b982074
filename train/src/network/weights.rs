//! A network's tensors, by name.

use std::collections::BTreeMap;

use anyhow::ensure;
use tch::{Device, Kind, Tensor};

use super::graph::{Conv, Network, Op};

pub const NORM_EPSILON: f64 = 1e-5;
pub const LAYER_NORM_EPSILON: f64 = 1e-6;

/// Float32 master weights, which require gradients, and batch-norm statistics, which do not.
pub struct Weights(pub BTreeMap<String, Tensor>);

/// The tensors of one batch norm.
pub struct Norm<'a> {
    pub scale: &'a Tensor,
    pub shift: &'a Tensor,
    pub mean: &'a Tensor,
    pub variance: &'a Tensor,
}

impl Weights {
    pub fn random(network: &Network, device: Device) -> Self {
        let (mut tensors, options) = (BTreeMap::new(), (Kind::Float, device));
        for (conv, shape) in network.convs() {
            let fan_in = shape[1..].iter().product::<i64>() as f64;
            let deviation = if conv.last || conv.on_tokens { 0.01 } else { (2.0 / fan_in).sqrt() };
            let weight = channels_last(&(Tensor::randn(shape, options) * deviation));
            tensors.insert(format!("{}.weight", conv.name), weight.set_requires_grad(true));
            let scale = if conv.starts_silent { 0.0 } else { 1.0 };
            let (owner, vectors): (_, &[_]) = match &conv.norm {
                Some(norm) => (norm, &[("weight", scale), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)]),
                None if conv.gain => (&conv.name, &[("bias", conv.first_bias), ("gain", 0.1)]),
                None => (&conv.name, &[("bias", conv.first_bias)]),
            };
            for &(name, value) in vectors {
                let vector = Tensor::full([conv.channels], value, options);
                tensors.insert(format!("{owner}.{name}"), vector.set_requires_grad(!name.starts_with("running")));
            }
        }
        for step in &network.steps {
            let mut add = |name: String, tensor: Tensor| tensors.insert(name, tensor.set_requires_grad(true));
            match &step.op {
                Op::Tokens(name) => {
                    let positions = Tensor::zeros(network.shape(step.inputs[0]), options).unsqueeze(0);
                    add(format!("{name}.positions"), channels_last(&positions));
                    add(format!("{name}.cls_token"), Tensor::zeros([1, 1, step.shape[0]], options));
                }
                Op::LayerNorm(name) => {
                    add(format!("{name}.weight"), Tensor::ones([step.shape[0]], options));
                    add(format!("{name}.bias"), Tensor::zeros([step.shape[0]], options));
                }
                _ => {}
            }
        }
        Self(tensors)
    }

    pub fn copy(&self) -> Self {
        Self(self.0.iter().map(|(name, tensor)| (name.clone(), tensor.detach().copy())).collect())
    }

    /// Moves every tensor `share` of the way to that of `other`, which belongs to the same network.
    pub fn move_toward(&self, other: &Self, share: f64) {
        for (own, other) in self.0.values().zip(other.0.values()) {
            let _ = own.detach().lerp_(&other.detach(), share);
        }
    }

    /// Stops the tensors that are `frozen` from learning, and their batch norms from following the batches.
    pub fn freeze(&self, frozen: impl Fn(&str) -> bool) {
        self.0.iter().filter(|(name, _)| frozen(name)).for_each(|(_, tensor)| drop(tensor.set_requires_grad(false)));
    }

    pub fn get(&self, owner: &str, name: &str) -> &Tensor {
        &self.0[&format!("{owner}.{name}")]
    }

    pub fn device(&self) -> Device {
        self.0.values().next().map_or(Device::Cpu, Tensor::device)
    }

    pub fn norm(&self, name: &str) -> Norm<'_> {
        let [scale, shift, mean, variance] =
            ["weight", "bias", "running_mean", "running_var"].map(|part| self.get(name, part));
        Norm { scale, shift, mean, variance }
    }

    pub fn trainable(&self) -> impl Iterator<Item = (&String, &Tensor)> {
        self.0.iter().filter(|(_, tensor)| tensor.requires_grad())
    }

    /// A convolution's weight and bias with its batch norm or its gain folded in.
    pub fn folded(&self, conv: &Conv) -> (Tensor, Tensor) {
        let weight = self.get(&conv.name, "weight").detach();
        let Some(norm) = conv.norm.as_ref().map(|name| self.norm(name)) else {
            let (weight, bias) = self.with_gain(conv);
            return (weight.detach(), bias.detach());
        };
        let gain = norm.scale.detach() / (norm.variance + NORM_EPSILON).sqrt();
        (weight * gain.view([-1, 1, 1, 1]), norm.shift.detach() - norm.mean * gain)
    }

    /// The weight and bias of a convolution that has no batch norm.
    pub fn with_gain(&self, conv: &Conv) -> (Tensor, Tensor) {
        let [weight, bias] = ["weight", "bias"].map(|part| self.get(&conv.name, part));
        match conv.gain.then(|| self.get(&conv.name, "gain")) {
            Some(gain) => (weight * gain.view([-1, 1, 1, 1]), bias * gain),
            None => (weight.shallow_clone(), bias.shallow_clone()),
        }
    }

    /// Overwrites each tensor whose name is `wanted` with the one of that name in `source`.
    pub fn fill(&self, source: &BTreeMap<String, Tensor>, wanted: impl Fn(&str) -> bool) -> anyhow::Result<()> {
        for (name, tensor) in self.0.iter().filter(|(name, _)| wanted(name)) {
            let found = source.get(name).filter(|found| found.size() == tensor.size());
            ensure!(
                found.is_some(),
                "it has no `{name}` of shape {:?}; was it made for another network?",
                tensor.size()
            );
            assign(tensor, &source[name]);
        }
        Ok(())
    }
}

/// Overwrites a tensor in place, keeping its device and memory order.
pub fn assign(tensor: &Tensor, value: &Tensor) {
    tensor.detach().copy_(&value.detach());
}

/// The same values with channels innermost, the order in which convolutions run fastest.
pub fn channels_last(tensor: &Tensor) -> Tensor {
    tensor.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2])
}
