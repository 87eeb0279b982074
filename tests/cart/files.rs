//! Recordings and stills as people have them.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use endocart::files::{self, FileError, MediaFile, Problem};
use endocart::phantom::{self, Scene};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageEncoder, RgbImage};
use tiff::encoder::{TiffEncoder, colortype};

use crate::kit::*;

const MOVING: &str = "-f lavfi -i testsrc2=s=96x64:r=25:d=3";

pub fn small_polyp() -> RgbImage {
    phantom::colon::Live::new(12, 96, 64).picture(2.2).image
}

/// Each picture with its time in seconds.
pub fn read(path: &Path) -> Result<Vec<(f64, RgbImage)>, FileError> {
    let pictures = MediaFile::open(path)?;
    pictures.map(|picture| picture.map(|it| (it.time.since_start().as_secs_f64(), it.pixels.into_rgb()))).collect()
}

fn times(path: &Path) -> Vec<f64> {
    read(path).unwrap().into_iter().map(|(time, _)| time).collect()
}

#[track_caller]
pub fn assert_times(found: &[f64], expected: &[f64]) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 0.0011;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_near), "{found:?} is not {expected:?}");
}

#[test]
fn a_trimmed_file_has_the_frames_and_times_that_ffmpeg_gives() {
    let folder = tempfile::tempdir().unwrap();
    let encoder = "-c:v libx264 -x264-params open-gop=1:keyint=20";
    ffmpeg(folder.path(), &format!("{MOVING} -f lavfi -i sine=d=4 {encoder} whole.mp4"));
    let mut rng = fastrand::Rng::with_seed(19);
    for _ in 0..4 {
        let (start, length) = (2.0 * rng.f32(), 0.2 + rng.f32());
        ffmpeg(folder.path(), &format!("-ss {start} -i whole.mp4 -t {length} -c copy trimmed.mp4"));
        let path = folder.path().join("trimmed.mp4");
        let expected = ffprobe(&path, "v", "frame=best_effort_timestamp_time");
        assert_times(&times(&path), &expected.iter().map(|time| time.parse().unwrap()).collect::<Vec<_>>());
    }
}

#[test]
fn joined_files_are_whole_and_cut_or_holed_ones_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let outputs =
        "-c:v mpeg2video a.mpg -c:v libx264 a.ts -c:v libx264 a.mkv -c:v mjpeg a.avi -movflags faststart a.mp4";
    ffmpeg(folder.path(), &format!("{MOVING} {outputs}"));
    let path = folder.path().join("file");
    for (name, can_be_joined) in [("a.mpg", true), ("a.ts", true), ("a.mkv", true), ("a.avi", false), ("a.mp4", false)]
    {
        let whole = fs::read(folder.path().join(name)).unwrap();
        let mut holed = whole.clone();
        holed[whole.len() / 2..][..whole.len() / 8].fill(0);
        for damaged in [&holed, &whole[..whole.len() * 19 / 20]] {
            fs::write(&path, damaged).unwrap();
            assert!(matches!(read(&path), Err(FileError { problem: Problem::Damaged(_), .. })), "{name}");
        }
        if can_be_joined {
            fs::write(&path, whole.repeat(2)).unwrap();
            assert_times(&times(&path), &(0..150).map(|frame| f64::from(frame) / 25.0).collect::<Vec<_>>());
        }
    }
}

#[test]
fn every_format_of_still_gives_the_same_picture() {
    let folder = tempfile::tempdir().unwrap();
    let (original, at) = (small_polyp(), |name: &str| folder.path().join(name));
    original.save(at("a.png")).unwrap();
    let outputs = "a.ppm -quality 100 a.webp -c:v jpeg2000 -pix_fmt rgb24 a.jp2 -pix_fmt yuv420p subsampled.tif \
                   -pix_fmt yuv444p ycbcr.tif -pix_fmt rgb48 wide.tif";
    ffmpeg(folder.path(), &format!("-i a.png {outputs}"));
    ffmpeg(
        folder.path(),
        "-i a.png -lavfi split[a][b];[a]palettegen[p];[b][p]paletteuse,split[c][d] -map [c] palette.tif -map [d] a.gif",
    );
    let twelve_bits = original.iter().map(|&value| u16::from(value) * 16).collect();
    ImageBuffer::<image::Rgb<u16>, Vec<u16>>::from_raw(96, 64, twelve_bits).unwrap().save(at("twelve.png")).unwrap();
    let mut tagged_grey = TiffEncoder::new(fs::File::create(at("grey.tif")).unwrap()).unwrap();
    let mut page = tagged_grey.new_image::<colortype::RGB8>(96, 64).unwrap();
    page.encoder().write_tag(tiff::tags::Tag::PhotometricInterpretation, 1_u16).unwrap();
    page.write_data(&original).unwrap();

    for file in fs::read_dir(folder.path()).unwrap() {
        let path = file.unwrap().path();
        let error = difference(&files::open_still(&path).unwrap().into_rgb8(), &original);
        assert!(error < 3.0, "{path:?}: {error} grey levels");
    }
}

