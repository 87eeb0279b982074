//! A data set's CSV manifest, as a spreadsheet may have saved it.

use std::collections::HashMap;
use std::fmt;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use endocart::files;
use endocart::model::card::{ANY_LESION, NORMAL};
use endocart::pixels::geometry::Bounds;
use endocart::pixels::still;
use endocart::text::table::Table;
use image::RgbImage;

use super::columns::{COLUMNS, Columns};
use super::frames::{self, Frame};
use super::mask::Values;
use crate::recipe::NetworkRecipe;

/// Room for some millions of rows, or of annotations.
pub const MAX_BYTES: u64 = 512 << 20;
/// No lesion is so small. Such a box is in shares of the picture.
pub const MIN_BOX_SIDE: f32 = 1.5;
/// A spreadsheet takes a cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Split {
    Train,
    Validation,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Unknown,
    /// No lesion anywhere.
    Normal,
    AnyLesion,
    /// A lesion class, by its place in the recipe.
    Class(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lesion {
    NotAnnotated,
    Mask(PathBuf),
    /// A mask of several classes, with the values that are lesion.
    PartOfMask(PathBuf, Values),
    Box(Bounds),
    /// From several rows for one image.
    Several(Vec<Lesion>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub image: PathBuf,
    /// Only for a file of several pictures.
    pub frame: Option<Frame>,
    pub lesion: Lesion,
    pub wall: Option<PathBuf>,
    pub label: Label,
    pub group: String,
    pub split: Split,
    /// How often an epoch shows it, on average.
    pub repeat: f64,
    /// It shows something other than the inside of a body.
    pub outside: bool,
    /// It is read without its colours.
    pub greyed: bool,
    /// Its stool, bubbles and tools may be pasted into other images.
    pub lends_distractors: bool,
}

impl Row {
    /// An image of which nothing is known yet.
    pub fn new(image: PathBuf, group: String, split: Split) -> Self {
        Self {
            image,
            frame: None,
            lesion: Lesion::NotAnnotated,
            wall: None,
            label: Label::Unknown,
            group,
            split,
            repeat: 1.0,
            outside: false,
            greyed: false,
            lends_distractors: false,
        }
    }

    /// For messages.
    pub fn name(&self) -> String {
        let frame = self.frame.as_ref().map(|frame| format!(", frame {}", frame.number));
        files::display_name(&self.image) + &frame.unwrap_or_default()
    }

    pub fn open_image(&self) -> anyhow::Result<RgbImage> {
        Ok(match self.frame.as_ref().and_then(Frame::png) {
            Some(png) => still::decode(Cursor::new(png?))?.into_rgb8(),
            None => files::open_still(&self.image)?.into_rgb8(),
        })
    }

    /// The image's file, or its frame as a file.
    pub fn image_bytes(&self) -> anyhow::Result<Vec<u8>> {
        let bytes = self.frame.as_ref().and_then(Frame::png).unwrap_or_else(|| std::fs::read(&self.image));
        bytes.with_context(|| format!("cannot read {}", self.name()))
    }

    /// Takes in another row for the same image. With lesions of two classes, the image has no one class.
    fn merge(&mut self, other: Self) -> anyhow::Result<()> {
        let says_lesion = |row: &Self| matches!(row.label, Label::AnyLesion | Label::Class(_));
        self.label = match (self.label, other.label) {
            (Label::Unknown, label) | (label, Label::Unknown) => label,
            (own, others) if own == others => own,
            _ if says_lesion(self) && says_lesion(&other) => Label::AnyLesion,
            _ => bail!("{} is `{NORMAL}` in one row and has a lesion in another", self.name()),
        };
        let mut parts = self.lesion.parts().to_vec();
        parts.extend(other.lesion.parts().iter().filter(|part| !self.lesion.parts().contains(part)).cloned());
        self.lesion =
            if parts.len() > 1 { Lesion::Several(parts) } else { parts.pop().unwrap_or(Lesion::NotAnnotated) };
        self.wall = self.wall.take().or(other.wall);
        Ok(())
    }
}

impl Lesion {
    /// Each mask and box.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::NotAnnotated => &[],
            Self::Several(parts) => parts,
            one => std::slice::from_ref(one),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Label {
    /// As a manifest spells it.
    pub fn name(self, classes: &[String]) -> &str {
        match self {
            Self::Unknown => "",
            Self::Normal => NORMAL,
            Self::AnyLesion => ANY_LESION,
            Self::Class(class) => &classes[class],
        }
    }
}

/// Reads a row for each image, or names every bad one.
pub fn read(path: &Path, network: &NetworkRecipe) -> anyhow::Result<Vec<Row>> {
    read_with(path, &network.classes)
}

/// As [`read`], with labels that may be any of `classes`.
pub fn read_with(path: &Path, classes: &[String]) -> anyhow::Result<Vec<Row>> {
    let name = || path.display().to_string();
    let is_header = |names: &[String]| ["image", "split"].iter().all(|column| names.iter().any(|name| name == column));
    let table = Table::read(path, MAX_BYTES, is_header)?
        .with_context(|| format!("{} has no header row with `image` and `split` columns", path.display()))?;
    let columns = Columns::of(&table)?;
    let records = table.rows().collect::<anyhow::Result<Vec<_>>>()?;
    columns.refuse_near_misses(&table.columns, &records).with_context(name)?;
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for record in &records {
        match parse_row(|name| columns.cell(record, name), path.parent().unwrap_or(Path::new("")), classes) {
            Ok(row) => rows.push(row),
            Err(fault) => faults.push(format!("{}, line {}: {fault}", path.display(), record.line)),
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    ensure!(!rows.is_empty(), "{} lists no images", path.display());
    frames::store(rows).and_then(one_for_each_image).with_context(name)
}

/// Merges the rows of each image. A row that is simply repeated stays, since that gives it more weight. In
/// a test, though, rows with the same mask may have been written for two boxes.
fn one_for_each_image(rows: Vec<Row>) -> anyhow::Result<Vec<Row>> {
    let mut places = HashMap::new();
    let mut merged: Vec<Row> = Vec::new();
    for row in rows {
        let key = (row.image.clone(), row.frame.as_ref().map(|frame| frame.number), row.group.clone(), row.split);
        let place = *places.entry(key).or_insert(merged.len());
        let may_repeat = row.split == Split::Train || row.lesion == Lesion::NotAnnotated;
        match merged.get_mut(place) {
            Some(first) if *first != row || !may_repeat => first.merge(row)?,
            _ => merged.push(row),
        }
    }
    Ok(merged)
}

/// Writes rows that [`read`] gives back, even after a spreadsheet has saved them. Paths within the manifest's folder
/// are written relative to it.
pub fn write(path: &Path, rows: &[Row], classes: &[String]) -> anyhow::Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(COLUMNS)?;
    for row in rows {
        let image = path_cell(&row.image, folder)?;
        let wall = row.wall.as_ref().map(|wall| path_cell(wall, folder)).transpose()?.unwrap_or_default();
        let frame = row.frame.as_ref().map(|frame| frame.number.to_string()).unwrap_or_default();
        let [label, group] = [row.label.name(classes), &row.group].map(text_cell);
        let split = row.split.to_string();
        let parts = Some(row.lesion.parts()).filter(|parts| !parts.is_empty()).unwrap_or(&[Lesion::NotAnnotated]);
        for part in parts {
            let (mask, values, [x, y, width, height]) = match part {
                Lesion::Mask(mask) => (path_cell(mask, folder)?, String::new(), Default::default()),
                Lesion::PartOfMask(mask, values) => (path_cell(mask, folder)?, values.to_string(), Default::default()),
                Lesion::Box(b) => {
                    let sides = [b.min.x, b.min.y, b.width(), b.height()];
                    (String::new(), String::new(), sides.map(|side| side.to_string()))
                }
                Lesion::NotAnnotated | Lesion::Several(_) => Default::default(),
            };
            table.write_record([
                &image, &mask, &label, &group, &split, &x, &y, &width, &height, &wall, &frame, &values,
            ])?;
        }
    }
    let table = table.into_inner()?;
    // Without a byte order mark, Excel would not take it for UTF-8.
    let mark = if table.is_ascii() { "" } else { "\u{feff}" };
    std::fs::write(path, [mark.as_bytes(), &table].concat()).with_context(|| format!("cannot write {}", path.display()))
}

/// A name that could pass for a formula, a number or a date starts with `./`.
fn path_cell(file: &Path, folder: &Path) -> anyhow::Result<String> {
    let name = file.strip_prefix(folder).unwrap_or(file).to_str();
    let name = name.with_context(|| format!("the name of {} is not UTF-8; rename it", files::display_name(file)))?;
    let is_text = name.starts_with(|first: char| first.is_alphabetic() || first == '/') && name.contains(['.', '/']);
    Ok(if is_text { name.into() } else { format!("./{name}") })
}

/// An apostrophe keeps a spreadsheet from running the cell.
fn text_cell(text: &str) -> String {
    if text.starts_with(FORMULA_STARTS) { format!("'{text}") } else { text.into() }
}

fn without_apostrophe(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| text.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}

fn parse_row<'a>(cell: impl Fn(&str) -> &'a str, folder: &Path, classes: &[String]) -> anyhow::Result<Row> {
    let file = |column: &str| {
        let path = (!cell(column).is_empty()).then(|| folder.join(cell(column).replace('\\', "/")));
        ensure!(path.as_ref().is_none_or(|path| path.is_file()), "the {column} `{}` does not exist", cell(column));
        Ok(path)
    };
    let image = file("image")?.context("it names no image")?;
    // Beside a still, the column only says where that was taken from.
    let frame = match cell("frame") {
        number if number.is_empty() || files::is_plain_still(&image) => None,
        number => {
            Some(Frame::new(number.parse().ok().with_context(|| format!("the frame `{number}` is no whole number"))?))
        }
    };
    let split = match cell("split").to_lowercase().as_str() {
        "train" => Split::Train,
        "validation" | "val" => Split::Validation,
        "test" => Split::Test,
        _ => bail!("the split `{}` is not `train`, `validation` or `test`", cell("split")),
    };
    let label = parse_label(without_apostrophe(cell("label")), classes)?;
    let sides = ["x", "y", "width", "height"].map(&cell);
    let lesion = match file("mask")? {
        Some(mask) if cell("mask_value").is_empty() => Lesion::Mask(mask),
        Some(mask) => Lesion::PartOfMask(mask, cell("mask_value").parse()?),
        None if sides.iter().all(|side| side.is_empty()) => Lesion::NotAnnotated,
        None => Lesion::Box(parse_box(sides)?),
    };
    let group = if cell("group").is_empty() { cell("image") } else { without_apostrophe(cell("group")) };
    Ok(Row { frame, lesion, wall: file("wall")?, label, ..Row::new(image, group.to_lowercase(), split) })
}

fn parse_label(name: &str, classes: &[String]) -> anyhow::Result<Label> {
    let class = classes.iter().position(|class| class.eq_ignore_ascii_case(name));
    Ok(match (name.to_lowercase().as_str(), class) {
        ("", _) => Label::Unknown,
        (NORMAL, _) => Label::Normal,
        (_, Some(class)) => Label::Class(class),
        (ANY_LESION, None) => Label::AnyLesion,
        _ => bail!("the label `{name}` is not `{NORMAL}`, `{ANY_LESION}` or one of {classes:?}"),
    })
}

fn parse_box(sides: [&str; 4]) -> anyhow::Result<Bounds> {
    match sides.map(|side| side.parse::<f32>().ok().filter(|side| (0.0..1e5).contains(side))) {
        [Some(x), Some(y), Some(width), Some(height)]
            if width.min(height) > 0.0 && width.max(height) >= MIN_BOX_SIDE =>
        {
            Ok(Bounds::new([x, y].into(), [x + width, y + height].into()))
        }
        _ => bail!("the box {sides:?} is not x, y, width and height in pixels, written like 120 or 120.5"),
    }
}
