//! Writes procedures to disk. A file is only ever replaced, in one step, by a later version of itself.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::fs::{Access, access, statvfs};
use serde::Deserialize;

use super::folder::{self, FILE_MODE};
use super::report::{self, Thumbnail};
use super::video::VideoFile;
use super::{AreaPicture, NewPicture, tables};
use crate::os::atomic_file;
use crate::procedure::gate::Cleared;
use crate::procedure::record::{Ending, FORMAT, Picture, Record, Subject};
use crate::text;
use crate::video::VideoError;

pub const RECORD_FILE: &str = "procedure.json";
const LESIONS_FILE: &str = "lesions.csv";
const REPORT_FILE: &str = "report.html";
/// Several times the size of the fullest record.
const MAX_RECORD_BYTES: u64 = 32 << 20;
/// While a procedure runs, a report with many pictures is rewritten only so often as to stay under this rate.
const REPORT_BYTES_PER_SECOND: f64 = 250e3;
/// Video stops while this much of the disk is still free, or this share of a small one. The rest is for the records.
const RESERVE_BYTES: u64 = 256 << 20;
const RESERVE_ONE_IN: u64 = 50;
const RETRY_VIDEO_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the disk is full")]
    Full,
    #[error("the folder is missing, and so is its parent; is its disk mounted?")]
    Missing,
    /// Only the kind is kept, since a message may quote the folder's name, and so the study id.
    #[error("{0}")]
    Disk(io::ErrorKind),
    #[error("the video cannot be written: {0}")]
    Video(#[from] VideoError),
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            io::ErrorKind::NotFound => Self::Missing,
            kind => Self::Disk(kind),
        }
    }
}

pub struct Archive {
    root: PathBuf,
    /// By their ids. There is more than one only while the disk fails.
    open: BTreeMap<String, OpenProcedure>,
    /// Why frames were last left out of the video, and when to try again.
    video_failure: Option<(StoreError, Instant)>,
}

/// What is on disk of a procedure whose last save is still to come.
struct OpenProcedure {
    folder: PathBuf,
    start_s: f64,
    pictures: BTreeMap<Subject, Picture>,
    thumbnails: BTreeMap<Subject, Thumbnail>,
    videos: Vec<String>,
    lesions_table: Vec<u8>,
    report_due: Instant,
    video: Option<VideoFile>,
}

/// Reads a `procedure.json` of this or any earlier release.
pub fn read(file: &Path) -> anyhow::Result<Record> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let json = text::read(file, MAX_RECORD_BYTES)?;
    let parse = || {
        let Version { format } = serde_json::from_str(&json)?;
        ensure!(format == FORMAT, "its format is {format}, and this release reads format {FORMAT}");
        Ok(serde_json::from_str(&json)?)
    };
    parse().with_context(|| format!("cannot read the record {}", file.display()))
}

impl Archive {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), open: BTreeMap::new(), video_failure: None }
    }

    /// Whether there is a folder to write to, with room.
    pub fn check(&self) -> Result<(), StoreError> {
        folder::create(&self.root)?;
        access(&self.root, Access::WRITE_OK).map_err(io::Error::from)?;
        let disk = statvfs(&self.root).map_err(io::Error::from)?;
        let reserve = RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / RESERVE_ONE_IN);
        if disk.f_bavail * disk.f_frsize < reserve { Err(StoreError::Full) } else { Ok(()) }
    }

    /// Brings a procedure's folder up to date, and returns it. It can be called again after a failure.
    pub fn save(&mut self, record: &Record, pictures: &[NewPicture]) -> Result<PathBuf, StoreError> {
        let folder = folder::prepare(&self.root, record)?;
        let open = self.open.entry(record.id.clone()).or_insert_with(|| OpenProcedure::resume(record, &folder));
        open.folder = folder.clone();
        let is_last = record.ending != Ending::Unfinished;
        // The record is tried whatever else has failed, since it may still fit where a picture does not.
        let pictured = pictures.iter().try_for_each(|picture| open.write_picture(picture));
        if let Err(error) = open.sync_video(is_last) {
            self.video_failure = Some((error.into(), Instant::now() + RETRY_VIDEO_AFTER));
        }
        open.write_record(record)?;
        pictured?;
        if is_last {
            self.open.remove(&record.id);
        }
        Ok(folder)
    }

    /// Adds a frame to the video of a procedure that has been saved. [`Self::check_video`] tells of a failure.
    pub fn add_to_video(&mut self, frame: &Cleared, picture: &AreaPicture) {
        if self.check_video().is_err() {
            return;
        }
        let has_room = self.check();
        let Some(open) = self.open.get_mut(&frame.procedure) else { return };
        if let Err(error) = has_room.and_then(|()| open.add_to_video(frame.time_s, picture)) {
            // What it holds plays even if it cannot be finished.
            let _ = open.sync_video(true);
            self.video_failure = Some((error, Instant::now() + RETRY_VIDEO_AFTER));
        }
    }

    /// Fails while frames are being left out of the video.
    pub fn check_video(&self) -> Result<(), StoreError> {
        match &self.video_failure {
            Some((error, retry)) if Instant::now() < *retry => Err(error.clone()),
            _ => Ok(()),
        }
    }

    /// Finishes the video of a procedure that has been left without an end.
    pub fn close(self) {
        for mut open in self.open.into_values() {
            let _ = open.sync_video(true);
        }
    }
}

