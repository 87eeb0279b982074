//! Pascal VOC: an XML file of boxes for each image, lists of the splits, and perhaps masks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use endocart::pixels::geometry::Bounds;
use roxmltree::Node;

use super::folder::{Folder, has_ending, key, split_of_word, tails};
use super::shape::Shape;
use super::{Annotated, Object, all_or_faults, text, xml};
use crate::data::manifest::Split;

pub fn read(sources: &[PathBuf], folder: &Folder) -> anyhow::Result<Vec<Annotated>> {
    let splits = splits(folder)?;
    let is_mask = |path: &&PathBuf| folder.folders_of(path).any(|name| name == "segmentationclass");
    let masks: HashMap<String, &PathBuf> =
        folder.pictures.iter().filter(is_mask).map(|path| (name_after(path, "segmentationclass"), path)).collect();
    all_or_faults(sources.iter().map(|path| {
        xml::read(path, |root| {
            let name = name_after(path, "annotations");
            // Files get renamed and the name within them stays, so tools go by the annotation's own.
            let picture = match folder.beside(path)? {
                Some(picture) => picture,
                None => folder.find(xml::text(root, "filename").unwrap_or(&name), path, "", None)?,
            };
            let mut objects = xml::children(root, "object").map(object).collect::<anyhow::Result<Vec<_>>>()?;
            if let Some(&mask) = masks.get(&name).filter(|_| objects.is_empty())
                && crate::data::mask::read(mask, None)?.inside.contains(&u8::MAX)
            {
                bail!(
                    "it lists no object, but {} marks one; put such masks in `masks`, beside `images`",
                    mask.display()
                );
            }
            let is_one_class = objects.iter().all(|object| object.class == objects[0].class);
            if let Some(&mask) = masks.get(&name).filter(|_| is_one_class) {
                objects.truncate(1);
                objects.iter_mut().for_each(|object| object.shape = Shape::MaskFile(mask.clone()));
            }
            let size = xml::children(root, "size").next().and_then(xml::size);
            let split = tails(&name).find_map(|tail| splits.get(tail)).copied();
            Ok(Annotated { source: path.clone(), picture, size, split, objects })
        })
    }))
}

/// A file's path within the last folder of this name, without its ending.
fn name_after(path: &Path, folder: &str) -> String {
    let whole = format!("/{}", key(path.with_extension("")));
    whole.rsplit(&format!("/{folder}/")).next().unwrap_or_default().trim_start_matches('/').into()
}

/// By the names in `ImageSets/Main/train.txt` and the like.
fn splits(folder: &Folder) -> anyhow::Result<HashMap<String, Split>> {
    let is_list =
        |path: &&PathBuf| has_ending(path, &["txt"]) && folder.folders_of(path).any(|name| name == "imagesets");
    let mut splits = HashMap::new();
    for path in folder.others.iter().filter(is_list) {
        let Some(split) = path.file_stem().and_then(|stem| split_of_word(&stem.to_string_lossy())) else { continue };
        for name in text(path)?.lines().map(key).filter(|name| !name.is_empty()) {
            if let Some(other) = splits.insert(name.clone(), split).filter(|&other| other != split) {
                bail!("{} lists `{name}`, which is also in the {other} split", path.display());
            }
        }
    }
    Ok(splits)
}

fn object(node: Node) -> anyhow::Result<Object> {
    let missing = |what: &str| format!("the object on line {} has no `{what}`", xml::line(node));
    let class = xml::text(node, "name").with_context(|| missing("name"))?;
    let sides = xml::children(node, "bndbox").next().with_context(|| missing("bndbox"))?;
    let side = |name| xml::number::<f32>(sides, name);
    // Pixels count from 1, and the last is part of the box.
    let bounds = Bounds::new([side("xmin")? - 1.0, side("ymin")? - 1.0].into(), [side("xmax")?, side("ymax")?].into());
    Ok(Object { class: class.into(), shape: Shape::Box(bounds) })
}
