//! Reads the common formats of one picture. [`crate::files`] reads every other kind of file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Seek};
use std::path::{Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage};

/// Pixels along either side of a picture in a file, at most.
pub const MAX_SIDE: u32 = 8192;
pub const JPEG_START: [u8; 2] = [0xff, 0xd8];
pub const JPEG_END: [u8; 2] = [0xff, 0xd9];
/// The depths that cameras store in the low bits of 16.
const DEPTHS: [u32; 5] = [8, 10, 12, 14, 16];

#[derive(Debug, thiserror::Error)]
pub enum StillError {
    #[error("{path} is larger than {MAX_SIDE} pixels a side")]
    TooLarge { path: PathBuf },
    #[error("cannot read the image {path}: {cause}")]
    Unreadable { path: PathBuf, cause: ImageError },
}

/// Reads a PNG, JPEG, BMP, TIFF, WebP or PNM file, whatever its name says.
pub fn open(path: &Path) -> Result<RgbImage, StillError> {
    let read = || decode(BufReader::new(File::open(path)?));
    read().map(|image| to_eight_bits(image).into_rgb8()).map_err(|cause| match cause {
        ImageError::Limits(_) => StillError::TooLarge { path: path.into() },
        cause => StillError::Unreadable { path: path.into(), cause },
    })
}

/// The picture at its own depth, turned as its EXIF orientation says. Viewers and annotation tools do the same.
pub fn decode(file: impl BufRead + Seek) -> Result<DynamicImage, ImageError> {
    let reader = ImageReader::new(file).with_guessed_format()?;
    if reader.format() != Some(ImageFormat::Jpeg) {
        return upright(reader);
    }
    let mut bytes = Vec::new();
    reader.into_inner().read_to_end(&mut bytes)?;
    // The decoder would fill the rest with grey, and damage would read as "no lesion".
    if jpeg_length(&bytes).is_none() {
        return Err(io::Error::other("the file is cut short").into());
    }
    upright(ImageReader::with_format(Cursor::new(bytes), ImageFormat::Jpeg))
}

/// The size that [`decode`] would give, from the file's header alone.
pub fn upright_size(path: &Path) -> Result<(u32, u32), ImageError> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let is_on_its_side = matches!(decoder.orientation()?, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH);
    Ok(if is_on_its_side { (height, width) } else { (width, height) })
}

fn upright(mut reader: ImageReader<impl BufRead + Seek>) -> Result<DynamicImage, ImageError> {
    let mut limits = Limits::default();
    limits.max_image_width = Some(MAX_SIDE);
    limits.max_image_height = Some(MAX_SIDE);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// The length of the JPEG picture that `bytes` start with, or `None` if it has no end. The end is sought after the
/// header segments, which may hold a thumbnail with an end of its own.
pub fn jpeg_length(bytes: &[u8]) -> Option<usize> {
    const START_OF_SCAN: u8 = 0xda;
    let mut rest = bytes.get(2..)?;
    while let [0xff, marker @ 0xc0..=0xfe, high, low, ..] = *rest
        && marker != START_OF_SCAN
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?;
    }
    let end = rest.windows(2).position(|pair| pair == JPEG_END)?;
    Some(bytes.len() - rest.len() + end + JPEG_END.len())
}

/// Narrows a picture of 16 bits by the depth that it uses, so that one of 12 bits does not come out black.
pub fn to_eight_bits(image: DynamicImage) -> DynamicImage {
    if image.color().bytes_per_pixel() != 2 * image.color().channel_count() {
        return image;
    }
    let mut image = image.into_rgba16();
    let brightest = image.pixels().flat_map(|pixel| &pixel.0[..3]).copied().max().unwrap_or(0);
    let gain = f32::from(u16::MAX) / f32::from(white_level(brightest));
    for value in image.pixels_mut().flat_map(|pixel| &mut pixel.0[..3]) {
        *value = (f32::from(*value) * gain).round() as u16;
    }
    DynamicImage::from(image).into_rgba8().into()
}

/// The largest value of the least depth that holds `brightest`.
pub fn white_level(brightest: u16) -> u16 {
    DEPTHS.into_iter().map(|bits| u16::MAX >> (16 - bits)).find(|&white| white >= brightest).unwrap_or(u16::MAX)
}
