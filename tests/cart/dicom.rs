//! DICOM stills, cines and wrapped video, written here byte by byte.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use endocart::files::{FileError, Problem};
use endocart::pixels::colour::{Colour, Matrix};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, RgbImage};

use crate::files::{assert_times, read, small_polyp};
use crate::kit::*;

const NAME: &str = "Mustermann^Erika";
const IMPLICIT: &str = "1.2.840.10008.1.2";
const EXPLICIT: &str = "1.2.840.10008.1.2.1";
const ITEM: u32 = 0xfffe_e000;
const SEQUENCE_END: u32 = 0xfffe_e0dd;
const PIXEL_DATA: u32 = 0x7fe0_0010;
const FRAMES: u32 = 0x0028_0008;
const FRAME_TIME: u32 = 0x0018_1063;

/// A file's elements by tag, each with its type.
#[derive(Clone)]
struct Dicom {
    syntax: &'static str,
    elements: BTreeMap<u32, (&'static str, Vec<u8>)>,
}

impl Dicom {
    fn new(syntax: &'static str, photometric: &str, (width, height): (u32, u32)) -> Self {
        Self { syntax, elements: BTreeMap::new() }
            .with(0x0008_0016, "UI", "1.2.840.10008.5.1.4.1.1.7")
            .with(0x0010_0010, "PN", NAME)
            .with(0x0028_0004, "CS", photometric)
            .words(0x0028_0010, &[height as u16])
            .words(0x0028_0011, &[width as u16])
            .words(0x0028_0100, &[8])
    }

    fn with(mut self, tag: u32, kind: &'static str, value: impl AsRef<[u8]>) -> Self {
        self.elements.insert(tag, (kind, value.as_ref().into()));
        self
    }

    fn words(self, tag: u32, values: &[u16]) -> Self {
        self.with(tag, "US", bytemuck::cast_slice(values))
    }

    fn native(self, pixels: &[u8]) -> Vec<u8> {
        self.with(PIXEL_DATA, "OB", pixels).header()
    }

    fn fragments<'a>(self, fragments: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let start = [&tag(PIXEL_DATA)[..], b"OB\0\0\xff\xff\xff\xff", &element(ITEM, None, &[])].concat();
        let items = fragments.into_iter().flat_map(|fragment| element(ITEM, None, fragment)).collect();
        [self.header(), start, items, element(SEQUENCE_END, None, &[])].concat()
    }

    fn header(&self) -> Vec<u8> {
        let meta = element(0x0002_0010, Some("UI"), self.syntax.as_bytes());
        let is_explicit = self.syntax != IMPLICIT;
        let body =
            self.elements.iter().flat_map(|(&tag, (kind, value))| element(tag, is_explicit.then_some(kind), value));
        [&[0; 128][..], b"DICM", &meta, &body.collect::<Vec<_>>()].concat()
    }
}

fn tag(tag: u32) -> [u8; 4] {
    tag.rotate_left(16).to_le_bytes()
}

fn element(number: u32, kind: Option<&str>, value: &[u8]) -> Vec<u8> {
    let padded = value.len().next_multiple_of(2);
    let length = (padded as u32).to_le_bytes();
    let head = match kind {
        Some(kind @ ("OB" | "SQ")) => [kind.as_bytes(), &[0, 0], &length].concat(),
        Some(kind) => [kind.as_bytes(), &length[..2]].concat(),
        None => length.into(),
    };
    [&tag(number)[..], &head, value, &vec![0; padded - value.len()]].concat()
}

fn jpeg(image: &RgbImage) -> Vec<u8> {
    let mut file = Vec::new();
    JpegEncoder::new_with_quality(&mut file, 95).encode_image(image).unwrap();
    file
}

fn run_length(planes: &[Vec<u8>]) -> Vec<u8> {
    let literal = |plane: &Vec<u8>| plane.chunks(128).flat_map(|run| [&[run.len() as u8 - 1], run].concat()).collect();
    let segments: Vec<Vec<u8>> = planes.iter().map(literal).collect();
    let offsets = (0..segments.len()).map(|index| (64 + index * segments[0].len()) as u32);
    let mut header: Vec<u8> = [segments.len() as u32].into_iter().chain(offsets).flat_map(u32::to_le_bytes).collect();
    header.resize(64, 0);
    [header, segments.concat()].concat()
}

