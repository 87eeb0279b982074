//! From trained weights to FP32, FP16 and INT8 ONNX files with their card.

pub mod calibration;
pub mod graph;
pub mod score;
pub mod thresholds;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use endocart::inference::cpu::CpuEngine;
use endocart::inference::engine::Engine;
use endocart::inference::model::{Model, sha256};
use endocart::inference::{onnx, reference, selftest};
use endocart::model::card::{self, Card, MarkerShape, Mode, ModelFile, Precision, Provenance};
use endocart::text::KeyError;
use tch::Tensor;

use crate::data::batch::sample_images;
use crate::data::manifest::Row;
use crate::evaluation;
use crate::network::Network;
use crate::network::run::Pass;
use crate::network::weights::Weights;
use crate::recipe::Recipe;
use crate::start;

const CALIBRATION_IMAGES: usize = 128;
/// How many phantom pictures the reference is chosen from.
const REFERENCE_CANDIDATES: u64 = 60;
/// How far any output of the FP32 file may lie from the tch network's.
pub const TOLERANCE: f64 = 1e-3;

pub struct Export<'a> {
    pub recipe: &'a Recipe,
    pub network: &'a Network,
    pub weights: &'a Weights,
    /// Training rows, to calibrate on.
    pub rows: &'a [&'a Row],
    /// Rows to fit the thresholds to.
    pub validation: &'a [&'a Row],
}

impl Export<'_> {
    /// Writes the files of `precisions` and the card, and returns the card's path. The FP32 graph is
    /// compared with the network first, and each file is put through the self-test.
    pub fn write(&self, folder: &Path, precisions: &[Precision]) -> anyhow::Result<PathBuf> {
        let _no_gradients = tch::no_grad_guard();
        let (mut card, stem) = (describe(self.recipe), self.recipe.stem());
        let path = card_path(self.recipe, folder)?;
        if let Err(fault) = start::inherit(self.recipe, &mut card) {
            log::warn!("the card will have neither the credits nor the thresholds of `start.model`: {fault:#}");
        }
        let batches = sample_images(self.recipe, self.rows, CALIBRATION_IMAGES, self.weights.device())?;
        let ranges = calibration::calibrate(self.network, self.weights, &batches);
        let float = graph::write(self.network, self.weights, None);
        let mut half = float.clone();
        onnx::to_half(&mut half);
        let integer = graph::write(self.network, self.weights, Some(&ranges));
        let files = BTreeMap::from(
            [(Precision::Fp32, float), (Precision::Fp16, half), (Precision::Int8, integer)]
                .map(|(precision, graph)| (precision, graph::to_file(graph))),
        );
        let load = |card: &Card, precision| CpuEngine::load(card, &files[&precision], tch::get_num_threads() as usize);

        let mut exact = load(&card, Precision::Fp32)?;
        let difference =
            self.largest_difference(&mut exact, batches.first().context("there are no training images")?)?;
        log::info!("the FP32 export lies within {difference:.1e} of the network");
        ensure!(difference <= TOLERANCE, "the FP32 export differs from the network by more than {TOLERANCE}");

        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let mut rounded = load(&card, Precision::Int8)?;
        card.reference =
            Some(reference::write(&card, &mut exact, Some(&mut rounded), REFERENCE_CANDIDATES, folder, &stem)?);
        for &precision in precisions {
            let path = format!("{stem}.{precision}.onnx");
            std::fs::write(folder.join(&path), &files[&precision])?;
            card.files.insert(precision, ModelFile { path, sha256: sha256(&files[&precision]) });
        }

        // Without the reference there is no self-test, which a barely trained model would fail.
        let untested = Model::in_folder(Card { reference: None, ..card.clone() }, folder);
        let coarsest = *precisions.iter().min().context("no precision was asked for")?;
        let mut analyser = evaluation::load(&untested, coarsest)?;
        thresholds::fit(&mut card, &mut analyser, self.recipe, self.validation)?;
        std::fs::write(&path, toml::to_string_pretty(&card)?)?;
        let model = Model::open(&path)?;
        for &precision in precisions {
            if let Err(failure) = selftest::check(&model, &mut load(&card, precision)?) {
                log::warn!(
                    "a cart will refuse the {precision} file, as is usual for a barely trained model: {failure}"
                );
            }
        }
        Ok(path)
    }

    fn largest_difference(&self, engine: &mut dyn Engine, images: &Tensor) -> anyhow::Result<f64> {
        let activations = self.network.run(self.weights, images, Pass::EXACT);
        let mut largest = 0.0_f32;
        for index in 0..images.size()[0] {
            engine.input().copy_from_slice(&graph::values(&images.get(index)));
            let mut outputs = engine.run()?.clone();
            ensure!(outputs.is_finite(), "the exported model answers with NaN or infinity");
            for (name, map) in outputs.named_mut() {
                let expected = graph::values(&activations.output(name).get(index));
                largest = expected.iter().zip(&map.values).fold(largest, |largest, (a, b)| largest.max((a - b).abs()));
            }
        }
        Ok(largest.into())
    }
}

/// Says what a cart would refuse in the recipe's card, so that it need not wait for the end of training.
pub fn check_card(recipe: &Recipe) -> Result<(), KeyError> {
    let unwritten = ModelFile { path: String::new(), sha256: String::new() };
    Card { files: [(Precision::Fp32, unwritten)].into(), ..describe(recipe) }.check()
}

/// The card, as far as the recipe gives it.
fn describe(recipe: &Recipe) -> Card {
    let (network, words) = (&recipe.network, recipe.card.clone());
    let is_eus = network.mode == Mode::Eus;
    let data = recipe.data.sets.iter().map(|set| set.credit.clone()).collect();
    Card {
        format: card::FORMAT,
        name: words.name,
        mode: network.mode,
        simulated: words.simulated,
        classes: network.classes.clone(),
        marker: if is_eus { MarkerShape::Box } else { MarkerShape::Outline },
        single_lesion: is_eus,
        input: network.input,
        thresholds: words.thresholds,
        calibration: score::unfitted(recipe),
        files: BTreeMap::new(),
        reference: None,
        provenance: Provenance { terms: words.terms, light: words.light, data },
        figures: BTreeMap::new(),
    }
}

/// Where the card goes in `folder`. Recipes have such names too, and must not be overwritten.
pub fn card_path(recipe: &Recipe, folder: &Path) -> anyhow::Result<PathBuf> {
    let path = folder.join(format!("{}.toml", recipe.stem()));
    let is_card = || endocart::text::read_toml::<toml::Table>(&path).is_ok_and(|table| table.contains_key("files"));
    ensure!(
        !path.exists() || is_card(),
        "{} is not a model card and would be overwritten; choose another folder",
        path.display()
    );
    Ok(path)
}
