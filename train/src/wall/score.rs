//! Compares pseudo-labels with true walls, for data that has both.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::{ACCEPTED, RELABELLED, ROUGH, THRESHOLDED, mask_path, read_accepted, recipe_rows};
use crate::data::example::Example;
use crate::data::manifest::{self, Row, Split};
use crate::evaluation::Figures;
use crate::evaluation::measures::{Overlap, rounded};
use crate::recipe::Recipe;

/// Stands in for the clinician: accepts the `share` of the training images whose masks are nearest the true walls.
pub fn accept(recipe: &Recipe, folder: &Path, share: f64) -> anyhow::Result<PathBuf> {
    ensure!(share > 0.0 && share <= 1.0, "--share must be above 0 and at most 1");
    let path = folder.join(ACCEPTED);
    ensure!(!path.exists(), "{} would be overwritten; move it away to choose afresh", path.display());
    let rows = manifest::read(&folder.join(THRESHOLDED), &recipe.network)?;
    let mut ranked = overlaps(recipe, folder, &rows, ROUGH)?;
    ranked.retain(|&(number, _)| rows[number - 1].split == Split::Train);
    ranked.sort_by(|a, b| b.1.dice().total_cmp(&a.1.dice()));
    ranked.truncate((share * ranked.len() as f64).round() as usize);
    let lines: Vec<String> =
        ranked.iter().map(|(number, overlap)| format!("{number} # Dice {:.2}\n", overlap.dice())).collect();
    std::fs::write(&path, lines.concat()).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Precision, recall and Dice of the pseudo-labels, over all pixels of the images that have a true wall.
pub fn score(recipe: &Recipe, folder: &Path) -> anyhow::Result<Figures> {
    let rows = manifest::read(&folder.join(THRESHOLDED), &recipe.network)?;
    let accepted = read_accepted(folder, rows.len())?;
    let mut totals: BTreeMap<String, Overlap> = BTreeMap::new();
    for (stage, masks) in [("before", ROUGH), ("after", RELABELLED)] {
        for (number, overlap) in overlaps(recipe, folder, &rows, masks)? {
            for part in ["all", if accepted.contains(&number) { "accepted" } else { "relabelled" }] {
                *totals.entry(format!("{part}/{stage}")).or_default() += overlap;
            }
        }
    }
    let mut figures = Figures::new();
    for (name, total) in totals {
        for (measure, value) in [("precision", total.precision()), ("recall", total.recall()), ("dice", total.dice())] {
            figures.insert(format!("{name} {measure}"), rounded(value));
        }
    }
    Ok(figures)
}

/// Each of `rows` that has a true wall, by its number, with the overlap of its mask in the subfolder `masks`.
fn overlaps(recipe: &Recipe, folder: &Path, rows: &[Row], masks: &str) -> anyhow::Result<Vec<(usize, Overlap)>> {
    let truths: BTreeMap<_, _> = recipe_rows(recipe)?.into_iter().map(|row| (row.image.clone(), row)).collect();
    let is_drawn = |truth: &&Row| truth.wall.as_ref().is_some_and(|wall| !wall.starts_with(folder));
    let mut overlaps = Vec::new();
    for (number, row) in (1..).zip(rows) {
        let Some(truth) = truths.get(&row.image).filter(is_drawn) else { continue };
        let truth = Example::open(truth)?;
        let Some(truth) = truth.drawn_wall() else { continue };
        let row = Row { wall: Some(mask_path(&folder.join(masks), number)), ..row.clone() };
        let marked = Example::open(&row)?.wall.expect("the row names a wall");
        let mut overlap = Overlap::default();
        overlap.add(marked.pixels().map(|pixel| pixel[0] > 0), truth);
        overlaps.push((number, overlap));
    }
    ensure!(!overlaps.is_empty(), "no image of the recipe's manifests has a true `wall` to compare with");
    Ok(overlaps)
}
