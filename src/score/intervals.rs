//! Estimates with their 95% confidence intervals.

use serde::Serialize;

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;
const TAIL: f64 = 0.025;
const RESAMPLES: usize = 2000;
/// With fewer lesions, resampling them says next to nothing.
const MIN_TO_RESAMPLE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// `None` where there is too little to go by.
    pub interval: Option<[f64; 2]>,
}

/// Wilson's score interval.
pub fn proportion(successes: usize, trials: usize) -> Option<Estimate> {
    let (k, n) = (successes as f64, trials as f64);
    let middle = (k + Z * Z / 2.0) / (n + Z * Z);
    let reach = Z / (n + Z * Z) * (k * (n - k) / n + Z * Z / 4.0).sqrt();
    (trials > 0)
        .then(|| Estimate { value: k / n, interval: Some([(middle - reach).max(0.0), (middle + reach).min(1.0)]) })
}

/// Byar's approximation to the exact Poisson interval.
pub fn rate(events: usize, exposure: f64) -> Option<Estimate> {
    let bound = |k: f64, z: f64| k * (1.0 - 1.0 / (9.0 * k) + z / (3.0 * k.sqrt())).powi(3) / exposure;
    let k = events as f64;
    let low = if events == 0 { 0.0 } else { bound(k, -Z) };
    (exposure > 0.0).then(|| Estimate { value: k / exposure, interval: Some([low, bound(k + 1.0, Z)]) })
}

/// The percentile bootstrap. The frames of one lesion are alike, so whole lesions are drawn.
pub fn resampled<T: Copy>(items: &[T], statistic: impl Fn(&mut [T]) -> f64) -> Option<Estimate> {
    let mut rng = fastrand::Rng::with_seed(0);
    let interval = || {
        let mut draw = || statistic(&mut items.iter().map(|_| items[rng.usize(..items.len())]).collect::<Vec<_>>());
        let mut values: Vec<f64> = (0..RESAMPLES).map(|_| draw()).collect();
        values.sort_by(f64::total_cmp);
        [TAIL, 1.0 - TAIL].map(|share| values[(share * RESAMPLES as f64) as usize])
    };
    let interval = (items.len() >= MIN_TO_RESAMPLE).then(interval);
    (!items.is_empty()).then(|| Estimate { value: statistic(&mut items.to_vec()), interval })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_near(estimate: Option<Estimate>, expected: [f64; 2], tolerance: f64) -> bool {
        estimate
            .unwrap()
            .interval
            .unwrap()
            .iter()
            .zip(expected)
            .all(|(found, wanted)| (found - wanted).abs() < tolerance)
    }

    #[test]
    fn the_intervals_are_those_of_the_tables() {
        assert!(
            is_near(proportion(81, 263), [0.2553, 0.3662], 1e-4) && is_near(proportion(0, 20), [0.0, 0.1611], 1e-4)
        );
        assert!(is_near(rate(10, 1.0), [4.795, 18.39], 0.02) && is_near(rate(0, 2.0), [0.0, 1.844], 0.02));
        assert_eq!((proportion(0, 0), rate(0, 0.0), resampled(&[0.0; 0], |_| 0.0)), (None, None, None));
    }
}
