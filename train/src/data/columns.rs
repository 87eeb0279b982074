//! A manifest's header: where it is, and which column is which.

use std::collections::HashMap;

use anyhow::{bail, ensure};
use csv::StringRecord;

pub const COLUMNS: [&str; 12] =
    ["image", "mask", "label", "group", "split", "x", "y", "width", "height", "wall", "frame", "mask_value"];
/// What other people call a column, in the form that [`bare`] gives.
const OTHER_NAMES: [(&str, &[&str]); 7] = [
    ("group", &["patient", "pat", "pid", "subject", "case", "study", "sequence", "seq", "video", "procedure", "exam"]),
    ("mask", &["segmentation", "seg", "annotation", "gt", "groundtruth", "lesionmask", "polypmask"]),
    ("label", &["class", "classe", "category", "categorie", "diagnosi", "histology", "pathology", "target"]),
    ("x", &["xmin", "x0", "x1", "left", "bbox", "box"]),
    ("y", &["ymin", "y0", "y1", "top"]),
    ("wall", &["wallmask"]),
    ("frame", &["framenumber", "frameindex", "page"]),
];
/// In a shorter name, one changed letter is likelier to make another word than a slip.
const MIN_LETTERS_FOR_A_SLIP: usize = 4;

pub struct Columns {
    known: HashMap<&'static str, usize>,
    /// Each unknown heading that looks meant for a column, with its place and that column.
    near_misses: Vec<(String, usize, &'static str)>,
}

/// The number of lines above the header, and the separator that it uses.
pub fn find_header(lines: &[&str]) -> Option<(usize, u8)> {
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

impl Columns {
    pub fn of(header: &StringRecord) -> anyhow::Result<Self> {
        let mut columns = Self { known: HashMap::new(), near_misses: Vec::new() };
        for (index, heading) in header.iter().map(str::trim).enumerate() {
            if let Some(name) = COLUMNS.into_iter().find(|name| name.eq_ignore_ascii_case(heading)) {
                ensure!(columns.known.insert(name, index).is_none(), "it has two `{name}` columns");
            } else if let Some(meant) = meant_column(heading) {
                columns.near_misses.push((heading.into(), index, meant));
            }
        }
        Ok(columns)
    }

    /// Empty if there is no such column.
    pub fn cell<'a>(&self, record: &'a StringRecord, name: &str) -> &'a str {
        self.known.get(name).and_then(|&index| record.get(index)).unwrap_or_default().trim()
    }

    /// Other columns are ignored, which would lose the masks under `masks` or leak the patients under `patient`. Such a
    /// column does no harm beside a filled one of the right name.
    pub fn refuse_near_misses(&self, records: &[StringRecord]) -> anyhow::Result<()> {
        let is_filled = |name: &str| records.iter().any(|record| !self.cell(record, name).is_empty());
        for (heading, index, meant) in &self.near_misses {
            let has_content = records.iter().any(|record| record.get(*index).is_some_and(|cell| !cell.is_empty()));
            let is_needed = match *meant {
                "x" | "y" => !is_filled(meant) && !is_filled("mask"),
                _ => !is_filled(meant),
            };
            if has_content && is_needed {
                bail!(
                    "the column `{heading}` would be ignored. Rename it to `{meant}` if it means that, or else to \
                     something like `note`"
                );
            }
        }
        Ok(())
    }
}

fn meant_column(heading: &str) -> Option<&'static str> {
    let heading = bare(heading);
    let is_meant = |&(column, others): &(&str, &[&str])| {
        let is_slip = column.len() >= MIN_LETTERS_FOR_A_SLIP
            && heading.starts_with(&column[..1])
            && strsim::damerau_levenshtein(&heading, column) <= 1;
        heading == column || is_slip || others.contains(&heading.as_str())
    };
    OTHER_NAMES.into_iter().find(is_meant).map(|(column, _)| column)
}

/// `Patient ID`, `patient_no` and `patients` are all `patient`.
fn bare(heading: &str) -> String {
    let letters: String = heading.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect();
    let endings = ["filename", "filepath", "path", "file", "name", "number", "code", "id", "no", "nr", "s"];
    let is_whole_word = OTHER_NAMES.iter().any(|(_, others)| others.contains(&letters.as_str()));
    let stem = endings.iter().find_map(|ending| letters.strip_suffix(ending)).filter(|_| !is_whole_word);
    stem.unwrap_or(&letters).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_is_a_near_miss_only_if_it_looks_meant_for_a_column() {
        for (meant, headings) in [
            (Some("group"), &["patient", "Patient ID", "case_no", "groups", "gruop", "PID"][..]),
            (Some("mask"), &["masks", "mask_path", "Mask file", "ground truth"]),
            (Some("label"), &["class", "Classes", "class_name", "lable", "diagnosis", "categories"]),
            (None, &["note", "age", "weight", "task", "size", "hospital", "id", "", "unused"]),
        ] {
            headings.iter().for_each(|heading| assert_eq!(meant_column(heading), meant, "{heading}"));
        }
    }
}
