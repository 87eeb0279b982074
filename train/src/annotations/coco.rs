//! COCO: one JSON file that lists images, and their polygons, run-length masks or boxes.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use endocart::pixels::geometry::Bounds;
use serde::Deserialize;

use super::folder::{Folder, split_of_file};
use super::shape::{Shape, points};
use super::{Annotated, Object, all_or_faults, parse_json, text};

#[derive(Deserialize)]
struct File {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    #[serde(default)]
    categories: Vec<Category>,
}

/// Some tools write numbers, and others text.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "serde_json::Value")]
struct Id(String);

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<f64>,
    height: Option<f64>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: String,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: Id,
    category_id: Id,
    bbox: Option<Vec<f32>>,
    segmentation: Option<Segmentation>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Segmentation {
    Polygons(Vec<Vec<f32>>),
    Polygon(Vec<f32>),
    /// The size is the height and then the width.
    Runs {
        size: [u32; 2],
        counts: Counts,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Counts {
    Plain(Vec<u32>),
    Compressed(String),
}

impl From<serde_json::Value> for Id {
    fn from(value: serde_json::Value) -> Self {
        Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    }
}

pub fn read(path: &Path, folder: &Folder) -> anyhow::Result<Vec<Annotated>> {
    let file: File = parse_json(path, &text(path)?)?;
    let mut objects = objects_by_image(&file).with_context(|| path.display().to_string())?;
    // The images of `instances_val2017.json` are in `val2017`.
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let subset = stem.rsplit('_').next().unwrap_or_default();
    let split = split_of_file(path).or_else(|| folder.split_by_folder(path));
    all_or_faults(file.images.iter().map(|image| {
        let picture = folder.find(&image.file_name, path, subset, None).with_context(|| path.display().to_string())?;
        let size = image.width.zip(image.height).map(|(width, height)| (width as u32, height as u32));
        let objects = objects.remove(&image.id).unwrap_or_default();
        Ok(Annotated { source: path.into(), picture, size: size.filter(|&size| size != (0, 0)), split, objects })
    }))
}

fn objects_by_image(file: &File) -> anyhow::Result<HashMap<&Id, Vec<Object>>> {
    let classes: HashMap<&Id, &String> =
        file.categories.iter().map(|category| (&category.id, &category.name)).collect();
    let mut objects = HashMap::new();
    for image in &file.images {
        ensure!(objects.insert(&image.id, Vec::new()).is_none(), "two images have the id {}", image.id.0);
    }
    for annotation in &file.annotations {
        let Annotation { image_id, category_id, .. } = annotation;
        let class = classes.get(category_id).with_context(|| format!("no category has the id {}", category_id.0))?;
        let shape = shape(annotation).with_context(|| format!("an annotation of image {}", image_id.0))?;
        let of_image = objects.get_mut(image_id).with_context(|| format!("no image has the id {}", image_id.0))?;
        of_image.push(Object { class: class.trim().into(), shape });
    }
    Ok(objects)
}

fn shape(annotation: &Annotation) -> anyhow::Result<Shape> {
    Ok(match (&annotation.segmentation, annotation.bbox.as_deref()) {
        (Some(Segmentation::Runs { size: [height, width], counts }), _) => {
            let lengths = match counts {
                Counts::Plain(lengths) => lengths.clone(),
                Counts::Compressed(text) => decompress(text).context("its run-length mask is malformed")?,
            };
            Shape::Runs { area: euclid::rect(0, 0, *width, *height), lengths, is_by_column: true }
        }
        (Some(Segmentation::Polygons(polygons)), _) if polygons.iter().any(|polygon| !polygon.is_empty()) => {
            Shape::Polygons(polygons.iter().map(|polygon| points(polygon)).collect())
        }
        (Some(Segmentation::Polygon(polygon)), _) if !polygon.is_empty() => Shape::polygon(polygon),
        (_, Some(&[x, y, width, height])) => Shape::Box(Bounds::new([x, y].into(), [x + width, y + height].into())),
        _ => bail!("it has neither a segmentation nor a box of four numbers"),
    })
}

/// COCO's compressed runs: each is a signed number in groups of five bits, and from the fourth on it is added to the
/// run two before.
fn decompress(text: &str) -> Option<Vec<u32>> {
    const MORE: u8 = 0x20;
    const SIGN: u8 = 0x10;
    const MAX_BITS: u32 = 40;
    let mut lengths: Vec<u32> = Vec::new();
    let mut value = 0_i64;
    let mut bits = 0;
    for letter in text.bytes() {
        let group = letter.checked_sub(b'0').filter(|_| bits < MAX_BITS)?;
        value |= i64::from(group & 0x1f) << bits;
        bits += 5;
        if group & MORE != 0 {
            continue;
        }
        if group & SIGN != 0 {
            value |= -1 << bits;
        }
        if let [_, .., before, _] = lengths[..] {
            value += i64::from(before);
        }
        lengths.push(value.try_into().ok()?);
        (value, bits) = (0, 0);
    }
    (bits == 0).then_some(lengths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compressed_runs_are_read_as_pycocotools_writes_them() {
        assert_eq!(decompress(r"Xo0]1d0fNXe0g2b^O"), Some(vec![1000, 45, 20, 3, 700, 90, 142]));
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..500 {
            let noise: String = std::iter::repeat_with(|| rng.char(' '..='~')).take(30).collect();
            assert!(decompress(&noise).is_none_or(|lengths| lengths.len() <= 30));
        }
    }
}