fn read_bytes(folder: &Path, bytes: &[u8]) -> Result<Vec<(f64, RgbImage)>, FileError> {
    fs::write(folder.join("IM0001"), bytes).unwrap();
    read(&folder.join("IM0001"))
}

#[test]
fn every_encoding_of_a_still_gives_the_same_picture() {
    let folder = tempfile::tempdir().unwrap();
    let colour = small_polyp();
    let new = |syntax, photometric| Dicom::new(syntax, photometric, colour.dimensions());
    let planes: Vec<Vec<u8>> = (0..3).map(|plane| colour.pixels().map(|pixel| pixel[plane]).collect()).collect();
    let mut ycbcr = colour.to_vec();
    Colour { matrix: Matrix::Bt601, full_range: true }.encoder().apply_to_all(&mut ycbcr);
    let shared: Vec<u8> =
        ycbcr.as_chunks().0.iter().flat_map(|&[left, cb, cr, right, _, _]| [left, right, cb, cr]).collect();
    let icon = [element(0x0028_0010, Some("US"), &[1, 0]), element(PIXEL_DATA, Some("OB"), &[9; 2])].concat();
    colour.save(folder.path().join("a.png")).unwrap();
    let encoded = |options: &str| ffmpeg(folder.path(), &format!("-i a.png {options} -f image2pipe -"));
    let in_colour = [
        new(EXPLICIT, "RGB").with(0x0088_0200, "SQ", element(ITEM, None, &icon)).native(&colour),
        new(IMPLICIT, "RGB").words(0x0028_0006, &[1]).native(&planes.concat()),
        new(EXPLICIT, "YBR_FULL").native(&ycbcr),
        new(EXPLICIT, "YBR_FULL_422").native(&shared),
        new("1.2.840.10008.1.2.5", "RGB").fragments([&run_length(&planes)[..]]),
        new("1.2.840.10008.1.2.4.50", "YBR_FULL_422").fragments(jpeg(&colour).chunks(500)),
        new("1.2.840.10008.1.2.4.80", "RGB").fragments([&encoded("-c:v jpegls")[..]]),
        new("1.2.840.10008.1.2.4.91", "YBR_ICT").fragments([&encoded("-c:v jpeg2000 -format j2k")[..]]),
    ];

    let grey = DynamicImage::from(colour.clone()).into_luma8();
    let inverted: Vec<u8> = grey.iter().map(|value| 255 - value).collect();
    let deep: Vec<u16> = grey.iter().map(|&value| u16::from(value) * 16).collect();
    let sixteen_bits = || new(IMPLICIT, "MONOCHROME2").words(0x0028_0100, &[16]);
    let table: Vec<u16> = (0..256).rev().map(|entry| entry * 257).collect();
    let palette = (0..3).fold(new(IMPLICIT, "PALETTE COLOR"), |file, channel| {
        file.words(0x0028_1101 + channel, &[256, 0, 16]).words(0x0028_1201 + channel, &table)
    });
    let raised: Vec<u16> = grey.iter().map(|&value| u16::from(value) + 1000).collect();
    let in_grey = [
        new(EXPLICIT, "MONOCHROME1").native(&inverted),
        sixteen_bits().words(0x0028_0101, &[12]).native(bytemuck::cast_slice(&deep)),
        sixteen_bits()
            .with(0x0028_1050, "DS", "1128")
            .with(0x0028_1051, "DS", "256 ")
            .native(bytemuck::cast_slice(&raised)),
        palette.native(&inverted),
    ];

    for (files, expected) in [(&in_colour[..], colour.clone()), (&in_grey[..], DynamicImage::from(grey).into_rgb8())] {
        for (index, file) in files.iter().enumerate() {
            let pictures = read_bytes(folder.path(), file).unwrap();
            assert!(pictures.len() == 1 && difference(&pictures[0].1, &expected) < 2.5, "{index} of {}", files.len());
        }
    }
}

