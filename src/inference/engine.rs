//! What every back end offers.

use crate::model::outputs::Outputs;

/// A loaded model with its buffers. It owns them so that a GPU back end can pin them and bind them once.
pub trait Engine {
    /// Where the next input goes: planar RGB in 0..1, at the card's size.
    fn input(&mut self) -> &mut [f32];
    /// Runs the model on the input and waits for the result.
    fn run(&mut self) -> anyhow::Result<&Outputs>;
}
