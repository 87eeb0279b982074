//! Measures an exported model through the cart's own path, from the image to the outlines that it draws.

pub mod appearance;
pub mod case;
pub mod comparison;
pub mod counts;
pub mod figures;
pub mod folds;
pub mod measures;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use case::Case;
use endocart::inference::model::Model;
use endocart::inference::select::Settings;
use endocart::model::card::{Card, Precision};
use endocart::pipeline::analyser::Analyser;
use figures::{Estimate, Estimates};
use measures::rounded;

use crate::data::Set;
use crate::data::manifest::{Label, Row, Split};

/// Figures by name.
pub type Figures = BTreeMap<String, f64>;

/// The name under which several sets are taken together.
pub const POOLED: &str = "all sets";

pub struct Evaluation {
    pub card: Card,
    pub cases: Vec<Case>,
    /// The estimates of each set that has any, in the recipe's order, and then of all together.
    pub sets: Vec<(String, Estimates)>,
}

/// Loads a model as the cart does, but in `precision` or not at all.
pub fn load(model: &Model, precision: Precision) -> anyhow::Result<Analyser> {
    let settings = Settings { precision, threads: tch::get_num_threads() as usize, ..Settings::default() };
    let analyser = Analyser::load(model, &settings, &mut |_| {})?;
    let used = analyser.choice.precision;
    ensure!(used == precision, "the {precision} model does not run here, only the {used} one");
    Ok(analyser)
}

/// The rows' labels count in `classes`. A class that the model lacks is to it a lesion of unknown class. Without a
/// `split`, every row is examined.
pub fn examine(
    analyser: &mut Analyser,
    classes: &[String],
    sets: &[Set],
    split: Option<Split>,
) -> anyhow::Result<Vec<Case>> {
    let mut cases = Vec::new();
    let mut lacking = BTreeSet::new();
    for set in sets {
        for row in set.rows.iter().filter(|row| split.is_none_or(|split| row.split == split)) {
            let mut label = row.label;
            if let Label::Class(class) = label {
                let own = analyser.card.classes.iter().position(|own| own.eq_ignore_ascii_case(&classes[class]));
                label = own.map_or(Label::AnyLesion, Label::Class);
                lacking.extend(own.is_none().then_some(&classes[class]));
            }
            cases.push(Case::examine(analyser, &set.name, &Row { label, ..row.clone() })?);
        }
    }
    if !lacking.is_empty() {
        log::info!(
            "`{}` has none of the classes {lacking:?}, so those count as lesions of unknown class",
            analyser.card.name
        );
    }
    Ok(cases)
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
        ensure!(!evaluation.sets.is_empty(), "the data has no labelled images in that split");
        Ok(evaluation)
    }

    pub fn cases_of(&self, set: &str) -> Vec<&Case> {
        self.cases.iter().filter(|case| set == POOLED || case.set == set).collect()
    }

    pub fn estimate(&self, set: &str, figure: &str) -> Option<&Estimate> {
        self.sets.iter().find(|(name, _)| name == set)?.1.get(figure)
    }

    /// Every estimate, and the counts of each class as `<set>/<class> true positives` and so on.
    pub fn figures(&self) -> Figures {
        let mut figures = flatten(&self.sets);
        for (set, _) in &self.sets {
            for (class, counts) in counts::tables(&self.card, &self.cases_of(set)) {
                figures.extend(counts.named().map(|(name, count)| (format!("{set}/{class} {name}"), count as f64)));
            }
        }
        figures
    }
}

/// As `<set>/<figure>`, each with its interval as `<set>/<figure> low` and `high`.
fn flatten(sets: &[(String, Estimates)]) -> Figures {
    let mut figures = Figures::new();
    for (set, estimates) in sets {
        for (name, &Estimate { value, low, high }) in estimates {
            let parts = [("", value), (" low", low), (" high", high)];
            figures.extend(parts.map(|(part, value)| (format!("{set}/{name}{part}"), rounded(value))));
        }
    }
    figures
}
