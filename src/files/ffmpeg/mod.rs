//! Runs FFmpeg's programs. They are not linked, so that one package serves systems with FFmpeg 4.4 and later.
//!
//! FFmpeg never sees a file's name, only a descriptor that is already open. So no name can pass for an option, a
//! protocol or a pattern, and a file is known by its content alone.

mod damage;
mod decode;
mod encode;
mod matroska;
mod probe;

use std::fs::File;
use std::io::{self, Cursor};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::sync::OnceLock;

use image::DynamicImage;
use rustix::io::{FdFlags, fcntl_setfd};

use self::damage::Complaints;
pub use self::decode::Video;
pub use self::encode::{EncodeError, Encoder, Playback};
pub use self::probe::Probe;
use super::Problem;
use crate::pixels::format::PixelFormat;
use crate::pixels::still::{self, MAX_SIDE};

/// The formats that may be read. Playlists and scripts, which open other files, are not among them.
const DEMUXERS: &str = "mov,matroska,avi,mpeg,mpegts,mpegvideo,h264,hevc,m4v,vc1,av1,obu,ivf,asf,flv,mxf,dv,ogg,nut,rm,\
    wtv,dnxhd,cine,yuv4mpegpipe,mpjpeg,gif,apng,j2k_pipe,jpegxl_pipe,jpegls_pipe,jpeg_pipe,tiff_pipe,psd_pipe,dpx_pipe,\
    exr_pipe,pcx_pipe,qoi_pipe,sgi_pipe,sunrast_pipe";
/// What Linux allows any user. A frame then crosses a pipe in a few steps and not in fifty.
const PIPE_BYTES: usize = 1 << 20;

/// The command line of `ffmpeg` or `ffprobe`.
struct Program(Command);

/// A program that ends with its owner.
struct Running(Child);

impl Program {
    /// Logs from `level` up, each line with its level.
    fn new(name: &'static str, level: &str) -> Self {
        let mut command = Command::new(name);
        command.args(["-hide_banner", "-loglevel", &format!("repeat+level+{level}")]);
        command.env("AV_LOG_FORCE_NOCOLOR", "1").env_remove("FFREPORT");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self(command)
    }

    fn ffmpeg(level: &str) -> Self {
        let mut program = Self::new("ffmpeg", level);
        program.0.args(["-nostdin", "-nostats"]);
        program
    }

    /// Lets the program inherit a descriptor, and gives its number there.
    fn share(&mut self, file: impl AsFd) -> io::Result<i32> {
        let copy = file.as_fd().try_clone_to_owned()?;
        let number = copy.as_raw_fd();
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe { self.0.pre_exec(move || Ok(fcntl_setfd(&copy, FdFlags::empty())?)) };
        Ok(number)
    }

    /// The name under which the program can open a file anew.
    fn name_of(&mut self, file: &File) -> io::Result<String> {
        Ok(format!("file:/dev/fd/{}", self.share(file)?))
    }

    /// `demuxer` is for a format that is known already.
    fn input(&mut self, file: &File, demuxer: Option<&str>) -> io::Result<()> {
        let name = self.name_of(file)?;
        match demuxer {
            Some(demuxer) => self.0.args(["-f", demuxer]),
            None => self.0.args(["-format_whitelist", DEMUXERS]),
        };
        self.0.args(["-protocol_whitelist", "file", "-i", &name]);
        Ok(())
    }

    /// Neither drops nor repeats frames to reach a steady rate.
    fn keep_every_frame(&mut self) {
        static HAS_FPS_MODE: OnceLock<bool> = OnceLock::new();
        // `-fps_mode` came with FFmpeg 5.1, to replace `-vsync`.
        let has_fps_mode = || {
            let trial = Self::ffmpeg("quiet").0.args(["-fps_mode", "passthrough", "-version"]).output();
            trial.is_ok_and(|output| output.status.success())
        };
        self.0.args([if *HAS_FPS_MODE.get_or_init(has_fps_mode) { "-fps_mode" } else { "-vsync" }, "passthrough"]);
    }

    /// Dropping the command closes our copies of what was shared, so that a pipe ends when the program does.
    fn spawn(mut self) -> Result<Running, Problem> {
        self.0.spawn().map(Running).map_err(|cause| self.cannot_run(cause))
    }

    fn output(mut self) -> Result<Output, Problem> {
        self.0.output().map_err(|cause| self.cannot_run(cause))
    }

    fn cannot_run(&self, cause: io::Error) -> Problem {
        Problem::Program { program: self.0.get_program().display().to_string(), cause }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn widen(pipe: impl AsFd) {
    // It is only slower without.
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES);
}

/// FFmpeg's name for a format, and its four-character code.
fn pixel_format(format: PixelFormat) -> (&'static str, &'static [u8; 4]) {
    match format {
        PixelFormat::Uyvy => ("uyvy422", b"UYVY"),
        PixelFormat::Yuy2 => ("yuyv422", b"YUY2"),
        PixelFormat::Nv12 => ("nv12", b"NV12"),
        PixelFormat::I420 => ("yuv420p", b"I420"),
        PixelFormat::Bgrx => ("bgr0", b"BGR\0"),
        PixelFormat::Rgb => ("rgb24", b"RGB\x18"),
    }
}

/// Decodes one picture at its own depth. `options` are for the input.
pub fn decode_still(file: &File, options: &[&str]) -> Result<DynamicImage, Problem> {
    let mut program = Program::ffmpeg("info");
    program.0.args(["-max_pixels", &MAX_SIDE.pow(2).to_string()]).args(options);
    program.input(file, None)?;
    program.0.args([
        "-map",
        "0:V:0",
        "-frames:v",
        "1",
        "-c:v",
        "png",
        "-compression_level",
        "0",
        "-f",
        "image2pipe",
        "-",
    ]);
    let output = program.output()?;
    Complaints::read(&output.stderr[..]).verdict(output.status)?;
    Ok(still::decode(Cursor::new(output.stdout))?)
}
