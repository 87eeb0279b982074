//! From the paths on the command line to files, each with the place for its marked copy.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::video::Output;

/// What is taken from a folder. A file that is named outright is tried whatever its ending.
const STILLS: [&str; 6] = ["png", "jpg", "jpeg", "bmp", "tif", "tiff"];
const VIDEOS: [&str; 14] =
    ["mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "ts", "mts", "m2ts", "wmv", "mxf", "y4m"];

pub struct Input {
    pub path: PathBuf,
    pub is_still: bool,
    pub render: Option<PathBuf>,
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Tells one file from another, through links.
fn identity(path: &Path) -> Option<(u64, u64)> {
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

/// A path that cannot be read gives an error in its place, so that the others are still done.
pub fn list(paths: &[PathBuf], render: Option<&Path>) -> anyhow::Result<Vec<anyhow::Result<Input>>> {
    let mut found: Vec<anyhow::Result<(Input, PathBuf)>> = paths.iter().flat_map(|root| walk(root, render)).collect();
    let Some(out) = render else { return Ok(found.into_iter().map(|found| Ok(found?.0)).collect()) };
    if !out.is_dir() && (ends_in(out, &STILLS) || ends_in(out, &VIDEOS)) {
        ensure!(
            found.len() == 1,
            "--render {} names one file, but there are {} inputs; name a folder",
            out.display(),
            found.len()
        );
        if let Ok((input, _)) = &mut found[0] {
            let fits = if input.is_still { ends_in(out, &STILLS) } else { Output::can_record_to(out) };
            ensure!(
                fits,
                "--render {}: an image renders to an image, and a video to .mp4, .mov, .mkv or .avi",
                out.display()
            );
            refuse_to_overwrite(&input.path, out)?;
            input.render = Some(out.into());
        }
    } else {
        let folder = identity(out);
        let mut taken = HashSet::new();
        for (input, name) in found.iter_mut().flatten() {
            // Marked copies among the originals would replace some, and be analysed the next time.
            let beside = input.path.canonicalize().ok().and_then(|path| identity(path.parent()?));
            ensure!(
                folder.is_none() || folder != beside,
                "--render {} holds inputs; name another folder",
                out.display()
            );
            let ending = if input.is_still { "png" } else { "mp4" };
            let path = out.join(&name);
            let numbered = (2..).map(|number| path.with_extension(format!("{number}.{ending}")));
            let mut names =
                [path.with_extension(ending), path.with_added_extension(ending)].into_iter().chain(numbered);
            input.render = names.find(|path| taken.insert(path.clone()));
        }
        let sources: HashSet<_> = found.iter().flatten().filter_map(|(input, _)| identity(&input.path)).collect();
        let clash = taken.iter().find(|path| identity(path).is_some_and(|file| sources.contains(&file)));
        ensure!(clash.is_none(), "--render {} holds inputs; name another folder", out.display());
    }
    Ok(found.into_iter().map(|found| Ok(found?.0)).collect())
}

/// The files at or under `root`, in order, each with its name relative to `root`.
fn walk(root: &Path, render: Option<&Path>) -> Vec<anyhow::Result<(Input, PathBuf)>> {
    let renders = render.and_then(identity);
    let is_wanted = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if entry.depth() == 0 {
            true
        } else if entry.file_type().is_dir() {
            // Our own earlier output bears markers, which no model may see.
            !is_hidden && (renders.is_none() || identity(entry.path()) != renders)
        } else {
            !is_hidden && (ends_in(entry.path(), &STILLS) || ends_in(entry.path(), &VIDEOS))
        }
    };
    let input = |entry: Result<DirEntry, walkdir::Error>| {
        let entry = entry?;
        let name = if entry.depth() == 0 { entry.file_name().as_ref() } else { entry.path().strip_prefix(root)? };
        let is_still =
            ends_in(entry.path(), &STILLS) || (!ends_in(entry.path(), &VIDEOS) && looks_like_a_still(entry.path())?);
        Ok((Input { path: entry.path().into(), is_still, render: None }, name.into()))
    };
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let files: Vec<_> =
        entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir())).map(input).collect();
    if files.is_empty() { vec![Err(anyhow!("{} holds no images or videos", root.display()))] } else { files }
}

fn looks_like_a_still(path: &Path) -> anyhow::Result<bool> {
    let reader = image::ImageReader::open(path).and_then(image::ImageReader::with_guessed_format);
    Ok(reader
        .with_context(|| format!("cannot read {}", path.display()))?
        .format()
        .is_some_and(|format| format.reading_enabled()))
}
