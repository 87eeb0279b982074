//! Makes a first manifest from what an annotation tool has exported. See `docs/annotations.md`.
//!
//! Each format has a reader that gives [`Annotated`] pictures. `rows` turns those into a manifest's rows, and writes
//! the masks and frames that they need.

mod coco;
mod cvat;
mod derived;
mod folder;
mod groups;
mod labelme;
mod masks;
mod rows;
mod shape;
mod voc;
mod xml;
mod yolo;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::de::IgnoredAny;

use self::derived::Derived;
use self::folder::{Folder, has_ending};
use self::shape::Shape;
use crate::data;
use crate::data::manifest::{self, MAX_BYTES, Row, Split};
use crate::data::mask::Values;

/// The share that is set aside for testing, if the export has no splits of its own.
const USUAL_TEST_SHARE: f64 = 0.2;

#[derive(clap::Args)]
pub struct Options {
    /// The share of the images to set aside for testing, in whole patients [default: 0.2, or none if there are splits]
    #[arg(long)]
    pub test: Option<f64>,
    /// The annotations to read, if the folder holds several kinds
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// Classes that are no lesions, such as instruments, and are left out
    #[arg(long, value_delimiter = ',', value_name = "CLASSES")]
    pub ignore: Vec<String>,
    /// The values of the masks that are lesion, such as 1,3 or '#ff0000', or `any`
    #[arg(long, value_name = "VALUES")]
    pub mask_value: Option<Values>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Format {
    /// images/PATIENT/NAME and, where drawn, masks/PATIENT/NAME
    Masks,
    Coco,
    Yolo,
    Voc,
    Labelme,
    Cvat,
}

/// What an export says of one picture.
struct Annotated {
    /// The annotation file.
    source: PathBuf,
    picture: Picture,
    /// The size that the tool saw, if it says.
    size: Option<(u32, u32)>,
    split: Option<Split>,
    /// Empty if the picture has no lesion.
    objects: Vec<Object>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Picture {
    File(PathBuf),
    Frame(PathBuf, u64),
    /// The file is missing, but the annotation holds a copy.
    Embedded(Vec<u8>),
}

struct Object {
    class: String,
    shape: Shape,
}

/// Writes `manifest.csv` in `root`, and gives its path. After a failure nothing is left behind.
pub fn write_manifest(root: &Path, options: &Options) -> anyhow::Result<PathBuf> {
    let path = root.join("manifest.csv");
    ensure!(root.is_dir(), "{} is not a folder", root.display());
    ensure!(!path.exists(), "{} exists; move it away to start afresh", path.display());
    ensure!(options.test.is_none_or(|test| (0.0..1.0).contains(&test)), "--test must be a share from 0 to below 1");
    let mut folder = Folder::open(root)?;
    let (format, sources) = recognise(&folder, options.format)?;
    let mut derived = Derived::new(root);
    let (mut rows, classes, has_splits) = if format == Format::Masks {
        ensure!(options.ignore.is_empty(), "--ignore: masks name no classes; use --mask-value");
        let rows = masks::rows(&mut folder, &mut derived, options.mask_value.as_ref())?;
        let has_splits = rows.iter().any(|row| folder.split_by_folder(&row.image).is_some());
        (rows, Vec::new(), has_splits)
    } else {
        ensure!(options.mask_value.is_none(), "--mask-value is for a folder `masks` beside `images`");
        let annotated = read(format, &folder, &sources)?;
        let has_splits = annotated.iter().any(|picture| picture.split.is_some());
        sources.iter().for_each(|source| folder.mark_used(source));
        let (rows, classes) = rows::of(annotated, &mut folder, &mut derived, &options.ignore)?;
        (rows, classes, has_splits)
    };
    set_aside(&mut rows, options.test.unwrap_or(if has_splits { 0.0 } else { USUAL_TEST_SHARE }));
    manifest::write(&path, &rows, &classes)?;
    derived.keep();
    folder.announce_unused();
    summarise(format, &rows, &classes);
    Ok(path)
}

/// The folder's format, with its annotation files.
fn recognise(folder: &Folder, wanted: Option<Format>) -> anyhow::Result<(Format, Vec<PathBuf>)> {
    let root = folder.root.display();
    let has = |name: &str| folder.subfolder(name).is_some();
    if wanted == Some(Format::Masks) || (wanted.is_none() && has("images") && has("masks")) {
        return Ok((Format::Masks, Vec::new()));
    }
    let mut found: BTreeMap<Format, Vec<PathBuf>> = BTreeMap::new();
    let mut unknown = None;
    for path in &folder.others {
        match format_of(path, folder)? {
            Some(format) => found.entry(format).or_default().push(path.clone()),
            None if has_ending(path, &["json", "xml"]) => unknown = Some(path),
            None => {}
        }
    }
    found.retain(|&format, _| wanted.is_none_or(|wanted| wanted == format));
    let kinds: Vec<_> = found.iter().map(|(format, paths)| format!("{format:?} ({})", paths[0].display())).collect();
    ensure!(
        found.len() <= 1,
        "{root} holds several kinds of annotation: {}. Choose one with --format",
        kinds.join(", ")
    );
    match (found.pop_first(), wanted, unknown) {
        (Some(found), ..) => Ok(found),
        (None, Some(wanted), _) => bail!("{root} holds no {wanted:?} annotations"),
        (None, None, Some(path)) => bail!(
            "{} is not COCO, Pascal VOC, LabelMe or CVAT. Export one of those or YOLO, or give `--format masks` to go \
             on without it",
            path.display()
        ),
        (None, None, None) => Ok((Format::Masks, Vec::new())),
    }
}

fn format_of(path: &Path, folder: &Folder) -> anyhow::Result<Option<Format>> {
    if has_ending(path, &["json"]) {
        let text = text(path)?;
        if text.trim_start().starts_with('[') {
            return Ok(None);
        }
        let keys: HashMap<String, IgnoredAny> = parse_json(path, &text)?;
        let formats = [("annotations", Format::Coco), ("shapes", Format::Labelme)];
        Ok(formats.into_iter().find(|(key, _)| keys.contains_key(*key)).map(|(_, format)| format))
    } else if has_ending(path, &["xml"]) {
        xml::read(path, |root| {
            let formats = [("annotation", Format::Voc), ("annotations", Format::Cvat)];
            Ok(formats.into_iter().find(|(name, _)| root.has_tag_name(*name)).map(|(_, format)| format))
        })
    } else {
        Ok(yolo::is_label_file(path, folder).then_some(Format::Yolo))
    }
}

/// Names every file that is at fault.
fn read(format: Format, folder: &Folder, sources: &[PathBuf]) -> anyhow::Result<Vec<Annotated>> {
    let each = |read: &dyn Fn(&Path) -> anyhow::Result<Vec<Annotated>>| {
        let read = all_or_faults(sources.iter().map(|path| read(path)))?;
        anyhow::Ok(read.into_iter().flatten().collect::<Vec<_>>())
    };
    let mut annotated = match format {
        Format::Coco => each(&|path| coco::read(path, folder))?,
        Format::Labelme => each(&|path| labelme::read(path, folder).map(|one| vec![one]))?,
        Format::Cvat => each(&|path| cvat::read(path, folder))?,
        Format::Voc => voc::read(sources, folder)?,
        Format::Yolo => yolo::read(sources, folder)?,
        Format::Masks => Vec::new(),
    };
    for one in annotated.iter_mut().filter(|one| one.split.is_none()) {
        one.split = folder.split_by_folder(one.file());
    }
    Ok(annotated)
}

impl Annotated {
    /// The file that holds its pixels.
    fn file(&self) -> &Path {
        match &self.picture {
            Picture::File(path) | Picture::Frame(path, _) => path,
            Picture::Embedded(_) => &self.source,
        }
    }
}

fn text(path: &Path) -> anyhow::Result<String> {
    Ok(endocart::text::read(path, MAX_BYTES)?)
}

fn parse_json<'a, T: serde::Deserialize<'a>>(path: &Path, text: &'a str) -> anyhow::Result<T> {
    serde_json::from_str(text).with_context(|| format!("cannot read {}", path.display()))
}

/// Every result, or else the first faults.
fn all_or_faults<T>(results: impl Iterator<Item = anyhow::Result<T>>) -> anyhow::Result<Vec<T>> {
    const SHOWN: usize = 20;
    let mut values = Vec::new();
    let mut faults = Vec::new();
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(_) if faults.len() == SHOWN => bail!("{}\nand more", faults.join("\n")),
            Err(fault) => faults.push(format!("{fault:#}")),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(values)
}

fn set_aside(rows: &mut [Row], share: f64) {
    let held_out = data::groups_for_share(rows, share);
    rows.iter_mut().filter(|row| held_out.contains(&row.group)).for_each(|row| row.split = Split::Test);
}

fn summarise(format: Format, rows: &[Row], classes: &[String]) {
    let mut counts = BTreeMap::new();
    for row in rows {
        let label = Some(row.label.name(classes)).filter(|name| !name.is_empty());
        *counts.entry(format!("{} {}", row.split, label.unwrap_or("unlabelled"))).or_insert(0) += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    log::info!("read {format:?}: {}", counts.join(", "));
    if rows.iter().all(|row| row.split != Split::Test) {
        log::info!("no image is in the test split; --test sets some aside");
    }
}
