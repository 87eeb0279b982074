//! The weights that resample a line of samples, along either axis.

use std::ops::Range;

/// What the weights of one output add up to. A weighted sum of bytes then fits 16 bits.
pub const UNITY: u16 = 1 << WEIGHT_BITS;
pub const WEIGHT_BITS: i32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// The mean of what the output covers.
    Box,
    /// Bilinear. It widens with the reduction, so that every sample counts and thin strokes do not alias.
    Triangle,
}

/// The samples that make one output.
#[derive(Clone, Debug)]
pub struct Taps {
    pub first: usize,
    pub weights: Vec<u16>,
}

impl Taps {
    pub fn samples(&self) -> Range<usize> {
        self.first..self.first + self.weights.len()
    }
}

/// `extent` is the line's length in samples. It ends in half a sample for the chroma of an odd side.
pub fn taps(kernel: Kernel, extent: f64, outputs: u32) -> Vec<Taps> {
    let step = extent / f64::from(outputs);
    // Halving needs no more than the mean of two, which removes the finest stripes altogether.
    let kernel = if step == 2.0 { Kernel::Box } else { kernel };
    let radius = step.max(1.0);
    let of_output = |output: u32| {
        let centre = (f64::from(output) + 0.5) * step;
        let weight = |sample: usize| {
            let distance = (sample as f64 + 0.5 - centre).abs();
            match kernel {
                Kernel::Box => ((step + 1.0) / 2.0 - distance).clamp(0.0, 1.0),
                Kernel::Triangle => (radius - distance).max(0.0),
            }
        };
        let near = (centre - radius) as usize..(centre + radius).min(extent).ceil() as usize;
        quantised(near.start, &near.map(weight).collect::<Vec<_>>())
    };
    (0..outputs).map(of_output).collect()
}

/// Rounds the running sum and not each weight, so that they add up exactly and a flat colour stays as it is.
fn quantised(first: usize, exact: &[f64]) -> Taps {
    let total: f64 = exact.iter().sum();
    let mut sum = 0.0;
    let mut given = 0;
    let mut weights = Vec::new();
    for weight in exact {
        sum += weight;
        let due = (sum / total * f64::from(UNITY)).round() as u16;
        weights.push(due - given);
        given = due;
    }
    let leading_zeros = weights.iter().take_while(|&&weight| weight == 0).count();
    let trailing_zeros = weights.iter().rev().take_while(|&&weight| weight == 0).count();
    Taps { first: first + leading_zeros, weights: weights[leading_zeros..weights.len() - trailing_zeros].to_vec() }
}
