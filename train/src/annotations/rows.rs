//! From annotated pictures to a manifest's rows: one for each class in a picture, with its mask or its boxes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use endocart::files::{self, MediaFile};
use endocart::model::card::{ANY_LESION, is_no_lesion};

use super::derived::Derived;
use super::folder::Folder;
use super::shape::{self, Shape};
use super::{Annotated, Picture, all_or_faults, groups};
use crate::data::frames;
use crate::data::manifest::{Label, Lesion, Row, Split};

/// Also gives the classes that the rows' labels count in. Objects of the `ignored` classes are left out.
pub fn of(
    mut annotated: Vec<Annotated>,
    folder: &mut Folder,
    derived: &mut Derived,
    ignored: &[String],
) -> anyhow::Result<(Vec<Row>, Vec<String>)> {
    refuse_repeats(&annotated)?;
    let all_classes = classes(&annotated);
    if let Some(unknown) = ignored.iter().find(|name| !all_classes.iter().any(|class| class.eq_ignore_ascii_case(name)))
    {
        bail!("--ignore {unknown}: the classes are {all_classes:?}");
    }
    let is_lesion = |class: &str| !is_no_lesion(class) && !ignored.iter().any(|name| name.eq_ignore_ascii_case(class));
    for one in &mut annotated {
        one.objects.retain(|object| is_lesion(&object.class));
        folder.mark_used(one.file());
        for object in &one.objects {
            if let Shape::MaskFile(path) = &object.shape {
                folder.mark_used(path);
            }
        }
    }
    let classes = classes(&annotated);
    ensure!(!classes.is_empty(), "no image in {} has an annotated lesion", folder.root.display());

    let groups = groups::of(&annotated, folder, &all_classes);
    let frames = extract_frames(&annotated, derived)?;
    let rows = all_or_faults(annotated.iter().zip(groups).map(|(one, group)| {
        let image = match &one.picture {
            Picture::File(path) => path.clone(),
            Picture::Frame(video, number) => frames[&(video.as_path(), *number)].clone(),
            Picture::Embedded(bytes) => derived.save("images", &one.source, "", bytes)?,
        };
        let row = Row::new(image, group, one.split.unwrap_or(Split::Train));
        rows_of(one, &row, &classes, derived).with_context(|| format!("{}: {}", one.source.display(), row.name()))
    }))?;
    Ok((rows.into_iter().flatten().collect(), classes))
}

fn classes(annotated: &[Annotated]) -> Vec<String> {
    let names: BTreeSet<_> = annotated.iter().flat_map(|one| &one.objects).map(|object| &object.class).collect();
    names.into_iter().cloned().collect()
}

/// Two annotations of one picture may disagree, or put it on both sides of a split.
fn refuse_repeats(annotated: &[Annotated]) -> anyhow::Result<()> {
    let mut sources: HashMap<&Picture, &Path> = HashMap::new();
    let checks = annotated.iter().map(|one| {
        let Some(first) = sources.insert(&one.picture, &one.source) else { return Ok(()) };
        bail!("{} is annotated twice, in {} and in {}", one.file().display(), first.display(), one.source.display())
    });
    all_or_faults(checks).map(drop)
}

/// Writes each annotated frame as a still, with one pass through each video.
fn extract_frames<'a>(
    annotated: &'a [Annotated],
    derived: &mut Derived,
) -> anyhow::Result<HashMap<(&'a Path, u64), PathBuf>> {
    let mut wanted: BTreeMap<&Path, BTreeSet<u64>> = BTreeMap::new();
    for one in annotated {
        if let Picture::Frame(video, number) = &one.picture {
            wanted.entry(video).or_default().insert(*number);
        }
    }
    let mut stills = HashMap::new();
    for (video, numbers) in wanted {
        let count = frames::extract(MediaFile::open(video)?, Some(&numbers), |number, png| {
            stills.insert((video, number), derived.save("frames", video, &format!("-frame-{number}"), png)?);
            Ok(())
        })?;
        log::info!("took the {} annotated frames of the {count} in {}", numbers.len(), video.display());
    }
    Ok(stills)
}

/// `blank` is the picture's row without a label.
fn rows_of(one: &Annotated, blank: &Row, classes: &[String], derived: &mut Derived) -> anyhow::Result<Vec<Row>> {
    let size = files::still_size(&blank.image)?;
    if let Some(stated) = one.size.filter(|&stated| stated != size) {
        let hint = if stated == (size.1, size.0) { " once it is turned as its EXIF orientation says" } else { "" };
        bail!("it was annotated at {}x{}, but measures {}x{}{hint}", stated.0, stated.1, size.0, size.1);
    }
    if one.objects.is_empty() {
        return Ok(vec![Row { label: Label::Normal, ..blank.clone() }]);
    }
    let mut by_class: BTreeMap<usize, Vec<Shape>> = BTreeMap::new();
    let tags: Vec<_> = one.objects.iter().filter(|object| matches!(object.shape, Shape::Tag)).collect();
    for object in &one.objects {
        // A picture's only tag says what kind its polyp is.
        let name = match tags[..] {
            [tag] if object.class.eq_ignore_ascii_case(ANY_LESION) => &tag.class,
            _ => &object.class,
        };
        let class = classes.binary_search(name).expect("the classes are those of the objects");
        let shape = object.shape.in_pixels(size).with_context(|| format!("its `{}`", object.class))?;
        by_class.entry(class).or_default().push(shape);
    }
    let row = |(class, mut shapes): (usize, Vec<Shape>)| {
        shapes.retain(|shape| !matches!(shape, Shape::Tag));
        let boxes: Option<Vec<_>> = shapes.iter().map(|shape| shape.as_box().map(Lesion::Box)).collect();
        let lesion = match boxes {
            Some(boxes) => Lesion::Several(boxes),
            None => Lesion::Mask(derived.save_mask(&blank.image, &shape::mask(&shapes, size)?)?),
        };
        Ok(Row { label: Label::Class(class), lesion, ..blank.clone() })
    };
    by_class.into_iter().map(row).collect()
}
