//! From the bytes of one DICOM frame to its picture.

use std::io::Write;

use dicom_dictionary_std::tags;
use image::{DynamicImage, RgbImage};
use jpeg_decoder::{CodingProcess, ColorTransform};

use super::colour::Photometric;
use super::header::{Compression, Header};
use super::rle;
use crate::files::{Problem, ffmpeg};
use crate::pixels::still::JPEG_END;

/// A JFIF header, which says that a JPEG picture is in YCbCr, lies within these first bytes.
const JFIF_WITHIN: usize = 16;

pub struct FrameDecoder {
    width: u32,
    height: u32,
    compression: Compression,
    photometric: Photometric,
    bytes_per_sample: usize,
    bits_stored: u32,
    is_planar: bool,
    /// Uncompressed, two pixels share their colour: Y, Y, Cb, Cr.
    shares_chroma: bool,
    swaps_bytes: bool,
}

/// Stored values, with those of one pixel side by side.
enum Samples {
    AsStored(Vec<u16>),
    /// Already turned to RGB by a decoder.
    Rgb(Vec<u8>),
}

impl FrameDecoder {
    pub fn new(header: &Header) -> Result<Self, Problem> {
        let bits_allocated = header.number(tags::BITS_ALLOCATED).unwrap_or(8.0) as u32;
        if ![8, 16].contains(&bits_allocated) {
            return Err(Problem::Unsupported("DICOM with samples of other than 8 or 16 bits".into()));
        }
        // FFmpeg moves their zero to the middle of the range.
        if matches!(header.compression, Compression::Other(_)) && header.is_signed() {
            return Err(Problem::Unsupported("DICOM with signed values in JPEG 2000 or JPEG-LS".into()));
        }
        if header.width() == 0 || header.height() == 0 {
            return Err(Problem::damaged("its header states no size"));
        }
        let bits_stored = header.number(tags::BITS_STORED).map_or(bits_allocated, |bits| bits as u32);
        let bits_stored = bits_stored.clamp(1, bits_allocated);
        let is_words = bits_allocated == 16 || header.pixel_data.as_ref().is_some_and(|data| data.is_words);
        // Some tools decompress a file and leave its photometric interpretation as it was.
        let count = header.number(tags::NUMBER_OF_FRAMES).unwrap_or(1.0).max(1.0);
        let full_length = 3.0 * count * f64::from(header.width()) * f64::from(header.height());
        let stated_length = header.pixel_data.as_ref().and_then(|data| data.length);
        Ok(Self {
            width: header.width(),
            height: header.height(),
            compression: header.compression,
            photometric: Photometric::of(header, bits_stored)?,
            bytes_per_sample: bits_allocated as usize / 8,
            bits_stored,
            is_planar: header.number(tags::PLANAR_CONFIGURATION) == Some(1.0),
            shares_chroma: header.text(tags::PHOTOMETRIC_INTERPRETATION).ends_with("_422")
                && stated_length.is_some_and(|length| f64::from(length) < full_length),
            swaps_bytes: header.is_big_endian && is_words,
        })
    }

    fn pixels(&self) -> usize {
        self.width as usize * self.height as usize
    }

    /// The bytes of one frame, if frames are not compressed.
    pub fn native_length(&self) -> Option<u64> {
        let samples = if self.shares_chroma { 2 } else { self.photometric.samples() };
        (self.compression == Compression::None).then_some((self.pixels() * samples * self.bytes_per_sample) as u64)
    }

    pub fn decode(&self, bytes: Vec<u8>) -> Result<DynamicImage, Problem> {
        let samples = match self.compression {
            Compression::None | Compression::Video => self.native(bytes),
            Compression::Rle => self.rle(&bytes)?,
            Compression::Jpeg => self.jpeg(&bytes)?,
            Compression::Other(demuxer) => self.through_ffmpeg(&bytes, demuxer)?,
        };
        let rgb = match samples {
            Samples::AsStored(samples) => self.photometric.to_rgb(&samples, self.bits_stored),
            Samples::Rgb(rgb) => rgb,
        };
        let image =
            RgbImage::from_raw(self.width, self.height, rgb).filter(|image| image.as_raw().len() == 3 * self.pixels());
        image.map(DynamicImage::from).ok_or_else(unlike_header)
    }

