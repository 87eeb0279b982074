//! Writes findings as COCO, for correcting in an annotation tool.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::cli::offline::Analysed;
use crate::files::display_name;
use crate::findings::Finding;
use crate::model::card::{ANY_LESION, Card};
use crate::os::new_file::{NewFile, WriteError};

/// The two long lists are kept on disk, so that memory does not grow with a recording's length.
pub struct Coco {
    output: NewFile,
    images: List,
    annotations: List,
    categories: Vec<String>,
}

/// The items of a JSON list, numbered from 1.
struct List {
    file: BufWriter<File>,
    count: u64,
}

impl Coco {
    pub fn create(path: &Path, may_replace: bool) -> Result<Self, WriteError> {
        let output = NewFile::create(path, may_replace)?;
        let list = || List::new().map_err(|cause| output.failure(cause));
        Ok(Self { images: list()?, annotations: list()?, categories: vec![ANY_LESION.into()], output })
    }

    /// A picture that was not analysed is left out, since COCO would count it as free of lesions. One of several in a
    /// file is named as CVAT names frames.
    pub fn add(&mut self, name: &Path, is_single: bool, analysed: &Analysed) -> Result<(), WriteError> {
        let Some(analyser) = analysed.analyser else { return Ok(()) };
        let picture = &analysed.picture;
        let layout = picture.pixels.view().layout;
        let file_name = if is_single { name.into() } else { name.join(format!("frame_{:06}.png", picture.number)) };
        let image = json!({ "file_name": display_name(&file_name), "width": layout.width, "height": layout.height });
        let mut add = || {
            self.images.push(image.clone())?;
            analysed.outcome.reading.findings.iter().try_for_each(|finding| self.add_finding(&analyser.card, finding))
        };
        add().map_err(|cause| self.output.failure(cause))
    }

    fn add_finding(&mut self, card: &Card, finding: &Finding) -> io::Result<()> {
        let category = finding.label(card).map_or(ANY_LESION, |(name, _)| name);
        let index = self.categories.iter().position(|known| known == category).unwrap_or_else(|| {
            self.categories.push(category.into());
            self.categories.len() - 1
        });
        let rounded = |value: f32, steps: f64| (f64::from(value) * steps).round() / steps;
        let corners = finding.drawn(card.marker);
        let polygon: Vec<f64> =
            corners.iter().flat_map(|point| point.to_array()).map(|side| rounded(side, 10.0)).collect();
        // The shoelace formula.
        let edges = corners.iter().zip(corners.iter().cycle().skip(1));
        let area = edges.map(|(from, to)| from.to_vector().cross(to.to_vector())).sum::<f32>().abs() / 2.0;
        self.annotations.push(json!({
            "image_id": self.images.count,
            "category_id": index + 1,
            "bbox": finding.pixel_box(),
            "segmentation": [polygon],
            "area": area.round(),
            "iscrowd": 0,
            "score": rounded(finding.score, 1e4),
        }))
    }

    pub fn finish(self) -> Result<(), WriteError> {
        let Self { output, images, annotations, categories } = self;
        let info = json!({ "description": "Draft labels from endocart analyze. They are a model's, and need review." });
        let categories: Value = (1..).zip(categories).map(|(id, name)| json!({ "id": id, "name": name })).collect();
        let write = |mut file: &File| {
            write!(file, "{{\"info\": {info},\n\"licenses\": [],\n\"categories\": {categories},\n\"images\": [")?;
            images.copy_to(file)?;
            write!(file, "],\n\"annotations\": [")?;
            annotations.copy_to(file)?;
            writeln!(file, "]}}")
        };
        write(output.file()).map_err(|cause| output.failure(cause))?;
        output.finish()
    }
}

impl List {
    fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), count: 0 })
    }

    fn push(&mut self, mut item: Value) -> io::Result<()> {
        let separator = if self.count == 0 { "" } else { "," };
        self.count += 1;
        item["id"] = self.count.into();
        write!(self.file, "{separator}\n{item}")
    }

    fn copy_to(self, mut output: &File) -> io::Result<()> {
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        io::copy(&mut file, &mut output).map(drop)
    }
}
