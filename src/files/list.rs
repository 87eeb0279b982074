//! Lists the files under the paths that a user names, and counts what is passed over.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{FileError, MediaFile, Problem, has_media_ending};

pub struct Entry {
    pub path: PathBuf,
    /// Its path within the folder that was named, or else its file name.
    pub name: PathBuf,
    is_named_outright: bool,
}

pub struct Listing {
    /// In order of name. What cannot be listed gives an error in its place, so that the rest can still be done.
    pub entries: Vec<Result<Entry, FileError>>,
    pub passed_over: PassedOver,
}

/// Counts by kind, each with the first of that kind.
#[derive(Default)]
pub struct PassedOver(BTreeMap<String, (usize, PathBuf)>);

impl Listing {
    /// Folders are searched recursively, apart from hidden ones and the folder `skipped`.
    pub fn of(roots: &[PathBuf], skipped: Option<&Path>) -> Self {
        let skipped = skipped.and_then(|folder| folder.canonicalize().ok());
        let mut listing = Self { entries: Vec::new(), passed_over: PassedOver::default() };
        for root in roots {
            listing.walk(root, skipped.as_deref());
        }
        listing
    }

    fn walk(&mut self, root: &Path, skipped: Option<&Path>) {
        let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    let cause = error.into_io_error().unwrap_or(rustix::io::Errno::LOOP.into());
                    self.entries.push(Err(FileError::new(&path, cause.into())));
                    continue;
                }
            };
            let path = entry.path();
            let is_root = entry.depth() == 0;
            let is_hidden = !is_root && entry.file_name().as_encoded_bytes().starts_with(b".");
            if is_hidden {
                self.passed_over.add("hidden".into(), path);
            }
            if entry.file_type().is_dir() {
                let is_skipped = !is_root && skipped.is_some() && path.canonicalize().ok().as_deref() == skipped;
                if is_skipped {
                    self.passed_over.add("folder for results".into(), path);
                }
                if is_hidden || is_skipped {
                    walk.skip_current_dir();
                }
            } else if !is_hidden {
                let name = if is_root { entry.file_name().as_ref() } else { path.strip_prefix(root).unwrap_or(path) };
                self.entries.push(Ok(Entry { path: path.into(), name: name.into(), is_named_outright: is_root }));
            }
        }
    }
}

impl Entry {
    /// `None` for a file in a folder that neither holds pictures nor claims to. That is counted as passed over.
    pub fn open(&self, passed_over: &mut PassedOver) -> Result<Option<MediaFile>, FileError> {
        let is_expected = self.is_named_outright || has_media_ending(&self.path);
        match MediaFile::open(&self.path) {
            Err(FileError { problem: Problem::NotMedia, .. }) if !is_expected => {
                passed_over.add_file(&self.path);
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }
}

impl PassedOver {
    /// Counts it by its ending.
    pub fn add_file(&mut self, path: &Path) {
        let ending = path.extension().map(|ending| format!(".{}", ending.to_string_lossy().to_lowercase()));
        self.add(ending.unwrap_or("without an ending".into()), path);
    }

    fn add(&mut self, kind: String, path: &Path) {
        self.0.entry(kind).or_insert_with(|| (0, path.into())).0 += 1;
    }

    pub fn count(&self) -> usize {
        self.0.values().map(|(count, _)| count).sum()
    }

    /// Says what was passed over, if anything was.
    pub fn announce(&self) {
        if self.count() > 0 {
            log::warn!("{self}");
        }
    }
}

impl fmt::Display for PassedOver {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(kind, (count, first)): (&String, &(usize, PathBuf))| {
            let more = if *count > 1 { ", ..." } else { "" };
            format!("{count} {kind} ({}{more})", display_name(first))
        };
        let kinds: Vec<_> = self.0.iter().map(describe).collect();
        write!(f, "passed over {}: {}", self.count(), kinds.join(", "))
    }
}

/// A path as text. Bytes that are not UTF-8 are read as Latin-1, which keeps two such names apart.
pub fn display_name(path: &Path) -> String {
    let chunks = path.as_os_str().as_encoded_bytes().utf8_chunks();
    chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| char::from(byte)))).collect()
}