#[test]
fn a_jpeg_is_turned_as_its_exif_orientation_says() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for code in 1..=8 {
        let mut encoder = JpegEncoder::new_with_quality(file.reopen().unwrap(), 95);
        let exif = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[code], &[0; 7]].concat();
        encoder.set_exif_metadata(exif).unwrap();
        encoder.encode_image(&small_polyp()).unwrap();
        let mut expected = DynamicImage::from(small_polyp());
        expected.apply_orientation(Orientation::from_exif(code).unwrap());
        assert!(difference(&read(file.path()).unwrap()[0].1, &expected.into_rgb8()) < 3.0, "{code}");
    }
}

#[test]
fn a_folder_is_read_by_content_with_every_page_and_frame_and_the_rest_is_counted() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let inputs = folder.path().join("in");
    fs::create_dir(&inputs).unwrap();
    let polyp = Screen::polyp().image;
    polyp.save(folder.path().join("a.png")).unwrap();
    let two = "-frames:v 2";
    let outputs =
        format!("{two} -q:v 2 -f mjpeg in/a.dat {two} in/b.gif {two} -r 0.5 -f mp4 in/slow -map 1 in/sound.wav");
    ffmpeg(
        folder.path(),
        &format!("-loop 1 -i a.png -f lavfi -i sine=d=0.1 {outputs}").replace(two, "-map 0 -frames:v 2"),
    );
    let mut pages = TiffEncoder::new(fs::File::create(inputs.join("c.tif")).unwrap()).unwrap();
    for page in [&polyp, &Screen::clear().image, &polyp] {
        pages.write_image::<colortype::RGB8>(WIDTH, HEIGHT, page).unwrap();
    }
    fs::rename(inputs.join("slow"), inputs.join(OsStr::from_bytes(b"concat:M\xfcller %d|-y"))).unwrap();
    fs::write(inputs.join("list.ffconcat"), "ffconcat version 1.0\nfile b.gif\n#\0").unwrap();
    fs::write(inputs.join(".hidden.png"), "").unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, inputs.join("pipe"), rustix::fs::Mode::RWXU).unwrap();

    let output = endocart(folder.path()).args(["analyze", "in", "--render", "out"]).output().unwrap();
    assert!(output.status.success() && stderr(&output).contains("passed over 4"), "{}", stderr(&output));
    let lines = json_lines(&output);
    let marks = |name: &str| -> Vec<bool> {
        lines.iter().filter(|line| line["source"] == name).map(|line| line["findings"][0].is_object()).collect()
    };
    assert_eq!(marks("in/a.dat"), [false, true]);
    assert_eq!(marks("in/b.gif").len(), 2);
    assert_eq!(marks("in/c.tif"), [true, false, true]);
    assert_eq!(marks("in/concat:Müller %d|-y"), [true, true]);
    assert!(folder.path().join("out/c.page-2.png").exists());
}

#[test]
fn a_render_plays_as_its_source_does() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    let at = |name: &str| folder.path().join(name);
    Screen::clear().image.save(at("a.png")).unwrap();
    let uneven = "-vf select='not(between(n,2,5))',setsar=4/3,scale=out_color_matrix=bt709 -vsync vfr -t 0.4";
    let colours = "-pix_fmt yuvj420p -colorspace bt709 -metadata title=Müller";
    ffmpeg(folder.path(), &format!("-loop 1 -i a.png -f lavfi -i sine {uneven} {colours} plain.mp4"));
    // The matrix in the track's header, turned by a quarter.
    let mut bytes = fs::read(at("plain.mp4")).unwrap();
    let matrix = bytes.windows(4).position(|word| word == b"tkhd").unwrap() + 44;
    bytes[matrix..][..20].copy_from_slice(&[0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat());
    fs::write(at("turned.mp4"), bytes).unwrap();

    let output = endocart(folder.path()).args(["analyze", "turned.mp4", "--render", "out.mp4"]).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    assert_times(&times(&at("out.mp4")), &[0.0, 0.04, 0.24, 0.28, 0.32, 0.36]);
    assert_eq!(ffprobe(&at("out.mp4"), "v", "stream=sample_aspect_ratio"), ["3:4"]);
    assert_eq!(ffprobe(&at("out.mp4"), "a", "stream=codec_name"), ["aac"]);
    assert!(ffprobe(&at("out.mp4"), "v", "format_tags=title").is_empty());
    let [source, render] = ["turned.mp4", "out.mp4"].map(|name| {
        let pixels = ffmpeg(folder.path(), &format!("-i {name} -frames:v 1 -f rawvideo -pix_fmt rgb24 -"));
        let frame = RgbImage::from_raw(HEIGHT, WIDTH, pixels).unwrap();
        image::imageops::crop_imm(&frame, 100, 250, 150, 150).to_image()
    });
    assert!(difference(&source, &render) < 3.0, "{}", difference(&source, &render));
}

#[test]
fn a_render_that_cannot_be_written_is_an_error_and_leaves_no_file() {
    let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
    ffmpeg(folder.path(), &format!("{MOVING} -t 1 a.mp4"));
    // Writes past the limit fail, as they do on a full disk.
    let script = format!("trap '' XFSZ; ulimit -f 8; exec '{ENDOCART}' analyze a.mp4 --render out/a.mp4");
    let output = command("sh", folder.path()).args(["-c", &script]).output().unwrap();
    assert!(!output.status.success() && stderr(&output).contains("cannot write out/a.mp4"), "{}", stderr(&output));
    assert_eq!(fs::read_dir(folder.path().join("out")).unwrap().count(), 0);
}
