//! Why a file cannot be read.

use std::io;
use std::path::{Path, PathBuf};

use image::ImageError;

use super::display_name;
use crate::pixels::still::MAX_SIDE;

#[derive(Debug, thiserror::Error)]
#[error("cannot read the image or video {}: {problem}", display_name(path))]
pub struct FileError {
    pub path: PathBuf,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// In a folder, such a file is passed over.
    #[error("it holds no picture in a known format")]
    NotMedia,
    #[error("it is damaged or cut short: {0}")]
    Damaged(String),
    #[error("this kind of file is not supported: {0}")]
    Unsupported(String),
    #[error("it is larger than the limit of {MAX_SIDE} pixels a side")]
    TooLarge,
    #[error("its header claims more than the limits of {MAX_SIDE} pixels a side and {max_frames} frames")]
    ClaimsTooMuch { max_frames: usize },
    #[error("it has several pages or frames, where one picture is needed")]
    SeveralPictures,
    #[error("cannot run `{program}`: {cause}; install the package ffmpeg")]
    Program { program: String, cause: io::Error },
}

impl FileError {
    pub(super) fn new(path: &Path, problem: Problem) -> Self {
        Self { path: path.into(), problem }
    }
}

impl Problem {
    pub(super) fn damaged(what: impl ToString) -> Self {
        Self::Damaged(what.to_string())
    }

    pub(super) fn check_size(width: u32, height: u32) -> Result<(), Self> {
        if width.max(height) > MAX_SIDE { Err(Self::TooLarge) } else { Ok(()) }
    }
}

impl From<ImageError> for Problem {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Limits(_) => Self::TooLarge,
            ImageError::Unsupported(cause) => Self::Unsupported(cause.to_string()),
            other => Self::damaged(other),
        }
    }
}
