//! The pages of a TIFF file.

use std::fs::File;
use std::io::{BufReader, Seek};

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageError};
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::{Problem, ffmpeg};
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::still;

/// The bit of `NewSubfileType` that marks a smaller copy of another page.
const IS_THUMBNAIL: u32 = 1;
/// The value of `PlanarConfiguration` for colours that are stored one after another.
const PLANAR: u16 = 2;
const REFERENCE_BLACK_WHITE: u16 = 532;

type Reader = Decoder<BufReader<File>>;

pub fn pages(file: File) -> Result<impl ExactSizeIterator<Item = Result<DynamicImage, Problem>>, Problem> {
    let mut limits = Limits::default();
    // Four samples of two bytes each.
    limits.decoding_buffer_size = 8 * (still::MAX_SIDE as usize).pow(2);
    limits.intermediate_buffer_size = limits.decoding_buffer_size;
    let mut reader = Decoder::new(BufReader::new(file))?.with_limits(limits);
    let mut indices = vec![0];
    for index in 1.. {
        if !reader.more_images() {
            break;
        }
        reader.next_image()?;
        if reader.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0) & IS_THUMBNAIL == 0 {
            indices.push(index);
        }
    }
    Ok(indices.into_iter().map(move |index| page(&mut reader, index)))
}

fn page(reader: &mut Reader, index: usize) -> Result<DynamicImage, Problem> {
    reader.seek_to_image(index)?;
    let (width, height) = reader.dimensions()?;
    Problem::check_size(width, height)?;
    let orientation = reader.find_tag_unsigned::<u8>(Tag::Orientation)?.and_then(Orientation::from_exif);
    let decoded = match interleaved(reader) {
        Err(TiffError::UnsupportedError(_)) => None,
        decoded => decoded?,
    };
    let mut image = match decoded {
        Some(image) => image,
        None => unusual(reader.inner(), index)?,
    };
    image.apply_orientation(orientation.unwrap_or(Orientation::NoTransforms));
    Ok(image)
}

/// Reads the usual kinds: up to four samples a pixel, side by side, in 8 or 16 bits. `None` for any other.
fn interleaved(reader: &mut Reader) -> Result<Option<DynamicImage>, TiffError> {
    let colour = reader.colortype()?;
    let (samples, bits) = match colour {
        ColorType::Gray(bits) => (1, bits),
        ColorType::RGB(bits) | ColorType::YCbCr(bits @ 8) => (3, bits),
        ColorType::RGBA(bits) => (4, bits),
        // Some tools tag colour pictures as grey.
        ColorType::Multiband { bit_depth, num_samples } => (num_samples, bit_depth),
        _ => return Ok(None),
    };
    if ![8, 16].contains(&bits) || reader.find_tag_unsigned::<u16>(Tag::PlanarConfiguration)? == Some(PLANAR) {
        return Ok(None);
    }
    let (width, height) = reader.dimensions()?;
    Ok(match (reader.read_image()?, samples) {
        (DecodingResult::U8(mut values), 3) => {
            if matches!(colour, ColorType::YCbCr(_)) {
                Colour { matrix: Matrix::Bt601, full_range: is_full_range(reader)? }
                    .decoder()
                    .apply_to_all(&mut values);
            }
            ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgb8)
        }
        (DecodingResult::U8(values), 1) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLuma8),
        (DecodingResult::U8(values), 2) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLumaA8),
        (DecodingResult::U8(values), 4) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgba8),
        (DecodingResult::U16(values), 1) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageLuma16),
        (DecodingResult::U16(values), 3) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgb16),
        (DecodingResult::U16(values), 4) => ImageBuffer::from_raw(width, height, values).map(DynamicImage::ImageRgba16),
        _ => None,
    })
}

/// Whether black has the luma 0.
fn is_full_range(reader: &mut Reader) -> Result<bool, TiffError> {
    Ok(match reader.find_tag(Tag::from_u16_exhaustive(REFERENCE_BLACK_WHITE))? {
        Some(Value::List(levels)) => matches!(levels.first(), Some(Value::Rational(0, _))),
        _ => true,
    })
}

/// Palettes, subsampled colour, single bits and the like. `image` reads some, but only on the first page.
fn unusual(file: &mut BufReader<File>, index: usize) -> Result<DynamicImage, Problem> {
    if index == 0 {
        file.rewind()?;
        match image::codecs::tiff::TiffDecoder::new(&mut *file).and_then(DynamicImage::from_decoder) {
            Err(ImageError::Unsupported(_)) => {}
            decoded => return Ok(decoded?),
        }
    }
    ffmpeg::decode_still(file.get_ref(), &["-noautorotate", "-f", "tiff_pipe", "-page", &(index + 1).to_string()])
}

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::LimitsExceeded => Self::TooLarge,
            TiffError::UnsupportedError(cause) => Self::Unsupported(format!("TIFF with {cause}")),
            other => Self::damaged(other),
        }
    }
}
