//! Makes somebody else's ONNX segmenter or YOLO detector follow the model contract. See `docs/models.md`.
//!
//! Their graph is kept whole. A few nodes before it prepare its input, and a few after it turn its answer into the
//! `lesion` map. What the file does not say is inferred from its answers to some trial pictures.

mod builder;
mod classes;
mod detector;
mod input;
mod segmenter;
mod source;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use self::builder::Builder;
use self::detector::Detector;
use self::input::Input;
pub use self::input::Normalisation;
use self::segmenter::Segmenter;
use self::source::Source;
use self::trial::{Answers, Trial};
use crate::inference::cpu::CpuEngine;
use crate::inference::model::{Model, sha256};
use crate::inference::{reference, selftest};
use crate::model::card::{self, Card, InputSize, MarkerShape, Mode, ModelFile, Precision, Provenance, Thresholds};
use crate::os::new_file::{NewFile, refuse_to_replace};

/// How many phantom pictures the reference is chosen from.
const REFERENCE_CANDIDATES: u64 = 4;

#[derive(clap::Args)]
pub struct Options {
    /// The size that the model was trained at, if the file leaves it open
    #[arg(long, value_name = "WxH", value_parser = input::parse_size)]
    pub size: Option<InputSize>,
    /// What the model expects of its input [default: none]
    #[arg(long, alias = "normalize", value_enum, ignore_case = true)]
    pub normalise: Option<Normalisation>,
    /// In place of --normalise: the means to subtract from values in 0..1, in the order of the model's channels
    #[arg(long, value_delimiter = ',', requires = "std", conflicts_with = "normalise")]
    pub mean: Vec<f32>,
    /// With --mean: the standard deviations to divide by
    #[arg(long, value_delimiter = ',', requires = "mean")]
    pub std: Vec<f32>,
    /// The model takes blue, green and red, as OpenCV stores them
    #[arg(long)]
    pub bgr: bool,
    /// The output to read, if there are several
    #[arg(long, value_name = "NAME")]
    pub output: Option<String>,
    /// What turns the output into probabilities [default: inferred]
    #[arg(long, value_enum, ignore_case = true)]
    pub activation: Option<Activation>,
    /// The name of each of the model's classes, in order [default: those in the file]
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub classes: Vec<String>,
    /// The classes that are lesions, by name or by number from 0 [default: inferred]
    #[arg(long, value_delimiter = ',', value_name = "CLASSES")]
    pub lesions: Vec<String>,
    /// A picture with a lesion that the model finds, for a model that finds none on the phantom. It is not stored
    #[arg(long, value_name = "IMAGE")]
    pub sample: Option<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value = "colon")]
    pub mode: Mode,
    /// Shown on screen [default: the file's name]
    #[arg(long)]
    pub name: Option<String>,
    /// The terms on which the weights may be used
    #[arg(long, default_value = "Not stated; ask the model's authors.")]
    pub terms: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Activation {
    /// The output holds probabilities already
    None,
    Sigmoid,
    Softmax,
}

/// What was found in the file or assumed of it, for the user to check.
#[derive(Default)]
pub struct Notes(pub Vec<String>);

/// A model that follows the contract, and is not written yet.
pub struct Imported {
    card: Card,
    onnx: Vec<u8>,
    engine: CpuEngine,
}

/// What the nodes after the foreign graph give.
struct Head {
    marker: MarkerShape,
    thresholds: Thresholds,
    /// Those of the `attention` output; empty without one.
    classes: Vec<String>,
    /// Whether it is only a guess which of two channels is the lesion.
    has_guessed_channel: bool,
}

impl Notes {
    fn found(&mut self, what: impl std::fmt::Display) {
        self.0.push(format!("found    {what}"));
    }

    /// `option` is the one that says otherwise.
    fn assumed(&mut self, what: impl std::fmt::Display, option: &str) {
        self.0.push(format!("assumed  {what} (see {option})"));
    }
}

