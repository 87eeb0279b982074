//! The TOML file that drives training, export and evaluation. See `docs/training.md`.

mod augment;
mod loss;
mod schedule;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
pub use augment::{Augment, Pairs};
use endocart::model::card::{InputSize, MAX_CLASSES, Mode, NORMAL, Thresholds};
pub use loss::LossWeights;
pub use schedule::{Alternate, Decay, Early, Schedule};
use serde::Deserialize;

use crate::network::backbone::Backbone;
use crate::network::transformer::MAX_DEPTH;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub network: NetworkRecipe,
    #[serde(default)]
    pub start: Start,
    pub data: DataRecipe,
    #[serde(default)]
    pub augment: Augment,
    pub schedule: Schedule,
    #[serde(default)]
    pub loss: LossWeights,
    pub card: CardRecipe,
    /// The tables that shape the weights, as written. Defaults are left out, so that a key which a later release
    /// adds does not make an old run look like another.
    #[serde(skip)]
    pub training_text: String,
    /// The name or path under `start`, as written.
    #[serde(skip)]
    pub start_text: String,
    /// The keys under `card.thresholds`, which export leaves as they are.
    #[serde(skip)]
    pub set_thresholds: BTreeSet<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkRecipe {
    pub mode: Mode,
    #[serde(default)]
    pub backbone: Backbone,
    /// A ResNet's layers, or a transformer's blocks.
    pub depth: u32,
    pub input: InputSize,
    pub classes: Vec<String>,
    /// Channels of the pyramid and its heads. With 0 there is no decoder, and `lesion` is the attention map.
    pub decoder: u32,
    #[serde(default)]
    pub parts: Parts,
    /// The logit at which every class activation map starts. The class probabilities do not depend on it.
    #[serde(default)]
    pub attention_bias: f64,
    /// Without a decoder, `lesion` is plain Grad-CAM and not the sigmoid of the attention map.
    #[serde(default)]
    pub grad_cam: bool,
    /// A head that says of each region whether it is a lesion. Export then calibrates the score.
    #[serde(default)]
    pub confidence: bool,
    /// A head that says whether the picture is from inside the body.
    #[serde(default)]
    pub inside: bool,
}

/// The parts of the EUS network that the paper's ablation switches off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parts {
    /// The wall head. Without it the wall guides nothing.
    pub wall: bool,
    /// LFE-LOC: the wall guides the search for the tumour.
    pub lfe_loc: bool,
    /// LFE-STR: the wall guides the choice of layer, and so does the tumour.
    pub lfe_str_wall: bool,
    pub lfe_str_tumour: bool,
    pub gfp: bool,
}

impl Default for Parts {
    fn default() -> Self {
        Self { wall: true, lfe_loc: true, lfe_str_wall: true, lfe_str_tumour: true, gfp: true }
    }
}

