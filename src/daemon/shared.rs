//! What the daemon's threads share. Each lock is held for a few moves, never across I/O or drawing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Origin;
use super::health::Health;
use super::marker::Explanation;
use super::settings::Settings;
use super::status::{Analysis, Delays, FrameCounts, ModelStatus, Signal, Status};
use super::switches::{Switch, Switches};
use crate::config::Config;
use crate::pixels::geometry::xywh;
use crate::scene::free_space::FreeSpace;
use crate::scene::survey::Survey;
use crate::video::{Outage, VideoFrame};

/// How long without a frame counts as no signal, for a source of 15 Hz or more.
pub const STALL: Duration = Duration::from_millis(200);
/// Longer than a monitor takes to change its mode.
pub const DISPLAY_STALL: Duration = Duration::from_secs(3);

pub struct Shared {
    /// As it was at the start. [`Self::settings`] has what a reload can change.
    pub config: Config,
    settings: Mutex<Arc<Settings>>,
    pub config_file: Mutex<Option<std::path::PathBuf>>,
    is_last_good: AtomicBool,
    pub switches: Mutex<Switches>,
    pub explanation: Mutex<Option<Arc<Explanation>>>,
    epoch: Instant,
    stopping: AtomicBool,
    /// The frame that waits for the display; a newer one replaces it.
    waiting: Mutex<Option<VideoFrame>>,
    arrived: Condvar,
    pub video: Mutex<Video>,
    pub health: Mutex<Health>,
}

pub struct Video {
    /// Until when the last captured frame vouches for the signal.
    live_until: Option<Duration>,
    /// Why the signal is not live, whenever it is not.
    pub outage: Outage,
    /// Frames that reached a display in time, and with no warning on them.
    pub shown_live: u64,
    /// Since when the sink has had the frame that it is still busy with.
    pub showing_since: Option<Duration>,
    /// When the sink last took a frame or a notice.
    pub last_served: Option<Duration>,
    /// A captured frame has reached a display that someone can see.
    pub has_shown_picture: bool,
    pub survey: Option<Survey>,
    pub free_space: Arc<FreeSpace>,
    /// From one frame to the next.
    pub period: Option<Duration>,
    pub frames: FrameCounts,
    pub video_delays: Delays,
    pub marker_delays: Delays,
}

impl Video {
    pub fn signal(&self, now: Duration) -> Signal {
        match self.live_until {
            Some(until) if now < until => Signal::Live,
            _ if self.outage.is_unsupported() => Signal::Unsupported,
            _ => Signal::None,
        }
    }

    pub fn display_is_stalled(&self, now: Duration) -> bool {
        self.showing_since.is_some_and(|since| now.saturating_sub(since) > DISPLAY_STALL)
    }
}

/// How long after this frame the next may come before the signal counts as lost.
pub fn patience(frame: &VideoFrame) -> Duration {
    STALL.max(3 * frame.period().unwrap_or_default())
}

impl Shared {
    pub fn new(settings: Settings, origin: Origin) -> Self {
        let config = settings.config.clone();
        let is_off = |mode| config.models.is_off(mode) || !config.mode.modes().any(|wanted| wanted == mode);
        let video = Video {
            live_until: None,
            outage: Outage::default(),
            shown_live: 0,
            showing_since: None,
            last_served: None,
            has_shown_picture: false,
            survey: None,
            free_space: Arc::default(),
            period: None,
            frames: FrameCounts::default(),
            video_delays: Delays::default(),
            marker_delays: Delays::default(),
        };
        Self {
            health: Mutex::new(Health::new(config.latency.max_result_age(), is_off)),
            switches: Mutex::new(Switches::new(&config)),
            config,
            settings: Mutex::new(Arc::new(settings)),
            config_file: Mutex::new(origin.file),
            is_last_good: origin.is_last_good.into(),
            explanation: Mutex::default(),
            epoch: Instant::now(),
            stopping: AtomicBool::new(false),
            waiting: Mutex::new(None),
            arrived: Condvar::new(),
            video: Mutex::new(video),
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.lock().clone()
    }

    pub fn replace_settings(&self, settings: Settings) {
        let settings = Arc::new(settings);
        // Dropped only once the lock is free.
        let _old = std::mem::replace(&mut *self.settings.lock(), settings);
        self.is_last_good.store(false, Ordering::Relaxed);
    }

    pub fn runs_on_last_good_config(&self) -> bool {
        self.is_last_good.load(Ordering::Relaxed)
    }

    pub fn switches(&self) -> Switches {
        *self.switches.lock()
    }

    pub fn switch(&self, switch: Switch) -> Switches {
        let settings = self.settings();
        self.switches.lock().set(self.now(), switch, &settings.config);
        let switches = self.switches();
        log::info!("{switches}");
        switches
    }

    /// The daemon's clock.
    pub fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    pub fn time_of(&self, instant: Instant) -> Duration {
        instant.saturating_duration_since(self.epoch)
    }

    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
        self.arrived.notify_all();
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    /// Sleeps, but not through a stop. Says whether the daemon still runs.
    pub fn sleep(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        while !self.is_stopping() && Instant::now() < end {
            std::thread::sleep(Duration::from_millis(25));
        }
        !self.is_stopping()
    }

    pub fn put_frame(&self, frame: VideoFrame) {
        let live_until = Some(self.now() + patience(&frame));
        let period = frame.period();
        let replaced = self.waiting.lock().replace(frame);
        self.arrived.notify_one();
        let mut video = self.video.lock();
        (video.live_until, video.outage) = (live_until, Outage::default());
        video.period = period;
        video.frames.captured += 1;
        video.frames.dropped += u64::from(replaced.is_some());
    }

    pub fn signal_is_lost(&self, outage: Outage) {
        self.video.lock().outage = outage;
    }

    pub fn take_frame(&self, timeout: Duration) -> Option<VideoFrame> {
        let mut waiting = self.waiting.lock();
        self.arrived.wait_while_for(&mut waiting, |waiting| waiting.is_none() && !self.is_stopping(), timeout);
        waiting.take()
    }

    pub fn status(&self) -> Status {
        let now = self.now();
        let (signal, display_stalled, survey, frames, video_delays, marker_delays) = {
            let video = self.video.lock();
            (
                video.signal(now),
                video.display_is_stalled(now),
                video.survey,
                video.frames,
                video.video_delays.clone(),
                video.marker_delays.clone(),
            )
        };
        let (video_delay_ms, marker_delay_ms) = (video_delays.spread(), marker_delays.spread());
        let switches = self.switches();
        let health = self.health.lock();
        let (analysis, reason) = health.judge(now);
        let survey = survey.filter(|_| signal == Signal::Live);
        Status {
            signal,
            display_stalled,
            analysis,
            reason: (analysis != Analysis::Active)
                .then(|| health.failure().filter(|_| analysis == Analysis::Off).unwrap_or(reason.english()).into()),
            model: health.model().map(|model| {
                let (card, choice) = &**model;
                ModelStatus {
                    name: card.name.clone(),
                    mode: card.mode,
                    simulated: card.simulated,
                    choice: choice.clone(),
                }
            }),
            size: survey.map(|survey| [survey.layout.width, survey.layout.height]),
            area: survey.and_then(|survey| survey.area).map(xywh),
            still: survey.is_some_and(|survey| survey.is_frozen),
            switches,
            last_good_config: self.runs_on_last_good_config(),
            frames,
            results: health.counts,
            video_delay_ms,
            marker_delay_ms,
            analysis_pid: health.process,
            uptime_s: now.as_secs(),
        }
    }
}
