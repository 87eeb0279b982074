//! From the contract's `image` to the input that a foreign model expects.

use anyhow::{Context, bail, ensure};

use super::builder::Builder;
use super::source::Source;
use super::{Notes, Options};
use crate::inference::onnx::proto::{Attribute, UINT8};
use crate::model::card::{INPUT_SIDES, InputSize};
use crate::model::outputs::INPUT;

/// The shares of red, green and blue in grey, as in Pillow and OpenCV.
const GREY: [f32; 3] = [0.299, 0.587, 0.114];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Normalisation {
    /// Values from 0 to 1
    None,
    /// Less ImageNet's mean, over its standard deviation
    Imagenet,
    /// Values from -1 to 1
    Symmetric,
    /// Values from 0 to 255
    Bytes,
}

pub struct Input {
    pub size: InputSize,
    pub is_normalisation_guessed: bool,
    name: String,
    kind: i32,
    is_channels_last: bool,
    channels: Vec<Channel>,
}

/// One channel of the foreign input: `(mix · rgb − mean) / deviation`.
struct Channel {
    mix: [f32; 3],
    mean: f32,
    deviation: f32,
}

impl Normalisation {
    /// The mean and the standard deviation of red, green and blue, for values from 0 to 1.
    pub fn statistics(self) -> [(f32, f32); 3] {
        match self {
            Self::None => [(0.0, 1.0); 3],
            Self::Imagenet => [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)],
            Self::Symmetric => [(0.5, 0.5); 3],
            Self::Bytes => [(0.0, 1.0 / 255.0); 3],
        }
    }
}

pub fn parse_size(text: &str) -> Result<InputSize, &'static str> {
    let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
    let sides = width.trim().parse().ok().zip(height.trim().parse().ok());
    sides.map(|(width, height)| InputSize { width, height }).ok_or("write it like 352x352")
}

impl Input {
    pub fn of(source: &Source, options: &Options, notes: &mut Notes) -> anyhow::Result<Self> {
        let tensor = source.input.kind.as_ref().and_then(|kind| kind.tensor_type.as_ref());
        let tensor = tensor.context("its input is not a tensor")?;
        let dimensions = tensor.shape.iter().flat_map(|shape| &shape.dim);
        let shape: Vec<_> = dimensions.map(|dimension| dimension.dim_value.filter(|&size| size > 0)).collect();
        let (channels, height, width, is_channels_last) = match shape[..] {
            [None | Some(1), Some(channels @ (1 | 3)), height, width] => (channels, height, width, false),
            [None | Some(1), height, width, Some(channels @ (1 | 3))] => (channels, height, width, true),
            [None | Some(1), None, height, width] => (3, height, width, false),
            _ => bail!("its input is not one picture of 1 or 3 channels; export it with a batch size of 1"),
        };
        let size = size(source, options.size, [width, height], notes)?;

        let is_bytes = tensor.elem_type == UINT8;
        let is_stated = options.normalise.is_some() || !options.mean.is_empty();
        let normalisation =
            options.normalise.unwrap_or(if is_bytes { Normalisation::Bytes } else { Normalisation::None });
        if !is_stated {
            notes.assumed(format!("input values from 0 to {}", if is_bytes { 255 } else { 1 }), "--normalise");
        }
        let mut channels = if channels == 1 { vec![Channel::of(GREY, normalisation)] } else { colours(normalisation) };
        if options.bgr {
            channels.reverse();
        } else if channels.len() == 3 {
            notes.assumed("the order red, green, blue", "--bgr");
        }
        if !options.mean.is_empty() {
            let fits = options.mean.len() == channels.len() && options.std.len() == channels.len();
            let is_unit = options.std.iter().all(|deviation| (f32::MIN_POSITIVE..=1.0).contains(deviation));
            ensure!(fits && is_unit, "--mean and --std each take {} numbers, for values in 0..1", channels.len());
            for (channel, (&mean, &deviation)) in channels.iter_mut().zip(options.mean.iter().zip(&options.std)) {
                *channel = Channel { mean, deviation, ..*channel };
            }
        }
        let is_normalisation_guessed = !is_stated && !is_bytes;
        let name = source.input.name.clone();
        Ok(Self { size, is_normalisation_guessed, name, kind: tensor.elem_type, is_channels_last, channels })
    }

    /// One convolution mixes, orders and normalises the channels.
    pub fn attach(&self, builder: &mut Builder) {
        builder.input(INPUT, &[1, 3, self.size.height as usize, self.size.width as usize]);
        // A cast to bytes cuts the fraction off.
        let rounding = if self.kind == UINT8 { 0.5 } else { 0.0 };
        let weights = self.channels.iter().flat_map(|channel| channel.mix.map(|share| share / channel.deviation));
        let biases = self.channels.iter().map(|channel| rounding - channel.mean / channel.deviation);
        let weights = builder.floats(&[self.channels.len(), 3, 1, 1], &weights.collect::<Vec<_>>());
        let biases = builder.floats(&[self.channels.len()], &biases.collect::<Vec<_>>());
        let mut picture = builder.node("Conv", &[INPUT, &weights, &biases]);
        if self.is_channels_last {
            picture = builder.node_with("Transpose", &[&picture], vec![Attribute::ints("perm", &[0, 2, 3, 1])]);
        }
        builder.feed(&picture, &self.name, self.kind);
    }
}

impl Channel {
    fn of(mix: [f32; 3], normalisation: Normalisation) -> Self {
        let parts = || mix.iter().zip(normalisation.statistics());
        let mean = parts().map(|(share, (mean, _))| share * mean).sum();
        let deviation = parts().map(|(share, (_, deviation))| share * deviation).sum();
        Self { mix, mean, deviation }
    }
}

fn colours(normalisation: Normalisation) -> Vec<Channel> {
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(|mix| Channel::of(mix, normalisation)).into()
}

/// `fixed` holds the width and the height, where the file fixes them.
fn size(
    source: &Source,
    given: Option<InputSize>,
    fixed: [Option<i64>; 2],
    notes: &mut Notes,
) -> anyhow::Result<InputSize> {
    let of_file = match fixed {
        [Some(width), Some(height)] => Some([height, width]),
        _ => source.metadata("imgsz").and_then(|sides| serde_json::from_str::<[i64; 2]>(sides).ok()),
    };
    let of_file = of_file.map(|[height, width]| InputSize { width: width as u32, height: height as u32 });
    let size = given
        .or(of_file)
        .context("its input has no fixed size; give the one that it was trained at, as in --size 352x352")?;
    for (fixed, side) in fixed.into_iter().zip([size.width, size.height]) {
        ensure!(INPUT_SIDES.contains(&side), "each side of its input must be within {INPUT_SIDES:?}, not {side}");
        if let Some(fixed) = fixed.filter(|&fixed| fixed != i64::from(side)) {
            bail!("--size asks for a side of {side}, where the file fixes it at {fixed}");
        }
    }
    if given.is_none() {
        notes.found(format!("an input of {}x{}", size.width, size.height));
    }
    Ok(size)
}