    fn native(&self, mut bytes: Vec<u8>) -> Samples {
        if self.swaps_bytes {
            bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|word| word.reverse());
        }
        let samples = widen(&bytes, self.bytes_per_sample);
        Samples::AsStored(if self.shares_chroma {
            samples.as_chunks().0.iter().flat_map(|&[left, right, cb, cr]| [left, cb, cr, right, cb, cr]).collect()
        } else if self.is_planar {
            interleave(&samples, self.pixels())
        } else {
            samples
        })
    }

    fn rle(&self, bytes: &[u8]) -> Result<Samples, Problem> {
        let planes = rle::decode(bytes, self.photometric.samples() * self.bytes_per_sample, self.pixels());
        let planes = planes.ok_or_else(|| Problem::damaged("the runs of a frame are incomplete"))?;
        // A sample's more significant byte comes first.
        let value = |bytes: &[u8]| bytes.iter().fold(0, |value, &byte| value << 8 | u16::from(byte));
        Ok(Samples::AsStored(interleave(&planes, self.pixels()).chunks(self.bytes_per_sample).map(value).collect()))
    }

    fn jpeg(&self, bytes: &[u8]) -> Result<Samples, Problem> {
        let mut decoder = jpeg_decoder::Decoder::new(bytes);
        let is_jfif = bytes.windows(4).take(JFIF_WITHIN).any(|word| word == b"JFIF");
        if self.photometric == Photometric::Rgb && !is_jfif {
            decoder.set_color_transform(ColorTransform::RGB);
        }
        // No larger than the header's picture, in three samples of two bytes.
        decoder.set_max_decoding_buffer_size(6 * self.pixels());
        let decoded = match decoder.decode() {
            Err(jpeg_decoder::Error::Unsupported(_)) => return self.through_ffmpeg(bytes, "jpeg_pipe"),
            decoded => decoded.map_err(|cause| Problem::Damaged(format!("a JPEG frame: {cause}")))?,
        };
        let info = decoder.info().ok_or_else(unlike_header)?;
        self.check_size(info.width.into(), info.height.into())?;
        if info.coding_process != CodingProcess::Lossless && self.photometric.samples() == 3 {
            return Ok(Samples::Rgb(decoded));
        }
        let is_wide = decoded.len() == 2 * self.pixels() * self.photometric.samples();
        Ok(Samples::AsStored(widen(&decoded, if is_wide { 2 } else { 1 })))
    }

    fn through_ffmpeg(&self, bytes: &[u8], demuxer: &str) -> Result<Samples, Problem> {
        let mut file = tempfile::tempfile()?;
        // FFmpeg would take the byte that pads a fragment for a second picture.
        let end = bytes.windows(2).rposition(|pair| pair == JPEG_END).map_or(bytes.len(), |at| at + JPEG_END.len());
        file.write_all(&bytes[..end])?;
        let image = ffmpeg::decode_still(&file, &["-f", demuxer])?;
        self.check_size(image.width(), image.height())?;
        let channels = usize::from(image.color().channel_count());
        let mut samples = widen(image.as_bytes(), usize::from(image.color().bytes_per_pixel()) / channels);
        // FFmpeg widens samples of 10 or 12 bits to 16.
        if samples.iter().any(|&sample| u32::from(sample) >> self.bits_stored > 0) {
            samples.iter_mut().for_each(|sample| *sample >>= 16 - self.bits_stored);
        }
        Ok(Samples::AsStored(samples))
    }

    fn check_size(&self, width: u32, height: u32) -> Result<(), Problem> {
        if (width, height) == (self.width, self.height) { Ok(()) } else { Err(unlike_header()) }
    }
}

fn unlike_header() -> Problem {
    Problem::damaged("a frame has another size or depth than its header states")
}

/// Every supported machine is little-endian, so this suits files and decoders alike.
fn widen(bytes: &[u8], bytes_per_sample: usize) -> Vec<u16> {
    match bytes_per_sample {
        1 => bytes.iter().map(|&byte| byte.into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word)).collect(),
    }
}

/// From planes of `pixels` values each to the values of each pixel side by side.
fn interleave<T: Copy>(planes: &[T], pixels: usize) -> Vec<T> {
    (0..pixels).flat_map(|pixel| planes[pixel..].iter().step_by(pixels).copied()).collect()
}
