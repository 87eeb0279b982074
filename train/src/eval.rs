//! `endocart-train eval`

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use endocart::inference::model::Model;
use endocart::model::card::{NORMAL, Precision};

use crate::cli::Job;
use crate::data::manifest::Split;
use crate::data::{self, Set};
use crate::evaluation::comparison::Comparison;
use crate::evaluation::{self, Evaluation};
use crate::{export, report};

/// How much of a file's hash tells two models of one name apart.
const HASH_DIGITS: usize = 8;

#[derive(clap::Args)]
#[command(mut_arg("recipe", |recipe| recipe.required(false).required_unless_present("manifest")))]
pub struct Eval {
    #[command(flatten)]
    job: Option<Job>,
    /// In place of a recipe: the images to measure --card on. It may be given more than once
    #[arg(long, conflicts_with_all = ["recipe", "data", "run"], requires = "card")]
    manifest: Vec<PathBuf>,
    /// The manifest's labels that mean a lesion, besides the classes of the card
    #[arg(long, value_delimiter = ',', requires = "manifest")]
    classes: Vec<String>,
    /// The model's card [default: the one in the run's folder]
    #[arg(long)]
    card: Option<PathBuf>,
    /// The card of a second model, to compare with on the same images
    #[arg(long, value_name = "CARD")]
    against: Option<PathBuf>,
    /// [default: validation with a recipe, test with a manifest]
    #[arg(long, value_enum, ignore_case = true)]
    split: Option<Subset>,
    /// [default: int8, or the least that a card without it has]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    /// Where the HTML report goes [default: in the run's folder, or else here]
    #[arg(long, value_parser = report::parse_path)]
    report: Option<PathBuf>,
    /// Also write the figures into the card
    #[arg(long)]
    record: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Subset {
    Train,
    Validation,
    Test,
    All,
}

/// The images to measure on.
struct Data {
    sets: Vec<Set>,
    /// What the rows' labels count in.
    classes: Vec<String>,
    split: Option<Split>,
}

impl Eval {
    pub fn run(self) -> anyhow::Result<()> {
        let run = self.job.as_ref().map(Job::open).transpose()?;
        run.iter().try_for_each(|run| data::check_across_sets(&run.recipe, &run.sets))?;
        let runs_card = run.as_ref().and_then(|run| export::card_path(&run.recipe, &run.folder).ok());
        let path = self.card.clone().or(runs_card.clone()).context("the run has no card; name one with --card")?;
        let mut model = Model::open(&path)?;
        let other = self.against.as_deref().map(Model::open).transpose()?;
        let data = match &run {
            Some(run) => {
                let sets = data::without_namesakes(&run.recipe, &run.sets);
                Data { sets, classes: run.recipe.network.classes.clone(), split: self.split_or(Subset::Validation) }
            }
            None => self.read_manifests([Some(&model), other.as_ref()].into_iter().flatten())?,
        };
        data::check_copies(&data.sets)?;

        let evaluation = self.measure(&model, &data)?;
        let other_evaluation = other.as_ref().map(|other| self.measure(other, &data)).transpose()?;
        let comparison = other_evaluation.as_ref().map(|other| Comparison::new(&evaluation, other));
        let mut figures = evaluation.figures();
        figures.extend(comparison.iter().flat_map(Comparison::figures));
        endocart::os::program::print(serde_json::to_string_pretty(&figures)?)?;

        let split = data.split.map_or("all".into(), |split| split.to_string());
        let subject = format!("{split} {}", self.precision_of(&model));
        let folder = run.as_ref().map_or(Path::new(""), |run| &run.folder);
        // Only the run's own model gets the plain name, so that no other replaces its report.
        let is_runs_own = runs_card.is_some_and(|own| own.canonicalize().ok() == path.canonicalize().ok());
        let mut name = vec!["report".into(), subject.clone()];
        name.extend((!is_runs_own).then(|| tag(&model)));
        name.extend(other.as_ref().map(|other| format!("against {}", tag(other))));
        name.extend(data.sets.iter().filter(|_| run.is_none()).map(|set| format!("on {}", set.name)));
        let usual = folder.join(report::file_name(&name.join(" ")));
        report::write(&evaluation, comparison.as_ref(), &subject, self.report.as_ref().unwrap_or(&usual))?;

        if self.record {
            let figures = evaluation.figures().into_iter();
            model.card.figures.extend(figures.map(|(name, value)| (format!("{subject} {name}"), value)));
            std::fs::write(&path, toml::to_string_pretty(&model.card)?)?;
        }
        Ok(())
    }

    /// `None` for every split.
    fn split_or(&self, usual: Subset) -> Option<Split> {
        match self.split.unwrap_or(usual) {
            Subset::Train => Some(Split::Train),
            Subset::Validation => Some(Split::Validation),
            Subset::Test => Some(Split::Test),
            Subset::All => None,
        }
    }

    fn read_manifests<'a>(&'a self, models: impl Iterator<Item = &'a Model>) -> anyhow::Result<Data> {
        let mut classes = vec![NORMAL.to_owned()];
        for class in models.flat_map(|model| &model.card.classes).chain(&self.classes) {
            if !classes.iter().any(|known| known.eq_ignore_ascii_case(class)) {
                classes.push(class.clone());
            }
        }
        let sets = data::read_alone(&self.manifest, &classes);
        let sets = sets.context("cannot use the manifest; --classes names any further labels that mean a lesion")?;
        let split = self.split_or(Subset::Test);
        if let Some(split) = split {
            ensure!(
                !data::rows(&sets, split).is_empty(),
                "no image is in the {split} split; `--split all` takes every image"
            );
        }
        Ok(Data { sets, classes, split })
    }

    fn precision_of(&self, model: &Model) -> Precision {
        self.precision.or(model.card.files.keys().min().copied()).expect("the card was checked")
    }

    fn measure(&self, model: &Model, data: &Data) -> anyhow::Result<Evaluation> {
        let mut analyser = evaluation::load(model, self.precision_of(model))?;
        Evaluation::new(model.card.clone(), evaluation::examine(&mut analyser, &data.classes, &data.sets, data.split)?)
    }
}

/// A model's name, with the start of its weights' hash.
fn tag(model: &Model) -> String {
    let hash = model.card.files.values().next().map_or("", |file| file.sha256.trim());
    format!("{} {}", model.card.name, hash.chars().take(HASH_DIGITS).collect::<String>())
}
