//! Cross-validation: the ways to hold out each part of the data in turn.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use endocart::inference::model::sha256;

use crate::data::Set;
use crate::data::manifest::Split;
use crate::recipe::Recipe;
use crate::start;

/// The groups that one run does not learn from, and is measured on.
pub struct Fold {
    pub name: String,
    pub groups: BTreeSet<String>,
}

/// Folds of whole groups, each with about the same share of every set.
pub fn by_group(sets: &[Set], count: usize) -> anyhow::Result<Vec<Fold>> {
    let mut fold_of: BTreeMap<&String, usize> = BTreeMap::new();
    let mut totals = vec![0; count];
    for set in sets {
        let mut sizes = BTreeMap::new();
        groups(set).for_each(|group| *sizes.entry((sha256(group.as_bytes()), group)).or_insert(0) += 1);
        let mut loads = vec![0; count];
        for ((_, group), size) in sizes {
            let emptiest = (0..count).min_by_key(|&fold| (loads[fold], totals[fold])).unwrap_or_default();
            let fold = *fold_of.entry(group).or_insert(emptiest);
            loads[fold] += size;
            totals[fold] += size;
        }
    }
    ensure!(fold_of.len() >= count, "{} groups cannot fill {count} folds; lower --folds", fold_of.len());
    let members = |fold| fold_of.iter().filter(|&(_, &of)| of == fold).map(|(&group, _)| group.clone()).collect();
    Ok((0..count).map(|fold| Fold { name: (fold + 1).to_string(), groups: members(fold) }).collect())
}

/// A fold for each set, which shows how a model does at a hospital that it has not seen.
pub fn by_source(sets: &[Set]) -> anyhow::Result<Vec<Fold>> {
    let folds = sets.iter().map(|set| Fold { name: set.name.clone(), groups: groups(set).cloned().collect() });
    let folds: Vec<Fold> = folds.filter(|fold| !fold.groups.is_empty()).collect();
    ensure!(folds.len() > 1, "holding out a source takes at least two sets with training images");
    Ok(folds)
}

fn groups(set: &Set) -> impl Iterator<Item = &String> {
    set.rows.iter().filter(|row| row.split != Split::Test).map(|row| &row.group)
}

impl Fold {
    /// The data with this fold as its test split. The manifests' own test rows take no part.
    pub fn apply(&self, sets: &[Set]) -> Vec<Set> {
        let mut sets = sets.to_vec();
        for set in &mut sets {
            set.rows.retain(|row| row.split != Split::Test);
            set.rows.iter_mut().filter(|row| self.groups.contains(&row.group)).for_each(|row| row.split = Split::Test);
        }
        sets
    }
}

/// Refuses first weights that have already learned from the images to be held out.
pub fn check_start(recipe: &Recipe) -> anyhow::Result<()> {
    let learned = start::credits(recipe)?;
    let seen: Vec<_> =
        recipe.data.sets.iter().map(|set| &set.credit).filter(|credit| learned.contains(credit)).collect();
    ensure!(
        seen.is_empty(),
        "`start.model` has learned from {seen:?}, so no fold would be unseen; use `start.pretrained`"
    );
    Ok(())
}
