//! Makes a first manifest from a folder of images.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use walkdir::WalkDir;

use super::manifest::{Lesion, Row, Split};

const EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "bmp", "tif", "tiff"];

/// A row for each picture under `images`, with the picture of the same name under `masks`, whatever its format.
/// Each folder directly in `images` is a group, and groups that come to the share `test` are set aside.
pub fn rows(folder: &Path, test: f64) -> anyhow::Result<Vec<Row>> {
    ensure!((0.0..1.0).contains(&test), "--test must be a share from 0 to below 1");
    let (images, masks) = (folder.join("images"), folder.join("masks"));
    let mut masks = if masks.exists() { pictures(&masks)? } else { BTreeMap::new() };
    let mut rows = Vec::new();
    for (name, image) in pictures(&images)? {
        // Starting with `images`, no cell can pass for a formula in a spreadsheet.
        let group: PathBuf = image.strip_prefix(folder)?.components().take(2).collect();
        let lesion = masks.remove(&name).map_or(Lesion::NotAnnotated, Lesion::Mask);
        rows.push(Row { lesion, ..Row::new(image, group.to_string_lossy().to_lowercase(), Split::Train) });
    }
    ensure!(!rows.is_empty(), "{} holds no PNG, JPEG, BMP or TIFF file", images.display());
    ensure!(masks.is_empty(), "no image has the name of these masks: {:?}", masks.values());
    let loose = rows.iter().filter(|row| row.image.parent() == Some(&images)).count();
    if loose > 0 {
        log::warn!("{loose} images lie in no patient's folder, so each counts as a patient of its own");
    }
    let held_out = super::groups_for_share(&rows, test);
    rows.iter_mut().filter(|row| held_out.contains(&row.group)).for_each(|row| row.split = Split::Test);
    Ok(rows)
}

/// By their paths within `folder`, in lower case and without the extension. Hidden files are passed over.
fn pictures(folder: &Path) -> anyhow::Result<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    let entries = WalkDir::new(folder).follow_links(true).into_iter();
    for entry in entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        let path = entry.with_context(|| format!("cannot list {}", folder.display()))?.into_path();
        let extension = path.extension().unwrap_or_default();
        if path.is_file() && EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            let name = path.strip_prefix(folder)?.with_extension("").to_string_lossy().to_lowercase();
            if let Some(twin) = found.insert(name, path.clone()) {
                anyhow::bail!("{} and {} have the same name; rename one", twin.display(), path.display());
            }
        }
    }
    Ok(found)
}
