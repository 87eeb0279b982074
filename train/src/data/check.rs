//! Refuses data that would train on nothing, or that has one image on both sides of a split.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::ensure;

use super::Set;
use super::example::Example;
use super::manifest::{Label, Row, Split};

/// Opens every image and mask, and names each that is at fault.
pub fn check_images(sets: &[Set]) -> anyhow::Result<()> {
    let mut faults = Vec::new();
    let mut fingerprints = Vec::new();
    let mut teaches_anything = false;
    for row in sets.iter().flat_map(|set| &set.rows) {
        match Example::open(row) {
            Ok(example) => {
                fingerprints.push((row, hash(example.image.as_raw())));
                let has_lesion = matches!(example.label, Label::AnyLesion | Label::Class(_));
                let teaches = has_lesion || row.label == Label::Normal || example.wall.is_some();
                teaches_anything |= teaches && row.split == Split::Train;
            }
            Err(fault) => faults.push(format!("{fault:#}")),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    refuse_twins(fingerprints)?;
    let names: Vec<_> = sets.iter().map(|set| &set.name).collect();
    ensure!(
        teaches_anything,
        "no training image of {names:?} has a label, or a lesion in its mask or box, so there is nothing to learn"
    );
    Ok(())
}

/// As much of [`check_images`]' search for twins as needs no decoding: it finds copies of a file.
pub fn check_copies(sets: &[Set]) -> anyhow::Result<()> {
    let rows = sets.iter().flat_map(|set| &set.rows);
    // A file that cannot be read is reported when it is opened.
    refuse_twins(rows.filter_map(|row| Some((row, hash(&row.image_bytes().ok()?)))))
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish()
}

fn refuse_twins<'a>(fingerprints: impl IntoIterator<Item = (&'a Row, u64)>) -> anyhow::Result<()> {
    // Any two recordings may have a black frame.
    let is_blank = |row: &Row| row.open_image().is_ok_and(|image| image.pixels().all(|pixel| *pixel == image[(0, 0)]));
    let mut firsts: HashMap<u64, &Row> = HashMap::new();
    let mut faults = Vec::new();
    for (row, fingerprint) in fingerprints {
        let first = *firsts.entry(fingerprint).or_insert(row);
        if first.split != row.split && !is_blank(row) {
            faults.push(format!("{} ({}) and {} ({})", first.name(), first.split, row.name(), row.split));
        }
    }
    ensure!(
        faults.is_empty(),
        "the same image is in more than one split. Remove one of each pair, or give both the same group and split:\n{}",
        faults.join("\n")
    );
    Ok(())
}
