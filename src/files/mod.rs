//! Stills, recordings and DICOM as people have them, for `analyze` and the trainer. See `docs/files.md`.
//!
//! [`MediaFile`] gives the pictures of any of them in turn, each with its number and time.

mod dicom;
mod error;
mod ffmpeg;
mod format;
mod list;
mod tiff;

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use image::DynamicImage;

pub use self::error::{FileError, Problem};
pub use self::ffmpeg::{EncodeError, Encoder, Playback};
use self::format::Format;
pub use self::format::{has_media_ending, is_plain_still};
pub use self::list::{Entry, Listing, PassedOver, display_name};
use crate::pixels::frame::FrameBuf;
use crate::pixels::still;
use crate::time::Timestamp;

/// One frame of a video, or one page of a still. It is upright, as a player or a viewer shows it.
pub struct Picture {
    /// Counts from 0, as FFmpeg and OpenCV do.
    pub number: u64,
    /// From the start of the file. It never goes back, and is 0 for a still.
    pub time: Timestamp,
    pub pixels: FrameBuf,
}

/// An open file. As an iterator it gives every picture that can be read, and then an error if the file is damaged.
pub struct MediaFile {
    path: PathBuf,
    contents: Contents,
    next_number: u64,
    has_ended: bool,
}

type Images = Box<dyn ExactSizeIterator<Item = Result<DynamicImage, Problem>>>;

enum Contents {
    /// Pictures that have no order in time.
    Pages(Images),
    /// The same, with a time for each.
    Cine {
        images: Images,
        times: Vec<Duration>,
        playback: Playback,
    },
    Video(Box<ffmpeg::Video>),
}

impl MediaFile {
    /// Knows a file by its content, whatever its name.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let contents = Contents::open(path).map_err(|problem| FileError::new(path, problem))?;
        Ok(Self { path: path.into(), contents, next_number: 0, has_ended: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` for a still.
    pub fn playback(&self) -> Option<&Playback> {
        match &self.contents {
            Contents::Pages(_) => None,
            Contents::Cine { playback, .. } => Some(playback),
            Contents::Video(video) => Some(&video.playback),
        }
    }

    /// Whether it is a still of one page.
    pub fn is_single(&self) -> bool {
        matches!(&self.contents, Contents::Pages(pages) if pages.len() as u64 + self.next_number == 1)
    }

    fn read_next(&mut self) -> Result<Option<(Duration, FrameBuf)>, Problem> {
        let (image, time) = match &mut self.contents {
            Contents::Video(video) => return video.next_frame(),
            Contents::Pages(pages) => (pages.next(), Duration::ZERO),
            Contents::Cine { images, times, .. } => {
                (images.next(), times.get(self.next_number as usize).copied().unwrap_or_default())
            }
        };
        Ok(image.transpose()?.map(|image| (time, still::to_eight_bits(image).into_rgb8().into())))
    }
}

impl Iterator for MediaFile {
    type Item = Result<Picture, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        match self.read_next() {
            Ok(Some((time, pixels))) => {
                let number = self.next_number;
                self.next_number += 1;
                Some(Ok(Picture { number, time: Timestamp::START + time, pixels }))
            }
            ending => {
                self.has_ended = true;
                ending.err().map(|problem| Err(FileError::new(&self.path, problem)))
            }
        }
    }
}

/// The picture of a still that has one page, upright, in 8 bits and with its transparency.
pub fn open_still(path: &Path) -> Result<DynamicImage, FileError> {
    let read = || match Contents::open(path)? {
        Contents::Pages(mut pages) if pages.len() == 1 => pages.next().expect("there is one page"),
        _ => Err(Problem::SeveralPictures),
    };
    read().map(still::to_eight_bits).map_err(|problem| FileError::new(path, problem))
}

impl Contents {
    fn open(path: &Path) -> Result<Self, Problem> {
        // Reading a pipe or a device could wait for ever.
        if !path.metadata()?.is_file() {
            return Err(Problem::NotMedia);
        }
        let mut file = File::open(path)?;
        match Format::of(&mut file)? {
            Format::Still => Ok(Self::single(move || Ok(still::decode(BufReader::new(file))?))),
            Format::AnimatedWebP => Err(Problem::Unsupported("animated WebP; convert it to MP4".into())),
            Format::Heif => Err(Problem::Unsupported("HEIC; convert it to PNG or JPEG".into())),
            Format::Avif => Ok(Self::single(move || ffmpeg::decode_still(&file, &[]))),
            Format::Tiff => Ok(Self::Pages(Box::new(tiff::pages(file)?))),
            Format::Dicom(start) => dicom::open(file, start),
            Format::MotionJpeg => Self::through_ffmpeg(file, Some("mjpeg")),
            Format::Unknown => Self::through_ffmpeg(file, None),
            Format::Text => Err(Problem::NotMedia),
        }
    }

    fn single(decode: impl FnOnce() -> Result<DynamicImage, Problem> + 'static) -> Self {
        Self::Pages(Box::new(std::iter::once_with(decode)))
    }

    fn through_ffmpeg(file: File, demuxer: Option<&'static str>) -> Result<Self, Problem> {
        let probe = ffmpeg::Probe::of(&file, demuxer)?;
        if probe.is_still() {
            return Ok(Self::single(move || ffmpeg::decode_still(&file, &[])));
        }
        Ok(Self::Video(Box::new(ffmpeg::Video::new(file, probe, None)?)))
    }
}
