//! Measures an exported model through the cart's own path, from the image to the outlines that it draws.

pub mod appearance;
pub mod case;
pub mod figures;
pub mod folds;
pub mod measures;

use std::collections::BTreeMap;

use anyhow::ensure;
use case::Case;
use endocart::inference::model::Model;
use endocart::inference::select::Settings;
use endocart::model::card::{Card, Precision};
use endocart::pipeline::analyser::Analyser;
use figures::Estimate;
use measures::rounded;

use crate::data::Set;
use crate::data::manifest::Split;
use crate::recipe::Recipe;

/// Figures by name.
pub type Figures = BTreeMap<String, f64>;

/// The name under which several sets are taken together.
pub const POOLED: &str = "all sets";

pub struct Evaluation {
    pub card: Card,
    pub cases: Vec<Case>,
    /// The estimates of each set that has any, in the recipe's order, and then of all together.
    pub sets: Vec<(String, BTreeMap<&'static str, Estimate>)>,
}

/// Loads a model as the cart does, but in `precision` or not at all.
pub fn load(model: &Model, precision: Precision) -> anyhow::Result<Analyser> {
    let settings = Settings { precision, threads: tch::get_num_threads() as usize, ..Settings::default() };
    let analyser = Analyser::load(model, &settings, &mut |_| {})?;
    let used = analyser.choice.precision;
    ensure!(used == precision, "the {precision} model does not run here, only the {used} one");
    Ok(analyser)
}

pub fn examine(analyser: &mut Analyser, recipe: &Recipe, sets: &[Set], split: Split) -> anyhow::Result<Vec<Case>> {
    let classes = &analyser.card.classes;
    ensure!(*classes == recipe.network.classes, "the model's classes, {classes:?}, are not the recipe's");
    let rows = sets.iter().flat_map(|set| set.rows.iter().map(move |row| (set, row)));
    rows.filter(|(_, row)| row.split == split).map(|(set, row)| Case::examine(analyser, &set.name, row)).collect()
}

impl Evaluation {
    pub fn new(card: Card, cases: Vec<Case>) -> anyhow::Result<Self> {
        let mut evaluation = Self { card, cases, sets: Vec::new() };
        let mut names: Vec<&str> = Vec::new();
        for case in &evaluation.cases {
            if !names.contains(&&*case.set) {
                names.push(&case.set);
            }
        }
        names.extend((names.len() > 1).then_some(POOLED));
        let estimate = |name: &str| (name.into(), figures::estimates(&evaluation.card, &evaluation.cases_of(name)));
        evaluation.sets = names.into_iter().map(estimate).filter(|(_, found)| !found.is_empty()).collect();
        ensure!(!evaluation.sets.is_empty(), "the recipe's data has no labelled images in that split");
        Ok(evaluation)
    }

    pub fn cases_of(&self, set: &str) -> Vec<&Case> {
        self.cases.iter().filter(|case| set == POOLED || case.set == set).collect()
    }

    /// As `<set>/<figure>`, each with its interval as `<set>/<figure> low` and `high`.
    pub fn figures(&self) -> Figures {
        let mut figures = Figures::new();
        for (set, estimates) in &self.sets {
            for (name, &Estimate { value, low, high }) in estimates {
                let parts = [("", value), (" low", low), (" high", high)];
                figures.extend(parts.map(|(part, value)| (format!("{set}/{name}{part}"), rounded(value))));
            }
        }
        figures
    }
}
