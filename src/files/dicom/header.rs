//! Reads the fields that describe a DICOM file's pixels, and steps over all others.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use dicom_core::{PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_encoding::{Codec, Endianness, TransferSyntax};
use dicom_parser::dataset::LazyDataToken;
use dicom_parser::dataset::lazy_read::LazyDataSetReader;
use dicom_parser::{StatefulDecode, StatefulDecoder};

use crate::files::Problem;

const PREAMBLE_BYTES: usize = 128;
/// Retired from the standard, but still in archives.
const EXPLICIT_VR_BIG_ENDIAN: &str = "1.2.840.10008.1.2.2";
const MAGIC: &[u8] = b"DICM";
const META_GROUP: [u8; 2] = [2, 0];
/// The group that every data set starts with.
const FIRST_GROUP: [u8; 2] = [8, 0];
/// More than a palette, or the frame times of the longest cine, can take.
const MAX_VALUE_BYTES: u32 = 4 << 20;
/// The group of a picture's size, depth, window and palette.
const PIXEL_GROUP: u16 = 0x0028;
const OTHER_FIELDS: [Tag; 7] = [
    tags::MEDIA_STORAGE_SOP_CLASS_UID,
    tags::TRANSFER_SYNTAX_UID,
    tags::SOP_CLASS_UID,
    tags::FRAME_TIME,
    tags::FRAME_TIME_VECTOR,
    tags::CINE_RATE,
    tags::RECOMMENDED_DISPLAY_FRAME_RATE,
];
/// What the classes of ultrasound and endoscopy pictures start with.
const DEVICE_CLASSES: [&str; 3] =
    [uids::ULTRASOUND_MULTI_FRAME_IMAGE_STORAGE, uids::ULTRASOUND_IMAGE_STORAGE, uids::VL_ENDOSCOPIC_IMAGE_STORAGE];

/// Where a file's first element lies, and how the elements are written if no meta group says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    offset: u64,
    has_explicit_types: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Rle,
    Jpeg,
    /// JPEG-LS or JPEG 2000, with FFmpeg's demuxer for it.
    Other(&'static str),
    /// MPEG-2, H.264 or H.265.
    Video,
}

pub struct PixelData {
    pub offset: u64,
    /// `None` if it is a sequence of fragments.
    pub length: Option<u32>,
    /// Whether it is written as words of 16 bits, which matters in a big-endian file.
    pub is_words: bool,
}

pub struct Header {
    fields: HashMap<Tag, PrimitiveValue>,
    pub compression: Compression,
    pub is_big_endian: bool,
    pub pixel_data: Option<PixelData>,
}

impl Start {
    /// `None` unless these are the first bytes of a DICOM file. Old systems leave the preamble out.
    pub fn of(head: &[u8]) -> Option<Self> {
        if head.get(PREAMBLE_BYTES..).is_some_and(|rest| rest.starts_with(MAGIC)) {
            return Some(Self { offset: (PREAMBLE_BYTES + MAGIC.len()) as u64, has_explicit_types: true });
        }
        let &[group_low, group_high, element, 0, first, second, _, 0] = head.first_chunk()? else { return None };
        let has_explicit_types = VR::from_binary([first, second]).is_some();
        let is_first_element = [META_GROUP, FIRST_GROUP].contains(&[group_low, group_high]) && element <= 0x16;
        let has_short_value = has_explicit_types || (first > 0 && second == 0);
        (is_first_element && has_short_value).then_some(Self { offset: 0, has_explicit_types })
    }
}

impl Header {
    pub fn read(file: &File, start: Start) -> Result<Self, Problem> {
        let mut reader = BufReader::new(file);
        reader.seek(SeekFrom::Start(start.offset))?;
        let mut header =
            Self { fields: HashMap::new(), compression: Compression::None, is_big_endian: false, pixel_data: None };
        header.read_meta_group(&mut reader)?;
        let uid = header.text(tags::TRANSFER_SYNTAX_UID);
        header.compression = compression(&uid)?;
        header.is_big_endian = uid == EXPLICIT_VR_BIG_ENDIAN;
        let is_explicit =
            if uid.is_empty() { start.has_explicit_types } else { uid != uids::IMPLICIT_VR_LITTLE_ENDIAN };
        let order = if header.is_big_endian { Endianness::Big } else { Endianness::Little };
        header.read_data_set(&mut reader, &TransferSyntax::new("", "", order, is_explicit, Codec::None))?;
        Ok(header)
    }

    fn read_meta_group(&mut self, reader: &mut BufReader<&File>) -> Result<(), Problem> {
        while reader.fill_buf()?.starts_with(&META_GROUP) {
            let mut decoder = plain_decoder(&mut *reader)?;
            let element = decoder.decode_header().map_err(malformed)?;
            if OTHER_FIELDS.contains(&element.tag) && element.len.0 <= MAX_VALUE_BYTES {
                self.fields.insert(element.tag, decoder.read_value_preserved(&element).map_err(malformed)?);
            } else {
                decoder.skip_bytes(element.len.0).map_err(malformed)?;
            }
        }
        Ok(())
    }

