//! Running `endocart` and other programs, and waiting for them.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::{Child, Command, Output};
use std::time::{Duration, Instant};

use endocart::pixels::geometry::Rect;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const ENDOCART: &str = env!("CARGO_BIN_EXE_endocart");
/// Generous, since nothing here measures time.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn endocart(folder: &Path) -> Command {
    command(ENDOCART, folder)
}

pub fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    // A misuse of GStreamer, which it only warns of, fails the test.
    command.env("G_DEBUG", "fatal-criticals");
    command
}

/// A process that ends with its owner.
pub struct Process {
    child: Child,
    /// It first gets SIGINT and time to clear up, as one that holds shared memory needs.
    pub is_stopped_politely: bool,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), is_stopped_politely: false }
    }

    pub fn kill_and_wait(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let is_running = |child: &mut Child| child.try_wait().is_ok_and(|exit| exit.is_none());
        if self.is_stopped_politely && is_running(&mut self.child) {
            let _ = kill_process(Pid::from_child(&self.child), Signal::INT);
            let deadline = Instant::now() + Duration::from_secs(3);
            while is_running(&mut self.child) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        self.kill_and_wait();
    }
}

/// A pipe that is full and that nobody reads, so that a write to it waits for ever. Keep both ends.
pub fn full_pipe() -> (std::io::PipeReader, std::io::PipeWriter) {
    use std::io::Write;

    use rustix::fs::{OFlags, fcntl_setfl};
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(b".").is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (reader, writer)
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub fn json_lines(output: &Output) -> Vec<Value> {
    String::from_utf8_lossy(&output.stdout).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn json_rect(value: &Value) -> Rect {
    let [x, y, width, height] = serde_json::from_value(value.clone()).unwrap();
    euclid::rect(x, y, width, height)
}

/// Runs a pipeline to its end in `folder`, and returns what it wrote to standard output.
pub fn gst_launch(folder: &Path, pipeline: &str) -> Vec<u8> {
    let output = Command::new("gst-launch-1.0")
        .current_dir(folder)
        .arg("-q")
        .args(pipeline.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{pipeline}: {}", stderr(&output));
    output.stdout
}

/// Runs `ffmpeg` to its end in `folder`, and returns what it wrote to standard output.
pub fn ffmpeg(folder: &Path, arguments: &str) -> Vec<u8> {
    let mut command = Command::new("ffmpeg");
    command.current_dir(folder).args(["-nostdin", "-v", "error", "-y"]).args(arguments.split_whitespace());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", stderr(&output));
    output.stdout
}

/// What `ffprobe` shows of `entries`, such as `stream=width`, with a line for each stream or frame.
pub fn ffprobe(file: &Path, streams: &str, entries: &str) -> Vec<String> {
    let options = ["-v", "error", "-of", "csv=p=0", "-select_streams", streams, "-show_entries", entries];
    let output = Command::new("ffprobe").args(options).arg(file).output().unwrap();
    stdout(&output).lines().map(|line| line.trim_end_matches(',').to_owned()).filter(|line| !line.is_empty()).collect()
}

#[track_caller]
pub fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}
