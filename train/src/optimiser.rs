//! AdamW and SGD. tch's own optimisers cannot save their moments, which a resumed run needs.

use serde::Deserialize;
use tch::Tensor;

use crate::network::weights::Weights;

/// Adam's first beta, and SGD's momentum.
pub const BETA1: f64 = 0.9;
pub const BETA2: f64 = 0.999;
pub const EPSILON: f64 = 1e-7;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Biases and batch norms do not decay.
    #[default]
    AdamW,
    /// With momentum, and weight decay added to every gradient.
    Sgd,
}

pub struct Optimiser {
    method: Method,
    /// Running means of each gradient and of its square, under the weight's name. SGD uses only the first.
    pub first: Weights,
    pub second: Weights,
    pub steps: usize,
}

impl Optimiser {
    pub fn new(method: Method, weights: &Weights) -> Self {
        // A weight that a step does not reach has a gradient of zero, in a resumed run as in any other.
        weights.trainable().for_each(|(_, weight)| (weight * 0.0).sum(None).backward());
        let zeros = || Weights(weights.trainable().map(|(name, tensor)| (name.clone(), tensor.zeros_like())).collect());
        Self { method, first: zeros(), second: zeros(), steps: 0 }
    }

    /// Applies the gradients, each at the `rate` for its weight's name, and clears them.
    pub fn step(&mut self, weights: &Weights, rate: impl Fn(&str) -> f64, weight_decay: f64) {
        self.steps += 1;
        let first_bias = 1.0 - BETA1.powi(self.steps as i32);
        let second_bias = (1.0 - BETA2.powi(self.steps as i32)).sqrt();
        let moments = self.first.0.values_mut().zip(self.second.0.values_mut());
        for ((name, weight), (first, second)) in weights.trainable().zip(moments) {
            let (mut gradient, mut weight, rate) = (weight.grad(), weight.detach(), rate(name));
            match self.method {
                Method::AdamW => {
                    if weight.dim() > 1 {
                        weight *= 1.0 - rate * weight_decay;
                    }
                    let _ = first.lerp_(&gradient, 1.0 - BETA1);
                    let _ = second.lerp_(&gradient.square_(), 1.0 - BETA2);
                    // The spent gradient is the scratch space: allocating afresh would cost more than the arithmetic.
                    let mut divisor: Tensor = second.sqrt_out(&gradient);
                    divisor += EPSILON * second_bias;
                    divisor *= -first_bias / (second_bias * rate.max(1e-12));
                    let _ = weight.addcdiv_(first, &divisor);
                }
                Method::Sgd => {
                    *first *= BETA1;
                    *first += &gradient + &weight * weight_decay;
                    weight -= &*first * rate;
                }
            }
            let _ = gradient.zero_();
        }
    }
}

/// Shortens the gradient of all weights together to `longest`, so that one odd batch cannot undo what was learned.
pub fn clip(weights: &Weights, longest: f64) {
    let gradients: Vec<Tensor> = weights.trainable().map(|(_, weight)| weight.grad()).filter(Tensor::defined).collect();
    let length = Tensor::stack(&gradients.iter().map(Tensor::norm).collect::<Vec<_>>(), 0).norm().double_value(&[]);
    if length > longest {
        gradients.into_iter().for_each(|mut gradient| gradient *= longest / length);
    }
}
