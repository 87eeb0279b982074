//! How long a frame has waited in the driver's queue, judged without its timestamp. No I/O, no clock.
//!
//! Where a driver's timestamps look wrong, `v4l2src` silently stamps frames as it takes them, so a reader that
//! cannot keep up is a queue's length behind and seems on time. A frame that we had to wait for is fresh. If a
//! frame was already queued when we asked for it, its age is estimated from its sequence number.

use std::time::Duration;

use crate::time::Timestamp;

/// Taking a frame that is already there is quicker than this.
const QUEUED_WITHIN: Duration = Duration::from_millis(1);
/// The period is stretched by this much, so that a source at 59.94 Hz which calls itself 60 never seems to lag.
const PERIOD_STRETCH: f64 = 1.01;
/// That stretch adds up, so after this many frames in a row that were already there, the queue is emptied.
const MAX_QUEUED_IN_A_ROW: u32 = 30;
/// Guards the arithmetic against a driver whose sequence numbers jump.
const MAX_NUMBER_GAP: u64 = 1000;

#[derive(Debug, Default)]
pub struct Backlog {
    /// The last frame's number, and when it was made.
    last: Option<(u64, Timestamp)>,
    /// Since when the reader has been free.
    free_since: Timestamp,
    /// How many frames have come since one was waited for.
    in_a_row: u32,
}

impl Backlog {
    /// The age of the frame that has just been taken. `number` is the driver's, which counts lost frames too.
    pub fn age(&mut self, now: Timestamp, number: u64, period: Duration) -> Duration {
        let was_queued = now.since(self.free_since) < QUEUED_WITHIN;
        self.in_a_row = if was_queued { self.in_a_row.saturating_add(1) } else { 0 };
        let made = match self.last {
            Some((last_number, last_made)) if was_queued => {
                let periods = number.saturating_sub(last_number).clamp(1, MAX_NUMBER_GAP);
                now.min(last_made + period.mul_f64(PERIOD_STRETCH * periods as f64))
            }
            _ => now,
        };
        self.last = Some((number, made));
        self.free_since = now;
        now.since(made)
    }

    /// The reader is done with the frame.
    pub fn free(&mut self, now: Timestamp) {
        self.free_since = now;
    }

    /// Whether the frame, of this age, should make way for a newer one.
    pub fn is_overtaken(&self, age: Duration, period: Duration) -> bool {
        age > period || self.in_a_row > MAX_QUEUED_IN_A_ROW
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const PERIOD: Duration = Duration::from_micros(16_667);

    /// A driver with 12 buffers, and a reader that takes `work` over a frame. Gives each used frame's true and judged age.
    fn read(true_period: Duration, work: Duration, sheds: bool) -> Vec<(Duration, Duration)> {
        let (mut backlog, mut queue, mut ages) = (Backlog::default(), VecDeque::new(), vec![]);
        let (mut now, mut next) = (Duration::ZERO, 1);
        while next < 2000 {
            now = if queue.is_empty() { now.max(true_period * next) } else { now } + Duration::from_micros(50);
            while true_period * next <= now {
                queue.extend((queue.len() < 12).then_some(next));
                next += 1;
            }
            let number = queue.pop_front().unwrap();
            let age = backlog.age(Timestamp::START + now, number.into(), PERIOD);
            if !(sheds && backlog.is_overtaken(age, PERIOD)) {
                ages.push((now - true_period * number, age));
                now += work;
                backlog.free(Timestamp::START + now);
            }
        }
        ages
    }

    #[test]
    fn a_slow_reader_learns_of_its_lag_and_sheds_it() {
        let work = Duration::from_millis(25);
        let (real, judged) = read(PERIOD, work, false)[60];
        assert!(real > 10 * PERIOD && real.abs_diff(judged) < PERIOD, "{real:?} {judged:?}");
        assert!(read(PERIOD, work, true).iter().all(|&(real, _)| real < 3 * PERIOD));
    }

    #[test]
    fn a_reader_that_keeps_up_loses_no_frame_whatever_the_source_calls_its_rate() {
        for (true_period, work) in [(16_683, 15_500), (20_000, 15_000), (33_333, 1000), (16_667, 100)] {
            let ages = read(Duration::from_micros(true_period), Duration::from_micros(work), true);
            assert!(ages.len() == 1999 && ages.iter().all(|(_, judged)| *judged < QUEUED_WITHIN), "{true_period}");
        }
    }
}
