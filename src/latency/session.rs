//! One run from start to end: waiting for the picture, the warm-up, the measured frames, and the last one's return.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;

use super::ends::{Log, POLL, Recording, play, sense};
use super::fidelity::Sample;
use super::figures::{Arrival, Trace};
use super::pictures::Pair;
use super::report::Calibration;
use super::stage::{MIN_SIZE, Stage};
use crate::pixels::format::Layout;
use crate::video::VideoError;
use crate::video::rig::{Running, Stimulus};

/// How long the last frames get to come back.
const DRAIN: Duration = Duration::from_secs(3);
/// How long the two ends get to stop.
const GRACE: Duration = Duration::from_secs(1);

pub struct Plan {
    pub stimulus: String,
    pub sensor: String,
    pub length: Duration,
    /// How long the first frame gets to come back, and the stimulus to take one.
    pub wait: Duration,
    /// How long the box then gets to draw its first marker.
    pub warm_up: Duration,
    /// How long each lesion stays.
    pub hold: Duration,
}

pub struct Record {
    pub stage: Arc<Stage>,
    pub is_interlaced: bool,
    pub returned: Layout,
    pub trace: Trace,
    pub samples: Vec<Sample>,
}

pub fn run(plan: &Plan, pairs: &[Pair], calibration: Option<&Calibration>) -> anyhow::Result<Record> {
    let (output, stimulus) = Stimulus::open(&plan.stimulus).context("--stimulus")?;
    let layout = stimulus.layout();
    let is_interlaced = stimulus.is_interlaced();
    let (width, height) = MIN_SIZE;
    ensure!(layout.width >= width && layout.height >= height, "the stimulus must be at least {width}×{height}");
    let stage = Arc::new(Stage::new(layout, stimulus.period(), plan.hold, pairs));
    let recording =
        Arc::new(Recording { stage, epoch: Instant::now(), is_over: false.into(), log: Default::default() });
    let for_player = recording.clone();
    let for_sensor = recording.clone();
    let sensor = plan.sensor.clone();
    let threads = vec![
        Builder::new().name("stimulus".into()).spawn(move || play(&for_player, stimulus).context("--stimulus"))?,
        Builder::new().name("sensor".into()).spawn(move || sense(&for_sensor, &sensor).context("--sensor"))?,
    ];
    let mut session = Session { plan, recording: &recording, output, threads };
    let result = session
        .measure(|returned| calibration.map_or(Ok(()), |it| it.check(&recording.stage, is_interlaced, returned)));
    session.close();
    result?;
    let Log { trace, returned, samples, .. } = std::mem::take(&mut *recording.log.lock());
    let returned = returned.context("nothing came back")?;
    Ok(Record { stage: recording.stage.clone(), is_interlaced, returned, trace, samples })
}

struct Session<'a> {
    plan: &'a Plan,
    recording: &'a Arc<Recording>,
    output: Running,
    /// Neither ends before the session does, except by a fault.
    threads: Vec<JoinHandle<anyhow::Result<()>>>,
}

impl Session<'_> {
    /// `check` gets the first format that comes back, so that a long run is not made in vain.
    fn measure(&mut self, check: impl FnOnce(Layout) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let plan = self.plan;
        let stage = self.recording.stage.clone();
        if !self.until(plan.wait, |trace| !trace.arrivals.is_empty())? {
            bail!("nothing came back in {:.0?}, so nothing was measured: {}", plan.wait, self.why_nothing());
        }
        let returned = self.recording.log.lock().returned;
        returned.map_or(Ok(()), check)?;
        let is_marker = |arrival: &Arrival| arrival.is_marked && stage.has_lesion(arrival.number);
        self.until(plan.warm_up, |trace| trace.arrivals.iter().any(is_marker))?;
        let count = (plan.length.div_duration_f64(stage.period).round() as u32).max(1);
        let window = {
            let trace = &mut self.recording.log.lock().trace;
            let last = if plan.warm_up.is_zero() { trace.arrivals.first() } else { trace.arrivals.last() };
            let first = last.map_or(0, |arrival| arrival.number + 1);
            trace.window = first..first + count;
            trace.window.clone()
        };
        self.send_all(&window)?;
        // A few frames more, in case one has been overtaken.
        self.until(DRAIN, |trace| trace.arrivals.last().is_some_and(|last| last.number >= window.end + 8))?;
        let is_seen = self.recording.log.lock().trace.arrivals.iter().any(|arrival| window.contains(&arrival.number));
        ensure!(is_seen, "nothing came back after the warm-up, so nothing was measured: the picture froze or stopped");
        Ok(())
    }

    fn send_all(&mut self, window: &Range<u32>) -> anyhow::Result<()> {
        let bar = ProgressBar::new(window.len() as u64);
        let mut sent = 0;
        while sent < window.end as usize {
            let goes_on = self.until(self.plan.wait, |trace| trace.sent.len() > sent)?;
            ensure!(goes_on, "the stimulus has taken no frame for {:.0?}; its reader seems to hang", self.plan.wait);
            sent = self.recording.log.lock().trace.sent.len();
            bar.set_position(sent.saturating_sub(window.start as usize) as u64);
            std::thread::sleep(POLL);
        }
        bar.finish_and_clear();
        Ok(())
    }

    /// Waits until `holds` is true of the trace. Returns false if `timeout` passes first.
    fn until(&mut self, timeout: Duration, holds: impl Fn(&Trace) -> bool) -> anyhow::Result<bool> {
        let deadline = Instant::now() + timeout;
        loop {
            for thread in self.threads.extract_if(.., |thread| thread.is_finished()) {
                thread.join().ok().context("a thread panicked")??;
            }
            self.output.fault().map_or(Ok(()), Err).context("--stimulus")?;
            let held = holds(&self.recording.log.lock().trace);
            if held || Instant::now() >= deadline {
                return Ok(held);
            }
            std::thread::sleep(POLL);
        }
    }

    /// The threads go first, since `shmsink`'s allocator crashes once its element has stopped. Whatever is stuck
    /// in a system call is left behind.
    fn close(self) {
        let wait_for = |is_done: &dyn Fn() -> bool| {
            let deadline = Instant::now() + GRACE;
            while !is_done() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        self.recording.is_over.store(true, Ordering::Relaxed);
        wait_for(&|| self.threads.iter().all(JoinHandle::is_finished));
        let closing = std::thread::spawn(move || drop(self.output));
        wait_for(&|| closing.is_finished());
    }

    fn why_nothing(&self) -> String {
        let Log { trace, fault, .. } = &*self.recording.log.lock();
        match (trace.unreadable.len(), fault) {
            (frames @ 1.., _) => format!(
                "the sensor gave {frames} frames, but none with the rig's code. Check that the box gets the stimulus \
                 and shows the whole of it, and that the caps at both ends of each link agree"
            ),
            (0, Some(fault @ VideoError::Unsupported(_))) => {
                format!("{fault}. End --sensor in raw video with its caps; put `jpegdec` after MJPEG")
            }
            (0, Some(fault)) => format!("the sensor does not run: {fault}"),
            (0, None) if trace.sent.len() < 3 => "the stimulus takes no frames; is anything reading it?".into(),
            (0, None) => "the sensor gave no frames. Check the cables, and that the box is on".into(),
        }
    }
}
