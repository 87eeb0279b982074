//! Writes frames as an H.264 video that plays as their source does: at its times, in its shape and colours, and with
//! its sound. None of its tags are copied, since they may name a patient.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use super::damage::LogLine;
use super::{Probe, Program, Running, matroska, widen};
use crate::files::{Picture, display_name};
use crate::os::new_file::{NewFile, WriteError};
use crate::pixels::colour::Matrix;
use crate::pixels::format::Layout;
use crate::time::Timestamp;

/// Endings, each with its muxer.
const CONTAINERS: [(&str, &str); 4] = [("mp4", "mp4"), ("mov", "mov"), ("mkv", "matroska"), ("avi", "avi")];
/// Ticks a second. A frame of any usual rate, 29.97 and 59.94 among them, lasts a whole number of them.
const TIME_BASE: &str = "1:120000";
/// Before FFmpeg 6.1, a file that cannot be completed is logged but does not change the exit status.
const UNFINISHED: [&str; 2] = ["Error writing trailer", "Error closing file"];

/// How a video is to be played.
#[derive(Clone, Debug)]
pub struct Playback {
    /// The usual time from one frame to the next.
    pub period: Duration,
    /// A pixel's width over its height.
    pixel_aspect: f64,
    /// As options of FFmpeg's `setparams` filter.
    colour_tags: String,
    source: Option<Source>,
}

/// The file that may hold sound.
#[derive(Clone, Debug)]
struct Source {
    file: Arc<File>,
    demuxer: Option<&'static str>,
    picture_delay_s: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error("{}: a video's name must end in .mp4, .mov, .mkv or .avi", display_name(.0))]
    Ending(PathBuf),
    #[error(transparent)]
    Write(#[from] WriteError),
}

pub struct Encoder {
    child: Running,
    output: NewFile,
    log: File,
    first_time: Timestamp,
    /// Of the frame before, since no two frames may have the same.
    last_time: Option<Duration>,
    least_step: Duration,
}

impl Playback {
    /// For frames that come from no video file.
    pub(in crate::files) fn silent(period: Duration) -> Self {
        Self { period, pixel_aspect: 1.0, colour_tags: String::new(), source: None }
    }

    pub(super) fn of(probe: &Probe, period: Duration, file: File) -> Self {
        let stream = &probe.stream;
        let tags = [
            ("colorspace", &stream.color_space),
            ("color_primaries", &stream.color_primaries),
            ("color_trc", &stream.color_transfer),
        ];
        let stated = tags.into_iter().filter(|(_, value)| !["", "unknown", "reserved"].contains(&value.as_str()));
        let colour_tags = stated.map(|(key, value)| format!(":{key}={value}")).collect();
        let source = Source { file: Arc::new(file), demuxer: probe.demuxer, picture_delay_s: probe.picture_delay_s() };
        Self { period, pixel_aspect: probe.pixel_aspect(), colour_tags, source: Some(source) }
    }

    /// H.264 needs even sides, and every player reads limited range rightly.
    fn filters(&self, layout: Layout) -> String {
        let [width, height] = [layout.width, layout.height].map(|side| side.next_multiple_of(2));
        let range = if layout.colour.full_range { "pc" } else { "tv" };
        // FFmpeg converts RGB by BT.601.
        let tags = if layout.colour.matrix == Matrix::Rgb { ":colorspace=smpte170m" } else { &self.colour_tags };
        let aspect = self.pixel_aspect;
        format!(
            "scale={width}:{height}:in_range={range}:out_range=tv,format=yuv420p,setsar={aspect}:max=1000,\
             setparams=range=tv{tags}"
        )
    }
}

impl Encoder {
    pub fn can_write(path: &Path) -> bool {
        muxer(path).is_some()
    }

    /// Starts a video whose frames will be like `first`. The file appears only once it is finished.
    pub fn start(path: &Path, may_replace: bool, playback: &Playback, first: &Picture) -> Result<Self, EncodeError> {
        let muxer = muxer(path).ok_or_else(|| EncodeError::Ending(path.into()))?;
        let output = NewFile::create(path, may_replace)?;
        let layout = first.pixels.view().layout;
        let (child, log) = spawn(output.file(), muxer, playback, layout).map_err(|cause| output.failure(cause))?;
        let least_step = if muxer == "avi" { playback.period } else { Duration::from_millis(1) };
        let mut encoder = Self { child, output, log, first_time: first.time, last_time: None, least_step };
        encoder.send(&matroska::header(layout, playback.period))?;
        Ok(encoder)
    }

