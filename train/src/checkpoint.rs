//! Saves and restores a run, as one safetensors file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use endocart::inference::model::sha256;
use tch::Tensor;

use crate::data::batch::plan;
use crate::data::manifest::{Lesion, Row};
use crate::network::weights::Weights;
use crate::optimiser::Optimiser;
use crate::recipe::Recipe;

const FORMAT: i64 = 1;
/// The tensor that holds the format, the steps done, the steps in all and the data's fingerprint.
const HEADER: &str = "header";
/// The hash of the recipe's `start`. A checkpoint without it is taken to have had the recipe's.
const START: &str = "start";
const AVERAGE: &str = "average/";

/// What must stay the same for a run to be resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunIdentity {
    pub total_steps: usize,
    /// A hash of the recipe and of the training images with their labels.
    pub data: i64,
    pub start: Option<i64>,
}

impl RunIdentity {
    pub fn of(recipe: &Recipe, training: &[&Row]) -> anyhow::Result<Self> {
        let contents = |path: &PathBuf| {
            std::fs::read(path).map(|bytes| sha256(&bytes)).with_context(|| format!("cannot read {}", path.display()))
        };
        let mut text = recipe.training_text.clone();
        for row in training {
            let describe = |part: &Lesion| match part {
                Lesion::Mask(mask) => contents(mask),
                Lesion::PartOfMask(mask, values) => Ok(format!("{} {values}", contents(mask)?)),
                Lesion::Box(b) => Ok(format!("{} {} {} {}", b.min.x, b.min.y, b.max.x, b.max.y)),
                Lesion::NotAnnotated | Lesion::Several(_) => Ok(String::new()),
            };
            let lesion = row.lesion.parts().iter().map(describe).collect::<anyhow::Result<Vec<_>>>()?.join(" ");
            let wall = row.wall.as_ref().map(contents).transpose()?.unwrap_or_default();
            if row.repeat != 1.0 {
                text += &format!("{},", row.repeat);
            }
            if row.outside {
                text += "outside,";
            }
            if row.lends_distractors {
                text += "distractors,";
            }
            text += &[&sha256(&row.image_bytes()?), &lesion, &wall, row.label.name(&recipe.network.classes), "\n"]
                .join(",");
        }
        let total_steps = (0..recipe.schedule.epochs).map(|epoch| plan(training, &recipe.schedule, epoch).len()).sum();
        let hash = |text: &str| i64::from_str_radix(&sha256(text.as_bytes())[..15], 16);
        Ok(Self { total_steps, data: hash(&text)?, start: Some(hash(&recipe.start_text)?) })
    }
}

pub struct Checkpoint {
    pub steps: usize,
    pub identity: RunIdentity,
    tensors: BTreeMap<String, Tensor>,
}

pub fn path(run: &Path) -> PathBuf {
    run.join("checkpoint.safetensors")
}

/// Replaces the run's checkpoint in one move, so that an interruption leaves the last one whole.
pub fn save(
    run: &Path,
    identity: RunIdentity,
    weights: &Weights,
    average: Option<&Weights>,
    optimiser: &Optimiser,
) -> anyhow::Result<()> {
    let header = [FORMAT, optimiser.steps as i64, identity.total_steps as i64, identity.data];
    let mut tensors = vec![(HEADER.to_owned(), Tensor::from_slice(&header))];
    tensors.extend(identity.start.map(|start| (START.to_owned(), Tensor::from_slice(&[start]))));
    let groups = [("", weights), ("first/", &optimiser.first), ("second/", &optimiser.second)];
    for (prefix, group) in groups.into_iter().chain(average.map(|average| (AVERAGE, average))) {
        tensors.extend(group.0.iter().map(|(name, tensor)| (format!("{prefix}{name}"), tensor.detach().contiguous())));
    }
    let partial = run.join("checkpoint.partial");
    Tensor::write_safetensors(&tensors, &partial)?;
    std::fs::File::open(&partial)?.sync_all()?;
    Ok(std::fs::rename(partial, path(run))?)
}

impl Checkpoint {
    pub fn open(run: &Path) -> anyhow::Result<Self> {
        let path = path(run);
        let tensors = Tensor::read_safetensors(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let tensors: BTreeMap<_, _> = tensors.into_iter().collect();
        let header = tensors.get(HEADER).and_then(|header| Vec::<i64>::try_from(header).ok()).unwrap_or_default();
        ensure!(header.len() == 4 && header[0] == FORMAT, "{} is not a checkpoint of format {FORMAT}", path.display());
        let start = tensors.get(START).and_then(|start| i64::try_from(start).ok());
        Ok(Self {
            steps: header[1] as usize,
            identity: RunIdentity { total_steps: header[2] as usize, data: header[3], start },
            tensors,
        })
    }

    /// Refuses a checkpoint that was trained on anything else, whose weights would pass for this run's.
    pub fn open_for(run: &Path, identity: RunIdentity) -> anyhow::Result<Self> {
        let checkpoint = Self::open(run)?;
        ensure!(
            RunIdentity { start: checkpoint.identity.start.or(identity.start), ..checkpoint.identity } == identity,
            "{} holds a run with other data, another start, another network or another schedule; choose a new --run",
            run.display()
        );
        Ok(checkpoint)
    }

    pub fn restore_weights(&self, weights: &Weights) -> anyhow::Result<()> {
        self.restore("", weights)
    }

    /// The running mean of the weights if the run keeps one, and otherwise the weights.
    pub fn restore_result(&self, weights: &Weights) -> anyhow::Result<()> {
        let averaged = self.tensors.keys().any(|name| name.starts_with(AVERAGE));
        self.restore(if averaged { AVERAGE } else { "" }, weights)
    }

    pub fn restore_optimiser(&self, optimiser: &mut Optimiser) -> anyhow::Result<()> {
        optimiser.steps = self.steps;
        self.restore("first/", &optimiser.first)?;
        self.restore("second/", &optimiser.second)
    }

    fn restore(&self, prefix: &str, group: &Weights) -> anyhow::Result<()> {
        let named = self
            .tensors
            .iter()
            .filter_map(|(name, tensor)| Some((name.strip_prefix(prefix)?.to_owned(), tensor.shallow_clone())));
        group.fill(&named.collect(), |_| true).context("the checkpoint does not fit the recipe")
    }
}
