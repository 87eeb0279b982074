use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use endocart::daemon::control;
use endocart::daemon::status::Status;
use endocart::phantom::{self, Scene};
use endocart::pixels::geometry::Rect;
use image::{Rgb, RgbImage};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const WIDTH: u32 = 640;
pub const HEIGHT: u32 = 360;
const PATIENCE: Duration = Duration::from_secs(60);

pub fn endocart(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_endocart"));
    command.current_dir(folder).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
    // A misuse of GStreamer, which it only warns of, fails the test.
    command.env("G_DEBUG", "fatal-criticals");
    command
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

pub fn overlap(a: Rect, b: Rect) -> f32 {
    endocart::pixels::geometry::iou(&a.to_f32().to_box2d(), &b.to_f32().to_box2d())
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

/// A processor's screen with a phantom on it.
pub struct Screen {
    pub image: RgbImage,
    pub area: Rect,
    pub lesion: Option<Rect>,
}

impl Screen {
    pub fn polyp() -> Self {
        Self::of(&phantom::colon::Live::new(12, 432, 344).picture(2.2))
    }

    pub fn clear() -> Self {
        Self::of(&phantom::colon::Live::new(12, 432, 344).picture(0.0))
    }

    pub fn of(still: &phantom::Still) -> Self {
        let mut image = RgbImage::new(WIDTH, HEIGHT);
        phantom::screen(&still.image, &mut image);
        // Stands for the patient's details.
        for (x, y) in (10..120).flat_map(|x| (30..80).map(move |y| (x, y))).filter(|(x, y)| x % 6 < 2 && y % 16 < 10) {
            image.put_pixel(x, y, Rgb([255; 3]));
        }
        let (left, top) = phantom::screen_corner(still.image.dimensions(), image.dimensions());
        let lesion = still.lesion_box().map(|[x, y, width, height]| euclid::rect(left + x, top + y, width, height));
        Self { image, area: euclid::rect(left, top, still.image.width(), still.image.height()), lesion }
    }
}

pub fn caps(format: &str) -> String {
    format!("video/x-raw,format={format},width={WIDTH},height={HEIGHT}")
}

/// A live source that repeats `screen.png`. Its frames share one read-only memory.
pub fn frozen(format: &str) -> String {
    format!(
        "filesrc location=screen.png ! pngdec ! videoconvert ! {} ! imagefreeze is-live=true ! video/x-raw,framerate=15/1",
        caps(format)
    )
}

/// Two daemons at once would starve each other's models on a small machine.
pub fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A running daemon whose display is its standard output.
pub struct Cart {
    pub folder: TempDir,
    pub daemon: Child,
    _turn: MutexGuard<'static, ()>,
}

impl Cart {
    /// `settings` are further lines of TOML, with dotted keys.
    pub fn start(screen: &RgbImage, source: &str, settings: &str) -> Self {
        let (_turn, folder) = (alone(), tempfile::tempdir().unwrap());
        screen.save(folder.path().join("screen.png")).unwrap();
        let display = if settings.contains("display.") { "" } else { "display.pipeline = 'fdsink'" };
        let config = format!("capture.pipeline = '{source}'\n{display}\ncontrol.socket = 'control'\n{settings}");
        fs::write(folder.path().join("cart.toml"), config).unwrap();
        let mut command = endocart(folder.path());
        let daemon = command
            .args(["run", "--config", "cart.toml"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { folder, daemon, _turn }
    }

    /// A daemon that gets only the frames that the test gives it, at the test's own pace.
    pub fn fed(settings: &str) -> Self {
        let source =
            format!("fdsrc blocksize=1000000 ! rawvideoparse format=rgb width={WIDTH} height={HEIGHT} framerate=1/3");
        let sink = format!("display.pipeline = 'capsfilter caps={} ! fdsink'", caps("RGB"));
        Self::start(&RgbImage::new(1, 1), &source, &format!("{sink}\n{settings}"))
    }

    /// Feeds a frame with a black corner, and returns it as it is shown.
    pub fn show(&mut self, frame: &RgbImage) -> RgbImage {
        self.daemon.stdin.as_mut().unwrap().write_all(frame).unwrap();
        self.until_frame(|shown| shown.get_pixel(0, 0).0 == [0; 3])
    }

    /// For a daemon that the test has started in `folder` itself, after waiting to be [`alone`].
    pub fn adopt(folder: TempDir, daemon: Child, _turn: MutexGuard<'static, ()>) -> Self {
        Self { folder, daemon, _turn }
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("control")
    }

    pub fn status(&self) -> Status {
        self.until_status(|_| true)
    }

    pub fn until_status(&self, holds: impl Fn(&Status) -> bool) -> Status {
        until(|| control::status(&self.socket()).ok().filter(&holds))
    }

    pub fn frame(&mut self, bytes: usize) -> Vec<u8> {
        let mut frame = vec![0; bytes];
        self.daemon.stdout.as_mut().unwrap().read_exact(&mut frame).unwrap();
        frame
    }

    /// Reads RGB frames until one satisfies `holds`.
    pub fn until_frame(&mut self, holds: impl Fn(&RgbImage) -> bool) -> RgbImage {
        until(|| RgbImage::from_raw(WIDTH, HEIGHT, self.frame((WIDTH * HEIGHT * 3) as usize)).filter(&holds))
    }

    pub fn until_exit(&mut self) -> ExitStatus {
        until(|| self.daemon.try_wait().unwrap())
    }
}

impl Drop for Cart {
    fn drop(&mut self) {
        let _ = self.daemon.kill();
        let _ = self.daemon.wait();
    }
}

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

/// How many pixels within `rect` have the markers' green.
pub fn green(image: &RgbImage, rect: Rect) -> usize {
    let inside = image.enumerate_pixels().filter(|&(x, y, _)| rect.contains(euclid::point2(x, y)));
    inside.filter(|(_, _, pixel)| pixel[1] > pixel[0].saturating_add(80)).count()
}

pub fn around(rect: Rect, margin: i32) -> Rect {
    let grown = rect.to_i32().inflate(margin, margin).to_box2d();
    euclid::Box2D::new(grown.min.max(euclid::point2(0, 0)), grown.max).to_rect().to_u32()
}

pub fn is_marked(image: &RgbImage, lesion: Rect) -> bool {
    green(image, around(lesion, 12)) > lesion.width() as usize
}
