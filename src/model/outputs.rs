//! A model's outputs, and the contract that its inputs and outputs must keep.

use super::card::Card;

/// The name of a model's one input.
pub const INPUT: &str = "image";
pub const LESION: &str = "lesion";
pub const ATTENTION: &str = "attention";
/// How far rounding in INT8 or FP16 may take a probability past 0 or 1.
const ROUNDING: f32 = 0.01;

/// Channels of values by position, stored channel by channel and row by row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Map {
    pub width: usize,
    pub height: usize,
    pub values: Vec<f32>,
}

impl Map {
    pub fn channels(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width * self.height)
    }
}

/// A model's answer for one picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outputs {
    /// The probability of lesion, which decides what is marked.
    pub lesion: Map,
    /// Class probabilities for the whole picture, as a map of one cell.
    pub classes: Option<Map>,
    /// Raw class logits by position.
    pub attention: Option<Map>,
    /// The probability of gut wall.
    pub wall: Option<Map>,
    /// Raw logits by position, whose mean over a region says whether that region is a lesion.
    pub confidence: Option<Map>,
    /// The probability that the picture is from inside the body, as a map of one cell.
    pub inside: Option<Map>,
}

/// An input or output as a back end reports it. A dynamic dimension is negative.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub shape: Vec<i64>,
    pub is_f32: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ContractError {
    #[error("the model must have one input, `image`, but has {0:?}")]
    Inputs(Vec<String>),
    #[error("the model has no `lesion` output")]
    NoLesion,
    #[error("the card's [calibration] weighs `confidence`, but the model has no such output")]
    NoConfidence,
    #[error("the model's `{0}` must be float32")]
    Type(String),
    #[error("the model's `{name}` has shape {found:?}, but its card calls for {expected}")]
    Shape { name: String, found: Vec<i64>, expected: String },
}

impl Outputs {
    /// Checks a model's ports against its card and makes room for its outputs. Unknown outputs are ignored.
    pub fn for_ports(card: &Card, inputs: &[Port], outputs: &[Port]) -> Result<Self, ContractError> {
        match inputs {
            [image] if image.name == INPUT => {
                image.check(&[Some(1), Some(3), Some(card.input.height.into()), Some(card.input.width.into())])?
            }
            _ => return Err(ContractError::Inputs(inputs.iter().map(|port| port.name.clone()).collect())),
        };
        let output = |name: &str, expected: &[Option<i64>]| {
            outputs.iter().find(|port| port.name == name).map(|port| port.check(expected)).transpose()
        };
        let one = Some(1);
        let classes = Some(card.classes.len() as i64);
        let confidence = match card.calibration {
            Some(calibration) if calibration.confidence != 0.0 => {
                Some(output("confidence", &[one, one, None, None])?.ok_or(ContractError::NoConfidence)?)
            }
            _ => None,
        };
        Ok(Self {
            lesion: output(LESION, &[one, one, None, None])?.ok_or(ContractError::NoLesion)?,
            classes: output("classes", &[one, classes])?,
            attention: output(ATTENTION, &[one, classes, None, None])?,
            wall: output("wall", &[one, one, None, None])?,
            confidence,
            inside: output("inside", &[one, one])?,
        })
    }

    /// The outputs that the model has, by their names in the graph, for a back end to fill.
    pub fn named_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut Map)> {
        let optional = [
            ("classes", &mut self.classes),
            (ATTENTION, &mut self.attention),
            ("wall", &mut self.wall),
            ("confidence", &mut self.confidence),
            ("inside", &mut self.inside),
        ];
        let present = optional.into_iter().filter_map(|(name, map)| Some((name, map.as_mut()?)));
        std::iter::once((LESION, &mut self.lesion)).chain(present)
    }

    pub fn is_finite(&self) -> bool {
        let optional =
            [&self.classes, &self.attention, &self.wall, &self.confidence, &self.inside].into_iter().flatten();
        optional.chain([&self.lesion]).all(|map| map.values.iter().all(|value| value.is_finite()))
    }

    /// An output that should hold probabilities and does not, with a value that shows it.
    pub fn improbable(&self) -> Option<(&'static str, f32)> {
        let maps = [
            (LESION, Some(&self.lesion)),
            ("classes", self.classes.as_ref()),
            ("wall", self.wall.as_ref()),
            ("inside", self.inside.as_ref()),
        ];
        maps.into_iter()
            .find_map(|(name, map)| Some((name, *map?.values.iter().find(|&&value| !is_probability(value))?)))
    }
}

pub fn is_probability(value: f32) -> bool {
    (-ROUNDING..=1.0 + ROUNDING).contains(&value)
}

impl Port {
    /// A zeroed map of this port's shape. `None` in `expected` stands for any fixed size.
    fn check(&self, expected: &[Option<i64>]) -> Result<Map, ContractError> {
        let fits = |(&found, expected): (&i64, &Option<i64>)| found > 0 && expected.is_none_or(|size| size == found);
        if self.shape.len() != expected.len() || !self.shape.iter().zip(expected).all(fits) {
            let sizes: Vec<_> =
                expected.iter().map(|size| size.map_or("any".into(), |size| size.to_string())).collect();
            let expected = format!("[{}]", sizes.join(", "));
            return Err(ContractError::Shape { name: self.name.clone(), found: self.shape.clone(), expected });
        }
        if !self.is_f32 {
            return Err(ContractError::Type(self.name.clone()));
        }
        let side = |axis: usize| self.shape.get(axis).map_or(1, |&size| size as usize);
        Ok(Map { width: side(3), height: side(2), values: vec![0.0; side(1) * side(2) * side(3)] })
    }
}

/// The index of the largest value.
pub fn likeliest(values: &[f32]) -> Option<usize> {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b]))
}