impl OpenProcedure {
    /// Takes over the pictures and videos that an earlier recorder has stored of it.
    fn resume(record: &Record, folder: &Path) -> Self {
        let stored = read(&folder.join(RECORD_FILE)).unwrap_or_default();
        let thumbnail = |picture: &Picture| {
            Some((picture.of, Thumbnail::of(&std::fs::read(folder.join(&picture.file)).ok()?).ok()?))
        };
        Self {
            folder: folder.into(),
            start_s: record.start_s,
            thumbnails: stored.pictures.iter().filter_map(thumbnail).collect(),
            pictures: stored.pictures.into_iter().map(|picture| (picture.of, picture)).collect(),
            videos: stored.videos,
            lesions_table: Vec::new(),
            report_due: Instant::now(),
            video: None,
        }
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        atomic_file::write(&self.folder.join(name), &[bytes], FILE_MODE)
    }

    fn write_picture(&mut self, NewPicture { picture, jpeg }: &NewPicture) -> io::Result<()> {
        if self.pictures.get(&picture.of).is_none_or(|stored| stored.merit < picture.merit) {
            self.write(&picture.file, jpeg)?;
            self.thumbnails.insert(picture.of, Thumbnail::of(jpeg).map_err(io::Error::other)?);
            self.pictures.insert(picture.of, picture.clone());
        }
        Ok(())
    }

    fn write_record(&mut self, record: &Record) -> io::Result<()> {
        let pictures = self.pictures.values().cloned().collect();
        let record = Record { pictures, videos: self.videos.clone(), ..record.clone() };
        self.write(RECORD_FILE, &serde_json::to_vec_pretty(&record)?)?;
        let table = tables::lesions(&record)?;
        if table != self.lesions_table {
            self.write(LESIONS_FILE, &table)?;
            self.lesions_table = table;
        }
        if record.ending != Ending::Unfinished || Instant::now() >= self.report_due {
            let page = report::page(&record, &self.thumbnails);
            self.write(REPORT_FILE, page.as_bytes())?;
            self.report_due = Instant::now() + Duration::from_secs_f64(page.len() as f64 / REPORT_BYTES_PER_SECOND);
        }
        Ok(())
    }

    fn add_to_video(&mut self, time_s: f64, picture: &AreaPicture) -> Result<(), StoreError> {
        let video = match &mut self.video {
            Some(video) => video,
            none => {
                let video = VideoFile::create(&self.folder, picture)?;
                self.videos.push(video.name.clone());
                none.insert(video)
            }
        };
        Ok(video.add(Duration::from_secs_f64((time_s - self.start_s).max(0.0)), picture)?)
    }

    fn sync_video(&mut self, is_last: bool) -> Result<(), VideoError> {
        let Some(video) = self.video.take() else { return Ok(()) };
        if is_last {
            return video.finish();
        }
        video.sync()?;
        self.video = Some(video);
        Ok(())
    }
}