impl Imported {
    pub fn new(path: &Path, options: &Options, notes: &mut Notes) -> anyhow::Result<Self> {
        let source = Source::open(path, notes)?;
        let input = Input::of(&source, options, notes)?;
        let trial = Trial::new(options.mode, options.sample.as_deref(), input.size)?;
        let mut builder = Builder::new(source.model.clone());
        input.attach(&mut builder);
        let outputs = trial.answers(builder.clone(), &source.outputs)?;
        let head = attach_head(&mut builder, &outputs, &source, input.size, options, notes)?;
        let onnx = builder.into_file();

        let file = ModelFile { path: Self::file_name(options.mode), sha256: sha256(&onnx) };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let card = Card {
            format: card::FORMAT,
            name: options.name.clone().unwrap_or(stem.into()),
            mode: options.mode,
            simulated: false,
            classes: head.classes,
            marker: head.marker,
            single_lesion: false,
            input: input.size,
            thresholds: head.thresholds,
            calibration: None,
            files: [(Precision::Fp32, file)].into(),
            reference: None,
            provenance: Provenance { terms: options.terms.clone(), ..Provenance::default() },
            figures: Default::default(),
        };
        card.check()?;
        let mut engine = CpuEngine::load(&card, &onnx, trial::threads())?;
        let marks = trial.marks(&card, &mut engine, Normalisation::None)?;
        if input.is_normalisation_guessed && card.marker == MarkerShape::Outline {
            trial.refuse_better_normalisation(&card, &mut engine, marks.dice)?;
        }
        ensure!(
            !(head.has_guessed_channel && marks.covers_most),
            "with channel 1 as the lesion it marks most of every trial picture; say which it is with --lesions"
        );
        ensure!(
            marks.has_any,
            "it marks nothing on any trial picture. Check --normalise and --activation, or give --sample with a \
             picture in which it finds a lesion"
        );
        notes.found(format!("a Dice of {:.2} on the phantom, which says little of real pictures", marks.dice));
        Ok(Self { card, onnx, engine })
    }

    pub fn file_name(mode: Mode) -> String {
        format!("{mode}.fp32.onnx")
    }

    pub fn card_path(mode: Mode, folder: &Path) -> PathBuf {
        folder.join(format!("{mode}.toml"))
    }

    /// Writes the model, its reference and last its card, once they have passed the self-test. Gives the card's path.
    pub fn write(mut self, folder: &Path, may_replace: bool) -> anyhow::Result<PathBuf> {
        let staging = tempfile::tempdir()?;
        let stem = self.card.mode.to_string();
        let reference =
            reference::write(&self.card, &mut self.engine, None, REFERENCE_CANDIDATES, staging.path(), &stem)?;
        self.card.reference = Some(reference.clone());
        selftest::check(&Model::in_folder(self.card.clone(), staging.path()), &mut self.engine)?;

        let card_path = Self::card_path(self.card.mode, folder);
        let staged = |name: &str| std::fs::read(staging.path().join(name)).map(|bytes| (folder.join(name), bytes));
        let files = [
            staged(&reference.image)?,
            staged(&reference.lesion)?,
            (folder.join(Self::file_name(self.card.mode)), self.onnx),
            (card_path.clone(), toml::to_string_pretty(&self.card)?.into_bytes()),
        ];
        files.iter().try_for_each(|(path, _)| refuse_to_replace(path, may_replace))?;
        files.iter().try_for_each(|(path, bytes)| NewFile::write(path, bytes, may_replace))?;
        Ok(card_path)
    }
}

/// Picks the output to read, and knows from its shape what kind of model it is.
fn attach_head(
    builder: &mut Builder,
    outputs: &[Answers],
    source: &Source,
    size: InputSize,
    options: &Options,
    notes: &mut Notes,
) -> anyhow::Result<Head> {
    // Their angles and key points would be read as the scores of classes.
    if let Some(task @ ("obb" | "pose")) = source.metadata("task") {
        anyhow::bail!("it is a YOLO model for `{task}`; only those that detect or segment can be imported");
    }
    let shapes: Vec<_> = outputs.iter().map(|output| format!("`{}` {:?}", output.name, output.shape)).collect();
    let shapes = shapes.join(", ");
    let is_readable = |output: &&Answers| Detector::of(output, size).is_some() || Segmenter::of(output, size).is_some();
    let output = match &options.output {
        Some(name) => {
            let named = outputs.iter().find(|output| output.name == *name);
            named.with_context(|| format!("--output {name}: its outputs are {shapes}"))?
        }
        None => outputs.iter().find(is_readable).unwrap_or(&outputs[0]),
    };
    if outputs.len() > 1 && options.output.is_none() {
        notes.assumed(format!("that `{}` is the answer, of {shapes}", output.name), "--output");
    }
    if let Some(segmenter) = Segmenter::of(output, size) {
        segmenter.attach(builder, source, options, notes)
    } else if let Some(detector) = Detector::of(output, size) {
        detector.without_mask_weights(outputs).attach(builder, source, options, notes)
    } else {
        bail!(
            "its output is neither a map of the picture nor YOLO's candidate boxes: {shapes}. Export a detector \
             without non-maximum suppression"
        )
    }
}
