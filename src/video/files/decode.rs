//! Reads a video file frame by frame.

use std::path::Path;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use anyhow::Context;

use crate::video::buffer::VideoFrame;
use crate::video::capture::{Capture, Ending, Pace, Source};

/// Calls `each` with every frame in turn, while the next few are decoded.
pub fn decode(path: &Path, mut each: impl FnMut(VideoFrame) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let (sender, frames) = sync_channel(2);
    let capture =
        Capture::start(&Source::File(path.into()), Pace::AsFastAsTaken, move |frame| drop(sender.send(frame)))?;
    // Bound anew so that it is dropped before the capture, whose thread may be waiting to send.
    let frames = frames;
    let mut played: Option<Duration> = None;
    loop {
        let first = frames.recv_timeout(Duration::from_millis(10)).ok();
        let ending = if first.is_none() { capture.wait(Duration::ZERO) } else { None };
        for frame in first.into_iter().chain(frames.try_iter()) {
            played = Some(
                frame.position + frame.buffer.duration().map(Duration::from).or(frame.period()).unwrap_or_default(),
            );
            each(frame)?;
        }
        match ending {
            None => {}
            Some(Ending::Failed(error)) => return Err(error.into()),
            Some(Ending::Finished) => {
                let played = played.context("it holds no video frames")?;
                let length = capture.length().unwrap_or_default();
                // Demuxers end a truncated file quietly. The slack is for sound that runs on after the picture.
                let is_whole = played + Duration::from_millis(100) >= length.mul_f32(0.85);
                anyhow::ensure!(
                    is_whole,
                    "the video ends after {played:.1?} of {length:.1?}; the file seems cut short"
                );
                return Ok(());
            }
        }
    }
}
