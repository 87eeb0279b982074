//! Plays the chime. Each one opens the sound device anew, so a speaker can come and go.

use std::f32::consts::TAU;
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;

use super::{VideoError, element, failure, has_desktop, launch, outcome};
use crate::config::Sound;

const RATE: u32 = 48_000;
const LENGTH: Duration = Duration::from_millis(400);
const TONE: &str = "endocart-tone";
const SPEAKER: &str = "endocart-speaker";

/// Returns when the chime has sounded.
pub fn chime(sound: &Sound) -> Result<(), VideoError> {
    let sink = match (&sound.pipeline, &sound.device) {
        (Some(pipeline), _) => pipeline.clone(),
        (None, None) if has_desktop() => "autoaudiosink".into(),
        (None, _) => format!("alsasink name={SPEAKER}"),
    };
    let caps = format!("audio/x-raw,format=S16LE,layout=interleaved,channels=1,rate={RATE}");
    let pipeline =
        launch(&format!("appsrc name={TONE} format=time caps={caps} ! audioconvert ! audioresample ! {sink}"))?;
    if let (Some(speaker), Some(device)) = (pipeline.by_name(SPEAKER), &sound.device) {
        speaker.set_property("device", device);
    }
    let source: AppSrc = element(&pipeline, TONE).downcast().expect("an appsrc");
    let played = match pipeline.set_state(gst::State::Playing) {
        Ok(_) => {
            let mut buffer = gst::Buffer::from_mut_slice(samples(sound.volume as f32));
            buffer.make_mut().set_pts(gst::ClockTime::ZERO);
            // If either fails, the bus says why.
            let _ = source.push_buffer(buffer).and_then(|_| source.end_of_stream());
            outcome(&pipeline, 5 * LENGTH).unwrap_or_else(|| Err(VideoError::Stream("the sound device hangs".into())))
        }
        Err(_) => Err(failure(&pipeline, "the sound device does not open")),
    };
    let _ = pipeline.set_state(gst::State::Null);
    played
}

/// One struck note that dies away, unlike the pulse trains of a patient monitor's alarms.
fn samples(volume: f32) -> Vec<u8> {
    let length = LENGTH.as_secs_f32();
    let sample = |time: f32| {
        let envelope = (time / 0.012).min(1.0) * (1.0 - time / length).powi(3);
        let tone = 0.8 * (TAU * 784.0 * time).sin() + 0.2 * (TAU * 1568.0 * time).sin();
        (volume * envelope * tone * f32::from(i16::MAX)) as i16
    };
    (0..(length * RATE as f32) as u32).flat_map(|index| sample(index as f32 / RATE as f32).to_le_bytes()).collect()
}
