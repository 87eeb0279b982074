//! From a segmenter's map of logits or probabilities to the `lesion` map.

use anyhow::{bail, ensure};

use super::builder::Builder;
use super::classes::{self, Lesions};
use super::source::Source;
use super::trial::Answers;
use super::{Activation, Head, Notes, Options};
use crate::inference::onnx::proto::Attribute;
use crate::model::card::{ANY_LESION, InputSize, MarkerShape, Thresholds};
use crate::model::outputs::{LESION, is_probability};

/// A smaller map is a classifier's answer, and outlines nothing.
const MIN_SIDE: usize = 4;
/// How much a map's proportions may differ from the picture's.
const MAX_STRETCH: f64 = 1.25;

pub struct Segmenter<'a> {
    output: &'a Answers,
    channels: usize,
    height: usize,
    width: usize,
    is_channels_last: bool,
}

impl<'a> Segmenter<'a> {
    /// `None` unless the output is a map of a picture of this size.
    pub fn of(output: &'a Answers, size: InputSize) -> Option<Self> {
        let readings = match output.shape[..] {
            [height, width] | [1, height, width] => vec![(1, height, width, false)],
            [1, first, second, third] => vec![(first, second, third, false), (third, first, second, true)],
            _ => return None,
        };
        let fits = |height: usize, width: usize| {
            let stretch = (width as f64 / height as f64) / (f64::from(size.width) / f64::from(size.height));
            height.min(width) >= MIN_SIDE && stretch.max(stretch.recip()) <= MAX_STRETCH
        };
        let (channels, height, width, is_channels_last) =
            readings.into_iter().find(|reading| fits(reading.1, reading.2))?;
        Some(Self { output, channels, height, width, is_channels_last })
    }

    pub(super) fn attach(
        &self,
        builder: &mut Builder,
        source: &Source,
        options: &Options,
        notes: &mut Notes,
    ) -> anyhow::Result<Head> {
        notes.found(format!("a segmenter, with a map of {}x{}", self.width, self.height));
        let activation = self.activation(options, notes)?;
        let mut names = classes::names(source, options, self.channels)?;
        let has_guessed_channel = names.is_none() && options.lesions.is_empty() && self.channels > 1;
        if has_guessed_channel {
            ensure!(
                self.channels == 2,
                "it has {} classes; name them with --classes, or give --lesions",
                self.channels
            );
            names = Some(vec!["background".into(), ANY_LESION.into()]);
        }
        let lesions = Lesions::choose(names, self.channels, options, notes)?;

        let by_channel = self.probabilities(builder, activation);
        let of_lesions = builder.rows(&by_channel, &lesions.indices);
        let count = lesions.indices.len();
        let ones = builder.floats(&[1, count], &vec![1.0; count]);
        let sum = builder.node("MatMul", &[&ones, &of_lesions]);
        // Classes with a sigmoid each can add up to more than 1.
        let lesion = builder.with_number("Min", &sum, 1.0);
        builder.output(&lesion, LESION, &[1, 1, self.height, self.width]);
        if !lesions.names.is_empty() {
            builder.attention(&of_lesions, &[1, count, self.height, self.width]);
        }
        Ok(Head {
            marker: MarkerShape::Outline,
            thresholds: Thresholds::default(),
            classes: lesions.names,
            has_guessed_channel,
        })
    }

    fn activation(&self, options: &Options, notes: &mut Notes) -> anyhow::Result<Activation> {
        let (lowest, highest) = Answers::range(self.output.values.iter().copied());
        let are_probabilities = is_probability(lowest) && is_probability(highest);
        let span = format!("its output runs from {lowest:.2} to {highest:.2}");
        match options.activation {
            Some(Activation::None) if !are_probabilities => bail!("{span}, so it holds no probabilities"),
            Some(Activation::Softmax) if self.channels == 1 => bail!("a softmax of its one channel is always 1"),
            Some(given) => Ok(given),
            None if are_probabilities => {
                notes.assumed(format!("probabilities, since {span}"), "--activation");
                Ok(Activation::None)
            }
            // After a sigmoid, that would mark every pixel.
            None if lowest >= 0.0 && self.channels == 1 => {
                bail!("{span}, so it holds neither probabilities nor logits")
            }
            None => {
                let (activation, name) = if self.channels == 1 {
                    (Activation::Sigmoid, "sigmoid")
                } else {
                    (Activation::Softmax, "softmax")
                };
                notes.assumed(format!("logits that need a {name}, since {span}"), "--activation");
                Ok(activation)
            }
        }
    }

    /// A matrix with a row for each channel.
    fn probabilities(&self, builder: &mut Builder, activation: Activation) -> String {
        let cells = self.height * self.width;
        let answer = builder.float32(&self.output.tensor);
        // Along the last axis, a softmax means the same in every opset.
        let by_cell = if self.is_channels_last {
            builder.reshape(&answer, &[cells, self.channels])
        } else {
            let by_channel = builder.reshape(&answer, &[self.channels, cells]);
            builder.transpose(&by_channel)
        };
        let activated = match activation {
            Activation::None => by_cell,
            Activation::Sigmoid => builder.node("Sigmoid", &[&by_cell]),
            Activation::Softmax => builder.node_with("Softmax", &[&by_cell], vec![Attribute::int("axis", 1)]),
        };
        builder.transpose(&activated)
    }
}
