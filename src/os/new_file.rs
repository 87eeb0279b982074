//! A result that is written beside its place, and takes that place only when it is whole.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// As for any new file, before the user's umask.
const MODE: u32 = 0o666;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{path} exists; choose another name, or replace it with --force")]
    Exists { path: PathBuf },
    #[error("cannot write {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
}

/// Dropped without [`Self::finish`], it leaves nothing behind.
pub struct NewFile {
    draft: NamedTempFile,
    path: PathBuf,
    may_replace: bool,
}

impl NewFile {
    pub fn create(path: &Path, may_replace: bool) -> Result<Self, WriteError> {
        refuse_to_replace(path, may_replace)?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = || {
            fs::create_dir_all(folder)?;
            tempfile::Builder::new().prefix(".draft-").permissions(Permissions::from_mode(MODE)).tempfile_in(folder)
        };
        let draft = create().map_err(|cause| WriteError::Io { path: path.into(), cause })?;
        Ok(Self { draft, path: path.into(), may_replace })
    }

    /// Writes a whole file at once.
    pub fn write(path: &Path, bytes: &[u8], may_replace: bool) -> Result<(), WriteError> {
        let file = Self::create(path, may_replace)?;
        io::Write::write_all(&mut file.file(), bytes).map_err(|cause| file.failure(cause))?;
        file.finish()
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    /// Names this file in an error from writing it.
    pub fn failure(&self, cause: io::Error) -> WriteError {
        WriteError::Io { path: self.path.clone(), cause }
    }

    pub fn finish(self) -> Result<(), WriteError> {
        let Self { draft, path, may_replace } = self;
        let moved = if may_replace { draft.persist(&path) } else { draft.persist_noclobber(&path) };
        moved.map(drop).map_err(|failure| WriteError::Io { path, cause: failure.error })
    }
}

pub fn refuse_to_replace(path: &Path, may_replace: bool) -> Result<(), WriteError> {
    if !may_replace && path.symlink_metadata().is_ok() {
        return Err(WriteError::Exists { path: path.into() });
    }
    Ok(())
}
