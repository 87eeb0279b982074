//! From manifests to batches.

pub mod augment;
pub mod batch;
mod check;
mod columns;
pub mod example;
pub mod frames;
pub mod labels;
pub mod light;
pub mod manifest;
pub mod mask;
pub mod paste;
pub mod patch;
pub mod sample;
pub mod video;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
pub use check::{check_copies, check_images};
use endocart::inference::model::sha256;
use manifest::{Label, Lesion, Row, Split};

use crate::recipe::{Recipe, SetRecipe};

/// The rows of one manifest.
#[derive(Clone)]
pub struct Set {
    /// The manifest's folder, or its own name where that says more.
    pub name: String,
    pub rows: Vec<Row>,
}

/// Reads a recipe's manifests and carves validation from their training rows.
pub fn open(recipe: &Recipe) -> anyhow::Result<Vec<Set>> {
    Ok(prepare(recipe, read(recipe)?))
}

/// The recipe's sets as their manifests give them, or every fault in them.
pub fn read(recipe: &Recipe) -> anyhow::Result<Vec<Set>> {
    let (mut sets, mut faults) = (Vec::new(), Vec::new());
    for set in &recipe.data.sets {
        let read = labels::read(set, &recipe.network).and_then(|mut rows| {
            check_groups(&rows).with_context(|| set.manifest.display().to_string())?;
            if set.outside {
                mark_outside(&mut rows).with_context(|| set.manifest.display().to_string())?;
            }
            Ok(rows)
        });
        let name = name_of(&set.manifest, &sets);
        match read {
            Ok(rows) => sets.push(Set { name, rows }),
            Err(fault) => faults.push(format!("{fault:#}")),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(sets)
}

/// The sets of manifests that no recipe names, for measuring a model on. Their labels may be any of `classes`.
pub fn read_alone(manifests: &[PathBuf], classes: &[String]) -> anyhow::Result<Vec<Set>> {
    let mut sets = Vec::new();
    for path in manifests {
        let rows = manifest::read_with(path, classes)?;
        check_groups(&rows).with_context(|| path.display().to_string())?;
        sets.push(Set { name: name_of(path, &sets), rows });
    }
    Ok(sets)
}

fn name_of(manifest: &Path, earlier: &[Set]) -> String {
    let stem = manifest.file_stem().filter(|&stem| stem != "manifest");
    let name = stem.or_else(|| manifest.parent()?.file_name()).unwrap_or("data".as_ref()).to_string_lossy();
    if earlier.iter().any(|set| set.name == name) { format!("{name} ({})", earlier.len() + 1) } else { name.into() }
}

/// There is no lesion outside the body, so such rows need no label.
fn mark_outside(rows: &mut [Row]) -> anyhow::Result<()> {
    for row in rows {
        ensure!(
            matches!(row.label, Label::Normal | Label::Unknown),
            "the recipe says that this set is `outside` the body, but {} is labelled as a lesion",
            row.image.display()
        );
        row.outside = true;
        row.label = Label::Normal;
    }
    Ok(())
}

/// Carves validation from the training rows, and applies what the recipe says of each set.
pub fn prepare(recipe: &Recipe, mut sets: Vec<Set>) -> Vec<Set> {
    // A patient who appears in two sets is held out of both.
    let carved = sets.iter().zip(&recipe.data.sets).filter(|(_, settings)| settings.validate);
    let share = |settings: &SetRecipe| settings.validation.unwrap_or(recipe.data.validation);
    let held_out: BTreeSet<_> =
        carved.flat_map(|(set, settings)| groups_for_share(&set.rows, share(settings))).collect();
    for (set, settings) in sets.iter_mut().zip(&recipe.data.sets) {
        for row in set.rows.iter_mut().filter(|row| row.split == Split::Train) {
            row.repeat = settings.repeat;
            row.lends_distractors = settings.distractors && row.label == Label::Normal;
            if held_out.contains(&row.group) {
                row.split = Split::Validation;
            } else if !settings.masks {
                row.lesion = Lesion::NotAnnotated;
            }
        }
    }
    sets
}

pub fn rows(sets: &[Set], split: Split) -> Vec<&Row> {
    sets.iter().flat_map(|set| &set.rows).filter(|row| row.split == split).collect()
}

/// The sets, with a name of its own for each group that only shares its name with one of another set.
pub fn without_namesakes(recipe: &Recipe, sets: &[Set]) -> Vec<Set> {
    let names: Vec<BTreeSet<_>> = sets.iter().map(|set| set.rows.iter().map(|row| &row.group).collect()).collect();
    // A row with no group goes by its image's name, which says nothing outside its own set.
    let has_no_group =
        |row: &Row| Path::new(&row.image.to_string_lossy().to_lowercase()).ends_with(row.group.replace('\\', "/"));
    let mut sets = sets.to_vec();
    for (set, settings) in sets.iter_mut().zip(&recipe.data.sets) {
        for row in &mut set.rows {
            if names.iter().filter(|names| names.contains(&row.group)).count() < 2 {
                continue;
            }
            if has_no_group(row) {
                // Two sets may list one image. One that cannot be read is reported when it is opened.
                row.group += &format!(" {}", &sha256(&row.image_bytes().unwrap_or_default())[..8]);
            } else if settings.own_groups {
                row.group += &format!(" of {}", set.name);
            }
        }
    }
    sets
}

/// Refuses a patient who is in one split of one set and in another split of another.
pub fn check_across_sets(recipe: &Recipe, sets: &[Set]) -> anyhow::Result<()> {
    check_groups(without_namesakes(recipe, sets).iter().flat_map(|set| &set.rows))
        .context("the sets share patients; if they only share names, give a set `own_groups = true`")
}

/// A patient on both sides of a split would flatter every figure.
fn check_groups<'a>(rows: impl IntoIterator<Item = &'a Row>) -> anyhow::Result<()> {
    let mut splits = BTreeMap::new();
    let divided: BTreeSet<_> = rows
        .into_iter()
        .filter(|row| *splits.entry(&row.group).or_insert(row.split) != row.split)
        .map(|row| &row.group)
        .collect();
    ensure!(divided.is_empty(), "these groups appear in more than one split: {divided:?}");
    Ok(())
}

/// Whole groups that come nearest to `share` of the training rows, picked by a hash of their names so that
/// the order of the rows does not matter.
pub fn groups_for_share(rows: &[Row], share: f64) -> BTreeSet<String> {
    let mut sizes = BTreeMap::new();
    for row in rows.iter().filter(|row| row.split == Split::Train) {
        *sizes.entry((sha256(row.group.as_bytes()), &row.group)).or_insert(0.0) += 1.0;
    }
    let mut wanted = share * sizes.values().sum::<f64>();
    let mut groups = BTreeSet::new();
    for ((_, group), size) in sizes {
        if size < 2.0 * wanted {
            wanted -= size;
            groups.insert(group.clone());
        }
    }
    groups
}