    /// Reads as far as the pixels. What lies within a sequence, such as an icon, is not the picture's.
    fn read_data_set(&mut self, reader: &mut BufReader<&File>, syntax: &TransferSyntax) -> Result<(), Problem> {
        let mut tokens = LazyDataSetReader::new_with_ts(&mut *reader, syntax).map_err(malformed)?;
        let mut depth = 0_usize;
        let (length, is_words) = loop {
            let Some(token) = tokens.advance() else { return Ok(()) };
            match token.map_err(malformed)? {
                LazyDataToken::PixelSequenceStart if depth == 0 => break (None, false),
                LazyDataToken::ElementHeader(element) if depth == 0 && element.tag == tags::PIXEL_DATA => {
                    break (Some(element.len.0), element.vr == VR::OW);
                }
                LazyDataToken::SequenceStart { .. } | LazyDataToken::PixelSequenceStart => depth += 1,
                LazyDataToken::SequenceEnd => depth = depth.saturating_sub(1),
                LazyDataToken::ItemEnd if depth == 0 => return Err(malformed(())),
                LazyDataToken::LazyValue { header, decoder }
                    if depth == 0 && is_wanted(header.tag) && header.len.0 <= MAX_VALUE_BYTES =>
                {
                    self.fields.insert(header.tag, decoder.read_value_preserved(&header).map_err(malformed)?);
                }
                other => other.skip().map_err(malformed)?,
            }
        };
        drop(tokens);
        self.pixel_data = Some(PixelData { offset: reader.stream_position()?, length, is_words });
        Ok(())
    }

    /// Whether it may be a report, a directory or the like, and not a picture that was cut short.
    pub fn may_lack_pixels(&self) -> bool {
        !self.is_from_scanner_or_scope()
            && !self.is_of_class(uids::SECONDARY_CAPTURE_IMAGE_STORAGE)
            && self.height() == 0
    }

    /// Several frames of these are always a cine. Those of a secondary capture may be pages.
    pub fn is_from_scanner_or_scope(&self) -> bool {
        DEVICE_CLASSES.iter().any(|class| self.is_of_class(class))
    }

    fn is_of_class(&self, class: &str) -> bool {
        [tags::SOP_CLASS_UID, tags::MEDIA_STORAGE_SOP_CLASS_UID].iter().any(|&tag| self.text(tag).starts_with(class))
    }

    pub fn is_signed(&self) -> bool {
        self.number(tags::PIXEL_REPRESENTATION) == Some(1.0)
    }

    pub fn width(&self) -> u32 {
        self.number(tags::COLUMNS).unwrap_or(0.0) as u32
    }

    pub fn height(&self) -> u32 {
        self.number(tags::ROWS).unwrap_or(0.0) as u32
    }

    /// Empty if the field is absent.
    pub fn text(&self, tag: Tag) -> String {
        self.fields.get(&tag).map(|value| value.to_str().trim_matches([' ', '\0']).to_owned()).unwrap_or_default()
    }

    pub fn number(&self, tag: Tag) -> Option<f64> {
        self.numbers(tag).first().copied()
    }

    pub fn numbers(&self, tag: Tag) -> Vec<f64> {
        self.fields.get(&tag).and_then(|value| value.to_multi_float64().ok()).unwrap_or_default()
    }

    /// A field's bytes as words of 16 bits.
    pub fn words(&self, tag: Tag) -> Vec<u16> {
        let bytes = self.fields.get(&tag).map(PrimitiveValue::to_bytes).unwrap_or_default();
        bytes.as_chunks().0.iter().map(|&word| u16::from_ne_bytes(word)).collect()
    }
}

/// For the meta group and for fragments, which are written alike in every transfer syntax.
pub fn plain_decoder(source: impl Read) -> Result<impl StatefulDecode, Problem> {
    let syntax = TransferSyntax::new("", "", Endianness::Little, true, Codec::None);
    StatefulDecoder::new_with_ts(source, &syntax, 0).map_err(malformed)
}

fn is_wanted(tag: Tag) -> bool {
    tag.group() == PIXEL_GROUP || OTHER_FIELDS.contains(&tag)
}

/// The parser's own words may quote a field, and so are left out.
pub fn malformed(_cause: impl Sized) -> Problem {
    Problem::damaged("its DICOM elements are incomplete or out of order")
}

fn compression(transfer_syntax: &str) -> Result<Compression, Problem> {
    // The compressed syntaxes are numbered within one branch.
    let compressed = transfer_syntax.strip_prefix("1.2.840.10008.1.2.4.");
    let number = compressed.and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    match (transfer_syntax, number) {
        ("" | uids::IMPLICIT_VR_LITTLE_ENDIAN | uids::EXPLICIT_VR_LITTLE_ENDIAN | EXPLICIT_VR_BIG_ENDIAN, _) => {
            Ok(Compression::None)
        }
        (uids::RLE_LOSSLESS, _) => Ok(Compression::Rle),
        (_, Some(50..=70)) => Ok(Compression::Jpeg),
        (_, Some(80 | 81)) => Ok(Compression::Other("jpegls_pipe")),
        (_, Some(90 | 91 | 201..=203)) => Ok(Compression::Other("j2k_pipe")),
        (_, Some(100..=108)) => Ok(Compression::Video),
        _ => Err(Problem::Unsupported(
            "DICOM in a transfer syntax other than uncompressed, RLE, JPEG, JPEG-LS, JPEG 2000, MPEG-2, H.264 and H.265"
                .into(),
        )),
    }
}
