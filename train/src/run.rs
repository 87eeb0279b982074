//! A recipe with its data and its folder: the steps that the commands are made of.

use std::path::{Path, PathBuf};
use std::time::Duration;

use endocart::inference::model::Model;
use endocart::model::card::Precision;
use tch::Device;

use crate::checkpoint::{Checkpoint, RunIdentity};
use crate::data::manifest::Split;
use crate::data::{self, Set};
use crate::evaluation::case::Case;
use crate::export::{self, Export};
use crate::network::weights::Weights;
use crate::recipe::Recipe;
use crate::training::Trainer;
use crate::{evaluation, network};

pub struct Run {
    pub recipe: Recipe,
    pub sets: Vec<Set>,
    pub folder: PathBuf,
    pub device: Device,
}

impl Run {
    /// Says whether the run is complete.
    pub fn train(&self, until_step: Option<usize>, time_limit: Option<Duration>) -> anyhow::Result<bool> {
        export::card_path(&self.recipe, &self.folder)?;
        let learner = network::build(&self.recipe.network);
        let mut trainer = Trainer::new(&self.recipe, learner, &self.sets, &self.folder, self.device)?;
        trainer.time_limit = time_limit;
        trainer.train(until_step)
    }

    /// Returns the card's path.
    pub fn export(&self, out: &Path, precisions: &[Precision]) -> anyhow::Result<PathBuf> {
        let [rows, validation] = [Split::Train, Split::Validation].map(|split| data::rows(&self.sets, split));
        let mut network = network::build(&self.recipe.network).network;
        // Untaught, the wall head still guides the others, but what it marks is not the wall.
        if rows.iter().all(|row| row.wall.is_none()) && network.outputs.remove("wall").is_some() {
            log::warn!("no image has a wall label, so the model gets no `wall` and names a layer for every tumour");
        }
        // On the CPU whatever trained it: a GPU's TF32 convolutions would fail the comparison with the file.
        let weights = Weights::random(&network, Device::Cpu);
        Checkpoint::open_for(&self.folder, RunIdentity::of(&self.recipe, &rows)?)?.restore_result(&weights)?;
        Export { recipe: &self.recipe, network: &network, weights: &weights, rows: &rows, validation: &validation }
            .write(out, precisions)
    }

    pub fn examine(&self, model: &Model, precision: Precision, split: Split) -> anyhow::Result<Vec<Case>> {
        let sets = data::without_namesakes(&self.recipe, &self.sets);
        evaluation::examine(&mut evaluation::load(model, precision)?, &self.recipe.network.classes, &sets, Some(split))
    }
}
