//! Writes a file so that a reader, or a cart that loses power, finds the old one or the whole new one.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

/// No write takes this long, so an older draft was cut off.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub fn write(path: &Path, parts: &[&[u8]], mode: u32) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let prefix = format!(".{}.draft-", path.file_name().unwrap_or_default().display());
    fs::create_dir_all(folder)?;
    remove_abandoned(folder, &prefix);
    let mut draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    parts.iter().try_for_each(|part| draft.write_all(part))?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(folder)?.sync_all()
}

fn remove_abandoned(folder: &Path, prefix: &str) {
    let drafts = fs::read_dir(folder).into_iter().flatten().flatten();
    for draft in drafts.filter(|file| file.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let modified = draft.metadata().and_then(|metadata| metadata.modified());
        // A cart with no clock battery may find its files in the future.
        let age = modified.map(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()));
        if age.is_ok_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(draft.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_that_a_power_cut_left_is_cleared_away_and_one_in_progress_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let [file, old, new] = ["a", ".a.draft-old", ".a.draft-new"].map(|name| folder.path().join(name));
        File::create(&old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        File::create(&new).unwrap();
        write(&file, &[b"one", b"two"], 0o644).unwrap();
        assert_eq!((fs::read(file).unwrap(), old.exists(), new.exists()), (b"onetwo".to_vec(), false, true));
    }
}
