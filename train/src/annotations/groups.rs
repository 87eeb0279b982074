//! Which pictures belong together, as far as an export shows it. No annotation format names the patient.

use std::collections::BTreeSet;

use super::folder::{Folder, PICTURE_FOLDERS, key, split_of_folder};
use super::{Annotated, Picture};

/// Folders that tools make or that sort by finding, and that say nothing of the patient.
const TOOLS_FOLDERS: [&str; 8] = ["default", "data", "normal", "background", "polyp", "polyps", "positive", "negative"];
/// Roboflow names each augmented copy of an image `NAME.rf.HASH.jpg`.
const COPY_MARK: &str = ".rf.";

/// A group for each picture: the first folder that tells pictures apart, or else its video, or else the picture itself.
pub fn of(annotated: &[Annotated], folder: &Folder, classes: &[String]) -> Vec<String> {
    let is_telling = |name: &String| {
        let is_tools = PICTURE_FOLDERS.iter().chain(&TOOLS_FOLDERS).any(|known| known == name);
        let is_class = classes.iter().any(|class| class.eq_ignore_ascii_case(name));
        !is_tools && !is_class && split_of_folder(name).is_none()
    };
    let folders: Vec<Vec<String>> =
        annotated.iter().map(|one| folder.folders_of(one.file()).filter(is_telling).collect()).collect();
    let differ_at = |depth: usize| folders.iter().map(|names| names.get(depth)).collect::<BTreeSet<_>>().len() > 1;
    let depth = (0..folders.iter().map(Vec::len).max().unwrap_or(0)).find(|&depth| differ_at(depth));

    let mut alone = 0;
    let group = |(one, folders): (&Annotated, &Vec<String>)| {
        let name = key(folder.relative(one.file()));
        match depth.and_then(|depth| folders.get(depth)) {
            // With its slash, a spreadsheet does not take `007` for a number.
            Some(patient) => format!("{patient}/"),
            None if matches!(one.picture, Picture::Frame(..)) => name,
            None => sequence(&name).filter(|_| one.split.is_none()).unwrap_or_else(|| {
                alone += 1;
                name.split(COPY_MARK).next().unwrap_or(&name).into()
            }),
        }
    };
    let groups = annotated.iter().zip(&folders).map(group).collect();
    if alone > 0 {
        log::warn!(
            "{alone} images lie in no patient's folder, so each counts as a patient; fill in `group` if some share one"
        );
    }
    groups
}

/// For a name such as `case7_frame_0012.jpg`, what the frames of its video have in common.
fn sequence(name: &str) -> Option<String> {
    let (video, rest) = name.rsplit_once("frame")?;
    let number = rest.trim_start_matches(['_', '-']).split('.').next()?;
    number.parse::<u64>().ok().map(|_| format!("{video}frames"))
}
