//! The folder for the masks and frames that a manifest needs and its export does not have as files.

use std::path::{Path, PathBuf};

use anyhow::Context;
use endocart::files;
use image::{GrayImage, ImageFormat};

/// Its name, which gets a number if an earlier manifest has one already.
pub const DERIVED: &str = "manifest-files";

/// The folder is made for its first file, and removed again unless it is kept.
pub struct Derived {
    folder: PathBuf,
    count: usize,
    is_kept: bool,
}

impl Derived {
    pub fn new(root: &Path) -> Self {
        let mut names = std::iter::once(DERIVED.into()).chain((2..).map(|number| format!("{DERIVED}-{number}")));
        let name =
            names.find(|name| root.join(name).symlink_metadata().is_err()).expect("there is always another number");
        Self { folder: root.join(name), count: 0, is_kept: false }
    }

    pub fn save_mask(&mut self, image: &Path, mask: &GrayImage) -> anyhow::Result<PathBuf> {
        let mut png = std::io::Cursor::new(Vec::new());
        mask.write_to(&mut png, ImageFormat::Png)?;
        self.save("masks", image, "", png.get_ref())
    }

    /// The file's name starts with a number of its own, and goes on with the stem of `origin` and with `suffix`.
    pub fn save(&mut self, kind: &str, origin: &Path, suffix: &str, bytes: &[u8]) -> anyhow::Result<PathBuf> {
        /// File systems allow 255 bytes.
        const MAX_STEM_LETTERS: usize = 50;
        self.count += 1;
        let stem = files::display_name(origin.file_stem().unwrap_or_default().as_ref());
        let stem: String = stem.chars().take(MAX_STEM_LETTERS).collect();
        let ending = image::guess_format(bytes).map_or("png", |format| format.extensions_str()[0]);
        let path = self.folder.join(kind).join(format!("{:06}-{stem}{suffix}.{ending}", self.count));
        let written = std::fs::create_dir_all(self.folder.join(kind)).and_then(|()| std::fs::write(&path, bytes));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub fn keep(mut self) {
        self.is_kept = true;
    }
}

impl Drop for Derived {
    fn drop(&mut self) {
        if !self.is_kept && self.count > 0 {
            let _ = std::fs::remove_dir_all(&self.folder);
        }
    }
}
