//! Reads a truth file: a CSV of frames and boxes, or of spans of time or of frames.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};

use crate::pixels::geometry::Bounds;
use crate::text::table::{Row, Table};

/// Room for a box on each frame of a hundred hours of video.
const MAX_BYTES: u64 = 512 << 20;
/// Without a `lesion` column, a break of more than this many frames starts another lesion.
const NEW_LESION_AFTER_FRAMES: f64 = 30.0;

const VIDEO: &[&str] = &["video", "source", "file", "filename", "clip"];
const LESION: &[&str] = &["lesion", "lesion_id", "polyp", "polyp_id", "track_id"];
const FRAME: &[&str] = &["frame"];
const FIRST_FRAME: &[&str] = &["first_frame", "start_frame"];
const LAST_FRAME: &[&str] = &["last_frame", "end_frame"];
const START: &[&str] = &["start_s", "first_s", "from_s", "start"];
const END: &[&str] = &["end_s", "last_s", "to_s", "end"];
const SIZED_BOX: [&[&str]; 4] = [&["x", "left"], &["y", "top"], &["width", "w"], &["height", "h"]];
const CORNERS: [&[&str]; 4] =
    [&["x1", "xmin", "x_min"], &["y1", "ymin", "y_min"], &["x2", "xmax", "x_max"], &["y2", "ymax", "y_max"]];

pub struct Truth {
    path: PathBuf,
    /// By the name of their video, which is empty if the file has no such column.
    videos: BTreeMap<String, Annotation>,
    blank: Annotation,
}

/// The truth about one video.
#[derive(Clone, Debug, Default)]
pub struct Annotation {
    pub(super) is_in_seconds: bool,
    /// Without them, a false marker cannot be told while a lesion is in view.
    pub(super) has_boxes: bool,
    pub(super) lesions: Vec<String>,
    /// By their start.
    pub(super) spans: Vec<Span>,
}

/// One row: a lesion is in view from `start` to `end` inclusive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub line: usize,
    pub lesion: usize,
    pub start: f64,
    pub end: f64,
    pub bounds: Option<Bounds>,
}

struct Columns {
    video: Option<usize>,
    lesion: Option<usize>,
    /// The same column twice if each row is one frame.
    when: [Option<usize>; 2],
    is_in_seconds: bool,
    sides: Option<[Option<usize>; 4]>,
    sides_are_corners: bool,
}

impl Truth {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let says_when = |name: &String| [FRAME, FIRST_FRAME, START].iter().any(|names| names.contains(&name.as_str()));
        let table = Table::read(path, MAX_BYTES, |columns| columns.iter().any(says_when))?;
        let table = table.ok_or_else(|| {
            anyhow!("{} has no header with `frame`, `first_frame` or `start_s`; see docs/study.md", path.display())
        })?;
        let columns = Columns::of(&table).with_context(|| path.display().to_string())?;
        let blank = Annotation {
            is_in_seconds: columns.is_in_seconds,
            has_boxes: columns.sides.is_some(),
            ..Annotation::default()
        };
        let mut rows: BTreeMap<String, Vec<(String, Span)>> = BTreeMap::new();
        for row in table.rows() {
            let row = row?;
            let span = columns.span(&row).with_context(|| format!("{}, line {}", path.display(), row.line))?;
            let video = rows.entry(row.cell(columns.video).replace('\\', "/").to_lowercase()).or_default();
            video.extend(span.map(|span| (row.cell(columns.lesion).to_lowercase(), span)));
        }
        let annotate = |(video, rows)| Ok((video, columns.annotation(&blank, rows)?));
        let videos = rows.into_iter().map(annotate).collect::<anyhow::Result<_>>();
        Ok(Self { path: path.into(), videos: videos.with_context(|| path.display().to_string())?, blank })
    }

    /// The annotation of each of these videos. One that no row names has no lesion.
    pub fn assign(&self, videos: &[&Path]) -> anyhow::Result<Vec<&Annotation>> {
        let truth = self.path.display();
        let mut names: Vec<Option<&str>> = vec![None; videos.len()];
        let mut unused = Vec::new();
        for name in self.videos.keys() {
            match (0..videos.len()).filter(|&index| is_name_of(name, videos[index])).collect::<Vec<_>>()[..] {
                [] => unused.push(name),
                [index] => {
                    let earlier = names[index].replace(name);
                    ensure!(earlier.is_none(), "{truth} names {} in two ways", videos[index].display());
                }
                _ if name.is_empty() => {
                    bail!("{truth} must name each row's video in a `video` column, as there are several")
                }
                _ => bail!("`{name}` in {truth} fits several videos; give its folder too"),
            }
        }
        let unnamed = names.iter().position(Option::is_none);
        match (unused.first(), unnamed) {
            // A mistyped name would turn a video's lesions into false alarms.
            (Some(name), Some(index)) => bail!(
                "{truth} names `{name}`, which is not among the videos, and has no row for {}; for a video without \
                 lesions, add a row with its name alone",
                videos[index].display()
            ),
            (Some(_), None) => log::info!("{} videos of {truth} are not among those given", unused.len()),
            (None, _) => {}
        }
        Ok(names.into_iter().map(|name| name.map_or(&self.blank, |name| &self.videos[name])).collect())
    }
}

/// A name may leave out the video's folders and its ending, or give more folders than its path does.
fn is_name_of(name: &str, video: &Path) -> bool {
    let path = PathBuf::from(video.to_string_lossy().to_lowercase());
    path.ends_with(name) || path.with_extension("").ends_with(name) || Path::new(name).ends_with(&path)
}

