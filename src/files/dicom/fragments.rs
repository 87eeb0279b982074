//! Finds where each frame of a DICOM file lies, without reading any.

use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use dicom_core::header::SequenceItemHeader;
use dicom_parser::StatefulDecode;

use super::header::{PixelData, malformed, plain_decoder};
use crate::files::Problem;
use crate::pixels::still::JPEG_START;

const JPEG_2000_START: [u8; 2] = [0xff, 0x4f];

/// The byte ranges of one frame.
type Parts = Vec<Range<u64>>;

/// The fragments of compressed pixel data, without the table of offsets that precedes them.
pub fn all(mut file: &File, pixel_data: &PixelData) -> Result<Parts, Problem> {
    if pixel_data.length.is_some() {
        return Err(malformed(()));
    }
    let file_length = file.metadata()?.len();
    let mut fragments = Parts::new();
    file.seek(SeekFrom::Start(pixel_data.offset))?;
    while let SequenceItemHeader::Item { len } = plain_decoder(file)?.decode_item_header().map_err(malformed)? {
        let start = file.stream_position()?;
        let end = start + u64::from(len.0);
        if end > file_length {
            return Err(cut_short());
        }
        fragments.push(start..end);
        file.seek(SeekFrom::Start(end))?;
    }
    Ok(fragments.into_iter().skip(1).filter(|fragment| !fragment.is_empty()).collect())
}

/// `native_length` is that of one frame, if the frames are not compressed.
pub fn by_frame(
    file: &File,
    pixel_data: &PixelData,
    count: usize,
    native_length: Option<u64>,
) -> Result<Vec<Parts>, Problem> {
    if let Some(length) = native_length {
        let needed = length * count as u64;
        let stated = u64::from(pixel_data.length.ok_or_else(|| malformed(()))?);
        if needed > stated || pixel_data.offset + needed > file.metadata()?.len() {
            return Err(cut_short());
        }
        let starts = (0..count as u64).map(|frame| pixel_data.offset + frame * length);
        return Ok(starts.map(|start| Parts::from_iter(std::iter::once(start..start + length))).collect());
    }
    let fragments = all(file, pixel_data)?;
    let is_one_each = fragments.len() == count;
    let mut frames: Vec<Parts> = Vec::new();
    for fragment in fragments {
        let starts_frame = is_one_each || (count > 1 && starts_picture(file, &fragment));
        match frames.last_mut() {
            Some(frame) if !starts_frame => frame.push(fragment),
            _ => frames.push(Parts::from_iter(std::iter::once(fragment))),
        }
    }
    if frames.len() != count {
        return Err(Problem::damaged("it does not hold as many frames as its header states"));
    }
    Ok(frames)
}

pub fn read(file: &File, parts: &[Range<u64>]) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    for part in parts {
        let start = bytes.len();
        bytes.resize(start + (part.end - part.start) as usize, 0);
        file.read_exact_at(&mut bytes[start..], part.start)?;
    }
    Ok(bytes)
}

fn starts_picture(file: &File, fragment: &Range<u64>) -> bool {
    let mut marker = [0; 2];
    file.read_exact_at(&mut marker, fragment.start).is_ok() && [JPEG_START, JPEG_2000_START].contains(&marker)
}

fn cut_short() -> Problem {
    Problem::damaged("it holds fewer pixels than its header states")
}
