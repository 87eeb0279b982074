//! Knows a file by its first bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use image::ImageFormat;

use super::dicom;
use crate::pixels::still;

const HEAD_BYTES: u64 = 4096;
/// Room for the first frame of a Motion JPEG stream and the start of its second.
const JPEG_BYTES: u64 = 16 << 20;
/// A file with such an ending is expected to hold pictures, so it is an error if it does not.
const MEDIA_ENDINGS: [&str; 40] = [
    "png", "jpg", "jpeg", "jfif", "bmp", "tif", "tiff", "webp", "ppm", "pgm", "gif", "jp2", "j2k", "jxl", "avif",
    "heic", "tga", "mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg", "mpeg", "m2v", "vob", "ts", "mts", "m2ts", "wmv",
    "mxf", "y4m", "dv", "flv", "3gp", "mjpeg", "mjpg", "h264", "h265",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One picture that [`still::decode`] reads.
    Still,
    Tiff,
    Dicom(dicom::Start),
    /// JPEG pictures one after another.
    MotionJpeg,
    Avif,
    AnimatedWebP,
    Heif,
    Text,
    /// FFmpeg may know it.
    Unknown,
}

impl Format {
    /// Leaves the file at its start.
    pub fn of(file: &mut File) -> io::Result<Self> {
        let mut format = Self::of_head(&read_head(file, HEAD_BYTES)?);
        if format == Self::Still && read_head(file, 2)? == still::JPEG_START {
            format = if is_motion_jpeg(&read_head(file, JPEG_BYTES)?) { Self::MotionJpeg } else { Self::Still };
        }
        Ok(format)
    }

    fn of_head(head: &[u8]) -> Self {
        let has = |at: usize, signature: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(signature));
        let mentions = |word: &[u8]| head.windows(word.len()).any(|window| window == word);
        // DICOM comes first, since its preamble may be a TIFF header.
        if let Some(start) = dicom::Start::of(head) {
            return Self::Dicom(start);
        }
        match image::guess_format(head) {
            Ok(ImageFormat::Tiff) => Self::Tiff,
            Ok(ImageFormat::Png) if mentions(b"\0\0\0\x08acTL") => Self::Unknown,
            Ok(ImageFormat::WebP) if mentions(b"ANIM\x06\0\0\0") => Self::AnimatedWebP,
            // These two signatures are so short that a note or a table can start with them.
            Ok(ImageFormat::Bmp) if is_text(head) => Self::Text,
            Ok(ImageFormat::Pnm) if !has_pnm_size(head) => Self::Text,
            Ok(format) if format.reading_enabled() => Self::Still,
            _ if has(0, b"II+\0") || has(0, b"MM\0+") => Self::Tiff,
            _ if has(4, b"ftypavif") => Self::Avif,
            _ if [b"ftypheic", b"ftypheix", b"ftypmif1"].iter().any(|brand| has(4, *brand)) => Self::Heif,
            _ if is_text(head) && !has(0, b"YUV4MPEG2") => Self::Text,
            _ => Self::Unknown,
        }
    }
}

/// Whether the ending of a file's name promises pictures.
pub fn has_media_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| MEDIA_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Whether a file starts as a format of one picture does, such as PNG or JPEG. It costs one short read.
pub fn is_plain_still(path: &Path) -> bool {
    let head = || read_head(&mut File::open(path)?, HEAD_BYTES);
    path.is_file() && head().is_ok_and(|head| Format::of_head(&head) == Format::Still)
}

fn read_head(file: &mut File, length: u64) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.by_ref().take(length).read_to_end(&mut head)?;
    file.rewind()?;
    Ok(head)
}

fn is_text(head: &[u8]) -> bool {
    let has_byte_order_mark = encoding_rs::Encoding::for_bom(head).is_some();
    has_byte_order_mark || head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// Whether the signature is followed by a width, a comment, or the word `WIDTH`.
fn has_pnm_size(head: &[u8]) -> bool {
    let rest = &head[2..];
    let is_parted = rest.first().is_some_and(u8::is_ascii_whitespace);
    is_parted && matches!(rest.trim_ascii_start().first(), Some(b'0'..=b'9' | b'#' | b'W'))
}

/// A camera may put a preview or a depth map after its picture, but not one of the same size.
fn is_motion_jpeg(bytes: &[u8]) -> bool {
    let size = |bytes: &[u8]| {
        let mut decoder = jpeg_decoder::Decoder::new(bytes);
        decoder.read_info().ok()?;
        decoder.info().map(|info| (info.width, info.height))
    };
    let Some((first, rest)) = still::jpeg_length(bytes).map(|length| bytes.split_at(length)) else { return false };
    let Some(start) = rest.windows(2).position(|pair| pair == still::JPEG_START) else { return false };
    let is_multi_picture_photograph = first.windows(4).any(|word| word == b"MPF\0");
    !is_multi_picture_photograph && size(first).is_some() && size(first) == size(&rest[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_and_tables_are_text_even_if_they_start_like_a_picture() {
        for text in ["", "BMI,age\n24,61\n", "P1,adenoma\nP2,normal\n", "P3 had a polyp", "\u{feff}{\"a\": 1}"] {
            assert_eq!(Format::of_head(text.as_bytes()), Format::Text, "{text}");
        }
        assert_eq!(Format::of_head(b"P2\n1 1\n255\n7\n"), Format::Still);
    }

    #[test]
    fn no_start_of_a_file_is_too_short_or_too_odd() {
        let mut rng = fastrand::Rng::with_seed(19);
        for signature in [&b"P6"[..], b"BM", b"\xff\xd8\xff", b"\x08\0", b"\x02\0\0\0", b"RIFF"] {
            for length in 0..200 {
                let noise: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(length).collect();
                let head = [signature, &noise].concat();
                assert!(!is_motion_jpeg(&head) && Format::of_head(&head) != Format::Tiff);
            }
        }
    }
}
