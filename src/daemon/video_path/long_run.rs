//! Twelve hours of a source and a monitor whose clocks differ, in virtual time, through the real deciding logic.

use std::time::Duration;

use super::timeliness::{FrameAction, Timeliness};
use crate::time::Timestamp;
use crate::video::capture::backlog::Backlog;

const HOURS: usize = 12;
const NTSC: f64 = 60_000.0 / 1001.0;

/// The source calls itself 60 Hz and has no usable timestamps. The monitor takes a frame at its next refresh.
/// Returns each hour's longest delay from capture to screen, and how many frames were captured and shown.
fn run(source_hertz: f64, monitor_hertz: f64) -> ([Duration; HOURS], u64, u64) {
    let (mut backlog, mut timeliness) = (Backlog::default(), Timeliness::new(Duration::from_millis(50)));
    let (mut rng, claimed) = (fastrand::Rng::with_seed(12), Duration::from_secs(1) / 60);
    let (mut capture_free, mut display_free) = (Duration::ZERO, Duration::ZERO);
    let (mut waiting, mut worst, mut shown) = (None::<(Duration, Duration, Duration)>, [Duration::ZERO; HOURS], 0);
    let frames = (HOURS as f64 * 3600.0 * source_hertz) as u64;
    for number in 1..frames {
        let made = Duration::from_secs_f64(number as f64 / source_hertz);
        let taken = made.max(capture_free) + Duration::from_micros(rng.u64(50..300));
        let age = backlog.age(Timestamp::START + taken, number, claimed);
        assert!(!backlog.is_overtaken(age, claimed), "frame {number} was shed");
        capture_free = taken + Duration::from_micros(rng.u64(300..3000));
        backlog.free(Timestamp::START + capture_free);
        // The display takes the waiting frame if it comes free before this one replaces that.
        if let Some((made, captured, ready)) = waiting
            && display_free < capture_free
        {
            let now = display_free.max(ready);
            assert_eq!(timeliness.judge(Timestamp::START + now, now - captured), FrameAction::Show, "frame {number}");
            let refresh = ((now.as_secs_f64() + 0.0005) * monitor_hertz).ceil();
            display_free = Duration::from_secs_f64(refresh / monitor_hertz);
            timeliness.display_took(display_free - now);
            let hour = &mut worst[(now.as_secs() as usize / 3600).min(HOURS - 1)];
            (*hour, shown) = ((*hour).max(display_free - made), shown + 1);
        }
        waiting = Some((made, taken - age, capture_free));
    }
    (worst, frames, shown)
}

#[test]
fn twelve_hours_at_59_94_against_60_hertz_build_no_lag_either_way() {
    for (source, monitor) in [(NTSC, 60.0), (60.0, NTSC)] {
        let (worst, captured, shown) = run(source, monitor);
        println!("{source:.2} Hz on {monitor:.2} Hz: {shown} of {captured} frames; worst by hour {worst:.1?}");
        assert!(worst.iter().all(|hour| hour.abs_diff(worst[0]) < Duration::from_millis(1) && hour.as_millis() < 40));
        // No more are lost than the slower clock demands.
        assert!(shown as f64 > 0.9999 * captured as f64 * (monitor / source).min(1.0), "{shown} of {captured}");
    }
}
