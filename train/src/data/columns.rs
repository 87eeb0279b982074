//! Which column of a manifest is which.

use std::collections::HashMap;

use anyhow::ensure;
use endocart::text::table::{Row, Table};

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

/// The place of each of [`COLUMNS`] that a manifest has.
pub struct Columns(HashMap<&'static str, usize>);

impl Columns {
    pub fn of(table: &Table) -> anyhow::Result<Self> {
        let mut places = HashMap::new();
        for name in COLUMNS {
            places.extend(table.column(&[name])?.map(|place| (name, place)));
        }
        Ok(Self(places))
    }

    /// Empty if there is no such column.
    pub fn cell<'a>(&self, record: &'a Row, name: &str) -> &'a str {
        record.cell(self.0.get(name).copied())
    }

    /// Other columns are ignored, which would lose the masks under `masks` or leak the patients under `patient`. Such a
    /// column does no harm beside a filled one of the right name.
    pub fn refuse_near_misses(&self, headings: &[String], records: &[Row]) -> anyhow::Result<()> {
        let is_filled = |name: &str| records.iter().any(|record| !self.cell(record, name).is_empty());
        for (place, heading) in headings.iter().enumerate() {
            let Some(meant) = meant_column(heading) else { continue };
            let has_content = records.iter().any(|record| !record.cell(Some(place)).is_empty());
            let is_box_beside_masks = ["x", "y"].contains(&meant) && is_filled("mask");
            ensure!(
                !has_content || is_filled(meant) || is_box_beside_masks,
                "the column `{heading}` would be ignored. Rename it to `{meant}` if it means that, or else to something \
                 like `note`"
            );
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
