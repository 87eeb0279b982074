//! A procedure's video, in a new file after each failure.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use super::folder::FILE_MODE;
use super::{AreaPicture, StoreError};
use crate::pixels::frame::FrameBuf;
use crate::video::{Recording, VideoError};

/// Where nothing was stored for longer than this, the video is black and not a frozen picture.
const LONGEST_STILL: Duration = Duration::from_millis(500);

pub(super) struct VideoFile {
    pub name: String,
    recording: Recording,
    last: Option<Duration>,
}

impl VideoFile {
    /// It takes the size of `first`, and never replaces a file.
    pub fn create(folder: &Path, first: &AreaPicture) -> Result<Self, StoreError> {
        let numbered = (2..).map(|part| format!("video-{part}.mkv"));
        let mut names = std::iter::once("video.mkv".to_owned()).chain(numbered);
        let name = names.find(|name| !folder.join(name).exists()).expect("there is no last number");
        let path = folder.join(&name);
        let file = File::options().write(true).create_new(true).mode(FILE_MODE).open(&path)?;
        let recording =
            Recording::start(file, first.shown_size()).inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        Ok(Self { name, recording, last: None })
    }

    /// `position` is the time since the procedure's start. Each file starts there, so that a player shows that time.
    pub fn add(&mut self, position: Duration, picture: &AreaPicture) -> Result<(), VideoError> {
        let black_from = match self.last {
            Some(last) if position <= last => return Ok(()),
            Some(last) => Some(last + LONGEST_STILL),
            None => Some(Duration::ZERO),
        };
        if let Some(start) = black_from.filter(|&start| start < position) {
            let mut black = FrameBuf::new(picture.pixels.view().layout);
            black.view_mut().fill([0; 3]);
            self.recording.add(start, &black.view(), picture.row_step())?;
        }
        self.last = Some(position);
        self.recording.add(position, &picture.pixels.view(), picture.row_step())
    }

    pub fn sync(&self) -> Result<(), VideoError> {
        self.recording.sync()
    }

    pub fn finish(self) -> Result<(), VideoError> {
        self.recording.finish()
    }
}
