//! Tells how far training has come: a bar on a terminal, and a line a minute in a log.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

pub struct Progress {
    bar: ProgressBar,
    /// The sum and the number of this epoch's losses.
    losses: (f64, f64),
    logged: Instant,
    /// The steps that an earlier run had done.
    resumed_at: u64,
}

impl Progress {
    pub fn new(done: usize, total: usize) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar} {pos}/{len} steps, {eta} left, {msg}").expect("a valid template");
        let bar = ProgressBar::new(total as u64).with_style(style).with_position(done as u64);
        bar.reset_eta();
        Self { bar, losses: (0.0, 0.0), logged: Instant::now(), resumed_at: done as u64 }
    }

    pub fn step(&mut self, done: usize, loss: f64) {
        self.losses = (self.losses.0 + loss, self.losses.1 + 1.0);
        self.bar.set_message(format!("loss {:.3}", self.losses.0 / self.losses.1));
        self.bar.set_position(done as u64);
        if self.bar.is_hidden() && self.logged.elapsed() > Duration::from_secs(60) {
            self.logged = Instant::now();
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
            // The bar's own estimate follows the last few steps, and leaps after each pause for validation.
            let left = self.bar.elapsed().mul_f64((total - done) as f64 / (done - self.resumed_at).max(1) as f64);
            log::info!("{done}/{total} steps, {} left, {}", HumanDuration(left), self.bar.message());
        }
    }

    pub fn end_epoch(&mut self, epoch: usize, validation: &BTreeMap<&str, f64>) {
        let terms: String = validation.iter().map(|(name, loss)| format!(", validation {name} {loss:.3}")).collect();
        self.bar.suspend(|| log::info!("epoch {epoch}: loss {:.3}{terms}", self.losses.0 / self.losses.1));
        self.losses = (0.0, 0.0);
    }
}
