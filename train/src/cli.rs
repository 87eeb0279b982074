//! The command line.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::{Args, Parser, Subcommand};
use endocart::inference::model::Model;
use endocart::model::card::Precision;
use tch::Device;

use crate::data::manifest::{Lesion, Split};
use crate::eval::Eval;
use crate::evaluation::{Evaluation, folds};
use crate::recipe::Recipe;
use crate::run::Run;
use crate::{annotations, data, export, report, wall};

const ALL_PRECISIONS: [Precision; 3] = [Precision::Int8, Precision::Fp16, Precision::Fp32];

/// Trains, exports and evaluates endocart's models.
#[derive(Parser)]
#[command(name = "endocart-train", version)]
pub enum Command {
    /// Write manifest.csv for a folder of images with masks, or with COCO, YOLO, Pascal VOC, LabelMe or CVAT annotations
    Manifest {
        folder: PathBuf,
        #[command(flatten)]
        options: annotations::Options,
    },
    /// Name every fault in the recipe and its data, or else count the images of each split
    Check {
        #[command(flatten)]
        job: Job,
    },
    /// Train, or go on from the run's checkpoint, then export into the run's folder
    Train {
        #[command(flatten)]
        job: Job,
        /// Stop with a checkpoint once this many steps are done
        #[arg(long)]
        until_step: Option<usize>,
        /// End within this many minutes, leaving out steps evenly if the machine is too slow for them all
        #[arg(long)]
        minutes: Option<u32>,
    },
    /// Write the run's checkpoint as ONNX files with a model card
    Export {
        #[command(flatten)]
        job: Job,
        /// The folder to write to [default: the run's]
        #[arg(long)]
        out: Option<PathBuf>,
        #[arg(long, value_enum, value_delimiter = ',', default_values_t = ALL_PRECISIONS)]
        precision: Vec<Precision>,
    },
    /// Measure a model on a recipe's data or on a manifest, print the figures as JSON, and write a report
    Eval(Eval),
    /// Train once for each fold of the patients, and measure every image with the model that did not see it
    CrossValidate(CrossValidate),
    /// Make wall labels for the recipe's EUS images, in the folder `wall` of the run
    #[command(subcommand)]
    Wall(WallStep),
}

#[derive(Subcommand)]
pub enum WallStep {
    /// Threshold each image, and write contact sheets from which to choose the acceptable masks
    Threshold {
        #[command(flatten)]
        job: Job,
        /// The brightness above which a pixel is wall, from 0 (the image's darkest) to 1 (its brightest)
        #[arg(long, default_value_t = 0.6)]
        level: f32,
        /// Bridge the wall's dark layers, over this share of the picture's side; 0 leaves the plain threshold
        #[arg(long, default_value_t = 0.015)]
        fill: f32,
    },
    /// In a clinician's place, accept the masks that are nearest the walls in the recipe's manifests
    Accept {
        #[command(flatten)]
        job: Job,
        /// The share to accept, of the training images that have a true wall
        #[arg(long, default_value_t = 0.25)]
        share: f64,
    },
    /// Train a U-Net on the masks listed in accepted.txt, relabel the rest, and write a manifest with walls
    Relabel {
        #[command(flatten)]
        job: Job,
        /// About how many steps the U-Net trains for
        #[arg(long, default_value = "600")]
        steps: NonZeroUsize,
    },
    /// Compare the masks before and after relabelling with the walls in the recipe's manifests, as JSON
    Score {
        #[command(flatten)]
        job: Job,
    },
}

#[derive(Args)]
pub struct CrossValidate {
    #[command(flatten)]
    job: Job,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(2..))]
    folds: u16,
    /// Hold out each of the recipe's sets in turn, and not a fold of them all
    #[arg(long, conflicts_with = "folds")]
    sources: bool,
    /// Run only these folds, by number or by the set's name
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    #[arg(long, value_enum, default_value = "int8")]
    precision: Precision,
    /// Where the HTML report goes [default: in the run's folder]
    #[arg(long, value_parser = report::parse_path)]
    report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Job {
    /// The TOML recipe
    recipe: PathBuf,
    /// The folder that the recipe's manifests are relative to [default: the recipe's]
    #[arg(long)]
    data: Option<PathBuf>,
    /// The folder for the checkpoint and the exported model [default: runs/<recipe's name>]
    #[arg(long)]
    run: Option<PathBuf>,
    /// Replace the recipe's `schedule.seed`, to repeat a run with other random draws
    #[arg(long)]
    seed: Option<u64>,
    /// Stay on the CPU even if there is a CUDA device
    #[arg(long)]
    cpu: bool,
}

impl Job {
    /// The run, with its sets as the manifests give them.
    fn read(&self) -> anyhow::Result<Run> {
        let mut recipe = Recipe::open(&self.recipe, self.data.as_deref())?;
        if let Some(seed) = self.seed {
            recipe.reseed(seed);
        }
        export::check_card(&recipe).map_err(|problem| anyhow!("{}: {problem}", self.recipe.display()))?;
        let sets = data::read(&recipe)?;
        let folder =
            self.run.clone().unwrap_or_else(|| PathBuf::from("runs").join(self.recipe.file_stem().unwrap_or_default()));
        let device = if self.cpu { Device::Cpu } else { Device::cuda_if_available() };
        Ok(Run { recipe, sets, folder, device })
    }

