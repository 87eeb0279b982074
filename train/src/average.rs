//! A running mean of the weights, which is steadier than any one step's.

use crate::network::weights::Weights;

/// Updating at every step would cost time and change nothing.
const EVERY: usize = 4;

/// Moves `average` toward `weights`, so that it remembers about `horizon` steps, and fewer at the start.
pub fn update(average: &Weights, weights: &Weights, steps_done: usize, horizon: f64) {
    if steps_done.is_multiple_of(EVERY) {
        let share = (EVERY as f64 / horizon.min(steps_done as f64 / 4.0)).min(1.0);
        average.move_toward(weights, share);
    }
}