    pub fn write(&mut self, picture: &Picture) -> Result<(), EncodeError> {
        let earliest = self.last_time.map_or(Duration::ZERO, |last| last + self.least_step);
        let time = picture.time.since(self.first_time).max(earliest);
        self.last_time = Some(time);
        let bytes = picture.pixels.bytes();
        self.send(&matroska::frame_header(time, bytes.len()))?;
        self.send(bytes)
    }

    pub fn finish(mut self) -> Result<(), EncodeError> {
        self.wait().map_err(|cause| self.output.failure(cause))?;
        Ok(self.output.finish()?)
    }

    fn send(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        let sent =
            self.child.0.stdin.as_mut().map_or(Err(io::ErrorKind::BrokenPipe.into()), |pipe| pipe.write_all(bytes));
        sent.map_err(|cause| {
            // FFmpeg's own reason says more than the broken pipe.
            let cause = self.wait().err().unwrap_or(cause);
            self.output.failure(cause).into()
        })
    }

    /// Ends the input, and waits for the file to be complete.
    fn wait(&mut self) -> io::Result<()> {
        drop(self.child.0.stdin.take());
        let status = self.child.0.wait()?;
        let mut log = Vec::new();
        self.log.rewind()?;
        self.log.read_to_end(&mut log)?;
        let log = String::from_utf8_lossy(&log);
        let errors: Vec<_> = log.lines().filter_map(LogLine::parse).map(|line| line.message).collect();
        let is_unfinished = errors.iter().any(|error| UNFINISHED.iter().any(|phrase| error.contains(phrase)));
        if status.success() && !is_unfinished {
            return self.output.file().sync_all();
        }
        Err(io::Error::other(match errors.last() {
            Some(error) => format!("FFmpeg says \"{error}\""),
            None => format!("FFmpeg ended with {status}"),
        }))
    }
}

fn muxer(path: &Path) -> Option<&'static str> {
    let ending = path.extension()?;
    CONTAINERS.into_iter().find(|(known, _)| ending.eq_ignore_ascii_case(known)).map(|(_, muxer)| muxer)
}

/// Also gives the file that its log goes to. That is kept in memory, so that it can tell of a full disk.
fn spawn(output: &File, muxer: &str, playback: &Playback, layout: Layout) -> io::Result<(Running, File)> {
    let log = File::from(rustix::fs::memfd_create("ffmpeg-log", rustix::fs::MemfdFlags::CLOEXEC)?);
    let mut program = Program::ffmpeg("error");
    let delay = playback.source.as_ref().map_or(0.0, |source| source.picture_delay_s);
    program.0.args(["-y", "-itsoffset", &format!("{delay:.6}"), "-f", "matroska", "-i", "pipe:0"]);
    if let Some(source) = &playback.source {
        program.input(&source.file, source.demuxer)?;
        // With its picture unused, a broadcast stream's clock would start with its sound.
        program.0.args(["-map", "1:V:0", "-c", "copy", "-f", "null", "-"]);
        program.0.args(["-map", "0:v", "-map", "1:a?", "-c:a", "aac", "-max_muxing_queue_size", "4096"]);
    }
    program.0.args(["-map_metadata", "-1", "-map_chapters", "-1", "-vf", &playback.filters(layout)]);
    program.0.args(["-c:v", "libx264", "-preset", "ultrafast", "-crf", "20"]);
    program.keep_every_frame();
    // AVI has only a frame rate, and no times.
    if muxer != "avi" {
        program.0.args(["-enc_time_base:v", TIME_BASE]);
    }
    let name = program.name_of(output)?;
    program.0.args(["-f", muxer, &name]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log.try_clone()?);
    let child = program.spawn().map_err(io::Error::other)?;
    child.0.stdin.iter().for_each(widen);
    Ok((child, log))
}
