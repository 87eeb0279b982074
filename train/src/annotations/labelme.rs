//! LabelMe: a JSON file of shapes for each image.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use endocart::pixels::geometry::{Bounds, Point};
use endocart::pixels::still;
use serde::Deserialize;

use super::folder::Folder;
use super::shape::Shape;
use super::{Annotated, Object, Picture, parse_json, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    shapes: Vec<Drawn>,
    /// Classes of the whole image.
    flags: Option<BTreeMap<String, bool>>,
    #[serde(default)]
    image_path: String,
    image_data: Option<String>,
    image_width: Option<u32>,
    image_height: Option<u32>,
}

#[derive(Deserialize)]
struct Drawn {
    label: String,
    points: Vec<[f32; 2]>,
    shape_type: Option<String>,
    mask: Option<String>,
}

pub fn read(path: &Path, folder: &Folder) -> anyhow::Result<Annotated> {
    let file: File = parse_json(path, &text(path)?)?;
    let read = || {
        let picture = match (folder.beside(path)?, &file.image_data) {
            (Some(picture), _) => picture,
            (None, None) => folder.find(&file.image_path, path, "", None)?,
            (None, Some(data)) => folder.find(&file.image_path, path, "", None).or_else(|_| {
                BASE64_STANDARD.decode(data).map(Picture::Embedded).context("its `imageData` is malformed")
            })?,
        };
        let mut objects = file.shapes.iter().map(object).collect::<anyhow::Result<Vec<_>>>()?;
        if objects.is_empty() {
            let set = file.flags.iter().flatten().filter(|(_, is_set)| **is_set);
            objects.extend(set.map(|(class, _)| Object { class: class.clone(), shape: Shape::Tag }));
        }
        let size = file.image_width.zip(file.image_height);
        anyhow::Ok(Annotated { source: path.into(), picture, size, split: None, objects })
    };
    read().with_context(|| path.display().to_string())
}

fn object(drawn: &Drawn) -> anyhow::Result<Object> {
    let points: Vec<Point> = drawn.points.iter().map(|&point| point.into()).collect();
    let shape = match (drawn.shape_type.as_deref().unwrap_or("polygon"), &points[..], &drawn.mask) {
        ("polygon" | "rotation" | "oriented_rectangle", ..) => Shape::Polygons(vec![points]),
        // Its corners come in the order in which they were dragged.
        ("rectangle", ..) => Shape::Box(Bounds::from_points(points)),
        ("circle", &[centre, rim], _) => Shape::ellipse(centre, [centre.distance_to(rim); 2], 0.0),
        ("mask", &[corner, _], Some(png)) => {
            let bitmap = still::decode(std::io::Cursor::new(BASE64_STANDARD.decode(png)?))?;
            Shape::Bitmap((corner.x as u32, corner.y as u32), bitmap.into_luma8())
        }
        (other, ..) => Shape::WithoutArea(other.into()),
    };
    Ok(Object { class: drawn.label.trim().into(), shape })
}
