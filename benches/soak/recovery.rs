//! How soon a notice follows the last frame, and the picture the signal.

use std::process::{Command, Stdio};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::ensure;
use rustix::process::Signal;

use crate::kit::{Process, signal};
use crate::watched::{self, Corner, FULL_HD, spread};

const NOTICE_WITHIN: Duration = Duration::from_millis(250);
const PICTURE_WITHIN: Duration = Duration::from_secs(2);

pub fn run(rounds: u32) -> anyhow::Result<()> {
    let (cart, frames) = watched::start(&format!("shmsrc socket-path=video is-live=true ! {FULL_HD}"), Stdio::null());
    let plug_in = || {
        let _ = std::fs::remove_file(cart.folder.path().join("video"));
        let pipeline = format!("videotestsrc is-live=true pattern=white ! {FULL_HD} ! shmsink socket-path=video");
        let mut command = Command::new("gst-launch-1.0");
        command.current_dir(cart.folder.path()).arg("-q").args(pipeline.split(' ')).arg("wait-for-connection=false");
        Process::spawn(&mut command)
    };
    let mut source = plug_in();
    next(&frames, true)?;
    for is_unplugged in [false, true] {
        let (mut notices, mut pictures) = (vec![], vec![]);
        for round in 0..rounds {
            // Uneven, so that the faults fall at every point of the daemon's own cycles.
            let pause = || std::thread::sleep(Duration::from_millis(500 + u64::from(round) * 137 % 1000));
            pause();
            let before = frames.try_iter().last().map_or(Instant::now(), |(time, _)| time);
            signal(source.id(), if is_unplugged { Signal::TERM } else { Signal::STOP });
            let (last_frame, notice) = next(&frames, false)?;
            notices.push(notice - last_frame.unwrap_or(before));
            pause();
            let returned = Instant::now();
            match is_unplugged {
                true => source = plug_in(),
                false => signal(source.id(), Signal::CONT),
            }
            pictures.push(next(&frames, true)?.1.saturating_duration_since(returned));
        }
        let ([notice, _, latest_notice], [picture, _, latest_picture]) = (spread(&mut notices), spread(&mut pictures));
        println!(
            "  {rounds} times {}: notice after {notice:.0?} (at most {latest_notice:.0?}), picture back after \
             {picture:.0?} (at most {latest_picture:.0?})",
            if is_unplugged { "unplugged" } else { "stalled" }
        );
        ensure!(latest_notice <= NOTICE_WITHIN && latest_picture <= PICTURE_WITHIN, "that is too slow");
    }
    Ok(())
}

/// When the next picture, or else the next notice, was shown, after when the frame before it was.
fn next(frames: &Receiver<(Instant, Corner)>, is_picture: bool) -> anyhow::Result<(Option<Instant>, Instant)> {
    let (start, mut before) = (Instant::now(), None);
    loop {
        let (time, corner) = frames.recv_timeout(Duration::from_secs(10))?;
        if (corner[1] > 200) == is_picture {
            return Ok((before, time));
        }
        ensure!(start.elapsed() < Duration::from_secs(30), "the screen did not change");
        before = Some(time);
    }
}
