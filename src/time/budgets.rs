//! Every time limit on which the daemon's safety rests. `docs/architecture.md` says what happens at each.
//!
//! Times that only tune an algorithm, such as the tracker's memory, stand beside that algorithm.

use std::time::Duration;

use super::MaxAge;

const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

// The picture

/// The limit on a frame's delay at 60 Hz, from its capture until it is on screen: a period on the cable, one for the
/// cart's own work, and one until the monitor's next refresh.
pub const MAX_VIDEO_AT_60_HZ: Duration = ms(50);
const PERIOD_AT_60_HZ: Duration = Duration::from_nanos(16_666_667);
/// That of 24 Hz. A slower source or monitor earns no more time, since its picture does lag.
const LONGEST_PERIOD: Duration = Duration::from_nanos(41_666_667);

/// The default of `[latency] max_video_ms`. It grows by as much as a frame's time on the cable, and the monitor's
/// period, are longer than at 60 Hz.
pub fn max_video(transfer: Option<Duration>, refresh: Option<Duration>) -> Duration {
    let extra =
        |period: Option<Duration>| period.unwrap_or_default().min(LONGEST_PERIOD).saturating_sub(PERIOD_AT_60_HZ);
    MAX_VIDEO_AT_60_HZ + extra(transfer) + extra(refresh)
}

/// How long late frames are skipped in the hope of a newer one, before they are shown under VIDEO DELAYED.
pub const SKIP_LATE_FRAMES_FOR: Duration = ms(100);
/// How long VIDEO DELAYED stays after the last late frame, so that it can be read.
pub const DELAY_WARNING: MaxAge = MaxAge(ms(500));
/// How long without a frame counts as no signal, for a source of 15 Hz or more.
pub const NO_SIGNAL_AFTER: Duration = ms(200);
/// How long after the start the source has for its first frame, before NO SIGNAL is shown.
pub const FIRST_FRAME_WITHIN: Duration = seconds(1);
/// How much longer than `max_video_ms` the display thread may be stuck, before the daemon gives up its monitor.
pub const MONITOR_HUNG_AFTER: Duration = seconds(1);
/// The same for a window, a pipeline or a monitor that is changing its mode. It is also the most for any monitor.
pub const DISPLAY_STALLED_AFTER: Duration = seconds(3);
/// A driver that refuses a frame ends the daemon, unless the monitor is reported gone or changed within this time.
pub const UNPLUGGING_NOTICED_WITHIN: Duration = ms(700);

// What is drawn on it

/// The default of `[latency] max_result_age_ms`: a marker goes when the last frame in which the model saw its lesion
/// is older than this.
pub const DEFAULT_MAX_RESULT_AGE_MS: u64 = 150;
/// The status and the state of analysis are published every 20 ms. One that is older than this is not believed.
pub const STATUS_MAX_AGE: MaxAge = MaxAge(seconds(1));
/// How long ANALYSIS DEGRADED stays after markers last expired between two results.
pub const DEGRADED_WARNING: MaxAge = MaxAge(seconds(1));
/// How long FAULT stays after the failed thread has been restarted.
pub const FAULT_SHOWN_FOR: Duration = seconds(10);
/// The set-up page hides the picture, so it closes by itself.
pub const SETUP_PAGE_MAX_AGE: MaxAge = MaxAge(seconds(300));
/// A later chime would point at the wrong picture.
pub const CHIME_MAX_AGE: MaxAge = MaxAge(ms(300));

// The analysis process: how long it may be silent before it is replaced

pub const SILENCE_WHILE_RUNNING: Duration = seconds(3);
pub const SILENCE_WHILE_LOADING: Duration = seconds(120);
pub const SILENCE_WHILE_BUILDING: Duration = seconds(3600);

// The recorder

/// How often a running procedure is written to disk, with its video.
pub const SAVE_EVERY: Duration = ms(750);
/// The screen says NOT RECORDING when nothing has been written for longer than this.
pub const RECORDER_SILENT_FOR: MaxAge = MaxAge(seconds(3));
/// How long a daemon that is stopping waits for the last record to be written. The unit allows it 3 s in all.
pub const RECORDER_GRACE: Duration = seconds(2);

// Restarts

/// The wait before a failed process or thread is restarted. It doubles with each failure.
pub const FIRST_BACK_OFF: Duration = ms(250);
pub const LONGEST_BACK_OFF: Duration = seconds(30);
/// A failure after a run of this length is not one of a series, so the back-off starts again.
pub const STEADY_AFTER: Duration = seconds(30);
/// Crashes count towards stepping an engine down, or towards pass-through, unless they lie further apart than this.
pub const CRASHES_REMEMBERED_FOR: MaxAge = MaxAge(seconds(600));