impl Columns {
    fn of(table: &Table) -> anyhow::Result<Self> {
        let pair = |first, last| anyhow::Ok([table.column(first)?, table.column(last)?]);
        let (when, is_in_seconds) = match (pair(FRAME, FRAME)?, pair(FIRST_FRAME, LAST_FRAME)?, pair(START, END)?) {
            (frames @ [Some(_), _], ..) | (_, frames @ [Some(_), Some(_)], _) => (frames, false),
            (.., times @ [Some(_), Some(_)]) => (times, true),
            _ => bail!("a span needs both `start_s` and `end_s`, or both `first_frame` and `last_frame`"),
        };
        let four = |[a, b, c, d]: [&[&str]; 4]| {
            anyhow::Ok([table.column(a)?, table.column(b)?, table.column(c)?, table.column(d)?])
        };
        let (sides, sides_are_corners) = match (four(SIZED_BOX)?, four(CORNERS)?) {
            (_, corners @ [Some(_), Some(_), Some(_), Some(_)]) => (Some(corners), true),
            (sized @ [Some(_), Some(_), Some(_), Some(_)], _) => (Some(sized), false),
            ([None, None, None, None], [None, None, None, None]) => (None, false),
            _ => bail!("a box needs all of `x`, `y`, `width` and `height`, or of `x1`, `y1`, `x2` and `y2`"),
        };
        let (video, lesion) = (table.column(VIDEO)?, table.column(LESION)?);
        Ok(Self { video, lesion, when, is_in_seconds, sides, sides_are_corners })
    }

    fn is_by_frame(&self) -> bool {
        self.when[0] == self.when[1]
    }

    /// `None` for a row that names a video or a frame without a lesion.
    fn span(&self, row: &Row) -> anyhow::Result<Option<Span>> {
        let when = self.when.map(|column| row.cell(column));
        let sides = self.sides.map(|columns| columns.map(|column| row.cell(column)));
        let lacks_box = sides == Some([""; 4]);
        if (when == [""; 2] && (lacks_box || sides.is_none())) || (lacks_box && self.is_by_frame()) {
            return Ok(None);
        }
        ensure!(!lacks_box, "it has no box; put spans without boxes in a file of their own");
        let read = if self.is_in_seconds { seconds } else { frame_number };
        let (start, end) = (read(when[0])?, read(when[1])?);
        ensure!(start <= end, "it ends before it starts");
        let bounds = sides.map(|sides| self.bounds(sides)).transpose()?;
        Ok(Some(Span { line: row.line, lesion: 0, start, end, bounds }))
    }

    fn bounds(&self, sides: [&str; 4]) -> anyhow::Result<Bounds> {
        let [a, b, c, d] = sides.map(|side| number(side).map(|value| value as f32));
        let (corner, other) = (euclid::point2(a?, b?), euclid::vec2(c?, d?));
        let bounds = Bounds::new(corner, if self.sides_are_corners { other.to_point() } else { corner + other });
        ensure!(bounds.width() > 1.0 && bounds.height() > 1.0, "the box {sides:?} is empty, or is not in pixels");
        Ok(bounds)
    }

    /// Takes one video's rows, each with the text of its `lesion` cell.
    fn annotation(&self, blank: &Annotation, mut rows: Vec<(String, Span)>) -> anyhow::Result<Annotation> {
        rows.sort_by(|(_, a), (_, b)| a.start.total_cmp(&b.start));
        let is_by_frame = self.is_by_frame();
        let mut annotation = blank.clone();
        let mut indices = BTreeMap::new();
        for (name, span) in rows {
            let count = annotation.lesions.len();
            let lesion = match annotation.spans.last() {
                _ if self.lesion.is_some() => {
                    ensure!(!name.is_empty(), "line {} does not say which lesion it is of", span.line);
                    *indices.entry(name.clone()).or_insert(count)
                }
                Some(last) if is_by_frame && span.start - last.start <= NEW_LESION_AFTER_FRAMES => {
                    ensure!(span.start > last.start, "frame {} has two rows; add a `lesion` column", span.start);
                    last.lesion
                }
                _ => count,
            };
            if lesion == count {
                annotation.lesions.push(if name.is_empty() { (count + 1).to_string() } else { name });
            }
            annotation.spans.push(Span { lesion, ..span });
        }
        ensure!(
            !is_by_frame || !is_sampled(&annotation.spans),
            "only scattered frames are listed, and those between would count as having no lesion; list every frame"
        );
        Ok(annotation)
    }
}

/// Whether several frames are listed, and no two of them are neighbours.
fn is_sampled(spans: &[Span]) -> bool {
    let frames: BTreeSet<u64> = spans.iter().map(|span| span.start as u64).collect();
    frames.len() > 2 && frames.iter().all(|frame| !frames.contains(&(frame + 1)))
}

/// It may have a decimal comma.
fn number(cell: &str) -> anyhow::Result<f64> {
    let value = cell.replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite());
    value.with_context(|| format!("`{cell}` is not a number"))
}

fn frame_number(cell: &str) -> anyhow::Result<f64> {
    // With three decimals it may be thousands.
    let digits = cell.strip_suffix(".0").unwrap_or(cell);
    Ok(digits.parse::<u32>().map_err(|_| anyhow!("`{cell}` is not a frame's number"))?.into())
}

/// Such as `75.5`, `1:15.5` or `0:01:15`.
fn seconds(cell: &str) -> anyhow::Result<f64> {
    let sum =
        cell.split(':').try_fold(0.0, |sum, part| Some(60.0 * sum + number(part).ok().filter(|&part| part >= 0.0)?));
    sum.filter(|_| cell.matches(':').count() <= 2)
        .with_context(|| format!("`{cell}` is not a time such as 75.5 or 1:15.5"))
}
