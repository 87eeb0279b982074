//! YOLO: a text file of boxes or outlines for each image, in shares of its size, and a file that names the classes and
//! the splits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use endocart::model::card::ANY_LESION;
use endocart::pixels::geometry::{Bounds, Point};
use serde::Deserialize;
use serde_yaml_ng::Value;

use super::folder::{Folder, has_ending, key, split_of_word, tails};
use super::shape::Shape;
use super::{Annotated, Object, Picture, all_or_faults, text};
use crate::data::manifest::Split;

/// A coordinate past this is in pixels. Rounding can take a share a little past 1.
const MAX_SHARE: f32 = 1.5;
/// No list of classes or of folders is longer.
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

/// Ultralytics' `data.yaml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    names: Value,
    train: Value,
    #[serde(alias = "valid")]
    val: Value,
    test: Value,
    /// If it is there, each box is followed by key points.
    kpt_shape: Value,
}

/// The folders and the pictures that each split is said to hold, by their keys.
#[derive(Default)]
struct Splits(HashMap<String, Split>);

/// Whether a file lies where YOLO keeps labels. Whatever it holds must then be read as such.
pub fn is_label_file(path: &Path, folder: &Folder) -> bool {
    if !has_ending(path, &["txt"]) || is_named(path, &["classes.txt"]) {
        return false;
    }
    let is_among_labels = folder.folders_of(path).any(|name| name == "labels" || name.starts_with("obj_"));
    // Beside a picture it may be a note.
    let starts_as_label =
        || text(path).is_ok_and(|text| text.split_whitespace().take(5).all(|word| word.parse::<f32>().is_ok()));
    is_among_labels || (!matches!(folder.beside(path), Ok(None)) && starts_as_label())
}

pub fn read(sources: &[PathBuf], folder: &Folder) -> anyhow::Result<Vec<Annotated>> {
    let (home, settings) = settings(folder)?;
    let names = class_names(&settings, folder)?;
    let splits = Splits::read(&settings, &home, folder)?;
    let annotated = |source: &Path, picture: Picture, objects| {
        let mut one = Annotated { source: source.into(), picture, size: None, split: None, objects };
        one.split = splits.of(&key(folder.relative(one.file())));
        one
    };
    let mut all = all_or_faults(sources.iter().map(|path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let picture = folder.beside(path).transpose().unwrap_or_else(|| folder.find(&stem, path, "", None));
        let picture = picture.with_context(|| path.display().to_string())?;
        let parse = |(number, line): (usize, &str)| {
            let object = object(line, &names, !settings.kpt_shape.is_null());
            object.with_context(|| format!("{}, line {number}", path.display()))
        };
        let text = text(path)?;
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        Ok(annotated(path, picture, lines.map(parse).collect::<anyhow::Result<_>>()?))
    }))?;

    let labelled: HashSet<&Path> = all.iter().map(Annotated::file).collect();
    let folders: HashSet<_> = labelled.iter().map(|path| path.parent()).collect();
    let is_background = |path: &&PathBuf| {
        let is_in_set = folders.contains(&path.parent()) || splits.of(&key(folder.relative(path))).is_some();
        is_in_set && !labelled.contains(path.as_path()) && endocart::files::is_plain_still(path)
    };
    let backgrounds: Vec<_> = folder.pictures.iter().filter(is_background).collect();
    if let Some(first) = backgrounds.first() {
        let count = backgrounds.len();
        log::warn!(
            "{count} images have no label file, which to YOLO means no lesion. The first is {}",
            first.display()
        );
    }
    all.extend(backgrounds.into_iter().map(|path| annotated(path, Picture::File(path.clone()), Vec::new())));
    Ok(all)
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    path.file_name().is_some_and(|own| names.iter().any(|name| own.eq_ignore_ascii_case(name)))
}

/// The one YAML file that names classes, with its folder.
fn settings(folder: &Folder) -> anyhow::Result<(PathBuf, Settings)> {
    let mut found: Option<(&PathBuf, Settings)> = None;
    for path in folder.others.iter().filter(|path| has_ending(path, &["yaml", "yml"])) {
        let settings = serde_yaml_ng::from_str::<Settings>(&endocart::text::read(path, MAX_SETTINGS_BYTES)?);
        let settings = settings.with_context(|| format!("cannot read {}", path.display()))?;
        if !settings.names.is_null()
            && let Some((other, _)) = found.replace((path, settings))
        {
            bail!("{} and {} both name YOLO's classes; move one away", other.display(), path.display());
        }
    }
    Ok(found
        .map(|(path, settings)| (path.with_file_name(""), settings))
        .unwrap_or_else(|| (folder.root.clone(), Settings::default())))
}

/// Empty if nothing names them.
fn class_names(settings: &Settings, folder: &Folder) -> anyhow::Result<BTreeMap<u64, String>> {
    let as_text = |value: &Value| value.as_str().map(str::to_owned).or_else(|| Some(value.as_u64()?.to_string()));
    let names: Option<_> = match &settings.names {
        Value::Sequence(names) => (0..).zip(names).map(|(id, name)| Some((id, as_text(name)?))).collect(),
        Value::Mapping(names) => {
            names.iter().map(|(id, name)| Some((as_text(id)?.parse().ok()?, as_text(name)?))).collect()
        }
        Value::Null => {
            let is_list = |path: &&PathBuf| is_named(path, &["classes.txt"]) || has_ending(path, &["names"]);
            let lists: Vec<&PathBuf> = folder.others.iter().filter(is_list).collect();
            let list = lists.first().map(|path| text(path)).transpose()?.unwrap_or_default();
            for other in lists.iter().skip(1) {
                let is_same = text(other)?.split_whitespace().eq(list.split_whitespace());
                ensure!(is_same, "{} and {} number the classes differently", lists[0].display(), other.display());
            }
            Some((0..).zip(list.trim().lines().map(|name| name.trim().into())).collect())
        }
        _ => None,
    };
    names.context("YOLO's `names` is not a list of names")
}

