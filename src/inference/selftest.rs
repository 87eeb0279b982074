//! Runs a card's reference picture through an engine before any of its results is trusted.
//!
//! Back ends and precisions round differently, so the answer is judged by what it means: the same
//! region and the same class.

use image::{DynamicImage, GrayImage, Rgb, RgbImage};

use super::engine::Engine;
use super::model::{Model, ModelError};
use crate::model::card::{Card, Reference};
use crate::model::outputs::{Map, Outputs, likeliest};
use crate::pixels::input::ModelInput;

/// How well an engine's lesion must overlap the reference's, as intersection over union.
pub const MIN_IOU: f64 = 0.9;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("cannot decode the reference picture {file}: {cause}; copy the model and its card again")]
    Picture { file: String, cause: image::ImageError },
    #[error("the reference lesion has the size {expected:?}, but the model's map has {found:?}; export it again")]
    Size { expected: (usize, usize), found: (usize, usize) },
    #[error("the engine cannot run the reference picture: {0:#}")]
    Run(anyhow::Error),
    #[error("the engine answers the reference picture with NaN or infinity")]
    NotFinite,
    #[error(
        "the model's `{output}` holds {value:.2}, which is no probability; `endocart model import` adds the sigmoid or \
         softmax that it lacks"
    )]
    NotProbabilities { output: &'static str, value: f32 },
    #[error("the engine's lesion overlaps the reference's by {iou:.2} (IoU), where {MIN_IOU} is needed")]
    Lesion { iou: f64 },
    #[error("the engine classes the reference picture as `{found}`, not `{expected}`")]
    Class { found: String, expected: String },
}

/// A card without a reference can show only that the engine runs and answers with probabilities.
pub fn check(model: &Model, engine: &mut dyn Engine) -> Result<(), Failure> {
    let card = &model.card;
    let picture = match &card.reference {
        Some(reference) => decode(model, &reference.image)?.into_rgb8(),
        None => test_pattern(),
    };
    ModelInput::new(card.input.width, card.input.height).write(&(&picture).into(), engine.input());
    let outputs = engine.run().map_err(Failure::Run)?;
    if !outputs.is_finite() {
        return Err(Failure::NotFinite);
    }
    if let Some((output, value)) = outputs.improbable() {
        return Err(Failure::NotProbabilities { output, value });
    }
    let Some(reference) = &card.reference else { return Ok(()) };
    check_lesion(&outputs.lesion, &decode(model, &reference.lesion)?.into_luma8(), reference.level)?;
    check_class(card, reference, outputs)
}

/// Every colour, in smooth and in sharp changes.
pub fn test_pattern() -> RgbImage {
    RgbImage::from_fn(256, 256, |x, y| Rgb([x as u8, y as u8, (x ^ y) as u8]))
}

fn decode(model: &Model, file: &str) -> Result<DynamicImage, Failure> {
    image::load_from_memory(&model.read(file)?).map_err(|cause| Failure::Picture { file: file.into(), cause })
}

fn check_lesion(lesion: &Map, mask: &GrayImage, level: f64) -> Result<(), Failure> {
    let expected = (mask.width() as usize, mask.height() as usize);
    let found = (lesion.width, lesion.height);
    if expected != found {
        return Err(Failure::Size { expected, found });
    }
    let mut both = 0;
    let mut either = 0;
    for (&value, &shade) in lesion.values.iter().zip(mask.as_raw()) {
        let marked = value >= level as f32;
        let wanted = shade > 127;
        both += u32::from(marked && wanted);
        either += u32::from(marked || wanted);
    }
    let iou = if either == 0 { 1.0 } else { f64::from(both) / f64::from(either) };
    if iou < MIN_IOU { Err(Failure::Lesion { iou }) } else { Ok(()) }
}

fn check_class(card: &Card, reference: &Reference, outputs: &Outputs) -> Result<(), Failure> {
    let Some(expected) = &reference.class else { return Ok(()) };
    let found = outputs.classes.as_ref().and_then(|classes| card.classes.get(likeliest(&classes.values)?));
    if found == Some(expected) {
        return Ok(());
    }
    Err(Failure::Class { found: found.map_or("nothing", String::as_str).into(), expected: expected.clone() })
}
