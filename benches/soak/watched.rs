//! A daemon at 1080p60 whose display is watched from outside.

use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use endocart::phantom::{self, Scene};
use image::RgbImage;

use crate::kit::{Cart, Setup};

pub const FULL_HD: &str = "video/x-raw,format=UYVY,width=1920,height=1080,framerate=60/1,colorimetry=bt709";

/// The first bytes of a frame that the display was given.
pub type Corner = [u8; 8];

/// The receiver gets the time and the corner of each frame shown. `screen.png` is a 1080p screen with a polyp.
pub fn start(source: &str, log: Stdio) -> (Cart, Receiver<(Instant, Corner)>) {
    let mut screen = RgbImage::new(1920, 1080);
    phantom::screen(&phantom::colon::Live::new(12, 1296, 1064).picture(2.2).image, &mut screen);
    let sink = format!("capsfilter caps={FULL_HD} ! videocrop right=1916 bottom=1079 ! fdsink");
    let mut setup = Setup::new(&format!("capture.pipeline = '{source}'\ndisplay.pipeline = '{sink}'"));
    // `shmsrc` trips an assertion whenever its socket is not there yet.
    setup.command.env_remove("G_DEBUG");
    let mut cart = setup.screen(&screen).log_to(log).start();
    let mut display = cart.daemon.stdout.take().unwrap();
    let (sender, frames) = channel();
    std::thread::spawn(move || {
        let mut corner = Corner::default();
        while display.read_exact(&mut corner).is_ok() && sender.send((Instant::now(), corner)).is_ok() {}
    });
    (cart, frames)
}

/// The median, the 99th percentile and the longest.
pub fn spread(times: &mut [Duration]) -> [Duration; 3] {
    times.sort();
    [50, 99, 100].map(|percent| times.get(times.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default())
}
