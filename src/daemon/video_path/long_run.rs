//! Hours of a source and a monitor whose clocks differ, in virtual time, through the real deciding logic.

use std::time::Duration;

use super::pacing::Refresh;
use super::timeliness::{FrameAction, Timeliness};
use crate::config::Latency;
use crate::time::Timestamp;
use crate::video::capture::backlog::Backlog;

const NTSC: f64 = 60_000.0 / 1001.0;

#[derive(Clone, Copy)]
struct Frame {
    /// When its last row came.
    made: Duration,
    /// By what the capture thread makes of it.
    captured: Duration,
    /// When it reaches the mailbox.
    ready: Duration,
}

/// What a run has shown.
struct Delays {
    /// Each flip's time, and how long after its frame's last row that was.
    each: Vec<(Duration, Duration)>,
    captured: usize,
    /// Frames that were skipped as late, or shown under VIDEO DELAYED.
    alarms: usize,
}

/// The source rounds its rate to a whole number. As on a CSI bridge, a frame is a period old when it arrives.
fn capture(hertz: f64, seconds: f64) -> Vec<Frame> {
    let (mut backlog, mut rng) = (Backlog::default(), fastrand::Rng::with_seed(12));
    let claimed = Duration::from_secs_f64(1.0 / hertz.round());
    let mut ready = Duration::ZERO;
    let frame = |number: u64| {
        let made = Duration::from_secs_f64(number as f64 / hertz);
        let taken = made.max(ready) + Duration::from_micros(rng.u64(50..300));
        let age = backlog.age(Timestamp::START + taken, number, claimed);
        assert!(!backlog.is_overtaken(age, claimed), "frame {number} was shed");
        ready = taken + Duration::from_micros(rng.u64(300..2000));
        backlog.free(Timestamp::START + ready);
        Frame { made, captured: taken - age - claimed, ready }
    };
    (2..(seconds * hertz) as u64).map(frame).collect()
}

/// The display thread. `drawing` says how long it takes over the frame of this number.
fn run(latency: Latency, hertz: [f64; 2], seconds: f64, mut drawing: impl FnMut(usize) -> Duration) -> Delays {
    let frames = capture(hertz[0], seconds);
    let [period, refresh_period] = hertz.map(|hertz| Duration::from_secs_f64(1.0 / hertz));
    let mut timeliness = Timeliness::new(latency.max_video_at(Some(period), Some(refresh_period)));
    let mut delays = Delays { each: Vec::new(), captured: frames.len(), alarms: 0 };
    let (mut now, mut number, mut refresh) = (Duration::ZERO, 0, None::<Refresh>);
    let at = |time| Timestamp::START + time;
    while number + 9 < frames.len() {
        now = now.max(frames[number].ready);
        number += frames[number + 1..].iter().take_while(|frame| frame.ready <= now).count();
        let mut taken = now;
        if let Some(wait) =
            refresh.and_then(|refresh| refresh.wait_for_newer(at(now), at(frames[number].ready + period)))
        {
            now = frames[number + 1].ready.min(now + wait);
            if frames[number + 1].ready == now {
                number += 1;
                taken = now;
            }
        }
        let frame = frames[number];
        delays.alarms += usize::from(timeliness.judge(at(taken), taken - frame.captured) != FrameAction::Show);
        let drawing_takes = drawing(number);
        let flip = Duration::from_secs_f64(((now + drawing_takes).as_secs_f64() * hertz[1]).ceil() / hertz[1]);
        timeliness.display_took(flip - taken);
        refresh = Some(Refresh { last: at(flip), period: refresh_period, drawing_takes });
        delays.each.push((flip, flip - frame.made));
        now = flip;
        number += 1;
    }
    delays
}

fn steady(_: usize) -> Duration {
    Duration::from_millis(2)
}

#[test]
fn twelve_hours_at_59_94_against_60_hertz_build_no_lag_either_way() {
    for [source, monitor] in [[NTSC, 60.0], [60.0, NTSC]] {
        let Delays { each, captured, alarms } = run(Latency::default(), [source, monitor], 12.0 * 3600.0, steady);
        let hours = each.chunk_by(|a, b| a.0.as_secs() / 3600 == b.0.as_secs() / 3600);
        let worst: Vec<_> = hours.map(|hour| hour.iter().map(|&(_, delay)| delay).max().unwrap()).collect();
        println!("{source:.2} Hz on {monitor:.2} Hz: {} of {captured} frames; worst by hour {worst:.1?}", each.len());
        assert!(worst.iter().all(|hour| hour.abs_diff(worst[0]) < Duration::from_millis(1) && hour.as_millis() < 26));
        // No more are lost than the slower clock demands.
        assert!(each.len() as f64 > 0.9999 * captured as f64 * (monitor / source).min(1.0) && alarms == 0);
    }
}

#[test]
fn sources_of_25_and_30_hertz_are_never_called_delayed() {
    let fixed = Latency { max_video_ms: Some(50), ..Latency::default() };
    for hertz in [[25.0, 50.01], [25.0, 60.0], [25.0, 24.99], [30.0, NTSC], [NTSC / 2.0, 60.0], [30.0, NTSC / 2.0]] {
        assert_eq!(run(Latency::default(), hertz, 300.0, steady).alarms, 0, "{hertz:?}");
        assert!(run(fixed, hertz, 300.0, steady).alarms > 1000, "the limit for 60 Hz would do at {hertz:?}");
    }
}

#[test]
fn after_a_missed_refresh_the_picture_catches_up() {
    let hiccup = |number| if number == 100 { Duration::from_millis(20) } else { steady(number) };
    let Delays { each, .. } = run(Latency::default(), [60.0; 2], 10.0, hiccup);
    let late = each.iter().filter(|(_, delay)| delay.as_millis() > 17).count();
    // The slow frame, and the next one, which is expected to be as slow.
    assert_eq!(late, 2);
}
