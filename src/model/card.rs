//! The model card: what a model's files are, and how its outputs are read. See `docs/models.md`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use crate::text::{KeyError, did_you_mean};

/// The card format that this release writes.
pub const FORMAT: u32 = 1;
pub const MAX_CLASSES: usize = 16;
const INPUT_SIDES: RangeInclusive<u32> = 16..=2048;
const TEMPERATURES: RangeInclusive<f64> = 0.01..=100.0;
const EVEN_ODDS: f64 = 0.5;
/// The class that means "no lesion". It is never shown as a label.
pub const NORMAL: &str = "normal";
/// The label for a lesion of unknown class.
pub const ANY_LESION: &str = "polyp";

/// The kind of examination, and so of model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Colon,
    Eus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Int8,
    Fp16,
    Fp32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkerShape {
    #[default]
    Outline,
    Box,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub format: u32,
    /// Shown on screen.
    pub name: String,
    pub mode: Mode,
    /// Whether the weights were learned from simulated images.
    pub simulated: bool,
    #[serde(default)]
    pub classes: Vec<String>,
    #[serde(default)]
    pub marker: MarkerShape,
    /// The model reports one lesion a frame: the largest region, with the frame's class.
    #[serde(default)]
    pub single_lesion: bool,
    pub input: InputSize,
    #[serde(default)]
    pub thresholds: Thresholds,
    /// Without it, a finding's score is the peak of `lesion`.
    pub calibration: Option<Calibration>,
    pub files: BTreeMap<Precision, ModelFile>,
    pub reference: Option<Reference>,
    #[serde(default)]
    pub provenance: Provenance,
    /// Measured figures by name.
    #[serde(default)]
    pub figures: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputSize {
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// The level of `lesion` at which a region's edge lies.
    pub lesion: f64,
    /// A region is a finding only if `lesion` reaches this somewhere in it.
    pub peak: f64,
    /// In video, a lesion that is already marked needs only this peak. By default halfway from `lesion` to `peak`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<f64>,
    /// A region is a finding only if its score reaches this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// In video, a lesion that is already marked needs only this score. By default half of `score`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_score: Option<f64>,
    /// A region is a finding only if it covers this share of the picture.
    pub area: f64,
    /// A picture is from outside the body if the model's `inside` output is under this.
    pub inside: f64,
    /// Below this probability a class is not named.
    pub class: f64,
    /// Class logits are divided by this, so that a probability says how often such a call is right.
    pub temperature: f64,
    /// Replaces `class` for a class that it is more harmful to name wrongly.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub class_by_name: BTreeMap<String, f64>,
    /// Replaces `lesion` when the named class wins the frame.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lesion_by_class: BTreeMap<String, f64>,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            lesion: 0.5,
            peak: 0.5,
            keep: None,
            score: None,
            keep_score: None,
            area: 0.001,
            inside: 0.2,
            class: 0.7,
            temperature: 1.0,
            class_by_name: BTreeMap::new(),
            lesion_by_class: BTreeMap::new(),
        }
    }
}

impl Thresholds {
    pub fn keep_level(&self) -> f64 {
        self.keep.unwrap_or(self.lesion.midpoint(self.peak)).min(self.peak)
    }

    /// The probability from which a class is shown.
    pub fn of_class(&self, name: &str) -> f64 {
        *self.class_by_name.get(name).unwrap_or(&self.class)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelFile {
    /// Relative to the card.
    pub path: String,
    pub sha256: String,
}

/// A picture and the answer that a sound engine gives for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    /// A PNG, relative to the card.
    pub image: String,
    /// A PNG of the size of the `lesion` map, white where that reaches `level`.
    pub lesion: String,
    pub level: f64,
    /// The likeliest entry of `classes`, for a model with that output.
    pub class: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provenance {
    /// The terms on which the weights may be used.
    pub terms: String,
    /// The light modes that the model has seen. A colon model names a class only in one of these.
    pub light: Vec<String>,
    /// Each training set, with its credit and terms.
    pub data: Vec<String>,
}

impl Card {
    /// Says what is wrong with a card that parsed.
    pub fn check(&self) -> Result<(), KeyError> {
        if self.format != FORMAT {
            return Err(KeyError::new(
                "format",
                format!("{} is unknown; this release reads format {FORMAT}", self.format),
            ));
        }
        if self.files.is_empty() {
            return Err(KeyError::new("files", "names no model file"));
        }
        if self.classes.len() > MAX_CLASSES {
            return Err(KeyError::new("classes", format!("may be at most {MAX_CLASSES}")));
        }
        KeyError::check_range("input.width", self.input.width, INPUT_SIDES)?;
        KeyError::check_range("input.height", self.input.height, INPUT_SIDES)?;
        if self.calibration.is_some_and(|calibration| !calibration.is_finite()) {
            return Err(KeyError::new("calibration", "must hold finite numbers"));
        }
        self.check_thresholds()?;
        match self.reference.as_ref().and_then(|reference| reference.class.as_ref()) {
            Some(class) => self.check_class("reference.class", class),
            None => Ok(()),
        }
    }

    fn check_thresholds(&self) -> Result<(), KeyError> {
        let Thresholds {
            lesion,
            peak,
            keep,
            score,
            keep_score,
            area,
            inside,
            class,
            temperature,
            class_by_name,
            lesion_by_class,
        } = &self.thresholds;
        let required = [("lesion", lesion), ("peak", peak), ("area", area), ("inside", inside), ("class", class)];
        let optional = [("keep", keep), ("score", score), ("keep_score", keep_score)];
        let given = optional.into_iter().filter_map(|(key, level)| Some((key, level.as_ref()?)));
        for (key, &level) in required.into_iter().chain(given) {
            KeyError::check_range(&format!("thresholds.{key}"), level, 0.0..=1.0)?;
        }
        KeyError::check_range("thresholds.temperature", *temperature, TEMPERATURES)?;
        for (table, levels) in [("class_by_name", class_by_name), ("lesion_by_class", lesion_by_class)] {
            for (name, &level) in levels {
                let key = format!("thresholds.{table}.{name}");
                KeyError::check_range(&key, level, 0.0..=1.0)?;
                self.check_class(&key, name)?;
            }
        }
        Ok(())
    }

    fn check_class(&self, key: &str, name: &String) -> Result<(), KeyError> {
        if self.classes.contains(name) {
            return Ok(());
        }
        let advice = did_you_mean(name, self.classes.iter().map(String::as_str));
        Err(KeyError::because(key, format!("`{name}` is not one of the card's classes{advice}")))
    }

    /// The score from which a region is a finding.
    pub fn least_score(&self) -> f64 {
        self.thresholds.score.unwrap_or(if self.calibration.is_some() { EVEN_ODDS } else { 0.0 })
    }

    /// The score from which a region keeps a lesion marked.
    pub fn least_kept_score(&self) -> f64 {
        self.thresholds.keep_score.unwrap_or(self.least_score() / 2.0).min(self.least_score())
    }

    /// Where `normal` stands among the classes.
    pub fn normal_class(&self) -> Option<usize> {
        self.classes.iter().position(|class| class.eq_ignore_ascii_case(NORMAL))
    }
}

impl Mode {
    /// In the order of `mode as usize`.
    pub const ALL: [Self; 2] = [Self::Colon, Self::Eus];
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
