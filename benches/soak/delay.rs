//! Numbered 1080p60 frames through the daemon, with its model running, timed from outside.
//!
//! They go in through a pipe, which adds a constant few milliseconds: this shows change, and not the daemon's delay.

use std::io::Write;
use std::process::Stdio;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use endocart::pixels::colour::{Colour, Matrix};
use rustix::process::Signal;

use crate::kit::{Cart, full_pipe, signal};
use crate::watched::{self, Corner, spread};

const SOURCE: &str =
    "fdsrc blocksize=4147200 ! rawvideoparse format=uyvy width=1920 height=1080 framerate=60/1 colorimetry=bt709";
/// Follows the number in a frame's corner, which no notice does.
const TAG: [u8; 4] = *b"soak";
const MOST_DRIFT: Duration = Duration::from_millis(1);

struct Feed {
    cart: Cart,
    shown: Receiver<(Instant, Corner)>,
    frame: Vec<u8>,
    sent: Vec<Instant>,
}

impl Feed {
    fn start(log: Stdio) -> anyhow::Result<Self> {
        let (cart, shown) = watched::start(SOURCE, log);
        let encoder = Colour { matrix: Matrix::Bt709, full_range: false }.encoder();
        let screen = image::open(cart.folder.path().join("screen.png"))?.into_rgb8();
        let pixels = screen.pixels().map(|pixel| encoder.apply_bytes(pixel.0)).enumerate();
        let frame = pixels.flat_map(|(index, yuv)| [yuv[1 + index % 2], yuv[0]]).collect();
        let pipe = cart.daemon.stdin.as_ref().context("no input")?;
        // SAFETY: the descriptor is open, and this request takes an integer.
        unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(pipe), libc::F_SETPIPE_SZ, 1 << 20) };
        let mut feed = Self { cart, shown, frame, sent: vec![] };
        // Until the model has loaded.
        feed.play(5)?;
        Ok(feed)
    }

    /// The delay of each frame that was shown meanwhile, from the time at which it was due to be sent.
    fn play(&mut self, seconds: u32) -> anyhow::Result<Vec<Duration>> {
        let first = self.sent.first().copied().unwrap_or_else(Instant::now);
        for _ in 0..60 * seconds {
            let number = self.sent.len() as u32;
            let due = first + Duration::from_secs(number.into()) / 60;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            self.frame[..8].copy_from_slice(&[number.to_le_bytes(), TAG].concat());
            self.sent.push(due);
            self.cart.daemon.stdin.as_mut().context("no input")?.write_all(&self.frame)?;
        }
        let numbered = self.shown.try_iter().filter(|(_, corner)| corner[4..] == TAG);
        Ok(numbered
            .map(|(time, [a, b, c, d, ..])| time - self.sent[u32::from_le_bytes([a, b, c, d]) as usize])
            .collect())
    }
}

pub fn drift(minutes: u32) -> anyhow::Result<()> {
    let (mut feed, mut medians) = (Feed::start(Stdio::inherit())?, vec![]);
    for minute in 1..=minutes {
        let mut delays = feed.play(60)?;
        let [median, p99, max] = spread(&mut delays);
        println!(
            "  minute {minute:2}: {} of 3600 frames, p50 {median:.2?}, p99 {p99:.2?}, max {max:.2?}",
            delays.len()
        );
        medians.push(median);
    }
    let (count, third) = (medians.len(), medians.len().div_ceil(3));
    let [early, late] = [0, count - third].map(|from| spread(&mut medians[from..from + third].to_vec())[0]);
    let results = feed.cart.status().results.results;
    println!("  p50 {early:.2?} in the first third and {late:.2?} in the last, with {results} frames analysed");
    ensure!(late <= early + MOST_DRIFT, "the delay drifts");
    Ok(())
}

pub fn blocked_log(seconds: u32) -> anyhow::Result<()> {
    let (_unread, log) = full_pipe();
    let (mut feed, mut delays) = (Feed::start(log.into())?, vec![]);
    for _ in 0..seconds {
        // Each reload is logged.
        signal(feed.cart.daemon.id(), Signal::HUP);
        delays.extend(feed.play(1)?);
    }
    let ([median, _, max], sent) = (spread(&mut delays), 60 * seconds as usize);
    println!("  {} of {sent} frames shown, p50 {median:.2?}, max {max:.2?}", delays.len());
    ensure!(delays.len() * 100 >= sent * 99 && max < Duration::from_millis(250), "frames were lost or held up");
    Ok(())
}