fn object(line: &str, names: &BTreeMap<u64, String>, has_key_points: bool) -> anyhow::Result<Object> {
    let numbers = line.split_whitespace().map(|word| word.parse::<f32>().ok().filter(|number| number.is_finite()));
    let numbers: Vec<f32> =
        numbers.collect::<Option<_>>().context("it holds something other than numbers like 0.25")?;
    let (&id, mut coordinates) = numbers.split_first().context("it is empty")?;
    ensure!(id >= 0.0 && id.fract() == 0.0, "it does not start with the number of a class");
    let class = match names.get(&(id as u64)) {
        Some(name) => name.trim().into(),
        None if !names.is_empty() => bail!("class {id} has no name"),
        None if id == 0.0 => ANY_LESION.into(),
        None => format!("class {id}"),
    };
    // A prediction ends with its confidence.
    if coordinates.len() == 5 || (has_key_points && coordinates.len() > 4) {
        coordinates = &coordinates[..4];
    }
    ensure!(coordinates.iter().all(|share| share.abs() <= MAX_SHARE), "its coordinates are not shares from 0 to 1");
    let shape = match *coordinates {
        [x, y, width, height] => {
            let centre = Point::new(x, y);
            Shape::Box(Bounds::new(centre, centre).inflate(width / 2.0, height / 2.0))
        }
        _ if coordinates.len() >= 6 && coordinates.len().is_multiple_of(2) => Shape::polygon(coordinates),
        _ => bail!("it is neither a box nor an outline"),
    };
    Ok(Object { class, shape: Shape::Relative(Box::new(shape)) })
}

impl Splits {
    /// From the settings, or else from Darknet's `train.txt` and the like. `home` is the settings' folder.
    fn read(settings: &Settings, home: &Path, folder: &Folder) -> anyhow::Result<Self> {
        let entries = |value: &Value| -> Vec<String> {
            let values = value.as_sequence().map_or(std::slice::from_ref(value), Vec::as_slice);
            values.iter().filter_map(Value::as_str).map(key).collect()
        };
        let mut stated = Vec::new();
        for (split, value) in
            [(Split::Train, &settings.train), (Split::Validation, &settings.val), (Split::Test, &settings.test)]
        {
            for entry in entries(value) {
                // YOLO insists on `val`, so those who have none name their training images again.
                if stated.iter().any(|(_, earlier)| *earlier == entry) {
                    log::info!("`{entry}` is named for two splits, and is kept in the first alone");
                } else {
                    stated.push((split, entry));
                }
            }
        }
        let lists: HashMap<String, &PathBuf> = folder
            .others
            .iter()
            .filter(|path| has_ending(path, &["txt"]))
            .map(|path| (key(folder.relative(path)), path))
            .collect();
        if stated.is_empty() {
            let named = lists.iter().filter_map(|(name, path)| {
                let split = split_of_word(name.rsplit('/').next()?.strip_suffix(".txt")?)?;
                (!is_label_file(path, folder)).then(|| (split, name.clone()))
            });
            stated.extend(named);
        }

        // Paths are often those of another machine, so each is matched by its longest tail that exists here.
        let pictures = folder.pictures.iter().flat_map(|path| folder.relative(path).ancestors());
        let places: HashSet<String> = pictures.map(key).chain(lists.keys().cloned()).collect();
        let home = key(folder.relative(home));
        let locate = |entry: &str| {
            let mut candidates = tails(entry).flat_map(|tail| [key(format!("{home}/{tail}")), tail.into()]);
            candidates.find(|place| places.contains(place))
        };
        let mut splits = Self::default();
        for (split, place) in stated.iter().filter_map(|(split, entry)| Some((*split, locate(entry)?))) {
            let members = match lists.get(&place) {
                Some(list) => listed_images(list, folder, locate)?,
                None => vec![place],
            };
            for member in members {
                if let Some(other) = splits.0.insert(member.clone(), split).filter(|&other| other != split) {
                    bail!("`{member}` is in both the {other} and the {split} split");
                }
            }
        }
        Ok(splits)
    }

    fn of(&self, picture: &str) -> Option<Split> {
        Path::new(picture).ancestors().find_map(|place| self.0.get(place.to_str()?)).copied()
    }
}

/// The keys of the pictures in a list such as `train.txt`. Those that `locate` misses are looked for by name.
fn listed_images(list: &Path, folder: &Folder, locate: impl Fn(&str) -> Option<String>) -> anyhow::Result<Vec<String>> {
    let by_name = |line: &str| match folder.find(line, list, "", None) {
        Ok(Picture::File(path)) => Some(key(folder.relative(&path))),
        _ => None,
    };
    let lines: Vec<String> = text(list)?.lines().map(key).filter(|line| !line.is_empty()).collect();
    let images: Vec<String> = lines.iter().filter_map(|line| locate(line).or_else(|| by_name(line))).collect();
    if images.len() < lines.len() {
        log::warn!("{} lines of {} name no image here", lines.len() - images.len(), list.display());
    }
    Ok(images)
}
