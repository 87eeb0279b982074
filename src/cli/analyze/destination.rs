//! Where the marked copy of each input goes. None ever replaces an input, nor any other file without `--force`.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use image::ImageFormat;

use crate::files::{Encoder, Entry, Listing, MediaFile, PassedOver, has_media_ending};
use crate::os::new_file::refuse_to_replace;

const STILL_FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Bmp, ImageFormat::Tiff];

/// Tells one file from another, through links.
type Identity = (u64, u64);

pub struct Destinations {
    out: PathBuf,
    is_one_file: bool,
    pub may_replace: bool,
    inputs: HashSet<Identity>,
    taken: HashSet<PathBuf>,
}

fn identity(path: &Path) -> Option<Identity> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

pub fn refuse_to_overwrite(input: &Path, output: &Path) -> anyhow::Result<()> {
    ensure!(
        identity(input).is_none() || identity(input) != identity(output),
        "writing {} would destroy an input",
        output.display()
    );
    Ok(())
}

pub fn still_format(path: &Path) -> Option<ImageFormat> {
    ImageFormat::from_path(path).ok().filter(|format| STILL_FORMATS.contains(format))
}

impl Destinations {
    /// Refuses at once what is wrong whatever the inputs hold.
    pub fn new(out: &Path, listing: &Listing, may_replace: bool) -> anyhow::Result<Self> {
        let paths = || listing.entries.iter().flatten().map(|entry| &entry.path);
        let is_one_file = !out.is_dir() && (out.exists() || has_media_ending(out));
        let inputs = paths().filter_map(|path| identity(path)).collect();
        let destinations = Self { out: out.into(), is_one_file, may_replace, inputs, taken: HashSet::new() };
        if is_one_file {
            destinations.check(out)?;
            let is_input = |entry: &&Entry| !matches!(entry.open(&mut PassedOver::default()), Ok(None));
            let has_several =
                listing.entries.len() > 1 && listing.entries.iter().flatten().filter(is_input).nth(1).is_some();
            ensure!(
                !has_several,
                "--render {} names one file, but there are several inputs; name a folder",
                out.display()
            );
        } else if let Some(folder) = identity(out) {
            // Marked copies among the originals would be analysed the next time.
            let holds =
                |path: &PathBuf| path.canonicalize().is_ok_and(|path| path.parent().and_then(identity) == Some(folder));
            let is_below = |entry: &Entry| {
                identity(&out.join(&entry.name)).is_some_and(|file| Some(file) == identity(&entry.path))
            };
            let has_inputs = paths().any(holds) || listing.entries.iter().flatten().any(is_below);
            ensure!(!has_inputs, "--render {} holds inputs; name another folder", out.display());
        }
        Ok(destinations)
    }

    /// For a video, or for a still of one page.
    pub fn of_file(&mut self, entry: &Entry, media: &MediaFile) -> anyhow::Result<PathBuf> {
        let is_video = media.playback().is_some();
        if !self.is_one_file {
            return self.claim(&self.out.join(&entry.name), if is_video { "mp4" } else { "png" });
        }
        let fits = if is_video { Encoder::can_write(&self.out) } else { still_format(&self.out).is_some() };
        ensure!(
            fits,
            "--render {}: an image renders to .png, .jpg, .bmp or .tif, and a video to .mp4, .mov, .mkv or .avi",
            self.out.display()
        );
        Ok(self.out.clone())
    }

    /// For one page of several. `file` is what [`Self::of_file`] gave.
    pub fn of_page(&mut self, file: &Path, number: u64) -> anyhow::Result<PathBuf> {
        let ending = file.extension().unwrap_or_default().to_string_lossy();
        self.claim(file, &format!("page-{number}.{ending}"))
    }

    /// A name with this ending that no other copy has.
    fn claim(&mut self, path: &Path, ending: &str) -> anyhow::Result<PathBuf> {
        let numbered = (2..).map(|number| path.with_extension(format!("{number}.{ending}")));
        let mut names = [path.with_extension(ending), path.with_added_extension(ending)].into_iter().chain(numbered);
        let name = names.find(|name| self.taken.insert(name.clone())).expect("there is always another number");
        self.check(&name)?;
        Ok(name)
    }

    fn check(&self, path: &Path) -> anyhow::Result<()> {
        let is_input = identity(path).is_some_and(|file| self.inputs.contains(&file));
        ensure!(!is_input, "writing {} would destroy an input", path.display());
        Ok(refuse_to_replace(path, self.may_replace)?)
    }
}
