//! Holds frames to `max_video_ms`. No I/O, no clock.

use std::time::Duration;

use crate::time::Timestamp;
use crate::time::budgets::{DELAY_WARNING, SKIP_LATE_FRAMES_FOR};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameAction {
    Show,
    Skip,
    /// A late picture is better than none, but it must not pass for live.
    ShowAsDelayed,
}

#[derive(Debug)]
pub struct Timeliness {
    limit: Duration,
    /// How long the display took over each of the last frames.
    display_times: [Duration; 3],
    last_in_time: Option<Timestamp>,
    last_late: Option<Timestamp>,
}

impl Timeliness {
    pub fn new(limit: Duration) -> Self {
        Self { limit, display_times: [Duration::ZERO; 3], last_in_time: None, last_late: None }
    }

    /// For the frames from here on.
    pub fn set_limit(&mut self, limit: Duration) {
        self.limit = limit;
    }

    /// `age` is the frame's, now that the display thread has it.
    pub fn judge(&mut self, now: Timestamp, age: Duration) -> FrameAction {
        if age > self.limit {
            let last_in_time = *self.last_in_time.get_or_insert(now);
            if now.since(last_in_time) < SKIP_LATE_FRAMES_FOR {
                return FrameAction::Skip;
            }
        }
        // The least of three, so that one hiccup of the display raises no alarm.
        let display_time = self.display_times.into_iter().min().unwrap_or_default();
        if age + display_time > self.limit {
            self.last_late = Some(now);
        } else {
            self.last_in_time = Some(now);
        }
        if DELAY_WARNING.is_fresh(self.last_late, now) { FrameAction::ShowAsDelayed } else { FrameAction::Show }
    }

    pub fn display_took(&mut self, time: Duration) {
        self.display_times.rotate_left(1);
        self.display_times[2] = time;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    #[test]
    fn a_late_frame_gives_way_to_a_newer_one() {
        let mut timeliness = Timeliness::new(ms(50));
        let actions =
            [(0, 5), (70, 60), (71, 4)].map(|(now, age)| timeliness.judge(Timestamp::from_millis(now), ms(age)));
        assert_eq!(actions, [FrameAction::Show, FrameAction::Skip, FrameAction::Show]);
    }

    #[test]
    fn a_slow_display_counts_as_delay() {
        let mut timeliness = Timeliness::new(ms(50));
        let actions = [0, 80, 160, 240]
            .map(|now| (timeliness.judge(Timestamp::from_millis(now), ms(5)), timeliness.display_took(ms(80))).0);
        assert_eq!(actions[2..], [FrameAction::Show, FrameAction::ShowAsDelayed]);
    }

    #[test]
    fn no_late_frame_passes_for_live_and_the_picture_never_freezes() {
        let mut rng = fastrand::Rng::with_seed(4);
        let (mut timeliness, mut last_shown) = (Timeliness::new(ms(50)), 0);
        for now in (0..600_000).step_by(20) {
            let age = if now / 3000 % 2 == 0 { rng.u64(..55) } else { rng.u64(45..400) };
            let action = timeliness.judge(Timestamp::from_millis(now), ms(age));
            assert!(action != FrameAction::Show || age <= 50);
            last_shown = if action == FrameAction::Skip { last_shown } else { now };
            assert!(now - last_shown <= 100);
        }
    }
}
