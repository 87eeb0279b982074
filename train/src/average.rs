//! A running mean of the weights, which is steadier than any one step's.

use std::ops::Range;

use crate::network::weights::Weights;

/// Updating at every step would cost time and change nothing.
const EVERY: usize = 4;

/// Moves `average` toward `weights`, so that it remembers about `horizon` steps, and fewer at the start. `steps` has
/// passed since the last call, which is more than one where steps were left out.
pub fn update(average: &Weights, weights: &Weights, steps: Range<usize>, horizon: f64) {
    let due = EVERY * (steps.end / EVERY - steps.start / EVERY);
    if due > 0 {
        average.move_toward(weights, (due as f64 / horizon.min(steps.end as f64 / 4.0)).min(1.0));
    }
}
