//! A folder of images, with a folder of masks beside it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use endocart::files;

use super::all_or_faults;
use super::derived::Derived;
use super::folder::{Folder, key, split_of_folder};
use crate::data::manifest::{Lesion, Row, Split};
use crate::data::mask::{self, Values};

/// A row for each picture under `images`, with the picture of the same name under `masks`, whatever its format. Each
/// folder in `images` is a split or else a group.
pub fn rows(folder: &mut Folder, derived: &mut Derived, values: Option<&Values>) -> anyhow::Result<Vec<Row>> {
    let images = by_name(folder, "images")?;
    let mut masks = by_name(folder, "masks")?;
    ensure!(!images.is_empty(), "{} holds no annotations, and no pictures in a folder `images`", folder.root.display());
    images.values().chain(masks.values()).for_each(|path| folder.mark_used(path));
    let patient = |image: &Path| folder.folders_of(image).skip(1).find(|name| split_of_folder(name).is_none());
    let loose = images.values().filter(|image| patient(image).is_none()).count();
    let mut numbers = BTreeMap::new();
    let rows = all_or_faults(images.into_iter().map(|(name, image)| {
        let lesion =
            masks.remove(&name).map(|mask| plain_mask(mask, &image, derived, values, &mut numbers)).transpose()?;
        let group = patient(&image).map_or_else(|| key(folder.relative(&image)), |name| format!("images/{name}"));
        let split = folder.split_by_folder(&image).unwrap_or(Split::Train);
        Ok(Row { lesion: lesion.map_or(Lesion::NotAnnotated, Lesion::Mask), ..Row::new(image, group, split) })
    }))?;
    ensure!(
        numbers.len() < 2,
        "the masks have several classes: {numbers:?}. Give those that are lesion, or `any`, with --mask-value"
    );
    ensure!(masks.is_empty(), "no image has the name of these masks: {:?}", masks.values());
    if loose > 0 {
        log::warn!("{loose} images lie in no patient's folder, so each counts as a patient of its own");
    }
    Ok(rows)
}

/// A mask that is not light on black is written anew, so that anyone can see how it was understood. `numbers` gets
/// an example of each class number.
fn plain_mask(
    path: PathBuf,
    image: &Path,
    derived: &mut Derived,
    values: Option<&Values>,
    numbers: &mut BTreeMap<u8, PathBuf>,
) -> anyhow::Result<PathBuf> {
    let mask = mask::read(&path, values)?;
    numbers.extend(mask.class_number.map(|number| (number, path.clone())));
    mask.check_size(&path, files::still_size(image).with_context(|| format!("the mask {}", path.display()))?)?;
    if mask.is_plain { Ok(path) } else { derived.save_mask(image, &mask.inside) }
}

/// By their paths within the subfolder, in lower case and without an ending that only names the format.
fn by_name(folder: &Folder, subfolder: &str) -> anyhow::Result<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    let Some(subfolder) = folder.subfolder(subfolder) else { return Ok(found) };
    for path in &folder.pictures {
        let Ok(name) = path.strip_prefix(&subfolder) else { continue };
        // DICOM files are often named by numbers with dots between them.
        let is_number = name.extension().is_some_and(|ending| ending.as_encoded_bytes().iter().all(u8::is_ascii_digit));
        let name = if is_number { key(name) } else { key(name.with_extension("")) };
        if let Some(twin) = found.insert(name, path.clone()) {
            bail!("{} and {} have the same name; rename one", twin.display(), path.display());
        }
    }
    Ok(found)
}
