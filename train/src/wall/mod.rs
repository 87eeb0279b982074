//! Zhang et al.'s pseudo-labels for the wall, which is too laborious to draw: threshold every image, let a
//! clinician accept some, and have a U-Net that learns from those label the rest.

pub mod masks;
mod relabel;
mod score;
mod sheet;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use image::GrayImage;
pub use relabel::relabel;
pub use score::{accept, score};
use sheet::Sheet;

use crate::data::example::Example;
use crate::data::labels;
use crate::data::manifest::{self, Row};
use crate::recipe::{Recipe, SetRecipe};

/// The files in the labelling folder. An image's number is its place in either manifest, from 1.
const THRESHOLDED: &str = "threshold.csv";
const ACCEPTED: &str = "accepted.txt";
const RESULT: &str = "manifest.csv";
const ROUGH: &str = "threshold";
const RELABELLED: &str = "walls";
const MAX_ACCEPTED_BYTES: u64 = 16 << 20;

/// Thresholds every image of the recipe, and writes the masks, their manifest and the contact sheets.
pub fn threshold(recipe: &Recipe, folder: &Path, level: f32, fill: f32) -> anyhow::Result<PathBuf> {
    ensure!(level > 0.0 && level < 1.0, "--level must lie between 0 and 1");
    ensure!((0.0..=0.2).contains(&fill), "--fill must be from 0 to 0.2");
    let accepted = folder.join(ACCEPTED);
    ensure!(!accepted.exists(), "{} speaks of the masks that are there now; choose a new --run", accepted.display());
    let mut rows = recipe_rows(recipe)?;
    for (page, rows) in (0..).zip(rows.chunks_mut(Sheet::TILES)) {
        let mut sheet = Sheet::default();
        for (number, row) in (page * Sheet::TILES + 1..).zip(rows) {
            let example = Example::open(row)?;
            let radius = fill * example.area.width().max(example.area.height()) as f32;
            let mask = masks::fill(&masks::threshold(&example.image, example.area, level), radius);
            sheet.add(number, &example, &mask);
            row.wall = Some(save(&mask, &folder.join(ROUGH), number)?);
        }
        sheet.image.save(folder.join(format!("sheet-{:03}.png", page + 1)))?;
    }
    log::info!("look through the sheets, and list the numbers of the acceptable masks in {}", accepted.display());
    write(&rows, recipe, folder.join(THRESHOLDED))
}

/// Every row with its split as written, and with absolute paths, which hold from the labelling folder too.
fn recipe_rows(recipe: &Recipe) -> anyhow::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for set in &recipe.data.sets {
        let set = SetRecipe { manifest: std::path::absolute(&set.manifest)?, ..set.clone() };
        rows.extend(labels::read(&set, &recipe.network)?);
    }
    Ok(rows)
}

/// Image numbers, parted by spaces, commas, semicolons or lines. `#` starts a comment.
fn read_accepted(folder: &Path, count: usize) -> anyhow::Result<BTreeSet<usize>> {
    let path = folder.join(ACCEPTED);
    let text = endocart::text::read(&path, MAX_ACCEPTED_BYTES).context("the accepted masks must be listed first")?;
    let lines = text.split(['\r', '\n']).filter_map(|line| line.split('#').next());
    let words = lines.flat_map(|line| line.split(|letter: char| letter.is_whitespace() || ",;".contains(letter)));
    let number = |word: &str| {
        let number = word.parse().ok().filter(|number| (1..=count).contains(number));
        number.with_context(|| format!("{}: `{word}` is not an image's number, from 1 to {count}", path.display()))
    };
    words.filter(|word| !word.is_empty()).map(number).collect()
}

fn mask_path(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("{number:06}.png"))
}

fn save(mask: &GrayImage, folder: &Path, number: usize) -> anyhow::Result<PathBuf> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let path = mask_path(folder, number);
    mask.save(&path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

fn write(rows: &[Row], recipe: &Recipe, path: PathBuf) -> anyhow::Result<PathBuf> {
    manifest::write(&path, rows, &recipe.network.classes)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