/// Where the first weights come from.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    #[default]
    Random,
    /// The name of the backbone's weights on Hugging Face.
    #[serde(alias = "imagenet")]
    Pretrained(String),
    /// The same, as a safetensors file.
    #[serde(alias = "imagenet_file")]
    PretrainedFile(PathBuf),
    /// The card of an exported model of the same architecture.
    Model(PathBuf),
    /// An exported transformer with fewer blocks, and the name of the weights that the further blocks start from.
    Deepened { model: PathBuf, pretrained: String },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataRecipe {
    /// The share of each set's training images that is held out, by group.
    pub validation: f64,
    pub sets: Vec<SetRecipe>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetRecipe {
    pub manifest: PathBuf,
    /// Who made the set and on what terms; copied into the card.
    pub credit: String,
    /// How often each training image is seen in an epoch, on average.
    #[serde(default = "once")]
    pub repeat: f64,
    /// Whether validation is carved from this set too.
    #[serde(default = "yes")]
    pub validate: bool,
    /// The share that is held out, if not that of the other sets.
    pub validation: Option<f64>,
    /// Its images are from outside the body.
    #[serde(default)]
    pub outside: bool,
    /// None of its images has a lesion, though its manifest may not say so.
    #[serde(default)]
    pub lesion_free: bool,
    /// Labels in its manifest that are not the network's classes. They count as "some lesion".
    #[serde(default)]
    pub other_classes: Vec<String>,
    /// Its normal images lend the stool and tools that `augment.distractors` pastes.
    #[serde(default)]
    pub distractors: bool,
    /// Whether training sees this set's masks and boxes. Evaluation always does.
    #[serde(default = "yes")]
    pub masks: bool,
    /// A group of the same name in another set is another patient.
    #[serde(default)]
    pub own_groups: bool,
}

fn once() -> f64 {
    1.0
}

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CardRecipe {
    pub name: String,
    pub terms: String,
    /// What the exported files' names begin with, if not the mode.
    pub stem: Option<String>,
    #[serde(default)]
    pub light: Vec<String>,
    #[serde(default)]
    pub simulated: bool,
    /// Export calibrates the score even without a `confidence` head, from the `lesion` map alone.
    #[serde(default)]
    pub calibrated: bool,
    #[serde(default)]
    pub thresholds: Thresholds,
    /// `peak`, or `score` for a calibrated model, is fitted to keep this share of the validation lesions that the model finds at all.
    #[serde(default = "sensitivity")]
    pub sensitivity: f64,
    /// Each class is shown from the confidence at which this share of such calls were right in validation.
    #[serde(default = "class_precision")]
    pub class_precision: f64,
}

fn sensitivity() -> f64 {
    0.98
}

fn class_precision() -> f64 {
    0.9
}

/// A recipe's tables, over those of the recipe that it `extends`.
fn read_tables(path: &Path, depth: usize) -> anyhow::Result<toml::Table> {
    let mut own: toml::Table = endocart::text::read_toml(path)?;
    let Some(base) = own.remove("extends") else { return Ok(own) };
    // In the same folder, the paths in both recipes mean the same.
    let base = base.as_str().filter(|name| !name.contains('/') && depth < 8);
    let base = base.with_context(|| {
        format!("{}: `extends` must name a recipe in the same folder, and not lead back to this one", path.display())
    })?;
    let mut tables = read_tables(&path.with_file_name(base), depth + 1)?;
    for (name, value) in own {
        match (tables.get_mut(&name), value) {
            (Some(toml::Value::Table(inherited)), toml::Value::Table(keys)) if name != "start" => {
                inherited.extend(keys)
            }
            (_, value) => drop(tables.insert(name, value)),
        }
    }
    Ok(tables)
}

/// `grad_cam` is left out: it shapes no weight, so one run can be exported with either map.
fn training_text(mut written: toml::Table) -> anyhow::Result<String> {
    if let Some(toml::Value::Table(network)) = written.get_mut("network") {
        network.remove("grad_cam");
    }
    Ok(serde_json::to_string(&["network", "augment", "schedule", "loss"].map(|name| written.get(name)))?)
}

impl Recipe {
    /// Manifests are relative to `data` if it is given; every other path is relative to the recipe.
    pub fn open(path: &Path, data: Option<&Path>) -> anyhow::Result<Self> {
        let written = read_tables(path, 0)?;
        // Read from its own text, a recipe's faults come with their lines.
        let mut recipe: Self = match written == endocart::text::read_toml(path)? {
            true => endocart::text::read_toml(path)?,
            false => written.clone().try_into().with_context(|| path.display().to_string())?,
        };
        recipe.check().with_context(|| path.display().to_string())?;
        let thresholds = written.get("card").and_then(|card| card.get("thresholds")?.as_table());
        recipe.set_thresholds = thresholds.into_iter().flat_map(|table| table.keys().cloned()).collect();
        recipe.training_text = training_text(written)?;
        if let Start::Pretrained(name) | Start::Deepened { pretrained: name, .. } = &recipe.start {
            recipe.start_text = name.clone();
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        if let Start::PretrainedFile(file) | Start::Model(file) | Start::Deepened { model: file, .. } =
            &mut recipe.start
        {
            recipe.start_text += &file.display().to_string();
            *file = folder.join(&file);
        }
        for set in &mut recipe.data.sets {
            set.manifest = data.unwrap_or(folder).join(&set.manifest);
        }
        Ok(recipe)
    }

    /// Makes it the recipe of another run, which will not resume from this one's checkpoint.
    pub fn reseed(&mut self, seed: u64) {
        if seed != self.schedule.seed {
            self.schedule.seed = seed;
            self.training_text += &format!("seed {seed}");
        }
    }

    pub fn input_at(&self, epoch: usize) -> InputSize {
        self.schedule.early.filter(|early| epoch < early.epochs).map_or(self.network.input, |early| early.input)
    }

    /// What the names of the exported files begin with.
    pub fn stem(&self) -> String {
        self.card.stem.clone().unwrap_or_else(|| self.network.mode.to_string())
    }

    /// The share of the learning rate that a weight gets.
    pub fn rate_share(&self, weight: &str) -> f64 {
        let (backbone, schedule) = (self.network.backbone, &self.schedule);
        backbone.level(weight).map_or(1.0, |level| {
            schedule.backbone_rate * schedule.level_rate.powi((backbone.levels(self.network.depth) - level) as i32)
        })
    }

    fn check(&self) -> anyhow::Result<()> {
        let (network, schedule) = (&self.network, &self.schedule);
        match network.backbone {
            Backbone::ResNet => ensure!([18, 34, 50, 101].contains(&network.depth), "depth must be 18, 34, 50 or 101"),
            Backbone::DinoV2 => {
                ensure!((2..=MAX_DEPTH).contains(&network.depth), "depth must be from 2 to {MAX_DEPTH} blocks");
                ensure!(
                    network.mode == Mode::Colon && network.decoder > 0,
                    "the EUS network, and one without a decoder, needs a ResNet"
                );
            }
        }
        let fits = |side: u32| (64..=2048).contains(&side) && side.is_multiple_of(32);
        ensure!(
            [network.input, self.input_at(0)].iter().all(|size| fits(size.width) && fits(size.height)),
            "input sides must be multiples of 32, from 64 to 2048"
        );
        ensure!((2..=MAX_CLASSES).contains(&network.classes.len()), "there must be from 2 to {MAX_CLASSES} classes");
        ensure!(
            (0..).zip(&network.classes).all(|(index, name)| network.class(name) == Some(index)),
            "each class needs a name of its own"
        );
        ensure!(
            network.mode != Mode::Colon || network.normal_class().is_some(),
            "a colon model needs the class `{NORMAL}`"
        );
        match network.mode {
            Mode::Colon => ensure!(network.parts == Parts::default(), "only the EUS network has `parts`"),
            Mode::Eus => ensure!(
                network.decoder > 0 && schedule.alternate.is_none(),
                "the EUS network needs a decoder, and learns its tasks together and not by `alternate`"
            ),
        }
        ensure!(
            schedule.epochs > 0 && schedule.batch > 1 && schedule.rate > 0.0,
            "epochs and rate must be above 0, and batch above 1"
        );
        ensure!(schedule.alternate.is_none_or(|alternate| alternate.class_steps > 0), "class_steps must be above 0");
        let levels = network.backbone.levels(network.depth);
        ensure!(schedule.frozen_stages <= levels, "frozen_stages must be from 0 to {levels}");
        ensure!(
            [schedule.backbone_rate, schedule.level_rate].iter().all(|&share| share > 0.0 && share <= 1.0),
            "backbone_rate and level_rate must be above 0 and at most 1"
        );
        ensure!(schedule.clip.is_none_or(|length| length > 0.0), "clip must be above 0");
        ensure!(schedule.average.is_none_or(|epochs| epochs > 0.0), "average must be above 0");
        ensure!(
            self.data.sets.iter().all(|set| set.repeat > 0.0 && set.repeat <= 100.0),
            "repeat must be above 0 and at most 100"
        );
        let mut shares = self.data.sets.iter().filter_map(|set| set.validation).chain([self.data.validation]);
        ensure!(shares.all(|share| (0.0..1.0).contains(&share)), "validation must be a share from 0 to below 1");
        ensure!(
            !network.confidence || (network.mode == Mode::Colon && network.decoder > 0),
            "only a colon model with a decoder has `confidence`"
        );
        ensure!(!network.inside || network.decoder > 0, "only a model with a decoder has `inside`");
        ensure!(!network.grad_cam || network.decoder == 0, "only a model without a decoder has `grad_cam`");
        ensure!(network.attention_bias.is_finite(), "attention_bias must be a number");
        ensure!(
            !network.inside || self.data.sets.iter().any(|set| set.outside),
            "`inside` needs a set with `outside = true` to learn from"
        );
        ensure!(
            self.augment.distractors == 0.0 || self.data.sets.iter().any(|set| set.distractors),
            "`augment.distractors` needs a set with `distractors = true` to take them from"
        );
        ensure!(
            self.card.stem.as_ref().is_none_or(|stem| Path::new(stem).file_name() == Some(stem.as_ref())),
            "stem must be a name without a folder"
        );
        ensure!(
            [self.card.sensitivity, self.card.class_precision].iter().all(|share| (0.0..=1.0).contains(share)),
            "sensitivity and class_precision must be shares from 0 to 1"
        );
        ensure!(self.loss.false_mark.is_none_or(|area| area > 0.0), "false_mark must be above 0");
        ensure!(self.augment.pairs.is_none() || network.mode == Mode::Colon, "only a colon model learns from `pairs`");
        ensure!((0.1..=1.0).contains(&self.augment.min_crop), "min_crop must be from 0.1 to 1");
        Ok(())
    }
}

impl NetworkRecipe {
    pub fn class(&self, name: &str) -> Option<usize> {
        self.classes.iter().position(|class| class.eq_ignore_ascii_case(name))
    }

    pub fn normal_class(&self) -> Option<usize> {
        self.class(NORMAL)
    }
}
