//! Shows a foreign model some pictures, to learn what its file does not say.

use std::path::Path;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use image::{GrayImage, RgbImage};

use super::builder::Builder;
use super::input::Normalisation;
use super::source::Output;
use crate::findings::read;
use crate::inference::cpu::{self, CpuEngine};
use crate::inference::engine::Engine;
use crate::inference::selftest;
use crate::model::card::{Card, InputSize, Mode};
use crate::pixels::input::ModelInput;
use crate::{files, phantom};

const PHANTOMS: usize = 8;
/// Another normalisation may be the right one if it raises the Dice on the phantom by `LEAST_GAIN`, to `WORKING_DICE`
/// or more. A sturdy model loses little on the phantom by a wrong one, and much on real pictures.
const LEAST_GAIN: f64 = 0.002;
const WORKING_DICE: f64 = 0.4;

pub struct Trial {
    size: InputSize,
    /// Each as the contract's `image`, with its lesion's mask if that is known.
    pictures: Vec<(Vec<f32>, Option<GrayImage>)>,
}

/// One output of a foreign model.
pub struct Answers {
    pub name: String,
    pub tensor: String,
    pub shape: Vec<usize>,
    /// For one picture after another.
    pub values: Vec<f32>,
}

/// What a model that follows the contract marks on the trial pictures.
pub struct Marks {
    pub has_any: bool,
    pub covers_most: bool,
    /// Over all phantom pictures together.
    pub dice: f64,
}

pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Answers {
    /// The lowest and the highest of some values.
    pub fn range(values: impl Iterator<Item = f32>) -> (f32, f32) {
        values.fold((f32::INFINITY, f32::NEG_INFINITY), |(lowest, highest), value| {
            (lowest.min(value), highest.max(value))
        })
    }
}

impl Trial {
    pub fn new(mode: Mode, sample: Option<&Path>, size: InputSize) -> anyhow::Result<Self> {
        let mut input = ModelInput::new(size.width, size.height);
        let mut tensor = |image: &RgbImage| {
            let mut tensor = vec![0.0; 3 * (size.width * size.height) as usize];
            input.write(&image.into(), &mut tensor);
            tensor
        };
        let still = if mode == Mode::Colon { phantom::colon::still } else { phantom::eus::still };
        let phantoms = (0..).map(still).filter(|still| still.lesion_box().is_some()).take(PHANTOMS);
        let mut pictures: Vec<_> = phantoms.map(|still| (tensor(&still.image), Some(still.lesion))).collect();
        pictures.push((tensor(&selftest::test_pattern()), None));
        if let Some(sample) = sample {
            pictures.push((tensor(&files::open_still(sample)?.into_rgb8()), None));
        }
        Ok(Self { size, pictures })
    }

    /// Runs a graph whose input follows the contract, and whose outputs are still the foreign ones.
    pub fn answers(&self, mut builder: Builder, outputs: &[Output]) -> anyhow::Result<Vec<Answers>> {
        outputs.iter().for_each(|output| builder.open_output(&output.tensor));
        let inputs = self.pictures.iter().map(|(tensor, _)| &tensor[..]);
        let InputSize { width, height } = self.size;
        let results = cpu::run_as_it_is(&builder.into_file(), threads(), inputs);
        let results = results.with_context(|| format!("it does not run on a picture of {width}x{height}"))?;
        let mut answers = Vec::new();
        for (Output { name, tensor }, (shape, values)) in outputs.iter().zip(results) {
            ensure!(values.iter().all(|value| value.is_finite()), "its `{name}` holds NaN or infinity");
            let is_fixed = values.len() == self.pictures.len() * shape.iter().product::<usize>();
            ensure!(is_fixed, "the shape of its `{name}` changes; export it without non-maximum suppression");
            answers.push(Answers { name: name.clone(), tensor: tensor.clone(), shape, values });
        }
        Ok(answers)
    }

    /// `normalisation` is applied before whatever the model does itself.
    pub fn marks(&self, card: &Card, engine: &mut CpuEngine, normalisation: Normalisation) -> anyhow::Result<Marks> {
        let mut has_any = false;
        let [mut cells, mut marked, mut true_cells, mut both] = [0_u32; 4];
        for (tensor, truth) in &self.pictures {
            engine.input().copy_from_slice(tensor);
            for (plane, (mean, deviation)) in
                engine.input().chunks_mut(tensor.len() / 3).zip(normalisation.statistics())
            {
                plane.iter_mut().for_each(|value| *value = (*value - mean) / deviation);
            }
            let outputs = engine.run()?;
            has_any |= !read::candidates(card, outputs).is_empty();
            let Some(truth) = truth else { continue };
            let map = &outputs.lesion;
            let truth = image::imageops::thumbnail(truth, map.width as u32, map.height as u32);
            for (&probability, &shade) in map.values.iter().zip(truth.as_raw()) {
                let is_marked = f64::from(probability) >= card.thresholds.lesion;
                let is_true = shade > 127;
                cells += 1;
                marked += u32::from(is_marked);
                true_cells += u32::from(is_true);
                both += u32::from(is_marked && is_true);
            }
        }
        let dice = 2.0 * f64::from(both) / f64::from((marked + true_cells).max(1));
        Ok(Marks { has_any, covers_most: marked > cells / 2, dice })
    }

    /// A model that is given the wrong normalisation still answers, only worse. `dice` is what it reaches with none.
    pub fn refuse_better_normalisation(&self, card: &Card, engine: &mut CpuEngine, dice: f64) -> anyhow::Result<()> {
        let mut best = 0.0_f64;
        for &other in Normalisation::value_variants().iter().filter(|&&other| other != Normalisation::None) {
            best = best.max(self.marks(card, engine, other)?.dice);
        }
        // The phantom cannot tell which of them is the right one, so none is named.
        ensure!(
            best < WORKING_DICE.max(dice + LEAST_GAIN),
            "on the phantom it does better with a normalised input (Dice {best:.3}) than without ({dice:.3}). Say with \
             --normalise what it was trained with: imagenet, symmetric, bytes or none"
        );
        Ok(())
    }
}
