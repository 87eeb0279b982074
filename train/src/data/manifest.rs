//! A data set's CSV manifest, as a spreadsheet may have saved it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use endocart::model::card::NORMAL;
use endocart::pixels::geometry::Bounds;

use crate::recipe::NetworkRecipe;

/// Room for some millions of rows.
const MAX_BYTES: u64 = 512 << 20;
/// The label for "some lesion, class unknown".
const ANY_LESION: &str = "polyp";
const COLUMNS: [&str; 10] = ["image", "mask", "label", "group", "split", "x", "y", "width", "height", "wall"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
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
    Box(Bounds),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub image: PathBuf,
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

/// Reads every row, or names every bad one.
pub fn read(path: &Path, network: &NetworkRecipe) -> anyhow::Result<Vec<Row>> {
    let text = endocart::text::read(path, MAX_BYTES)?.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<&str> = text.lines().collect();
    let (title_lines, separator) = find_header(&lines)
        .with_context(|| format!("{} has no header row with `image` and `split` columns", path.display()))?;
    let table = lines[title_lines..].join("\n");
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let mut columns = HashMap::new();
    for (index, name) in reader.headers()?.iter().map(str::to_lowercase).enumerate() {
        let repeated = COLUMNS.contains(&name.as_str()) && columns.insert(name.clone(), index).is_some();
        ensure!(!repeated, "{} has two `{name}` columns", path.display());
    }
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for record in reader.records() {
        let record = record?;
        if record.iter().all(str::is_empty) {
            continue;
        }
        let cell = |name: &str| columns.get(name).and_then(|&index| record.get(index)).unwrap_or_default().trim();
        match parse_row(cell, path.parent().unwrap_or(Path::new("")), network) {
            Ok(row) => rows.push(row),
            Err(fault) => {
                // The reader's position is before the empty lines that it skipped.
                let at = record.position().map_or(0, |at| at.line() as usize) + title_lines - 1;
                let skipped = lines[at..].iter().take_while(|line| line.is_empty()).count();
                faults.push(format!("{}, line {}: {fault}", path.display(), at + skipped + 1));
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    ensure!(!rows.is_empty(), "{} lists no images", path.display());
    Ok(rows)
}

/// Writes rows that [`read`] gives back. Paths within the manifest's folder are written relative to it.
pub fn write(path: &Path, rows: &[Row], classes: &[String]) -> anyhow::Result<()> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let name = |file: &PathBuf| file.strip_prefix(folder).unwrap_or(file).display().to_string();
    let mut table = csv::Writer::from_path(path)?;
    table.write_record(COLUMNS)?;
    for row in rows {
        let (mask, [x, y, width, height]) = match &row.lesion {
            Lesion::NotAnnotated => Default::default(),
            Lesion::Mask(mask) => (name(mask), Default::default()),
            Lesion::Box(b) => (String::new(), [b.min.x, b.min.y, b.width(), b.height()].map(|side| side.to_string())),
        };
        let label = row.label.name(classes);
        let (image, wall) = (name(&row.image), row.wall.as_ref().map(name).unwrap_or_default());
        let split = format!("{:?}", row.split).to_lowercase();
        table.write_record([&image, &mask, label, &row.group, &split, &x, &y, &width, &height, &wall])?;
    }
    Ok(table.flush()?)
}

/// The number of lines above the header, and the separator that it uses.
fn find_header(lines: &[&str]) -> Option<(usize, u8)> {
    lines.iter().enumerate().find_map(|(index, line)| {
        let names = |separator: u8, column: &str| {
            line.split(char::from(separator))
                .any(|cell| cell.trim().trim_matches('"').trim().eq_ignore_ascii_case(column))
        };
        b",;\t|"
            .iter()
            .find(|&&separator| names(separator, "image") && names(separator, "split"))
            .map(|&separator| (index, separator))
    })
}

fn parse_row<'a>(cell: impl Fn(&str) -> &'a str, folder: &Path, network: &NetworkRecipe) -> anyhow::Result<Row> {
    let file = |column: &str| {
        let path = (!cell(column).is_empty()).then(|| folder.join(cell(column).replace('\\', "/")));
        ensure!(path.as_ref().is_none_or(|path| path.is_file()), "the {column} `{}` does not exist", cell(column));
        Ok(path)
    };
    let image = file("image")?.context("it names no image")?;
    let label = match cell("label").to_lowercase().as_str() {
        "" => Label::Unknown,
        NORMAL => Label::Normal,
        name => match network.class(cell("label")) {
            Some(class) => Label::Class(class),
            None if name == ANY_LESION => Label::AnyLesion,
            None => {
                bail!("the label `{}` is not `{NORMAL}`, `{ANY_LESION}` or one of {:?}", cell("label"), network.classes)
            }
        },
    };
    let split = match cell("split").to_lowercase().as_str() {
        "train" => Split::Train,
        "validation" | "val" => Split::Validation,
        "test" => Split::Test,
        _ => bail!("the split `{}` is not `train`, `validation` or `test`", cell("split")),
    };
    let sides = ["x", "y", "width", "height"].map(&cell);
    let lesion = match file("mask")? {
        Some(mask) => Lesion::Mask(mask),
        None if sides.iter().all(|side| side.is_empty()) => Lesion::NotAnnotated,
        None => match sides.map(|side| side.parse::<f32>().ok().filter(|side| (0.0..1e5).contains(side))) {
            [Some(x), Some(y), Some(width), Some(height)] if width > 0.0 && height > 0.0 => {
                Lesion::Box(Bounds::new([x, y].into(), [x + width, y + height].into()))
            }
            _ => bail!("the box {sides:?} is not x, y, width and height in pixels, written like 120 or 120.5"),
        },
    };
    let group = if cell("group").is_empty() { cell("image") } else { cell("group") }.to_lowercase();
    Ok(Row { lesion, wall: file("wall")?, label, ..Row::new(image, group, split) })
}
