//! The threads that send frames and see them return. They only write down; nothing is worked out until afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::fidelity::Sample;
use super::figures::{Arrival, Trace};
use super::stage::Stage;
use crate::os::scheduling::{self, TimeSlice};
use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameBuf};
use crate::video::VideoError;
use crate::video::rig::{self, Running, Stimulus};

pub const POLL: Duration = Duration::from_millis(50);
/// How many returned frames are kept whole, spread over the run.
const SAMPLES: u32 = 6;

#[derive(Default)]
pub struct Log {
    pub trace: Trace,
    pub returned: Option<Layout>,
    pub samples: Vec<Sample>,
    /// Why the sensor last stopped or did not start.
    pub fault: Option<VideoError>,
}

pub struct Recording {
    pub stage: Arc<Stage>,
    pub epoch: Instant,
    pub is_over: AtomicBool,
    pub log: Mutex<Log>,
}

pub fn play(recording: &Recording, mut stimulus: Stimulus) -> Result<(), VideoError> {
    scheduling::request(TimeSlice::Short);
    let sleep_until = |time: Instant| std::thread::sleep(time.saturating_duration_since(Instant::now()));
    let period = recording.stage.period;
    let mut due = Instant::now();
    let mut lead = Duration::ZERO;
    for number in (0..).take_while(|_| !recording.is_over.load(Ordering::Relaxed)) {
        // As late as is safe, so that a box on this machine has the cores to itself while it has the last frame.
        sleep_until(due - lead);
        let began = Instant::now();
        let frame = stimulus.prepare(|frame| recording.stage.paint(number, frame))?;
        lead = (2 * began.elapsed() + Duration::from_millis(1)).min(period / 2);
        sleep_until(due);
        let now = Instant::now();
        let is_late = now > due + period / 2;
        {
            let trace = &mut recording.log.lock().trace;
            trace.sent.push(now - recording.epoch);
            trace.sent_late.extend(is_late.then_some(number));
        }
        stimulus.send(frame)?;
        // Catching up would send a burst, and the box would be blamed for what it dropped of that.
        due = if is_late { now } else { due } + period;
        if stimulus.is_screen() {
            // A screen has a clock of its own, and a frame leaves when the sink returns. Drifting towards the
            // middle of its period keeps one frame in each.
            if let Some(sent) = recording.log.lock().trace.sent.last_mut() {
                *sent = recording.epoch.elapsed();
            }
            due = if now.elapsed() > period / 2 { due + period / 400 } else { due - period / 400 };
        }
    }
    Ok(())
}

/// Keeps trying, since a box's output may appear only once it has an input.
pub fn sense(recording: &Arc<Recording>, source: &str) -> Result<(), VideoError> {
    // The source's threads start from this one.
    scheduling::request(TimeSlice::Short);
    let mut sensor: Option<Running> = None;
    while !recording.is_over.load(Ordering::Relaxed) {
        let for_frames = recording.clone();
        let going = match sensor.take() {
            Some(running) => running.fault().map_or(Ok(running), Err),
            None => rig::sense(source, move |arrived, frame| for_frames.on_frame(arrived, frame)),
        };
        match going {
            Ok(running) => sensor = Some(running),
            Err(fault @ VideoError::Parse { .. }) => return Err(fault),
            Err(fault) => recording.log.lock().fault = Some(fault),
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

impl Recording {
    fn on_frame(&self, arrived: Instant, frame: Option<&Frame>) {
        let at = arrived.saturating_duration_since(self.epoch);
        let stage = &self.stage;
        let mut found = frame.map(|frame| stage.recognise(frame)).unwrap_or_default();
        let sent = self.log.lock().trace.sent.len();
        found.retain(|&(number, _)| (number as usize) < sent);
        let frame = match frame {
            Some(frame) if !found.is_empty() => frame,
            _ => return self.log.lock().trace.unreadable.push(at),
        };
        for (number, placement) in found {
            let is_marked = stage.is_marked(number, frame, placement);
            let mut log = self.log.lock();
            log.trace.arrivals.push(Arrival { number, at, is_marked });
            log.returned = Some(frame.layout);
            let window = log.trace.window.clone();
            let taken = log.samples.len() as u32;
            drop(log);
            // Late in a spell, when the last marker has gone or this one has come; with and without a lesion in turn.
            let episode = stage.script.episode_at(number);
            let spell = if taken.is_multiple_of(2) { episode.lesion } else { episode.clear };
            let is_due = window.contains(&number) && number - window.start >= window.len() as u32 / SAMPLES * taken;
            let is_settled = spell.contains(&number) && spell.end - number <= spell.len() as u32 / 4 + 1;
            if taken < SAMPLES && is_due && is_settled && !placement.is_one_field() {
                let sample = Sample { number, placement, frame: FrameBuf::copy_of(frame) };
                self.log.lock().samples.push(sample);
            }
        }
    }
}
