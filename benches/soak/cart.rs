//! The daemon under test.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::Context;
use endocart::daemon::control;
use endocart::daemon::status::Status;
use endocart::phantom::{self, Scene};
use image::RgbImage;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const FULL_HD: &str = "video/x-raw,format=UYVY,width=1920,height=1080,framerate=60/1,colorimetry=bt709";

/// The first bytes of a frame that the display was given.
pub type Corner = [u8; 8];

/// A process that ends with its owner.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Cart {
    pub daemon: Process,
    pub folder: TempDir,
}

impl Cart {
    /// It runs in a folder of its own, where `screen.png` is a processor's screen of that height with a polyp.
    pub fn start(settings: &str, height: u32, log: Stdio) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut screen = RgbImage::new(height * 16 / 9, height);
        phantom::screen(&phantom::colon::Live::new(12, height * 6 / 5, height - 16).picture(2.2).image, &mut screen);
        screen.save(folder.path().join("screen.png"))?;
        std::fs::write(folder.path().join("cart.toml"), format!("control.socket = 'control'\n{settings}"))?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_endocart"));
        command.current_dir(&folder).args(["run", "--config", "cart.toml"]);
        let daemon = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn()?);
        Ok(Self { daemon, folder })
    }

    /// With a 1080p display, of whose frames the receiver gets the corner and the time.
    pub fn watched(source: &str, log: Stdio) -> anyhow::Result<(Self, Receiver<(Instant, Corner)>)> {
        let sink = format!("capsfilter caps={FULL_HD} ! videocrop right=1916 bottom=1079 ! fdsink");
        let mut cart = Self::start(&format!("capture.pipeline = '{source}'\ndisplay.pipeline = '{sink}'"), 1080, log)?;
        let (mut display, (sender, frames)) = (cart.daemon.0.stdout.take().context("no output")?, channel());
        std::thread::spawn(move || {
            let mut corner = Corner::default();
            while display.read_exact(&mut corner).is_ok() && sender.send((Instant::now(), corner)).is_ok() {}
        });
        Ok((cart, frames))
    }

    pub fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> anyhow::Result<Status> {
        until(what, || control::status(&self.folder.path().join("control")).ok().filter(&holds))
    }
}

pub fn until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> anyhow::Result<T> {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return Ok(value);
        }
        anyhow::ensure!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(process: u32, signal: Signal) -> anyhow::Result<()> {
    Ok(kill_process(Pid::from_raw(process as i32).context("no such process")?, signal)?)
}

/// The median, the 99th percentile and the longest.
pub fn spread(times: &mut [Duration]) -> [Duration; 3] {
    times.sort();
    [50, 99, 100].map(|percent| times.get(times.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default())
}
