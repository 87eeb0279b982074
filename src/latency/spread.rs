//! A few figures for many timings.

use serde::{Deserialize, Serialize};

/// Each figure is `None` where there was nothing to measure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub p50: Option<f64>,
    pub p99: Option<f64>,
    pub max: Option<f64>,
    pub min: Option<f64>,
    pub count: usize,
}

impl Spread {
    /// By nearest rank, so every figure is one of the values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let rank = |percent: usize| values.get((values.len() * percent).div_ceil(100).max(1) - 1).copied().map(rounded);
        Self { p50: rank(50), p99: rank(99), max: rank(100), min: rank(0), count: values.len() }
    }

    pub fn less(self, amount: f64) -> Self {
        let [p50, p99, max, min] = [self.p50, self.p99, self.max, self.min].map(|it| Some(rounded(it? - amount)));
        Self { p50, p99, max, min, ..self }
    }
}

/// To three decimals: a microsecond, for milliseconds.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

pub fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
