//! Names and finds a procedure's folder.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::procedure::record::Record;

/// Only the owner's group may read what is stored.
const FOLDER_MODE: u32 = 0o750;
pub(super) const FILE_MODE: u32 = 0o640;
/// What means something to a shell or to some file system is written as in a URL.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
/// Leaves room for the rest of a name within the 255 bytes that file systems allow.
const MAX_ESCAPED_BYTES: usize = 150;

/// The user's text as part of a file's name. A long one is cut short.
pub fn escape(text: &str) -> String {
    let mut escaped: String = utf8_percent_encode(text, ESCAPED).collect();
    escaped.truncate(MAX_ESCAPED_BYTES);
    escaped
}

pub(super) fn name(record: &Record) -> String {
    match &record.study_id {
        Some(study_id) => format!("{}_{}", record.id, escape(study_id.as_str())),
        None => record.id.clone(),
    }
}

/// Makes the record's folder, or renames the one that it had before it got its study id.
pub(super) fn prepare(root: &Path, record: &Record) -> io::Result<PathBuf> {
    let folder = root.join(name(record));
    if folder.is_dir() {
        return Ok(folder);
    }
    create(root)?;
    let unnamed = root.join(&record.id);
    if unnamed.is_dir() { fs::rename(unnamed, &folder) } else { create(&folder) }?;
    File::open(root)?.sync_all()?;
    Ok(folder)
}

/// Its parent is not made: that would put a disk which is not mounted on the system's own.
pub(super) fn create(folder: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(FOLDER_MODE).create(folder) {
        Err(_) if folder.is_dir() => Ok(()),
        made => made,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_one_harmless_name() {
        assert_eq!(escape("=1+1<b>../x"), "%3D1%2B1%3Cb%3E%2E%2E%2Fx");
        assert_eq!(escape("CADe-07_b"), "CADe-07_b");
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let text: String = (0..rng.usize(..100)).map(|_| rng.char('\0'..'\u{900}')).collect();
            let name = escape(&text);
            assert!(
                name.len() < 200 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"%-_".contains(&byte))
            );
        }
    }
}
