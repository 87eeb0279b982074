//! What the two XML formats share.

use std::path::Path;
use std::str::FromStr;

use anyhow::Context;
use roxmltree::{Document, Node};

/// Hands a file's root element to `read`, and names the file in any error.
pub fn read<T>(path: &Path, read: impl FnOnce(Node) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let text = super::text(path)?;
    let document = Document::parse(text.trim_start()).with_context(|| format!("cannot read {}", path.display()))?;
    read(document.root_element()).with_context(|| path.display().to_string())
}

pub fn children<'a, 'b>(node: Node<'a, 'b>, name: &'static str) -> impl Iterator<Item = Node<'a, 'b>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

/// The text of the first child of this name, unless it is empty.
pub fn text<'a>(node: Node<'a, '_>, name: &'static str) -> Option<&'a str> {
    children(node, name).next()?.text().map(str::trim).filter(|text| !text.is_empty())
}

/// An attribute, or else the text of a child.
pub fn number<T: FromStr>(node: Node, name: &'static str) -> anyhow::Result<T> {
    let found = node.attribute(name).or_else(|| text(node, name)).and_then(|text| text.trim().parse().ok());
    found.with_context(|| format!("`{name}` is missing or no number on line {}", line(node)))
}

/// It counts from the start of the file, so it is only for messages.
pub fn line(node: Node) -> u32 {
    node.document().text_pos_at(node.range().start).row
}

/// `None` if the tool wrote none, or zeros.
pub fn size(node: Node) -> Option<(u32, u32)> {
    let side = |name| node.attribute(name).or_else(|| text(node, name))?.parse::<f32>().ok().filter(|&side| side > 0.0);
    Some((side("width")? as u32, side("height")? as u32))
}