#[test]
fn a_cine_has_its_frame_times_and_any_damage_to_it_ends_in_an_error_or_in_all_its_frames() {
    let folder = tempfile::tempdir().unwrap();
    let frame = jpeg(&small_polyp());
    let cine = Dicom::new("1.2.840.10008.1.2.4.50", "YBR_FULL_422", (96, 64)).with(FRAMES, "IS", "3 ");
    let file = |cine: Dicom| cine.fragments(std::iter::repeat_n(frame.chunks(1000), 3).flatten());
    for (tag, value, expected) in
        [(FRAME_TIME, "33.3", [0.0, 0.0333, 0.0666]), (0x0018_1065, r"0\20\500", [0.0, 0.02, 0.52])]
    {
        let pictures = read_bytes(folder.path(), &file(cine.clone().with(tag, "DS", value))).unwrap();
        assert_times(&pictures.iter().map(|(time, _)| *time).collect::<Vec<_>>(), &expected);
    }
    let whole = file(cine.with(FRAME_TIME, "DS", "40"));
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..200 {
        assert!(read_bytes(folder.path(), &whole[..rng.usize(132..whole.len())]).is_err());
        let mut changed = whole.clone();
        changed[rng.usize(132..330)] = rng.u8(..);
        match read_bytes(folder.path(), &changed) {
            // Without its count of frames, a file has one.
            Ok(pictures) => assert!([1, 3].contains(&pictures.len())),
            Err(error) => assert!(!error.to_string().contains(NAME)),
        }
    }
}

#[test]
fn a_header_that_claims_more_than_the_limits_or_than_the_file_holds_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let problem = |side: u32, frames: &str| {
        let file = Dicom::new(EXPLICIT, "RGB", (side, side)).with(FRAMES, "IS", frames).native(&[0; 300]);
        read_bytes(folder.path(), &file).unwrap_err().problem
    };
    assert!(problem(60_000, "100000").to_string().contains("8192 pixels a side and 100000 frames"));
    assert!(matches!(problem(10, "2000000000"), Problem::ClaimsTooMuch { .. }));
    assert!(matches!(problem(8000, "100000"), Problem::Damaged(_)));
}

#[test]
fn an_export_is_analysed_and_rendered_and_no_header_field_comes_out() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let (polyp, at) = (Screen::polyp().image, |name: &str| folder.path().join(name));
    polyp.save(at("a.png")).unwrap();
    ffmpeg(folder.path(), &format!("-loop 1 -i a.png -frames:v 3 -pix_fmt yuv420p -metadata title={NAME} a.mp4"));
    let new = |syntax, photometric| Dicom::new(syntax, photometric, polyp.dimensions());
    let video =
        new("1.2.840.10008.1.2.4.102", "YBR_PARTIAL_420").fragments(fs::read(at("a.mp4")).unwrap().chunks(4000));
    let cine = new(EXPLICIT, "RGB").with(FRAMES, "IS", "3 ").with(FRAME_TIME, "DS", "40").native(&polyp.repeat(3));
    let directory = Dicom { syntax: EXPLICIT, elements: BTreeMap::new() }.with(0x0010_0010, "PN", NAME).header();
    fs::create_dir(at("in")).unwrap();
    for (name, file) in [("1", video), ("2", cine), ("3", new(IMPLICIT, "RGB").native(&polyp)), ("DICOMDIR", directory)]
    {
        fs::write(at("in").join(name), file).unwrap();
    }

    let mut command = endocart(folder.path());
    command.args(["analyze", "in", "--render", "out", "--coco", "out/all.json"]).env("RUST_LOG", "trace");
    let output = command.output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("passed over 1"), "{}", stderr(&output));
    let marks: Vec<_> = json_lines(&output).iter().map(|line| line["findings"][0].is_object()).collect();
    assert_eq!(marks, [false, true, true, false, true, true, true]);
    let written = ["1.mp4", "2.mp4", "3.png", "all.json"].map(|name| fs::read(at("out").join(name)).unwrap());
    for bytes in written.iter().chain([&output.stdout, &output.stderr]) {
        assert!(!bytes.windows(NAME.len()).any(|word| word == NAME.as_bytes()));
    }
    assert_eq!(read(&at("out/2.mp4")).unwrap().len(), 3);
}
