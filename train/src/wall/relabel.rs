//! Trains the U-Net on the accepted masks and labels the other images with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use endocart::inference::model::sha256;
use endocart::model::card::InputSize;
use endocart::pixels::geometry::Rect;
use image::{GrayImage, Luma, buffer::ConvertBuffer};
use tch::{Device, Tensor};

use super::{RELABELLED, RESULT, THRESHOLDED, masks, read_accepted, recipe_rows, save, write};
use crate::data::batch::Batch;
use crate::data::example::Example;
use crate::data::manifest::{self, Split};
use crate::data::{self, Set};
use crate::export::graph::values;
use crate::network::run::Pass;
use crate::network::unet;
use crate::optimiser::Method;
use crate::recipe::{Augment, Decay, Recipe, Schedule, Start};
use crate::training::Trainer;

const BATCH: usize = 8;
/// Larger images cost time and do not make such rough labels better.
const MAX_SIDE: u32 = 192;

/// Writes a mask for every image, and the manifest that names them.
pub fn relabel(recipe: &Recipe, folder: &Path, steps: usize, device: Device) -> anyhow::Result<PathBuf> {
    let mut rows = manifest::read(&folder.join(THRESHOLDED), &recipe.network)?;
    let accepted = read_accepted(folder, rows.len())?;
    // Test images must not shape the labels that a model then learns from, nor those that will be carved from the
    // new manifest for validation.
    let held_out = data::groups_for_share(&rows, recipe.data.validation);
    let teachers = accepted.iter().map(|number| rows[number - 1].clone());
    let teachers = teachers.filter(|row| row.split == Split::Train && !held_out.contains(&row.group));
    let teachers = [Set { name: "accepted".into(), rows: teachers.collect() }];
    ensure!(teachers[0].rows.len() >= 2, "at least two training images must be accepted");

    let unet_recipe = unet_recipe(recipe, steps.div_ceil((teachers[0].rows.len() / BATCH).max(1)));
    // A run of its own for each choice, so that a changed list is learned afresh and an unchanged one resumes.
    let run = folder.join(format!("unet-{}", &sha256(format!("{accepted:?} {held_out:?} {steps}").as_bytes())[..8]));
    let mut trainer = Trainer::new(&unet_recipe, unet::build(unet_recipe.network.input), &teachers, &run, device)?;
    trainer.train(None)?;

    let drawn: BTreeMap<_, _> = recipe_rows(recipe)?.into_iter().map(|row| (row.image, row.wall)).collect();
    let _no_gradients = tch::no_grad_guard();
    for (number, row) in (1..).zip(&mut rows) {
        let example = Example::open(row)?;
        let mask = if accepted.contains(&number) {
            example.wall.with_context(|| format!("image {number} of {THRESHOLDED} has no wall"))?.convert()
        } else {
            let images = Batch::plain(&unet_recipe, &[&*row], device)?.images;
            let activations = trainer.learner.network.run(&trainer.weights, &images, Pass::EXACT);
            to_mask(activations.logits("wall"), example.area, example.image.dimensions())
        };
        let pseudo = save(&masks::largest_component(&mask), &folder.join(RELABELLED), number)?;
        // A model is never tested against a pseudo-label.
        row.wall = if row.split == Split::Test { drawn.get(&row.image).cloned().flatten() } else { Some(pseudo) };
    }
    write(&rows, recipe, folder.join(RESULT))
}

fn unet_recipe(recipe: &Recipe, epochs: usize) -> Recipe {
    let mut recipe = recipe.clone();
    let InputSize { width, height } = recipe.network.input;
    recipe.network.input = InputSize { width: width.min(MAX_SIDE), height: height.min(MAX_SIDE) };
    recipe.start = Start::Random;
    // Changes of tone teach it the wall's shape, where the threshold knew only brightness.
    recipe.augment = Augment { borders: 0.0, any_way_up: recipe.augment.any_way_up, ..Augment::default() };
    recipe.schedule = Schedule {
        backbone_rate: 1.0,
        level_rate: 1.0,
        clip: None,
        epochs,
        batch: BATCH,
        rate: 3e-3,
        decay: Decay::OneCycle,
        optimiser: Method::AdamW,
        weight_decay: 0.05,
        alternate: None,
        early: None,
        frozen_stages: 0,
        average: None,
        seed: recipe.schedule.seed,
    };
    recipe
}

/// The picture area's logits, cut at a probability of 0.5, on a mask of the whole image.
fn to_mask(logits: &Tensor, area: Rect, (width, height): (u32, u32)) -> GrayImage {
    let logits = values(&logits.upsample_bilinear2d([area.height(), area.width()].map(i64::from), false, None, None));
    let logit = |x: u32, y: u32| logits[((y - area.min_y()) * area.width() + x - area.min_x()) as usize];
    GrayImage::from_fn(width, height, |x, y| Luma([255 * u8::from(area.contains([x, y].into()) && logit(x, y) > 0.0)]))
}
