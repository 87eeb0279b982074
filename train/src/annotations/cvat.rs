//! CVAT's own XML: shapes on images, or tracks through a video.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, ensure};
use endocart::pixels::geometry::Bounds;
use roxmltree::Node;

use super::folder::{Folder, split_of_file, split_of_word};
use super::shape::Shape;
use super::{Annotated, Object, all_or_faults, xml};

/// One video or set of images. The export of a project has several.
#[derive(Clone, Copy, Default)]
struct Task<'a> {
    video: Option<&'a str>,
    subset: &'a str,
    size: Option<(u32, u32)>,
    /// A project numbers the frames of all the tasks of a subset in one run.
    first_frame: u64,
}

pub fn read(path: &Path, folder: &Folder) -> anyhow::Result<Vec<Annotated>> {
    xml::read(path, |root| {
        let (whole, tasks) = tasks(root);
        let task_of = |id: Option<&str>| id.and_then(|id| tasks.get(id)).copied().unwrap_or(whole);
        let annotated = |picture, size, subset: &str, objects| {
            let split = split_of_word(subset).or_else(|| split_of_file(path));
            Annotated { source: path.into(), picture, size, split, objects }
        };
        let mut all = all_or_faults(xml::children(root, "image").map(|image| {
            let task = task_of(image.attribute("task_id"));
            let name = image.attribute("name").context("an image has no name")?;
            let subset = image.attribute("subset").unwrap_or(task.subset);
            let objects = image.children().filter(Node::is_element).map(|shape| object(shape, shape));
            let objects = objects.collect::<anyhow::Result<_>>()?;
            Ok(annotated(folder.find(name, path, subset, task.video)?, xml::size(image), subset, objects))
        }))?;

        // CVAT writes a track's shape for every frame, between its key frames too.
        let mut frames: BTreeMap<(Option<&str>, u64), Vec<Object>> = BTreeMap::new();
        for track in xml::children(root, "track") {
            for shape in track.children().filter(|shape| shape.is_element() && shape.attribute("outside") != Some("1"))
            {
                let frame = (track.attribute("task_id"), xml::number(shape, "frame")?);
                frames.entry(frame).or_default().push(object(track, shape)?);
            }
        }
        for ((id, number), objects) in frames {
            let task = task_of(id);
            let number = number.checked_sub(task.first_frame).context("a track lies before its task's first frame")?;
            let picture = folder.find(&format!("frame_{number:06}"), path, task.subset, task.video)?;
            all.push(annotated(picture, task.size, task.subset, objects));
        }
        Ok(all)
    })
}

/// What is said of the whole export, and of each task of a project by its id.
fn tasks<'a>(root: Node<'a, '_>) -> (Task<'a>, HashMap<&'a str, Task<'a>>) {
    let describe = |node: Node<'a, '_>| {
        let find = |name: &str| node.descendants().find(|inner| inner.has_tag_name(name));
        let text = |name| find(name)?.text().map(str::trim).filter(|text| !text.is_empty());
        let size = find("original_size").and_then(xml::size);
        Task { video: text("source"), subset: text("subset").unwrap_or_default(), size, first_frame: 0 }
    };
    let Some(meta) = xml::children(root, "meta").next() else { return Default::default() };
    let mut tasks = HashMap::new();
    let (mut first_frame, mut subset) = (0, "");
    for task in
        meta.descendants().filter(|node| node.has_tag_name("tasks")).flat_map(|list| xml::children(list, "task"))
    {
        let own = describe(task);
        if own.subset != subset {
            (first_frame, subset) = (0, own.subset);
        }
        tasks.extend(xml::text(task, "id").map(|id| (id, Task { first_frame, ..own })));
        let step = xml::text(task, "frame_filter").and_then(|filter| filter.strip_prefix("step=")?.parse::<u64>().ok());
        let [start, size] = ["start_frame", "size"].map(|name| xml::number::<u64>(task, name).unwrap_or(0));
        first_frame += start + step.unwrap_or(1) * size;
    }
    (describe(meta), tasks)
}

/// `owner` has the label: the shape's track, or else the shape itself.
fn object(owner: Node, node: Node) -> anyhow::Result<Object> {
    let class = owner.attribute("label").with_context(|| format!("line {} has no label", xml::line(owner)))?;
    let number = |name| xml::number::<f32>(node, name);
    let whole = |name| xml::number::<u32>(node, name);
    let degrees = if node.has_attribute("rotation") { number("rotation")? } else { 0.0 };
    let shape = match node.tag_name().name() {
        "box" => {
            let bounds = Bounds::new([number("xtl")?, number("ytl")?].into(), [number("xbr")?, number("ybr")?].into());
            Shape::turned_box(bounds, degrees)
        }
        "polygon" => Shape::polygon(&list(node, "points")?),
        "ellipse" => Shape::ellipse([number("cx")?, number("cy")?].into(), [number("rx")?, number("ry")?], degrees),
        "mask" => {
            let area = euclid::rect(whole("left")?, whole("top")?, whole("width")?, whole("height")?);
            Shape::Runs { area, lengths: list(node, "rle")?, is_by_column: false }
        }
        "tag" => Shape::Tag,
        other => Shape::WithoutArea(other.into()),
    };
    Ok(Object { class: class.trim().into(), shape })
}

/// The numbers of an attribute such as `10.5,20;30,40`.
fn list<T: std::str::FromStr>(node: Node, name: &str) -> anyhow::Result<Vec<T>> {
    let words = node.attribute(name).unwrap_or_default().split([',', ';']);
    let numbers: Vec<T> = words.clone().map_while(|word| word.trim().parse().ok()).collect();
    ensure!(numbers.len() == words.count(), "`{name}` is not a list of numbers on line {}", xml::line(node));
    Ok(numbers)
}
