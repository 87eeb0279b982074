//! Chooses the picture with which every engine is tested before use. It is a phantom, so that no
//! patient's image travels with a card.

use std::path::Path;

use anyhow::Context;
use image::{GrayImage, RgbImage};

use super::engine::Engine;
use crate::model::card::{Card, Mode, Reference};
use crate::model::outputs::{Outputs, likeliest};
use crate::phantom;
use crate::pixels::input::ModelInput;

struct Candidate {
    merit: f32,
    image: RgbImage,
    outputs: Outputs,
    level: f32,
}

/// Writes `<stem>.reference.png` and its expected lesion into `folder`.
///
/// The best of the `candidates` has an edge that rounding does not move and an answer that swapped colours do change.
pub fn write(
    card: &Card,
    exact: &mut dyn Engine,
    mut int8: Option<&mut dyn Engine>,
    candidates: u64,
    folder: &Path,
    stem: &str,
) -> anyhow::Result<Reference> {
    let mut input = ModelInput::new(card.input.width, card.input.height);
    let mut best: Option<Candidate> = None;
    for seed in 0..candidates {
        let image = match card.mode {
            Mode::Colon => phantom::colon::still(seed).image,
            Mode::Eus => phantom::eus::still(seed).image,
        };
        let mut swapped = image.clone();
        swapped.pixels_mut().for_each(|pixel| pixel.0.reverse());
        let mut run = |engine: &mut dyn Engine, image: &RgbImage| {
            input.write(&image.into(), engine.input());
            engine.run().cloned()
        };
        let outputs = run(exact, &image)?;
        let swapped = run(exact, &swapped)?;
        let rounded = int8.as_deref_mut().map(|int8| run(int8, &image)).transpose()?;
        let (low, high) =
            outputs.lesion.values.iter().fold((1.0_f32, 0.0_f32), |(low, high), &p| (low.min(p), high.max(p)));
        // Halfway up the map, so that a model which finds nothing on a phantom still gets a region to match.
        let level = ((low + high) * 500.0).round().max(1.0) / 1000.0;
        let overlap = |other: &Outputs, other_level: f32| {
            let pairs =
                outputs.lesion.values.iter().zip(&other.lesion.values).map(|(&a, &b)| (a >= level, b >= other_level));
            pairs.clone().filter(|&(a, b)| a && b).count() as f32 / pairs.filter(|&(a, b)| a || b).count().max(1) as f32
        };
        let steadiness =
            overlap(rounded.as_ref().unwrap_or(&outputs), level).min(overlap(&outputs, level + 0.1 * (high - low)));
        // Beyond these bounds either test is passed with room to spare.
        let (steady, telling) = (steadiness.min(0.97), (1.0 - overlap(&swapped, level)).min(0.2));
        let merit = steady + 0.5 * telling + 0.1 * high + 0.02 * class_margin(&outputs);
        log::debug!("phantom {seed} is steady to {steadiness:.3}, and swapped colours move {telling:.3} of it");
        if best.as_ref().is_none_or(|best| merit > best.merit) {
            best = Some(Candidate { merit, image, outputs, level });
        }
    }
    let Candidate { image, outputs, level, .. } = best.context("there was no candidate")?;
    let class = outputs
        .classes
        .as_ref()
        .filter(|_| class_margin(&outputs) > 0.3)
        .and_then(|classes| likeliest(&classes.values));
    let reference = Reference {
        image: format!("{stem}.reference.png"),
        lesion: format!("{stem}.reference-lesion.png"),
        level: (f64::from(level) * 1000.0).round() / 1000.0,
        class: class.map(|class| card.classes[class].clone()),
    };
    let map = &outputs.lesion;
    let inside = |x: u32, y: u32| map.values[y as usize * map.width + x as usize] >= level;
    image.save(folder.join(&reference.image))?;
    GrayImage::from_fn(map.width as u32, map.height as u32, |x, y| [255 * u8::from(inside(x, y))].into())
        .save(folder.join(&reference.lesion))?;
    Ok(reference)
}

/// How far the likeliest class leads the next.
fn class_margin(outputs: &Outputs) -> f32 {
    let mut probabilities = outputs.classes.as_ref().map(|classes| classes.values.clone()).unwrap_or_default();
    probabilities.sort_by(|a, b| b.total_cmp(a));
    probabilities.first_chunk().map_or(0.0, |[first, second]| first - second)
}
