//! The study thread. It keeps the procedures abreast of the daemon's state, and supervises the recorder.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Report, conditions};
use crate::daemon::observer::Observer;
use crate::daemon::picture_ring::PictureRing;
use crate::daemon::process::{Lifetime, Process, ProcessFault};
use crate::daemon::study::Storage;
use crate::daemon::threads::Stop;
use crate::os::doorbell::wait_readable;
use crate::os::fault_injection;
use crate::pipeline::location::Presence;
use crate::procedure::Conditions;
use crate::time::budgets::{DELAY_WARNING, RECORDER_GRACE, SAVE_EVERY};
use crate::time::{BackOff, Timestamp};

const TICK: Duration = Duration::from_millis(50);

pub struct StudyThread {
    pub observer: Observer,
    pub shared_memory: File,
    pub ring: PictureRing,
}

/// What the thread starts afresh with after a failure.
#[derive(Default)]
struct Run {
    folder: Option<PathBuf>,
    recorder: Option<Process<Report>>,
    /// When the recorder was started, or else when the next may be.
    recorder_since: Timestamp,
    back_off: BackOff,
    save_due: Timestamp,
    logged_cause: Option<String>,
    delayed_frames: u64,
    last_delayed: Option<Timestamp>,
}

impl StudyThread {
    pub fn run(&self, stop: &Stop) -> anyhow::Result<()> {
        let mut run = Run::default();
        loop {
            fault_injection::checkpoint("study");
            self.update_procedures(&mut run);
            if let Err(fault) = self.talk_to_recorder(&mut run) {
                self.on_fault(&mut run, &fault);
            }
            if !stop.sleep(TICK) {
                break;
            }
        }
        self.observer.study.finish();
        if let Some(recorder) = run.recorder {
            self.let_finish(recorder);
        }
        Ok(())
    }

    fn update_procedures(&self, run: &mut Run) {
        let snapshot = self.observer.snapshot();
        let settings = &snapshot.settings.live.record;
        let delayed_frames = self.observer.video.delayed.get();
        if std::mem::replace(&mut run.delayed_frames, delayed_frames) != delayed_frames {
            run.last_delayed = Some(snapshot.now);
        }
        let conditions = conditions::of(&snapshot, DELAY_WARNING.is_fresh(run.last_delayed, snapshot.now));
        self.ring.is_wanted().store(settings.stores_pixels() && conditions.presence != Presence::Outside, Relaxed);
        let wall_clock = Some(chrono::Local::now().fixed_offset());
        self.observer.study.on_conditions(Conditions { wall_clock, ..conditions }, settings);
        if run.folder != settings.folder {
            run.recorder.take().into_iter().for_each(Process::release);
            *run = Run { folder: settings.folder.clone(), delayed_frames, ..Run::default() };
        }
        if snapshot.now >= run.save_due {
            run.save_due = snapshot.now + SAVE_EVERY;
            self.observer.study.order_save();
        }
    }

    fn talk_to_recorder(&self, run: &mut Run) -> Result<(), ProcessFault> {
        let now = self.observer.clock.now();
        if let (None, Some(folder)) = (&run.recorder, &run.folder)
            && now >= run.recorder_since
        {
            run.recorder_since = now;
            let start = |memory: File| Process::start("recorder-process", folder, memory.into(), Lifetime::Own);
            run.recorder = Some(self.shared_memory.try_clone().and_then(start).map_err(ProcessFault::Start)?);
            self.observer.study.note_new_recorder();
        }
        let Some(recorder) = &mut run.recorder else { return Ok(()) };
        while let Some(Report { storage, cause, stored }) = recorder.next_report()? {
            self.observer.study.note_storage(storage, &stored);
            if cause != run.logged_cause {
                match &cause {
                    Some(cause) => log::error!("cannot store procedures in the [record] folder: {cause}"),
                    None => log::info!("procedures are being stored again"),
                }
                run.logged_cause = cause;
            }
        }
        recorder.send_while_possible(|| self.observer.study.next_order()).map(drop)
    }

    fn on_fault(&self, run: &mut Run, fault: &ProcessFault) {
        let now = self.observer.clock.now();
        let delay = run.back_off.after_failure(now.since(run.recorder_since));
        log::error!("the recorder {fault}; starting another in {delay:?}");
        self.observer.study.note_storage(Storage::Failed, &[]);
        run.recorder_since = now + delay;
        if let Some(recorder) = run.recorder.take() {
            recorder.dismiss(Some(fault));
        }
    }

    /// Waits, within limits, until the last record is stored. A recorder that needs longer goes on, unless systemd ends it.
    fn let_finish(&self, mut recorder: Process<Report>) {
        let deadline = Instant::now() + RECORDER_GRACE;
        while Instant::now() < deadline && recorder.next_report().is_ok() {
            if recorder.send_while_possible(|| self.observer.study.next_order()).unwrap_or(true) {
                recorder.end_input();
            }
            wait_readable([recorder.as_fd()], TICK);
        }
        recorder.release();
    }
}
