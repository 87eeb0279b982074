//! Single frames of videos, cines and stills of several pages.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Cursor, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};
use endocart::files::{self, MediaFile};
use image::ImageFormat;

use super::manifest::{Lesion, Row};

/// A row that names no frame stands for every frame of its file, up to this many.
const MAX_UNNAMED_FRAMES: u64 = 10_000;

/// A video can only be decoded from its start, and training reads in any order. So the frames that a manifest names are
/// decoded once, into a file that has no name and is gone when the program ends.
#[derive(Clone, Debug)]
pub struct Frame {
    pub number: u64,
    stored: Option<(Arc<File>, Range<u64>)>,
}

impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Frame {
    /// It has no pixels until it has been through [`store`].
    pub fn new(number: u64) -> Self {
        Self { number, stored: None }
    }

    pub fn png(&self) -> Option<std::io::Result<Vec<u8>>> {
        let (file, place) = self.stored.as_ref()?;
        let mut bytes = vec![0; (place.end - place.start) as usize];
        Some(file.read_exact_at(&mut bytes, place.start).map(|()| bytes))
    }
}

/// Calls `each` with the number and the PNG of each of the `wanted` frames, or of all. The whole file is read, since
/// damage shows only at its end.
pub fn extract(
    media: MediaFile,
    wanted: Option<&BTreeSet<u64>>,
    mut each: impl FnMut(u64, &[u8]) -> anyhow::Result<()>,
) -> anyhow::Result<u64> {
    let name = files::display_name(media.path());
    let mut count = 0;
    for picture in media {
        let picture = picture?;
        count += 1;
        ensure!(
            wanted.is_some() || count <= MAX_UNNAMED_FRAMES,
            "{name} has more than the limit of {MAX_UNNAMED_FRAMES} frames for one row; name each `frame` to use"
        );
        if wanted.is_none_or(|wanted| wanted.contains(&picture.number)) {
            let mut png = Cursor::new(Vec::new());
            picture.pixels.into_rgb().write_to(&mut png, ImageFormat::Png)?;
            each(picture.number, png.get_ref())?;
        }
    }
    match wanted.and_then(BTreeSet::last) {
        Some(last) if *last >= count => bail!("{name} has no frame {last}: it has {count}, which count from 0"),
        _ => Ok(count),
    }
}

/// Gives each row of a file of several pictures its frame. A row that names none becomes a row for each.
pub fn store(rows: Vec<Row>) -> anyhow::Result<Vec<Row>> {
    let mut by_file: BTreeMap<&Path, Vec<&Row>> = BTreeMap::new();
    for row in rows.iter().filter(|row| !files::is_plain_still(&row.image)) {
        by_file.entry(&row.image).or_default().push(row);
    }
    let mut spool = None;
    let mut stored: BTreeMap<PathBuf, BTreeMap<u64, Frame>> = BTreeMap::new();
    for (path, rows) in by_file {
        // A file that cannot be opened is named along with all other such images, when they are checked.
        let Some(media) = MediaFile::open(path).ok().filter(|media| !media.is_single()) else { continue };
        let is_drawn_on = |row: &Row| row.lesion != Lesion::NotAnnotated || row.wall.is_some();
        ensure!(
            !rows.iter().any(|row| row.frame.is_none() && is_drawn_on(row)),
            "{} has several frames; say in the column `frame` which one a mask or box is for",
            path.display()
        );
        let wanted: Option<BTreeSet<u64>> = rows.iter().map(|row| Some(row.frame.as_ref()?.number)).collect();
        let spool = match &spool {
            Some(spool) => spool,
            None => &*spool.insert(Arc::new(tempfile::tempfile()?)),
        };
        let frames = stored.entry(path.into()).or_default();
        extract(media, wanted.as_ref(), |number, png| {
            let mut file = &**spool;
            let start = file.stream_position()?;
            file.write_all(png)?;
            frames.insert(number, Frame { number, stored: Some((spool.clone(), start..start + png.len() as u64)) });
            Ok(())
        })?;
    }

    let mut result = Vec::new();
    for row in rows {
        let with = |frame: Option<&Frame>| Row { frame: frame.cloned(), ..row.clone() };
        match (stored.get(&row.image), &row.frame) {
            (None, _) => result.push(with(None)),
            (Some(frames), None) => result.extend(frames.values().map(Some).map(with)),
            (Some(frames), Some(named)) => {
                ensure!(frames.contains_key(&named.number), "{} does not exist", row.name());
                result.push(with(frames.get(&named.number)));
            }
        }
    }
    Ok(result)
}
