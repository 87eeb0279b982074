//! The networks. Each is written once, as a [`Network`] of a few operations, which `run` gives a meaning
//! in tch tensors and `export` in ONNX nodes.

pub mod backbone;
pub mod colon;
pub mod eus;
pub mod graph;
pub mod heads;
pub mod losses;
pub mod pyramid;
pub mod resnet;
pub mod run;
pub mod transformer;
pub mod unet;
pub mod weights;

use endocart::model::card::Mode;
pub use graph::Network;

use crate::data::batch::Batch;
use crate::recipe::{NetworkRecipe, Recipe};

/// A network with the loss that trains it.
pub struct Learner {
    pub network: Network,
    pub loss: fn(&Recipe, &run::Activations, &Batch) -> losses::Terms,
}

pub fn build(recipe: &NetworkRecipe) -> Learner {
    match recipe.mode {
        Mode::Colon => Learner { network: colon::build(recipe), loss: colon::loss },
        Mode::Eus => Learner { network: eus::build(recipe), loss: eus::loss },
    }
}
