//! A histogram of delays that one thread fills and others read, without a lock.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::daemon::status::Spread;

const LONGEST_MICROSECONDS: u64 = 60_000_000;
/// Each doubling of the delay is split into this many buckets, which keeps two significant digits.
const BUCKETS_PER_DOUBLING: u64 = 128;
const BUCKETS: usize = bucket(LONGEST_MICROSECONDS) + 1;

pub struct DelayRecorder(Box<[AtomicU64]>);

/// The delays up to some moment.
#[derive(Clone, Debug)]
pub struct Delays(Histogram<u64>);

impl Default for DelayRecorder {
    fn default() -> Self {
        Self((0..BUCKETS).map(|_| AtomicU64::new(0)).collect())
    }
}

impl DelayRecorder {
    pub fn record(&self, delay: Duration) {
        let microseconds = delay.as_micros().min(LONGEST_MICROSECONDS.into()) as u64;
        self.0[bucket(microseconds)].fetch_add(1, Relaxed);
    }

    pub fn snapshot(&self) -> Delays {
        let mut histogram = Histogram::new_with_max(LONGEST_MICROSECONDS, 2).expect("valid bounds");
        for (bucket, count) in (0..).zip(&self.0) {
            if let count @ 1.. = count.load(Relaxed) {
                histogram.saturating_record_n(lowest_in(bucket), count);
            }
        }
        Delays(histogram)
    }
}

const fn bucket(microseconds: u64) -> usize {
    let dropped_bits = (microseconds | BUCKETS_PER_DOUBLING).ilog2() - BUCKETS_PER_DOUBLING.ilog2();
    (dropped_bits as u64 * BUCKETS_PER_DOUBLING + (microseconds >> dropped_bits)) as usize
}

fn lowest_in(bucket: u64) -> u64 {
    let dropped_bits = (bucket / BUCKETS_PER_DOUBLING).saturating_sub(1);
    (bucket - dropped_bits * BUCKETS_PER_DOUBLING) << dropped_bits
}

impl Delays {
    pub fn count_within(&self, bound: Duration) -> u64 {
        self.0.count_between(0, bound.as_micros() as u64)
    }

    pub fn count_and_sum(&self) -> (u64, Duration) {
        let each = self.0.iter_recorded();
        let sum = each.map(|step| self.0.median_equivalent(step.value_iterated_to()) * step.count_at_value()).sum();
        (self.0.len(), Duration::from_micros(sum))
    }

    /// In milliseconds; `None` if nothing was recorded.
    pub fn spread(&self) -> Option<Spread> {
        let at = |quantile| self.0.value_at_quantile(quantile) as f64 / 1e3;
        (!self.0.is_empty()).then(|| Spread { p50: at(0.5), p99: at(0.99), max: at(1.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_delay_is_read_back_to_two_digits() {
        let mut rng = fastrand::Rng::with_seed(7);
        for bits in (0..27).cycle().take(270) {
            let microseconds = rng.u64(..1 << bits).min(LONGEST_MICROSECONDS);
            let recorder = DelayRecorder::default();
            recorder.record(Duration::from_micros(microseconds));
            let read = recorder.snapshot().spread().unwrap().max * 1e3;
            assert!((read - microseconds as f64).abs() <= 0.01 * microseconds as f64, "{microseconds} as {read}");
        }
    }
}
