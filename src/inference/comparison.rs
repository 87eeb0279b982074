//! Compares two engines of one model by what they make of the same phantom stills.

use std::fmt;

use super::engine::Engine;
use crate::model::card::{Card, Mode};
use crate::model::outputs::likeliest;
use crate::phantom::{self, Still};
use crate::pixels::input::ModelInput;

const STILLS: usize = 12;
/// Precisions and back ends round differently, which moves an outline by a cell or tips a doubtful class.
const MIN_DICE: f64 = 0.9;
const MAX_OTHER_CLASSES: usize = 2;

/// What an engine makes of the stills, over all cells of all their maps.
#[derive(Default)]
pub struct Answers {
    pub marked: Vec<bool>,
    pub truth: Vec<bool>,
    pub classes: Vec<Option<usize>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Agreement {
    /// NaN if neither marks anything.
    pub dice: f64,
    pub other_classes: usize,
}

impl Answers {
    /// Each still has a lesion in view.
    pub fn on_the_phantom(card: &Card, engine: &mut dyn Engine) -> anyhow::Result<Self> {
        let still: fn(u64) -> Still = match card.mode {
            Mode::Colon => phantom::colon::still,
            Mode::Eus => phantom::eus::still,
        };
        let mut input = ModelInput::new(card.input.width, card.input.height);
        let mut answers = Self::default();
        for still in (0..).map(still).filter(|still| still.lesion_box().is_some()).take(STILLS) {
            input.write(&(&still.image).into(), engine.input());
            let outputs = engine.run()?;
            let lesion = &outputs.lesion;
            let truth = image::imageops::thumbnail(&still.lesion, lesion.width as u32, lesion.height as u32);
            answers.marked.extend(lesion.values.iter().map(|&value| f64::from(value) >= card.thresholds.lesion));
            answers.truth.extend(truth.iter().map(|&shade| shade > u8::MAX / 2));
            answers.classes.push(outputs.classes.as_ref().and_then(|classes| likeliest(&classes.values)));
        }
        Ok(answers)
    }

    pub fn agreement_with(&self, other: &Self) -> Agreement {
        let other_classes = self.classes.iter().zip(&other.classes).filter(|(a, b)| a != b).count();
        Agreement { dice: dice(&self.marked, &other.marked), other_classes }
    }
}

impl Agreement {
    /// A hospital's own model may well mark nothing on a phantom, on either engine.
    pub fn is_close(self) -> bool {
        (self.dice >= MIN_DICE || self.dice.is_nan()) && self.other_classes <= MAX_OTHER_CLASSES
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "a Dice of {:.3} with the CPU, and another class for {} of {STILLS} stills",
            self.dice, self.other_classes
        )
    }
}

/// NaN for two empty masks.
pub fn dice(a: &[bool], b: &[bool]) -> f64 {
    let both = a.iter().zip(b).filter(|&(&a, &b)| a && b).count();
    2.0 * both as f64 / a.iter().chain(b).filter(|&&cell| cell).count() as f64
}
