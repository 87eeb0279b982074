//! Which of a foreign model's classes are lesions.

use anyhow::{Context, ensure};

use super::source::Source;
use super::{Notes, Options};
use crate::model::card::{MAX_CLASSES, is_no_lesion};

/// What data sets of endoscopy label besides lesions.
const OTHER_THINGS: [&str; 12] = [
    "instrument",
    "tool",
    "forceps",
    "snare",
    "bubble",
    "stool",
    "artefact",
    "artifact",
    "specularity",
    "saturation",
    "blur",
    "contrast",
];

pub struct Lesions {
    /// Their places among the model's classes.
    pub indices: Vec<usize>,
    /// Empty unless there are several, and they have names to show.
    pub names: Vec<String>,
}

/// The names that the user or the file gives the model's `count` classes.
pub fn names(source: &Source, options: &Options, count: usize) -> anyhow::Result<Option<Vec<String>>> {
    if !options.classes.is_empty() {
        ensure!(options.classes.len() == count, "--classes must name each of the model's {count} classes");
        return Ok(Some(options.classes.clone()));
    }
    Ok(source.metadata("names").map(quoted).filter(|names| names.len() == count))
}

fn is_lesion_name(name: &str) -> bool {
    let name = name.to_lowercase();
    !is_no_lesion(&name) && !OTHER_THINGS.iter().any(|thing| name.starts_with(thing))
}

/// The quoted parts of a Python value such as `{0: 'polyp', 1: "Crohn's"}`.
fn quoted(mut text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    while let Some(start) = text.find(['\'', '"'])
        && let Some((part, rest)) = text[start + 1..].split_once(&text[start..=start])
    {
        parts.push(part.into());
        text = rest;
    }
    parts
}

impl Lesions {
    /// Without names or `--lesions`, each of the `count` classes is one.
    pub fn choose(
        names: Option<Vec<String>>,
        count: usize,
        options: &Options,
        notes: &mut Notes,
    ) -> anyhow::Result<Self> {
        let is_named = names.is_some();
        let names = names.unwrap_or_else(|| (0..count).map(|class| class.to_string()).collect());
        let find = |wanted: &String| {
            let by_name = names.iter().position(|name| name.eq_ignore_ascii_case(wanted.trim()));
            let found = by_name.or(wanted.trim().parse().ok().filter(|&class| class < count));
            found.with_context(|| format!("--lesions {wanted}: the model's classes are {names:?}"))
        };
        let mut indices = options.lesions.iter().map(find).collect::<anyhow::Result<Vec<_>>>()?;
        indices.sort_unstable();
        indices.dedup();
        let is_guessed = indices.is_empty();
        if is_guessed {
            indices = (0..count).filter(|&class| count == 1 || is_lesion_name(&names[class])).collect();
        }
        ensure!(
            (1..=MAX_CLASSES).contains(&indices.len()),
            "say with --lesions which of its classes, at most {MAX_CLASSES}, are lesions: {names:?}"
        );
        let chosen: Vec<String> = indices.iter().map(|&class| names[class].clone()).collect();
        if is_guessed && count > 1 {
            notes.assumed(format!("that of the classes {names:?}, {chosen:?} are lesions"), "--lesions");
        }
        Ok(Self { names: if is_named && chosen.len() > 1 { chosen } else { Vec::new() }, indices })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_from_a_python_dictionary() {
        assert_eq!(quoted(r#"{0: 'polyp', 1: "Crohn's, mild", 2: 'é'}"#), ["polyp", "Crohn's, mild", "é"]);
        assert_eq!(quoted("{0: 'cut sho"), [""; 0]);
    }
}
