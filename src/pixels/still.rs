//! Reads still images.

use std::path::{Path, PathBuf};

use image::{DynamicImage, ImageError, ImageFormat, ImageReader, Limits, RgbImage};

/// Pixels along either side of a still, at most.
pub const MAX_SIDE: u32 = 8192;

#[derive(Debug, thiserror::Error)]
pub enum StillError {
    #[error("{path} is larger than {MAX_SIDE} pixels a side")]
    TooLarge { path: PathBuf },
    #[error("cannot read the image {path}: {cause}")]
    Unreadable { path: PathBuf, cause: ImageError },
}

/// Reads a PNG, JPEG, BMP or TIFF file, whatever its name says.
pub fn open(path: &Path) -> Result<RgbImage, StillError> {
    open_as_stored(path).map(DynamicImage::into_rgb8)
}

/// As [`open`], at the file's own depth.
pub fn open_as_stored(path: &Path) -> Result<DynamicImage, StillError> {
    let decode = || {
        let mut reader = ImageReader::open(path)?.with_guessed_format()?;
        // The decoder would fill the rest with grey, and damage would read as "no lesion".
        if reader.format() == Some(ImageFormat::Jpeg) && !jpeg_is_whole(&std::fs::read(path)?) {
            return Err(std::io::Error::other("the file is cut short").into());
        }
        let mut limits = Limits::default();
        limits.max_image_width = Some(MAX_SIDE);
        limits.max_image_height = Some(MAX_SIDE);
        reader.limits(limits);
        reader.decode()
    };
    decode().map_err(|cause| match cause {
        ImageError::Limits(_) => StillError::TooLarge { path: path.into() },
        cause => StillError::Unreadable { path: path.into(), cause },
    })
}

/// Whether an end marker follows the header segments, which may hold a thumbnail with an end of its own.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xff, marker @ 0xc0..=0xfe, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xff, 0xd9])
}
