//! What `ffprobe` says of a file's first video stream.

use std::fs::File;
use std::time::Duration;

use serde::Deserialize;

use super::Program;
use super::damage::LogLine;
use crate::files::Problem;
use crate::pixels::colour::{Colour, MAX_SD_HEIGHT, Matrix};
use crate::pixels::format::{Layout, PixelFormat};

/// Out of 100. Below this FFmpeg is guessing, as it does for archives and documents with pictures in them.
const MIN_PROBE_SCORE: u32 = 25;
/// FFmpeg's own assumption, for a stream that states no rate.
pub const USUAL_PERIOD: Duration = Duration::from_millis(40);
/// A higher rate is only that of a stream's clock.
const MAX_RATE: f64 = 1000.0;
/// What `ffprobe` logs for a format that it knows and that we do not allow.
const NOT_ALLOWED: &str = "Format not on whitelist";

pub struct Probe {
    /// The demuxer that has to be named, if it cannot be told from the content.
    pub(super) demuxer: Option<&'static str>,
    pub(super) stream: Stream,
    format: Container,
    first_frame: Option<FirstFrame>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    streams: Vec<Stream>,
    format: Container,
    frames: Vec<FirstFrame>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Stream {
    width: u32,
    height: u32,
    pix_fmt: String,
    color_range: String,
    pub color_space: String,
    pub color_primaries: String,
    pub color_transfer: String,
    sample_aspect_ratio: String,
    avg_frame_rate: String,
    r_frame_rate: String,
    time_base: String,
    start_time: String,
    nb_frames: String,
    side_data_list: Vec<SideData>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SideData {
    rotation: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    format_name: String,
    probe_score: u32,
    start_time: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FirstFrame {
    interlaced_frame: u8,
    top_field_first: u8,
}

impl Probe {
    pub fn of(file: &File, demuxer: Option<&'static str>) -> Result<Self, Problem> {
        let mut program = Program::new("ffprobe", "error");
        program.0.args(["-of", "json", "-select_streams", "V:0", "-read_intervals", "%+#2"]);
        program.0.args(["-show_streams", "-show_format"]);
        program.0.args(["-show_entries", "frame=interlaced_frame,top_field_first"]);
        program.input(file, demuxer)?;
        let output = program.output()?;
        if !output.status.success() {
            return Err(failure(&String::from_utf8_lossy(&output.stderr), output.status));
        }
        let report: Report = serde_json::from_slice(&output.stdout).map_err(std::io::Error::other)?;
        let is_sure = demuxer.is_some() || report.format.probe_score >= MIN_PROBE_SCORE;
        let stream = report.streams.into_iter().next().filter(|_| is_sure).ok_or(Problem::NotMedia)?;
        Problem::check_size(stream.width, stream.height)?;
        if stream.width == 0 || stream.height == 0 || stream.pix_fmt.is_empty() {
            return Err(Problem::damaged("FFmpeg can decode none of its first frames"));
        }
        Ok(Self { demuxer, stream, format: report.format, first_frame: report.frames.into_iter().next() })
    }

    pub(super) fn is_format(&self, name: &str) -> bool {
        self.format.format_name == name
    }

    pub fn is_still(&self) -> bool {
        self.format.format_name.ends_with("_pipe") || (self.is_format("gif") && self.stream.nb_frames == "1")
    }

    /// The layout that loses least of the stream and costs least to reach, once the picture is upright.
    pub(super) fn layout(&self) -> Layout {
        let Stream { width, height, pix_fmt, color_range, color_space, .. } = &self.stream;
        let (upright_width, upright_height) = if self.is_on_its_side() { (*height, *width) } else { (*width, *height) };
        let rgb = Layout::rgb(upright_width, upright_height);
        if !["yu", "uy", "nv"].iter().any(|family| pix_fmt.starts_with(family)) {
            return rgb;
        }
        let matrix = match color_space.as_str() {
            "bt470bg" | "smpte170m" | "fcc" => Matrix::Bt601,
            "bt2020nc" | "bt2020c" => Matrix::Bt2020,
            "bt709" | "smpte240m" => Matrix::Bt709,
            _ if *height <= MAX_SD_HEIGHT => Matrix::Bt601,
            _ => Matrix::Bt709,
        };
        let full_range = color_range == "pc" || pix_fmt.starts_with("yuvj");
        let format = if pix_fmt.contains("420") { PixelFormat::I420 } else { PixelFormat::Uyvy };
        Layout { format, colour: Colour { matrix, full_range }, ..rgb }
    }

    fn rotation(&self) -> i64 {
        self.stream.side_data_list.iter().map(|data| data.rotation.round() as i64).sum()
    }

    fn is_on_its_side(&self) -> bool {
        self.rotation().rem_euclid(180) == 90
    }

    /// For interlaced video, whether the top field is the earlier.
    pub(super) fn is_top_field_first(&self) -> Option<bool> {
        let frame = self.first_frame.as_ref()?;
        (frame.interlaced_frame == 1 && self.rotation() == 0).then_some(frame.top_field_first == 1)
    }

    /// The usual time from one frame to the next.
    pub(super) fn period(&self) -> Duration {
        let period = |rate: &String| {
            ratio(rate).filter(|&rate| rate <= MAX_RATE).map(|rate| Duration::from_secs_f64(rate.recip()))
        };
        [&self.stream.avg_frame_rate, &self.stream.r_frame_rate].into_iter().find_map(period).unwrap_or(USUAL_PERIOD)
    }

    /// The width of an upright pixel over its height.
    pub(super) fn pixel_aspect(&self) -> f64 {
        let aspect = ratio(&self.stream.sample_aspect_ratio).unwrap_or(1.0);
        if self.is_on_its_side() { aspect.recip() } else { aspect }
    }

    /// How long after the start of the file, which may be that of its sound, the picture starts.
    pub(super) fn picture_delay_s(&self) -> f64 {
        let seconds = |text: &str| text.parse::<f64>().ok();
        let starts = seconds(&self.stream.start_time).zip(seconds(&self.format.start_time));
        starts.map_or(0.0, |(picture, file)| (picture - file).max(0.0))
    }

    /// The length that an AVI file's header states. Its demuxer steps over a hole without a word.
    pub(super) fn avi_length(&self) -> Option<Duration> {
        let slots: f64 = self.stream.nb_frames.parse().ok().filter(|_| self.is_format("avi"))?;
        Duration::try_from_secs_f64(slots * ratio(&self.stream.time_base)?).ok()
    }
}

/// Reads `30000/1001` or `16:15`. `None` unless both parts are above zero.
fn ratio(text: &str) -> Option<f64> {
    let (above, below) = text.split_once(['/', ':'])?;
    let part = |text: &str| text.parse::<u32>().ok().filter(|&part| part > 0).map(f64::from);
    Some(part(above)? / part(below)?)
}

/// If a demuxer complained, it knew the format, and the file is a damaged one of its kind.
fn failure(log: &str, status: std::process::ExitStatus) -> Problem {
    let errors: Vec<_> = log.lines().filter_map(LogLine::parse).collect();
    match errors.iter().find(|line| !line.source.is_empty()) {
        Some(line) if !line.message.starts_with(NOT_ALLOWED) => {
            Problem::Damaged(format!("FFmpeg says \"{}\"", line.message))
        }
        _ if errors.is_empty() => std::io::Error::other(format!("ffprobe ended with {status}: {}", log.trim())).into(),
        _ => Problem::NotMedia,
    }
}