    pub(crate) fn open(&self) -> anyhow::Result<Run> {
        let run = self.read()?;
        Ok(Run { sets: data::prepare(&run.recipe, run.sets), ..run })
    }
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Manifest { folder, options } => {
                println!("{}", annotations::write_manifest(&folder, &options)?.display())
            }
            Self::Check { job } => check(&job.open()?)?,
            Self::Train { job, until_step, minutes } => {
                let run = job.open()?;
                if let Err(leak) = data::check_across_sets(&run.recipe, &run.sets) {
                    log::warn!("`eval` will refuse this data: {leak:#}");
                }
                if run.train(until_step, minutes.map(|minutes| Duration::from_secs(60 * u64::from(minutes))))? {
                    println!("{}", run.export(&run.folder, &ALL_PRECISIONS)?.display());
                }
            }
            Self::Export { job, out, precision } => {
                let run = job.open()?;
                println!("{}", run.export(out.as_ref().unwrap_or(&run.folder), &precision)?.display());
            }
            Self::Eval(command) => command.run()?,
            Self::CrossValidate(command) => command.run()?,
            Self::Wall(step) => step.run()?,
        }
        Ok(())
    }
}

/// Prints how many images of each label every split has.
fn check(run: &Run) -> anyhow::Result<()> {
    data::check_across_sets(&run.recipe, &run.sets)?;
    data::check_images(&run.sets)?;
    for set in &run.sets {
        for split in [Split::Train, Split::Validation, Split::Test] {
            let mut counts = BTreeMap::new();
            for row in set.rows.iter().filter(|row| row.split == split) {
                let label = Some(row.label.name(&run.recipe.network.classes)).filter(|name| !name.is_empty());
                let place = if row.lesion == Lesion::NotAnnotated { "" } else { " with a mask or box" };
                *counts.entry((label.unwrap_or("unlabelled"), place)).or_insert(0) += 1;
            }
            let counts: Vec<_> =
                counts.iter().map(|((label, place), count)| format!("{count} {label}{place}")).collect();
            let counts = if counts.is_empty() { "no images".into() } else { counts.join(", ") };
            println!("{}, {split}: {counts}", set.name);
        }
    }
    Ok(())
}

impl CrossValidate {
    fn run(&self) -> anyhow::Result<()> {
        let (whole, precision) = (self.job.read()?, self.precision);
        data::check_across_sets(&whole.recipe, &whole.sets)?;
        folds::check_start(&whole.recipe)?;
        let whole = Run { sets: data::without_namesakes(&whole.recipe, &whole.sets), ..whole };
        let (kind, mut folds) = match self.sources {
            true => ("sources", folds::by_source(&whole.sets)?),
            false => ("folds", folds::by_group(&whole.sets, self.folds.into())?),
        };
        let names: Vec<_> = folds.iter().map(|fold| fold.name.clone()).collect();
        ensure!(self.only.iter().all(|name| names.contains(name)), "--only takes some of {names:?}");
        folds.retain(|fold| self.only.is_empty() || self.only.contains(&fold.name));

        let (mut cases, mut card) = (Vec::new(), None);
        for fold in &folds {
            log::info!("fold {}", fold.name);
            let run = Run {
                recipe: whole.recipe.clone(),
                sets: data::prepare(&whole.recipe, fold.apply(&whole.sets)),
                folder: whole.folder.join(format!("fold-{}", fold.name)),
                device: whole.device,
            };
            run.train(None, None)?;
            let model = Model::open(&run.export(&run.folder, &[precision])?)?;
            let own = Evaluation::new(model.card.clone(), run.examine(&model, precision, Split::Test)?)?;
            std::fs::write(run.folder.join("figures.json"), serde_json::to_string_pretty(&own.figures())?)?;
            cases.extend(own.cases);
            card = Some(own.card);
        }
        let evaluation = Evaluation::new(card.expect("there is a fold"), cases)?;
        let precision_wanted = whole.recipe.card.class_precision;
        for (class, level, calls) in
            export::thresholds::pooled_class_levels(&evaluation.card, &whole.recipe, &evaluation.cases)
        {
            let level = level.map_or("no threshold".into(), |level| format!("a threshold of {level}"));
            log::info!(
                "of {calls} calls of `{class}` over all folds, {level} makes a share of {precision_wanted} right"
            );
        }
        println!("{}", serde_json::to_string_pretty(&evaluation.figures())?);
        let subject = format!("{} of {} {kind} {precision}", folds.len(), names.len());
        let usual = whole.folder.join(report::file_name(&format!("report {subject}")));
        report::write(&evaluation, None, &subject, self.report.as_ref().unwrap_or(&usual))
    }
}

impl WallStep {
    fn run(&self) -> anyhow::Result<()> {
        let (Self::Threshold { job, .. } | Self::Accept { job, .. } | Self::Relabel { job, .. } | Self::Score { job }) =
            self;
        let Run { recipe, folder, device, .. } = job.read()?;
        let folder = std::path::absolute(folder.join("wall"))?;
        let result = match *self {
            Self::Threshold { level, fill, .. } => {
                wall::threshold(&recipe, &folder, level, fill)?.display().to_string()
            }
            Self::Accept { share, .. } => wall::accept(&recipe, &folder, share)?.display().to_string(),
            Self::Relabel { steps, .. } => wall::relabel(&recipe, &folder, steps.get(), device)?.display().to_string(),
            Self::Score { .. } => serde_json::to_string_pretty(&wall::score(&recipe, &folder)?)?,
        };
        println!("{result}");
        Ok(())
    }
}
