//! An engine that answers a repeated input without running again.

use super::engine::Engine;
use crate::model::outputs::Outputs;

/// With it, one frame can be read at several sensitivities for the cost of one.
pub struct Memoised {
    engine: Box<dyn Engine>,
    last_input: Vec<f32>,
    last_outputs: Outputs,
}

impl Memoised {
    pub fn new(engine: Box<dyn Engine>) -> Self {
        Self { engine, last_input: Vec::new(), last_outputs: Outputs::default() }
    }
}

impl Engine for Memoised {
    fn input(&mut self) -> &mut [f32] {
        self.engine.input()
    }

    fn run(&mut self) -> anyhow::Result<&Outputs> {
        if self.last_input != self.engine.input() {
            // Cleared first, so that a failure leaves nothing to be mistaken for an answer.
            self.last_input.clear();
            let input = self.engine.input().to_vec();
            self.last_outputs.clone_from(self.engine.run()?);
            self.last_input = input;
        }
        Ok(&self.last_outputs)
    }
}
